//! "Did you mean" among names that the user chose, of which there may be thousands.

use davit_document::{Map, did_you_mean};

/// Names compared for one project. Later errors come without a suggestion.
const COMPARISONS: usize = 100_000;

#[derive(Default)]
pub(crate) struct Suggester {
    compared: usize,
}

impl Suggester {
    pub(crate) fn among_keys(&mut self, word: &str, map: &Map) -> Option<String> {
        if self.compared > COMPARISONS {
            return None;
        }
        self.compared += map.len();
        did_you_mean(word, map.iter().map(|(name, _)| name))
    }
}
