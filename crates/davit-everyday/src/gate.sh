# shellcheck shell=busybox disable=SC3045
# Holds a program back until davit is attached, which then sends one line, or an end of input at a terminal.
busybox=/davit-run/busybox
read -r _ || [ -t 0 ] || exit 1
# containerd cuts the input off once the output is closed, as by `cat >file`. So the program gets that twice.
exec 8>&1 9>&2
[ -t 1 ] || exec >/davit-run/output 2>/davit-run/error
case $1 in */*) program=$1 ;; *) program=$("$busybox" which "$1") ;; esac
[ -e "$program" ] || { echo "cannot run \`$1\`: the container has no such program" >&2 && exit 127; }
shift
set -- "$program" "$@"
# A shell drops the variables whose names it cannot have.
while IFS= read -r -d '' variable; do
  case ${variable%%=*} in [0-9]* | *[!A-Za-z0-9_]*) set -- "$variable" "$@" ;; esac
done </proc/self/environ
exec "$busybox" env -u SHLVL -u PWD -- "$@"
