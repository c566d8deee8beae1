//! A pod that runs nothing, and only finds out whether a workload's pods would get a node, their disks and their images.
//!
//! The role `edit` may read neither nodes nor PersistentVolumes, so only the scheduler can say where a pod fits. The
//! trial also has new disks made beside the old ones.

use std::collections::BTreeSet;

use davit_document::{Code, Diagnostic, Map, Node, Text, quoted_list, shell_word};
use davit_object::Object;
use davit_object::affinity::{NODE_TERMS, PREFERRED, node_named, on_nodes};
use davit_object::helper::{self, Load};
use davit_object::release::Service;

use crate::health::{Problem, Report, has_disks_apart, lacks_room, scheduler_says};
use crate::objects::nodes::node_of;
use crate::objects::placement::pod_spec;
use crate::objects::resources::{amount, amount_text};
use crate::objects::secrets::Secrets;
use crate::objects::status::{Container, containers};

/// No image has it, so a container fails as soon as its image is there.
const NO_PROGRAM: &str = "/davit-only-pulls-this-image";
/// These say where a pod may run, and how it pulls.
const OF_THE_POD: [&str; 7] = [
    "imagePullSecrets",
    "nodeName",
    "nodeSelector",
    "runtimeClassName",
    "schedulerName",
    "serviceAccountName",
    "tolerations",
];

#[derive(Clone)]
pub struct Trial {
    /// That of its pod.
    pub name: Text,
    /// As it was converted, so that its fields know their places.
    pub workload: Object,
    pub services: Vec<Service>,
    /// Empty if it is enough that the pod gets a node.
    pub images: BTreeSet<Text>,
    /// The pod names these without mounting them. A new one gets its storage where the others are.
    pub disks: Vec<Disk>,
    /// Where the workload runs now.
    pub node: Option<Text>,
    /// Whether it has to stay there, since others have its disks.
    pub keeps_node: bool,
    /// By resource, how much more its pods reserve than those that run.
    pub further_requests: Vec<(&'static str, f64)>,
}

#[derive(Clone)]
pub struct Disk {
    pub claim: Text,
    /// As in the Compose file.
    pub volume: Option<Text>,
    /// Where it is, as far as that is known.
    pub place: Option<String>,
}

impl Trial {
    pub fn pod_spec(&self) -> Map {
        let own = pod_spec(&self.workload);
        let mut images = self.images.clone();
        let pulled = self.workload.containers().filter(|container| images.remove(container.get("image").text()));
        let chosen = Vec::from_iter(pulled.chain(self.workload.containers().take(self.images.is_empty().into())));
        let mut containers = Vec::from_iter(chosen.into_iter().map(like));
        for (resource, more) in &self.further_requests {
            for (_, amounts) in containers.iter_mut().take(1).flat_map(|first| first.branch("resources").entries_mut())
            {
                amounts.set(resource, amount_text(resource, amount(amounts.get(resource)).unwrap_or(0.0).max(*more)));
            }
        }
        let mut security = own.get("securityContext").clone().into_map();
        security.retain(|key, _| !key.starts_with("fsGroup") && key != "sysctls");
        let claims = Vec::from_iter(self.disks.iter().map(|disk| (disk.claim.as_str(), None)));
        let spec = helper::pod(Map::new(), &claims)
            .with("containers", containers)
            .with("terminationGracePeriodSeconds", 1_i64)
            .with_any("securityContext", security)
            .with_any("affinity", Map::new().with_any("nodeAffinity", self.node_affinity()));
        OF_THE_POD.iter().fold(spec, |spec, key| spec.with(key, own.get(key).clone()))
    }

    fn node_affinity(&self) -> Map {
        let mut affinity = pod_spec(&self.workload).dig(&NODE_TERMS[..2]).clone();
        let Some(here) = self.node.as_deref().map(node_named) else { return affinity.into_map() };
        match affinity.dig_mut(&NODE_TERMS[2..]) {
            _ if !self.keeps_node => {
                affinity.into_map().with(PREFERRED, vec![Map::of("weight", 100_i64).with("preference", here)])
            }
            None => on_nodes(here),
            Some(terms) => {
                terms.items_mut().iter_mut().for_each(|term| term.set("matchFields", here.get("matchFields").cloned()));
                affinity.into_map()
            }
        }
    }

    /// It also passes if there is only no room for one more pod, since the workload's own makes room.
    pub fn has_passed(&self, pod: &Object) -> bool {
        let is_pulled = |container: &Container| {
            container.last_end().is_some() || container.waiting("reason").starts_with("CreateContainer")
        };
        match node_of(pod) {
            Some(_) => containers(pod).filter(is_pulled).count() >= self.images.len(),
            None => scheduler_says(pod).is_some_and(|said| {
                lacks_room(said)
                    && self
                        .further_requests
                        .iter()
                        .all(|(resource, _)| !said.contains(&format!("Insufficient {resource}")))
            }),
        }
    }

    pub fn failure(&self, problem: &Problem, secrets: &Secrets) -> Diagnostic {
        let (workload, services) = (&self.workload, &self.services[..]);
        let placed = Vec::from_iter(self.disks.iter().filter(|disk| disk.place.is_some()));
        let are_apart = has_disks_apart(&problem.said) && !lacks_room(&problem.said);
        let Some(last) = placed.last().filter(|_| are_apart) else {
            return Report { problem, workload, services, log: "", secrets }.to_diagnostic();
        };
        let (name, span) = services.first().map_or((workload.name(), workload.body.span), |own| (&own.name, own.span));
        let names = quoted_list(placed.iter().map(|disk| disk.volume.as_ref().unwrap_or(&disk.claim)));
        let places = placed
            .iter()
            .map(|disk| format!("the PVC {} is {}", disk.claim, disk.place.as_deref().unwrap_or_default()));
        let volume = shell_word(last.volume.as_ref().unwrap_or(&last.claim));
        let in_namespace = format!("-n {}", shell_word(workload.namespace().unwrap_or_default()));
        Diagnostic::error(Code::Unschedulable, format!("no node may run service `{name}` and can mount the disks that must be there: {names}"))
            .at(span, "")
            .about(name)
            .output(places.chain([problem.said.clone()]))
            .help(format!(
                "a disk stays in its zone or on its node. Undo the change, or move a volume with these commands, and run `davit up` again.\n\
                 They are for {volume}; add the flags that you gave `up`, and keep the archive until you have seen the data"
            ))
            .steps([
                format!("davit stop {in_namespace}"),
                format!("davit volumes export {in_namespace} {volume} -o moving.tar && kubectl delete {in_namespace} pvc/{}", last.claim),
                format!("davit volumes import {in_namespace} {volume} moving.tar"),
            ])
    }
}

/// With the permissions of the real one, which the namespace is known to allow.
fn like(container: &Node) -> Node {
    helper::container(container.get("name").text(), container.get("image").text(), vec![NO_PROGRAM])
        .with("imagePullPolicy", container.get("imagePullPolicy").clone())
        .with("securityContext", container.get("securityContext").clone())
        .with("resources", Load::Light.resources())
        .into()
}
