//! The `expose` labels, and the routes that are stated for a proxy, to an Ingress, or to HTTPRoutes.
//!
//! Only routes depend on the cluster when `up` converts: on its default IngressClass, and on whether it has
//! cert-manager. A label or a key tells `convert` the same.

use std::collections::BTreeMap;

use davit_compose::Protocol;
use davit_document::{Code, Diagnostic, Disk, Map, Node, Report, Severity, Span, Text, text};
use davit_object::kinds::{HTTP_ROUTE, INGRESS};
use davit_object::names::short_hash;
use davit_object::{Object, Role};

use super::https;
use super::metadata::{annotated, labelled_annotations};
use super::network::service_object;
use super::published_port::{PublishedPort, no_such_port};
use crate::labels::{Labels, ServiceLabel as Label, Setting, hosts_and_paths};
use crate::plan::{Plan, Service};
use crate::proxy::{Schemes, StatedRoute};

const OF_INGRESS: [Label; 5] =
    [Label::ExposeClass, Label::ExposeTls, Label::ExposeCertificate, Label::ExposeKey, Label::ExposeRedirect];

struct Route {
    /// None for any host.
    host: Option<Text>,
    path: Text,
    is_exact: bool,
    schemes: Schemes,
    /// Its position among the pod's published ports.
    port: usize,
    span: Span,
}

pub(super) fn build(
    plan: &Plan,
    parent: &Service,
    ports: &mut [PublishedPort],
    disk: &Disk,
    report: &mut Report,
) -> Vec<Object> {
    let (mut settings, mut routes) = (Labels::default(), Vec::new());
    for service in plan.parent_first(parent.pod) {
        for label in OF_INGRESS.into_iter().chain([Label::ExposeGateway]) {
            settings.fill(label, service.labels.get(label));
        }
        routes.append(&mut routes_of(plan, service, ports, report));
    }
    if routes.is_empty() {
        return Vec::new();
    }
    let mut objects = Vec::from_iter(backend(plan, parent, &routes, ports));
    routes.iter().for_each(|route| check_shared_host(plan, parent, route, report));
    let Some(gateway) = settings.text(Label::ExposeGateway) else {
        objects.extend(ingress(plan, (parent, &settings), &routes, ports, disk, report));
        return objects;
    };
    for setting in OF_INGRESS.into_iter().filter_map(|label| settings.get(label)) {
        let message = "this label is for an Ingress; with an HTTPRoute, the Gateway decides";
        report.add(parent.warning(Code::LabelIgnored, message).at(setting.span, ""));
    }
    objects.extend(http_routes(parent, gateway, &routes, ports));
    objects
}

fn routes_of(plan: &Plan, service: &Service, ports: &[PublishedPort], report: &mut Report) -> Vec<Route> {
    let labels = &service.labels;
    let own = || ports.iter().enumerate().filter(|(_, port)| port.service.id == service.id);
    let own_tcp = || own().filter(|(_, port)| port.protocol == Protocol::Tcp);
    if labels.each(Label::ExposeHost).chain(labels.each(Label::ExposePortHost)).next().is_none() {
        let route = |stated: &StatedRoute| {
            let (port, _) = own_tcp().find(|(_, port)| port.target == stated.port)?;
            let path = stated.path.as_deref().or(labels.text(Label::ExposePath)).unwrap_or("/").into();
            let StatedRoute { is_exact, schemes, span, .. } = *stated;
            Some(Route { host: stated.host.clone(), path, is_exact, schemes, port, span })
        };
        return plan.decisions.proxies.routes_to(service.name()).iter().filter_map(route).collect();
    }
    // The hosts, and the path if the port has its own.
    let mut by_port: BTreeMap<usize, (&Setting, Option<&str>)> = BTreeMap::new();
    for (number, hosts) in labels.each(Label::ExposePortHost) {
        let by_target = || own().find(|(_, port)| port.target.to_string() == number && plan.style.labels_name_targets);
        match own_tcp().find(|(_, port)| port.port.to_string() == number).or_else(by_target) {
            Some((position, _)) => _ = by_port.insert(position, (hosts, labels.text((Label::ExposePortPath, number)))),
            None => report.add(no_such_port(service, own().map(|(_, port)| port), hosts.span)),
        }
    }
    if let Some(hosts) = labels.get(Label::ExposeHost).filter(|hosts| hosts.value != "false") {
        let named = plan.decisions.proxies.routed_ports(service.name()).next();
        match own_tcp().find(|(_, port)| named.is_none_or(|(target, _)| port.target == target)) {
            Some((first, _)) => _ = by_port.entry(first).or_insert((hosts, None)),
            None => report.add(no_such_port(service, [].into_iter(), hosts.span)),
        }
    }
    let mut routes = Vec::new();
    for (port, (hosts, path)) in by_port {
        let default_path = path.or(labels.text(Label::ExposePath)).unwrap_or("/");
        for (host, path) in hosts_and_paths(&hosts.value).filter(|(host, _)| *host != "false") {
            let host = Some(host.into()).filter(|_| host != "*");
            let (path, schemes) = (path.unwrap_or(default_path).into(), Schemes { https: true, http: false });
            routes.push(Route { host, path, is_exact: false, schemes, port, span: hosts.span });
        }
    }
    routes
}

