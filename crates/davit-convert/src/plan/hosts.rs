//! Every name that a service answers to in Compose, and what it is in the cluster.

use davit_compose::Key;
use davit_document::{Code, Node, Report, Span, Text, text};
use davit_object::names::{LABEL_LENGTH, legal_name};
use foldhash::{HashMap, HashMapExt, HashSet};

use super::{Plan, Service};

#[derive(Default)]
pub(crate) struct Hosts {
    /// By the old name in lower case, since DNS knows no case.
    names: HashMap<Text, Host>,
    /// Docker's names of the project's networks.
    networks: HashSet<Text>,
    /// The further Services of each service.
    aliases: HashMap<usize, Vec<(Text, Span)>>,
    /// Their names without a ref.
    plain_aliases: HashMap<usize, Vec<Text>>,
}

#[derive(Clone)]
pub(crate) struct Host {
    pub(crate) service: usize,
    pub(crate) spelling: Spelling,
    pub(crate) old: Text,
    pub(crate) new: Text,
    /// Its name without a ref, which is all that a singleton can know.
    pub(crate) base: Text,
}

/// How much a name says by itself.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Spelling {
    /// It may be an ordinary word, such as `admin`.
    Word,
    /// Only Docker makes such a name: `shop_db_1`, `db.shop_default`, or an alias such as `cache.local`.
    Internal,
    /// `tasks.db`, which may as well be a file.
    Tasks,
    /// An alias that the whole internet may know too, so that a browser or a certificate needs it as it is.
    Public,
}

/// The endings of names that mean nothing on the internet.
const PRIVATE_DOMAINS: [&str; 9] =
    ["docker", "home", "internal", "intranet", "lan", "local", "localdomain", "localhost", "test"];

impl Host {
    fn of(service: &Service, old: impl Into<Text>, spelling: Spelling) -> Self {
        let (new, base) = (service.identity.name.clone(), service.identity.base_name.clone());
        Host { service: service.id, spelling, old: old.into(), new, base }
    }
}

impl Hosts {
    pub(super) fn new(plan: &Plan, report: &mut Report) -> Self {
        let mut hosts = Hosts { names: HashMap::with_capacity(2 * plan.services.len()), ..Hosts::default() };
        let mut taken: HashMap<Text, usize> = HashMap::with_capacity(plan.services.len());
        for service in &plan.services {
            let (old, identity) = (service.name(), &service.identity);
            let host = Host::of(service, old, Spelling::Word);
            hosts.names.insert(old.to_ascii_lowercase().into(), host);
            taken.insert(identity.base_name.clone(), service.id);
            if !identity.base_name.eq_ignore_ascii_case(old) {
                let note = service.note(
                    Code::ServiceRenamed,
                    "Kubernetes does not allow this service name, so the service gets another host name",
                );
                report.add(note.at(identity.span, format!("is now `{}`", identity.name)));
            }
        }
        for service in &plan.services {
            for alias in aliases(plan, service) {
                hosts.add_alias(plan, service, &alias, &mut taken, report);
            }
        }
        // What Compose calls a service's first container gets no Service, but is rewritten like a changed name.
        for service in plan.services.iter().filter(|service| service.get(Key::ContainerName).is_null()) {
            for separator in ['-', '_'] {
                let old = text!("{}{separator}{}{separator}1", plan.project.name, service.name());
                hosts.names.entry(old.to_ascii_lowercase()).or_insert(Host::of(service, old, Spelling::Internal));
            }
        }
        hosts.networks =
            plan.project.networks.values().map(|network| network.keys.get(Key::Name).text().into()).collect();
        hosts
    }

