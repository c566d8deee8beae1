# shellcheck shell=busybox
connect() {
  PGUSER=$(setting POSTGRES_USER) PGPASSWORD=$(setting POSTGRES_PASSWORD) port=$(option port "$@")
  [ "$PGUSER" ] || PGUSER=postgres
  previous=
  for word; do
    [ "$previous" != -p ] || port=$word
    previous=$word
  done
  [ -z "$port" ] || export PGPORT="$port"
  export PGUSER PGPASSWORD PGHOST="$DAVIT_HOST" PGCONNECT_TIMEOUT=20
}
query() { PGDATABASE=$1 psql -XAtwc "$2"; }
is_up() { query postgres 'select 1'; }
dump() { pg_dumpall --no-password --clean --if-exists; }

# The service's own role exists already, and keeps the password that the project has now.
load() {
  role=$(query postgres 'select quote_ident(current_user)' </dev/null)
  {
    while IFS= read -r line; do
      case $line in
        "DROP ROLE IF EXISTS $role;" | "CREATE ROLE $role;") ;;
        "ALTER ROLE $role WITH "*) printf '%s\n' "$line" | sed "s/ PASSWORD '[^']*'//" ;;
        *) printf '%s\n' "$line" ;;
      esac
      case $line in '\connect '*) break ;; esac
    done
    cat
  } | psql -Xqw -d postgres -v ON_ERROR_STOP=1 >/dev/null
}

report() {
  tables=$(query postgres 'select datname from pg_database where datallowconn' | while IFS= read -r database; do
    query "$database" 'select count(*) from pg_stat_user_tables' </dev/null
  done | awk '{ sum += $1 } END { print sum }')
  echo "PostgreSQL has started on the restored data. Tables: $tables."
}
