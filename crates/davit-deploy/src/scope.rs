//! What each part of a run has.

use davit_cluster::Api;
use davit_document::{Code, Diagnostic};
use davit_plan::{Event, Identity};

use crate::Console;

pub struct Scope<'a> {
    pub api: Api,
    pub identity: Identity,
    pub console: &'a dyn Console,
}

impl Scope<'_> {
    pub fn namespace(&self) -> &str {
        &self.identity.namespace
    }

    pub fn step(&self, text: impl Into<String>) {
        self.console.event(Event::Step(text.into()));
    }

    pub(crate) fn show_warnings(&self) {
        for text in self.api.take_warnings() {
            self.console.message(Diagnostic::warning(Code::ServerWarning, format!("the API server warns: {text}")));
        }
    }
}
