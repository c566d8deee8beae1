# shellcheck shell=busybox disable=SC2016,SC2034
# Prints the files of a volume that is in use: those in FOLDER, but for the databases that DUMPED holds. It follows databases.sh and dumped.sh.
set -eu -o pipefail
folder=/davit-volume/$1 dumped=$2 work=/dev/shm
[ -d "$folder" ] || exec head -c 1024 /dev/zero
cd "$folder"
if [ -e /davit-volume/.davit-old ] || [ -e /davit-volume/.davit-ready ]; then echo "Its files are half replaced." >&2; exit 1; fi
printf '%s\n' ./lost+found './.davit-*' >$work/excluded
: >$work/watched
databases | while IFS=' ' read -r program path; do
  pattern=$(printf '%s\n' "$path" | sed 's/[[*?\\]/\\&/g')
  if ! is_dumped "$program" "$path"; then
    printf '%s %s\n' "$program" "$path" >>$work/watched
  elif [ -d "$path" ]; then
    printf '%s\n' "$pattern/*" >>$work/excluded
  else
    printf '%s\n' "$pattern" "$pattern-wal" "$pattern-shm" "$pattern-journal" "$pattern.wal" >>$work/excluded
  fi
done
stamps <$work/watched >$work/before
# Some disks keep times only to the second.
[ ! -s $work/before ] || sleep 1
set --
while IFS= read -r pattern; do set -- "$@" -path "$pattern" -prune -o; done <$work/excluded
# Not every busybox has tar's options for leaving files out. So this joins several archives, each without its end mark.
pack='set -o pipefail; tar c --numeric-owner --no-recursion "$@" | head -c -1024'
# A file that is removed meanwhile is left out.
if ! find . "$@" -exec sh -c "$pack" sh {} + 2>$work/said; then
  if grep -v -e 'No such file' -e 'delayed from' -e 'socket ignored' $work/said >&2; then exit 1; fi
  grep -q 'No such file' $work/said
fi
head -c 1024 /dev/zero
changed=$(stamps <$work/watched | changed_since $work/before)
[ -z "$changed" ] || { printf '%s\n' "These files are a database that changed while they were read, so a copy of them would not be sound:" "$changed" >&2; exit 1; }
