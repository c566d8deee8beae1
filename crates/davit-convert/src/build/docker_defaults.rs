//! What Docker gives every container unasked, and Kubernetes does not.

use davit_compose::Key;
use davit_document::{Map, Node};
use davit_object::release::DNS_CACHE;

use crate::plan::{Plan, Service, WorkloadKind};
use crate::ports::is_headless;
use crate::rollout::seconds_of;

/// Any user may listen on any port, and may ping. Docker allows more groups, but a user namespace may have only these.
const SYSCTLS: [(&str, &str); 2] =
    [("net.ipv4.ip_unprivileged_port_start", "0"), ("net.ipv4.ping_group_range", "0 65535")];
const GRACE_SECONDS: i64 = 10;
/// How long a pod keeps serving once it is to stop, so that proxies and kube-proxy have dropped its address by then.
const DRAIN_SECONDS: i64 = 5;

pub(super) fn is_windows(plan: &Plan, pod: usize) -> bool {
    plan.services_of(pod).any(|service| service.get(Key::Platform).text().starts_with("windows"))
}

/// A pod's `securityContext` with Docker's defaults. On the node's network a pod may set no sysctl of the network.
pub(super) fn security(plan: &Plan, pod: usize, has_host_network: bool, mut context: Map) -> Map {
    if !plan.style.has_docker_defaults || is_windows(plan, pod) {
        return context;
    }
    let is_unconfined = |service: &Service| {
        let mut options = service.get(Key::SecurityOpt).items().iter();
        service.get(Key::Privileged).is_true()
            || options.any(|option| matches!(option.text(), "seccomp:unconfined" | "seccomp=unconfined"))
    };
    if !plan.settings.openshift && !plan.services_of(pod).all(is_unconfined) {
        context.set("seccompProfile", Map::of("type", "RuntimeDefault"));
    }
    let own = context.get("sysctls").map(Node::items).unwrap_or_default();
    let missing = SYSCTLS
        .into_iter()
        .filter(|(name, _)| !has_host_network && own.iter().all(|known| known.get("name").text() != *name));
    let all = Node::list(
        own.iter().cloned().chain(missing.map(|(name, value)| Map::of("name", name).with("value", value).into())),
    );
    context.with_any("sysctls", all)
}

/// The `preStop` hook that lets a `start-first` update drop no request. A `pre_stop` of the service takes its place.
pub(super) fn drain(plan: &Plan, service: &Service) -> Option<Map> {
    drain_seconds(plan, service).map(|seconds| Map::of("sleep", Map::of("seconds", seconds)))
}

fn drain_seconds(plan: &Plan, service: &Service) -> Option<i64> {
    let overlaps = matches!(plan.kind(service), WorkloadKind::Deployment | WorkloadKind::DaemonSet)
        && plan.starts_first(service.pod);
    let has_clients = || {
        let mut dependencies = plan.services.iter().flat_map(|other| plan.dependencies(other));
        plan.decisions.reached.contains(service.name()) || dependencies.any(|(other, _)| other.id == service.id)
    };
    // Without a lasting address, its name leads to the old pod until the cluster's DNS forgets that.
    let in_dns = || if is_headless(service.compose) && has_clients() { DNS_CACHE.as_secs() as i64 } else { 0 };
    (plan.style.has_docker_defaults && overlaps && service.get(Key::PreStop).is_blank())
        .then(|| DRAIN_SECONDS + in_dns())
}

/// The pod's `terminationGracePeriodSeconds`, which the hook uses up too.
pub(super) fn grace(plan: &Plan, pod: usize) -> Option<i64> {
    let of = |service: &Service| {
        let own = seconds_of(service.get(Key::StopGracePeriod))
            .or(plan.style.has_docker_defaults.then_some(GRACE_SECONDS))?;
        Some(own + drain_seconds(plan, service).unwrap_or(0))
    };
    plan.services_of(pod).filter_map(of).max()
}
