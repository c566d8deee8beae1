//! A pod's host name, network mode and resolver.

use std::net::IpAddr;

use davit_blocks::names::{is_dns_label, is_dns_name};
use davit_document::{Map, Node};

use super::Builder;
use crate::plan::{Kind, Member};

/// A resolver takes three, and the cluster's own comes first.
const NAME_SERVERS: usize = 2;

impl Builder<'_> {
    pub(super) fn name_resolution(&mut self, member: &Member) {
        self.network_mode(member);
        self.hostname(member);
        self.extra_hosts(member);
        self.resolver(member);
    }

    fn network_mode(&mut self, member: &Member) {
        let mode = member.get("network_mode");
        match mode.text().split(':').next() {
            Some("host") => {
                self.draft.spec.set("hostNetwork", Node::from(true).at(mode.span));
                self.draft.spec.set("dnsPolicy", "ClusterFirstWithHostNet");
            }
            Some("" | "bridge" | "default" | "service" | "none") => {}
            _ => self.report.add(member.not_carried(
                mode,
                "this `network_mode`",
                "to share a service's network, write `service:NAME`",
            )),
        }
    }

    fn hostname(&mut self, member: &Member) {
        let Some(written) = member.get("hostname").present().filter(|name| !name.is_blank()) else { return };
        let lead = self.plan.lead(member.pod);
        if self.plan.pods[member.pod].kind == Kind::StatefulSet {
            let help = format!("its first pod is always called `{}-0`", lead.identity.name);
            self.report.add(member.not_carried(written, "the `hostname` of a service with its own volume", &help));
        } else if member.id != lead.id {
            self.report.add(member.not_carried(
                written,
                "the `hostname` of a part",
                "a pod has one host name; set it on the parent",
            ));
        } else if is_dns_label(written.text()) {
            self.draft.spec.set("hostname", written.clone());
        } else {
            self.report.add(member.not_carried(
                written,
                "this `hostname`",
                "a pod's has only lower-case letters, digits and `-`",
            ));
        }
    }

    fn extra_hosts(&mut self, member: &Member) {
        for (host, addresses) in member.get("extra_hosts").entries() {
            let host = host.to_ascii_lowercase();
            for address in addresses.items() {
                match address.text().parse::<IpAddr>() {
                    Ok(ip) if is_dns_name(&host) => self.add_host_alias(&ip.to_string(), &host),
                    Ok(_) => self.report.add(member.not_carried(
                        address,
                        "this host",
                        "its name may have only letters, digits, `-` and `.`",
                    )),
                    Err(_) => self.report.add(member.not_carried(
                        address,
                        "this host",
                        "give an IP address; a cluster has no `host-gateway`",
                    )),
                }
            }
        }
    }

    /// The list is keyed by address, so one entry holds all its names.
    fn add_host_alias(&mut self, ip: &str, host: &str) {
        let mut aliases = self.draft.spec.get("hostAliases").map(|list| list.items().to_vec()).unwrap_or_default();
        let position = aliases.iter().position(|alias| alias.get("ip").text() == ip).unwrap_or_else(|| {
            aliases.push(Node::default());
            aliases.len() - 1
        });
        let known = aliases[position].get("hostnames").items().iter().map(Node::text).filter(|known| *known != host);
        aliases[position] = Map::of("ip", ip).with("hostnames", Node::list(known.chain([host]))).into();
        self.draft.spec.set("hostAliases", aliases);
    }

    fn resolver(&mut self, member: &Member) {
        let servers = member.get("dns");
        if !servers.is_blank() {
            let how =
                "these name servers are asked only when the cluster's own does not answer, and only the first two";
            self.report.add(member.approximated(servers, how));
        }
        let servers =
            servers.items().iter().filter_map(|server| Some(server.text().parse::<IpAddr>().ok()?.to_string()));
        let (searches, refused): (Vec<&Node>, Vec<&Node>) = member
            .get("dns_search")
            .items()
            .iter()
            .partition(|domain| is_dns_name(domain.text().trim_end_matches('.')));
        for domain in refused {
            self.report.add(member.not_carried(
                domain,
                "this search domain",
                "it may have only lower-case letters, digits, `-` and `.`",
            ));
        }
        let options = member.get("dns_opt").items().iter().map(|option| match option.text().split_once(':') {
            Some((name, value)) => Map::of("name", name).with("value", value),
            None => Map::of("name", option.text()),
        });
        let config = Map::new()
            .with_any("nameservers", Node::list(servers.take(NAME_SERVERS)))
            .with_any("searches", Node::list(searches.into_iter().cloned()))
            .with_any("options", Node::list(options));
        if !config.is_empty() {
            self.draft.spec.set("dnsConfig", config);
        }
    }
}
