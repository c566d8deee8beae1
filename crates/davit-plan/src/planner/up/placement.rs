//! Finds out before anything stops whether the new pods get a node, their disks and their images, and keeps each group of
//! pods that share volumes together. Only the scheduler knows where a disk can be mounted, so a [`Trial`] asks it.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use davit_changes::Action as Transfer;
use davit_document::{Map, Text, text};
use davit_object::affinity::REQUIRED;
use davit_object::kinds::{POD, SECRET, SERVICE_ACCOUNT};
use davit_object::marks::{SAME_NODE, TRANSFER};
use davit_object::names::short_hash;
use davit_object::{Object, Role};

use super::comparison::Comparison;
use super::entry::{Action, Entry};
use super::steps::applying;
use crate::objects::claims::{is_shared_across_nodes, is_unbound, named_claims, volume_name};
use crate::objects::nodes::node_of;
use crate::objects::placement::{
    claims_of_group, claims_on_one_node, has_same_constraints, node_group, pod_spec, stops_first,
};
use crate::objects::resources::NamespaceLimits;
use crate::objects::scale::Cause;
use crate::objects::status::{has_ended, selects};
use crate::operation::{Disk, Stages, Task, Trial, VolumeClaim};
use crate::planner::expected_claims::ExpectedClaims;
use crate::planner::pausing::stopping;
use crate::{Operation, Refused};

const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";

pub(super) struct Placement<'c> {
    comparison: &'c Comparison<'c>,
    /// Those that have a node, and have not ended.
    pods: Vec<&'c Object>,
    /// The workloads that this run applies.
    changed: Vec<&'c Entry<'c>>,
    groups: BTreeMap<&'c str, Group<'c>>,
    limits: NamespaceLimits<'c>,
}

/// The workloads that keep to one node.
struct Group<'c> {
    members: Vec<&'c Object>,
    claims: BTreeSet<Text>,
    /// The pods that have one of its shared claims now.
    holders: Vec<&'c Object>,
    /// The workloads of those, if they have to stop since the group cannot stay where they are.
    leaving: Vec<&'c Object>,
}

fn images(workload: &Object) -> BTreeSet<Text> {
    workload.containers().map(|container| container.get("image").text().into()).collect()
}

impl<'c> Placement<'c> {
    pub(super) fn new(comparison: &'c Comparison<'c>) -> Self {
        let (identity, state) = (comparison.identity, comparison.state);
        let is_placed = |pod: &&Object| node_of(pod).is_some() && !has_ended(pod) && pod.label(TRANSFER).is_none();
        let is_changed = |entry: &&Entry| {
            entry.is_applied()
                && entry.object.role == Role::Workload
                && entry.object.namespace() == Some(&identity.namespace)
        };
        let mut placement = Placement {
            comparison,
            pods: state.all(POD).filter(is_placed).collect(),
            changed: comparison.entries.values().filter(is_changed).collect(),
            groups: BTreeMap::new(),
            limits: state.limits(identity),
        };
        let (after, names) =
            (comparison.workloads_after(), placement.changed.iter().filter_map(|entry| node_group(&entry.object)));
        for name in BTreeSet::from_iter(names) {
            let members = Vec::from_iter(after.iter().copied().filter(|workload| node_group(workload) == Some(name)));
            placement.groups.extend(placement.group(members).map(|group| (name, group)));
        }
        placement
    }

    fn group(&self, members: Vec<&'c Object>) -> Option<Group<'c>> {
        let claims = claims_of_group(members.first()?, members.iter().copied());
        let shared: HashSet<&str> = members.iter().flat_map(|member| named_claims(member)).collect();
        let is_shared = |name: &str| {
            let claim = self.comparison.state.claim(self.comparison.identity, name);
            shared.contains(name) && claim.is_some_and(|claim| !is_shared_across_nodes(claim))
        };
        let holders = Vec::from_iter(self.pods.iter().copied().filter(|pod| named_claims(pod).any(is_shared)));
        let successors =
            self.changed.iter().filter_map(|entry| Some((self.comparison.predecessor(&entry.object)?, &entry.object)));
        let holding = Vec::from_iter(successors.filter(|(running, _)| holders.iter().any(|pod| selects(running, pod))));
        let must_move = BTreeSet::from_iter(holders.iter().map(|pod| node_of(pod))).len() > 1
            || holding.iter().any(|(running, wanted)| !has_same_constraints(running, wanted));
        let can_move = holders.iter().all(|pod| holding.iter().any(|(running, _)| selects(running, pod)));
        // A single pod that stops first frees the disks by itself.
        let is_alone = holders.len() == 1
            && members.iter().filter(|member| stops_first(member)).count() == 1
            && holding.iter().all(|(_, wanted)| stops_first(wanted));
        let leaving = holding.into_iter().map(|(running, _)| running).filter(|_| must_move && can_move && !is_alone);
        Some(Group { leaving: leaving.collect(), members, claims, holders })
    }

    fn group_of(&self, workload: &Object) -> Option<&Group<'c>> {
        self.groups.get(node_group(workload)?)
    }

