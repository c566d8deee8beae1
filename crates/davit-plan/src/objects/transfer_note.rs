//! How far a copy or a move of a claim's data has come. Later versions of davit must read it.

use davit_document::{Text, text};
use davit_object::Object;
use davit_object::marks::TRANSFER;

/// The value of [`TRANSFER`] on a claim: `copy` or `move`, `started` or `done`, and a hash of how it is to be mounted.
pub(crate) struct TransferNote<'a> {
    pub(crate) is_move: bool,
    pub(crate) is_done: bool,
    pub(crate) layout: &'a str,
}

impl<'a> TransferNote<'a> {
    pub(crate) fn on(claim: &'a Object) -> Option<Self> {
        let mut words = claim.annotation(TRANSFER)?.split(' ');
        Some(TransferNote { is_move: words.next()? == "move", is_done: words.next()? == "done", layout: words.next()? })
    }

    pub(crate) fn to_text(&self) -> Text {
        text!(
            "{} {} {}",
            if self.is_move { "move" } else { "copy" },
            if self.is_done { "done" } else { "started" },
            self.layout
        )
    }
}
