# shellcheck shell=sh
# Runs a script, prints the end mark, and waits for the end of the process GUARD. The script gets the other arguments.
guard=$1
shift
# containerd cuts a program's input off once its output is closed, as by `cat >file`. So this shell keeps the output open.
(
SCRIPT
)
code=$?
printf '\036davit-ended\036' >&2
# containerd never reports an end while input is unread.
cat >/dev/null 2>&1
read -r _ 2>/dev/null <"/proc/$guard/fd/0"
exit $code
