//! Runs the pods that copy or move a volume's data. Their names follow from the transfer, so the next run finds one that still works.

use std::time::Duration;

use davit_changes::{Action, Cascade, Phase, Transfer};
use davit_document::{Code, Diagnostic, Map, text};
use davit_object::Object;
use davit_object::kinds::POD;
use davit_object::marks::TRANSFER;
use davit_object::names::short_hash;

use super::Run;
use crate::Stop;

/// After that the pod goes on alone, and the next run waits for it again.
const LIMIT: Duration = Duration::from_secs(24 * 3600);

impl Run<'_> {
    pub(super) async fn check_transfer(&self, transfer: &Transfer) -> Result<(), Stop> {
        self.scope.step(format!("Checking that davit can bring {}", transfer.describe()));
        self.run_pod(transfer, Phase::Check, "no service has been stopped").await
    }

    pub(super) async fn transfer(&self, transfer: &Transfer, phase: Phase) -> Result<(), Stop> {
        let verb = if matches!(transfer.action, Action::Copy { .. }) { "Copying" } else { "Moving" };
        self.scope.step(format!("{verb} {}", transfer.describe()));
        self.run_pod(transfer, phase, "no data is lost, and the same command goes on from here").await
    }

    async fn run_pod(&self, transfer: &Transfer, phase: Phase, after_failure: &str) -> Result<(), Stop> {
        let (pods, description) = (self.executor.usual(POD), transfer.describe());
        let name = text!("davit-{}-{}", if phase == Phase::Check { "check" } else { "copy" }, short_hash(&description));
        let is_of_use =
            |pod: &Object| phase == Phase::Resume && !pod.is_deleted() && pod.status().get("phase").text() != "Failed";
        let pod = match pods.get(&name).await? {
            Some(pod) if is_of_use(&pod) => pod,
            _ => {
                self.executor.delete_pod(&name, Cascade::Foreground).await?;
                let metadata =
                    Map::of("name", &name).with("labels", self.scope.identity.labels(false).with(TRANSFER, "true"));
                let now = self.scope.read_kinds([POD]).await?;
                let spec = |security: Map| {
                    (transfer.pod(&self.plan.helper_image, security.into(), phase))
                        .with("terminationGracePeriodSeconds", 1_i64)
                        .with("affinity", now.affinity_to_users(|claim| claim == transfer.claims()[0]))
                };
                self.executor
                    .create_pod(metadata, transfer.security_contexts().into_iter().map(spec).collect())
                    .await?
                    .0
            }
        };
        let Some(said) = self.executor.await_pod(&pod, LIMIT, |_| false).await? else {
            return self.executor.delete(&pods, &pod, Cascade::Background).await;
        };
        let container = pod.containers().next().map(|container| container.get("name").text()).unwrap_or_default();
        let log = pods.last_lines(&name, container, 20).await.unwrap_or_default();
        self.executor.delete(&pods, &pod, Cascade::Background).await?;
        let error = Diagnostic::error(Code::TransferFailed, format!("davit cannot bring {description}"));
        Err(error.output(self.plan.secrets.quote(&format!("{said}\n{log}"))).help(after_failure).into())
    }
}
