//! The variables of nginx-proxy.

use std::collections::BTreeMap;

use davit_compose::{Key, Project, Protocol, Service};
use davit_document::{Code, Diagnostic, Report, Span, Text};
use davit_object::names::image_program;

use super::Proxies;
use super::route::{Obstacle, Schemes, StatedRoute, exposed_ports, publish};
use super::rule::Match;
use crate::images::Image;

/// Each changes who gets in, or where a request arrives.
const NOT_CARRIED: [&str; 4] = ["VIRTUAL_HOST_MULTIPORTS", "VIRTUAL_DEST", "EXTERNAL_HTTP_PORT", "EXTERNAL_HTTPS_PORT"];
const IMAGES: [&str; 2] = ["nginx-proxy", "docker-gen"];

pub(super) fn read(project: &Project, images: &BTreeMap<Text, Image>, proxies: &mut Proxies, report: &mut Report) {
    let is_proxy = |service: &&Service| IMAGES.contains(&image_program(&images[&service.name.value].name));
    if let Some(proxy) = project.services.iter().find(is_proxy) {
        let warning = Diagnostic::warning(
            Code::KeyNotCarried,
            "this proxy asks Docker for its routes, and gets none in a cluster",
        );
        let help = "remove it and its ACME companion; davit then publishes each `VIRTUAL_HOST` itself";
        report.add(warning.at(proxy.name.span, "").help(help).about(&proxy.name.value));
    }
    if project.services.iter().chain(&project.inactive).any(|service| is_proxy(&service)) {
        return;
    }
    let is_external = |name: &str| project.networks.get(name).is_some_and(|network| network.external.is_some());
    let has_external = project.networks.keys().any(|name| is_external(name));
    for service in &project.services {
        let image = &images[&service.name.value];
        // An env file often gives the variable to a database too, which the proxy cannot reach.
        let is_in_reach = service.keys.get(Key::Networks).entries().any(|(name, _)| is_external(name))
            || service.keys.get(Key::NetworkMode).text() == "bridge"
            || !has_external;
        let has = |names: &[&str]| names.iter().any(|name| variable(service, name).is_some());
        // Pi-hole has its own use for the variable.
        let is_for_other = service.labels.iter().any(|label| label.name.value.starts_with("traefik."))
            || (image_program(&image.name) == "pihole" && !has(&["VIRTUAL_PORT", "LETSENCRYPT_HOST"]));
        if is_in_reach && !is_for_other && has(&["VIRTUAL_HOST", NOT_CARRIED[0]]) {
            let port = named_port(service).and_then(Result::ok);
            publish(
                service,
                vec![routes(service, image)],
                port.map(|port| (port, is_port_secure(service))),
                proxies,
                report,
            );
        }
    }
}

fn named_port(service: &Service) -> Option<Result<u16, Obstacle>> {
    let (number, span) = variable(service, "VIRTUAL_PORT")?;
    Some(number.parse().ok().filter(|port| *port > 0).ok_or_else(|| Obstacle::other("this is no port", span)))
}

fn is_port_secure(service: &Service) -> bool {
    variable(service, "VIRTUAL_PROTO").is_some_and(|(protocol, _)| protocol == "https")
}

fn variable<'s>(service: &'s Service, name: &str) -> Option<(&'s str, Span)> {
    let found = service.environment.iter().find(|variable| variable.name.value == name)?;
    Some((found.value.as_deref()?.trim(), found.name.span)).filter(|(value, _)| !value.is_empty())
}

fn hosts(list: &str) -> impl Iterator<Item = Text> {
    list.split(',').map(|host| Text::from(host.trim()).to_lowercase()).filter(|host| !host.is_empty())
}

fn routes(service: &Service, image: &Image) -> Result<Vec<(Text, StatedRoute)>, Obstacle> {
    let get = |name: &str| variable(service, name);
    let value = |name: &str| get(name).map_or("", |(value, _)| value);
    let unusual = [("NETWORK_ACCESS", ["external"; 2]), ("VIRTUAL_PROTO", ["http", "https"])].into_iter();
    let unusual = unusual.filter(|(name, usual)| !usual.contains(&value(name))).map(|(name, _)| name);
    let mut stated = unusual.chain(NOT_CARRIED);
    if let Some((name, (_, span))) = stated.find_map(|name| Some((name, get(name)?))) {
        return Err(Obstacle::Restriction(format!("`{name}`"), span));
    }
    if let Some(label) = service.labels.iter().find(|label| label.name.value.ends_with("nginx-proxy.ssl_verify_client"))
    {
        return Err(Obstacle::Restriction("the check of the client's certificate".into(), label.name.span));
    }

    let port = match (named_port(service), &exposed_ports(service, image, Protocol::Tcp)[..]) {
        (Some(port), _) => port?,
        (None, [only]) => *only,
        (None, _) => 80,
    };
    let (list, span) = get("VIRTUAL_HOST").unwrap_or_default();
    let route = |host: Text| {
        let has_certificate = get("CERT_NAME").is_some()
            || ["LETSENCRYPT_HOST", "ACME_HOST"].into_iter().flat_map(|name| hosts(value(name))).any(|own| own == host);
        let schemes = match value("HTTPS_METHOD") {
            "nohttps" => Schemes { https: false, http: true },
            "noredirect" => Schemes { https: has_certificate, http: true },
            method => Schemes { https: has_certificate || !method.is_empty(), http: false },
        };
        let found = Match { host: Some(host), path: get("VIRTUAL_PATH").map(|(path, _)| path.into()), is_exact: false };
        let route = StatedRoute::new(found, (port, is_port_secure(service)), schemes, span)?;
        Ok((service.name.value.clone(), route))
    };
    hosts(list).map(route).collect()
}
