//! The one naming function. Stored data hangs on its results, so they never change.

use davit_document::{Text, text};
use sha2::{Digest, Sha256};

/// The longest name of a Service, container or pod volume, and the longest label value.
pub const LABEL_LENGTH: usize = 63;
/// The longest name of a StatefulSet or CronJob, whose controllers add eleven characters.
pub const NAME_LENGTH: usize = 52;
const SLUG_LENGTH: usize = 30;
const HASH_LENGTH: usize = 8;

/// A name that every kind accepts: a DNS label that starts with a letter, of at most `limit` characters.
pub fn legal_name(text: &str, limit: usize) -> Text {
    if text.len() <= limit && is_dns_part(text) && !text.starts_with(|first: char| first.is_ascii_digit()) {
        return text.into();
    }
    let mut name = clean(text);
    if !name.starts_with(|first: char| first.is_ascii_lowercase()) {
        name = if name.is_empty() { text!("x-{}", short_hash(text)) } else { text!("x-{name}") };
    }
    if name.len() > limit { with_hash(&name, text, limit) } else { name }
}

/// The suffix for a ref. One that had to be altered gets a hash, so that `fix/a` and `fix_a` stay apart.
pub fn slug(git_ref: &str) -> Text {
    let cleaned = clean(git_ref);
    if cleaned == git_ref && cleaned.len() <= SLUG_LENGTH { cleaned } else { with_hash(&cleaned, git_ref, SLUG_LENGTH) }
}

/// The name of a project or an environment as the value of a label.
pub fn label_value(name: &str) -> Text {
    if is_label_value(name) { name.into() } else { slug(name) }
}

pub fn short_hash(bytes: impl AsRef<[u8]>) -> Text {
    hex(&Sha256::digest(bytes)[..HASH_LENGTH / 2])
}

pub fn hex(bytes: &[u8]) -> Text {
    let digit = |value: u8| char::from(b"0123456789abcdef"[usize::from(value)]);
    bytes.iter().flat_map(|byte| [digit(byte >> 4), digit(byte & 15)]).collect()
}

fn clean(text: &str) -> Text {
    let legal = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' };
    text.trim_matches(|c: char| !c.is_ascii_alphanumeric()).chars().map(legal).collect()
}

fn with_hash(cleaned: &str, original: &str, limit: usize) -> Text {
    match cleaned[..cleaned.len().min(limit - HASH_LENGTH - 1)].trim_end_matches('-') {
        "" => short_hash(original),
        start => text!("{start}-{}", short_hash(original)),
    }
}

/// A namespace or a pod's host name.
pub fn is_dns_label(text: &str) -> bool {
    text.len() <= LABEL_LENGTH && is_dns_part(text)
}

/// The name of most kinds, or a host.
pub fn is_dns_name(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(is_dns_part)
}

fn is_dns_part(text: &str) -> bool {
    let is_legal = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
    !text.is_empty() && text.bytes().all(is_legal) && !text.starts_with('-') && !text.ends_with('-')
}

pub fn is_label_value(text: &str) -> bool {
    text.is_empty() || (text.len() <= LABEL_LENGTH && is_word(text))
}

/// The key of a label or an annotation.
pub fn is_metadata_key(text: &str) -> bool {
    let (prefix, name) = text.split_once('/').unwrap_or(("x", text));
    is_dns_name(prefix) && !name.is_empty() && is_label_value(name)
}

/// Refuses only what no registry could take, such as a name whose tag was an empty variable.
pub fn is_image(text: &str) -> bool {
    let is_end = |c: char| !":@/".contains(c);
    text.starts_with(is_end) && text.ends_with(is_end) && !text.contains(char::is_whitespace)
}

/// Whether a name says which registry it is in. Docker takes any other to be on Docker Hub.
pub fn names_registry(image: &str) -> bool {
    image.split_once('/').is_some_and(|(first, _)| first.contains(['.', ':']) || first == "localhost")
}

/// With the registry that Docker takes for granted: `docker.io/library/nginx` for `nginx`.
pub fn qualified_image(image: &str) -> Text {
    match image.split_once('/') {
        None => text!("docker.io/library/{image}"),
        Some(_) if names_registry(image) => image.into(),
        Some(_) => text!("docker.io/{image}"),
    }
}

/// `postgres` for `example.com/team/postgres:17`.
pub fn image_program(image: &str) -> &str {
    image.rsplit('/').next().and_then(|name| name.split([':', '@']).next()).unwrap_or_default()
}

/// A key in a ConfigMap or a Secret.
pub fn is_data_key(text: &str) -> bool {
    (1..=253).contains(&text.len())
        && text != "."
        && !text.starts_with("..")
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_' | b'.'))
}

/// `text` if it can be a key in a ConfigMap or a Secret, else a key that stands for it alone.
pub fn data_key(text: &str) -> Text {
    if is_data_key(text) { text.into() } else { with_hash(&clean(text), text, 253) }
}

/// What a variable can take from its pod, besides a label or an annotation.
pub const POD_FIELDS: [&str; 9] = [
    "metadata.name",
    "metadata.namespace",
    "metadata.uid",
    "spec.nodeName",
    "spec.serviceAccountName",
    "status.hostIP",
    "status.hostIPs",
    "status.podIP",
    "status.podIPs",
];

pub fn is_pod_field(path: &str) -> bool {
    let key = ["metadata.labels['", "metadata.annotations['"]
        .into_iter()
        .find_map(|start| path.strip_prefix(start)?.strip_suffix("']"));
    POD_FIELDS.contains(&path) || key.is_some_and(is_metadata_key)
}

fn is_word(text: &str) -> bool {
    let is_end = |c: char| c.is_ascii_alphanumeric();
    text.starts_with(is_end) && text.ends_with(is_end) && text.chars().all(|c| is_end(c) || "-_.".contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    // The hashes are the start of `printf %s TEXT | sha256sum`.
    #[test]
    fn names_never_change() {
        for (text, name) in [("web", "web"), ("My_DB.1", "my-db-1"), ("_a__b_", "a--b"), ("1panel", "x-1panel")] {
            assert_eq!(legal_name(text, 52), name);
        }
        assert_eq!(legal_name("___", 52), "x-bda25155");
        assert_eq!(legal_name("a_very_long_service_name", 20), "a-very-long-82d45e61");
    }

    #[test]
    fn slugs_never_change() {
        for (git_ref, expected) in [
            ("pr-12", "pr-12"),
            ("12", "12"),
            ("fix/a", "fix-a-bd4be54f"),
            ("fix_a", "fix-a-12085015"),
            ("日本", "cf2abf0c"),
            ("feature-with-a-name-that-goes-on", "feature-with-a-name-t-ce694649"),
        ] {
            assert_eq!(slug(git_ref), expected);
        }
    }
}
