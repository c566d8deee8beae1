//! Which tags have moved, and which newer versions there are.

use davit_document::{Code, Diagnostic, Text};

use crate::resolve::{ask_each, fix};

/// An image that is in use.
pub struct Pinned {
    pub name: Text,
    pub services: Vec<Text>,
    /// None if nothing has pinned it yet.
    pub digest: Option<Text>,
}

pub struct Comparison {
    /// What its tag stands for now.
    pub digest: Text,
    pub has_moved: bool,
    /// The newest that differs in the last number, then the newest that differs in the one before, and so on.
    pub newer: Vec<Text>,
}

/// A tag such as `v1.27-alpine`.
struct Version<'a> {
    /// The text before and after the numbers.
    form: (&'a str, &'a str),
    numbers: Vec<u64>,
}

pub fn compare(
    images: &[Pinned],
    mirror: Option<&str>,
    progress: &(dyn Fn(&str) + Sync),
) -> Vec<Result<Comparison, Diagnostic>> {
    let names = Vec::from_iter(images.iter().map(|image| image.name.split('@').next().unwrap_or_default()));
    let outcomes = ask_each(&names, mirror, progress, |position, repository, reference| {
        let tag = reference.tag().unwrap_or("latest");
        let (digest, pinned) = (repository.digest(tag)?, images[position].digest.as_ref());
        let tags = if Version::of(tag).is_some() { repository.tags()? } else { Vec::new() };
        Ok(Comparison { has_moved: pinned.is_some_and(|pinned| *pinned != digest), digest, newer: newer(tag, &tags) })
    });
    let failure = |name: &str, error| {
        let message = format!("cannot look up the image `{name}`: {error}");
        Diagnostic::error(Code::ImageUnknown, message).maybe_help(fix(&error).map(String::from))
    };
    let mut compared = Vec::new();
    for (name, outcome) in names.into_iter().zip(outcomes) {
        compared.push(outcome.map_err(|error| failure(name, error)));
    }
    compared
}

impl<'a> Version<'a> {
    fn of(tag: &'a str) -> Option<Self> {
        let (before, rest) = tag.split_at(tag.find(|c: char| c.is_ascii_digit())?);
        let numbers = rest.split(|c: char| !c.is_ascii_digit() && c != '.').next()?.trim_end_matches('.');
        let form = (before, &rest[numbers.len()..]);
        Some(Version { form, numbers: numbers.split('.').map(|number| number.parse().ok()).collect::<Option<_>>()? })
    }
}

fn newer(tag: &str, tags: &[Text]) -> Vec<Text> {
    let Some(own) = Version::of(tag) else { return Vec::new() };
    // `20260102` is a date, and no version that follows `15`.
    let is_alike = |other: &Version| {
        other.form == own.form && other.numbers.len() == own.numbers.len() && other.numbers[0] / 100 <= own.numbers[0]
    };
    let alike = Vec::from_iter(tags.iter().filter_map(|tag| Some((Version::of(tag).filter(is_alike)?.numbers, tag))));
    let newest = |place: usize| {
        let differs_there =
            |numbers: &[u64]| numbers[..place] == own.numbers[..place] && numbers[place] > own.numbers[place];
        alike.iter().filter(|(numbers, _)| differs_there(numbers)).max().map(|(_, tag)| (*tag).clone())
    };
    (0..own.numbers.len()).rev().filter_map(newest).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_versions_of_the_same_form_are_newer() {
        let tags = "latest 15 16 17 20260102 18beta1 1.9 1.27 1.28 1.28.1 1.29-alpine 1.100-alpine 2.0-alpine 2.0-rc1 v1.2.10 v1.3.0 v3.0.0";
        let tags = Vec::from_iter(tags.split(' ').map(Text::from));
        for (tag, right) in [
            ("15", "17"),
            ("17", ""),
            ("1.27", "1.28"),
            ("1.27-alpine", "1.100-alpine 2.0-alpine"),
            ("v1.2.9", "v1.2.10 v1.3.0 v3.0.0"),
            ("20250101", "20260102"),
            ("latest", ""),
        ] {
            assert_eq!(newer(tag, &tags).join(" "), right, "{tag}");
        }
    }
}
