# shellcheck shell=sh disable=SC3028
# Copies what the image has at FROM into FOLDER of a volume: WHEN, FROM, FOLDER, OWNER, and the folders that must be in it.
# WHEN is `new` for a folder that is missing, `empty` for one that is empty too, or `writable` to skip a read-only place too.
# With `new`, it runs once for each image that may have files at FROM. The first that has any wins, as under Docker.
# Only the last run has an OWNER, who gets the folder if it is empty and would be root's.
# It may run with the image's own tools, so it uses only what POSIX has.
set -e
when=$1 from=$2 folder=$3 owner=$4
shift 4
export LC_ALL=C
user=$(id -u)
cd /davit-volume
case $folder in */*) new=$folder.filling-$HOSTNAME ;; *) new=.davit-new-$HOSTNAME ;; esac
# Passes over what this user may not do, since its program could not do that either.
if_allowed() {
  if said=$("$@" 2>&1); then return; fi
  echo "$said" >&2
  echo "$said" | while read -r line; do case $line in *denied | *"not permitted" | *"not supported") ;; *) exit 1 ;; esac; done
}
copy() { if [ "$user" = 0 ]; then cp -af "$from/." "$1"; else if_allowed cp -af "$from/." "$1"; fi; }
discard() { [ ! -e "$1" ] || rm -rf "$1" 2>/dev/null || { chmod -R u+rwx "$1"; rm -rf "$1"; }; }
is_empty() {
  [ -r "$1" ] || return 1
  found=$(ls -A "$1") || exit
  [ -z "$found" ] || [ "$found" = lost+found ]
}
# Another pod may have been quicker.
publish() {
  if [ "$when" != new ] && is_empty "$folder"; then rmdir "$folder"; fi
  [ -e "$folder" ] || mv "$new" "$folder"
  discard "$folder/$new"
}
if [ -z "$folder" ]; then
# The root cannot be renamed into place, so a mark says that the copy is not whole yet.
  [ -d "$from" ] || exit 0
  [ -d .davit-filling ] || is_empty . || exit 0
  mkdir -p .davit-filling
  copy .
  rmdir .davit-filling
  exit
fi
[ "$when" != new ] || [ -e "$folder" ] || [ ! -d .davit-old ] || mv .davit-old "$folder"
if [ -d "$from" ] && { [ ! -e "$folder" ] || { [ "$when" != new ] && is_empty "$folder"; }; }; then
  discard "$new"
  if [ "$when" = writable ]; then if_allowed mkdir -p "$new"; else mkdir -p "$new"; fi
  [ -d "$new" ] || exit 0
  copy "$new"
  if [ "$from" = /davit-content ]; then
    chmod -R ug+w "$new"
    [ "$user" != 0 ] || if_allowed chown -R "$owner" "$new"
  fi
  if [ "$when" != new ] || ! is_empty "$new"; then publish; fi
fi
[ "$when" != new ] || [ -n "$owner" ] || exit 0
[ "$user" = 0 ] || umask 002
if [ "$when" = new ] && [ ! -e "$folder" ]; then
  mkdir -p "$new"
  maker=$(stat -c %u "$new")
  [ "$maker" != 0 ] || if_allowed chown "$owner" "$new"
  publish
fi
discard "$new"
for inner; do
  [ ! -e "$folder/$inner" ] || continue
  owner=$(stat -c %u:%g "$folder")
  if_allowed mkdir -p "$folder/$inner"
  [ ! -e "$folder/$inner" ] || if_allowed chown "$owner" "$folder/$inner"
done
