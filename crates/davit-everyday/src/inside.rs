//! Runs a script that only looks, in each container of some services.

use std::collections::BTreeSet;
use std::time::Duration;

use davit_cluster::Output;
use davit_document::{Code, Diagnostic, quoted_list};
use davit_object::Object;
use davit_object::kinds::POD;
use davit_plan::state::{Member, Members};
use davit_volume::Script;
use futures::{StreamExt, stream};
use tokio::time::timeout;

use crate::Running;

const PATIENCE: Duration = Duration::from_secs(20);
/// Each has a connection of its own, and macOS allows a program 256.
const AT_ONCE: usize = 100;

/// A container that runs.
#[derive(Clone, Copy)]
pub(crate) struct Replica<'a> {
    pub(crate) member: &'a Member<'a>,
    /// Counted from 1.
    pub(crate) number: usize,
    pub(crate) pod: &'a Object,
}

impl Running<'_> {
    /// Those that run. It says which should run and do not, since a crashing service is the one that users look for.
    pub(crate) fn replicas<'a>(&self, members: &'a Members<'a>) -> Vec<Replica<'a>> {
        let of_member = |member: &'a Member<'a>| {
            let pods = member.replicas(members.state.all(POD)).into_iter();
            pods.map(move |(number, pod)| Replica { member, number, pod })
        };
        let (running, others): (Vec<_>, Vec<_>) =
            members.list.iter().flat_map(of_member).partition(|own| own.member.runs_in(own.pod));
        let missing = others.iter().filter(|own| !own.member.is_job() && !own.pod.is_deleted());
        let services = quoted_list(BTreeSet::from_iter(missing.map(|own| &own.member.name)));
        if !services.is_empty() {
            let note = Diagnostic::note(Code::NotMeasured, format!("a container of {services} is not running now"));
            self.scope().console.message(note.help("`davit ps` says why"));
        }
        running
    }

    /// What the script prints in each. For those in which it cannot run, it warns that davit cannot show the `subject`.
    pub(crate) async fn look_inside(&self, replicas: &[Replica<'_>], text: &str, subject: &str) -> Vec<Option<String>> {
        let ask = async |Replica { member, pod, .. }: &Replica<'_>| {
            let mut printed = Vec::new();
            let take = async |output| {
                if let Output::Standard(bytes) = output {
                    printed.extend(bytes);
                }
                Ok(())
            };
            let script = Script { pod: pod.name(), container: &member.container, start: &[], text, arguments: &[] };
            match timeout(PATIENCE, script.run(&self.pods(), None, take)).await {
                Ok(Ok(Some(0))) => Ok(String::from_utf8_lossy(&printed).into_owned()),
                Ok(Ok(_)) => Err("the image lacks `sh` or its usual tools"),
                Ok(Err(error)) if error.has_status(403) => {
                    Err("you may not run programs in containers; that takes the role `edit`")
                }
                _ => Err("the container does not answer"),
            }
        };
        let answers: Vec<_> = stream::iter(replicas).map(ask).buffered(AT_ONCE).collect().await;
        let failures =
            replicas.iter().zip(&answers).filter_map(|(own, answer)| Some((*answer.as_ref().err()?, &own.member.name)));
        let mut failures = Vec::from_iter(failures);
        failures.sort();
        failures.dedup();
        for alike in failures.chunk_by(|one, other| one.0 == other.0) {
            let services = quoted_list(alike.iter().map(|(_, service)| service));
            let message = format!("davit cannot show {subject} of {services}, since {}", alike[0].0);
            self.scope().console.message(Diagnostic::warning(Code::NotMeasured, message));
        }
        answers.into_iter().map(Result::ok).collect()
    }
}
