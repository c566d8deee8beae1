# shellcheck shell=bash
# Starts, awaits and stops the processes of one cluster.

# A process is remembered by id and start time, so that an id the kernel has
# since given to something else is never signalled. A zombie counts as gone
# once its other threads have ended, since until then they keep its ports.
identity() {
  local stat fields
  # Not $(<file): under set -e, bash 5.2 exits if that fails, even in a condition.
  read -r stat 2>/dev/null <"/proc/$1/stat" || return 1
  read -ra fields <<<"${stat##*) }"
  [[ ${fields[0]} != Z || ${fields[17]} -gt 1 ]] && echo "$1 ${fields[19]}"
}

# pid_of NAME: print the id of a process that `start` started, if it still runs.
pid_of() {
  local saved
  [[ -s $STATE/pids/$1 ]] && read -r saved <"$STATE/pids/$1" &&
    [[ $(identity "${saved% *}") == "$saved" ]] && echo "${saved% *}"
}

# start NAME CMD...: run CMD detached, logging to logs/NAME.log.
start() {
  local name=$1
  shift
  printf '%s\0' "$@" >"$STATE/$name.command"
  setsid "$@" </dev/null >>"$STATE/logs/$name.log" 2>&1 &
  identity $! >"$STATE/pids/$name" || die "$name did not start; see $STATE/logs/$name.log"
}

# stop PID: the data is thrown away, so there is no graceful stop to wait for.
stop() {
  kill -KILL "$1" 2>/dev/null || return 0
  local deadline=$((SECONDS + 30))
  while identity "$1" >/dev/null; do
    ((SECONDS < deadline)) || die "process $1 does not end"
    sleep 0.05
  done
}

# await NAME CMD...: repeat CMD until it succeeds; give up if process NAME ends.
await() {
  local name=$1 deadline=$((SECONDS + 180))
  shift
  until "$@" >/dev/null 2>&1; do
    if ! pid_of "$name" >/dev/null || ((SECONDS > deadline)); then
      tail -n 20 "$STATE/logs/$name.log" >&2
      die "$name is not ready; the logs stay in $STATE/logs until 'down'"
    fi
    sleep 0.2
  done
}

# free_ports N: ports that can be bound now. They lie below those that the kernel hands out, which any connection could take
# before the server does. Each caller starts at a place of its own.
free_ports() {
  python3 -c '
import contextlib, os, socket, sys
count = int(sys.argv[1])
ports = []
for port in range(20000 + os.getpid() * count % 9000, 30000):
    with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
        ports.append(port)
    if len(ports) == count:
        break
print(*ports)' "$1"
}
