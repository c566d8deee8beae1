# shellcheck shell=busybox
connect() {
  client=$(command -v valkey-cli || echo redis-cli)
  set -- "$(setting REDIS_ARGS VALKEY_EXTRA_FLAGS)" "$@"
  password=$(option requirepass "$@") port=$(option port "$@") folder=$(option dir "$@") name=$(option dbfilename "$@")
  [ "$password" ] || password=$(setting REDIS_PASSWORD VALKEY_PASSWORD)
  [ "$port" ] || port=6379
  [ "$folder" ] || folder=/data
  [ "$name" ] || name=dump.rdb
  # A server with a log reads only that, and takes a snapshot for the start of one.
  if [ "$(option appendonly "$@")" = yes ]; then
    name=$(option appendfilename "$@")
    [ "$name" ] || name=appendonly.aof
  fi
}
cli() { "$client" -h "$DAVIT_HOST" -p "$port" "$@"; }

# A password may be set and yet be unused, and the client then refuses to go on.
log_in() { case $(cli ping 2>&1) in *NOAUTH*) export REDISCLI_AUTH="$password" ;; esac; }
is_up() { log_in; cli ping | grep -x PONG; }

# Before version 7, the client writes only to a file.
dump() {
  log_in
  cli --rdb /davit-pipe/dump.rdb >&2
  cat /davit-pipe/dump.rdb
}

prepare() {
  cat >"$folder/$name"
  checker=$(command -v valkey-check-rdb || echo redis-check-rdb)
  # It cannot read the data of modules, so only the server says whether the file is sound.
  { "$checker" "$folder/$name" || :; } | awk '/keys read$/ { keys += $2 } / expires$/ { keys -= $2 } END { print keys + 0 }' >/davit-pipe/keys
}

report() {
  log_in
  keys=$(cli info keyspace | awk -F '[=,]' '/^db/ { sum += $2 } END { print sum + 0 }')
  least=$(cat /davit-pipe/keys 2>/dev/null || echo 0)
  [ "$keys" -ge "$least" ] || { echo "The server has only $keys of $least keys. It has not read $folder/$name." >&2; exit 1; }
  echo "The server has started on the restored data. Keys: $keys."
}
