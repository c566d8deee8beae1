# shellcheck shell=busybox
connect() {
  user=$(setting MONGO_INITDB_ROOT_USERNAME) port=$(option port "$@") replica_set=$(option replSet "$@")
  [ "$port" ] || port=27017
  # In a file, since every process of the node can read a command line.
  login=$(mktemp /davit-pipe/login.XXXXXX)
  printf "password: '%s'\n" "$(setting MONGO_INITDB_ROOT_PASSWORD | sed "s/'/''/g")" >"$login"
}
tool() {
  [ -z "$user" ] || set -- "$@" --username="$user" --config="$login" --authenticationDatabase=admin
  "$@" --host="$DAVIT_HOST" --port="$port"
}
is_up() { tool mongodump --db=admin --collection=system.version --archive >/dev/null; }

# Only a replica set has the log that makes a dump show one moment.
dump() { if [ "$replica_set" ]; then tool mongodump --archive --oplog; else tool mongodump --archive; fi; }
load() {
  set -- mongorestore --archive --stopOnError
  if [ "$replica_set" ]; then tool "$@" --oplogReplay; else tool "$@"; fi
}
report() { echo "MongoDB has started on the restored data."; }
