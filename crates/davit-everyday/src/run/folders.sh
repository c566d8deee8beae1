# shellcheck shell=busybox
# Works on a folder that the pod of `run` has from this machine: BUSYBOX, ACTION, FOLDER, and the action's arguments.
busybox=$1 action=$2
cd "$3" || exit
shift 3
for tool in cat cp cut date du find grep head md5sum readlink touch; do eval "$tool() { \"\$busybox\" $tool \"\$@\"; }"; done
# containerd never reports an end while input is unread.
trap 'cat >/dev/null' EXIT
case $action in
# The image's folder, and the names in it that are left out.
take)
  from=$1
  shift
  for path in "$from"/* "$from"/.[!.]* "$from"/..?*; do
    for name; do [ "$path" != "$from/$name" ] || continue 2; done
    [ -e "$path" ] || [ -L "$path" ] || continue
    said=$(cp -a "$path" . 2>&1) || ! echo "$said" | grep -v -e denied -e 'not permitted' >&2 || exit
  done ;;
kibibytes) du -sk . 2>/dev/null | cut -f 1 ;;
# The last line says if some could not be read.
sums)
  last=whole
  find . -type d -exec "$busybox" printf 'folder  %s\n' {} + 2>/dev/null || last=partial
  find . -type f -exec "$busybox" md5sum {} + 2>/dev/null || last=partial
  find . -type l 2>/dev/null | while IFS= read -r path; do
    printf 'link%.32s  %s\n' "$(readlink "$path" | md5sum)" "$path"
  done
  echo $last ;;
newer) find . -type f -newer /davit-run/filled 2>/dev/null | head -n 10 ;;
list) cat >/davit-run/list ;;
# The name of what a container waits for. It counts as a second old, since `find` compares whole seconds.
mark) touch -d "@$(($(date +%s) - 1))" "/davit-run/$1" ;;
esac
