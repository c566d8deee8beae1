//! The image of each service, and what davit knows of well-known images by their names.

use std::collections::BTreeMap;

use davit_compose::{Project, Service};
use davit_document::{Span, Text, text};
use davit_object::names::image_program;

#[derive(Clone)]
pub(crate) struct Image {
    pub(crate) name: Text,
    pub(crate) source: ImageSource,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ImageSource {
    CommandLine,
    ComposeFile(Span),
    /// The service has only `build`, and gets the name that Compose would give its image.
    Build,
}

/// By service. `given` are those of `--image`.
pub(crate) fn resolve(project: &Project, given: &BTreeMap<String, String>) -> BTreeMap<Text, Image> {
    let image = |service: &Service| match (given.get(service.name.value.as_str()), &service.image) {
        (Some(name), _) => Image { name: name.into(), source: ImageSource::CommandLine },
        (None, Some(name)) => Image { name: name.value.clone(), source: ImageSource::ComposeFile(name.span) },
        (None, None) => Image { name: text!("{}-{}", project.name, service.name.value), source: ImageSource::Build },
    };
    project.services.iter().map(|service| (service.name.value.clone(), image(service))).collect()
}

impl Image {
    /// False for an image that davit does not know.
    pub(crate) fn starts_without_root(&self) -> bool {
        self.source != ImageSource::Build && starts_without_root(&self.name)
    }

    /// Whether its program listens on this port unless told otherwise.
    pub(crate) fn is_known_for_port(&self, port: u16) -> bool {
        let program = image_program(&self.name);
        USUAL_PORTS.iter().any(|(name, ports)| program.contains(name) && ports.contains(&port))
    }

    /// Whether it is an operating system alone, whose command is a shell that ends at once.
    pub(crate) fn runs_nothing(&self) -> bool {
        ["alpine", "busybox", "debian", "true", "ubuntu"].contains(&image_program(&self.name))
    }

    /// Whether it is a proxy that looks a host name up once, when it starts.
    pub(crate) fn caches_dns(&self) -> bool {
        let program = image_program(&self.name);
        CACHING_PROXIES.iter().any(|name| program.contains(name)) && !program.contains("exporter")
    }
}

const USUAL_PORTS: [(&str, &[u16]); 19] = [
    ("cassandra", &[9042]),
    ("clickhouse", &[8123, 9000]),
    ("elasticsearch", &[9200, 9300]),
    ("etcd", &[2379, 2380]),
    ("httpd", &[80]),
    ("kafka", &[9092]),
    ("mariadb", &[3306]),
    ("memcached", &[11211]),
    ("minio", &[9000]),
    ("mongo", &[27017]),
    ("mysql", &[3306]),
    ("nats", &[4222]),
    ("nginx", &[80, 443]),
    ("opensearch", &[9200, 9300]),
    ("postg", &[5432]),
    ("rabbitmq", &[5672]),
    ("redis", &[6379]),
    ("valkey", &[6379]),
    ("zookeeper", &[2181]),
];

const CACHING_PROXIES: [&str; 4] = ["nginx", "haproxy", "openresty", "varnish"];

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

fn starts_without_root(image: &str) -> bool {
    let path = format!("/{}/", image.replace([':', '@'], "/"));
    path.ends_with("rootless/") || path.match_indices('/').any(|(at, _)| starts_with_listed(&path[at + 1..]))
}

fn starts_with_listed(path: &str) -> bool {
    NOT_ROOT.iter().any(|name| path.strip_prefix(name).is_some_and(|rest| rest.starts_with('/')))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_parts_of_a_name_count() {
        for image in ["solr", "solr:9", "bitnami/redis", "example.com:5000/grafana/loki@sha256:0", "gitea:1-rootless"] {
            assert!(starts_without_root(image), "{image}");
        }
        for image in ["", "solr-proxy", "my-solr:9", "grafana/agent", "grafana/loki-canary"] {
            assert!(!starts_without_root(image), "{image}");
        }
    }
}
