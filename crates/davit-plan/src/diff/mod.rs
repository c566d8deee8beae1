//! A plan as text. It shows no value of a Secret, and leaves out the marks and revisions that only davit reads.

mod fields;

use std::collections::{HashMap, HashSet};

use davit_changes::Cascade;
use davit_object::kinds::{CONFIG_MAP, CRON_JOB, JOB, SECRET, STATEFUL_SET};
use davit_object::marks::TRANSFER;
use davit_object::{Object, ObjectId, Role};
use davit_output::data_diff;
use davit_pods::marks::USES_MAPS;

use crate::objects::scale::{self, Cause};
use crate::operation::{Apply, Replaces, Source};
use crate::{ClusterState, Identity, Operation, Plan};

/// The API server says best what these would do. It cannot for an object that has to be made again.
pub fn updates(plan: &Plan) -> impl Iterator<Item = (&Apply, &Object)> {
    applies(plan).filter_map(|apply| Some((apply, apply.live.as_ref().filter(|_| !apply.is_recreated)?)))
}

fn applies(plan: &Plan) -> impl Iterator<Item = &Apply> {
    plan.operations()
        .filter_map(|operation| if let Operation::Apply(apply) = operation { Some(&**apply) } else { None })
}

/// `answers` are those of the API server to dry runs of the [`updates`]. It is empty if nothing would change.
pub fn describe(identity: &Identity, state: &ClusterState, plan: &Plan, answers: &HashMap<ObjectId, Object>) -> String {
    let stopped = plan.operations().filter_map(|operation| match operation {
        Operation::Delete { object, cascade: Cascade::Foreground } => Some(object.id()),
        _ => None,
    });
    let (applied, stopped) = (plan.operations().filter_map(Operation::applied).collect(), stopped.collect());
    let diff = Diff { identity, state, plan, answers, applied, stopped };
    let changes = plan.risks.iter().flat_map(|risk| &risk.changes);
    let mut text = String::from_iter(changes.map(|change| format!("! unsafe: {change}\n")));
    let (last, first): (Vec<_>, Vec<_>) =
        plan.operations().partition(|operation| matches!(operation, Operation::Prune(_) | Operation::MoveTag(_)));
    let mut seen = HashSet::new();
    text.extend(first.into_iter().map(|operation| diff.lines(operation)).filter(|lines| seen.insert(lines.clone())));

    let replaced: HashSet<ObjectId> = plan.replaced_snapshots.iter().map(|(_, new)| new.id()).collect();
    let snapshots = plan.replaced_snapshots.iter().map(|(old, new)| {
        let data = indented(&plan.secrets.mask(&data_diff(old, new)));
        (new, format!("~ {}: takes the place of {}\n{data}", new.id(), old.name()))
    });
    let others = applies(plan).filter(|apply| !replaced.contains(&apply.object.id()));
    let mut objects = Vec::from_iter(others.map(|apply| (&apply.object, diff.apply(apply))).chain(snapshots));
    objects.sort_by_cached_key(|(object, _)| (object.base_name(), object.id()));
    text.extend(objects.into_iter().map(|(_, lines)| lines));
    for operation in last {
        // `diff` builds nothing, so a tag alone is no sign of a change.
        if !text.is_empty() || !matches!(operation, Operation::MoveTag(_)) {
            text += &diff.lines(operation);
        }
    }
    text
}

struct Diff<'a> {
    identity: &'a Identity,
    state: &'a ClusterState,
    plan: &'a Plan,
    answers: &'a HashMap<ObjectId, Object>,
    applied: HashSet<ObjectId>,
    /// Those that are deleted with their pods.
    stopped: HashSet<ObjectId>,
}

