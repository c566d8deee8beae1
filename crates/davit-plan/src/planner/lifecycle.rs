//! `stop`, `start` and `restart`.

use std::collections::BTreeMap;
use std::time::Duration;

use davit_changes::Cascade;
use davit_document::{Code, Diagnostic, Map, Node, quoted_list};
use davit_object::kinds::{CRON_JOB, JOB, POD};
use davit_object::marks::{PAUSED, STOPPED};
use davit_object::{Object, Release, dependencies_first};

use super::bound_files::with_todays_files;
use super::pausing::{after_killed_run, starting, stopping};
use crate::objects::identity::Ownership;
use crate::objects::scale::{self, Cause};
use crate::objects::secrets::Secrets;
use crate::objects::status::{has_ended, is_ready, is_ready_when_running, is_stuck, selects};
use crate::operation::{Apply, Question};
use crate::state::{Member, Members, service_not_running};
use crate::{ClusterState, Identity, Operation, Plan, Refused};

/// What each of these commands starts from.
pub struct Running<'a> {
    pub identity: &'a Identity,
    pub release: &'a Release,
    /// All of them.
    pub members: &'a Members<'a>,
    pub helper_image: &'a str,
}

impl<'a> Running<'a> {
    /// `grace` takes the place of each service's own time to stop, in seconds.
    pub fn stop(&self, named: &[String], grace: Option<u32>) -> Result<Plan, Refused> {
        let chosen = self.members.list.iter().filter(|member| self.is_meant(member, named));
        let chosen = Vec::from_iter(chosen);
        let (mut plan, mut workloads) = self.begin(chosen.iter().copied(), named)?;
        plan.questions.extend(self.pod_mates(&chosen, named, "stop"));
        // So the next `start` or `up` runs them again, as under Docker.
        let ended = Vec::from_iter(workloads.extract_if(.., |workload| has_ended(workload)));
        plan.before.side_by_side(ended.into_iter().filter(|job| !scale::is_marked(job)).map(|job| Operation::Mark {
            object: job.clone(),
            metadata: Map::of("annotations", Map::of(STOPPED, "1")),
        }));
        plan.before.then(stopping(self.release, &workloads, Cause::User, grace));
        Ok(Plan { outlasts_lost_nodes: true, ..plan })
    }

    /// Also starts what they depend on. A Job that has ended runs again only if it is named or was stopped.
    pub fn start(&self, named: &[String], timeout: Option<Duration>) -> Result<Plan, Refused> {
        let is_chosen = |member: &&Member| self.is_meant(member, named) || member.workload.annotation(PAUSED).is_some();
        let chosen = match named {
            [] => self.members.list.iter().filter(is_chosen).collect(),
            _ => self.members.with_dependencies(named),
        };
        let due = chosen.into_iter().filter(|member| scale::is_marked(&member.workload) || is_named(member, named));
        let (mut plan, workloads) = self.begin(due, named)?;
        plan.rollout = starting(self.release, &self.members.state, &workloads, start);
        plan.rollout.waiting.timeout = timeout;
        Ok(plan)
    }

    /// With `with_dependents`, also those whose `depends_on` has `restart: true`.
    pub fn restart(&self, named: &[String], with_dependents: bool, grace: Option<u32>) -> Result<Plan, Refused> {
        let chosen = self.to_restart(named, with_dependents);
        let (mut plan, workloads) = self.begin(chosen.iter().copied(), named)?;
        plan.questions.extend(self.pod_mates(&chosen, named, "restart"));
        let is_paused = |workload: &Object| grace.is_some() && !workload.is(JOB);
        let paused = Vec::from_iter(workloads.iter().copied().filter(|workload| is_paused(workload)));
        plan.before.then(stopping(self.release, &paused, Cause::Pause, grace));
        plan.rollout = starting(self.release, &self.members.state, &workloads, |workload| {
            let is_stopped = scale::is_marked(workload) || is_paused(workload);
            let remounting = with_todays_files(self.identity, self.release, workload);
            match workload.is(JOB) {
                true if has_ended(workload) || !is_stopped => running_again(workload),
                _ if is_stopped => [remounting, vec![Operation::Start(workload.clone())]].concat(),
                _ if remounting.is_empty() => replacing_pods(&self.members.state, workload),
                _ => [remounting, deleting_stuck_pods(&self.members.state, workload)].concat(),
            }
        });
        Ok(plan)
    }

