//! A Job that saves, lists or restores backups.

use davit_backup::Outcome;
use davit_backup::copy::Exchange;
use davit_document::{Code, Diagnostic, Text};
use davit_object::Object;

use crate::health::Problem;
use crate::objects::secrets::Secrets;
use crate::objects::status::{Container, containers, has_ended};

const DUMP_IT: &str =
    "label its service `davit.backup.dump` and `davit.backup.restore`, with commands that name this database";
const GROW_IT: &str =
    "a restore needs room beside the present data; raise the volume's `davit.size`, and run `davit up`";

#[derive(Clone)]
pub struct BackupJob {
    /// What the user calls the volume or service that it is for.
    pub subject: Text,
    pub work: Work,
    pub job: Object,
    /// It goes with the Job. A Job that saves has none, and stays to show how that has ended.
    pub secret: Option<Object>,
    /// It runs on the node of the helper pods of these claims.
    pub beside: Vec<Text>,
    pub exchange: Option<Exchange>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Work {
    Save,
    List,
    Restore,
    Verify,
    /// It only runs for as long as davit reads from it.
    Read,
    /// As `Restore`, but davit gives it the data.
    Copy,
}

/// What a Job that has succeeded says.
pub struct JobResult {
    pub subject: Text,
    pub outcome: Outcome,
    /// Only of a Job that lists.
    pub log: String,
}

/// The termination messages of a pod: that of the container which has failed, or else all.
pub fn last_words(pod: &Object) -> String {
    let ran_once = || containers(pod).filter(|container| container.runs_once);
    let said = |container: Container| container.last_end().map(|end| format!("{}\n", end.get("message").text()));
    ran_once().find(Container::has_crashed).map_or_else(
        || ran_once().filter_map(said).collect(),
        |failed| {
            let is_killed = failed.last_end().is_some_and(|end| end.get("reason").text() == "OOMKilled");
            let memory = is_killed.then(|| "It has run out of memory. Raise x-davit.backup.memoryLimit.".into());
            said(failed).into_iter().chain(memory).collect()
        },
    )
}

impl BackupJob {
    /// Whether its pod will say no more. The sidecars may still be stopping.
    pub fn is_over(pod: &Object) -> bool {
        has_ended(pod) || Self::has_succeeded(pod) || containers(pod).any(|own| own.runs_once && own.has_crashed())
    }

    pub fn has_succeeded(pod: &Object) -> bool {
        let main = pod.containers().next().map_or("", |container| container.get("name").text());
        containers(pod)
            .any(|container| container.name() == main && container.last_end().is_some() && !container.has_crashed())
    }

    /// Whether a script has failed only since files changed while it read them.
    pub fn may_pass(said: &str) -> bool {
        said.contains("would not be sound") || said.contains("short read")
    }

    /// The container of restic that has started last.
    pub fn working_container(pod: &Object) -> Option<&str> {
        containers(pod)
            .filter(|own| own.is_running() && own.name().starts_with("davit-restic"))
            .last()
            .map(|own| own.name())
    }

    /// `said` is what its containers have said.
    pub fn failure(&self, problem: Option<&Problem>, said: &str, secrets: &Secrets) -> Diagnostic {
        let subject = &self.subject;
        let (code, message, help) = match self.work {
            Work::Save => (
                Code::BackupFailed,
                format!("the backup of `{subject}` has failed"),
                "the earlier backups are as they were",
            ),
            Work::List => (
                Code::BackupFailed,
                "the backups cannot be listed".into(),
                "check `x-davit.backup`, and the variables that it uses",
            ),
            Work::Restore => (
                Code::RestoreFailed,
                format!("the backup of `{subject}` cannot be restored"),
                "no data has been replaced",
            ),
            Work::Verify => (
                Code::RestoreFailed,
                format!("the trial restore of `{subject}` has failed"),
                "only scratch volumes were used",
            ),
            Work::Read => (Code::DataNotCopied, format!("davit cannot read `{subject}`"), "no data has been changed"),
            Work::Copy => (
                Code::DataNotCopied,
                format!("the copy of `{subject}` cannot be loaded"),
                "the same command starts the copy afresh",
            ),
        };
        let of_pod =
            problem.map(|problem| format!("Its pod {}.\n{}\n", problem.summary, problem.said)).unwrap_or_default();
        let further = match self.work {
            Work::Save | Work::Read => said.contains("would not be sound").then_some(DUMP_IT),
            Work::Restore | Work::Copy => said.to_lowercase().contains("no space left").then_some(GROW_IT),
            Work::List | Work::Verify => None,
        };
        Diagnostic::error(code, message)
            .output(secrets.quote(&(of_pod + said)))
            .maybe_help(further.map(String::from))
            .help(help)
    }
}
