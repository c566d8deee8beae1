# shellcheck shell=sh disable=SC2012,SC3028
# Gives a new volume its data folder: FROM, OWNER, and the folders that must be in it.
# It runs once for each image that may have files at FROM. The first that has any wins, as under Docker.
# Only the last run has an OWNER, who gets the folder if it is empty and would be root's.
from=$1 owner=$2 new=.davit-new-$HOSTNAME
shift 2
cd /davit-volume || exit
[ -e data ] || [ ! -d .davit-old ] || mv .davit-old data
if [ ! -e data ] && [ -d "$from" ]; then
  rm -rf "$new" && mkdir "$new" || exit
# What a user other than root may not read is passed over, since its program could not read it either.
  cp -a "$from/." "$new" || [ "$(id -u)" != 0 ] || exit
  [ -z "$(ls -A "$new")" ] || mv -nT "$new" data
fi
[ -n "$owner" ] || exit 0
[ "$(id -u)" = 0 ] || umask 002
if [ ! -e data ]; then
  mkdir -p "$new" || exit
  [ "$(stat -c %u "$new")" != 0 ] || chown "$owner" "$new"
  mv -nT "$new" data
fi
rm -rf "$new"
for folder; do [ -e "data/$folder" ] || { mkdir -p "data/$folder" && chown "$(stat -c %u:%g data)" "data/$folder"; }; done
[ -d data ]
