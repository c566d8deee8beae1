//! `0`, `2-5`, `-5` and `5-` or `5-max`: the pods that an annotation is for.

use std::cmp::Reverse;
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Qualifier {
    first: u32,
    last: u32,
}

impl Qualifier {
    pub(super) const ALL: Qualifier = Qualifier { first: 0, last: u32::MAX };

    pub fn parse(text: &str) -> Result<Self, String> {
        let number = |digits: &str| digits.parse().ok().filter(|_| !digits.starts_with('+'));
        let bounds = match text.split_once('-') {
            None => number(text).zip(number(text)),
            Some(("", last)) => Some(0).zip(number(last)),
            Some((first, "" | "max")) => number(first).zip(Some(u32::MAX)),
            Some((first, last)) => number(first).zip(number(last)),
        };
        match bounds {
            Some((first, last)) if first <= last => Ok(Qualifier { first, last }),
            Some((first, last)) => Err(format!("the range `{text}` is reversed; write `{last}-{first}`")),
            None => Err(format!("`{text}` is not an ordinal or a range of them, such as `0`, `2-5`, `-5` or `5-max`")),
        }
    }

    pub(super) fn contains(self, ordinal: u32) -> bool {
        (self.first..=self.last).contains(&ordinal)
    }

    pub(super) fn meets(self, ordinals: &std::ops::Range<u32>) -> bool {
        self.first < ordinals.end && ordinals.start <= self.last
    }

    /// Sorts the widest first, and of two that are as wide the lower one.
    pub(super) fn turn(self) -> impl Ord {
        (Reverse(self.last - self.first), self.first)
    }

    /// Its first and last pod, and the one after it.
    pub(super) fn borders(self) -> impl Iterator<Item = u32> {
        let end = self.last.checked_add(1).into_iter().flat_map(move |after| [self.last, after]);
        [self.first].into_iter().chain(end)
    }
}

/// As the end of an annotation's key.
impl fmt::Display for Qualifier {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match (self.first, self.last) {
            (0, u32::MAX) => Ok(()),
            (first, u32::MAX) => write!(formatter, "_{first}-max"),
            (first, last) if first == last => write!(formatter, "_{first}"),
            (first, last) => write!(formatter, "_{first}-{last}"),
        }
    }
}
