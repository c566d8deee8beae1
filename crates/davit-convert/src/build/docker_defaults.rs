//! What Docker gives every container unasked, and Kubernetes does not.

use davit_compose::Key;
use davit_document::{Map, Node};

use crate::plan::{Plan, Service, WorkloadKind};
use crate::rollout::{seconds_of, starts_first};

/// Any user may listen on any port, and may ping. Docker allows more groups, but a user namespace may have only these.
const SYSCTLS: [(&str, &str); 2] =
    [("net.ipv4.ip_unprivileged_port_start", "0"), ("net.ipv4.ping_group_range", "0 65535")];
const GRACE_SECONDS: i64 = 10;
/// How long a pod keeps serving once it is to stop, so that proxies and kube-proxy have dropped its address by then.
const DRAIN_SECONDS: i64 = 5;

/// A pod's `securityContext` with Docker's defaults. On the node's network a pod may set no sysctl of the network.
pub(super) fn security(plan: &Plan, pod: usize, has_host_network: bool, mut context: Map) -> Map {
    let is_windows = |service: &Service| service.get(Key::Platform).text().starts_with("windows");
    if !plan.style.has_docker_defaults || plan.services_of(pod).any(is_windows) {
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
    let overlaps = matches!(plan.kind(service), WorkloadKind::Deployment | WorkloadKind::DaemonSet)
        && starts_first(plan.parent(service.pod).compose);
    (plan.style.has_docker_defaults && overlaps && service.get(Key::PreStop).is_blank())
        .then(|| Map::of("sleep", Map::of("seconds", DRAIN_SECONDS)))
}

/// The pod's `terminationGracePeriodSeconds`, which the hook uses up too.
pub(super) fn grace(plan: &Plan, pod: usize) -> Option<i64> {
    let of = |service: &Service| {
        let own = seconds_of(service.get(Key::StopGracePeriod))
            .or(plan.style.has_docker_defaults.then_some(GRACE_SECONDS))?;
        Some(own + drain(plan, service).map_or(0, |_| DRAIN_SECONDS))
    };
    plan.services_of(pod).filter_map(of).max()
}
