# shellcheck shell=busybox disable=SC2153
# Comes before a script. It notes each program that the script calls in CALLS, and lets call NUMBER of PROGRAM go wrong:
# with HOW `fails` it does nothing, with `halfway` only a part, and with `kills` the whole script ends there.
called() {
  local program="$1" earlier count=0
  shift
  echo "$program" >>"$CALLS"
  while read -r earlier; do [ "$earlier" != "$program" ] || count=$((count + 1)); done <"$CALLS"
  if [ "$program $count" != "$PROGRAM $NUMBER" ]; then
    # It would wait for every disk of the machine.
    [ "$program" = sync ] || command "$program" "$@"
    return
  fi
  case "$HOW $program $*" in
  kills*) kill -9 0 ;;
  "halfway find "*" {} +") first_only "$@" ;;
  "halfway tar c"*) command tar "$@" | command head -c 1024 ;;
  "halfway tar x"*) command head -c 2048 | command tar "$@" ;;
  "halfway cp "*) (ulimit -f 1; command cp "$@") || true ;;
  halfway*) [ "$program" = sync ] || command "$program" "$@" ;;
  esac
  echo "$program: Input/output error" >&2
  return 2
}
first_only() {
  local word
  for word; do
    shift
    if [ "$word" = + ]; then set -- "$@" ';' -quit; else set -- "$@" "$word"; fi
  done
  command find "$@"
}
for program in awk cat chmod chown cmp cp cut du find grep head id ls md5sum mkdir mkfifo mv rm rmdir sort stat sync tar tee touch; do
  eval "$program() { called $program \"\$@\"; }"
done
