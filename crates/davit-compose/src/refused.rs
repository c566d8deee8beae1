//! The places of values that have had their error, so that their absence does not cause a second one.

use std::collections::BTreeSet;

use davit_document::{Node, Span, Tag};

#[derive(Default)]
pub(crate) struct Refused(BTreeSet<Span>);

impl Refused {
    pub(crate) fn note(&mut self, span: Span) {
        self.0.insert(span);
    }

    /// Makes the value count as reset, so that the rest can still be checked.
    pub(crate) fn discard(&mut self, node: &mut Node) {
        self.note(node.span);
        node.tag = Some(Tag::Reset);
    }

    pub(crate) fn any_in(&self, span: Span) -> bool {
        let point = |at: usize| Span::new(span.file, at..at);
        self.0.range(point(span.range().start)..point(span.range().end)).next().is_some()
    }
}
