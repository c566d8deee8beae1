//! Finds the words in a text that may be host names.

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Certainty {
    /// The same word, for whatever reason.
    Possible,
    /// Such as the argument of `--host`.
    Likely,
    /// The host of a URL, or `name:port`.
    Certain,
}

/// How far around a word to look, so that a file of one long line takes linear time.
const CONTEXT: usize = 512;
/// Their URLs name a bucket, a path or an image.
const HOSTLESS_SCHEMES: [&str; 7] = ["sqlite://", "s3://", "s3a://", "gs://", "file://", "unix://", "docker://"];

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
    // A low number is more often an image's tag, as in `redis:7`.
    if port(after).is_some_and(|port| port >= 80 || is_known_port(port)) {
        return Some(Certainty::Certain);
    }
    Some(if announces_host(option) || after.starts_with(":$") { Certainty::Likely } else { Certainty::Possible })
}

/// Whether a host tends to follow this option or key.
pub(crate) fn announces_host(word: &str) -> bool {
    word == "-h" || word.to_ascii_lowercase().ends_with("host")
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
            ("s3://db/key", vec![Some(Possible)]),
            ("db.example.com my-db db_1 édb", vec![]),
        ] {
            let found = words(text).filter(|word| &text[word.clone()] == "db");
            assert_eq!(found.map(|word| judge(text, word, |port| port == 25)).collect::<Vec<_>>(), expected, "{text}");
        }
    }
}
