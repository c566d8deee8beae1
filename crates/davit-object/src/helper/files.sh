# shellcheck shell=busybox
# What the scripts that work on a PVC's data have in common. It comes before each of them.
# A command that fails must end the script. So none stands before `&&`, in a condition, or in `$(…)` within an argument.
set -eu -o pipefail
stop() { echo "$*" >&2; exit 1; }
# Only root can give files away, and some disks have no owners.
if_allowed() { said=$("$@" 2>&1) || case $said in *"not permitted"* | *"not supported"* | *denied*) ;; *) stop "$1 $said" ;; esac; }
like() { ids=$(stat -c %u:%g "$1"); bits=$(stat -c %a "$1"); if_allowed chown "$ids" "$2"; if_allowed chmod "$bits" "$2"; }
discard() { [ ! -e "$1" ] || rm -rf "$1" 2>/dev/null || { chmod -R u+rwx "$1"; rm -rf "$1"; }; }
# At the root of a PVC, `lost+found` and `.davit-*` are not data.
top() { at=$1; shift; find "$at" -mindepth 1 -maxdepth 1 ! -name lost+found ! -name '.davit-*' "$@"; }
files() { if [ "$folder" ]; then find . "$@"; else find . \( -path ./lost+found -o -path './.davit-*' \) -prune -o "$@"; fi; }
check_fits_root() {
  taken=$(find "$1" -mindepth 1 -maxdepth 2 \( -path "$1/lost+found/*" -o -path "$1/lost+found" ! -type d -o -path "$1/.davit-*" \) -print -quit)
  [ -z "$taken" ] || stop "The data has ${taken#"$1"/}, but the root of a PVC has lost+found and .davit-* of its own."
}
# A folder can get another parent only if one may write to it.
check_movable() {
  for entry in "$1"/* "$1"/.[!.]* "$1"/..?*; do
    case ${entry##*/} in lost+found | .davit-*) continue ;; esac
    [ ! -d "$entry" ] || [ -L "$entry" ] || [ -w "$entry" ] || [ -O "$entry" ] || stop "This user may not move ${entry#"$1"/}."
  done
}
move() {
  [ -w "$1" ] || chmod u+w "$1"
  for entry in "$1"/* "$1"/.[!.]* "$1"/..?*; do
    case ${entry##*/} in lost+found | .davit-*) continue ;; esac
    if [ -d "$entry" ] && [ ! -L "$entry" ] && [ ! -w "$entry" ]; then
      chmod u+w "$entry"
      if mv -n -t "$2" "$entry"; then entry=$2/${entry##*/}; fi
      chmod u-w "$entry"
    fi
  done
  top "$1" -exec mv -n -t "$2" {} +
  left=$(top "$1" -print -quit)
  [ -z "$left" ] || stop "Cannot move $left."
}
# Makes the content of a folder that of the PVC's root.
unpack() { like "$1" "$2"; move "$1" "$2"; discard "$1"; }
