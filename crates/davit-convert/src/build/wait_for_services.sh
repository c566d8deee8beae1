# shellcheck shell=sh disable=SC2086
# Each argument is READY[,LISTED[,JOB...]], all names of headless Services. The wait is over when READY resolves.
# A container that ends at once, or whose health depends on this pod, is never ready. So the wait is also over when
# LISTED has resolved 60 times while none of the Jobs that it waits for was running.
trap 'exit 1' TERM
resolves() { nslookup "$1" 2>/dev/null | grep -q '^Name:.*\.svc\.'; }
has_started() {
  [ $# != 0 ] && resolves "$1" && shift || return
  for job; do ! resolves "$job" || return; done
}
wait_for() {
  ready=$1 seen=0
  shift
  echo "waiting for $ready"
  until resolves "$ready" || { has_started "$@" && [ $((seen += 1)) -ge 60 ]; }; do sleep 1; done
}
IFS=,
for names; do wait_for $names; done
