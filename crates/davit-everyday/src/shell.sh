# shellcheck shell=sh
# Moves files in a service's own container: BUSYBOX (empty for the image's own tools), ACTION, PATH, and the action's arguments.
busybox=$1 action=$2 path=$3
shift 3
# containerd never reports an end while input is unread.
leave() { cat >/dev/null 2>&1; exit "$1"; }
for tool in cat md5sum mkdir rm rmdir tar tee; do
  if [ "$busybox" ]; then eval "$tool() { \"\$busybox\" $tool \"\$@\"; }"; else command -v $tool >/dev/null || leave 127; fi
done
case $action in
kind)
  [ ! -L "$path" ] || echo link
  if [ -d "$path" ]; then echo folder; elif [ -e "$path" ]; then echo file; fi ;;
# The arguments of tar, or `--list` and a file with paths. The checksum is the last line on standard error.
pack)
  cd "$path" || exit
  if [ "$1" = --list ]; then
    list=$2
    set -- --no-recursion
    while IFS= read -r path; do set -- "$@" "$path"; done <"$list"
  fi
  { { tar -c -f - "$@" || echo davit-tar-failed >&2; } | tee /proc/self/fd/3 | md5sum >&2; } 3>&1 | cat ;;
# A folder that still holds files stays.
remove) for path; do if [ -d "$path" ] && [ ! -L "$path" ]; then rmdir -- "$path" 2>/dev/null || true; else rm -f -- "$path" || exit; fi; done ;;
# The options of tar. It prints the checksum.
unpack)
  { { tee /proc/self/fd/3 | md5sum >&4; } 3>&1 | { mkdir -p "$path" && cd "$path" && tar -x -p -f - "$@"; leave $?; }; } 4>&1 ;;
esac
