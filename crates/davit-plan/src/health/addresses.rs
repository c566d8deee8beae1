//! Whether the application's addresses work: a controller serves each route, and its host leads there.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use davit_document::{Code, Diagnostic, Node, Text, quoted_list, text};
use davit_object::kinds::{DEPLOYMENT, GATEWAY, HTTP_ROUTE, INGRESS, INGRESS_CLASS};
use davit_object::marks::{ACME_ACCOUNT, SERVICE};
use davit_object::{Object, ObjectId, Role};
use jiff::Timestamp;

use super::certificates;
use crate::ClusterState;
use crate::objects::status::is_accepted;

/// A host and a path of one route.
pub struct Address {
    /// The Compose service, if `up` has made the route.
    pub service: Text,
    /// The Kubernetes Service that it leads to.
    pub backend: Text,
    /// Empty for any host.
    pub host: Text,
    path: Text,
    /// None where davit may not read the Gateway or the certificate.
    is_secure: Option<bool>,
    /// Why it does not work, in a few words.
    pub flaw: Option<&'static str>,
}

/// What stands in the way of an address, or soon will.
pub struct Finding {
    /// None if the address works for now.
    pub flaw: Option<&'static str>,
    pub warning: Diagnostic,
    /// Whether something is at work on it.
    pub may_pass: bool,
}

/// What has been found out about some routes.
#[derive(Default)]
pub struct Survey {
    /// The routes, and what they name: Secrets, Gateways, classes, and the objects that order certificates.
    pub state: ClusterState,
    pub may_read_secrets: bool,
    pub may_read_classes: bool,
    /// What each name that was looked up leads to.
    pub resolved: BTreeMap<Text, Vec<IpAddr>>,
}

impl Address {
    /// It has a scheme only if it works.
    pub fn url(&self) -> Text {
        let scheme = self
            .is_secure
            .filter(|_| self.flaw.is_none())
            .map_or("", |is_secure| if is_secure { "https://" } else { "http://" });
        text!("{scheme}{}{}", if self.host.is_empty() { "*" } else { &self.host }, self.path)
    }
}

/// The Gateway of an HTTPRoute, and the listener if it names one.
pub fn gateway_of(route: &Object) -> Option<(ObjectId, &str)> {
    let parent = route.spec().get("parentRefs").items().first()?;
    let namespace = parent.get("namespace").as_str().or(route.namespace());
    Some((ObjectId::new(GATEWAY, namespace, parent.get("name").text()), parent.get("sectionName").text()))
}

/// The entry of an Ingress's `tls` that is for this host.
fn tls_entry<'r>(route: &'r Object, host: &str) -> Option<&'r Node> {
    let entries = route.spec().get("tls").items();
    let own = entries.iter().find(|entry| entry.get("hosts").items().iter().any(|own| own.text() == host));
    own.or(entries.iter().find(|entry| entry.get("hosts").is_blank()))
}

impl Survey {
    pub fn routes(&self) -> impl Iterator<Item = &Object> {
        self.state.objects.values().filter(|object| object.role == Role::Route)
    }

    /// The hosts of the routes that have an address, and those addresses that are names.
    pub fn names(&self) -> BTreeSet<Text> {
        let of_route = |route: &Object| {
            let targets = self.targets(route);
            let hosts =
                self.addresses_of(route).into_iter().map(|address| address.host).filter(|_| !targets.is_empty());
            Vec::from_iter(hosts.chain(targets.iter().copied().map(Text::from)))
        };
        self.routes().flat_map(of_route).filter(|name| !name.is_empty() && !name.contains('*')).collect()
    }

    /// Each finding comes once.
    pub fn judge(&self, now: Timestamp) -> (Vec<Address>, Vec<Finding>) {
        let (mut addresses, mut findings) = (Vec::new(), Vec::<Finding>::new());
        for route in self.routes() {
            for mut address in self.addresses_of(route) {
                let secret = tls_entry(route, &address.host).and_then(|entry| entry.get("secretName").as_str());
                address.is_secure = address.is_secure.filter(|_| secret.is_none() || self.may_read_secrets);
                let certificate = secret.filter(|_| self.may_read_secrets && !address.host.is_empty());
                let certificate =
                    certificate.and_then(|secret| certificates::finding(&self.state, &address.host, secret, now));
                let before = self.of_controller(route).or_else(|| self.of_dns(route, &address.host));
                // No order can succeed before the host leads to the cluster.
                let certificate = certificate.map(|own| Finding { may_pass: own.may_pass && before.is_none(), ..own });
                for finding in before.into_iter().chain(certificate) {
                    address.flaw = address.flaw.or(finding.flaw);
                    let is_new = findings.iter().all(|known| known.warning.to_line() != finding.warning.to_line());
                    findings.extend(is_new.then_some(finding));
                }
                addresses.push(address);
            }
        }
        findings.extend(self.of_redirect().filter(|_| addresses.iter().any(|address| address.flaw.is_none())));
        (addresses, findings)
    }