/// A Service for the routed ports that have none, so that the one for peers stays as it is.
fn backend(plan: &Plan, parent: &Service, routes: &[Route], ports: &mut [PublishedPort]) -> Option<Object> {
    let mut routed: Vec<usize> = routes.iter().map(|route| route.port).collect();
    routed.sort_by_key(|position| routes.iter().position(|route| route.port == *position));
    routed.dedup();
    routed.iter().for_each(|position| ports[*position].is_open = true);
    let numbers: Vec<u16> = ports.iter().map(|port| port.port).collect();
    for position in routed.iter().filter(|_| plan.style.states_protocols) {
        let port = &mut ports[*position];
        let (number, name) = port.for_ingress(|number| numbers.contains(&number));
        if name != port.name {
            (port.routed_as, port.served_by) = (Some((number, name)), None);
        }
    }
    routed.retain(|position| ports[*position].served_by.is_none());
    routed.first()?;
    let listed = routed.iter().map(|position| &ports[*position]).map(|port| {
        let (number, name) = port.routed_as.clone().unzip();
        port.service_port().with("name", name).with("port", number)
    });
    let spec = Map::of("selector", plan.selector(parent)).with("ports", Node::list(listed));
    let object = service_object(parent, &text!("{}-ingress", parent.identity.name), Role::Other, spec);
    routed.into_iter().for_each(|position| ports[position].served_by = Some(object.name().into()));
    Some(object)
}

fn check_shared_host(plan: &Plan, parent: &Service, route: &Route, report: &mut Report) {
    let naming = &plan.naming;
    let (Some(git_ref), Some(slug)) = (naming.git_ref(parent.identity.is_singleton), naming.slug(false)) else {
        return;
    };
    let words = |text: &str| {
        let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        Vec::from_iter(words.map(str::to_lowercase))
    };
    let address = words(&format!("{}{}", route.host.as_deref().unwrap_or_default(), route.path));
    let has = |name: &&Text| {
        (1..=address.len()).any(|count| address.windows(count).any(|run| run.concat() == words(name).concat()))
    };
    let is_from_ref =
        report.sources.written(route.span).contains("REF") && address.concat().contains(&words(slug).concat());
    if !is_from_ref && ![git_ref, slug].iter().any(has) {
        let is_refused = plan.style.has_safe_defaults && !plan.allows(parent, Code::HostSharedByRefs);
        let message =
            "each preview would have this same host name, and get the requests that are meant for another copy";
        report.add(
            (parent.warning(Code::HostSharedByRefs, message))
                .with_severity(if is_refused { Severity::Error } else { Severity::Warning })
                .at(route.span, "")
                .help("put the ref into the host, as in `${REF:-www}.example.com`")
                .help("if only this ref ever has this host, label the service `davit.allow: host-shared-by-refs`"),
        );
    }
}

/// With the Secret of the project's own certificate.
fn ingress(
    plan: &Plan,
    (parent, settings): (&Service, &Labels<Label>),
    routes: &[Route],
    ports: &[PublishedPort],
    disk: &Disk,
    report: &mut Report,
) -> Vec<Object> {
    let rule = |route: &Route| {
        let port = &ports[route.port];
        let service = Map::of("name", port.served_by.as_ref()).with("port", Map::of("number", port.routed_port()));
        let path = Map::of("path", &route.path)
            .with("pathType", if route.is_exact { "Exact" } else { "Prefix" })
            .with("backend", Map::of("service", service));
        Node::from(Map::of("host", route.host.as_ref()).with("http", Map::of("paths", vec![path]))).at(route.span)
    };
    let has_files = settings.has(Label::ExposeCertificate) || settings.has(Label::ExposeKey);
    let is_asked_for = has_files || settings.has(Label::ExposeTls) || https::acme(plan).is_some();
    let is_secure =
        |route: &&Route| (is_asked_for || route.schemes.https) && settings.text(Label::ExposeTls) != Some("false");
    let secure = Vec::from_iter(routes.iter().filter(is_secure));
    let named = settings.text(Label::ExposeTls).filter(|choice| !["true", "false"].contains(choice)).map(Text::from);
    let named = named.or(has_files.then(|| (plan.style.tls_secret)(&parent.identity.name)));
    let certificate = named.as_ref().filter(|_| has_files && !secure.is_empty()).and_then(|name| {
        https::own_certificate(
            plan,
            (parent, settings),
            name,
            secure.iter().filter_map(|route| route.host.as_ref()),
            disk,
            report,
        )
    });

    let spec = Map::new()
        .with_any("ingressClassName", settings.text(Label::ExposeClass))
        .with("rules", Node::list(routes.iter().map(rule)))
        .with_any("tls", tls(plan, parent, named, &secure, report));
    let mut ingress = annotated(parent, INGRESS, &parent.identity.name, Role::Route, Map::of("spec", spec));
    let has_both = !secure.is_empty() && secure.iter().all(|route| route.schemes.https && route.schemes.http);
    if settings.text(Label::ExposeRedirect).map_or(has_both, |choice| choice == "false") {
        ingress.body.branch("metadata").branch("annotations").set(https::NO_REDIRECT, "false");
    } else if let Some(plain) = routes
        .iter()
        .find(|route| route.schemes.http && secure.iter().any(|other| other.host == route.host))
        .filter(|_| !is_asked_for)
    {
        let message = "this route answered plain HTTP, and is now redirected to HTTPS like the service's other routes";
        let help = "`davit.expose.redirect: \"false\"` serves all of them over both";
        report.add(parent.warning(Code::KeyApproximated, message).at(plain.span, "").help(help));
    }
    certificate.into_iter().chain([ingress]).collect()
}

