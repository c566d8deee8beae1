//! k8ify's names. One that Kubernetes would refuse is made legal; no other may differ.

use davit_document::{Code, Diagnostic, Map, Text, text};
use davit_object::marks::{K8IFY_REF, K8IFY_SERVICE, K8IFY_VOLUME};
use davit_object::names::{LABEL_LENGTH, is_dns_label, is_dns_name, is_label_value, legal_name};
use sha2::{Digest, Sha512};

use crate::naming::{Identity, Scheme};

pub(super) struct Names;

impl Scheme for Names {
    fn slug(&self, git_ref: Option<&str>) -> Option<Text> {
        Some(slug(git_ref.unwrap_or_default()))
    }

    fn check_ref(&self, git_ref: &str) -> Option<Diagnostic> {
        let cleaned = clean(git_ref);
        (git_ref.starts_with(|c: char| c.is_ascii_digit()) && cleaned.len() >= 4).then(|| {
            let message =
                format!("k8ify drops the number at the start of a ref, so other refs may also become `{cleaned}`");
            Diagnostic::warning(Code::K8ifyDefect, message).help("put a letter before the ref")
        })
    }

    fn base_name(&self, key: &str) -> Text {
        if is_dns_label(key) { key.into() } else { legal_name(key, LABEL_LENGTH) }
    }

    fn name(&self, key: &str, slug: Option<&Text>) -> Text {
        slug.map_or_else(|| self.base_name(key), |slug| self.base_name(&text!("{key}-{slug}")))
    }

    fn container(&self, service: &Identity) -> Text {
        service.name.clone()
    }

    fn selector(&self, key: &str, slug: Option<&Text>) -> Map {
        self.labels(slug).with(K8IFY_SERVICE, label_value(key))
    }

    fn labels(&self, slug: Option<&Text>) -> Map {
        Map::new().with(K8IFY_REF, slug)
    }

    fn volume(&self, key: &str, plain: Identity) -> Identity {
        let claim = match plain.labels.get(K8IFY_REF) {
            Some(slug) => clean(&text!("{key}-{}", slug.text())),
            None => clean(key),
        };
        Identity {
            base_name: Some(clean(key)).filter(|name| is_dns_label(name)).unwrap_or(plain.base_name),
            name: if is_dns_name(&claim) { claim } else { plain.name },
            labels: plain.labels.with(K8IFY_VOLUME, label_value(key)),
            ..plain
        }
    }
}

fn label_value(text: &str) -> Text {
    if is_label_value(text) { text.into() } else { legal_name(text, LABEL_LENGTH) }
}

/// The suffix that k8ify gives a ref, which is `oasp` for none.
pub fn slug(git_ref: &str) -> Text {
    label_value(&slug_of_length(git_ref, 4))
}

fn clean(text: &str) -> Text {
    // A capital becomes the first character of its lower case, as in Go.
    let lower: String = text.chars().filter_map(|c| c.to_lowercase().next()).collect();
    let words: Vec<&str> = lower.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    words.join("-").trim_start_matches(|c: char| c.is_ascii_digit() || c == '-').into()
}

/// The cleaned text, or `length` characters from its hash if that is shorter.
pub(super) fn slug_of_length(text: &str, length: usize) -> Text {
    let cleaned = clean(text);
    if cleaned.len() >= length {
        return cleaned;
    }
    let mut number = Sha512::digest(text).to_vec();
    let character = |position: usize| {
        let base = if position == 0 { 26 } else { 36 };
        // Long division of the big-endian number, in place.
        let remainder = number.iter_mut().fold(0, |carried: usize, byte| {
            let value = carried * 256 + usize::from(*byte);
            *byte = (value / base) as u8;
            value % base
        });
        char::from(b"abcdefghijklmnopqrstuvwxyz0123456789"[remainder])
    };
    (0..length).map(character).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slugs_are_k8ifys() {
        for (git_ref, expected) in [
            ("", "oasp"),
            ("dev", "kgea"),
            ("DEV", "rpu9"),
            ("qa", "znoj"),
            ("1234", "t2sv"),
            ("1.2.3", "fu41"),
            ("main", "main"),
            ("Feature/ABC_123--x/", "feature-abc-123-x"),
            ("123-fix-login", "fix-login"),
            ("v1.2.3", "v1-2-3"),
            ("fix/größe", "fix-gr-e"),
        ] {
            assert_eq!(slug(git_ref), expected);
        }
        assert_eq!([slug_of_length("foo", 6), slug_of_length("/a", 3)], ["fr54k9", "b38"]);
    }
}
