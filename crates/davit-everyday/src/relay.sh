# shellcheck shell=busybox
# Passes on what the program of `run` prints, from when davit sends a line. It ends when davit has seen the end mark.
trap exit TERM
read -r _ || exit
exec 3</davit-run/output 4</davit-run/error
# The program may have more to say while it stops.
trap '' TERM
cat <&4 >&2 &
cat <&3
wait
printf '\036davit-ended\036' >&2
cat >/dev/null
