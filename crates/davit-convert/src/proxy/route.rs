//! A route that is stated for a proxy outside the project, and why one cannot be published.

use std::collections::{BTreeMap, HashMap};

use davit_compose::{Key, Protocol, Service};
use davit_document::{Code, Diagnostic, Report, Severity, Span, Text};

use super::Proxies;
use super::rule::Match;
use crate::images::Image;
use crate::labels::{self, Labels, ServiceLabel as Label, is_host};
use crate::ports::declared_ports;

/// Every name below these leads to 127.0.0.1.
const LOOPBACK_DOMAINS: [&str; 13] = [
    "localhost",
    "localhost.localdomain",
    "ddev.site",
    "lndo.site",
    "127-0-0-1.nip.io",
    "127-0-0-1.sslip.io",
    "localhost.direct",
    "localtest.me",
    "lvh.me",
    "vcap.me",
    "traefik.me",
    "127.0.0.1.nip.io",
    "127.0.0.1.sslip.io",
];

/// One of these is in the name of each annotation that keeps requests out.
const RESTRICTING: [&str; 8] = [
    "router.middlewares",
    "router.entrypoints",
    "tls.options",
    "/auth-",
    "whitelist",
    "allowlist",
    "allow-list",
    "inbound-cidrs",
];

pub(crate) struct StatedRoute {
    /// None for any host.
    pub(crate) host: Option<Text>,
    pub(crate) path: Option<Text>,
    pub(crate) is_exact: bool,
    /// The container's.
    pub(crate) port: u16,
    /// Whether that port speaks TLS.
    pub(crate) is_port_secure: bool,
    pub(crate) schemes: Schemes,
    pub(crate) span: Span,
}

/// Neither is set where the file leaves it to the proxy.
#[derive(Clone, Copy, Default)]
pub(crate) struct Schemes {
    pub(crate) https: bool,
    /// Whether plain HTTP gets the service's answer, and no redirect.
    pub(crate) http: bool,
}

/// Why a route is not published.
pub(super) enum Obstacle {
    /// It keeps some requests out, or may.
    Restriction(String, Span),
    Other(Box<Diagnostic>),
}

impl From<Box<Diagnostic>> for Obstacle {
    fn from(error: Box<Diagnostic>) -> Self {
        Obstacle::Other(error)
    }
}

fn not_published(cause: &str, span: Span) -> Diagnostic {
    Diagnostic::error(Code::RouteNotCarried, format!("this route is not published, since {cause}")).at(span, "")
}

const STATE_IT: &str =
    "state the route with the label `davit.expose: HOST`, or do without one: `davit.expose: \"false\"`";
const RESTRICT_IT: &str =
    "give the cluster's controller the restriction in a label `davit.Ingress.annotations.NAME`. Such names are
  for Traefik:        traefik.ingress.kubernetes.io/router.middlewares, …/router.entrypoints
  for ingress-nginx:  nginx.ingress.kubernetes.io/auth-secret, …/whitelist-source-range";

impl Obstacle {
    pub(super) fn other(cause: &str, span: Span) -> Self {
        Obstacle::Other(Box::new(not_published(cause, span).help(STATE_IT)))
    }
}

impl StatedRoute {
    pub(super) fn new(found: Match, port: (u16, bool), schemes: Schemes, span: Span) -> Result<Self, Obstacle> {
        let Match { host, path, is_exact } = found;
        let is_loopback = |host: &Text| {
            let is_below = |domain: &&str| format!(".{host}").ends_with(&format!(".{domain}"));
            LOOPBACK_DOMAINS.iter().any(is_below)
                || host.trim_matches(['[', ']']).parse().is_ok_and(|address: std::net::IpAddr| address.is_loopback())
        };
        // Controllers paste a path into their own configuration.
        let is_plain = |path: &Text| {
            labels::is_url_path(path) && path.chars().all(|c| c.is_ascii_alphanumeric() || "/-._~%@:+,=".contains(c))
        };
        if host.as_ref().is_some_and(is_loopback) {
            Err(Obstacle::other("its host was only ever reachable on loopback, and would now be open to all", span))
        } else if host.as_ref().is_some_and(|host| host == "*" || !is_host(host)) {
            Err(Obstacle::other("an Ingress takes only a plain host name, and no pattern, address or port", span))
        } else if path.as_ref().is_some_and(|path| !is_plain(path)) {
            Err(Obstacle::other("an Ingress takes only a plain path, and no pattern", span))
        } else {
            Ok(StatedRoute { host, path, is_exact, port: port.0, is_port_secure: port.1, schemes, span })
        }
    }

