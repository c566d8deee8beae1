//! The `prometheus.serviceMonitor` labels to a ServiceMonitor.

use davit_document::{Diagnostic, Map, Node, Text, text};

use super::Builder;
use super::outlets::{Outlet, no_such_port};
use crate::labels::Labels;
use crate::naming::Identity;
use crate::plan::Member;
use crate::style::Services;

const MONITOR: &str = "prometheus.serviceMonitor";

impl Builder<'_> {
    pub(super) fn monitor(&mut self, lead: &Member, outlets: &[Outlet]) {
        let (mut endpoints, mut scraped) = (Vec::new(), Vec::<&Outlet>::new());
        for member in self.plan.lead_first(lead.pod).filter(|member| member.labels.is_on(MONITOR)) {
            let labels = member.labels.subset(&format!("{MONITOR}."));
            let place = member.labels.span(MONITOR);
            let reach = || outlets.iter().filter(|outlet| member.id == lead.id || outlet.member.id == member.id);
            let wanted = given(&labels, "endpoint.name");
            let named = reach().find(|outlet| Some(&outlet.name) == wanted);
            if !lead.labels.is_on(MONITOR) {
                self.report
                    .add(member.warning("label-ignored", "a part is monitored only if its parent is").at(place, ""));
            } else if let Some(outlet) = named.or(reach().next()) {
                if wanted.is_some() && named.is_none() {
                    self.report
                        .add(no_such_port(member, reach(), labels.span("endpoint.name")).help("the first is scraped"));
                }
                endpoints.push(self.endpoint(lead, &labels, outlet));
                scraped.extend(Some(outlet).filter(|_| !scraped.iter().any(|known| known.name == outlet.name)));
            } else {
                self.report.add(no_such_port(member, reach(), place));
            }
        }
        if endpoints.is_empty() {
            return;
        }
        scraped.iter().for_each(|outlet| self.open_to_world(lead, outlet, false));
        let mut selector = self.selector(lead);
        // Every Service that the selector matched would be scraped.
        if self.plan.style.services == Services::ByPurpose {
            let spec = Map::of("clusterIP", "None")
                .with("selector", selector.clone())
                .with("ports", Node::list(scraped.iter().map(|outlet| outlet.service_port())));
            selector.set("davit.dev/metrics", "true");
            let owner = Identity {
                labels: lead.identity.labels.clone().with("davit.dev/metrics", "true"),
                ..lead.identity.clone()
            };
            self.add("Service", &text!("{}-metrics", lead.identity.name), &owner, Map::of("spec", spec));
        }
        let spec = Map::of("selector", Map::of("matchLabels", selector))
            .with("namespaceSelector", Map::new())
            .with("endpoints", endpoints);
        self.add("ServiceMonitor", &lead.identity.name, &lead.identity, Map::of("spec", spec));
    }

    fn endpoint(&mut self, lead: &Member, labels: &Labels, outlet: &Outlet) -> Map {
        let or_default = |key: &str, default: &str| given(labels, key).cloned().unwrap_or(default.into());
        let secret = text!("{}-servicemonitor-{}", lead.identity.name, outlet.name);
        let mut texts = Map::new();
        let mut store = |label: &str, key: &str| {
            texts.set(key, given(labels, &format!("endpoint.{label}"))?);
            Some(Map::of("name", &secret).with("key", key))
        };
        let mut endpoint = Map::of("port", &outlet.name)
            .with("interval", or_default("interval", "30s"))
            .with("path", or_default("path", "/actuator/metrics"))
            .with("scheme", or_default("scheme", "http"));
        let mut refuse = |key: &str, message: &str| {
            self.report.add(Diagnostic::error("bad-label", message).at(labels.span(key), ""))
        };
        if labels.is_on("endpoint.basicAuth") {
            match (store("basicAuth.username", "username"), store("basicAuth.password", "password")) {
                (Some(username), Some(password)) => {
                    endpoint.set("basicAuth", Map::of("username", username).with("password", password))
                }
                _ => refuse(
                    "endpoint.basicAuth",
                    "basic auth needs the labels `basicAuth.username` and `basicAuth.password`",
                ),
            }
        }
        if labels.is_on("endpoint.tlsConfig") {
            if !or_default("scheme", "http").eq_ignore_ascii_case("https") {
                refuse("endpoint.tlsConfig", "TLS needs the label `prometheus.serviceMonitor.scheme: https`");
            }
            let mut tls = Map::of("ca", store("tlsConfig.ca", "ca").map(|key| Map::of("secret", key)))
                .with("cert", store("tlsConfig.cert", "cert").map(|key| Map::of("secret", key)))
                .with("keySecret", store("tlsConfig.keySecretValue", "key"))
                .with("insecureSkipVerify", labels.flag("endpoint.tlsConfig.insecureSkipVerify"));
            for key in ["serverName", "minVersion", "maxVersion"] {
                tls.set(key, given(labels, &format!("endpoint.tlsConfig.{key}")));
            }
            endpoint.set("tlsConfig", tls);
        }
        if !texts.is_empty() {
            self.add("Secret", &secret, &lead.identity, (self.plan.style.secret)(texts));
        }
        endpoint
    }
}

/// A blank label counts as none.
fn given<'l>(labels: &'l Labels, key: &str) -> Option<&'l Text> {
    labels.text(key).filter(|text| !text.trim().is_empty())
}
