# shellcheck shell=busybox disable=SC2016
# Finds the databases among a volume's files. A copy of one is sound only if none of its files changed while it was read.

# Prints the kind and the path of each below the working folder. Files come and go meanwhile, so errors do not count.
databases() {
  { find . \( -path ./lost+found -o -path './.davit-*' \) -prune -o -type f -exec stat -c '%s %n' {} + 2>/dev/null || :; } | awk '
    function above(path) { return sub("/[^/]*$", "", path) ? path : "" }
    { path = substr($0, length($1) + 2) }
    path ~ "/global/pg_control$" { found[above(above(path))] = "postgres"; next }
    path ~ "/ibdata1$" { found[above(path)] = "mysql"; next }
    path ~ "/WiredTiger[.]wt$" { found[above(path)] = "mongodb"; next }
    path ~ "[.]aof[.]manifest$" { found[above(path)] = "redis"; next }
    path ~ "[.](aof|rdb)$" { found[path] = "redis"; next }
    path ~ "/(MANIFEST-[0-9]+|segments_[0-9a-z]+|data[.]mdb|schema[.]DAT|meta[.]properties)$" { found[above(path)] = "other"; next }
    path ~ "/(member/wal|chunks_head)/[^/]*$" { found[above(above(path))] = "other"; next }
    path ~ "[.](mv[.]db|duckdb|fdb|mdf)$" { found[path] = "other"; next }
    $1 >= 1024 && $1 % 512 == 0 { found[path] = "pages" }
    END {
      for (path in found) {
        for (outer = above(path); outer != "" && !(outer in found); outer = above(outer)) { }
        if (outer == "") print found[path], path
      }
    }' | while IFS=' ' read -r kind path; do
    case $kind:$([ "$kind" != pages ] || hexdump -v -n 20 -e '1/1 "%02x"' "$path" 2>/dev/null) in
      pages:53514c69746520666f726d6174203300*) kind=sqlite ;;
      pages:*edda0ced) kind=other ;;
      pages:*) continue ;;
    esac
    printf '%s %s\n' "$kind" "$path"
  done | sort
}

# Reads those lines, and prints each path after a checksum of the names, sizes and times of its files.
stamps() {
  while IFS=' ' read -r _ path; do
    sum=$({ find "$path" "$path-wal" "$path-journal" "$path.wal" -type f -exec stat -c '%i %s %y %n' {} + 2>/dev/null || :; } | md5sum)
    printf '%.32s %s\n' "$sum" "$path"
  done
}

# Reads later stamps, and prints the paths whose stamps are not in the file BEFORE.
changed_since() { { grep -vxFf "$1" || [ $? = 1 ]; } | cut -c 34-; }
