//! The one table of the kinds that davit writes, reads or has to treat with care.

use davit_document::{Node, Text};

use self::Listing::{Always, IfAllowed};
use crate::Object;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Kind {
    pub api_version: &'static str,
    pub name: &'static str,
    pub plural: &'static str,
    pub is_namespaced: bool,
    /// The path to its pod template, if it has one. For a Pod it is empty.
    pub pod_template: Option<&'static [&'static str]>,
    /// Whether deleting one deletes data that no manifest can bring back.
    pub holds_data: bool,
    pub listing: Listing,
}

/// When davit lists the objects of a kind, to learn what runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Listing {
    Always,
    /// A user may lack the permission, and then cannot have made any.
    IfAllowed,
    IfWanted,
}

const fn kind(api_version: &'static str, name: &'static str, plural: &'static str) -> Kind {
    Kind {
        api_version,
        name,
        plural,
        is_namespaced: true,
        pod_template: None,
        holds_data: false,
        listing: Listing::IfWanted,
    }
}

/// Where most kinds have their pod template.
pub const USUAL_TEMPLATE: &[&str] = &["spec", "template"];
const MAPS: &str = "boos.mattmoor.io/v1alpha1";
const NETWORKING: &str = "networking.k8s.io/v1";
const RBAC: &str = "rbac.authorization.k8s.io/v1";

macro_rules! table {
    ($($constant:ident = $kind:expr;)*) => {
        $(pub const $constant: Kind = $kind;)*
        const ALL: &[Kind] = &[$($constant),*];
    };
}

// Up to `JOB`, this is the order in which objects are applied: what a pod needs comes before the pod.
table! {
    NAMESPACE = kind("v1", "Namespace", "namespaces").cluster_wide().with_data();
    CUSTOM_RESOURCE_DEFINITION = kind("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions")
        .cluster_wide()
        .with_data();
    CLUSTER_ROLE = kind(RBAC, "ClusterRole", "clusterroles").cluster_wide();
    CLUSTER_ROLE_BINDING = kind(RBAC, "ClusterRoleBinding", "clusterrolebindings").cluster_wide();
    SERVICE_ACCOUNT = kind("v1", "ServiceAccount", "serviceaccounts").listed(IfAllowed);
    ROLE = kind(RBAC, "Role", "roles").listed(IfAllowed);
    ROLE_BINDING = kind(RBAC, "RoleBinding", "rolebindings").listed(IfAllowed);
    NETWORK_POLICY = kind(NETWORKING, "NetworkPolicy", "networkpolicies").listed(IfAllowed);
    SECRET = kind("v1", "Secret", "secrets").listed(Always);
    CONFIG_MAP = kind("v1", "ConfigMap", "configmaps").listed(Always);
    MUTABLE_MAP = kind(MAPS, "MutableMap", "mutablemaps");
    PERSISTENT_VOLUME_CLAIM = kind("v1", "PersistentVolumeClaim", "persistentvolumeclaims")
        .with_data()
        .listed(Always);
    SERVICE = kind("v1", "Service", "services").listed(Always);
    JOB = kind("batch/v1", "Job", "jobs").with_pods(USUAL_TEMPLATE).listed(Always);

    CILIUM_NETWORK_POLICY = kind("cilium.io/v2", "CiliumNetworkPolicy", "ciliumnetworkpolicies");
    CONTROLLER_REVISION = kind("apps/v1", "ControllerRevision", "controllerrevisions")
        .with_pods(&["data", "spec", "template"]);
    CRON_JOB = kind("batch/v1", "CronJob", "cronjobs").with_pods(&["spec", "jobTemplate", "spec", "template"])
        .listed(Always);
    DAEMON_SET = kind("apps/v1", "DaemonSet", "daemonsets").with_pods(USUAL_TEMPLATE).listed(Always);
    DEPLOYMENT = kind("apps/v1", "Deployment", "deployments").with_pods(USUAL_TEMPLATE).listed(Always);
    EVENT = kind("v1", "Event", "events");
    HORIZONTAL_POD_AUTOSCALER = kind("autoscaling/v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers")
        .listed(IfAllowed);
    HTTP_ROUTE = kind("gateway.networking.k8s.io/v1", "HTTPRoute", "httproutes");
    IMMUTABLE_MAP = kind(MAPS, "ImmutableMap", "immutablemaps");
    INGRESS = kind(NETWORKING, "Ingress", "ingresses").listed(IfAllowed);
    INGRESS_CLASS = kind(NETWORKING, "IngressClass", "ingressclasses").cluster_wide();
    LEASE = kind("coordination.k8s.io/v1", "Lease", "leases");
    LIMIT_RANGE = kind("v1", "LimitRange", "limitranges").listed(IfAllowed);
    MUTATING_WEBHOOK_CONFIGURATION =
        kind("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "mutatingwebhookconfigurations")
            .cluster_wide();
    NODE = kind("v1", "Node", "nodes").cluster_wide();
    PERSISTENT_VOLUME = kind("v1", "PersistentVolume", "persistentvolumes").cluster_wide().with_data();
    POD = kind("v1", "Pod", "pods").with_pods(&[]).listed(Always);
    POD_DISRUPTION_BUDGET = kind("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets").listed(IfAllowed);
    POD_TEMPLATE = kind("v1", "PodTemplate", "podtemplates").with_pods(&["template"]);
    REPLICA_SET = kind("apps/v1", "ReplicaSet", "replicasets").with_pods(USUAL_TEMPLATE);
    REPLICATION_CONTROLLER = kind("v1", "ReplicationController", "replicationcontrollers").with_pods(USUAL_TEMPLATE);
    RESOURCE_QUOTA = kind("v1", "ResourceQuota", "resourcequotas").listed(IfAllowed);
    SERVICE_MONITOR = kind("monitoring.coreos.com/v1", "ServiceMonitor", "servicemonitors");
    STATEFUL_SET = kind("apps/v1", "StatefulSet", "statefulsets").with_pods(USUAL_TEMPLATE).listed(Always);
    STORAGE_CLASS = kind("storage.k8s.io/v1", "StorageClass", "storageclasses").cluster_wide();
}

// These are not in the table, so one from a user's block still counts as data that davit does not know.
pub const CERTIFICATE: Kind = kind("cert-manager.io/v1", "Certificate", "certificates");
pub const ISSUER: Kind = kind("cert-manager.io/v1", "Issuer", "issuers");
pub const POD_METRICS: Kind = kind("metrics.k8s.io/v1beta1", "PodMetrics", "pods");
pub const SELF_SUBJECT_REVIEW: Kind =
    kind("authentication.k8s.io/v1", "SelfSubjectReview", "selfsubjectreviews").cluster_wide();
pub const GATEWAY: Kind = kind("gateway.networking.k8s.io/v1", "Gateway", "gateways");

/// The kinds that a service can become.
pub const WORKLOADS: [Kind; 5] = [DEPLOYMENT, STATEFUL_SET, DAEMON_SET, JOB, CRON_JOB];

impl Kind {
    const fn cluster_wide(self) -> Self {
        Kind { is_namespaced: false, ..self }
    }

    const fn with_data(self) -> Self {
        Kind { holds_data: true, ..self }
    }

    const fn listed(self, listing: Listing) -> Self {
        Kind { listing, ..self }
    }

    const fn with_pods(self, template: &'static [&'static str]) -> Self {
        Kind { pod_template: Some(template), ..self }
    }

    /// None for a kind that is not in the table, such as another group's `Service`.
    pub fn find(group: &str, name: &str) -> Option<Kind> {
        ALL.iter().find(|kind| kind.name == name && kind.group() == group).copied()
    }

    /// Empty for the core group.
    pub fn group(self) -> &'static str {
        group_of(self.api_version)
    }
}