impl Diff<'_> {
    fn lines(&self, operation: &Operation) -> String {
        let line = match operation {
            Operation::CreateNamespace => format!("+ namespace/{}", self.identity.namespace),
            Operation::Create(object) | Operation::CreateMissing(object) if !self.applied.contains(&object.id()) => {
                format!("+ {}", object.id())
            }
            Operation::Delete { object, .. } | Operation::DeleteUnbound(object)
                if self.applied.contains(&object.id()) =>
            {
                return String::new();
            }
            Operation::Delete { object, .. } if object.may_hold_data() || object.role == Role::VolumeKey => {
                format!("! {}: deleted with its data", object.id())
            }
            Operation::Delete { object, .. } if self.applied.is_empty() || object.label(TRANSFER).is_some() => {
                format!("- {}", object.id())
            }
            Operation::Delete { object, .. } => format!("- {}: replaced", object.id()),
            Operation::DeleteUnbound(claim) => format!("- {}: it has never had storage", claim.id()),
            Operation::Prune(objects) => {
                return objects.iter().map(|object| format!("- {}: pruned\n", object.id())).collect();
            }
            Operation::Grow { claim, size } => format!("~ {}: grows to {size}", claim.id()),
            Operation::Stop { workloads, cause, .. } => {
                let how = if *cause == Cause::Pause { "stops meanwhile, and starts again" } else { "stops" };
                let running = workloads.iter().filter(|workload| !scale::is_stopped(workload));
                return running.map(|workload| format!("~ {}: {how}\n", workload.id())).collect();
            }
            Operation::Start(workload) => format!("~ {}: starts", workload.id()),
            Operation::Restart(workload) | Operation::Remount { workload, .. } | Operation::MountFiles(workload) => {
                format!("~ {}: its pods restart", workload.id())
            }
            Operation::Transfer { transfer, .. } => format!("! brings {}", transfer.describe()),
            Operation::Stage { claim, source, .. } => {
                format!("~ persistentvolumeclaim/{claim}: gets {}", self.content(claim, source))
            }
            Operation::Swap { claim, replaces: Replaces::Anything, .. }
                if self.state.claim(self.identity, claim).is_some() =>
            {
                format!("! persistentvolumeclaim/{claim}: its present data is deleted")
            }
            Operation::MoveTag(tag) => {
                format!("~ image {}: becomes the new build, once all else has succeeded", tag.name)
            }
            _ => return String::new(),
        };
        line + "\n"
    }

    fn content(&self, claim: &str, source: &Source) -> String {
        match source {
            Source::Folder { .. } => {
                let folder = self.plan.volume_claim(claim).map_or(claim, |claim| claim.volume_name());
                let exists = self.state.claim(self.identity, claim).is_some();
                let condition = if exists {
                    ", as far as the cluster has not changed those files; its pods then restart"
                } else {
                    ""
                };
                format!("the content of {folder}{condition}")
            }
            Source::Backup { .. } => "the data of the backup".into(),
            Source::Import { .. } => "the imported data".into(),
            Source::Pod { folder, .. } => {
                format!("what `{}` has in `{}`, if it has written anything", folder.container, folder.path)
            }
        }
    }

    fn apply(&self, apply: &Apply) -> String {
        let (object, id) = (&apply.object, apply.object.id());
        let live = match &apply.live {
            _ if apply.is_recreated && object.is(JOB) => return format!("+ {id}: runs again\n"),
            None if object.is(JOB) => return format!("+ {id}: runs\n"),
            None => return format!("+ {id}\n"),
            Some(live) => live,
        };
        let changes = fields::changes(live, &apply.with_scaled_replicas(live), self.answers.get(&id));
        let rolls =
            changes.iter().any(|change| change.path.starts_with("spec.template.") || change.path.ends_with(USES_MAPS));
        let has_lasting_pods = object.role == Role::Workload && !object.is(JOB) && !object.is(CRON_JOB);
        let effects = [
            (self.plan.taken_over.contains(&id), "taken over"),
            (apply.is_recreated, "deleted and created again"),
            (apply.is_recreated && object.is(STATEFUL_SET), "its volumes stay"),
            (has_lasting_pods && (rolls || apply.restarts || self.stopped.contains(&id)), "its pods restart"),
        ];
        let effects = Vec::from_iter(effects.into_iter().filter(|(holds, _)| *holds).map(|(_, text)| text)).join("; ");
        let data = if object.is(SECRET) || object.is(CONFIG_MAP) { data_diff(live, object) } else { String::new() };
        let lines: String = changes.iter().map(|change| change.line([live, object], &self.plan.secrets)).collect();
        let colon = if effects.is_empty() { "" } else { ": " };
        format!("~ {id}{colon}{effects}\n{}", indented(&(lines + &self.plan.secrets.mask(&data))))
    }
}

fn indented(text: &str) -> String {
    text.lines().map(|line| format!("    {line}\n")).collect()
}
