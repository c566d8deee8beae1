//! `restart`, `stop` and `start`.

use std::collections::BTreeMap;
use std::time::Duration;

use davit_changes::Cascade;
use davit_document::{Code, Diagnostic, Map, Node};
use davit_object::Object;
use davit_object::kinds::{CRON_JOB, JOB, POD};
use davit_object::marks::{K8IFY_REF, REF};
use jiff::Timestamp;

use super::Running;
use super::members::{Member, Members, not_running};
use crate::deployed::{self, selects};
use crate::health::{has_ended, is_ready_when_running, is_stuck};
use crate::identity::Ownership;
use crate::rollout::Waves;
use crate::scale::{self, Cause};
use crate::{Stop, namespace, steps};

/// `up` leaves this mark alone, whoever has set it.
const RESTARTED_AT: &str = "kubectl.kubernetes.io/restartedAt";

impl Running<'_> {
    /// `grace` takes the place of each service's own time to stop, in seconds.
    pub fn stop(&self, named: &[String], grace: Option<u32>) -> Result<(), Stop> {
        self.in_turn(async {
            let members = self.members(named).await?;
            let mut workloads = self.changeable(&members.list, named)?;
            workloads.retain(|workload| !has_ended(workload));
            Waves::new(self.scope(), &self.release, workloads)?.stop(Cause::User, grace).await
        })
    }

    /// Also starts what they depend on. A Job that has ended runs again only if it is named.
    pub fn start(&self, named: &[String], limit: Option<Duration>) -> Result<(), Stop> {
        let start = async {
            let members = self.members(&[""; 0]).await?;
            let chosen =
                if named.is_empty() { members.list.iter().collect() } else { members.with_dependencies(named) };
            let is_due =
                |member: &&Member| scale::is_marked(&member.workload) || named.contains(&member.name.to_string());
            self.begin(self.changeable(chosen.into_iter().filter(is_due), named)?, false).await
        };
        let late =
            || Diagnostic::error(Code::WaitTimeout, "the services are not ready in time").help("`davit ps` says why");
        self.in_turn(async { tokio::time::timeout(limit.unwrap_or(Duration::MAX), start).await.map_err(|_| late())? })
    }

    /// With `with_dependents`, also those whose `depends_on` has `restart: true`.
    pub fn restart(&self, named: &[String], with_dependents: bool, grace: Option<u32>) -> Result<(), Stop> {
        self.in_turn(async {
            let members = self.members(&[""; 0]).await?;
            let chosen = to_restart(&members, named, with_dependents);
            let workloads = self.changeable(chosen, named)?;
            if grace.is_none() {
                return self.begin(workloads, true).await;
            }
            self.scope().needs_clean_up.set(true);
            let running = workloads.iter().copied().filter(|workload| !workload.is(JOB));
            Waves::new(self.scope(), &self.release, running)?.stop(Cause::Pause, grace).await?;
            let stopped = self.all_members().await?;
            let is_chosen = |workload: &&Object| workloads.iter().any(|own| own.id() == workload.id());
            self.begin(stopped.deployed.workloads.iter().filter(is_chosen).collect(), true).await
        })
    }

    fn in_turn(&self, work: impl Future<Output = Result<(), Stop>>) -> Result<(), Stop> {
        self.block_on(async {
            match namespace::exists(self.scope()).await? {
                true => self.scope().in_turn(work).await,
                false => Err(deployed::Deployed::not_running(self.scope()).into()),
            }
        })
    }

    /// Whether all refs share it, and this command is for one of them.
    pub(super) fn is_shared(&self, workload: &Object) -> bool {
        self.scope().identity.slug.is_some() && workload.label(REF).or(workload.label(K8IFY_REF)).is_none()
    }

    /// The workloads of these members, each once. It fails for a `named` one that cannot be changed.
    fn changeable<'m>(
        &self,
        members: impl IntoIterator<Item = &'m Member<'m>>,
        named: &[String],
    ) -> Result<Vec<&'m Object>, Stop> {
        let mut workloads = BTreeMap::new();
        for member in members {
            let (Member { name, workload, .. }, is_named) = (member, named.iter().any(|name| member.name == name));
            match (member.is_deployed(), self.is_shared(workload)) {
                (true, false) => drop(workloads.insert(workload.name(), workload)),
                (true, true) if is_named => {
                    let error = Diagnostic::error(
                        Code::ObjectInTheWay,
                        format!("service `{name}` is a singleton, which a ref never changes"),
                    );
                    return Err(error.help("run the command without `--ref`").into());
                }
                _ if is_named => return Err(not_running(name).into()),
                _ => {}
            }
        }
        for workload in workloads.values() {
            if let Ownership::Managed(program) = self.scope().identity.ownership(workload) {
                let message = format!("{program} manages {}, and may undo this", workload.id());
                self.scope().console.message(Diagnostic::note(Code::ManagedElsewhere, message));
            }
        }
        Ok(workloads.into_values().collect())
    }

    /// Starts each in its turn, and waits until it is ready.
    pub(super) async fn begin(&self, workloads: Vec<&Object>, restarts: bool) -> Result<(), Stop> {
        let begin = async |workload: &Object| match workload.is(JOB) {
            _ if scale::is_marked(workload) => Ok(scale::start(self.scope(), workload, true).await?),
            true if restarts || has_ended(workload) => self.run_again(workload).await,
            _ if restarts => self.replace_pods(workload).await,
            _ => Ok(workload.clone()),
        };
        Waves::new(self.scope(), &self.release, workloads)?.start(begin).await
    }

    /// As its update strategy says. Returns the workload as it is then.
    pub(super) async fn replace_pods(&self, workload: &Object) -> Result<Object, Stop> {
        let Some(kind) = workload.known_kind().filter(|kind| *kind != CRON_JOB) else { return Ok(workload.clone()) };
        let metadata = Map::of("annotations", Map::of(RESTARTED_AT, Timestamp::now().to_string()));
        let changes = Map::of("spec", Map::of("template", Map::of("metadata", metadata)));
        let pods = deployed::list(self.scope(), [POD]).await?;
        let patched = self.scope().api.of(kind, self.scope().namespace()).patch(workload.name(), changes).await?;
        // Kubernetes would not replace these by itself.
        let is_manual = workload.spec().dig(&["updateStrategy", "type"]).text() == "OnDelete";
        for pod in pods.iter().filter(|pod| selects(workload, pod) && (is_manual || is_stuck(pod))) {
            self.pods().delete(pod.name(), Some(pod.metadata("uid"))).await?;
        }
        Ok(patched.unwrap_or_else(|| workload.clone()))
    }

    async fn run_again(&self, job: &Object) -> Result<Object, Stop> {
        let mut body = job.body.clone();
        body.remove("status");
        body.branch("spec").remove("selector");
        body.branch("metadata").as_map_mut().into_iter().for_each(|metadata| {
            metadata.retain(|key, _| ["name", "namespace", "labels", "annotations"].contains(&key));
        });
        for path in [&["metadata", "labels"][..], &["spec", "template", "metadata", "labels"]] {
            let labels = body.dig_mut(path).and_then(Node::as_map_mut);
            labels.into_iter().for_each(|labels| labels.retain(|key, _| !key.ends_with("controller-uid")));
        }
        let jobs = self.scope().api.of(JOB, self.scope().namespace());
        steps::delete(&jobs, job, Cascade::Foreground).await?;
        Ok(jobs.apply(&Object::from(body)).await?)
    }
}

/// A Job that is to run to its end is restarted only if it is named.
fn to_restart<'m>(members: &'m Members<'m>, named: &[String], with_dependents: bool) -> Vec<&'m Member<'m>> {
    let mut names = Vec::from_iter(named.iter().map(String::as_str));
    let lasts = |member: &&Member| {
        !member.is_job() || (is_ready_when_running(&member.workload) && !has_ended(&member.workload))
    };
    let follows = |member: &Member, names: &[&str]| {
        let mut edges = member.service.iter().flat_map(|service| &service.dependencies);
        named.is_empty()
            || (with_dependents && edges.any(|edge| edge.restarts && names.contains(&edge.service.as_str())))
    };
    while let Some(next) = members
        .list
        .iter()
        .filter(lasts)
        .find(|member| !names.contains(&member.name.as_str()) && follows(member, &names))
    {
        names.push(&next.name);
    }
    members.list.iter().filter(|member| names.contains(&member.name.as_str())).collect()
}