    /// For `run`: starts the dependencies of `service` that are stopped, and waits for those that are not ready.
    pub fn start_dependencies(&self, service: &str) -> Result<Plan, Refused> {
        let is_due = |member: &&Member| {
            let (workload, replicas) = (&member.workload, member.replicas(self.members.state.all(POD)));
            let is_ready =
                replicas.iter().any(|(_, pod)| is_ready(pod)) && (!member.is_job() || is_ready_when_running(workload));
            let is_awaited = !has_ended(workload) && !is_ready && !scale::is_stopped(workload);
            member.name != service
                && member.is_deployed()
                && (is_awaited || (scale::is_marked(workload) && !self.identity.shares(workload)))
        };
        let due = self.members.with_dependencies(&[service]).into_iter().filter(is_due);
        let due = BTreeMap::from_iter(due.map(|member| (member.workload.name(), &member.workload)));
        let mut plan = Plan { secrets: Secrets::of(self.release.objects.iter()), ..Plan::default() };
        // `run` does not wait for its turn, so a service that is paused may be so for an import that still runs.
        let is_paused = |workload: &Object| workload.annotation(PAUSED).is_some();
        plan.obstacles.extend(due.values().filter(|workload| is_paused(workload)).map(|workload| {
            Diagnostic::error(Code::ClaimInUse, format!("{} is paused for work on its data", workload.id()))
                .help("wait for the end of that command; if it was killed, run `davit start`")
        }));
        plan.rollout = starting(self.release, &self.members.state, &Vec::from_iter(due.into_values()), start);
        Ok(plan)
    }

    /// The start of a plan, and the workloads of these members, each once. It fails for a `named` one that cannot be changed.
    fn begin(
        &self,
        members: impl IntoIterator<Item = &'a Member<'a>>,
        named: &[String],
    ) -> Result<(Plan, Vec<&'a Object>), Refused> {
        if let Some(name) = named.iter().find(|name| self.members.list.iter().all(|member| member.name != *name)) {
            return Err(service_not_running(name).into());
        }
        let mut workloads = BTreeMap::new();
        for member @ Member { name, workload, .. } in members {
            match (member.is_deployed(), self.identity.shares(workload)) {
                (true, false) => drop(workloads.insert(workload.name(), workload)),
                (true, true) if is_named(member, named) => {
                    let message =
                        format!("service `{name}` is a singleton, which a command with `--ref` never changes");
                    return Err(Diagnostic::error(Code::ObjectInTheWay, message)
                        .help("run the command without `--ref`")
                        .into());
                }
                _ if is_named(member, named) => return Err(service_not_running(name).into()),
                _ => {}
            }
        }
        let (secrets, helper_image) = (Secrets::of(self.release.objects.iter()), self.helper_image.into());
        let mut plan = Plan { secrets, helper_image, ..Plan::default() };
        for workload in workloads.values() {
            if let Ownership::Managed(program) = self.identity.ownership(workload) {
                let message = format!("{program} manages {}, and may undo this", workload.id());
                plan.advice.push(Diagnostic::note(Code::ManagedElsewhere, message));
            }
        }
        plan.before.side_by_side(after_killed_run(self.identity, &self.members.state));
        Ok((plan, workloads.into_values().collect()))
    }

    /// Without names, as in Compose, all but those of inactive profiles.
    fn is_meant(&self, member: &Member, named: &[String]) -> bool {
        if named.is_empty() { !self.release.inactive.contains(&member.name) } else { is_named(member, named) }
    }

