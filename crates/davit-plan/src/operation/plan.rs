//! All that one run does, in its order.

use std::collections::HashMap;
use std::time::Duration;

use davit_document::{Diagnostic, Text};
use davit_object::kinds::POD;
use davit_object::release::Service;
use davit_object::{Object, ObjectId, Release};

use super::{Operation, VolumeClaim};
use crate::objects::secrets::Secrets;
use crate::objects::status::containers;
use crate::order::Need;
use crate::{ClusterState, Event};

#[derive(Default)]
pub struct Plan {
    pub before: Stages,
    pub rollout: Rollout,
    /// They follow a rollout, however that has ended.
    pub after: Stages,
    pub on_success: Stages,
    /// They follow a rollout that has failed.
    pub on_failure: Stages,

    /// What has to be looked into before the plan is certain. It is then made again.
    pub inspection: Option<Box<Plan>>,
    /// What no flag can allow.
    pub obstacles: Vec<Diagnostic>,
    pub risks: Vec<Risk>,
    pub questions: Vec<Question>,
    /// What the user is told once all is agreed.
    pub advice: Vec<Diagnostic>,
    /// What the user is told at the end.
    pub closing_notes: Vec<Diagnostic>,
    pub done: Option<Event>,

    /// The objects that become the application's.
    pub taken_over: Vec<ObjectId>,
    /// Each snapshot that the workloads read now, with the one that takes its place.
    pub replaced_snapshots: Vec<(Object, Object)>,
    /// Whether a rollback could mend a failure of the rollout.
    pub is_new_release: bool,
    /// The command that brings back the last release that has succeeded.
    pub way_back: Option<String>,
    /// Whether it goes on past a pod that cannot stop since its node is lost, and fails only at its end.
    pub outlasts_lost_nodes: bool,
    pub helper_image: Text,
    pub secrets: Secrets,
}

/// One stage follows the other, and the tasks of a stage run side by side.
#[derive(Default)]
pub struct Stages(pub Vec<Vec<Task>>);

/// Operations that follow each other.
#[derive(Default)]
pub struct Task {
    pub operations: Vec<Operation>,
    pub at_start: Vec<Event>,
    pub at_end: Vec<Event>,
}

/// Workloads that are brought up, each once its dependencies are met.
#[derive(Default)]
pub struct Rollout {
    /// One that several groups have is carried out with the first.
    pub tasks: Vec<Task>,
    /// Stages of positions among the tasks. They come before any group.
    pub common: Vec<Vec<usize>>,
    /// Each comes after those that it needs.
    pub groups: Vec<RolloutGroup>,
    pub waiting: Waiting,
    /// Whether the other groups go on after one has failed.
    pub outlasts_failures: bool,
    /// How often each container had crashed before this run, by the uid of its pod and its name.
    pub old_pods: HashMap<Text, HashMap<Text, i64>>,
    pub missing_images: Vec<Text>,
}

pub struct RolloutGroup {
    /// As it was converted, so that its fields know their places.
    pub workload: Object,
    /// What is followed, unless an operation gives a newer one.
    pub live: Option<Object>,
    /// The parent first. A workload from a block has none.
    pub services: Vec<Service>,
    pub needs: Vec<Need>,
    /// Stages of positions among the tasks.
    pub stages: Vec<Vec<usize>>,
    pub is_changed: bool,
    pub duty: Duty,
    pub cached_name: CachedName,
}

/// Whether the cluster's DNS may keep a wrong answer for the name of a group that gets new pods.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CachedName {
    No,
    /// A client starts without waiting for it, and may ask too early.
    IfAskedEarly,
    /// No client runs, but one may have asked just before `stop` or `down`.
    IfStoppedLately,
    /// A client runs, and has got the old pod's address or none.
    Likely,
}

/// What a rollout does for a workload once its tasks are done.
#[derive(Clone, Copy, PartialEq)]
pub enum Duty {
    /// It waits for it, replaces its broken pods, and has its controller try again.
    Repair,
    Await,
    /// A Job in a rollback.
    Skip,
}

#[derive(Clone, Copy, Default)]
pub struct Waiting {
    /// If not, only dependencies are waited for.
    pub until_ready: bool,
    pub timeout: Option<Duration>,
}

