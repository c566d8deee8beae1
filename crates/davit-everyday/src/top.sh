# shellcheck shell=sh
# Prints what the kernel says of each process but this one, since many images have no `ps`. A process may end meanwhile.
command -v cat >/dev/null || exit
for process in /proc/[0-9]*; do
  [ "$process" != /proc/$$ ] || continue
  cat "$process/stat" "$process/status" 2>/dev/null
  printf '\037'
  cat "$process/cmdline" 2>/dev/null
  printf '\036'
done
