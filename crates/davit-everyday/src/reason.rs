//! Why a pod is not ready, in the words of `up`'s reports.

use davit_cluster::Mirror;
use davit_document::{Code, Diagnostic, Severity};
use davit_object::Object;
use davit_object::kinds::POD;
use davit_plan::health::fullness::tells_of_full_disk;
use davit_plan::health::{Problem, StateIndex, pod_problem};
use davit_plan::objects::secrets::Secrets;
use davit_plan::objects::status::{self, containers, is_ready};
use davit_plan::state::Member;

use crate::Running;

/// A problem on one line.
pub(crate) fn describe(problem: &Problem, secrets: &Secrets) -> String {
    match secrets.quote(&problem.said).join(" ") {
        said if said.is_empty() => problem.summary.clone(),
        said => format!("{}: {said}", problem.summary),
    }
}

impl Running<'_> {
    pub(crate) fn secrets(&self) -> Secrets {
        Secrets::of(self.release.objects.iter().chain(&self.recorded))
    }

    /// Also asks the nodes, and warns of each that is lost and has a pod of these `members`.
    pub(crate) async fn view<'m>(&self, mirror: &'m Mirror, members: &[Member<'_>]) -> StateIndex<'m> {
        let (mut view, pods) = (StateIndex::new(mirror.objects()), Vec::from_iter(mirror.all(POD)));
        view.lost_nodes = self.scope().lost_nodes(pods.iter().copied()).await;
        if view.lost_nodes.0.is_empty()
            && let Some(node) = self.scope().silent_node(pods.iter().copied()).await
        {
            let warning =
                Diagnostic::warning(Code::NodeLost, format!("the node `{node}` does not answer, and it has all pods"));
            self.scope().console.message(
                warning.help("their state may be out of date; if the node is lost, Kubernetes says so within a minute"),
            );
        }
        let own =
            pods.into_iter().filter(|pod| view.lost_nodes.has(pod) && members.iter().any(|member| member.owns(pod)));
        for error in view.lost_nodes.errors(own) {
            self.scope().console.message(error.with_severity(Severity::Warning));
        }
        view
    }

    /// It follows the name of the service whose `container` that is. None if the pod is ready, or has done its work.
    pub(crate) async fn why_not_ready(
        &self,
        pod: &Object,
        container: &str,
        view: &StateIndex<'_>,
        secrets: &Secrets,
    ) -> Option<String> {
        if view.lost_nodes.has(pod) {
            return pod_problem(pod, view).map(|problem| problem.summary);
        } else if is_ready(pod) || pod.is_deleted() || pod.status().get("phase").text() == "Succeeded" {
            return None;
        }
        let last_line = async |container: &str| {
            let log = self.pods().last_lines(pod.name(), container, 1).await.unwrap_or_default();
            secrets.quote(&log).pop().map(|line| format!(": {line}")).unwrap_or_default()
        };
        let is_full =
            async || tells_of_full_disk(&self.pods().last_lines(pod.name(), container, 15).await.unwrap_or_default());
        if let Some(problem) = pod_problem(pod, view) {
            return Some(match problem.container.as_deref().filter(|other| *other != container) {
                Some(other) if problem.exit_code.is_some() => {
                    format!(
                        "waits for the container `{other}`, which {}{}",
                        describe(&problem, secrets),
                        last_line(other).await
                    )
                }
                Some(other) => format!("waits for the container `{other}`, which {}", describe(&problem, secrets)),
                None if problem.exit_code.is_some() && is_full().await => {
                    format!("{}, because a disk is full", describe(&problem, secrets))
                }
                None => describe(&problem, secrets),
            });
        }
        let is_preparing =
            |other: &status::Container| other.runs_once && other.is_running() && other.name() != container;
        if let Some(init) = containers(pod).find(is_preparing) {
            return Some(format!("waits for the container `{}`{}", init.name(), last_line(init.name()).await));
        }
        let said = pod.status().get("message").as_str().or(view.pull_under_way(pod));
        said.map(|said| format!("is not started: {}", secrets.quote(said).join(" ")))
    }
}
