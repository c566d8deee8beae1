//! A live row for each service, as Compose shows them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use davit_plan::State;
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

const FRAME: Duration = Duration::from_millis(100);

pub(super) struct Rows(Arc<Mutex<Block>>);

/// The rows that are drawn together.
#[derive(Default)]
struct Block {
    all: MultiProgress,
    /// Each with whether it is in its last state.
    by_service: HashMap<String, (ProgressBar, bool)>,
    width: usize,
}

impl Rows {
    /// None if standard error is no terminal, or one that cannot redraw a line.
    pub(super) fn on_terminal() -> Option<Self> {
        let block = Arc::new(Mutex::new(Some(Block::default()).filter(|block| !block.all.is_hidden())?));
        let watched = Arc::downgrade(&block);
        std::thread::spawn(move || {
            while let Some(block) = watched.upgrade() {
                lock(&block).by_service.values().filter(|(_, is_final)| !is_final).for_each(|(row, _)| row.tick());
                drop(block);
                std::thread::sleep(FRAME);
            }
        });
        Some(Rows(block))
    }

    pub(super) fn show(&self, service: &str, state: State, text: String) {
        let Block { all, by_service, width } = &mut *lock(&self.0);
        if service.len() > *width {
            *width = service.len();
            by_service.iter().for_each(|(name, (row, _))| row.set_prefix(format!("{name:width$}")));
        }
        let new = || (all.add(ProgressBar::new_spinner().with_prefix(format!("{service:width$}"))), false);
        let (row, is_final) = by_service.entry(service.into()).or_insert_with(new);
        *is_final = state.is_final();
        let seconds = format!("{}s", row.elapsed().as_secs());
        let (mark, time) = match state {
            State::Failed => ("{spinner:.red}", seconds.as_str()),
            _ if *is_final => ("{spinner:.green}", seconds.as_str()),
            _ => ("{spinner:.blue}", "{elapsed}"),
        };
        let style = ProgressStyle::with_template(&format!(" {mark} {{prefix}}  {{wide_msg}} {time} "))
            .unwrap_or(ProgressStyle::default_spinner());
        row.set_style(match state {
            State::Failed => style.tick_chars("✘✘"),
            _ if *is_final => style.tick_chars("✔✔"),
            _ => style.tick_chars("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏·"),
        });
        row.set_message(text);
    }

    pub(super) fn suspend(&self, print: impl FnOnce()) {
        lock(&self.0).all.suspend(print);
    }

    /// Leaves the rows on the screen as they are. Further ones start a new block.
    pub(super) fn leave(&self) {
        let block = std::mem::take(&mut *lock(&self.0));
        block.by_service.values().for_each(|(row, _)| row.abandon());
        if !block.by_service.is_empty() {
            crate::terminal::print_to_stderr("\n");
        }
    }
}

impl Drop for Rows {
    fn drop(&mut self) {
        self.leave();
    }
}

fn lock(block: &Mutex<Block>) -> MutexGuard<'_, Block> {
    block.lock().unwrap_or_else(PoisonError::into_inner)
}
