//! Tells the console how far a copy has come.

use std::cell::Cell;
use std::time::Duration;

use davit_document::Text;
use davit_plan::Event;
use tokio::time::Instant;

use crate::Console;

const EVERY: Duration = Duration::from_millis(250);

pub(super) struct Progress<'a> {
    console: &'a dyn Console,
    name: Text,
    bytes: Cell<u64>,
    pub(super) total: Cell<Option<u64>>,
    shown: Cell<Instant>,
}

impl<'a> Progress<'a> {
    pub(super) fn new(console: &'a dyn Console, name: &str, total: Option<u64>) -> Self {
        Progress { console, name: name.into(), bytes: 0.into(), total: total.into(), shown: Instant::now().into() }
    }

    /// Returns the sum so far.
    pub(super) fn add(&self, bytes: usize) -> u64 {
        self.bytes.update(|sum| sum + bytes as u64);
        if self.shown.get().elapsed() > EVERY {
            self.shown.set(Instant::now());
            self.show(false);
        }
        self.bytes.get()
    }

    pub(super) fn show(&self, is_done: bool) {
        let bytes = self.bytes.get();
        let total = self.total.get().filter(|_| !is_done).map(|total| total.max(bytes));
        self.console.event(Event::Progress { name: self.name.clone(), bytes, total, is_done });
    }
}
