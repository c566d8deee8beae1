//! Decides whether a word in a setting is the host name of a service.

use std::ops::Range;

use crate::host_text::{self, Certainty, announces_host, is_credential};
use crate::plan::{Host, Plan, Spelling};

/// Like a credential, a variable with one of these in its name holds a host only in a URL.
const OTHER_THINGS: [&str; 6] = ["IMAGE", "_TYPE", "DRIVER", "DIALECT", "ADAPTER", "VENDOR"];

/// Where a text stands.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Site {
    Variable,
    /// A word of a command line that names a program or a user.
    OtherName,
    /// `announced` if the word before it takes a host.
    Argument {
        announced: bool,
    },
    File,
    SecretFile,
}

/// `name` is that of the variable, if the text is the value of one.
pub(super) fn host_at(
    plan: &Plan,
    text: &str,
    word: Range<usize>,
    site: Site,
    name: &str,
) -> Option<(Host, Certainty)> {
    let Some(host) = plan.hosts.find(&text[word.clone()]) else {
        return Some((plan.hosts.find(host_text::in_full(text, word)?)?, Certainty::Likely));
    };
    let certainty = certainty(plan, &host, text, word.clone(), site, name)?;
    let is_web_address = ["http://", "https://"].iter().any(|scheme| text[..word.start].ends_with(scheme));
    let has_port = host_text::port(&text[word.end..]).is_some();
    let certainty = match (host.spelling, certainty) {
        (Spelling::Internal | Spelling::Tasks, Certainty::WithPort) => Certainty::Certain,
        (Spelling::Tasks | Spelling::Public, Certainty::Possible) => return None,
        (Spelling::Public, Certainty::Certain) if is_web_address || !has_port => Certainty::Likely,
        _ => certainty,
    };
    Some((host, certainty))
}

fn certainty(plan: &Plan, host: &Host, text: &str, word: Range<usize>, site: Site, name: &str) -> Option<Certainty> {
    let is_whole = word.len() == text.trim().len();
    let variable = if site == Site::Variable { name.to_ascii_uppercase() } else { String::new() };
    if is_whole && (variable.ends_with("HOST") || variable.ends_with("_HOSTNAME")) {
        return Some(Certainty::Certain);
    }
    let certainty = host_text::judge(text, word.clone(), |port| plan.services[host.service].is_known_for_port(port))?;
    let is_announced = announces_host(&variable) || site == (Site::Argument { announced: true });
    let names_other_thing =
        !is_announced && (is_credential(&variable) || OTHER_THINGS.iter().any(|word| variable.contains(word)));
    let is_url = text[..word.start].ends_with(['/', '@']);
    // In nginx, a URL without a port may name an `upstream` block rather than a host.
    let is_upstream = || site == Site::File && !text[word.end..].starts_with(':') && names_upstream(text, &host.old);
    match certainty {
        _ if ((names_other_thing || site == Site::OtherName) && !is_url) || is_upstream() => None,
        Certainty::WithPort if is_announced => Some(Certainty::Certain),
        Certainty::Certain | Certainty::WithPort => Some(certainty),
        _ if text[word] != host.old || (is_whole && site == Site::SecretFile) => None,
        _ if is_whole && is_announced && !variable.ends_with("SERVICE") => Some(Certainty::Likely),
        _ => Some(certainty),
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
