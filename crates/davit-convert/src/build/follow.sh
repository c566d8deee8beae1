# shellcheck shell=sh disable=SC3028
# Keeps the FILE in a volume equal to the project's, until the program has changed it. OWNER gets it.
set -eu
file=/davit-volume/data/$1 project=/davit-project/$1 last=/davit-volume/data/.davit-last new=/davit-volume/data/.davit-new-$HOSTNAME
same() { cmp -s "$1" "$2"; }
# A pod that runs keeps the file that it has mounted.
put() {
  cp -Lf "$project" "$new"
  chmod ug+w "$new"
  [ "$(id -u)" != 0 ] || chown "$2" "$new" || true
  case $1 in */acme.json) chmod 600 "$new" ;; esac
  mv -f "$new" "$1"
}
if [ ! -e "$file" ] || { same "$file" "$last" && ! same "$file" "$project"; }; then put "$file" "$2"; fi
if same "$file" "$project"; then
  same "$last" "$project" || put "$last" "$2"
elif ! same "$last" "$project"; then
  echo "$1" >/dev/termination-log
fi
