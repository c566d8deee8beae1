# shellcheck shell=busybox disable=SC2016,SC2034,SC2164
# Copies or moves a volume's data: PHASE (check, run or resume), ACTION, and for a copy the two folders. It follows files.sh.
# Data goes through a folder of another name, so a run that was cut short can be started again, and one that
# has ended refuses to run twice, unless it is being resumed. Only an unfinished copy is ever removed.
phase=$1 action=$2 folder=${3:-}
ended() { [ "$phase" != resume ] || exit 0; stop "$@"; }
case $action in
copy)
  from=/old${3:+/$3} to=/new/$4 found=
  sum() { cd "$1"; { files -print || exit; files -type f -exec md5sum {} +; } | sort | md5sum; }
  [ -d /new/.davit-copied ] || [ ! -d "$to" ] || found=$(top "$to" -print -quit)
  [ -z "$found" ] || ended "The new PVC holds data already. Give the volume a name that it has not had before; both PVCs then stay."
  [ -w /new ] || stop "This user may not write to the new PVC."
  [ -d "$from" ] || exit 0
  [ -z "$3" ] || [ "$4" ] || check_fits_root "$from"
  user=$(id -u)
  [ "$user" = 0 ] || (cd "$from" && files -type f -exec sh -c 'for f; do [ -r "$f" ] || [ ! -e "$f" ] || exit; done' sh {} +) ||
    stop "This user may not read all files of the old PVC, and root is not allowed here."
  [ "$phase" != check ] || exit 0
  if [ ! -d /new/.davit-copied ]; then
    discard /new/.davit-copying
    mkdir /new/.davit-copying
    if [ "$3" ]; then cp -a "$from/." /new/.davit-copying; else top "$from" -exec cp -a -t /new/.davit-copying {} +; fi
    like "$from" /new/.davit-copying
    original=$(sum "$from")
    copy=$(sum /new/.davit-copying)
    [ "$original" = "$copy" ] || stop "The copy differs from the original."
    sync
    mv -T /new/.davit-copying /new/.davit-copied
  fi
  if [ "$4" ]; then mv -T /new/.davit-copied "$to"; else unpack /new/.davit-copied /new; fi ;;
move-in)
  cd /old
  [ ! -e .davit-moved ] || [ -d .davit-moving ] || ended "The data has been moved already."
  [ -w . ] || stop "This user may not write to the PVC."
  check_movable .
  [ "$phase" != check ] || exit 0
  mkdir -p .davit-moving
  rm -f .davit-at-root
  move . .davit-moving
  like . .davit-moving
  touch .davit-moved
  mv -T .davit-moving data ;;
move-out)
  cd /old
  if [ ! -d .davit-moving ]; then
    found=$(top . ! -name data -print -quit)
    if [ "$found" ] || [ -e .davit-at-root ]; then ended "The root of the PVC holds data already."; fi
    [ -w . ] || stop "This user may not write to the PVC."
    [ -d data ] || exit 0
    check_fits_root data
    check_movable data
  else
    check_fits_root .davit-moving
  fi
  [ "$phase" != check ] || exit 0
  [ -d .davit-moving ] || mv -T data .davit-moving
  rm -f .davit-moved
  found=$(top .davit-moving)
  [ "$found" != .davit-moving/data ] || touch .davit-at-root
  unpack .davit-moving . ;;
esac
sync