/// A kind as the API serves it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Resource {
    pub api_version: Text,
    /// Empty if it is not known.
    pub kind: Text,
    pub plural: Text,
}

impl From<Kind> for Resource {
    fn from(kind: Kind) -> Self {
        Resource { api_version: kind.api_version.into(), kind: kind.name.into(), plural: kind.plural.into() }
    }
}

impl Resource {
    pub fn group_and_version(&self) -> (&str, &str) {
        self.api_version.split_once('/').unwrap_or(("", &self.api_version))
    }

    /// The items of a list, and metadata alone, come without their kind.
    pub fn object(&self, mut body: Node) -> Object {
        if !self.kind.is_empty() {
            body.set("apiVersion", &self.api_version);
            body.set("kind", &self.kind);
        }
        body.into()
    }
}

/// A kind that a cluster serves.
#[derive(Clone)]
pub struct Served {
    pub resource: Resource,
    pub is_namespaced: bool,
}

pub(crate) fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

/// The kinds that every cluster has, and that each `up` lists.
pub fn usual() -> impl Iterator<Item = Kind> {
    ALL.iter().copied().filter(|kind| kind.listing != Listing::IfWanted)
}

/// Objects with a lower number are applied first.
pub fn apply_order(name: &str) -> usize {
    let position = |name: &str| ALL.iter().position(|kind| kind.name == name);
    position(name).filter(|own| Some(*own) <= position(JOB.name)).unwrap_or(ALL.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kind_is_known_only_in_its_own_group() {
        assert_eq!(Kind::find("", "Service"), Some(SERVICE));
        assert_eq!(Kind::find("serving.knative.dev", "Service"), None);
        assert_eq!(Kind::find("", "Certificate"), None);
    }

    #[test]
    fn what_a_pod_needs_is_applied_before_it() {
        assert!(["Namespace", "Secret", "Service", "Job", "Deployment"].map(apply_order).is_sorted_by(|a, b| a < b));
        assert_eq!(apply_order("Ingress"), apply_order("Certificate"));
    }
}