    fn of_redirect(&self) -> Option<Finding> {
        let is_down =
            |own: &&Object| own.annotation(ACME_ACCOUNT).is_none() && own.status().get("availableReplicas").is_null();
        let id = self.state.all(DEPLOYMENT).find(is_down)?.id();
        let warning = Diagnostic::warning(
            Code::RouteNotAccepted,
            format!("HTTP does not redirect to HTTPS, since {id} has no pod that runs"),
        );
        Some(Finding { flaw: None, warning: warning.help(format!("`kubectl describe {id}` says why")), may_pass: true })
    }

    fn gateway<'s>(&'s self, route: &'s Object) -> Option<(&'s Object, &'s str)> {
        gateway_of(route).and_then(|(id, listener)| Some((self.state.objects.get(&id)?, listener)))
    }

    fn addresses_of(&self, route: &Object) -> Vec<Address> {
        let address = |host: &str, path: &Node, backend: &Node, is_secure| Address {
            service: route.annotation(SERVICE).unwrap_or(route.name()).into(),
            backend: backend.get("name").text().into(),
            host: host.into(),
            path: path.as_str().unwrap_or("/").into(),
            is_secure,
            flaw: None,
        };
        let mut found = Vec::new();
        for rule in route.spec().get("rules").items() {
            let host = rule.get("host").text();
            for path in rule.dig(&["http", "paths"]).items().iter().filter(|_| route.is(INGRESS)) {
                found.push(address(
                    host,
                    path.get("path"),
                    path.dig(&["backend", "service"]),
                    Some(tls_entry(route, host).is_some()),
                ));
            }
            let Some(backend) = rule.get("backendRefs").items().first().filter(|_| route.is(HTTP_ROUTE)) else {
                continue;
            };
            let is_secure = self.gateway(route).map(|(gateway, named)| {
                let mut listeners = gateway.spec().get("listeners").items().iter();
                listeners
                    .any(|own| own.get("protocol").text() == "HTTPS" && ["", own.get("name").text()].contains(&named))
            });
            let path = rule.get("matches").items().first().unwrap_or(rule).dig(&["path", "value"]);
            found.extend(
                route.spec().get("hostnames").items().iter().map(|host| address(host.text(), path, backend, is_secure)),
            );
        }
        found
    }

    /// The IP addresses or names at which its controller listens.
    fn targets<'s>(&'s self, route: &'s Object) -> Vec<&'s str> {
        let of_gateway =
            self.gateway(route).into_iter().flat_map(|(gateway, _)| gateway.status().get("addresses").items());
        let entries = route.status().dig(&["loadBalancer", "ingress"]).items().iter().chain(of_gateway);
        entries.filter_map(|entry| ["ip", "hostname", "value"].iter().find_map(|key| entry.get(key).as_str())).collect()
    }

    fn of_controller(&self, route: &Object) -> Option<Finding> {
        let classes = Vec::from_iter(self.state.all(INGRESS_CLASS).map(Object::name));
        let (class, knows_classes) =
            (route.spec().get("ingressClassName").text(), self.may_read_classes && route.is(INGRESS));
        let name_one = format!("label the service `davit.expose.class` with one of {}", quoted_list(&classes));
        let parents = route.status().get("parents").items().iter().flat_map(|parent| parent.get("conditions").items());
        let refusals = Vec::from_iter(
            parents.filter(|own| own.get("status").text() == "False").map(|own| own.get("message").text().to_owned()),
        );
        let (cause, help, may_pass) = match class {
            _ if is_accepted(route) => return None,
            _ if knows_classes && classes.is_empty() => {
                (": the cluster has no ingress controller".into(), "ask its administrator to install one".into(), false)
            }
            "" if knows_classes => (": the cluster has no default IngressClass".into(), name_one, true),
            "" if route.is(INGRESS) => {
                let help = "if the cluster has an ingress controller, name its class in the label `davit.expose.class`";
                (": the cluster has no default IngressClass".into(), help.into(), true)
            }
            _ if knows_classes && !classes.contains(&class) => {
                (format!(": the cluster has no IngressClass `{class}`"), name_one, false)
            }
            _ if !refusals.is_empty() => {
                (": its Gateway refuses it".into(), "check `davit.expose.gateway`".into(), false)
            }
            "" => (" so far".into(), "check that its Gateway exists, and has a controller".into(), true),
            _ => (" so far".into(), format!("check that the cluster has a controller for the class `{class}`"), true),
        };
        let warning =
            Diagnostic::warning(Code::RouteNotAccepted, format!("no controller has accepted {}{cause}", route.id()));
        Some(Finding { flaw: Some("no controller"), warning: warning.output(refusals).help(help), may_pass })
    }

    fn of_dns(&self, route: &Object, host: &str) -> Option<Finding> {
        let (found, targets) = (self.resolved.get(host)?, self.targets(route));
        let wanted = Vec::from_iter(targets.iter().filter_map(|target| self.resolved.get(*target)).flatten());
        // A load balancer's own name may not resolve yet.
        if !found.is_empty() && (wanted.is_empty() || found.iter().any(|address| wanted.contains(&address))) {
            return None;
        }
        let record = |target: &&str| match target.parse() {
            Ok(IpAddr::V4(_)) => format!("\n  {host}.  A  {target}"),
            Ok(IpAddr::V6(_)) => format!("\n  {host}.  AAAA  {target}"),
            Err(_) => format!("\n  {host}.  CNAME  {target}."),
        };
        let records = format!("create this DNS record:{}", String::from_iter(targets.iter().map(record)));
        let (flaw, warning) = match found.first() {
            None => (
                "no DNS record",
                Diagnostic::warning(Code::HostNotInDns, format!("`{host}` does not resolve on this machine"))
                    .help(records),
            ),
            Some(other) => {
                let warning = Diagnostic::warning(
                    Code::HostNotInDns,
                    format!("`{host}` leads to {other}, which is not the cluster's address"),
                );
                (
                    "DNS leads elsewhere",
                    warning.help(format!("unless a CDN or a router there passes requests on, {records}")),
                )
            }
        };
        Some(Finding { flaw: Some(flaw), warning, may_pass: false })
    }
}

