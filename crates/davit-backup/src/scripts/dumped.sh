# shellcheck shell=busybox disable=SC2154
# Whether the dump of the volume's service holds the database of this KIND and PATH. `dumped` says what makes that dump.
is_dumped() {
  case $dumped:$1 in "$1:$1" | any:* | named:postgres | named:mysql | named:mongodb) return ;; named:*) ;; *) return 1 ;; esac
  [ "$2" != . ] && printf '%s\n' "$DAVIT_COMMAND" | grep -qF -e "$(basename "$2")"
}
