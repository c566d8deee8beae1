# shellcheck shell=busybox
# Passes a dump from one container of a pod to another, so that it is never whole in memory or on a disk.
set -eu -o pipefail

# Runs a command into the pipe, and stays until the pod ends. The exit code is written before the pipe is closed.
send() {
  trap exit INT QUIT TERM
  umask 022
  set +e
  if mkdir /davit-pipe/started 2>/dev/null; then
    { (set -e; "$@") 2>/davit-pipe/said; echo $? >/davit-pipe/status; } >/davit-pipe/pipe &
  else
    # The container was killed and started again. The reader gets an end with no exit code.
    : >/davit-pipe/pipe &
  fi
  sleep 604800 &
  wait $!
}

receive() {
  cat /davit-pipe/pipe
  [ "$(cat /davit-pipe/status 2>/dev/null)" = 0 ] || { echo "restic could not read the dump."; cat /davit-pipe/said; exit 1; } >&2
}
