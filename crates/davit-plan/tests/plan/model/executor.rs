//! Carries a plan out on the model, up to the operation at which it is killed.

use std::collections::{HashMap, HashSet};

use davit_changes::{Action, Cascade, Phase, Transfer};
use davit_document::{Map, Node, Text};
use davit_object::ObjectId;
use davit_object::kinds::PERSISTENT_VOLUME_CLAIM;
use davit_plan::objects::claims::is_unbound;
use davit_plan::objects::upload_record::UploadRecord;
use davit_plan::objects::{scale, size};
use davit_plan::operation::{Replaces, Source, Stages, Task};
use davit_plan::state::{Inspected, PodData};
use davit_plan::{ClusterState, Identity, Operation, Plan};

use super::cluster::{Cluster, Disk, Files, Place};

#[derive(Debug, PartialEq)]
pub(super) enum End {
    Killed,
    Refused(String),
    Failed(&'static str),
}

/// What goes wrong in a run.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Mishaps {
    /// After this many operations.
    pub(super) killed_after: Option<usize>,
    /// The rollout fails once this many groups are applied.
    pub(super) fails_after: Option<usize>,
}

pub(super) struct Executor<'a> {
    cluster: &'a mut Cluster,
    identity: &'a Identity,
    mishaps: Mishaps,
    pub(super) operations: usize,
    pub(super) inspected: Inspected,
    saved: HashMap<Text, Files>,
    /// By claim, the data folder of each that has a helper, and what is staged.
    helpers: HashMap<Text, (&'static str, Disk)>,
}

/// The files of an upload and of an import, which the user still has elsewhere.
pub(super) fn is_a_copy(file: &str) -> bool {
    file.starts_with("copy")
}

fn stamp(disk: &Disk) -> Text {
    Vec::from_iter(disk.files()).join("+").into()
}

impl<'a> Executor<'a> {
    pub(super) fn new(cluster: &'a mut Cluster, identity: &'a Identity, mishaps: Mishaps) -> Self {
        Executor {
            cluster,
            identity,
            mishaps,
            operations: 0,
            inspected: Inspected::default(),
            saved: HashMap::new(),
            helpers: HashMap::new(),
        }
    }

    pub(super) fn execute(&mut self, plan: &Plan) -> Result<(), End> {
        self.stages(&plan.before)?;
        let (rollout, mut done) = (&plan.rollout, HashSet::new());
        let applied =
            self.mishaps.fails_after.filter(|count| *count <= rollout.groups.len() && !rollout.groups.is_empty());
        let groups = rollout.groups.iter().take(applied.unwrap_or(usize::MAX)).flat_map(|group| &group.stages);
        for position in rollout.common.iter().chain(groups).flatten().filter(|position| done.insert(**position)) {
            self.task(&rollout.tasks[*position])?;
        }
        self.stages(&plan.after)?;
        match applied {
            Some(_) => self.stages(&plan.on_failure).and(Err(End::Failed("rollout"))),
            None => self.stages(&plan.on_success),
        }
    }

    fn stages(&mut self, stages: &Stages) -> Result<(), End> {
        stages.0.iter().flatten().try_for_each(|task| self.task(task))
    }

    fn task(&mut self, task: &Task) -> Result<(), End> {
        task.operations.iter().try_for_each(|operation| {
            if self.mishaps.killed_after == Some(self.operations) {
                return Err(End::Killed);
            }
            self.operations += 1;
            self.operation(operation)
        })
    }

    fn scale(&mut self, id: &ObjectId, changes: impl FnOnce(&davit_object::Object) -> Option<Map>) {
        if let Some(changes) = self.cluster.objects.get(id).and_then(changes) {
            self.cluster.patch(id, &changes.into());
            self.cluster.reconcile(id);
        }
    }

    fn data(&self, claim: &str) -> Disk {
        self.cluster.disks[claim].tree(self.helpers[claim].0)
    }

    fn is_written(&self, claim: &str, record: &UploadRecord) -> bool {
        let found = stamp(&self.data(claim));
        !found.is_empty() && !record.stamps.contains(&found)
    }

