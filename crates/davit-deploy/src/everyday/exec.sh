# shellcheck shell=sh
# Starts a program for `exec`: HOW, its FOLDER, and the command.
how=$1 folder=$2
shift 2
[ -z "$folder" ] || cd -- "$folder" || exit 126
# A shell drops the variables whose names it cannot have.
odd=$({ tr '\n\0' '\1\n' </proc/$$/environ | grep -av '^[A-Za-z_][A-Za-z0-9_]*='; } 2>/dev/null)
if [ "$odd" ]; then
  set -f
  IFS='
'
  for variable in $odd; do set -- "$(printf %s "$variable" | tr '\1' '\n')" "$@"; done
  set -- env -- "$@"
fi
case $how in
detach) exec "$@" </dev/null >/dev/null 2>&1 & ;;
# containerd cuts a program's input off once its output is closed, as by `cat >file`. So this shell keeps the output open.
# It also never reports an end while input is unread. So davit is told to end the input, and the rest is read here.
hold)
  (exec "$@")
  code=$?
  printf '\036davit-ended\036' >&2
  cat >/dev/null 2>&1
  exit $code ;;
*) exec "$@" ;;
esac
