//! What the name of a bound file says about whether its program writes to it.

use std::path::Path;

pub(super) fn is_database(path: &Path) -> bool {
    path.extension().is_some_and(|extension| ["db", "sqlite", "sqlite3"].iter().any(|known| extension == *known))
}

/// Few people write `:ro`, and a volume for each such file would tie services to a node for nothing.
pub(super) fn is_only_read(target: &str) -> bool {
    const ENDS: [&str; 13] = [
        ".cnf",
        ".crt",
        ".env",
        ".key",
        ".pem",
        ".sh",
        ".sql",
        ".template",
        ".tmpl",
        ".tpl",
        ".vcl",
        ".html",
        "Caddyfile",
    ];
    const FOLDERS: [&str; 10] = [
        "/docker-entrypoint",
        "/etc/apache2/",
        "/etc/grafana/",
        "/etc/nginx/",
        "/etc/postgresql",
        "/etc/prometheus/",
        "/etc/traefik/traefik.",
        "/usr/local/apache2/conf/",
        "/usr/local/etc/haproxy/",
        "/usr/local/etc/php",
    ];
    ENDS.iter().any(|end| target.ends_with(end)) || FOLDERS.iter().any(|start| target.starts_with(start))
}
