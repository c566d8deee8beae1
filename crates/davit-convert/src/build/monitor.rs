//! The `prometheus.serviceMonitor` labels to a ServiceMonitor.

use davit_document::{Code, Diagnostic, Map, Node, Report, text};
use davit_object::kinds::{SECRET, SERVICE, SERVICE_MONITOR};
use davit_object::{Object, Role};

use super::published_port::{PublishedPort, no_such_port};
use crate::labels::ServiceLabel as Label;
use crate::naming::Identity;
use crate::plan::{Plan, Service};

const METRICS: &str = "davit.dev/metrics";
const METRICS_OF: &str = "davit.dev/metrics-of";

pub(super) fn build(plan: &Plan, parent: &Service, ports: &mut [PublishedPort], report: &mut Report) -> Vec<Object> {
    let (mut objects, mut endpoints, mut scraped) = (Vec::new(), Vec::new(), Vec::new());
    for service in plan.parent_first(parent.pod).filter(|service| service.labels.is_on(Label::Monitor)) {
        let Some(position) = scraped_port(plan, service, ports, report) else { continue };
        let secret = text!("{}-servicemonitor-{}", parent.identity.name, ports[position].name);
        let (endpoint, texts) = endpoint(service, &ports[position], &secret, report);
        if !texts.is_empty() {
            objects.push(parent.identity.object(SECRET, &secret, Role::Other, (plan.style.secret)(texts)));
        }
        endpoints.push(endpoint);
        scraped.extend(Some(position).filter(|position| !scraped.contains(position)));
        ports[position].is_open = true;
    }
    if endpoints.is_empty() {
        return objects;
    }
    let mut selector = plan.selector(parent);
    // Every Service that the selector matched would be scraped.
    if plan.style.has_peer_services {
        let spec = Map::of("clusterIP", "None")
            .with("selector", selector.clone())
            .with("ports", Node::list(scraped.iter().map(|position| ports[*position].service_port())));
        // Argo CD may overwrite the label `app.kubernetes.io/instance`, so the monitor goes by labels of davit's own.
        selector = Map::of(METRICS, "true").with(METRICS_OF, &parent.identity.name);
        let identity =
            Identity { labels: parent.identity.labels.clone().with_all(selector.clone()), ..parent.identity.clone() };
        let name = text!("{}-metrics", parent.identity.name);
        objects.push(identity.object(SERVICE, &name, Role::Other, Map::of("spec", spec)));
    }
    let spec = Map::of("selector", Map::of("matchLabels", selector))
        .with("namespaceSelector", Map::new())
        .with("endpoints", endpoints);
    objects.push(parent.identity.object(SERVICE_MONITOR, &parent.identity.name, Role::Other, Map::of("spec", spec)));
    objects
}

fn scraped_port(plan: &Plan, service: &Service, ports: &[PublishedPort], report: &mut Report) -> Option<usize> {
    let place = service.labels.span(Label::Monitor);
    if !plan.parent(service.pod).labels.is_on(Label::Monitor) {
        report.add(
            service
                .warning(
                    Code::LabelIgnored,
                    "this service runs in another service's pod, so that service needs this label too",
                )
                .at(place, ""),
        );
        return None;
    }
    let reach = || ports.iter().enumerate().filter(|(_, port)| port.is_in_reach_of(plan, service));
    let Some(first) = reach().next() else {
        report.add(no_such_port(service, [].into_iter(), place));
        return None;
    };
    let named = given(service, Label::MonitorPort).map(|wanted| reach().find(|(_, port)| port.name == wanted));
    if matches!(named, Some(None)) {
        let warning = no_such_port(service, reach().map(|(_, port)| port), service.labels.span(Label::MonitorPort));
        report.add(warning.help("the first one is scraped"));
    }
    Some(named.flatten().unwrap_or(first).0)
}

/// Also gives the texts that the endpoint reads from the Secret `secret`.
fn endpoint(service: &Service, port: &PublishedPort, secret: &str, report: &mut Report) -> (Map, Map) {
    let mut texts = Map::new();
    let mut store = |label: Label, key: &str| {
        texts.set(key, given(service, label)?);
        Some(Map::of("name", secret).with("key", key))
    };
    let mut refuse = |label: Label, message: &str| {
        report.add(Diagnostic::error(Code::BadLabel, message).at(service.labels.span(label), ""))
    };
    let scheme = given(service, Label::MonitorScheme).unwrap_or("http");
    let mut endpoint = Map::of("port", &port.name)
        .with("interval", given(service, Label::MonitorInterval).unwrap_or("30s"))
        .with("path", given(service, Label::MonitorPath).unwrap_or("/actuator/metrics"))
        .with("scheme", scheme);
    if service.labels.is_on(Label::MonitorBasicAuth) {
        match (store(Label::MonitorUsername, "username"), store(Label::MonitorPassword, "password")) {
            (Some(username), Some(password)) => {
                endpoint.set("basicAuth", Map::of("username", username).with("password", password))
            }
            _ => refuse(
                Label::MonitorBasicAuth,
                "basic auth needs the labels `basicAuth.username` and `basicAuth.password`",
            ),
        }
    }
    if service.labels.is_on(Label::MonitorTls) {
        if !scheme.eq_ignore_ascii_case("https") {
            refuse(Label::MonitorTls, "TLS needs the label `prometheus.serviceMonitor.scheme: https`");
        }
        let tls = Map::of("ca", store(Label::MonitorTlsCa, "ca").map(|key| Map::of("secret", key)))
            .with("cert", store(Label::MonitorTlsCert, "cert").map(|key| Map::of("secret", key)))
            .with("keySecret", store(Label::MonitorTlsKey, "key"))
            .with("insecureSkipVerify", service.labels.flag(Label::MonitorTlsInsecureSkipVerify))
            .with("serverName", given(service, Label::MonitorTlsServerName))
            .with("minVersion", given(service, Label::MonitorTlsMinVersion))
            .with("maxVersion", given(service, Label::MonitorTlsMaxVersion));
        endpoint.set("tlsConfig", tls);
    }
    (endpoint, texts)
}

/// A blank label counts as none.
fn given<'s>(service: &'s Service, label: Label) -> Option<&'s str> {
    service.labels.text(label).filter(|text| !text.trim().is_empty())
}