    fn operation(&mut self, operation: &Operation) -> Result<(), End> {
        let (cluster, identity) = (&mut *self.cluster, self.identity);
        match operation {
            Operation::Apply(apply) => {
                cluster.apply(&apply.object);
                cluster.reconcile(&apply.object.id());
                self.scale(&apply.object.id(), |live| scale::is_marked(live).then(|| scale::starting(live, false)));
            }
            Operation::Record(secrets) => secrets.iter().for_each(|secret| cluster.apply(secret)),
            Operation::Create(object) | Operation::CreateMissing(object) => cluster.create(object.body.clone()),
            Operation::Mark { object, metadata } => {
                cluster.patch(&object.id(), &Map::of("metadata", metadata.clone()).into())
            }
            Operation::Grow { claim, size } => cluster.patch(&claim.id(), &size::growing(size).into()),
            Operation::Delete { object, cascade } => cluster.delete(object, *cascade != Cascade::Orphan),
            Operation::DeleteRevision(secret) => cluster.delete(secret, true),
            Operation::DeleteUnbound(claim) if is_unbound(&cluster.objects[&claim.id()]) => cluster.delete(claim, true),
            Operation::Prune(objects) => objects.iter().for_each(|object| cluster.delete(object, true)),
            Operation::DeletePods { selector, .. } => {
                cluster.delete_pods(|pod| selector.iter().all(|(key, value)| pod.label(key) == value.as_str()));
            }
            Operation::Stop { workloads, cause, .. } => {
                workloads
                    .iter()
                    .for_each(|workload| self.scale(&workload.id(), |live| scale::stopping(identity, live, *cause)));
            }
            Operation::Start(workload) => self.scale(&workload.id(), |live| Some(scale::starting(live, true))),
            Operation::Resume(workload) => {
                self.scale(&workload.id(), |live| {
                    scale::is_paused_by(identity, live).then(|| scale::starting(live, true))
                });
            }
            Operation::RequireUnused(users)
                if users.pods(&ClusterState::of(cluster.pods().cloned())).next().is_some() =>
            {
                return Err(End::Failed("in use"));
            }
            Operation::CheckTransfer(transfer) => return self.transfer(transfer, Phase::Check),
            Operation::Transfer { transfer, phase } => return self.transfer(transfer, *phase),
            Operation::StartHelper(claim) => {
                cluster.bind(&claim.name);
                self.helpers.insert(claim.name.clone(), (claim.folder, Disk::default()));
            }
            Operation::StopHelper(claim) => drop(self.helpers.remove(claim).unwrap()),
            Operation::InspectVolume { claim, record } => {
                self.inspected.is_written.insert(claim.clone(), record.is_written || self.is_written(claim, record));
            }
            Operation::InspectPod(folder) => {
                let files = cluster.files_at(&Place::Pod(folder.pod.clone()));
                self.inspected
                    .pod_folders
                    .insert(folder.clone(), if files.is_empty() { PodData::Unwritten } else { PodData::Saved(4096) });
                self.saved.insert(folder.pod.clone(), files);
            }
            Operation::RequireEmpty(claim) if !self.data(claim).folders.is_empty() => {
                return Err(End::Failed("not empty"));
            }
            Operation::Stage { claim, source, .. } => {
                let files = match source {
                    Source::Folder { fingerprint, .. } => [format!("copy of folder {fingerprint}").into()].into(),
                    Source::Import { .. } | Source::Backup { .. } => ["copy of an archive".into()].into(),
                    Source::Pod { folder, .. } => self.saved[&folder.pod].clone(),
                };
                self.helpers.get_mut(claim).unwrap().1.folders.insert(String::new(), files);
            }
            Operation::Swap { claim, replaces, record } => return self.swap(claim, replaces, record.as_ref()),
            _ => {}
        }
        Ok(())
    }

    fn swap(&mut self, claim: &Text, replaces: &Replaces, record: Option<&UploadRecord>) -> Result<(), End> {
        let (folder, staged) = self.helpers[claim].clone();
        let record = match replaces {
            Replaces::Nothing if !self.data(claim).folders.is_empty() => return Err(End::Failed("not empty")),
            Replaces::Upload(known) if self.is_written(claim, known) => {
                Some(UploadRecord { is_written: true, ..known.clone() })
            }
            _ => {
                let stamps = Vec::from_iter(matches!(replaces, Replaces::Upload(_)).then(|| stamp(&staged)));
                self.cluster.disks.get_mut(claim).unwrap().replace(folder, staged);
                record.map(|record| UploadRecord { stamps, ..record.clone() })
            }
        };
        let id = ObjectId::new(PERSISTENT_VOLUME_CLAIM, Some(&self.identity.namespace), claim);
        record
            .into_iter()
            .for_each(|record| self.cluster.patch(&id, &Node::from(Map::of("metadata", record.to_metadata()))));
        Ok(())
    }

    /// As `transfer.sh` does, whose own steps are tested with a real shell.
    fn transfer(&mut self, transfer: &Transfer, phase: Phase) -> Result<(), End> {
        transfer.claims().into_iter().for_each(|claim| self.cluster.bind(claim));
        let [source, mut target] = transfer.claims().map(|claim| self.cluster.disks[claim].clone());
        let (from, to, has_ended) = match &transfer.action {
            Action::Copy { from, to } => (&*from.path, &*to.path, !target.tree(&to.path).folders.is_empty()),
            Action::MoveIn(_) => ("", "data", target.was_moved_in == Some(true)),
            Action::MoveOut(_) => ("data", "", target.tree("").files() != target.tree("data").files()),
        };
        match phase {
            Phase::Resume if has_ended => return Ok(()),
            _ if has_ended => return Err(End::Failed("transfer")),
            Phase::Check => return Ok(()),
            _ => {}
        }
        if !matches!(transfer.action, Action::Copy { .. }) {
            target = Disk { was_moved_in: Some(to == "data"), ..Disk::default() };
        }
        target.replace(to, source.tree(from));
        self.cluster.disks.insert(transfer.claims()[1].into(), target);
        Ok(())
    }
}