    fn add_alias(
        &mut self,
        plan: &Plan,
        user: &Service,
        alias: &Alias,
        taken: &mut HashMap<Text, usize>,
        report: &mut Report,
    ) {
        let owner = &plan.services[alias.service];
        let key: Text = alias.name.to_ascii_lowercase().into();
        let plain = legal_name(alias.name, LABEL_LENGTH);
        let new = if plan.naming.slug(owner.identity.is_singleton).is_some() {
            plan.naming.name(alias.name, false)
        } else {
            plain.clone()
        };
        let rival =
            self.names.get(&key).map(|host| host.service).or(taken.get(&plain).copied()).filter(|id| *id != owner.id);
        let problem = match rival {
            Some(rival) => format!("service `{}` has this name too", plan.services[rival].name()),
            None if alias.name.contains('.') => {
                let is_private = key.rsplit('.').next().is_some_and(|domain| PRIVATE_DOMAINS.contains(&domain));
                if !alias.incidental {
                    let spelling = if is_private { Spelling::Internal } else { Spelling::Public };
                    self.names.entry(key).or_insert(Host::of(owner, alias.name, spelling));
                }
                "the name of a Service cannot contain a dot".into()
            }
            None => {
                if taken.insert(plain.clone(), owner.id).is_none() {
                    self.aliases.entry(owner.id).or_default().push((new.clone(), alias.span));
                    self.plain_aliases.entry(owner.id).or_default().push(plain.clone());
                }
                self.names.entry(key).or_insert(Host {
                    new,
                    base: plain,
                    ..Host::of(owner, alias.name, Spelling::Word)
                });
                return;
            }
        };
        if !alias.incidental {
            let warning = user.warning(Code::AliasNotCarried, "this alias will not resolve in the cluster");
            report.add(warning.at(alias.span, problem).help(
                "connect to the service by its own name; davit rewrites the alias only where it is surely an address",
            ));
        }
    }

    /// Also knows `NAME.NETWORK` and `tasks.NAME`.
    pub(crate) fn find(&self, name: &str) -> Option<Host> {
        self.get(name).cloned().or_else(|| {
            let (host, spelling) = match name.split_once('.')? {
                (start, network) if self.networks.contains(network) => (self.get(start)?, Spelling::Internal),
                ("tasks", service) => (self.get(service)?, Spelling::Tasks),
                _ => return None,
            };
            Some(Host { old: name.into(), spelling, ..host.clone() })
        })
    }

    fn get(&self, name: &str) -> Option<&Host> {
        match name.contains(|c: char| c.is_ascii_uppercase()) {
            true => self.names.get(name.to_ascii_lowercase().as_str()),
            false => self.names.get(name),
        }
    }

    /// The names of the Services that `service` has without a ref.
    pub(crate) fn of_main_copy(&self, service: &Service) -> impl Iterator<Item = Text> {
        [service.identity.base_name.clone()]
            .into_iter()
            .chain(self.plain_aliases.get(&service.id).cloned().unwrap_or_default())
    }

    pub(crate) fn aliases(&self, service: usize) -> &[(Text, Span)] {
        self.aliases.get(&service).map_or(&[], Vec::as_slice)
    }
}

struct Alias<'a> {
    name: &'a str,
    service: usize,
    span: Span,
    /// A `hostname`, which is seldom meant for others to connect to.
    incidental: bool,
}

/// The names that `service` gives itself or, through `links`, others.
fn aliases<'a>(plan: &Plan<'a>, service: &Service<'a>) -> Vec<Alias<'a>> {
    let own = |node: &'a Node| Alias { name: node.text(), service: service.id, span: node.span, incidental: false };
    let mut aliases = vec![own(service.get(Key::ContainerName))];
    aliases.extend(
        service.get(Key::Networks).entries().flat_map(|(_, network)| network.get(Key::Aliases).items()).map(own),
    );
    aliases.extend(service.get(Key::Links).items().iter().filter_map(|link| {
        let (linked, name) = link.text().split_once(':')?;
        Some(Alias { name, service: plan.service(linked)?.id, ..own(link) })
    }));
    aliases.push(Alias { incidental: true, ..own(service.get(Key::Hostname)) });
    aliases.retain(|alias| !alias.name.is_empty() && alias.name != "localhost");
    aliases
}