    /// Kubernetes stops a pod only as a whole. Services that have no work left in it do not count.
    fn pod_mates(&self, chosen: &[&Member], named: &[String], verb: &str) -> Option<Question> {
        named.first()?;
        let is_mate = |other: &&Member| {
            let runs = |pod: &Object| other.owns(pod) && other.runs_in(pod);
            chosen.iter().all(|member| member.name != other.name)
                && chosen.iter().any(|member| member.workload.name() == other.workload.name())
                && self.members.state.all(POD).any(runs)
        };
        shares_pod(self.members.list.iter().filter(is_mate).map(|member| member.name.as_str()), verb)
    }

    /// A Job that is to run to its end is restarted only if it is named.
    fn to_restart(&self, named: &[String], with_dependents: bool) -> Vec<&'a Member<'a>> {
        let list = &self.members.list;
        let lasts = |member: &Member| {
            !member.is_job() || (is_ready_when_running(&member.workload) && !has_ended(&member.workload))
        };
        let follows = |member: &Member, other: &Member| {
            let mut edges = member.service.iter().flat_map(|service| &service.dependencies);
            with_dependents && lasts(member) && edges.any(|edge| edge.restarts && edge.service == other.name)
        };
        let is_root = |member: &Member| self.is_meant(member, named) && (!named.is_empty() || lasts(member));
        let roots = (0..list.len()).filter(|own| is_root(&list[*own]));
        let dependents = |other: usize| (0..list.len()).filter(|own| follows(&list[*own], &list[other])).collect();
        dependencies_first(roots, dependents).into_iter().map(|position| &list[position]).collect()
    }
}

fn is_named(member: &Member, named: &[String]) -> bool {
    named.iter().any(|name| member.name == name)
}

fn start(workload: &Object) -> Vec<Operation> {
    match workload.is(JOB) && has_ended(workload) {
        true => running_again(workload),
        false => Vec::from_iter(scale::is_marked(workload).then(|| Operation::Start(workload.clone()))),
    }
}

/// None if there are no `others`.
pub(super) fn shares_pod<'o>(others: impl Iterator<Item = &'o str>, verb: &str) -> Option<Question> {
    let others = Some(quoted_list(others)).filter(|others| !others.is_empty())?;
    let message = format!("this would {verb} {others} too, since services in one pod start and stop together");
    let help = "nothing has been changed; name those services too, or pass `--yes`".into();
    Some(Question { subject: Diagnostic::warning(Code::SharesPod, message), prompt: "Go on?", help })
}

/// As its update strategy says.
pub fn replacing_pods(state: &ClusterState, workload: &Object) -> Vec<Operation> {
    if workload.is(CRON_JOB) {
        return Vec::new();
    }
    [vec![Operation::Restart(workload.clone())], deleting_stuck_pods(state, workload)].concat()
}

/// Kubernetes would not replace these by itself.
fn deleting_stuck_pods(state: &ClusterState, workload: &Object) -> Vec<Operation> {
    let is_manual = workload.spec().dig(&["updateStrategy", "type"]).text() == "OnDelete";
    let pods = state.all(POD).filter(|pod| selects(workload, pod) && (is_manual || is_stuck(pod)));
    pods.map(|pod| Operation::delete(pod, Cascade::Background)).collect()
}

fn running_again(job: &Object) -> Vec<Operation> {
    let mut body = job.body.clone();
    body.remove("status");
    body.branch("spec").remove("selector");
    body.branch("metadata").branch("annotations").remove(STOPPED);
    body.branch("metadata").as_map_mut().into_iter().for_each(|metadata| {
        metadata.retain(|key, _| ["name", "namespace", "labels", "annotations"].contains(&key));
    });
    for path in [&["metadata", "labels"][..], &["spec", "template", "metadata", "labels"]] {
        let labels = body.dig_mut(path).and_then(Node::as_map_mut);
        labels.into_iter().for_each(|labels| labels.retain(|key, _| !key.ends_with("controller-uid")));
    }
    vec![Operation::delete(job, Cascade::Foreground), Apply::of(body.into())]
}
