//! Rewrites host names that had to change, where that is unambiguous, and warns of the rest.

use std::collections::{BTreeMap, BTreeSet};

use davit_compose::Key;
use davit_document::{Code, Diagnostic, Located, Node, Report, Span, Text};

use super::connections::Connections;
use super::mentions::{Site, host_at};
use crate::host_text::{self, Certainty, announces_host, announces_user};
use crate::labels::ServiceLabel as Label;
use crate::plan::{Host, Plan, Service};
use crate::ports::{declared_ports, is_headless};

/// Rewrites the texts of one pod, and notes what they connect to.
pub(super) struct Rewriter<'p> {
    plan: &'p Plan<'p>,
    pub(super) connections: Connections,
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
        let mut names_program = true;
        let translate = |word: &'w Located<Text>| {
            // As in `bundle exec rails serve`, up to the first option or program that takes a host.
            names_program &= previous.is_none_or(|before| !before.starts_with('-') && !announces_host(before));
            let names_program = names_program && !word.value.contains([':', '/', '=', ' ', '.']);
            let site = match previous.replace(&word.value) {
                None => Site::OtherName,
                Some(option) if announces_user(option) => Site::OtherName,
                Some(_) if names_program => Site::OtherName,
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
        let (mut outcomes, mut docker_addresses) = (BTreeMap::new(), BTreeSet::new());
        for word in host_text::words(text) {
            if !reader.pinned.get(&text[word.clone()]).is_null() {
                continue;
            }
            docker_addresses.extend(host_text::docker_address(&text[word.clone()]));
            let Some((host, certainty)) = host_at(plan, text, word.clone(), site, name) else { continue };
            if !reader.pinned.get(&host.old).is_null()
                || (certainty == Certainty::Possible && is_subcommand(plan, reader, &host, site))
            {
                continue;
            }
            if let Some(port) = host_text::port(&text[word.end..]).filter(|_| certainty >= Certainty::WithPort) {
                check_exposed(reader, &plan.services[host.service], port, span, report);
                self.connections.ports.entry((host.service, port)).or_insert(span);
            }
            let new = if reader.is_singleton { &host.base } else { &host.new };
            let rewrites = certainty == Certainty::Certain
                && reader.rewrites
                && plan.settings.rewrite_hosts.unwrap_or(plan.style.rewrites_hosts);
            self.connections.add(host.service, new, certainty);
            let mut note = |outcome| outcomes.insert((outcome, host.old.clone()), (host.clone(), new.clone()));
            if reader.is_singleton && host.base != host.new && certainty > Certainty::Possible {
                note(Outcome::OfNoRef);
            }
            if new.eq_ignore_ascii_case(&host.old) {
                continue;
            } else if rewrites {
                translated += &text[copied..word.start];
                translated += new;
                copied = word.end;
                note(Outcome::Rewritten);
            } else if certainty >= plan.style.reports_hosts_from {
                note(Outcome::Left);
            }
        }
        let subject = if site == Site::Variable { format!("`{name}`") } else { name.into() };
        for (address, help) in docker_addresses.into_iter().filter(|_| plan.style.has_docker_defaults) {
            let warning = Diagnostic::warning(Code::DockerOnlyAddress, format!("`{address}` exists only under Docker"));
            report.add(warning.at(span, format!("{subject} holds it")).help(help).about(reader.service));
        }
        for ((outcome, old), (host, new)) in outcomes {
            // Even one word of a secret is too much for a message.
            let change =
                if site == Site::SecretFile { "a service's name".into() } else { format!("`{old}`, now `{new}`") };
            report.add(
                message(outcome, reader, &host).at(span, format!("{subject} holds {change}")).about(reader.service),
            );
        }
        (copied > 0).then(|| translated + &text[copied..])
    }

    /// Warns of each renamed dependency that no setting names. It is probably named in the image, where davit cannot look.
    pub(super) fn finish(self, pod: usize, report: &mut Report) -> Connections {
        let Rewriter { plan, connections } = self;
        for service in plan.services_of(pod).filter(|service| !service.is_singleton()) {
            for (other, edge) in plan.dependencies(service) {
                let is_renamed = !other.identity.name.eq_ignore_ascii_case(other.name());
                let is_in_hosts_file = plan.decisions.old_names.contains(&(service.name().into(), other.name().into()));
                if is_renamed
                    && !is_in_hosts_file
                    && other.pod != pod
                    && !plan.kind(other).ends()
                    && !connections.mentions(other.id)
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

/// Whether a bare word in a command, as in `manage.py migrate`, only happens to be a service's name too.
fn is_subcommand(plan: &Plan, reader: &Reader, host: &Host, site: Site) -> bool {
    let target = &plan.services[host.service];
    let depends_on_it = |own: &Service| plan.dependencies(own).any(|(other, _)| other.id == target.id);
    let may_be_reached = target.looks_like_server() || plan.service(reader.service).is_some_and(depends_on_it);
    matches!(site, Site::Argument { .. })
        && (target.name() == reader.service || plan.kind(target).ends() || !may_be_reached)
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

fn message(outcome: Outcome, reader: &Reader, host: &Host) -> Diagnostic {
    match outcome {
        Outcome::Rewritten => Diagnostic::note(Code::HostRewritten, "davit has rewritten host names that changed")
            .help("`--keep-hosts`, or the label `davit.rewriteHosts: \"false\"`, leaves them as they are"),
        Outcome::Left => Diagnostic::warning(Code::HostNotRewritten, "this still holds a host name that has changed")
            .help("a connection to it would fail, or reach another deployment")
            .help("davit rewrites a host name in a URL, in a `*_HOST` variable, and before a port that the service lists under `ports` or `expose`"),
        Outcome::OfNoRef => {
            let Host { base, new, .. } = host;
            let message = format!("singleton `{}` connects to `{base}`, not to the preview's `{new}`", reader.service);
            Diagnostic::warning(Code::SingletonDialsRef, message)
                .help("make that service a singleton too, or deploy the project once without a ref")
        }
    }
}