/// A change that takes `--accept-changes`.
pub struct Risk {
    /// A line for each part of it.
    pub changes: Vec<String>,
    pub refusal: Diagnostic,
    /// What is said once it is accepted. None if no flag allows it.
    pub accepted: Option<Diagnostic>,
    /// False if the inspection may show that there is none.
    pub is_certain: bool,
}

/// What the user has agreed to beforehand.
#[derive(Clone, Copy, Default)]
pub struct Consent {
    pub to_unsafe_changes: bool,
    pub to_another_environment: bool,
    /// By `volumes import --replace`.
    pub to_replacing_data: bool,
    /// By `down -v`, which still asks.
    pub to_deleting_data: bool,
    /// Yes to each question.
    pub to_questions: bool,
}

/// `--yes` answers it.
#[derive(Clone)]
pub struct Question {
    pub subject: Diagnostic,
    pub prompt: &'static str,
    /// How to go on, for where nobody can answer.
    pub help: String,
}

impl Question {
    pub(crate) fn new(subject: Diagnostic, prompt: &'static str) -> Self {
        Question { subject, prompt, help: "nothing has been changed; `--yes` agrees to it".into() }
    }
}

impl From<Operation> for Task {
    fn from(operation: Operation) -> Self {
        vec![operation].into()
    }
}

impl From<Vec<Operation>> for Task {
    fn from(operations: Vec<Operation>) -> Self {
        Task { operations, ..Task::default() }
    }
}

impl Task {
    pub(crate) fn announced(mut self, text: impl Into<String>) -> Self {
        self.at_start.push(Event::Step(text.into()));
        self
    }

    /// Two such tasks never run at once, since each may pause the other's services.
    pub fn moves_data(&self) -> bool {
        self.operations.iter().any(|operation| matches!(operation, Operation::StartHelper(_)))
    }
}

impl Stages {
    pub fn then(&mut self, task: impl Into<Task>) {
        self.side_by_side([task]);
    }

    pub fn side_by_side(&mut self, tasks: impl IntoIterator<Item = impl Into<Task>>) {
        let has_content = |task: &Task| !task.operations.is_empty() || !task.at_start.is_empty();
        let tasks = Vec::from_iter(tasks.into_iter().map(Into::into).filter(has_content));
        self.0.extend((!tasks.is_empty()).then_some(tasks));
    }

    fn tasks(&self) -> impl Iterator<Item = &Task> {
        self.0.iter().flatten()
    }
}

impl Rollout {
    pub(crate) fn new(waiting: Waiting, release: &Release, state: &ClusterState) -> Self {
        let crashes =
            |pod: &Object| containers(pod).map(|container| (container.name().into(), container.crashes())).collect();
        let old_pods = state.all(POD).map(|pod| (pod.metadata("uid").into(), crashes(pod))).collect();
        Rollout { waiting, old_pods, missing_images: release.missing_images.clone(), ..Rollout::default() }
    }

    /// Returns its position.
    pub(crate) fn add(&mut self, task: impl Into<Task>) -> usize {
        self.tasks.push(task.into());
        self.tasks.len() - 1
    }
}

impl Plan {
    /// Of operations that follow each other.
    pub fn of(operations: impl IntoIterator<Item = Operation>) -> Self {
        let mut plan = Plan::default();
        plan.before.then(Vec::from_iter(operations));
        plan
    }

    pub(crate) fn inspect(&mut self, operations: Vec<Operation>) {
        let new = || Box::new(Plan { helper_image: self.helper_image.clone(), ..Plan::default() });
        self.inspection.get_or_insert_with(new).before.then(operations);
    }

    pub fn operations(&self) -> impl Iterator<Item = &Operation> {
        let later = [&self.after, &self.on_success, &self.on_failure].into_iter().flat_map(Stages::tasks);
        self.before.tasks().chain(&self.rollout.tasks).chain(later).flat_map(|task| &task.operations)
    }

    /// What a `StartHelper` says of this claim.
    pub(crate) fn volume_claim(&self, name: &str) -> Option<&VolumeClaim> {
        self.operations().find_map(|operation| match operation {
            Operation::StartHelper(claim) if claim.name == name => Some(&**claim),
            _ => None,
        })
    }
}
