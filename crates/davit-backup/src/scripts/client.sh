# shellcheck shell=busybox disable=SC2016
# What the scripts in a service's own image have in common. It follows pipe.sh, and one database's script follows it.
PATH=$PATH:/davit-tools

# The value of the first of these variables that has one, or that of the file which NAME_FILE names.
setting() {
  for variable; do
    set +u
    eval "value=\$$variable file=\$$variable"_FILE
    set -u
    [ "$value" ] || [ -z "$file" ] || value=$(cat "$file")
    [ -z "$value" ] || break
  done
  printf '%s\n' "$value"
}

# The value of the option NAME, among the words of the server's command or in a `.conf` file that those name.
option() {
  wanted=$1 value='' previous=''
  shift
  for word; do
    case $previous in "--$wanted") value=$word ;; esac
    case $word in
      "--$wanted="* | "$wanted="*) value=$(printf '%s\n' "$word" | cut -d = -f 2-) ;;
      # The server is started by a line of shell, which may take the value from a variable.
      *" --$wanted "* | "--$wanted "*)
        written=$(printf '%s\n' "$word" | sed -nE "s/.*--$wanted +(\"[^\"]*\"|'[^']*'|[\$][(][^)]*[)]|[^ ;&|]*).*/\\1/p")
        set +u
        eval "value=$written"
        set -u ;;
      *.conf) [ ! -r "$word" ] || value=$(sed -nE "s/\r\$//; s/^ *$wanted +[\"']?([^\"']*).*/\\1/p" "$word" | tail -n 1) ;;
    esac
    previous=$word
  done
  printf '%s\n' "$value"
}

# Each database's script replaces some of these. `connect` gets the words of the server's command.
connect() { :; }
prepare() { :; }
is_up() { :; }
report() { echo "The restore command has succeeded."; }

# What the labels `davit.backup.dump` and `davit.backup.restore` name. Each command of it must succeed, also within a pipeline.
labelled() { /davit-tools/sh -e -o pipefail -c "$DAVIT_COMMAND"; }

run_dump() {
  connect "$@"
  if [ "$DAVIT_COMMAND" ]; then labelled; else dump; fi
}

# Before the server starts.
run_prepare() {
  connect "$@"
  receive | prepare
}

# The server first makes its new data folder, and accepts connections only after that.
run_load() {
  connect "$@"
  deadline=$(($(date +%s) + 600))
  until said=$(is_up 2>&1); do
    [ "$(date +%s)" -lt $deadline ] || { printf '%s\n' "The server does not accept connections." "$said" >&2; exit 1; }
    sleep 0.5
  done
  if [ "$DAVIT_COMMAND" ]; then
    receive | labelled
  elif [ "$DAVIT_LOADS" ]; then
    receive | load
  fi
  report >/dev/termination-log
}
