# shellcheck shell=busybox disable=SC2086,SC2154
# Fills the folder beside a volume's data: SNAPSHOT:PATH, which may be empty, and that folder's OWNER and MODE, which may be too.
restore() {
  target=/davit-volume/.davit-import
  umask 022
  if [ ! -d $target ] || [ "$3" ]; then owner=$2; else owner=; fi
  mkdir -p $target
  if [ "$1" ]; then
    attempt restore --no-lock --verify --include-xattr 'user.*' --target $target "$1"
    check
  fi
  # Only root can give files away, and a folder that belongs to another user keeps its mode.
  [ -z "$owner" ] || [ "$(id -u)" != 0 ] || chown "$owner" $target
  [ -z "$3" ] || { [ "$(id -u)" != 0 ] && [ ! -O $target ]; } || chmod "$3" $target
  sync -f $target 2>/dev/null || sync
}
supervise restore "$@"