    fn address(&self) -> (&Option<Text>, &str, bool) {
        (&self.host, self.path.as_deref().unwrap_or("/"), self.is_exact)
    }
}

/// The ports that Docker calls exposed, the lowest first.
pub(super) fn exposed_ports(service: &Service, image: &Image, protocol: Protocol) -> Vec<u16> {
    let declared = declared_ports(service).map(|port| (port.number, port.protocol));
    let all = declared.chain(image.ports()).filter(|(_, own)| *own == protocol).map(|(number, _)| number);
    Vec::from_iter(std::collections::BTreeSet::from_iter(all))
}

/// Takes what a service states: routes, each with the service that it leads to, or else obstacles. A `davit.` label wins, and
/// then only the port counts that is named for the proxy.
pub(super) fn publish(
    service: &Service,
    stated: Vec<Result<Vec<(Text, StatedRoute)>, Obstacle>>,
    named_port: Option<(u16, bool)>,
    proxies: &mut Proxies,
    report: &mut Report,
) {
    let labels: Labels<Label> = labels::read(&service.labels, None, &mut Report::default());
    let hosts = Vec::from_iter(labels.each(Label::ExposeHost).chain(labels.each(Label::ExposePortHost)));
    let overrides = service.keys.get(Key::XDavit).get("ingress").to_json();
    let annotations = labels.each(Label::KindAnnotation).chain(labels.each(Label::Annotation)).map(|(key, _)| key);
    let is_restricted =
        annotations.chain([overrides.as_str()]).any(|text| RESTRICTING.iter().any(|word| text.contains(word)));
    let name = &service.name.value;
    if let Some(port) = named_port.filter(|_| labels.text(Label::ExposeHost).is_some_and(|hosts| hosts != "false")) {
        proxies.named_ports.insert(name.clone(), port);
    }
    for outcome in stated {
        match outcome {
            Err(Obstacle::Restriction(what, span)) if hosts.is_empty() => {
                let cause = format!("davit cannot carry over {what}, which may keep others out");
                report.add(not_published(&cause, span).help(STATE_IT).help(RESTRICT_IT));
            }
            Err(Obstacle::Restriction(what, span))
                if !is_restricted && hosts.iter().any(|(_, hosts)| hosts.value != "false") =>
            {
                let message = format!("`davit.expose` publishes this service without {what}");
                report.add(
                    Diagnostic::warning(Code::RouteNotCarried, message).at(span, "").help(RESTRICT_IT).about(name),
                );
            }
            Err(Obstacle::Other(warning)) if warning.severity == Severity::Warning => report.add(*warning),
            _ if !hosts.is_empty() => {}
            Err(Obstacle::Other(error)) => report.add(*error),
            Err(Obstacle::Restriction(..)) => {}
            Ok(routes) => {
                for (backend, route) in routes {
                    let message = "this route is published through the cluster's ingress controller";
                    let help = "a restriction in the proxy's own configuration does not come along; `davit.expose: \"false\"` publishes nothing";
                    let known = proxies.routes.entry(backend).or_default();
                    if known.is_empty() {
                        report.add(
                            Diagnostic::note(Code::RoutePublished, message).at(route.span, "").help(help).about(name),
                        );
                    }
                    add(known, route);
                }
            }
        }
    }
}

/// Traefik needs one router for HTTP, and another for HTTPS.
fn add(known: &mut Vec<StatedRoute>, route: StatedRoute) {
    match known.iter_mut().find(|known| known.address() == route.address() && known.port == route.port) {
        Some(StatedRoute { schemes, .. }) => {
            // A router that does not say so serves HTTP, if another one is there for HTTPS.
            let (one, other) = (*schemes, route.schemes);
            *schemes =
                Schemes { https: one.https || other.https, http: one.http || other.http || one.https != other.https };
        }
        None => known.push(route),
    }
}

pub(super) fn check_clashes(routes: &BTreeMap<Text, Vec<StatedRoute>>, report: &mut Report) {
    let mut taken = HashMap::new();
    for route in routes.values().flatten() {
        if let Some(first) = taken.insert(route.address(), route.span) {
            let error = not_published("an Ingress cannot share one address between two services or ports", route.span);
            report.add(error.also(first, "this has the same address").help(STATE_IT));
        }
    }
}
