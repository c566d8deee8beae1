//! Finds the words in a text that may be host names.

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Certainty {
    /// The same word, for whatever reason.
    Possible,
    /// Such as the argument of `--host`.
    Likely,
    /// `name:1234`, which may as well be a user and a password.
    WithPort,
    /// The host of a URL, or `name:port` where an address is expected or the service is known to have that port.
    Certain,
}

/// How far around a word to look, so that a file of one long line takes linear time.
const CONTEXT: usize = 512;
/// Their URLs name a bucket, a path or an image.
const HOSTLESS_SCHEMES: [&str; 7] = ["sqlite://", "s3://", "s3a://", "gs://", "file://", "unix://", "docker://"];

const ADDRESS_ENDINGS: [&str; 25] = [
    "addr",
    "address",
    "addresses",
    "addrs",
    "backend",
    "bind",
    "broker",
    "brokers",
    "connect",
    "endpoint",
    "endpoints",
    "hostname",
    "hosts",
    "join",
    "listen",
    "nodes",
    "peers",
    "seeds",
    "server",
    "servers",
    "service",
    "targets",
    "upstream",
    "uri",
    "url",
];
const ADDRESS_WORDS: [&str; 15] = [
    "-h",
    "curl",
    "fastcgi_pass",
    "grpc_pass",
    "nc",
    "nslookup",
    "php_fastcgi",
    "ping",
    "proxy_pass",
    "reverse_proxy",
    "tcp",
    "uwsgi_pass",
    "wait-for",
    "wait-for-it",
    "wget",
];

/// What works only under Docker, and what to do in its place.
const DOCKER_ADDRESSES: [(&str, &str); 4] = [
    ("host.docker.internal", FOR_THE_HOST),
    ("gateway.docker.internal", FOR_THE_HOST),
    ("host.containers.internal", FOR_THE_HOST),
    (
        "127.0.0.11",
        "the cluster's name server is in `/etc/resolv.conf`; a program that does not read the search domains there needs full names such as `web.NAMESPACE.svc.cluster.local`",
    ),
];
const FOR_THE_HOST: &str =
    "make what runs on your machine a service of the project, or give an address that the cluster can reach";

/// The address, if `word` is one that exists only under Docker, and the advice for it.
pub(crate) fn docker_address(word: &str) -> Option<(&'static str, &'static str)> {
    DOCKER_ADDRESSES.into_iter().find(|(address, _)| *address == word)
}

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_' | b'.') || !byte.is_ascii()
}

/// Each whole word of `text`.
pub(crate) fn words(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut at = 0;
    text.as_bytes().split(|byte| !is_name_byte(*byte)).filter_map(move |word| {
        let range = at..at + word.len();
        at = range.end + 1;
        (!word.is_empty()).then_some(range)
    })
}

/// How surely the word at `range` is a host; `None` if it surely is something else.
pub(crate) fn judge(text: &str, range: Range<usize>, is_known_port: impl Fn(u16) -> bool) -> Option<Certainty> {
    let before = &text[text.ceil_char_boundary(range.start.saturating_sub(CONTEXT))..range.start];
    let after = &text[range.end..text.floor_char_boundary(range.end + CONTEXT)];
    let ends_authority = |c: char| c.is_whitespace() || "/?#\"'".contains(c);
    let is_scheme = after.starts_with("://") || after.starts_with('+');
    let is_user = after.split(|c| ends_authority(c) || ",;".contains(c)).next().is_some_and(|rest| rest.contains('@'));
    let is_variable = before.ends_with('$') || before.ends_with("${");
    if is_scheme || is_user || is_variable {
        return None;
    }
    let authority = before.rsplit(ends_authority).next().unwrap_or_default();
    let url_start = &before[..before.len() - authority.len()];
    if url_start.ends_with("//")
        && !url_start.ends_with("///")
        && (authority.is_empty() || authority.ends_with(['@', ',']))
    {
        let is_hostless = HOSTLESS_SCHEMES.iter().any(|scheme| url_start.ends_with(scheme));
        return Some(if is_hostless { Certainty::Possible } else { Certainty::Certain });
    }
    let lead_in = before.trim_end_matches([' ', '=', ':', '"', '\'']);
    let option = lead_in.rsplit(' ').next().filter(|_| lead_in.len() < before.len()).unwrap_or_default();
    if before.ends_with('/') || announces_user(option) {
        return None;
    }
    match port(after) {
        Some(port) if is_known_port(port) => Some(Certainty::Certain),
        // A low number is more often an image's tag, as in `redis:7`.
        Some(80..) => Some(if expects_address(before) { Certainty::Certain } else { Certainty::WithPort }),
        _ => Some(if announces_host(option) || after.starts_with(":$") {
            Certainty::Likely
        } else {
            Certainty::Possible
        }),
    }
}