    /// Nothing is tried while nothing runs that a failure could take down.
    pub(super) fn trials(&self) -> Vec<Trial> {
        let mut workloads = self.comparison.existing.current.iter().filter(|object| object.role == Role::Workload);
        if self.changed.is_empty() || !workloads.any(|workload| self.pods.iter().any(|pod| selects(workload, pod))) {
            return Vec::new();
        }
        let mut placed = HashSet::new();
        let trials = self.changed.iter().filter_map(|entry| self.trial(&entry.object));
        let is_news = |trial: &Trial| {
            let is_first = node_group(&trial.workload).is_none_or(|group| placed.insert(Text::from(group)));
            is_first || !trial.images.is_empty() || !trial.further_requests.is_empty()
        };
        trials.filter(is_news).collect()
    }

    fn trial(&self, wanted: &Object) -> Option<Trial> {
        let (before, group) = (self.comparison.predecessor(wanted), self.group_of(wanted));
        let pod = self.pods.iter().find(|pod| before.is_some_and(|before| selects(before, pod)) && !pod.is_deleted());
        let stopped = before.filter(|before| pod.is_some() && (stops_first(wanted) || before.kind() != wanted.kind()));
        let mut new_images = &images(wanted) - &before.map(images).unwrap_or_default();
        new_images.retain(|image| stopped.is_some() || self.comparison.request.release.missing_images.contains(image));
        let is_placed_anew = before.is_none_or(|before| {
            !has_same_constraints(before, wanted) || claims_on_one_node(before) != claims_on_one_node(wanted)
        });
        let further_requests = stopped.map(|before| self.further_requests(before, wanted)).unwrap_or_default();
        let is_at_risk = stopped.is_some()
            || group.is_some_and(|group| group.claims.iter().any(|claim| self.bound(claim).is_some()));
        if new_images.is_empty() && further_requests.is_empty() && !(is_placed_anew && is_at_risk) {
            return None;
        }
        let claims = group.map_or_else(|| claims_on_one_node(wanted), |group| group.claims.clone());
        let disks = claims.iter().filter_map(|claim| self.bound(claim)).map(|claim| self.disk(claim.name())).collect();
        let mut trial = Trial { images: new_images, further_requests, ..self.placing("trial", wanted, disks) };
        trial.node = trial.node.or(pod.and_then(|pod| node_of(pod)).map(Text::from));
        Some(trial)
    }

    /// A trial that only asks for a node.
    fn placing(&self, purpose: &str, wanted: &Object, disks: Vec<Disk>) -> Trial {
        let mut holders =
            self.group_of(wanted).filter(|group| group.leaving.is_empty()).into_iter().flat_map(|group| &group.holders);
        let other = holders.find(|pod| !selects(wanted, pod) && !pod.is_deleted());
        let services =
            self.comparison.request.release.services.iter().filter(|service| service.workload.name == wanted.name());
        let mut services = Vec::from_iter(services.cloned());
        services.sort_by_key(|service| !service.is_parent);
        Trial {
            name: text!("davit-{purpose}-{}", short_hash(wanted.base_name())),
            workload: wanted.clone(),
            services,
            images: BTreeSet::new(),
            disks,
            node: other.and_then(|pod| node_of(pod)).map(Text::from),
            keeps_node: other.is_some() && !pod_spec(wanted).dig(&["affinity", "podAffinity", REQUIRED]).is_null(),
            further_requests: Vec::new(),
        }
    }

    /// A pod with a priority may make its own room.
    fn further_requests(&self, before: &Object, wanted: &Object) -> Vec<(&'static str, f64)> {
        let [old, new] = [before, wanted].map(|workload| self.limits.usage(pod_spec(workload)));
        let more = |resource| (resource, new[&text!("requests.{resource}")] - old[&text!("requests.{resource}")]);
        let has_priority = !pod_spec(wanted).get("priorityClassName").is_null();
        ["cpu", "memory"].map(more).into_iter().filter(|(_, more)| *more > 0.0 && !has_priority).collect()
    }

