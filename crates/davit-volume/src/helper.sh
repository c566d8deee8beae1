# shellcheck shell=busybox disable=SC2016,SC2154,SC2164,SC3045
# Works on a PVC's data: ACTION, the FOLDER that holds it (empty for the root), and the action's arguments. It follows files.sh.
# New data is staged beside the old, which stays whole until `swap`. `mend` finishes or undoes a swap that was cut short.
action=$1 folder=$2
shift 2
cd /davit-volume
# containerd never reports an end while input is unread.
case $action in stage | describe | note | sums | merge) trap 'cat >/dev/null' EXIT ;; esac
listing() { files ! -type d -exec stat -c '%s %N' {} + | { grep -vxFf /dev/shm/ignored || [ $? = 1 ]; }; }
# Passes its input on, and keeps its checksum.
summed() {
  rm -f /dev/shm/stream
  mkfifo /dev/shm/stream
# `tee` would wait for ever if the pipe had no reader.
  { md5sum >/dev/shm/sum || { cat >/dev/null; exit 1; }; } </dev/shm/stream &
  tee /dev/shm/stream 3>/dev/shm/stream
  wait $!
}
# With an argument, the stream has gzip on its way.
packed() { if [ "${1:-}" ]; then summed | gzip -1; else summed; fi; }
unpacked() { if [ "${1:-}" ]; then gunzip | summed; else summed; fi; }
finish_swap() {
  if [ -d .davit-ready ]; then
    touch -r .davit-ready /dev/shm/root-time
    unpack .davit-ready .
  fi
  [ ! -d .davit-old ] || mv .davit-old .davit-gone
}
archive() {
  if [ "$folder" ]; then
    if [ -d "$folder" ]; then tar c --numeric-owner -C "$folder" .; else head -c 1024 /dev/zero; fi
    return
  fi
  tar c --numeric-owner --no-recursion . >/dev/shm/top
  head -c 512 /dev/shm/top
  set --
  for name in ./* ./.[!.]* ./..?*; do
    case $name in ./lost+found | ./.davit-*) ;; *) if [ -e "$name" ] || [ -L "$name" ]; then set -- "$@" "$name"; fi ;; esac
  done
  if [ $# = 0 ]; then head -c 1024 /dev/zero; else tar c --numeric-owner "$@"; fi
}
case $action in
mend)
  if [ -d .davit-old ] && [ -d .davit-import ]; then
    if [ "$folder" ]; then mv -T .davit-old "$folder"; else move .davit-old .; fi
  fi
  finish_swap
  discard .davit-gone
  discard .davit-import
  [ ! -e /dev/shm/root-time ] || if_allowed touch -r /dev/shm/root-time . ;;
free)
  product=$(stat -f -c '%a * %S' .)
# shellcheck disable=SC2004
  echo $(($product)) ;;
# Between two marks, it prints this many BYTES and reads all its input.
link)
  echo
  head -c "$1" /dev/zero
  cat >/dev/null
  echo ;;
# Only an estimate, for showing progress.
used) echo $(($({ du -sk "./$folder" 2>/dev/null || echo 0; } | head -n 1 | cut -f 1) * 1024)) ;;
first-file) [ ! -d "./$folder" ] || { cd "./$folder"; files ! -type d -print -quit; } ;;
# FOLDER, the stamps that are of interest or `any`, and the mount points. Prints `empty`, or a stamp of all files.
# Their content is read only if their number and size fit one of those stamps.
stamp)
  [ -d "./$1" ] || exec echo empty
  cd "./$1"
  known=$2
  shift 2
  printf '0 ./%s\n' "$@" >/dev/shm/ignored
  outline=$(listing | awk '{ size += $1 } END { printf "%d-%.0f", NR, size }')
  [ "$outline" != 0-0 ] || exec echo empty
  case " $known" in " any" | *" $outline-"*) ;; *) exec echo "$outline" ;; esac
  sum=$({ listing || exit; files -type f -size +0c -exec md5sum {} +; } | sort | md5sum | cut -c 1-32)
  echo "$outline-$sum" ;;
export)
  archive | packed "$@"
  cat /dev/shm/sum >&2 ;;
# It also follows databases.sh. A file that is removed meanwhile is left out.
export-live)
  databases >/dev/shm/found
  stamps </dev/shm/found >/dev/shm/before
  [ ! -s /dev/shm/before ] || sleep 1
  tar() {
    command tar "$@" 2>/dev/shm/said && return
    ! grep -v -e 'No such file' -e 'delayed from' -e 'socket ignored' /dev/shm/said >&2 && grep -q 'No such file' /dev/shm/said
  }
  archive | packed "$@"
  changed=$(stamps </dev/shm/found | changed_since /dev/shm/before | sed "s|^[.]/$folder/||")
  [ -z "$changed" ] || stop "These files are a database that changed while they were read, so the copy would not be sound. Leave out --live.
$changed"
  cat /dev/shm/sum >&2 ;;
# OWNER, who gets the top folder unless the old one or the archive says otherwise, and `gzip` or nothing.
stage)
  discard .davit-import
  mkdir .davit-import
  if [ -d "./$folder" ]; then like "./$folder" .davit-import; else if_allowed chown "$1" .davit-import; fi
  [ -w .davit-import ] || chmod u+w .davit-import
  unpacked "${2:-}" | { tar x --numeric-owner -C .davit-import; cat >/dev/null; }
  [ "$folder" ] || { check_fits_root .davit-import; check_movable .; }
  cat /dev/shm/sum ;;
# Reads what tar does not restore: for each folder and symbolic link its owner, mode, time and path. The first two may be `-`.
describe)
  cd .davit-import
  while IFS=' ' read -r owner mode time && IFS= read -r -d '' path; do
    if_allowed touch -h -c -d "@$time" "$path"
    [ "$owner" = - ] || if_allowed chown -h "$owner" "$path"
    [ "$mode" = - ] || chmod "$mode" "$path"
  done
  sync -f . 2>/dev/null || sync ;;
# `.davit-uploaded` has the checksum and the path of each file of the last upload.
uploaded) [ ! -e .davit-uploaded ] || cat .davit-uploaded ;;
note)
  cat >.davit-noting
  mv -f .davit-noting .davit-uploaded ;;
# Reads paths, and prints a line for each.
sums)
  while IFS= read -r -d '' path; do
    path=./$folder/$path
    if [ -L "$path" ]; then
      { printf 'link '; readlink "$path"; } | md5sum
    elif [ -f "$path" ]; then
      md5sum <"$path"
    elif [ -e "$path" ]; then
      echo other
    else
      echo none
    fi
  done ;;
# Reads the paths of the staged files that take the place of the data's own. It replaces no folder.
merge)
  while IFS= read -r -d '' path; do
    rest=$path made=
    while [ "$rest" != "${rest#*/}" ]; do
      made=$made/${rest%%/*} rest=${rest#*/}
      [ ! -L "./$folder$made" ] || stop "The volume has a link at ${made#/}."
      [ -d "./$folder$made" ] || { mkdir "./$folder$made"; like ".davit-import$made" "./$folder$made"; }
    done
    mv -fT ".davit-import/$path" "./$folder/$path"
  done
  sync -f . 2>/dev/null || sync ;;
set-aside) [ ! -e "$folder" ] || mv -T "$folder" ".davit-before-$(date -u +%Y%m%dT%H%M%SZ)" ;;
swap)
  [ -d .davit-import ] || stop "The new data is gone."
  touch /dev/shm/busy
  trap 'rm /dev/shm/busy' EXIT
  rm -f .davit-uploaded
  if [ "$folder" ]; then
    [ ! -e "$folder" ] || mv -T "$folder" .davit-old
    mv -T .davit-import "$folder"
  else
    mkdir .davit-old
    move . .davit-old
    mv -T .davit-import .davit-ready
  fi
  finish_swap
  sync -f . 2>/dev/null || sync ;;
esac
