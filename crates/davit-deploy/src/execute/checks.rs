//! The operations that only find something out.

use std::ops::ControlFlow::{Break, Continue};
use std::time::Duration;

use davit_changes::Cascade;
use davit_document::{Code, Diagnostic, Map, Node, Severity, quoted_list};
use davit_object::kinds::{EVENT, PERSISTENT_VOLUME, PERSISTENT_VOLUME_CLAIM, POD};
use davit_object::marks::TRANSFER;
use davit_object::{Object, ObjectId};
use davit_plan::Event;
use davit_plan::health::StateIndex;
use davit_plan::health::addresses::{Finding, Survey};
use davit_plan::objects::size::{self, Growth};
use davit_plan::operation::{Disk, Trial};
use jiff::Timestamp;
use tokio::time::Instant;

use super::Run;
use crate::Stop;
use crate::addresses::look_up;
use crate::wait::poll;

const PULLING: Duration = Duration::from_secs(1800);
const GROWING: Duration = Duration::from_secs(120);
const ACCEPTING: Duration = Duration::from_secs(15);
/// A controller reports neither its new endpoints nor its new certificates. Traefik takes two seconds for them.
const RELOADING: Duration = Duration::from_secs(3);
const ORDERING: Duration = Duration::from_secs(120);

impl Run<'_> {
    pub(super) async fn try_out(&self, trial: &Trial) -> Result<(), Stop> {
        let (executor, name) =
            (self.executor, trial.services.first().map_or(trial.workload.name(), |service| &service.name));
        self.scope.step(match trial.images.is_empty() {
            true => format!("Finding a node for {name}"),
            false => format!(
                "Pulling {} for {name}",
                quoted_list(trial.images.iter().filter_map(|image| image.split('@').next())).replace('`', "")
            ),
        });
        executor.delete_pod(&trial.name, Cascade::Foreground).await?;
        executor.trial_pods.borrow_mut().push(trial.name.clone());
        let metadata =
            Map::of("name", &trial.name).with("labels", self.scope.identity.labels(false).with(TRANSFER, "true"));
        let pod = match executor.try_pod(&metadata, &trial.pod_spec()).await {
            // The real pod has passed the gate, so the namespace only has no room for a further one, or wants more of it.
            Err(error) if [400, 403, 422].into_iter().any(|status| error.has_status(status)) => {
                self.scope
                    .step(format!("Skipping this check, since the namespace does not allow its trial pod: {error}"));
                return Ok(());
            }
            created => created?,
        };
        let problem = executor
            .await_problem(&pod, PULLING, &self.plan.rollout.missing_images, |pod| trial.has_passed(pod))
            .await?;
        executor.delete(&executor.usual(POD), &pod, Cascade::Background).await?;
        executor.trial_pods.borrow_mut().retain(|name| *name != trial.name);
        let Some(problem) = problem else { return Ok(()) };
        let mut trial = trial.clone();
        for disk in &mut trial.disks {
            disk.place = self.place_of(disk).await.or(disk.place.take());
        }
        Err(trial.failure(&problem, &self.plan.secrets).into())
    }

    /// None unless the user may read PersistentVolumes.
    async fn place_of(&self, disk: &Disk) -> Option<String> {
        let claim = self.executor.usual(PERSISTENT_VOLUME_CLAIM).get(&disk.claim).await.ok()??;
        let volume =
            self.scope.api.of(PERSISTENT_VOLUME, "").get(claim.spec().get("volumeName").as_str()?).await.ok()??;
        let terms = volume.spec().dig(&["nodeAffinity", "required", "nodeSelectorTerms"]).items();
        let rule = terms.first()?.get("matchExpressions").items().first()?;
        let values = Vec::from_iter(rule.get("values").items().iter().map(Node::text)).join(" or ");
        Some(format!("on nodes with {}={values}", rule.get("key").text()))
    }

    pub(super) async fn check_growth(&self, name: &str, waits: bool) -> Result<(), Stop> {
        let claims = self.executor.usual(PERSISTENT_VOLUME_CLAIM);
        let look = async || {
            let Some(claim) = claims.get(name).await? else { return Ok(Break(None)) };
            let has = claim.status().dig(&["capacity", "storage"]).text();
            let message = format!("the PVC `{name}` asks for {}, but still has {has}", size::text(size::of(&claim)));
            let warning = Diagnostic::warning(Code::VolumeNotGrown, message);
            let warning = match size::growth(&claim) {
                Growth::Done => return Ok(Break(None)),
                Growth::Failed(said) => {
                    let error = warning.with_severity(Severity::Error).output([said.into()]);
                    return Err(error.help("the release runs. Give the volume a new name as well; davit then copies the data to a new disk").into());
                }
                Growth::AwaitsNode => {
                    warning.help("its file system grows when a pod next mounts it, so run `davit restart`")
                }
                Growth::Pending => warning
                    .output(self.last_warning(&claim).await)
                    .help("the storage may still be at work; the next `davit up` looks again"),
            };
            Ok(if waits { Continue(warning) } else { Break(Some(warning)) })
        };
        self.warn_of(poll(GROWING, look).await)
    }

    pub(super) async fn check_addresses(&self, routes: &[ObjectId], waits: bool, asks_dns: bool) -> Result<(), Stop> {
        let (start, mut resolved, mut has_said) = (Instant::now(), Default::default(), false);
        let look = async || {
            let survey = self.scope.survey(|route| routes.contains(&route.id())).await?;
            let mut survey = Survey { resolved: std::mem::take(&mut resolved), ..survey };
            if asks_dns {
                look_up(&mut survey).await;
            }
            let (addresses, findings) = survey.judge(Timestamp::now());
            resolved = survey.resolved;
            let patience = |code| if code == Code::RouteNotAccepted { ACCEPTING } else { ORDERING };
            let open =
                findings.iter().find(|own| waits && own.may_pass && start.elapsed() < patience(own.warning.code));
            let Some(Finding { warning, .. }) = open else { return Ok(Break((addresses, findings))) };
            if warning.code == Code::NoCertificate && !std::mem::replace(&mut has_said, true) {
                self.scope.step("Waiting for the certificates");
            }
            Ok(Continue(warning.clone()))
        };
        let (addresses, findings) = poll(2 * ORDERING, look).await?;
        if waits && addresses.iter().any(|address| address.flaw.is_none()) {
            tokio::time::sleep(RELOADING).await;
        }
        findings.into_iter().for_each(|finding| self.scope.console.message(finding.warning));
        for address in addresses {
            self.scope.console.event(Event::Address {
                url: address.url(),
                flaw: address.flaw,
                service: address.service,
            });
        }
        Ok(())
    }

    /// A wait that ends with a warning is no failure.
    fn warn_of(&self, outcome: Result<Option<Diagnostic>, Stop>) -> Result<(), Stop> {
        let warnings = match outcome {
            Err(Stop::Failed(all)) if all.iter().all(|message| message.severity == Severity::Warning) => all,
            outcome => Vec::from_iter(outcome?),
        };
        warnings.into_iter().for_each(|warning| self.scope.console.message(warning));
        Ok(())
    }

    async fn last_warning(&self, object: &Object) -> Option<String> {
        let events = self.scope.read_kinds([EVENT]).await.ok()?;
        let warnings = StateIndex::new(events.all(EVENT).filter(|event| event.body.get("type").text() == "Warning"));
        warnings.events(object).next().map(|(_, said)| said.into())
    }
}