    /// The claim that decides where this one is: itself, or the one whose data it is to get.
    fn bound(&self, name: &str) -> Option<&'c Object> {
        let source = self.comparison.transfers().find_map(|transfer| match &transfer.action {
            Transfer::Copy { from, to } if to.claim == name => Some(from.claim.as_str()),
            _ => None,
        });
        self.comparison.state.claim(self.comparison.identity, source.unwrap_or(name)).filter(|claim| !is_unbound(claim))
    }

    fn disk(&self, claim: &str) -> Disk {
        let (identity, state) = (self.comparison.identity, self.comparison.state);
        let mut volumes = self.comparison.request.release.volumes.iter();
        let user =
            self.pods.iter().find(|pod| named_claims(pod).any(|name| name == claim)).and_then(|pod| node_of(pod));
        let first = || state.claim(identity, claim)?.annotation(SELECTED_NODE);
        let place = user
            .map(|node| format!("in use on the node {node}"))
            .or_else(|| Some(format!("made for the node {}", first()?)));
        Disk {
            claim: claim.into(),
            volume: volumes
                .find(|volume| matches!(&volume.claims[..], [only] if only == claim))
                .map(|volume| volume.name.clone()),
            place: self.bound(claim).map(|_| place.unwrap_or("in a place that davit cannot see".into())),
        }
    }

    /// Has the new claims of each group get their storage at once and beside its other disks, unless any order of its pods does that.
    pub(super) fn provide_disks(
        &self,
        filled: &HashSet<Text>,
        claims: &mut ExpectedClaims,
        stages: &mut Stages,
    ) -> Result<(), Refused> {
        let mut tasks = Vec::new();
        for group in self.groups.values() {
            let (bound, new): (Vec<_>, Vec<_>) = group.claims.iter().partition(|claim| self.bound(claim).is_some());
            let is_mounted_by_all =
                |claim: &&Text| group.members.iter().all(|member| volume_name(member, claim).is_some());
            let has_anchor = (if bound.is_empty() { &new } else { &bound }).iter().any(is_mounted_by_all);
            if new.is_empty()
                || (has_anchor && new.iter().all(|claim| !filled.contains(*claim) || is_mounted_by_all(claim)))
            {
                continue;
            }
            let (objects, mut operations) = (&self.comparison.request.release.objects, Vec::new());
            for name in new {
                let Some(member) = group.members.iter().find(|member| volume_name(member, name).is_some()) else {
                    continue;
                };
                operations.extend(claims.create_for_data(objects, &VolumeClaim::of_workload(member, name), 0, None)?);
            }
            let disks = group.claims.iter().map(|claim| self.disk(claim)).collect();
            operations.push(Operation::Try(Box::new(self.placing("disks", group.members[0], disks))));
            tasks.push(operations);
        }
        stages.side_by_side(tasks);
        Ok(())
    }

    /// Stops the groups that have to move. In the others, the pods that have the disks get the label that the new ones look for.
    pub(super) fn gather(&self, stages: &mut Stages) {
        let mut tasks = Vec::<Task>::new();
        for (name, group) in &self.groups {
            let strays = group.holders.iter().filter(|pod| group.leaving.is_empty() && node_group(pod) != Some(name));
            let mark = |pod: &&Object| Operation::Mark {
                object: (*pod).clone(),
                metadata: Map::of("labels", Map::of(SAME_NODE, *name)),
            };
            tasks.extend(strays.map(|pod| mark(pod).into()));
            tasks.push(stopping(self.comparison.request.release, &group.leaving, Cause::Pause, None).into());
        }
        stages.side_by_side(tasks);
    }
}

/// Applies what the pods of the `trials` pull with, and then has those follow.
pub(super) fn try_first(comparison: &mut Comparison, trials: Vec<Trial>, stages: &mut Stages) {
    let mut inputs = HashSet::new();
    for spec in trials.iter().map(|trial| pod_spec(&trial.workload)) {
        inputs.extend(spec.get("imagePullSecrets").items().iter().map(|login| (SECRET.name, login.get("name").text())));
        inputs.insert((SERVICE_ACCOUNT.name, spec.get("serviceAccountName").text()));
    }
    let (state, mut tasks) = (comparison.state, Vec::new());
    for entry in comparison.entries.values_mut().filter(|entry| matches!(entry.action, Action::Create | Action::Update))
    {
        if inputs.contains(&(entry.object.kind(), entry.object.name())) && entry.removals.is_empty() {
            tasks.push(applying(entry, state));
            entry.action = Action::Keep;
        }
    }
    stages.side_by_side(tasks);
    stages.side_by_side(trials.into_iter().map(|trial| Operation::Try(Box::new(trial))));
}
