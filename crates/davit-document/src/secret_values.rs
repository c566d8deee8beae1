//! The values that are known to be secret, and the variables through which each has passed.
//!
//! A value that could not be there by chance is known wherever it turns up. One such as `postgres` is known only where the
//! file names a variable that carries it, or else an image's name would count too.

use std::ops::Range;
use std::sync::OnceLock;

use aho_corasick::{AhoCorasick, MatchKind};
use foldhash::{HashMap, HashSet};

use crate::telltale::{is_password, password_in};
use crate::{Node, Text, text};

const MASK: &str = "****";
/// A long value is searched for by its start.
const PATTERN_BYTES: usize = 64;

#[derive(Default)]
pub struct SecretValues {
    /// Each value, or a telling piece of one, with the names that hold it.
    holders: HashMap<Text, Vec<Text>>,
    /// For each variable, those whose values were made from it.
    flows: HashMap<Text, Vec<Text>>,
    finder: OnceLock<Option<Finder>>,
}

struct Finder {
    /// The values by their starts.
    starts: AhoCorasick,
    values: Vec<Vec<Text>>,
    /// For each value, the names that hold it or were made from one that does.
    carriers: HashMap<Text, HashSet<Text>>,
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

fn is_distinctive(value: &str) -> bool {
    let is_mixed =
        value.contains(char::is_alphabetic) && value.contains(|c: char| !c.is_alphabetic() && !"-_.".contains(c));
    value.len() >= 16 || (value.len() >= 8 && is_mixed)
}

impl SecretValues {
    /// `name` is what a message may call it.
    pub fn mark(&mut self, name: &str, value: &str) {
        let value = value.trim();
        // A command is split into words, and its `$` are doubled.
        let pieces =
            value.split([' ', '\t', '"', '\'', '\\', '$']).filter(|piece| piece.len() >= 4 && !value.contains('\n'));
        for pattern in
            pieces.max_by_key(|piece| piece.len()).into_iter().chain([value]).filter(|pattern| !pattern.is_empty())
        {
            let names = self.holders.entry(pattern.into()).or_default();
            if !names.iter().any(|known| known == name) {
                names.push(name.into());
                self.finder.take();
            }
        }
    }

    /// Marks the value if its name says that it is a password, or the password in it if it is a URL.
    pub fn note(&mut self, name: &str, value: &str) {
        match password_in(value) {
            Some(password) => self.mark(name, password),
            None if is_password(name, value) => {
                self.mark(name, value);
                // As it stands in an env file, which a service may mount.
                if !is_distinctive(value) {
                    self.mark(name, &text!("{name}={value}"));
                }
            }
            None => {}
        }
    }

    /// The value of `name` has been made from what is `written`.
    pub fn note_flow(&mut self, name: &str, written: &str) {
        for source in words(written).filter(|_| written.contains('$')) {
            self.flows.entry(source.into()).or_default().push(name.into());
            self.finder.take();
        }
    }

    fn finder(&self) -> Option<&Finder> {
        let build = || {
            let mut by_start = HashMap::<&[u8], Vec<Text>>::default();
            self.holders.keys().for_each(|value| {
                by_start.entry(&value.as_bytes()[..value.len().min(PATTERN_BYTES)]).or_default().push(value.clone())
            });
            let (starts, values): (Vec<_>, Vec<_>) = by_start.into_iter().unzip();
            let starts = AhoCorasick::builder()
                .match_kind(MatchKind::Standard)
                .build(starts)
                .ok()
                .filter(|_| !values.is_empty())?;
            Some(Finder {
                starts,
                values,
                carriers: self.holders.iter().map(|(value, names)| (value.clone(), self.made_from(names))).collect(),
            })
        };
        self.finder.get_or_init(build).as_ref()
    }

    fn made_from(&self, names: &[Text]) -> HashSet<Text> {
        let (mut found, mut waiting) = (HashSet::default(), Vec::from_iter(names));
        while let Some(name) = waiting.pop() {
            if found.insert(name.clone()) {
                waiting.extend(self.flows.get(name).into_iter().flatten());
            }
        }
        found
    }

    /// Each secret value in `text`, with its name. `written` is what the file has in the place that `text` comes from.
    pub fn find<'s>(&'s self, text: &'s str, written: &'s str) -> impl Iterator<Item = (Range<usize>, &'s str)> {
        self.finder().into_iter().flat_map(move |finder| {
            let candidates = finder.starts.find_overlapping_iter(text);
            let candidates =
                candidates.flat_map(|hit| finder.values[hit.pattern()].iter().map(move |value| (hit.start(), value)));
            // A name without a `$` may only have been copied, as into a path.
            let is_carried = move |value: &Text| {
                let mut names = words(written).filter(|word| written.contains('$') || !text.contains(word));
                names.any(|word| word != value && finder.carriers[value].contains(word))
            };
            candidates
                .filter(move |(start, value)| {
                    text.as_bytes()[*start..].starts_with(value.as_bytes())
                        && (is_distinctive(value) || is_carried(value))
                })
                .map(|(start, value)| (start..start + value.len(), self.holders[value][0].as_str()))
        })
    }

    /// `text` without what [`SecretValues::find`] finds in it.
    pub fn mask(&self, text: &str, written: &str) -> String {
        let mut ranges = Vec::from_iter(self.find(text, written).map(|(range, _)| range));
        ranges.sort_by_key(|range| range.start);
        let (mut masked, mut end) = (String::new(), 0);
        for range in ranges {
            if range.start >= end {
                masked.extend([&text[end..range.start], MASK]);
            }
            end = end.max(range.end);
        }
        masked + &text[end..]
    }
}

impl crate::Sources {
    /// Notes each value of a tree such as `stash`, under the name of its key.
    pub fn note_secrets_in(&mut self, tree: &Node) {
        for (key, node) in tree.entries() {
            let written = Text::from(if node.as_map().is_none() { self.written(node.span) } else { "" });
            node.as_str().map(Text::from).or(node.as_int().map(|number| text!("{number}"))).into_iter().for_each(
                |value| {
                    // That only says where the value is.
                    if !value.contains("$(") {
                        self.secrets.note(key, &value);
                    }
                },
            );
            self.secrets.note_flow(key, &written);
            self.note_secrets_in(node);
        }
        tree.items().iter().for_each(|item| self.note_secrets_in(item));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_common_word_counts_only_where_a_variable_has_carried_it() {
        let mut secrets = SecretValues::default();
        [
            ("DB_PASSWORD", "postgres"),
            ("DB_USER", "postgres"),
            ("API_TOKEN", "s3cr3t $value"),
            ("EMPTY_PASSWORD", "yes"),
        ]
        .into_iter()
        .for_each(|(name, value)| secrets.note(name, value));
        secrets.note_flow("LOGIN", "${DB_USER}:${DB_PASSWORD}");
        secrets.note_flow("ARGUMENT", "--login=$LOGIN");
        for (text, written, expected) in [
            ("postgres:15", "postgres:$TAG", "postgres:15"),
            ("-U postgres", "-U ${DB_USER}", "-U postgres"),
            ("--login=a:postgres", "$ARGUMENT", "--login=a:****"),
            ("DB_PASSWORD=postgres\n", "./.env", "****\n"),
            ("x s3cr3t $value yes", "", "x **** yes"),
            ("/postgres/DB_PASSWORD", "DB_PASSWORD", "/postgres/DB_PASSWORD"),
            ("s3cr3t", "${API_TOKEN}", "****"),
        ] {
            assert_eq!(secrets.mask(text, written), expected);
        }
    }
}
