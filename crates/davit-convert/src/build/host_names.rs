//! Rewrites host names that had to change, where that is unambiguous, and warns of the rest.

use std::collections::BTreeMap;
use std::ops::Range;

use davit_compose::Key;
use davit_document::{Code, Diagnostic, Located, Node, Report, Span, Text};

use crate::host_text::{self, Certainty, announces_host, announces_user};
use crate::labels::ServiceLabel as Label;
use crate::plan::{Host, Plan, Service};
use crate::ports::{declared_ports, is_headless};

/// A variable with one of these in its name holds a host only in a URL.
const NO_HOSTS: [&str; 11] =
    ["PASS", "SECRET", "TOKEN", "_KEY", "_USER", "IMAGE", "_TYPE", "DRIVER", "DIALECT", "ADAPTER", "VENDOR"];
/// Unless its name ends in one of these words, as `TOKEN_ADDR` does.
const ADDRESSES: [&str; 10] =
    ["ADDR", "ADDRESS", "ENDPOINT", "HOST", "HOSTS", "SERVER", "SERVERS", "SERVICE", "URI", "URL"];

/// The services that a pod's settings name, and how surely as a host.
#[derive(Clone, Default)]
pub(super) struct Connections(BTreeMap<usize, Certainty>);

impl Connections {
    fn add(&mut self, service: usize, certainty: Certainty) {
        let known = self.0.entry(service).or_insert(certainty);
        *known = certainty.max(*known);
    }

    /// Those that are named at least so surely.
    pub(super) fn services(&self, least: Certainty) -> impl Iterator<Item = usize> {
        self.0.iter().filter(move |(_, certainty)| **certainty >= least).map(|(service, _)| *service)
    }
}

/// Rewrites the texts of one pod, and notes what they connect to.
pub(super) struct Rewriter<'p> {
    plan: &'p Plan<'p>,
    pub(super) connections: Connections,
}

/// Where a text stands.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Site {
    Variable,
    /// A word of a command line that names a program or a user.
    OtherName,
    Argument {
        announced: bool,
    },
    File,
    SecretFile,
}

/// Who reads a text.
pub(super) struct Reader<'a> {
    pub(super) service: &'a str,
    pub(super) is_singleton: bool,
    pub(super) rewrites: bool,
    /// Its `extra_hosts`, which go before DNS.
    pub(super) pinned: &'a Node,
}

