//! The routers of a Traefik outside the project, as far as an Ingress can state them.

use std::collections::BTreeMap;

use davit_compose::{Key, Project, Protocol, Service};
use davit_document::{Code, Diagnostic, Node, Report, Text};

use super::Proxies;
use super::route::{Obstacle, Schemes, StatedRoute, exposed_ports, publish};
use super::rule::Rule;
use super::tree::{self, field, flag, is_on};
use crate::images::Image;

/// The usual names of the entry points on the ports 80 and 443. Any other may be a private one.
const PLAIN: [&str; 2] = ["web", "http"];
const SECURE: [&str; 6] = ["websecure", "https", "web-secure", "web_secure", "websecured", "web-secured"];
const ROUTER_KEYS: [&str; 8] =
    ["entrypoints", "middlewares", "observability", "priority", "rule", "rulesyntax", "service", "tls"];

struct Labelled<'p> {
    service: &'p Service,
    image: &'p Image,
    tree: Node,
}

pub(super) fn read(project: &Project, images: &BTreeMap<Text, Image>, proxies: &mut Proxies, report: &mut Report) {
    let labelled =
        |service| Labelled { service, image: &images[&service.name.value], tree: tree::of_labels(service, true) };
    let mut all = Vec::from_iter(project.services.iter().map(labelled).filter(|own| !own.tree.is_null()));
    let off = all.extract_if(.., |own| flag(field(&own.tree, &["enable"])) == Some(false));
    proxies.handled.extend(off.map(|own| own.service.name.value.clone()));
    // Traefik passes over a container where `enable` is no boolean, and cannot reach one that has only closed networks.
    let is_closed = |name: &str| {
        project.networks.get(name).is_some_and(|own| own.external.is_none() && own.keys.get(Key::Internal).is_true())
    };
    all.retain(|own| {
        let networks = own.service.keys.get(Key::Networks);
        field(&own.tree, &["enable"]).present().is_none_or(|enable| flag(enable).is_some())
            && (networks.is_blank() || !networks.entries().all(|(name, _)| is_closed(name)))
    });
    for own in &all {
        let routers = field(&own.tree, &["http", "routers"]).children();
        let mut stated = Vec::from_iter(routers.map(|router| routes(&all, own, router)));
        let other = ["tcp", "udp"].into_iter().find_map(|protocol| field(&own.tree, &[protocol, "routers"]).present());
        stated.extend(other.and_then(|routers| other_protocol(own, routers)).map(Err));
        if !stated.is_empty() || other.is_some() {
            proxies.handled.insert(own.service.name.value.clone());
            warn_of_balancing(own, report);
            let port = backend(&all, own, &Node::default())
                .ok()
                .filter(|_| !field(&own.tree, &["http", "services"]).is_null());
            publish(own.service, stated, port.map(|(_, port)| port), proxies, report);
        }
    }
}

/// What a name such as `auth` or `auth@docker` stands for, and who has defined it.
fn find<'a>(all: &'a [Labelled], section: &str, name: &str) -> impl Iterator<Item = (&'a Labelled<'a>, &'a Node)> {
    let name = name.trim_end_matches("@docker").trim_end_matches("@swarm");
    all.iter().filter_map(move |own| Some((own, field(&own.tree, &["http", section]).get(name).present()?)))
}

fn routes(all: &[Labelled], own: &Labelled, router: &Node) -> Result<Vec<(Text, StatedRoute)>, Obstacle> {
    let written =
        field(router, &["rule"]).present().ok_or_else(|| Obstacle::other("it has no `rule`", router.key_span))?;
    let rule = Rule::parse(written)?;
    let Some(schemes) = schemes(all, router)? else { return Ok(Vec::new()) };
    let beyond = || Obstacle::Restriction("the rule's conditions beyond a host and a path".into(), written.span);
    let matches = rule.matches().ok_or_else(beyond)?;
    check_priority(all, router, &rule)?;
    let (backend, port) = backend(all, own, router)?;
    let route = |found| Ok((backend.service.name.value.clone(), StatedRoute::new(found, port, schemes, written.span)?));
    matches.into_iter().map(route).collect()
}

/// None for a router that only redirects to HTTPS.
fn schemes(all: &[Labelled], router: &Node) -> Result<Option<Schemes>, Obstacle> {
    let restriction = |what: &str, node: &Node| Err(Obstacle::Restriction(what.into(), node.span));
    let mut entries = router.entries();
    if let Some((key, node)) = entries.find(|(key, _)| !ROUTER_KEYS.contains(&key.to_ascii_lowercase().as_str())) {
        return restriction(&format!("the router's `{key}`"), node);
    }
    if let Some(options) = field(router, &["tls", "options"]).present().filter(|options| options.text() != "default") {
        return restriction("its TLS options", options);
    }
    let middlewares = field(router, &["middlewares"]).items();
    let is_redirect = |name: &Node| {
        let redirects = |(_, middleware): (_, &Node)| {
            middleware.entries().count() == 1 && field(middleware, &["redirectscheme", "scheme"]).text() == "https"
        };
        find(all, "middlewares", name.text()).map(redirects).min() == Some(true)
    };
    if let Some(name) = middlewares.iter().find(|name| !is_redirect(name)) {
        return restriction(&format!("the middleware `{}`", name.text()), name);
    }
    let points = field(router, &["entrypoints"]).items();
    let is_in = |names: &[&str], point: &Node| names.contains(&point.text().to_ascii_lowercase().as_str());
    if let Some(point) = points.iter().find(|point| !is_in(&PLAIN, point) && !is_in(&SECURE, point)) {
        return restriction(&format!("the entry point `{}`", point.text()), point);
    }
    let has = |names: &[&str]| points.iter().any(|point| is_in(names, point));
    let (has_tls, redirects) = (is_on(field(router, &["tls"])), !middlewares.is_empty());
    let schemes = Schemes { https: has_tls || has(&SECURE) || redirects, http: has(&PLAIN) && !has_tls && !redirects };
    Ok(Some(schemes).filter(|_| !redirects || has_tls || has(&SECURE)))
}

