//! A [`Plan`] to objects. Each module adds its subject to the pod that is being drafted.

mod bound_files;
mod container;
mod converter;
mod dns;
mod encryption;
mod environment;
mod files;
mod freezing;
mod health;
mod helper;
mod hooks;
mod host_names;
mod images;
mod metadata;
mod monitor;
mod network;
mod order;
mod outlets;
pub(crate) mod overrides;
mod placement;
mod policies;
mod replicas;
mod resources;
mod routes;
mod schedule;
mod security;
mod storage;
mod workload;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::OnceLock;

use davit_blocks::names::{LABEL_LENGTH, is_dns_label, legal_name, short_hash};
use davit_blocks::{Library, Patch};
use davit_document::{Disk, Map, Node, Report, Text, text};
use sha2::{Digest, Sha256};

pub(crate) use self::freezing::freeze;
pub(crate) use self::network::listed_ports;
pub(crate) use self::workload::rolling_update;
use crate::host_text::Certainty;
use crate::naming::Identity;
use crate::objects::Objects;
use crate::plan::{Member, Plan, Role};

struct Builder<'p> {
    plan: &'p Plan<'p>,
    disk: &'p Disk,
    report: &'p mut Report,
    objects: Objects,
    library: Library,
    shared: &'p Shared,
    shared_files: HashMap<(&'static str, &'p str, bool), Option<files::SharedFile>>,
    draft: Draft,
}

/// What every pod may need to know of the others.
struct Shared {
    /// By pod. Dependencies are built first, so that their dependents know what to wait for.
    built: Vec<OnceLock<order::Built>>,
    /// The pods that a one-off service starts after, without waiting for their health.
    set_up_by_job: HashSet<usize>,
    /// The `extra_hosts` of all who mount a secret or config, by its kind of object and its name.
    pinned_for_files: HashMap<(&'static str, Text), Node>,
}

/// What the modules gather for one pod.
#[derive(Default)]
struct Draft {
    spec: Map,
    security: Map,
    labels: Map,
    annotations: Map,
    /// Init containers that prepare volumes.
    preparations: Vec<Node>,
    volumes: Map,
    claim_templates: BTreeMap<Text, Node>,
    /// Of what the pod reads from ConfigMaps and Secrets that are not frozen.
    configuration: Option<Sha256>,
    /// The overrides of the workload, in their order.
    patches: Vec<Patch>,
    /// Container ports and their protocols that something outside the project dials.
    open_ports: BTreeSet<(u16, &'static str)>,
    /// The members whose names the pod's settings hold.
    dialled: HashMap<usize, Certainty>,
}

pub(crate) fn objects(plan: &Plan, disk: &Disk, report: &mut Report) -> Objects {
    let library = overrides::library(plan, plan.naming.slug(false).map(Text::as_str), disk, report);
    let shared = Shared {
        built: plan.pods.iter().map(|_| OnceLock::new()).collect(),
        set_up_by_job: order::set_up_by_job(plan),
        pinned_for_files: files::pinned_hosts(plan),
    };
    let mut builder = Builder::new(plan, disk, &shared, library, report);
    builder.all_pods();
    builder.objects.start_pod(plan.pods.len());
    let start = builder.objects.list().len();
    plan.converted.iter().for_each(|member| builder.converter(member));
    builder.objects.of_converters = start..builder.objects.list().len();
    builder.further_objects();
    builder.objects
}

impl<'p> Builder<'p> {
    fn new(plan: &'p Plan<'p>, disk: &'p Disk, shared: &'p Shared, library: Library, report: &'p mut Report) -> Self {
        let (objects, shared_files, draft) = Default::default();
        Builder { plan, disk, report, objects, library, shared, shared_files, draft }
    }

    fn pod(&mut self, pod: usize) {
        let plan = self.plan;
        let lead = plan.lead(pod);
        self.draft = Draft::default();
        self.objects.start_pod(pod);
        let start = self.objects.list().len();
        self.read_workload_overrides(pod);
        self.claims(pod);
        let (mut early, mut main) = (Vec::new(), Vec::new());
        for member in plan.members_of(pod) {
            let container = self.container(member);
            early.extend(self.pre_start(member, &container));
            let container = Node::from(container).at(member.identity.span);
            match member.role {
                Role::Main if member.id == lead.id => main.insert(0, container),
                Role::Main => main.push(container),
                Role::Sidecar { .. } | Role::Init => early.push(container),
            }
        }
        // The lead goes last, so that its word counts.
        for member in plan.members_of(pod).filter(|member| member.id != lead.id).chain([lead]) {
            self.pod_security(member);
            self.name_resolution(member);
            self.pod_metadata(member);
        }
        self.pod_labels(pod);
        self.pull_secrets(pod);
        self.placement(lead);
        self.services(pod);
        self.publish(pod);
        self.network_policy(pod);
        self.warn_of_unseen_names(pod);
        let waits = self.waits(pod);
        let mut init = self.waiting_containers(lead, &waits);
        init.append(&mut self.draft.preparations);
        init.append(&mut early);
        let (workload, runs) = self.workload(pod, init, main);
        self.override_network(pod, start);
        self.shared.built[pod].get_or_init(|| order::Built {
            workload,
            runs,
            waits,
            lists_unready: self.is_needed_unready(pod),
        });
    }

    fn add(&mut self, kind: &str, name: &str, owner: &Identity, fields: Map) {
        self.objects.add(self.plan.naming.object(kind, name, owner, Map::new(), fields), self.report);
    }

    /// With the annotations that the service's labels ask for.
    fn add_annotated(&mut self, kind: &str, name: &str, owner: &Member, fields: Map) {
        let annotations = metadata::labelled_annotations(&owner.labels, kind);
        self.objects.add(self.plan.naming.object(kind, name, &owner.identity, annotations, fields), self.report);
    }

    fn selector(&self, member: &Member) -> Map {
        let lead = self.plan.lead(member.pod);
        self.plan.naming.selector(lead.key(), lead.identity.singleton)
    }
}

impl Draft {
    /// Adds a volume to the pod, once, and returns its name. `purpose` tells apart two that would have one name.
    fn volume(&mut self, purpose: &str, source: Map) -> Text {
        let source = Node::from(source);
        let mut name = if is_dns_label(purpose) { purpose.into() } else { legal_name(purpose, LABEL_LENGTH) };
        while self.claim_templates.contains_key(&name) || self.volumes.get(&name).is_some_and(|other| *other != source)
        {
            name = legal_name(&text!("{name}-{}", short_hash(purpose)), LABEL_LENGTH);
        }
        self.volumes.insert(name.clone(), source);
        name
    }

    /// Makes a change of these bytes roll the pods.
    fn depends_on_content(&mut self, bytes: impl AsRef<[u8]>) {
        let digest = self.configuration.get_or_insert_default();
        digest.update((bytes.as_ref().len() as u64).to_be_bytes());
        digest.update(bytes);
    }
}
