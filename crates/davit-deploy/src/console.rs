//! What a run tells the user, and asks of them.

use davit_document::Diagnostic;
use davit_plan::Event;
use futures::future::LocalBoxFuture;

pub trait Console {
    /// A warning or a note. Errors end the run, and come as its [`Stop`](crate::Stop).
    fn message(&self, message: Diagnostic);

    fn event(&self, event: Event);

    /// Shows `subject` and asks a question about it. False if the answer is no, or nobody is there to give one.
    fn confirm(&self, subject: Diagnostic, question: &'static str) -> LocalBoxFuture<'_, bool>;
}
