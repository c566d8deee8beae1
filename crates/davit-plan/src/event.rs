//! What a run tells the user.

use davit_document::Text;

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// Where the run takes place. It comes before any other.
    Target { context: Option<String>, server: String, namespace: Text },
    /// Something that is done for the whole application, such as copying a volume.
    Step(String),
    /// `detail` says what it waits for, or what is wrong so far.
    Service { name: Text, state: State, detail: String },
    /// How much of a volume or path has been copied. `total` is an estimate.
    Progress { name: Text, bytes: u64, total: Option<u64>, is_done: bool },
    /// Where a service is reached from outside. `flaw` says why that does not work yet.
    Address { service: Text, url: Text, flaw: Option<&'static str> },
    /// The run has ended well.
    Done { summary: String, revision: Option<u32> },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    /// For its dependencies.
    Waiting,
    Starting,
    /// Nothing waits for it to be ready.
    Applied,
    Running,
    /// It runs, and its health check passes.
    Healthy,
    Completed,
    /// A CronJob.
    Scheduled,
    /// A Job in a rollback.
    Skipped,
    Failed,
    Stopping,
    Stopped,
    Removed,
}

impl State {
    pub fn is_final(self) -> bool {
        !matches!(self, State::Waiting | State::Starting | State::Stopping)
    }
}