#[cfg(test)]
mod tests {
    use base64::prelude::{BASE64_STANDARD, Engine};
    use davit_document::parse_single;

    use super::*;

    const ACCEPTED: &str = "{loadBalancer: {ingress: [{hostname: lb.example}]}}";

    /// It is valid for all of 2030.
    fn secret(host: &str) -> String {
        let mut wanted = rcgen::CertificateParams::new([host.to_owned()]).unwrap();
        (wanted.not_before, wanted.not_after) = (rcgen::date_time_ymd(2030, 1, 1), rcgen::date_time_ymd(2031, 1, 1));
        let pem = wanted.self_signed(&rcgen::KeyPair::generate().unwrap()).unwrap().pem();
        format!(
            "{{apiVersion: v1, kind: Secret, metadata: {{name: tls}}, data: {{tls.crt: {}}}}}",
            BASE64_STANDARD.encode(pem)
        )
    }

    fn judge(status: &str, other: &str, address: &str, day: &str) -> (String, Vec<String>) {
        let route = format!(
            "{{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {{name: web}}, status: {status},
              spec: {{tls: [{{hosts: [a.example], secretName: tls}}], rules: [{{host: a.example, http: {{paths: [{{path: /}}]}}}}]}}}}"
        );
        let objects = [route.as_str(), other].into_iter().filter_map(|text| Some(parse_single(text)?.into()));
        let resolved = [("a.example", address), ("lb.example", "192.0.2.1")]
            .map(|(name, address)| (name.into(), Vec::from_iter(address.parse())));
        let survey = Survey {
            state: ClusterState::of(objects),
            may_read_secrets: true,
            may_read_classes: true,
            resolved: resolved.into(),
        };
        let (addresses, findings) = survey.judge(format!("{day}T00:00:00Z").parse().unwrap());
        (addresses[0].url().into(), findings.iter().map(|finding| finding.warning.to_line()).collect())
    }

    #[test]
    fn an_address_has_its_scheme_only_if_it_works_and_each_cause_is_named() {
        let (good, other) = (secret("a.example"), secret("b.example"));
        assert_eq!(judge(ACCEPTED, &good, "192.0.2.1", "2030-12-01"), ("https://a.example/".into(), vec![]));
        for (status, secret, address, day, works, words) in [
            (ACCEPTED, good.as_str(), "192.0.2.1", "2030-12-20", true, "ends on 2031-01-01"),
            (ACCEPTED, &good, "192.0.2.1", "2031-01-02", false, "has ended"),
            (ACCEPTED, &other, "192.0.2.1", "2030-06-01", false, "no certificate that is valid for"),
            (ACCEPTED, "", "192.0.2.1", "2030-06-01", false, "`tls` is missing"),
            (ACCEPTED, &good, "", "2030-06-01", false, "does not resolve"),
            (ACCEPTED, &good, "192.0.2.9", "2030-06-01", false, "leads to 192.0.2.9"),
            ("{}", &good, "192.0.2.1", "2030-06-01", false, "no ingress controller"),
        ] {
            let (url, warnings) = judge(status, secret, address, day);
            assert!(
                url.starts_with("https") == works && matches!(&warnings[..], [only] if only.contains(words)),
                "{url} {warnings:?}"
            );
        }
    }
}
