//! A pod's host name, network mode and resolver.

use std::collections::HashSet;
use std::net::IpAddr;

use davit_compose::Key;
use davit_document::{Code, Map, Node, Report, Span, Text};
use davit_object::names::{is_dns_label, is_dns_name};

use crate::labels::ServiceLabel as Label;
use crate::plan::{Plan, Service, WorkloadKind};

/// It is kept for documentation, so no host has it.
const NOWHERE: &str = "192.0.2.1";

/// The fields of the pod's `spec` that this service sets. `aliases` are the `hostAliases` of the services before it.
pub(super) fn fields(plan: &Plan, service: &Service, aliases: Option<&Node>, report: &mut Report) -> Map {
    note_unresolved_host_name(plan, service, report);
    network_mode(service, report)
        .with("hostname", hostname(plan, service, report))
        .with_any("hostAliases", host_aliases(service, aliases.map(Node::items).unwrap_or_default().to_vec(), report))
        .with_any("dnsConfig", resolver(service, report))
}

/// Where its command asks for the host name, which it may then tell to others.
pub(super) fn host_name_use(service: &Service) -> Option<Span> {
    let uses = ["$HOSTNAME", "${HOSTNAME", "$(hostname)", "`hostname`", "$(hostname -f)", "$(hostname -s)"];
    service.command_line().find(|word| uses.iter().any(|text| word.value.contains(text))).map(|word| word.span)
}

fn note_unresolved_host_name(plan: &Plan, service: &Service, report: &mut Report) {
    let is_named = plan.kind(service) == WorkloadKind::StatefulSet
        || plan.parent(service.pod).get(Key::Hostname).present().is_some();
    if let Some(span) = host_name_use(service).filter(|_| plan.settings.is_auto && !is_named) {
        let note = service.note(Code::HostNameUnresolved, "other services cannot connect to this pod's host name");
        let help = "if they have to, use `hostname -i`, or label the service `davit.kind: statefulset`";
        report.add(note.at(span, "").help(help));
    }
}

fn network_mode(service: &Service, report: &mut Report) -> Map {
    let mode = service.get(Key::NetworkMode);
    match mode.text().split(':').next() {
        Some("host") => {
            return Map::of("hostNetwork", Node::from(true).at(mode.span)).with("dnsPolicy", "ClusterFirstWithHostNet");
        }
        Some("" | "bridge" | "default" | "service" | "container" | "none") => {}
        _ => report.add(service.not_carried(
            mode,
            "this `network_mode`",
            "to share a service's network, write `service:NAME`",
        )),
    }
    Map::new()
}

fn hostname(plan: &Plan, service: &Service, report: &mut Report) -> Option<Node> {
    let written = service.get(Key::Hostname).present().filter(|name| !name.is_blank())?;
    let parent = plan.parent(service.pod);
    let (what, help) = if plan.kind(service) == WorkloadKind::StatefulSet {
        (
            "the `hostname` of a service with its own volume",
            format!("its first pod is always called `{}-0`", parent.identity.name),
        )
    } else if service.id != parent.id {
        (
            "the `hostname` of a part",
            "services in one pod have one host name; set it on the service that the others join".into(),
        )
    } else if !is_dns_label(written.text()) {
        ("this `hostname`", "a pod's host name has only lower-case letters, digits and `-`".into())
    } else {
        return Some(written.clone());
    };
    report.add(service.not_carried(written, what, &help));
    None
}

fn host_aliases(service: &Service, mut aliases: Vec<Node>, report: &mut Report) -> Vec<Node> {
    for (host, addresses) in service.get(Key::ExtraHosts).entries() {
        let host = host.to_ascii_lowercase();
        for address in addresses.items() {
            let mut refuse = |help| report.add(service.not_carried(address, "this host", help));
            match address.text().parse::<IpAddr>() {
                Ok(ip) if is_dns_name(&host) => add_host_alias(&mut aliases, &ip.to_string(), &host),
                Ok(_) => refuse("its name may have only letters, digits, `-` and `.`"),
                Err(_) => refuse("give an IP address; a cluster has no `host-gateway`"),
            }
        }
    }
    aliases
}

/// Under a ref, a name that davit could not rewrite, as one in the image, would lead to the main copy. So it leads nowhere,
/// but for the pod's own names and those that it `resolves` to this ref's services.
pub(super) fn without_main_copy(plan: &Plan, pod: usize, resolves: &[Text], aliases: Option<&Node>) -> Vec<Node> {
    let mut aliases = aliases.map(Node::items).unwrap_or_default().to_vec();
    let rewrites = plan.style.has_safe_defaults
        && plan.settings.rewrite_hosts != Some(false)
        && !plan.services_of(pod).any(|service| service.labels.is_off(Label::RewriteHosts));
    if !rewrites || plan.naming.slug(plan.parent(pod).is_singleton()).is_none() {
        return aliases;
    }
    let given = aliases.iter().flat_map(|alias| alias.get("hostnames").items()).map(|name| Text::from(name.text()));
    let taken = HashSet::<Text>::from_iter(given.chain(resolves.iter().cloned()));
    for (address, is_own) in [("127.0.0.1", true), (NOWHERE, false)] {
        let services = plan.services.iter().filter(|service| !service.is_singleton() && (service.pod == pod) == is_own);
        let names = services.flat_map(|service| plan.hosts.of_main_copy(service)).filter(|name| !taken.contains(name));
        let known =
            aliases.iter().position(|alias| alias.get("ip").text() == address).map(|position| aliases.remove(position));
        let known = known.iter().flat_map(|alias| alias.get("hostnames").items()).map(|name| Text::from(name.text()));
        let names = Vec::from_iter(known.chain(names));
        aliases.extend((!names.is_empty()).then(|| Map::of("ip", address).with("hostnames", names).into()));
    }
    aliases
}

/// The list is keyed by address, so one entry holds all its names.
fn add_host_alias(aliases: &mut Vec<Node>, ip: &str, host: &str) {
    let position = aliases.iter().position(|alias| alias.get("ip").text() == ip).unwrap_or_else(|| {
        aliases.push(Node::default());
        aliases.len() - 1
    });
    let known = aliases[position].get("hostnames").items().iter().map(Node::text).filter(|known| *known != host);
    aliases[position] = Map::of("ip", ip).with("hostnames", Node::list(known.chain([host]))).into();
}

fn resolver(service: &Service, report: &mut Report) -> Map {
    let servers = service.get(Key::Dns);
    // musl asks all name servers at once and takes the first answer, so another one would hide the project's own names.
    if !servers.is_blank() {
        let help = "a pod asks the cluster's name server; to resolve further names, have that forward to this one, or use `extra_hosts`";
        report.add(service.not_carried(servers, "`dns`", help));
    }
    let (searches, refused): (Vec<&Node>, Vec<&Node>) =
        service.get(Key::DnsSearch).items().iter().partition(|domain| is_dns_name(domain.text().trim_end_matches('.')));
    for domain in refused {
        report.add(service.not_carried(
            domain,
            "this search domain",
            "it may have only lower-case letters, digits, `-` and `.`",
        ));
    }
    let options = service.get(Key::DnsOpt).items().iter().map(|option| match option.text().split_once(':') {
        Some((name, value)) => Map::of("name", name).with("value", value),
        None => Map::of("name", option.text()),
    });
    Map::new().with_any("searches", Node::list(searches.into_iter().cloned())).with_any("options", Node::list(options))
}
