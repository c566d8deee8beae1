//! Keeps a copy from taking the requests of another. A controller shares a host among all routes that name it.

use davit_document::{Code, Diagnostic, Node, Span, quoted_list};
use davit_object::kinds::{HTTP_ROUTE, INGRESS};
use davit_object::{Object, Release, Role};

use super::comparison::Comparison;
use crate::objects::identity::Ownership;
use crate::operation::{Question, Risk};
use crate::{ClusterState, Identity};

/// A host with a path, as one route has it.
struct Address<'a> {
    host: &'a str,
    path: &'a str,
    /// The class of an Ingress, or the first Gateway of an HTTPRoute. Empty for the default.
    controller: &'a str,
    span: Span,
}

impl Address<'_> {
    fn meets(&self, other: &Address) -> bool {
        let is_same_controller =
            self.controller == other.controller || self.controller.is_empty() || other.controller.is_empty();
        self.host == other.host
            && self.path.trim_end_matches('/') == other.path.trim_end_matches('/')
            && is_same_controller
    }
}

fn addresses(route: &Object) -> Vec<Address<'_>> {
    let (spec, mut found) = (route.spec(), Vec::new());
    for rule in spec.get("rules").items() {
        if route.is(INGRESS) {
            let (host, controller) = (rule.get("host").text(), spec.get("ingressClassName").text());
            let paths = rule.dig(&["http", "paths"]).items().iter();
            found.extend(paths.map(|path| Address {
                host,
                path: path.get("path").text(),
                controller,
                span: rule.span,
            }));
        } else if route.is(HTTP_ROUTE) {
            let controller = spec.get("parentRefs").items().first().map_or("", |gateway| gateway.get("name").text());
            let path = rule.get("matches").items().first().map_or("/", |rule| rule.dig(&["path", "value"]).text());
            let hosts = spec.get("hostnames").items().iter().map(Node::text);
            found.extend(hosts.map(|host| Address { host, path, controller, span: route.body.span }));
        }
    }
    found
}

fn routes<'a>(objects: impl IntoIterator<Item = &'a Object>) -> impl Iterator<Item = &'a Object> {
    objects.into_iter().filter(|object| object.role == Role::Route)
}

fn is_own(identity: &Identity, release: &Release, route: &Object) -> bool {
    matches!(identity.ownership(route), Ownership::Own | Ownership::Singleton)
        || routes(&release.objects).any(|wanted| wanted.id() == route.id())
}

/// Those that the application does not have yet.
fn new_addresses<'a>(identity: &Identity, release: &'a Release, state: &ClusterState) -> Vec<Address<'a>> {
    let own = routes(state.objects.values()).filter(|route| is_own(identity, release, route));
    let known = Vec::from_iter(own.flat_map(addresses));
    routes(&release.objects)
        .flat_map(addresses)
        .filter(|wanted| !known.iter().any(|known| known.meets(wanted)))
        .collect()
}

/// Only then are the routes of other namespaces read.
pub fn has_new_hosts(identity: &Identity, release: &Release, state: &ClusterState) -> bool {
    !new_addresses(identity, release, state).is_empty()
}

pub(super) fn in_use(comparison: &Comparison) -> Option<Risk> {
    let (identity, release, state) = (comparison.identity, comparison.request.release, comparison.state);
    let here = routes(state.objects.values()).filter(|route| !is_own(identity, release, route));
    let others =
        Vec::from_iter(here.chain(state.routes_elsewhere.iter().flatten()).map(|route| (route, addresses(route))));
    let user = |wanted: Address| {
        let (route, _) = others.iter().find(|(_, taken)| taken.iter().any(|taken| taken.meets(&wanted)))?;
        let (host, namespace) =
            (if wanted.host.is_empty() { "*" } else { wanted.host }, route.namespace().unwrap_or_default());
        Some((wanted.span, format!("{} in the namespace `{namespace}` has `{host}{}`", route.id(), wanted.path)))
    };
    let clashes = Vec::from_iter(new_addresses(identity, release, state).into_iter().filter_map(user));
    let message = |severity: fn(Code, &'static str) -> Diagnostic| {
        let message = severity(
            Code::HostInUse,
            "this address is in use, so this copy would get requests that are meant for another",
        );
        clashes.iter().fold(message, |message, (span, user)| match *span {
            Span::NOWHERE => message.help(user),
            span => message.at(span, user),
        })
    };
    (!clashes.is_empty()).then(|| Risk {
        changes: clashes.iter().map(|(_, user)| user.clone()).collect(),
        refusal: message(Diagnostic::error)
            .help("give this copy another host. If both are to share it for a move, pass `--accept-changes`"),
        accepted: Some(message(Diagnostic::note)),
        is_certain: true,
    })
}

/// The project names its namespace, this is another one, and davit may not look into the first.
pub(super) fn may_be_in_use(comparison: &Comparison) -> Option<Question> {
    let (identity, state) = (comparison.identity, comparison.state);
    let home = comparison
        .request
        .options
        .home
        .as_ref()
        .filter(|home| **home != identity.namespace && state.routes_elsewhere.is_none())?;
    let new = new_addresses(identity, comparison.request.release, state);
    let has_ref = |address: &&Address| identity.slug.as_ref().is_some_and(|slug| address.host.contains(slug.as_str()));
    let new = Vec::from_iter(new.iter().filter(|address| !has_ref(address)));
    let message = format!(
        "this project belongs in the namespace `{home}`, where {} may be in use; davit may not look there",
        quoted_list(new.iter().map(|address| address.host))
    );
    let subject = Diagnostic::warning(Code::HostInUse, message).at(new.first()?.span, "");
    Some(Question::new(subject, "Let this copy answer for that host?"))
}