/// Whether, of the words before it on its line, the last one that says anything announces a host.
fn expects_address(before: &str) -> bool {
    let line = before.rsplit('\n').next().unwrap_or_default();
    let says = |word: &str| announces_host(word) || announces_user(word) || word == "-u" || is_credential(word);
    words(line).map(|word| &line[word]).filter(|word| says(word)).last().is_some_and(announces_host)
}

/// Whether a host tends to follow this program, option, key or variable.
pub(crate) fn announces_host(word: &str) -> bool {
    let word = word.rsplit('/').next().unwrap_or(word).to_ascii_lowercase();
    let last = word.rsplit(['_', '-', '.']).next().unwrap_or_default();
    word.ends_with("host") || ADDRESS_ENDINGS.contains(&last) || ADDRESS_WORDS.contains(&word.trim_end_matches(".sh"))
}

/// Whether a variable or key of this name holds something other than a host, unless in a URL.
pub(crate) fn is_credential(name: &str) -> bool {
    const WORDS: [&str; 7] = ["pass", "secret", "token", "_key", "user", "login", "credential"];
    let name = name.to_ascii_lowercase();
    WORDS.iter().any(|word| name.contains(word)) || name.ends_with("auth")
}

pub(crate) fn announces_user(word: &str) -> bool {
    matches!(word, "chown" | "-R" | "-U" | "--user" | "--username" | "gosu" | "su-exec")
}

/// `db`, if the word at `range` is `db.` in an address, or `db.NAMESPACE.svc`.
pub(crate) fn in_full(text: &str, range: Range<usize>) -> Option<&str> {
    let (name, domain) = text[range.clone()].split_once('.')?;
    let is_absolute = domain.is_empty() && text[range.end..].starts_with([':', '/']);
    (is_absolute || domain.split('.').nth(1) == Some("svc")).then_some(name)
}

/// The number in `:5432`.
pub(crate) fn port(after: &str) -> Option<u16> {
    let rest = after.strip_prefix(':')?;
    words(rest).next().filter(|word| word.start == 0).and_then(|word| rest[word].parse().ok())
}

#[cfg(test)]
mod tests {
    use super::Certainty::*;
    use super::*;

    #[test]
    fn a_word_is_judged_by_its_surroundings() {
        for (text, expected) in [
            ("db://db:db@db:5432/db", vec![None, None, None, Some(Certain), None]),
            ("db+driver://db", vec![None, Some(Certain)]),
            ("mongodb://a:1,db/x", vec![Some(Certain)]),
            ("u:p@tcp(db:3306)/x", vec![Some(Certain)]),
            ("server db:8000; # é", vec![Some(Certain)]),
            ("db:25 db:7 db:8.0 db:80-alpine", vec![Some(Certain), Some(Possible), Some(Possible), Some(Possible)]),
            ("psql -h db --host=db db:$PORT -d db", vec![Some(Likely), Some(Likely), Some(Likely), Some(Possible)]),
            ("/var/db/x $db ${db} sqlite:///db team/db:1000 -U db; chown db:1000", vec![None; 7]),
            ("db:1234", vec![Some(WithPort)]),
            ("curl -u db:1234 db:25; password: db:1234", vec![Some(WithPort), Some(Certain), Some(WithPort)]),
            ("  targets: [db:9100, db:9200]", vec![Some(Certain); 2]),
            ("s3://db/key", vec![Some(Possible)]),
            ("db.example.com my-db db_1 édb", vec![]),
        ] {
            let found = words(text).filter(|word| &text[word.clone()] == "db");
            assert_eq!(found.map(|word| judge(text, word, |port| port == 25)).collect::<Vec<_>>(), expected, "{text}");
        }
    }
}
