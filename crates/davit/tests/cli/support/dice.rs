//! Random choices that a seed repeats.

use std::ops::Range;

pub struct Dice(u64);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Dice(seed)
    }

    /// `DAVIT_SEEDS`, as `FIRST..END`, or else `usual`.
    pub fn seeds(usual: Range<u64>) -> Range<u64> {
        let Ok(given) = std::env::var("DAVIT_SEEDS") else { return usual };
        let (first, end) = given.split_once("..").expect("DAVIT_SEEDS is FIRST..END");
        first.parse().unwrap()..end.parse().unwrap()
    }

    /// Below `sides`.
    pub fn roll(&mut self, sides: usize) -> usize {
        self.0 += 1 << 32;
        usize::from_str_radix(&davit_object::names::short_hash(self.0.to_be_bytes()), 16).unwrap() % sides
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.roll(choices.len())]
    }
}
