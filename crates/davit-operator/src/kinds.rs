//! The kinds that the operator reads and writes.

use std::fmt;
use std::str::FromStr;

use davit_blocks::names::{is_dns_label, is_dns_name};
use davit_pods::Holder;
use davit_pods::marks::MAPS_VERSION;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Kind {
    pub(crate) api_version: &'static str,
    /// Empty for one that is added by configuration.
    pub(crate) name: &'static str,
    pub(crate) plural: &'static str,
    /// The way to its pod template.
    pub(crate) template: &'static [&'static str],
}

const fn kind(api_version: &'static str, name: &'static str, plural: &'static str) -> Kind {
    Kind { api_version, name, plural, template: &["spec", "template"] }
}

pub(crate) const MUTABLE_MAP: Kind = kind(MAPS_VERSION, "MutableMap", "mutablemaps");
pub(crate) const IMMUTABLE_MAP: Kind = kind(MAPS_VERSION, "ImmutableMap", "immutablemaps");
pub(crate) const CONFIG_MAP: Kind = kind("v1", "ConfigMap", "configmaps");
pub(crate) const SECRET: Kind = kind("v1", "Secret", "secrets");
pub(crate) const EVENT: Kind = kind("v1", "Event", "events");
pub(crate) const DEFINITION: Kind =
    kind("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions");
pub(crate) const WEBHOOKS: Kind =
    kind("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "mutatingwebhookconfigurations");

pub(crate) const STATEFUL_SET: Kind = kind("apps/v1", "StatefulSet", "statefulsets");
pub(crate) const REPLICA_SET: Kind = kind("apps/v1", "ReplicaSet", "replicasets");
pub(crate) const JOB: Kind = kind("batch/v1", "Job", "jobs");
pub(crate) const POD: Kind = Kind { template: &[], ..kind("v1", "Pod", "pods") };

/// Each comes before those that are made from it.
const WORKLOADS: [Kind; 7] = [
    kind("apps/v1", "Deployment", "deployments"),
    STATEFUL_SET,
    kind("apps/v1", "DaemonSet", "daemonsets"),
    Kind { template: &["spec", "jobTemplate", "spec", "template"], ..kind("batch/v1", "CronJob", "cronjobs") },
    REPLICA_SET,
    JOB,
    POD,
];

/// These are never pinned, but keep the snapshots that they name.
pub(crate) const OTHER_USERS: [Kind; 3] = [
    Kind { template: &["template"], ..kind("v1", "PodTemplate", "podtemplates") },
    kind("v1", "ReplicationController", "replicationcontrollers"),
    Kind { template: &["data", "spec", "template"], ..kind("apps/v1", "ControllerRevision", "controllerrevisions") },
];

pub(crate) fn workloads(further: &[TemplateKind]) -> Vec<Kind> {
    further.iter().map(|kind| kind.0).chain(WORKLOADS).collect()
}

impl Kind {
    pub(crate) fn of(holder: Holder) -> Kind {
        if holder == Holder::Secret { SECRET } else { CONFIG_MAP }
    }

    pub(crate) fn group_and_version(self) -> (&'static str, &'static str) {
        self.api_version.split_once('/').unwrap_or(("", self.api_version))
    }

    /// Whether Kubernetes refuses a change of its pods' references.
    pub(crate) fn is_fixed(self) -> bool {
        self == JOB || self == POD
    }
}

/// A further kind with a pod template, written `GROUP/VERSION/PLURAL[=PATH]`.
#[derive(Clone, Copy, Debug)]
pub struct TemplateKind(Kind);

impl FromStr for TemplateKind {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text: &'static str = text.to_owned().leak();
        let (resource, path) = text.split_once('=').unwrap_or((text, "spec.template"));
        let template: &[&str] = path.split('.').collect::<Vec<_>>().leak();
        let is_field = |key: &&str| !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric());
        let is_legal = |(api_version, plural): &(&str, &str)| {
            api_version.split_once('/').is_some_and(|(group, version)| is_dns_name(group) && is_dns_label(version))
                && is_dns_label(plural)
                && template[0] == "spec"
                && template.iter().all(is_field)
        };
        let (api_version, plural) = (resource.rsplit_once('/').filter(is_legal))
            .ok_or("write it as GROUP/VERSION/PLURAL, and add =spec.PATH if its pod template is not spec.template")?;
        Ok(TemplateKind(Kind { api_version, name: "", plural, template }))
    }
}

impl fmt::Display for TemplateKind {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}/{}={}", self.0.api_version, self.0.plural, self.0.template.join("."))
    }
}