/// `named` is the Secret for all of the routes, if the labels choose one.
fn tls(plan: &Plan, parent: &Service, named: Option<Text>, routes: &[&Route], report: &mut Report) -> Vec<Map> {
    let (target, acme) = (&plan.settings.target, https::acme(plan));
    // An annotation has cert-manager fill the Secret that the Ingress names.
    let has_issuer =
        labelled_annotations(parent, INGRESS.name).iter().any(|(key, _)| key.starts_with("cert-manager.io/"));
    let is_ordered = |host: &&Text| {
        // Only an issuer may be able to prove a whole domain.
        acme.is_some_and(|acme| !host.contains('*') || !acme.get("issuer").is_null())
            && !has_issuer
            && plan.options.trust.is_none()
    };
    let mut entries = Vec::<(Option<Text>, Vec<&Text>)>::new();
    for route in routes {
        let domain = route.host.as_ref().and_then(|host| Some(host.split_once('.')?.1));
        // An entry without a Secret stands for the cluster's own certificate.
        let is_covered = route.host.is_none() || (domain.is_some() && domain == target.apps_domain.as_deref());
        let secret = named.clone().or_else(|| {
            let ordered = route.host.as_ref().filter(is_ordered).map(|host| https::ordered_secret(host));
            (!is_covered).then(|| ordered.unwrap_or((plan.style.tls_secret)(&parent.identity.name)))
        });
        if named.is_none() && !is_covered && route.host.as_ref().is_some_and(|host| host.len() > target.host_length) {
            let message =
                format!("no certificate can be issued for a host name of more than {} characters", target.host_length);
            let error = Diagnostic::error(Code::BadLabel, message).at(route.span, "");
            report.add(error.help("shorten it, or raise `x-targetCfg.maxExposeLength`"));
        }
        let host = route.host.as_ref().filter(|_| secret.is_some());
        match entries.iter_mut().find(|(known, _)| *known == secret && !plan.style.has_tls_entry_per_route) {
            Some((_, hosts)) => hosts.extend(host.filter(|host| !hosts.contains(host))),
            None => entries.push((secret, Vec::from_iter(host))),
        }
    }
    entries.sort_by_key(|(secret, _)| secret.is_some() && !plan.style.has_tls_entry_per_route);
    entries.into_iter().map(|(secret, hosts)| Map::new().with_any("hosts", hosts).with("secretName", secret)).collect()
}

/// An HTTPRoute's hosts apply to all its rules, so each host gets one.
fn http_routes(parent: &Service, gateway: &str, routes: &[Route], ports: &[PublishedPort]) -> Vec<Object> {
    let (gateway, section) = gateway.split_once(':').map_or((gateway, None), |(name, section)| (name, Some(section)));
    let (namespace, gateway) =
        gateway.split_once('/').map_or((None, gateway), |(namespace, name)| (Some(namespace), name));
    let parent_ref = Map::of("name", gateway).with("namespace", namespace).with("sectionName", section);
    let rule = |route: &Route| {
        let port = &ports[route.port];
        Map::of(
            "matches",
            vec![Map::of(
                "path",
                Map::of("type", if route.is_exact { "Exact" } else { "PathPrefix" }).with("value", &route.path),
            )],
        )
        .with("backendRefs", vec![Map::of("name", port.served_by.as_ref()).with("port", port.routed_port())])
    };
    let mut by_host: BTreeMap<&Option<Text>, Vec<Map>> = BTreeMap::new();
    routes.iter().for_each(|route| by_host.entry(&route.host).or_default().push(rule(route)));
    let object = |(host, rules): (&Option<Text>, Vec<Map>)| {
        let name = match *host == routes[0].host {
            true => parent.identity.name.clone(),
            false => text!("{}-{}", parent.identity.name, short_hash(host.as_deref().unwrap_or_default())),
        };
        let spec = Map::of("parentRefs", vec![parent_ref.clone()])
            .with_any("hostnames", Node::list(host))
            .with("rules", rules);
        annotated(parent, HTTP_ROUTE, &name, Role::Route, Map::of("spec", spec))
    };
    by_host.into_iter().map(object).collect()
}
