//! The image of each service, and what davit knows of it: its facts, or else what its name suggests.

use std::collections::BTreeMap;

use davit_compose::{Healthcheck, Key, Project, Protocol, Service};
use davit_document::{Span, Text, text};
use davit_object::image::{ImageFacts, plain_id};
use davit_object::names::image_program;

use crate::options::Options;
use crate::style::Style;

#[derive(Clone)]
pub(crate) struct Image {
    pub(crate) name: Text,
    pub(crate) source: ImageSource,
    /// What a container runs: the name, with the digest if that is known.
    pub(crate) reference: Text,
    pub(crate) facts: Option<ImageFacts>,
    /// Whether davit has built it.
    pub(crate) is_built: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ImageSource {
    CommandLine,
    ComposeFile(Span),
    /// The service has only `build`, and gets the name that Compose would give its image.
    Build,
}

/// By service.
pub(crate) fn resolve(project: &Project, options: &Options, style: &Style) -> BTreeMap<Text, Image> {
    let image = |service: &Service| {
        let (name, source) = match (options.images.get(service.name.value.as_str()), &service.image) {
            (Some(name), _) => (name.into(), ImageSource::CommandLine),
            (None, Some(name)) => (name.value.clone(), ImageSource::ComposeFile(name.span)),
            (None, None) => (text!("{}-{}", project.name, service.name.value), ImageSource::Build),
        };
        let facts = options.facts.get(&name).filter(|_| source != ImageSource::Build);
        let digest = facts.and_then(|facts| facts.digest.as_ref()).filter(|_| !name.contains('@'));
        let reference = digest.map_or_else(|| name.clone(), |digest| text!("{name}@{digest}"));
        let facts = facts.filter(|_| style.has_docker_defaults).cloned();
        Image { name, source, reference, facts, is_built: options.built.contains(&service.name.value) }
    };
    project
        .services
        .iter()
        .chain(&project.inactive)
        .map(|service| (service.name.value.clone(), image(service)))
        .collect()
}

/// As under Docker, the image's `HEALTHCHECK` gives each setting that the service leaves out.
pub(crate) fn add_healthchecks(project: &mut Project, images: &BTreeMap<Text, Image>) {
    for service in &mut project.services {
        let image = &images[&service.name.value];
        let Some(inherited) = image.facts.as_ref().and_then(|facts| facts.healthcheck.as_ref()) else { continue };
        let is_disabled = service.healthcheck.is_none() && !service.keys.get(Key::Healthcheck).is_null();
        if is_disabled {
            continue;
        }
        let own = service.healthcheck.as_ref();
        service.healthcheck = Some(Healthcheck {
            command: own.map(|own| &own.command).filter(|own| !own.is_empty()).unwrap_or(&inherited.command).clone(),
            interval: own.and_then(|own| own.interval).or(inherited.interval),
            timeout: own.and_then(|own| own.timeout).or(inherited.timeout),
            start_period: own.and_then(|own| own.start_period).or(inherited.start_period),
            start_interval: own.and_then(|own| own.start_interval).or(inherited.start_interval),
            retries: own.and_then(|own| own.retries).or(inherited.retries),
            span: own.map_or(image.span().or(service.name.span), |own| own.span),
        });
    }
}

impl Image {
    /// Where the Compose file names it.
    pub(crate) fn span(&self) -> Span {
        if let ImageSource::ComposeFile(span) = self.source { span } else { Span::NOWHERE }
    }

    /// Those of its `EXPOSE`.
    pub(crate) fn ports(&self) -> impl Iterator<Item = (u16, Protocol)> {
        self.facts.iter().flat_map(|facts| &facts.ports).filter_map(|port| {
            let (number, protocol) = port.split_once('/').unwrap_or((port, "tcp"));
            Some((number.parse().ok()?, if protocol == "udp" { Protocol::Udp } else { Protocol::Tcp }))
        })
    }

    /// False for an image that davit does not know.
    pub(crate) fn starts_without_root(&self) -> bool {
        match &self.facts {
            Some(facts) => {
                facts.user.split(':').next().is_some_and(|user| !user.is_empty() && plain_id(user) != Some(0))
            }
            None => self.source != ImageSource::Build && starts_without_root(&self.name),
        }
    }

    /// Whether its program listens on this port unless told otherwise.
    pub(crate) fn is_known_for_port(&self, port: u16) -> bool {
        let program = image_program(&self.name);
        match &self.facts {
            Some(facts) => {
                facts.ports.iter().any(|exposed| exposed.split('/').next().unwrap_or_default().parse() == Ok(port))
            }
            None => USUAL_PORTS.iter().any(|(name, ports)| program.contains(name) && ports.contains(&port)),
        }
    }

    /// Whether it is an operating system alone, whose command is a shell that ends at once.
    /// It goes by the name alone, since it decides who shares a pod, and a lock must not rename a workload.
    pub(crate) fn runs_nothing(&self) -> bool {
        ["alpine", "busybox", "debian", "true", "ubuntu"].contains(&image_program(&self.name))
    }

    /// Whether it is a proxy that looks a host name up once, when it starts.
    pub(crate) fn caches_dns(&self) -> bool {
        let program = image_program(&self.name);
        match &self.facts {
            Some(facts) => facts.proxy.is_some(),
            None => is_caching_proxy(program),
        }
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

pub(crate) fn is_caching_proxy(program: &str) -> bool {
    ["nginx", "haproxy", "openresty", "varnish"].iter().any(|name| program.contains(name))
        && !program.contains("exporter")
}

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
