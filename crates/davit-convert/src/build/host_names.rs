//! Rewrites host names that had to change, where that is unambiguous, and warns of the rest.

use std::collections::BTreeMap;
use std::ops::Range;

use davit_document::{Diagnostic, Node, Span};

use super::Builder;
use super::network::{declared_ports, is_headless};
use crate::host_text::{self, Certainty};
use crate::plan::{Host, Member};

/// A variable with one of these in its name holds a host only in a URL.
const NO_HOSTS: [&str; 11] =
    ["PASS", "SECRET", "TOKEN", "_KEY", "_USER", "IMAGE", "_TYPE", "DRIVER", "DIALECT", "ADAPTER", "VENDOR"];
/// Unless its name ends in one of these words, as `TOKEN_ADDR` does.
const ADDRESSES: [&str; 10] =
    ["ADDR", "ADDRESS", "ENDPOINT", "HOST", "HOSTS", "SERVER", "SERVERS", "SERVICE", "URI", "URL"];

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
    pub(super) singleton: bool,
    pub(super) rewrites: bool,
    /// Its `extra_hosts`, which go before DNS.
    pub(super) pinned: &'a Node,
}

impl<'a> From<&Member<'a>> for Reader<'a> {
    fn from(member: &Member<'a>) -> Self {
        let rewrites = member.labels.flag("rewriteHosts") != Some(false);
        Reader {
            service: member.key(),
            singleton: member.identity.singleton,
            rewrites,
            pinned: member.get("extra_hosts"),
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

impl<'p> Builder<'p> {
    /// `text` with the cluster's host names, if any differ. `name` says in a message what the text is.
    pub(super) fn translate(
        &mut self,
        reader: &Reader,
        text: &str,
        site: Site,
        name: &str,
        span: Span,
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
                self.check_exposed(reader, &plan.members[host.member], port, span);
            }
            self.draft.dial(host.member, certainty);
            let new = if reader.singleton { &host.base } else { &host.new };
            if reader.singleton && host.base != host.new && certainty > Certainty::Possible {
                outcomes.insert((Outcome::OfNoRef, &host.old), new);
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
                outcomes.insert((Outcome::Rewritten, &host.old), new);
            } else if certainty >= plan.style.reports_hosts_from {
                outcomes.insert((Outcome::Left, &host.old), new);
            }
        }
        for ((outcome, old), new) in outcomes {
            // Even one word of a secret is too much for a message.
            let change =
                if site == Site::SecretFile { "a service's name".into() } else { format!("`{old}`, now `{new}`") };
            let subject = if site == Site::Variable { format!("`{name}`") } else { name.into() };
            self.report.add(message(outcome).at(span, format!("{subject} holds {change}")).about(reader.service));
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

    fn check_exposed(&mut self, reader: &Reader, target: &Member, port: u16, span: Span) {
        if !is_headless(target) && !declared_ports(target).any(|declared| declared.number == port) {
            let warning =
                Diagnostic::warning("port-not-exposed", "this dials a port that will not answer").about(reader.service);
            let warning = warning
                .at(span, "")
                .also(target.get("expose").key_span, format!("`{}` answers on these alone", target.key()));
            self.report.add(warning.help("add the port to `expose`"));
        }
    }

    fn certainty(&self, host: &Host, text: &str, word: Range<usize>, site: Site, name: &str) -> Option<Certainty> {
        let is_whole = word.len() == text.trim().len();
        let variable = if site == Site::Variable { name.to_ascii_uppercase() } else { String::new() };
        if is_whole && (variable.ends_with("HOST") || variable.ends_with("_HOSTNAME")) {
            return Some(Certainty::Certain);
        }
        let declared = self.plan.members[host.member].service;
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

    /// A dependency that no setting names is probably named in the image, where davit cannot look.
    pub(super) fn warn_of_unseen_names(&mut self, pod: usize) {
        let plan = self.plan;
        for member in plan.members_of(pod).filter(|member| !member.identity.singleton) {
            for (other, edge) in plan.dependencies(member) {
                let is_renamed = !other.identity.name.eq_ignore_ascii_case(other.key());
                if is_renamed
                    && other.pod != pod
                    && !plan.pods[other.pod].kind.ends()
                    && !self.draft.dialled.contains_key(&other.id)
                {
                    self.report.add(
                        (member.warning(
                            "host-in-image",
                            "no setting names this dependency, so the image may still dial its old name",
                        ))
                        .at(edge.service.span, format!("is now `{}`", other.identity.name))
                        .help("pass the host in a variable; for a preview, a namespace of its own needs no new names"),
                    );
                }
            }
        }
    }
}

impl super::Draft {
    pub(super) fn dial(&mut self, member: usize, certainty: Certainty) {
        let known = self.dialled.entry(member).or_insert(certainty);
        *known = certainty.max(*known);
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

fn message(outcome: Outcome) -> Diagnostic {
    match outcome {
        Outcome::Rewritten => Diagnostic::note("host-rewritten", "a changed host name was rewritten")
            .help("`--keep-hosts`, or the label `davit.rewriteHosts: \"false\"`, leaves them as they are"),
        Outcome::Left => Diagnostic::warning("host-not-rewritten", "this still holds a host name that has changed")
            .help("if it is dialled, it reaches nothing or another deployment: write it as a URL, as `name:port`, or as the whole of a `*_HOST` variable"),
        Outcome::OfNoRef => Diagnostic::warning("singleton-dials-ref", "a singleton dials the copy of a service that has no ref")
            .help("make that service a singleton too, or deploy the project once without a ref"),
    }
}
