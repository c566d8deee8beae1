# shellcheck shell=sh
# Starts a program for `exec`: HOW, its FOLDER, the file with its VARIABLES, and the command.
how=$1 folder=$2 variables=$3
shift 3
if [ "$variables" ]; then
# shellcheck source=/dev/null
  . "$variables"
  rm -f "$variables"
fi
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
if [ "$how" = detach ]; then exec "$@" </dev/null >/dev/null 2>&1 & else exec "$@"; fi
