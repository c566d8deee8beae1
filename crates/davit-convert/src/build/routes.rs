//! The `expose` labels to an Ingress, or to HTTPRoutes.

use std::collections::BTreeMap;

use davit_blocks::names::short_hash;
use davit_compose::Protocol;
use davit_document::{Diagnostic, Map, Node, Span, Text, text};

use super::Builder;
use super::outlets::{Outlet, no_such_port};
use crate::labels::{Labels, hosts_and_paths};
use crate::plan::Member;
use crate::style::Services;

struct Route {
    /// None for any host.
    host: Option<Text>,
    path: Text,
    outlet: usize,
    span: Span,
}

impl<'p> Builder<'p> {
    pub(super) fn routes(&mut self, lead: &'p Member<'p>, outlets: &mut [Outlet<'p>]) {
        let mut settings = Labels::default();
        let mut routes = Vec::new();
        for member in self.plan.lead_first(lead.pod) {
            settings.fill_from(member.labels.subset("expose.").only(&["class", "tls", "gateway"]));
            routes.append(&mut self.routes_of(member, outlets));
        }
        if routes.is_empty() {
            return;
        }
        self.back(lead, &routes, outlets);
        routes.iter().for_each(|route| self.warn_of_shared_host(lead, route));
        match settings.text("gateway") {
            Some(gateway) => self.http_routes(lead, gateway, &routes, outlets),
            None => self.ingress(lead, &settings, &routes, outlets),
        }
        for key in ["class", "tls"].into_iter().filter(|key| settings.get("gateway").and(settings.get(key)).is_some()) {
            let warning =
                lead.warning("label-ignored", "this is for an Ingress; with an HTTPRoute, the Gateway decides");
            self.report.add(warning.at(settings.span(key), ""));
        }
    }

    fn routes_of(&mut self, member: &Member, outlets: &[Outlet]) -> Vec<Route> {
        let labels = member.labels.subset("expose.");
        let mut by_outlet: BTreeMap<usize, Labels> = BTreeMap::new();
        for (key, setting) in labels.under("") {
            if let Some(port) = key.strip_suffix(".host")
                && let Some(outlet) = self.named_outlet(member, outlets, port, setting.span)
            {
                by_outlet.insert(outlet, labels.subset(&format!("{port}.")));
            }
        }
        if labels.get("host").is_some() {
            match outlets.iter().position(|outlet| outlet.member.id == member.id && outlet.protocol == Protocol::Tcp) {
                Some(first) => drop(by_outlet.entry(first).or_insert_with(|| labels.only(&["host", "path"]))),
                None => self.report.add(no_such_port(member, [].into_iter(), labels.span("host"))),
            }
        }
        let mut routes = Vec::new();
        for (outlet, own) in by_outlet {
            let default_path = own.text("path").or(labels.text("path")).map_or("/", Text::as_str);
            for (host, path) in hosts_and_paths(own.text("host").map_or("", Text::as_str)) {
                let host = Some(host.into()).filter(|_| host != "*");
                routes.push(Route { host, path: path.unwrap_or(default_path).into(), outlet, span: own.span("host") });
            }
        }
        routes
    }

    /// Gives a Service to the routed ports that have none, so that the one for peers stays as it is.
    fn back(&mut self, lead: &Member, routes: &[Route], outlets: &mut [Outlet]) {
        let mut routed: Vec<usize> = routes.iter().map(|route| route.outlet).collect();
        routed.dedup();
        routed.iter().for_each(|outlet| self.open_to_world(lead, &outlets[*outlet], false));
        routed.retain(|outlet| outlets[*outlet].service.is_none());
        if !routed.is_empty() {
            let ports = Node::list(routed.iter().map(|outlet| outlets[*outlet].service_port()));
            let spec = Map::of("selector", self.selector(lead)).with("ports", ports);
            let name = self.add_service(&text!("{}-ingress", lead.identity.name), lead, spec);
            routed.into_iter().for_each(|outlet| outlets[outlet].service = Some(name.clone()));
        }
    }

    fn warn_of_shared_host(&mut self, lead: &Member, route: &Route) {
        let naming = &self.plan.naming;
        let (Some(reference), Some(slug)) = (naming.preview(lead.identity.singleton), naming.slug(false)) else {
            return;
        };
        let letters = |text: &str| text.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "");
        let address = letters(&format!("{}{}", route.host.as_deref().unwrap_or_default(), route.path));
        if ![reference, slug].iter().any(|name| !letters(name).is_empty() && address.contains(&letters(name))) {
            self.report.add(
                (lead.warning(
                    "host-shared-by-refs",
                    "every ref claims this host, so a preview may get the requests of another deployment",
                ))
                .at(route.span, "")
                .help("put the ref in the host through a variable, such as `${REF}.preview.example.com`"),
            );
        }
    }

