//! When each piece of work is due. Work that is still wanted after its turn is tried again, ever less often.

use std::collections::HashMap;
use std::hash::Hash;
use std::time::Duration;

use tokio::time::Instant;

const FIRST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);

pub(super) struct Agenda<T> {
    /// When each is due, and the pause after that turn.
    turns: HashMap<T, (Instant, Duration)>,
}

impl<T: Clone + Eq + Hash> Agenda<T> {
    pub(super) fn new() -> Self {
        Agenda { turns: HashMap::new() }
    }

    /// The first `most` of `wanted` that are due at `now`. Each comes with how long it must have been wanted.
    pub(super) fn take_due(&mut self, wanted: Vec<(T, Duration)>, most: usize, now: Instant) -> Vec<T> {
        let (mut known, mut due) = (std::mem::take(&mut self.turns), Vec::new());
        for (work, delay) in wanted {
            let mut turn = known.remove(&work).unwrap_or((now + delay, FIRST_PAUSE.max(delay)));
            if turn.0 <= now && due.len() < most {
                turn = (now + turn.1, (turn.1 * 2).min(LONGEST_PAUSE));
                due.push(work.clone());
            }
            self.turns.insert(work, turn);
        }
        due
    }

    /// Makes the `chosen` work due at once.
    pub(super) fn hurry(&mut self, chosen: impl Fn(&T) -> bool, now: Instant) {
        self.turns.iter_mut().filter(|(work, _)| chosen(work)).for_each(|(_, turn)| turn.0 = now);
    }

    pub(super) fn next_turn(&self) -> Option<Instant> {
        self.turns.values().map(|(due, _)| *due).min()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_waits_for_its_delay_backs_off_and_starts_afresh_once_it_was_done() {
        let (mut agenda, start) = (Agenda::new(), Instant::now());
        let mut is_due = |second: u64, is_wanted: bool| {
            let wanted = is_wanted.then_some(("work", Duration::from_secs(3)));
            !agenda.take_due(wanted.into_iter().collect(), 1, start + Duration::from_secs(second)).is_empty()
        };
        assert_eq!(Vec::from_iter((0..30).filter(|second| is_due(*second, true))), [3, 6, 12, 24]);
        assert_eq!([is_due(30, false), is_due(31, true), is_due(34, true)], [false, false, true]);
    }
}
