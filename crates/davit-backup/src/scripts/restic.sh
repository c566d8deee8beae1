# shellcheck shell=busybox disable=SC2086,SC2154,SC2164
# What the scripts in restic's image have in common. It comes before each of them.
# None of the scripts in this folder puts a variable's name in braces, which Flux would take for one of its own variables.
set -eu -o pipefail
umask 077
work=$(mktemp -d /davit-restic/XXXXXX)
cd "$work"
[ ! -d /davit-files ] || find /davit-files -mindepth 1 -maxdepth 1 ! -name '..*' -exec cp -L {} . \;
export HOME="$work" TMPDIR="$work" RESTIC_CACHE_DIR="$work/.cache" TZ=UTC
# A list is a variable with one item on each line.
IFS='
'
set -f
limit=

say() { printf '%s\n' "$*" | tee -a /dev/termination-log; }
stop() { say "$*" >&2; exit 1; }

# Runs restic. It leaves the exit code in `code`, the output in `.printed`, and the errors in `.said`.
attempt() {
  code=0
  { $limit restic $DAVIT_OPTIONS "$@" 2>&1 >&3 | tee .said >&2; } 3>&1 | tee .printed || code=$?
}

check() {
  case $code in
    0) return ;;
    3) cause="restic could not read all of the data." ;;
    10) cause="There is no restic repository at this address." ;;
    11) cause="Another program has locked the repository. If it has died, the first backup after 30 minutes removes its lock." ;;
    12) cause="RESTIC_PASSWORD is not the password of this repository." ;;
    137) cause="restic was killed. It may need a higher x-davit.backup.memoryLimit." ;;
    *) cause="restic has failed." ;;
  esac
  stop "$cause$IFS$(tail -n 6 .said | cut -c 1-400)"
}

# Left to itself, restic would try for a quarter of an hour, also to read a bucket that `init` has yet to make.
first_attempt() {
  for time_limit in 5 30; do
    limit=$(printf '%s\n' timeout -s KILL $time_limit)
    attempt "$@" >/dev/null
    limit=
    if grep -qiE 'bucket does ?n.t exist' .said; then code=10; fi
    [ $code = 137 ] || return 0
  done
  stop "The repository cannot be reached, or refuses the login.$IFS$(tail -n 2 .said | cut -c 1-400)"
}

# Tells this installation from all others, also from one with the same names in another cluster, or in a namespace that was made again.
own_source() {
  account=$(cut -d . -f 2 /davit-identity/token | tr _- /+ | awk '{ while (length % 4) $0 = $0 "="; print }' | base64 -d |
    sed -n 's/.*"serviceaccount":{[^}]*"uid":"\([0-9a-f]\{8\}\).*/\1/p')
  [ "$account" ] || stop "The pod's token names no service account."
  echo "$DAVIT_PROJECT.$DAVIT_NAMESPACE.$account"
}

# The first process of a container passes no signal on, and restic needs one to remove its lock.
supervise() {
  "$@" &
  trap 'trap "" TERM; kill 0; sleep 3; exit 143' TERM
  wait $!
}