impl<'a> From<&Service<'a>> for Reader<'a> {
    fn from(service: &Service<'a>) -> Self {
        let rewrites = !service.labels.is_off(Label::RewriteHosts);
        Reader {
            service: service.name(),
            is_singleton: service.is_singleton(),
            rewrites,
            pinned: service.get(Key::ExtraHosts),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    Rewritten,
    Left,
    /// A singleton cannot tell which ref's copy is meant.
    OfNoRef,
}

impl<'p> Rewriter<'p> {
    pub(super) fn new(plan: &'p Plan<'p>) -> Self {
        Rewriter { plan, connections: Connections::default() }
    }

    /// Takes over what a file that several pods share connects to.
    pub(super) fn include(&mut self, other: &Connections) {
        other.0.iter().for_each(|(service, certainty)| self.connections.add(*service, *certainty));
    }

    pub(super) fn variable(
        &mut self,
        service: &Service,
        name: &str,
        value: &str,
        span: Span,
        report: &mut Report,
    ) -> Text {
        self.translate(&service.into(), value, Site::Variable, name, span, report)
            .map_or_else(|| value.into(), Text::from)
    }

    /// A command line. `what` says in a message which one it is.
    pub(super) fn command<'w>(
        &mut self,
        service: &Service,
        what: &str,
        words: impl Iterator<Item = &'w Located<Text>>,
        report: &mut Report,
    ) -> Vec<Located<Text>> {
        let mut previous: Option<&str> = None;
        let translate = |word: &'w Located<Text>| {
            let site = match previous.replace(&word.value) {
                None => Site::OtherName,
                Some(option) if announces_user(option) => Site::OtherName,
                Some(option) => Site::Argument { announced: announces_host(option) },
            };
            let translated = self.translate(&service.into(), &word.value, site, what, word.span, report);
            Located { value: translated.map_or_else(|| word.value.clone(), Text::from), span: word.span }
        };
        words.map(translate).collect()
    }

    /// `text` with the cluster's host names, if any differ. `name` says in a message what the text is.
    pub(super) fn translate(
        &mut self,
        reader: &Reader,
        text: &str,
        site: Site,
        name: &str,
        span: Span,
        report: &mut Report,
    ) -> Option<String> {
        let plan = self.plan;
        let (mut translated, mut copied) = (String::new(), 0);
        let mut outcomes = BTreeMap::new();
        for word in host_text::words(text) {
            let Some((host, certainty)) = self.host_at(text, word.clone(), site, name) else { continue };
            if !reader.pinned.get(&host.old).is_null() {
                continue;
            }
            if let Some(port) = host_text::port(&text[word.end..]).filter(|_| certainty == Certainty::Certain) {
                check_exposed(reader, &plan.services[host.service], port, span, report);
            }
            self.connections.add(host.service, certainty);
            let new = if reader.is_singleton { &host.base } else { &host.new };
            if reader.is_singleton && host.base != host.new && certainty > Certainty::Possible {
                outcomes.insert((Outcome::OfNoRef, &host.old), (host, new));
            }
            if new.eq_ignore_ascii_case(&host.old) {
                continue;
            }
            if certainty == Certainty::Certain
                && reader.rewrites
                && plan.settings.rewrite_hosts.unwrap_or(plan.style.rewrites_hosts)
            {
                translated += &text[copied..word.start];
                translated += new;
                copied = word.end;
                outcomes.insert((Outcome::Rewritten, &host.old), (host, new));
            } else if certainty >= plan.style.reports_hosts_from {
                outcomes.insert((Outcome::Left, &host.old), (host, new));
            }
        }
        for ((outcome, old), (host, new)) in outcomes {
            // Even one word of a secret is too much for a message.
            let change =
                if site == Site::SecretFile { "a service's name".into() } else { format!("`{old}`, now `{new}`") };
            let subject = if site == Site::Variable { format!("`{name}`") } else { name.into() };
            report.add(
                message(outcome, reader, host).at(span, format!("{subject} holds {change}")).about(reader.service),
            );
        }
        (copied > 0).then(|| translated + &text[copied..])
    }

    fn host_at(&self, text: &str, word: Range<usize>, site: Site, name: &str) -> Option<(&'p Host, Certainty)> {
        let hosts = &self.plan.hosts;
        match hosts.get(&text[word.clone()]) {
            Some(host) => Some((host, self.certainty(host, text, word, site, name)?)),
            None => Some((hosts.get(host_text::in_full(text, word)?)?, Certainty::Likely)),
        }
    }

    fn certainty(&self, host: &Host, text: &str, word: Range<usize>, site: Site, name: &str) -> Option<Certainty> {
        let is_whole = word.len() == text.trim().len();
        let variable = if site == Site::Variable { name.to_ascii_uppercase() } else { String::new() };
        if is_whole && (variable.ends_with("HOST") || variable.ends_with("_HOSTNAME")) {
            return Some(Certainty::Certain);
        }
        let declared = self.plan.services[host.service].compose;
        let is_known_port = |port| {
            declared.ports.iter().any(|known| known.target == port)
                || declared.expose.iter().any(|known| known.value.0.contains(&port))
        };
        let certainty = host_text::judge(text, word.clone(), is_known_port)?;
        let names_other_thing = (NO_HOSTS.iter().any(|word| variable.contains(word)) || variable.ends_with("AUTH"))
            && !variable.rsplit_once('_').is_some_and(|(_, last)| ADDRESSES.contains(&last));
        let is_url = text[..word.start].ends_with(['/', '@']);
        // In nginx, a URL without a port may name an `upstream` block rather than a host.
        let is_upstream =
            || site == Site::File && !text[word.end..].starts_with(':') && names_upstream(text, &host.old);
        match certainty {
            _ if ((names_other_thing || site == Site::OtherName) && !is_url) || is_upstream() => None,
            Certainty::Certain => Some(certainty),
            _ if text[word] != host.old || (is_whole && site == Site::SecretFile) => None,
            _ if is_whole && site == (Site::Argument { announced: true }) => Some(Certainty::Likely),
            _ => Some(certainty),
        }
    }

    /// Warns of each renamed dependency that no setting names. It is probably named in the image, where davit cannot look.
    pub(super) fn finish(self, pod: usize, report: &mut Report) -> Connections {
        let Rewriter { plan, connections } = self;
        for service in plan.services_of(pod).filter(|service| !service.is_singleton()) {
            for (other, edge) in plan.dependencies(service) {
                let is_renamed = !other.identity.name.eq_ignore_ascii_case(other.name());
                if is_renamed && other.pod != pod && !plan.kind(other).ends() && !connections.0.contains_key(&other.id)
                {
                    let message = "this dependency has a new host name, but no setting names it, so the image may still connect to the old name";
                    report.add(
(service.warning(Code::HostInImage, message))
.at(edge.service.span, format!("is now `{}`", other.identity.name))
.help("pass the host in a variable, or give the preview a namespace of its own, where no name changes"),
);
                }
            }
        }
        connections
    }
}

fn check_exposed(reader: &Reader, target: &Service, port: u16, span: Span, report: &mut Report) {
    if !is_headless(target.compose) && !declared_ports(target.compose).any(|declared| declared.number == port) {
        let message =
            format!("service `{}` connects to a port of `{}` that will not answer", reader.service, target.name());
        report.add(
            Diagnostic::warning(Code::PortNotExposed, message)
                .about(reader.service)
                .at(span, "")
                .also(target.get(Key::Expose).key_span, "only these ports answer")
                .help("add the port to `expose`"),
        );
    }
}

fn names_upstream(text: &str, name: &str) -> bool {
    text.match_indices("upstream ").any(|(at, keyword)| {
        text[at + keyword.len()..]
            .trim_start()
            .strip_prefix(name)
            .is_some_and(|rest| rest.trim_start().starts_with('{'))
    })
}

fn message(outcome: Outcome, reader: &Reader, host: &Host) -> Diagnostic {
    match outcome {
        Outcome::Rewritten => Diagnostic::note(Code::HostRewritten, "davit has rewritten host names that changed")
            .help("`--keep-hosts`, or the label `davit.rewriteHosts: \"false\"`, leaves them as they are"),
        Outcome::Left => Diagnostic::warning(Code::HostNotRewritten, "this still holds a host name that has changed")
            .help("a connection to it would fail, or reach another deployment")
            .help("davit rewrites a host name in a URL, in `name:port`, and as the whole value of a `*_HOST` variable"),
        Outcome::OfNoRef => {
            let Host { base, new, .. } = host;
            let message = format!("singleton `{}` connects to `{base}`, not to the preview's `{new}`", reader.service);
            Diagnostic::warning(Code::SingletonDialsRef, message)
                .help("make that service a singleton too, or deploy the project once without a ref")
        }
    }
}
