//! What davit knows of well-known images by their names.

/// Each is a run of whole parts of a name.
const NOT_ROOT: [&str; 19] = [
    "alertmanager",
    "apache/airflow",
    "apache/kafka",
    "bitnami",
    "confluentinc",
    "elasticsearch",
    "grafana/grafana",
    "grafana/loki",
    "jenkins/jenkins",
    "keycloak",
    "mssql/server",
    "n8nio/n8n",
    "nginx-unprivileged",
    "node-red",
    "opensearch",
    "pgadmin4",
    "prometheus",
    "solr",
    "sonarqube",
];

/// False for an image that davit does not know.
pub(super) fn starts_without_root(image: &str) -> bool {
    let path = image.replace([':', '@'], "/") + "/";
    let mut tails = path.match_indices('/').map(|(at, _)| &path[at + 1..]).chain([path.as_str()]);
    let starts_with = |tail: &str, name| tail.strip_prefix(name).is_some_and(|rest| rest.starts_with('/'));
    path.ends_with("rootless/") || tails.any(|tail| NOT_ROOT.into_iter().any(|name| starts_with(tail, name)))
}
