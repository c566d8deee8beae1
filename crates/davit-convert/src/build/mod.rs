//! A [`Plan`] to objects, in two passes.
//!
//! The first drafts each pod, with the ConfigMaps and Secrets that it reads. The second makes each pod's workload,
//! dependencies first. A Job's name is a hash that covers the names of its snapshots and of the Jobs that it waits
//! for, so it can be worked out only then.
//!
//! The hash covers fields in their order, and `offline::identity` fails if a name changes.

mod backup;
mod bound_files;
mod claims;
mod connections;
mod container;
mod converter;
mod dns;
mod docker_defaults;
mod encryption;
mod environment;
mod files;
mod fill_job;
mod first_use;
mod health;
mod helper;
mod hooks;
mod host_names;
mod https;
mod image_hosts;
mod image_volumes;
mod inputs;
mod mentions;
mod metadata;
mod monitor;
mod mount_warnings;
mod mounts;
mod network;
mod node_groups;
mod order;
mod overrides;
mod own_name;
mod own_traefik;
mod placement;
mod plain_services;
mod pod;
mod policies;
mod published;
mod published_port;
mod replicas;
mod resources;
mod routes;
mod secret_words;
mod security;
mod shared_networks;
mod uploads;
mod workload;

use std::collections::HashMap;
use std::ops::Range;

use davit_document::{Disk, Report};
use davit_object::ObjectId;
use davit_object::backup::Backup;
use davit_pods::Freezer;

#[cfg(test)]
pub(crate) use self::backup::KEYS as BACKUP_KEYS;
pub(crate) use self::connections::Connections;
use self::files::Files;
use self::fill_job::FillJobs;
pub(crate) use self::first_use::volume_owner;
pub(crate) use self::health::unhealthy_after;
#[cfg(test)]
pub(crate) use self::https::KEYS as ACME_KEYS;
use self::order::Dependency;
#[cfg(test)]
pub(crate) use self::overrides::TARGETS as OVERRIDE_TARGETS;
use self::pod::PodDraft;
use crate::objects::Objects;
use crate::options::Waits;
use crate::plan::Plan;

pub(crate) struct Built {
    pub(crate) objects: Objects,
    /// By pod.
    pub(crate) workloads: Vec<ObjectId>,
    /// By pod: the positions of the objects that it was the first to need.
    pub(crate) positions: Vec<Range<usize>>,
    /// By pod.
    pub(crate) connections: Vec<Connections>,
    pub(crate) freezer: Freezer,
    pub(crate) backup: Option<Backup>,
    pub(crate) copied: Option<Backup>,
}

pub(crate) fn all(plan: &Plan, disk: &Disk, report: &mut Report) -> Built {
    files::mark_secrets(plan, disk, report);
    let (mut library, mut files) = (overrides::library(plan, disk, report), Files::new(plan, disk));
    let needed_unready = order::needed_unready(plan);
    let draft = |pod| pod::draft(plan, pod, needed_unready.contains(&pod), &mut files, &mut library, report);
    let mut drafts: Vec<PodDraft> = build_order(plan).into_iter().map(draft).collect();
    node_groups::share_constraints(plan, &mut drafts, report);
    network::check_port_clashes(plan, drafts.iter().map(|draft| &draft.connections), report);
    let declared = overrides::declared_objects(plan, &mut library, disk, report);

    let backup = backup::describe(plan, &drafts, report);
    let copied = plan.options.copies_data.then(|| backup::describe_copy(plan, &drafts, report));
    let so_far = drafts
        .iter()
        .flat_map(|draft| &draft.objects)
        .chain(&declared)
        .chain(backup.iter().map(|backup| &backup.secret));
    let freezer = Freezer::new(so_far, plan.freeze(), plan.options.has_external_secrets, plan.options.salt.as_deref());
    let (mut objects, mut finished, mut made) = (Objects::default(), HashMap::new(), Vec::new());
    let (mut fill_jobs, mut connections) = (FillJobs::default(), vec![Connections::default(); plan.pods.len()]);
    let mut open_ports = vec![Default::default(); plan.pods.len()];
    for mut draft in drafts {
        open_ports[draft.pod] = std::mem::take(&mut draft.open_ports);
        let (pod, lists_unready, start) = (draft.pod, draft.lists_unready, objects.len());
        connections[pod] = std::mem::take(&mut draft.connections);
        let waits = order::waits(plan, pod, &finished, report);
        if plan.options.waits == Waits::Pods {
            waits.add_to(plan, &mut draft);
        }
        let (mut own, workload) = workload::build(plan, draft, &mut library, &freezer, report);
        overrides::override_network(plan, pod, &mut own, &mut library, report);
        shared_networks::mark(plan, pod, &mut own);
        let id = workload.id();
        fill_jobs.note_mounter(plan, pod, &workload);
        finished.insert(pod, Dependency::new(&workload, waits, lists_unready));
        own.into_iter().chain([workload]).for_each(|object| objects.add(object, report));
        made.push((pod, id, start..objects.len()));
    }
    fill_jobs.build(plan, &freezer).into_iter().for_each(|job| objects.add(job, report));
    let converted = plan.converted.iter().flat_map(|service| converter::objects(plan, service, report));
    let others = Vec::from_iter(converted.chain(declared));
    let policies = policies::all(plan, &open_ports, &others, report);
    let content = uploads::content_objects(plan, disk, report);
    let saving = backup.iter().flat_map(|backup| backup::objects(plan, backup, objects.as_slice())).collect();
    let https = https::objects(plan, objects.as_slice(), disk, report);
    let links = shared_networks::links(plan, report);
    [content, policies, links, saving, https, others]
        .into_iter()
        .flatten()
        .for_each(|object| objects.add(object, report));

    made.sort_by_key(|(pod, ..)| *pod);
    let (workloads, positions) = made.into_iter().map(|(_, id, positions)| (id, positions)).unzip();
    Built { objects, workloads, positions, connections, freezer, backup, copied }
}

/// What each pod connects to.
pub(crate) fn connections(plan: &Plan, disk: &Disk) -> Vec<Connections> {
    let unseen = &mut Report::default();
    let (mut library, mut files) = (overrides::library(plan, disk, unseen), Files::new(plan, disk));
    (0..plan.pods.len()).map(|pod| pod::draft(plan, pod, false, &mut files, &mut library, unseen).connections).collect()
}

/// The pods that need no other, then those that need only these, and so on. An exported chart has this order.
fn build_order(plan: &Plan) -> Vec<usize> {
    let needs = |pod| plan.services_of(pod).flat_map(|service| plan.dependencies(service)).map(|(other, _)| other.pod);
    let mut order = davit_object::dependencies_first(0..plan.pods.len(), |pod| needs(pod).collect());
    let mut depths: Vec<Option<usize>> = vec![None; plan.pods.len()];
    for &pod in &order {
        depths[pod] = Some(needs(pod).filter_map(|other| depths[other]).max().map_or(0, |deepest| deepest + 1));
    }
    order.sort_by_key(|pod| depths[*pod]);
    order
}
