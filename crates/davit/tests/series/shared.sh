# shellcheck shell=bash
# What the steps of a series can use. `$C` is `docker compose` or davit.

# step TITLE: ends the step before with the exit code of its last command, and begins the next.
step() {
  echo "exit $?"
  printf '\n> step\n' | tee /dev/stderr
}

finish() {
  echo "exit $?"
  # The test deletes davit's namespace.
  if [[ $C == docker* ]]; then $C --profile '*' down --volumes --remove-orphans --timeout 0 >&2; fi
}

# Compose prints its builds on standard output.
up() { $C up -d "$@" >&2; }

# Only davit asks before it deletes a volume.
down_with_volumes() { if [[ $C == docker* ]]; then $C down -v "$@"; else $C down -v --yes "$@"; fi; }

# soon COMMAND...: repeats the command until it succeeds, and prints what it has printed then.
soon() {
  local output deadline=$((SECONDS + 240))
  until output=$("$@" 2>/dev/null); do
    # After one such failure, the later steps do not wait.
    if ((SECONDS > deadline)) || [[ -e never ]]; then echo "never: $*" | tee never && return 1; fi
    sleep 0.5
  done
  [[ ! $output ]] || echo "$output"
}

inside() { $C exec -T "$1" sh -c "$2"; }
running() { $C ps --services --status running | sort | xargs echo running:; }
# shellcheck disable=SC2317
is_empty() { [[ ! $($C ps -a -q "$@") ]]; }
# shellcheck disable=SC2317
has_ended() { $C ps --services --status exited | grep -qx "$1"; }

# news SERVICE...: says of each whether it has been started since the last call.
declare -A last_words
news() {
  local service word
  for service; do
    word=$(soon last_word "$service")
    if [[ $word == never* ]]; then echo "$word"; elif [[ $word == "${last_words[$service]:-}" ]]; then echo "$service: same"; else echo "$service: new"; fi
    last_words[$service]=$word
  done
}
# The Job `migrate` prints a new word in each run. A process has its start time.
last_word() {
  if [[ $1 == migrate ]]; then $C logs --no-log-prefix --tail 1 "$1" | grep .; else inside "$1" 'cut -d " " -f 22 /proc/1/stat'; fi
}
