//! Every render.

use davit_document::{Map, Node};

use super::block::Block;
use super::defaults::{self, default};
use super::{Path, Render, data, network, pod};

const SPEC: &[Path] = &[&["spec"]];
const WORKLOAD: &[Path] = &[&["spec"], &["spec", "template", "spec"]];
const CRON_JOB: &[Path] =
    &[&["spec"], &["spec", "jobTemplate", "spec"], &["spec", "jobTemplate", "spec", "template", "spec"]];
const RBAC: &str = "rbac.authorization.k8s.io/v1";
const NETWORKING: &str = "networking.k8s.io/v1";

/// A render whose keys are all Kubernetes' own.
const fn plain(name: &'static str, api_version: &'static str, kind: &'static str, places: &'static [Path]) -> Render {
    Render { name, kind, api_version, earlier: None, places, vocabulary: &[], translate: |_, _| {}, defaults: |_| {} }
}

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
    plain("pod", "v1", "Pod", SPEC).translated(pod::pod, &[]).completed(defaults::pod),
    plain("deployment", "apps/v1", "Deployment", WORKLOAD).translated(pod::workload, &[]).completed(defaults::workload),
    plain("statefulset", "apps/v1", "StatefulSet", WORKLOAD)
        .translated(pod::workload, &[])
        .completed(defaults::workload),
    plain("daemonset", "apps/v1", "DaemonSet", WORKLOAD).translated(pod::workload, &[]).completed(defaults::workload),
    plain("job", "batch/v1", "Job", WORKLOAD).translated(pod::job, &[]).completed(defaults::job),
    plain("cronjob", "batch/v1", "CronJob", CRON_JOB)
        .translated(pod::cron_job, &[])
        .completed(defaults::cron_job)
        .since(21, "batch/v1beta1"),
    plain("test", "v1", "Pod", SPEC).translated(pod::pod, &[]).completed(defaults::test),
    plain("curl_test", "v1", "Pod", SPEC).translated(pod::curl_test, &["curl_options"]).completed(defaults::curl_test),
    plain("service", "v1", "Service", SPEC).translated(network::service, &["ports_dict"]).completed(defaults::service),
    plain("ingress", NETWORKING, "Ingress", SPEC)
        .translated(network::ingress, &["host", "hosts", "rules_path"])
        .since(20, "networking.k8s.io/v1beta1"),
    plain("ingress_class", NETWORKING, "IngressClass", SPEC)
        .translated(network::ingress_class, &["ingressController", "isDefault"]),
    plain("network_policy", NETWORKING, "NetworkPolicy", SPEC)
        .translated(network::network_policy, &["selector"])
        .completed(|object| default(object.branch("spec"), "podSelector", Map::new())),
    plain("hpa", "autoscaling/v2", "HorizontalPodAutoscaler", SPEC)
        .completed(|object| default(object.branch("spec"), "minReplicas", 1_i64))
        .since(26, "autoscaling/v2beta2"),
    plain("pdb", "policy/v1", "PodDisruptionBudget", SPEC).translated(network::budget, &[]),
    plain("configmap", "v1", "ConfigMap", &[]).translated(data::config_map, &[]),
    plain("configmap_literal", "v1", "ConfigMap", &[]),
    plain("secret", "v1", "Secret", &[])
        .translated(data::secret, &[])
        .completed(|object| default(object, "type", "Opaque")),
    plain("secret_tls", "v1", "Secret", &[]).translated(data::tls_secret, &[]),
    plain("pvc", "v1", "PersistentVolumeClaim", SPEC),
    plain("sa", "v1", "ServiceAccount", &[])
        .translated(data::account, &[])
        .completed(|object| default(object, "automountServiceAccountToken", true)),
    plain("role", RBAC, "Role", &[]),
    plain("role_binding", RBAC, "RoleBinding", &[]),
    plain("clusterrole", RBAC, "ClusterRole", &[]),
    plain("clusterrole_binding", RBAC, "ClusterRoleBinding", &[]),
    plain("raw", "", "", &[]),
];