/// Of an Ingress's paths the longest wins, so it cannot let a shorter one hide that.
fn check_priority(all: &[Labelled], router: &Node, rule: &Rule) -> Result<(), Obstacle> {
    let priority = |router: &Node| {
        let stated = field(router, &["priority"]).text().parse().ok().filter(|number| *number != 0);
        stated.unwrap_or(field(router, &["rule"]).text().len() as i64)
    };
    let is_stated = |router: &Node| !field(router, &["priority"]).is_null();
    let hides = |other: &&Node| {
        let matches = || Rule::parse(field(other, &["rule"])).ok()?.matches();
        let covers = |wide: &super::rule::Match| {
            let start = wide.path.as_deref().unwrap_or("/");
            rule.matches().into_iter().flatten().any(|own| {
                own.host == wide.host
                    && !wide.is_exact
                    && own.path.is_some_and(|path| path != start && path.starts_with(start))
            })
        };
        (is_stated(router) || is_stated(other))
            && priority(other) > priority(router)
            && matches!(schemes(all, other), Ok(Some(_)))
            && matches().is_some_and(|matches| matches.iter().any(covers))
    };
    match all.iter().flat_map(|own| field(&own.tree, &["http", "routers"]).children()).find(hides) {
        Some(other) => {
            let span = field(other, &["priority"]).span.or(field(router, &["priority"]).span);
            Err(Obstacle::Restriction("the priority that lets a shorter path hide it".into(), span))
        }
        None => Ok(()),
    }
}

/// With its port, and whether that speaks TLS.
fn backend<'a>(
    all: &'a [Labelled],
    own: &'a Labelled,
    router: &Node,
) -> Result<(&'a Labelled<'a>, (u16, bool)), Obstacle> {
    let (named, services) = (field(router, &["service"]), field(&own.tree, &["http", "services"]));
    let found = match named.as_str() {
        Some(name) => Vec::from_iter(find(all, "services", name)),
        None if services.is_null() => vec![(own, services)],
        None => Vec::from_iter(services.children().map(|service| (own, service))),
    };
    let span = named.span.or(router.key_span);
    let [(backend, service)] = found[..] else {
        return Err(Obstacle::other("it does not lead to exactly one service of this project", span));
    };
    let server = field(service, &["loadbalancer", "server"]);
    let [port, scheme, url] = ["port", "scheme", "url"].map(|key| field(server, &[key]));
    let is_balancer = service.entries().all(|(key, _)| key.eq_ignore_ascii_case("loadbalancer"));
    if !is_balancer || !url.is_null() || !matches!(scheme.text(), "" | "http" | "https") {
        return Err(Obstacle::other("an Ingress leads only to a port that speaks HTTP or HTTPS", service.key_span));
    }
    let number = match port.as_str() {
        Some(number) => number.trim().parse().ok().filter(|number| *number > 0),
        None => exposed_ports(backend.service, backend.image, Protocol::Tcp).first().copied(),
    };
    let cause = "davit does not know its port; name one in `traefik.http.services.NAME.loadbalancer.server.port`";
    Ok((backend, (number.ok_or_else(|| Obstacle::other(cause, port.span.or(span)))?, scheme.text() == "https")))
}

fn other_protocol(own: &Labelled, routers: &Node) -> Option<Obstacle> {
    let is_restricted = routers.children().any(|router| {
        ["middlewares", "tls"].iter().any(|key| !field(router, &[key]).is_null())
            || Rule::parse(field(router, &["rule"])).is_ok_and(|rule| rule.calls("clientip"))
    });
    let is_opened = own.service.labels.iter().any(|label| label.name.value.contains(".exposePlain"));
    let lost = "a Service has neither this router's TLS nor its limits on who connects; a load balancer may have annotations for those";
    let message = match is_opened {
        true if !is_restricted => return None,
        true => Diagnostic::warning(Code::RouteNotCarried, lost).about(&own.service.name.value),
        false => Diagnostic::error(
            Code::RouteNotCarried,
            "this route is not published, since an Ingress routes only HTTP",
        )
        .help(
            "open its port with the label `davit.exposePlain.PORT: \"true\"`, or do without: `davit.expose: \"false\"`",
        )
        .maybe_help(is_restricted.then(|| lost.into())),
    };
    Some(Obstacle::Other(Box::new(message.at(routers.key_span, ""))))
}

fn warn_of_balancing(own: &Labelled, report: &mut Report) {
    let balancers = field(&own.tree, &["http", "services"]).children().map(|service| field(service, &["loadbalancer"]));
    for (key, setting) in balancers.flat_map(Node::entries) {
        let is_usual = key.eq_ignore_ascii_case("passhostheader") && flag(setting) == Some(true);
        if !key.eq_ignore_ascii_case("server") && !is_usual {
            let warning = Diagnostic::warning(Code::KeyNotCarried, format!("Traefik's `{key}` is not carried over"));
            let help = "if the cluster's controller has an annotation for it, set that with `davit.annotations.NAME`";
            report.add(warning.at(setting.key_span, "").help(help).about(&own.service.name.value));
        }
    }
}
