//! The redirect from HTTP to HTTPS under Traefik. ingress-nginx makes its own.
//!
//! Traefik has no annotation for it, and the role `edit` may not create its Middleware. So a small pod answers.

use davit_document::{Map, Node, Span, text};
use davit_object::{Object, Owner};

use super::{ByClass, PORT, Site, class_of};
use crate::labels::ServiceLabel as Label;
use crate::plan::Plan;

const SCRIPT: &str = include_str!("redirect.sh");
/// With `false`, an Ingress gets no redirect under Traefik either.
pub(in crate::build) const NO_REDIRECT: &str = "nginx.ingress.kubernetes.io/ssl-redirect";
/// Above that of any rule, which is its length.
pub(super) const PRIORITY: (&str, u32) = ("traefik.ingress.kubernetes.io/router.priority", 10_000);
const ENTRY_POINTS: &str = "traefik.ingress.kubernetes.io/router.entrypoints";

pub(super) fn objects(plan: &Plan, ingresses: &[&Object]) -> Vec<Object> {
    let mut paths = ByClass::<Vec<(&str, Map)>>::new();
    for ingress in ingresses.iter().filter(|ingress| plan.style.has_safe_defaults && is_wanted(plan, ingress)) {
        let is_secure = |host: &Node| {
            let mut entries = ingress.spec().get("tls").items().iter().map(|entry| entry.get("hosts"));
            entries.any(|hosts| hosts.is_null() || hosts.items().contains(host))
        };
        // A pattern would take the requests of other projects' hosts too.
        let is_own = |rule: &&Node| {
            rule.get("host").as_str().is_some_and(|host| !host.contains('*')) && is_secure(rule.get("host"))
        };
        for rule in ingress.spec().get("rules").items().iter().filter(is_own) {
            let own = rule
                .dig(&["http", "paths"])
                .items()
                .iter()
                .map(|path| (rule.get("host").text(), path.clone().into_map()));
            paths.entry(class_of(ingress).into()).or_default().extend(own);
        }
    }
    if paths.is_empty() {
        return Vec::new();
    }
    let site = Site::new(plan, "redirect", ingresses.first().map_or(Span::NOWHERE, |ingress| ingress.body.span));
    let script = davit_object::helper::without_comments(SCRIPT);
    let container = site
        .container(
            "redirect",
            &plan.settings.helper_image,
            &text!("trap exit TERM; nc -ll -p {PORT} -e sh -c \"$1\" & wait $!"),
            &[script.into()],
        )
        .with(
            "startupProbe",
            Map::of("tcpSocket", Map::of("port", PORT)).with("periodSeconds", 1_i64).with("failureThreshold", 60_i64),
        );
    let mut objects =
        site.server(Map::of("automountServiceAccountToken", false).with("containers", vec![container]), None);
    let annotations = Map::of(ENTRY_POINTS, "web").with(PRIORITY.0, text!("{}", PRIORITY.1));
    objects
        .extend(paths.into_iter().map(|(class, paths)| site.ingress(&class, paths.into_iter(), annotations.clone())));
    objects
}

fn is_wanted(plan: &Plan, ingress: &Object) -> bool {
    let class =
        Some(class_of(ingress)).filter(|class| !class.is_empty()).unwrap_or(&plan.options.cluster.ingress_class);
    let parent = if let Owner::Service(name) = &ingress.owner { plan.service(name) } else { None };
    let mut services = parent.into_iter().flat_map(|parent| plan.services_of(parent.pod));
    let is_traefik = class.contains("traefik")
        || services.any(|service| service.labels.text(Label::ExposeRedirect) == Some("traefik"));
    // Whoever names entry points has chosen where the route is seen.
    is_traefik && ingress.annotation(NO_REDIRECT) != Some("false") && ingress.annotation(ENTRY_POINTS).is_none()
}
