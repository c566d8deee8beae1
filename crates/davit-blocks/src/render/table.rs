//! Every render.

use davit_document::{Map, Node};
use davit_object::kinds::{self, Kind};

use super::block::Block;
use super::defaults::{self, default};
use super::definition::{Path, Render};
use super::{data, network, pod};

const SPEC: &[Path] = &[&["spec"]];
const WORKLOAD: &[Path] = &[&["spec"], &["spec", "template", "spec"]];
const CRON_JOB: &[Path] =
    &[&["spec"], &["spec", "jobTemplate", "spec"], &["spec", "jobTemplate", "spec", "template", "spec"]];

/// A render whose keys are all Kubernetes' own.
const fn plain(name: &'static str, kind: Kind, places: &'static [Path]) -> Render {
    Render { name, kind: kind.name, api_version: kind.api_version, places, ..RAW }
}

/// The block is the object, of any kind.
const RAW: Render = Render {
    name: "raw",
    kind: "",
    api_version: "",
    earlier: None,
    places: &[],
    vocabulary: &[],
    translate: |_, _| {},
    defaults: |_| {},
};

impl Render {
    const fn translated(self, translate: fn(&mut Block, &mut Node), vocabulary: &'static [&'static str]) -> Self {
        Render { translate, vocabulary, ..self }
    }

    const fn completed(self, defaults: fn(&mut Node)) -> Self {
        Render { defaults, ..self }
    }

    const fn since(self, minor: u32, earlier: &'static str) -> Self {
        Render { earlier: Some((minor, earlier)), ..self }
    }
}

/// An override takes the first of its kind, or else the last.
pub(crate) const RENDERS: &[Render] = &[
    plain("pod", kinds::POD, SPEC).translated(pod::pod, &[]).completed(defaults::pod),
    plain("deployment", kinds::DEPLOYMENT, WORKLOAD).translated(pod::workload, &[]).completed(defaults::workload),
    plain("statefulset", kinds::STATEFUL_SET, WORKLOAD).translated(pod::workload, &[]).completed(defaults::workload),
    plain("daemonset", kinds::DAEMON_SET, WORKLOAD).translated(pod::workload, &[]).completed(defaults::workload),
    plain("job", kinds::JOB, WORKLOAD).translated(pod::job, &[]).completed(defaults::job),
    plain("cronjob", kinds::CRON_JOB, CRON_JOB)
        .translated(pod::cron_job, &[])
        .completed(defaults::cron_job)
        .since(21, "batch/v1beta1"),
    plain("test", kinds::POD, SPEC).translated(pod::pod, &[]).completed(defaults::test),
    plain("curl_test", kinds::POD, SPEC).translated(pod::curl_test, &["curl_options"]).completed(defaults::curl_test),
    plain("service", kinds::SERVICE, SPEC).translated(network::service, &["ports_dict"]).completed(defaults::service),
    plain("ingress", kinds::INGRESS, SPEC)
        .translated(network::ingress, &["host", "hosts", "rules_path"])
        .since(20, "networking.k8s.io/v1beta1"),
    plain("ingress_class", kinds::INGRESS_CLASS, SPEC)
        .translated(network::ingress_class, &["ingressController", "isDefault"]),
    plain("network_policy", kinds::NETWORK_POLICY, SPEC)
        .translated(network::network_policy, &["selector"])
        .completed(|object| default(object.branch("spec"), "podSelector", Map::new())),
    plain("hpa", kinds::HORIZONTAL_POD_AUTOSCALER, SPEC)
        .completed(|object| default(object.branch("spec"), "minReplicas", 1_i64))
        .since(26, "autoscaling/v2beta2"),
    plain("pdb", kinds::POD_DISRUPTION_BUDGET, SPEC).translated(network::budget, &[]),
    plain("configmap", kinds::CONFIG_MAP, &[]).translated(data::config_map, &[]),
    plain("configmap_literal", kinds::CONFIG_MAP, &[]),
    plain("secret", kinds::SECRET, &[])
        .translated(data::secret, &[])
        .completed(|object| default(object, "type", "Opaque")),
    plain("secret_tls", kinds::SECRET, &[]).translated(data::tls_secret, &[]),
    plain("pvc", kinds::PERSISTENT_VOLUME_CLAIM, SPEC),
    plain("sa", kinds::SERVICE_ACCOUNT, &[])
        .translated(data::account, &[])
        .completed(|object| default(object, "automountServiceAccountToken", true)),
    plain("role", kinds::ROLE, &[]),
    plain("role_binding", kinds::ROLE_BINDING, &[]),
    plain("clusterrole", kinds::CLUSTER_ROLE, &[]),
    plain("clusterrole_binding", kinds::CLUSTER_ROLE_BINDING, &[]),
    RAW,
];
