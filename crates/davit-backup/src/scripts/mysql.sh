# shellcheck shell=busybox disable=SC2016
connect() {
  client=$(command -v mariadb || echo mysql) dumper=$(command -v mariadb-dump || echo mysqldump)
  user=root MYSQL_PWD=$(setting MARIADB_ROOT_PASSWORD MYSQL_ROOT_PASSWORD) port=$(option port "$@")
  is_known=$MYSQL_PWD$(setting MARIADB_ALLOW_EMPTY_ROOT_PASSWORD MYSQL_ALLOW_EMPTY_PASSWORD)
  if [ -z "$is_known" ] || [ "$(setting MARIADB_RANDOM_ROOT_PASSWORD MYSQL_RANDOM_ROOT_PASSWORD)" ] ||
    [ "$(setting MARIADB_ROOT_HOST MYSQL_ROOT_HOST)" = localhost ]; then
    user=$(setting MARIADB_USER MYSQL_USER) MYSQL_PWD=$(setting MARIADB_PASSWORD MYSQL_PASSWORD)
  fi
  [ -z "$port" ] || export MYSQL_TCP_PORT="$port"
  export MYSQL_PWD MYSQL_HOST="$DAVIT_HOST"
}
sql() { "$client" --host="$DAVIT_HOST" --user="$user" --max-allowed-packet=1G --batch --skip-column-names "$@"; }
is_up() { sql -e 'select 1'; }

dump_with() {
  case $("$dumper" --help) in *set-gtid-purged*) set -- --set-gtid-purged=OFF "$@" ;; esac
  "$dumper" --host="$DAVIT_HOST" --user="$user" --max-allowed-packet=1G --single-transaction --no-tablespaces --hex-blob "$@"
}
dump() { dump_with --all-databases --routines --events; }

# The accounts that the image has just made keep their passwords. Those are the project's present ones, and that of the image's health check.
load() {
  accounts=
  if [ "$user" = root ]; then
    table=$(sql -e "select min(table_name) from information_schema.tables where table_schema = 'mysql' and table_name in ('global_priv', 'user')" </dev/null)
    accounts="USE mysql;
$(dump_with --replace --no-create-info --skip-triggers --compact --complete-insert mysql "$table" </dev/null)"
  fi
  { cat; printf '%s\n' "$accounts"; } | sql --binary-mode >/dev/null
}

report() {
  tables=$(sql -e "select count(*) from information_schema.tables where table_schema not in ('mysql', 'sys', 'information_schema', 'performance_schema')")
  echo "The database has started on the restored data. Tables: $tables."
}