    fn ingress(&mut self, lead: &Member, settings: &Labels, routes: &[Route], outlets: &[Outlet]) {
        let rule = |route: &Route| {
            let outlet = &outlets[route.outlet];
            let service = Map::of("name", outlet.service.as_ref()).with("port", Map::of("number", outlet.port));
            let path =
                Map::of("path", &route.path).with("pathType", "Prefix").with("backend", Map::of("service", service));
            Node::from(Map::of("host", route.host.as_ref()).with("http", Map::of("paths", vec![path]))).at(route.span)
        };
        let spec = Map::new()
            .with_any("ingressClassName", settings.text("class"))
            .with("rules", Node::list(routes.iter().map(rule)))
            .with_any("tls", self.tls(lead, settings.text("tls").map_or("true", Text::as_str), routes));
        self.add_annotated("Ingress", &lead.identity.name, lead, Map::of("spec", spec));
    }

    /// `choice` is `true`, `false` or the name of a Secret.
    fn tls(&mut self, lead: &Member, choice: &str, routes: &[Route]) -> Vec<Map> {
        let target = &self.plan.settings.target;
        let per_route = self.plan.style.services == Services::Published;
        let secret = match choice {
            "false" => return Vec::new(),
            "true" if per_route => lead.identity.name.clone(),
            "true" => text!("{}-tls", lead.identity.name),
            name => name.into(),
        };
        let entry = |hosts: Vec<&Text>| Map::new().with_any("hosts", hosts).with("secretName", &secret);
        let (mut entries, mut hosts) = (Vec::new(), Vec::new());
        for route in routes {
            let parent = route.host.as_ref().and_then(|host| Some(host.split_once('.')?.1));
            // An empty entry stands for the cluster's own certificate.
            if choice == "true"
                && (route.host.is_none() || (parent.is_some() && parent == target.apps_domain.as_deref()))
            {
                entries.extend((per_route || entries.is_empty()).then(Map::new));
                continue;
            }
            if choice == "true" && route.host.as_ref().is_some_and(|host| host.len() > target.host_length) {
                let message =
                    format!("a certificate cannot be had for a host of more than {} characters", target.host_length);
                let error = Diagnostic::error("bad-label", message).at(route.span, "");
                self.report.add(error.help("shorten it, or raise `x-targetCfg.maxExposeLength`"));
            }
            match per_route {
                true => entries.push(entry(route.host.iter().collect())),
                false => hosts.extend(route.host.iter().filter(|host| !hosts.contains(host)).collect::<Vec<_>>()),
            }
        }
        entries.extend((!hosts.is_empty() || entries.is_empty()).then(|| entry(hosts)));
        entries
    }

    /// An HTTPRoute's hosts apply to all its rules, so each host gets one.
    fn http_routes(&mut self, lead: &Member, gateway: &str, routes: &[Route], outlets: &[Outlet]) {
        let (gateway, section) =
            gateway.split_once(':').map_or((gateway, None), |(name, section)| (name, Some(section)));
        let (namespace, gateway) =
            gateway.split_once('/').map_or((None, gateway), |(namespace, name)| (Some(namespace), name));
        let parent = Map::of("name", gateway).with("namespace", namespace).with("sectionName", section);
        let rule = |route: &Route| {
            let outlet = &outlets[route.outlet];
            Map::of("matches", vec![Map::of("path", Map::of("type", "PathPrefix").with("value", &route.path))])
                .with("backendRefs", vec![Map::of("name", outlet.service.as_ref()).with("port", outlet.port)])
        };
        let mut by_host: BTreeMap<&Option<Text>, Vec<Map>> = BTreeMap::new();
        routes.iter().for_each(|route| by_host.entry(&route.host).or_default().push(rule(route)));
        for (host, rules) in by_host {
            let name = match *host == routes[0].host {
                true => lead.identity.name.clone(),
                false => text!("{}-{}", lead.identity.name, short_hash(host.as_deref().unwrap_or_default())),
            };
            let spec = Map::of("parentRefs", vec![parent.clone()])
                .with_any("hostnames", Node::list(host))
                .with("rules", rules);
            self.add_annotated("HTTPRoute", &name, lead, Map::of("spec", spec));
        }
    }
}
