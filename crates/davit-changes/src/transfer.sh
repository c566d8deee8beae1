# shellcheck shell=sh disable=SC2010,SC2016
# Copies or moves a volume's data: PHASE (check, run or resume), ACTION, and for a copy the two folders.
# Data goes through a folder of another name, so a run that was cut short can be started again, and one that
# has ended refuses to run twice, unless it is being resumed. Only an unfinished copy is ever removed.
set -eu
phase=$1 action=$2
stop() { echo "$*"; exit 1; }
ended() { [ "$phase" != resume ] || exit 0; stop "$@"; }
entries() { ls -A "$1" 2>/dev/null | grep -vx -e lost+found -e .davit-copying -e .davit-moved || true; }
each() { find "$1" -mindepth 1 -maxdepth 1 ! -path "/old/lost+found" ! -path ./lost+found ! -name .davit-moving ! -name .davit-at-root -exec sh -c "$2" "$3" {} +; }
like() { chown "$(stat -c %u:%g "$1")" "$2" 2>/dev/null || true; chmod "$(stat -c %a "$1")" "$2" 2>/dev/null || true; }
unpack() { like "$1" "$2"; each "$1" 'mv -n "$@" "$0"' "$2"; rmdir "$1"; }
files() { find . -mindepth 1 \( -path ./lost+found -o -path ./.davit-at-root \) -prune -o "$@"; }
sum() { (cd "$1" && { files -print; files -type f -exec md5sum {} +; } | sort | md5sum); }
case $action in
copy)
  from=/old${3:+/$3} to=/new/$4
  [ -d /new/.davit-copied ] || [ -z "$(entries "$to")" ] ||
    ended "The new PVC holds data already. Give the volume a name that it has not had before; both PVCs then stay."
  [ -w /new ] || stop "This user may not write to the new PVC."
  [ -d "$from" ] || exit 0
  [ "$(id -u)" = 0 ] || (cd "$from" && files -type f -exec sh -c 'for f; do [ -r "$f" ] || [ ! -e "$f" ] || exit; done' sh {} +) ||
    stop "This user may not read all files of the old PVC, and root is not allowed here."
  [ "$phase" != check ] || exit 0
  if [ ! -d /new/.davit-copied ]; then
    rm -rf /new/.davit-copying && mkdir /new/.davit-copying
    each "$from" 'cp -a "$@" "$0"' /new/.davit-copying
    like "$from" /new/.davit-copying
    [ "$(sum "$from")" = "$(sum /new/.davit-copying)" ] || stop "The copy differs from the original."
    sync && mv /new/.davit-copying /new/.davit-copied
  fi
  if [ -z "$4" ]; then unpack /new/.davit-copied /new; else [ ! -d "$to" ] || rmdir "$to"; mv /new/.davit-copied "$to"; fi ;;
move-in)
  cd /old
  [ ! -e .davit-moved ] || [ -d .davit-moving ] || ended "The data has been moved already."
  [ -w . ] || stop "This user may not write to the PVC."
  [ "$phase" != check ] || exit 0
  mkdir -p .davit-moving && rm -f .davit-at-root
  each . 'mv "$@" "$0"' .davit-moving
  like . .davit-moving && touch .davit-moved && mv .davit-moving data ;;
move-out)
  cd /old
  [ -d .davit-moving ] || ! entries . | grep -qvx data || ended "The root of the PVC holds data already."
  [ -w . ] || stop "This user may not write to the PVC."
  [ "$phase" != check ] && { [ -d .davit-moving ] || [ -d data ]; } || exit 0
  [ -d .davit-moving ] || mv data .davit-moving
  rm -f .davit-moved
  [ "$(entries .davit-moving)" != data ] || touch .davit-at-root
  unpack .davit-moving . ;;
esac
sync
