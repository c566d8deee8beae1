# shellcheck shell=busybox
# Prints this installation's name, and then all of davit's snapshots as JSON. It writes nothing to the repository.
list() {
  first_attempt cat config --no-lock
  check
  own_source
  attempt snapshots --no-lock --json --tag davit
  check
}
supervise list
