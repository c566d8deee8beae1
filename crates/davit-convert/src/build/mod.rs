//! A [`Plan`] to objects. Each module adds its subject to the pod that is being drafted.

mod bound_files;
mod container;
mod dns;
mod environment;
mod files;
mod health;
mod helper;
mod hooks;
mod host_names;
mod metadata;
mod network;
mod order;
mod placement;
mod policies;
mod resources;
mod security;
mod storage;
mod workload;

use std::collections::{BTreeMap, HashMap};

use davit_blocks::names::{LABEL_LENGTH, legal_name, short_hash};
use davit_document::{Disk, Map, Node, Report, Text, text};
use sha2::{Digest, Sha256};

use crate::host_text::Certainty;
use crate::naming::Identity;
use crate::objects::Objects;
use crate::plan::{Member, Plan, Role, dependencies_first};

struct Builder<'p> {
    plan: &'p Plan<'p>,
    disk: &'p Disk,
    report: &'p mut Report,
    objects: Objects,
    /// By pod. Dependencies are built first, so that their dependents know what to wait for.
    built: Vec<Option<order::Built>>,
    shared_files: HashMap<(&'static str, &'p str, bool), Option<files::SharedFile>>,
    draft: Draft,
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
    /// Of all that the pod reads from ConfigMaps and Secrets.
    configuration: Option<Sha256>,
    /// The members whose names the pod's settings hold.
    dialled: HashMap<usize, Certainty>,
}

pub(crate) fn objects<'p>(plan: &'p Plan<'p>, disk: &'p Disk, report: &'p mut Report) -> Objects {
    let mut builder = Builder {
        plan,
        disk,
        report,
        objects: Objects::default(),
        built: plan.pods.iter().map(|_| None).collect(),
        shared_files: HashMap::new(),
        draft: Draft::default(),
    };
    let needs =
        |pod| plan.members_of(pod).flat_map(|member| plan.dependencies(member)).map(|(other, _)| other.pod).collect();
    for pod in dependencies_first(plan.pods.len(), needs) {
        builder.objects.start_pod(pod);
        builder.pod(pod);
    }
    builder.objects
}

impl<'p> Builder<'p> {
    fn pod(&mut self, pod: usize) {
        let plan = self.plan;
        let lead = plan.lead(pod);
        self.draft = Draft::default();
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
        self.placement(lead);
        self.services(pod);
        self.network_policy(pod);
        self.warn_of_unseen_names(pod);
        let waits = self.waits(pod);
        let mut init = self.waiting_containers(lead, &waits);
        init.append(&mut self.draft.preparations);
        init.append(&mut early);
        let workload = self.workload(pod, init, main);
        self.built[pod] = Some(order::Built { workload, waits, lists_unready: self.dials_itself(pod) });
    }

    fn add(&mut self, kind: &str, name: &str, owner: &Identity, fields: Map) {
        self.objects.add(self.plan.naming.object(kind, name, owner, Map::new(), fields), self.report);
    }

    fn selector(&self, member: &Member) -> Map {
        self.plan.naming.selector(&self.plan.lead(member.pod).identity)
    }
}

impl Draft {
    /// Adds a volume to the pod, once, and returns its name. `purpose` tells apart two that would have one name.
    fn volume(&mut self, purpose: &str, source: Map) -> Text {
        let source = Node::from(source);
        let mut name = legal_name(purpose, LABEL_LENGTH);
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
