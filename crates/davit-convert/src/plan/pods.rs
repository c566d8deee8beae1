//! Which services share a pod, and what kind of workload runs it.

use davit_compose::{Condition, Key};
use davit_document::{Code, Diagnostic, Report, Span, did_you_mean, quoted_list};
use davit_object::kinds::{self, Kind};

use super::{Access, Mount, Plan, Service, VolumeSource, mounts, sharing};
use crate::labels::ServiceLabel as Label;

pub(crate) struct Pod {
    pub(crate) parent: usize,
    /// Each after those that it depends on.
    pub(crate) services: Vec<usize>,
    pub(crate) kind: WorkloadKind,
    /// Why it has that kind.
    pub(crate) reason: String,
    /// A position among the plan's.
    pub(super) node_group: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum WorkloadKind {
    Deployment,
    StatefulSet,
    DaemonSet,
    Job,
    CronJob,
}

impl WorkloadKind {
    pub(crate) fn kind(self) -> Kind {
        match self {
            WorkloadKind::Deployment => kinds::DEPLOYMENT,
            WorkloadKind::StatefulSet => kinds::STATEFUL_SET,
            WorkloadKind::DaemonSet => kinds::DAEMON_SET,
            WorkloadKind::Job => kinds::JOB,
            WorkloadKind::CronJob => kinds::CRON_JOB,
        }
    }

    pub(crate) fn name(self) -> &'static str {
        self.kind().name
    }

    pub(crate) fn ends(self) -> bool {
        matches!(self, WorkloadKind::Job | WorkloadKind::CronJob)
    }
}

/// A container's place in its pod.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ContainerType {
    Main,
    /// Starts before the main containers and runs beside them. If `awaited`, they start once it is healthy.
    Sidecar {
        awaited: bool,
    },
    /// Runs to its end before the main containers.
    Init,
}

pub(super) fn group(plan: &mut Plan, order: &[usize], report: &mut Report) {
    let hosts = hosts(plan, order, report);
    let mut awaited_by = vec![None; plan.services.len()];
    for service in &plan.services {
        for (other, _) in plan.dependencies(service).filter(|(_, edge)| edge.condition == Condition::Completed) {
            awaited_by[other.id].get_or_insert(service.id);
        }
    }
    for parent in (0..hosts.len()).filter(|id| hosts[*id] == *id) {
        plan.services[parent].pod = plan.pods.len();
        let (services, reason, node_group) = Default::default();
        plan.pods.push(Pod { parent, services, kind: WorkloadKind::Deployment, reason, node_group });
    }
    for &id in order {
        let pod = plan.services[root(&hosts, id)].pod;
        plan.services[id].pod = pod;
        if id != plan.pods[pod].parent {
            // A part's objects belong to the workload that it runs in.
            plan.services[id].identity.labels = plan.parent(pod).identity.labels.clone();
        }
        plan.pods[pod].services.push(id);
    }
    sharing::decide(plan);
    let is_stateful =
        |pod: &usize| kind(plan, *pod, &awaited_by, &mut Report::default()).0 == WorkloadKind::StatefulSet;
    sharing::among_replicas(plan, &Vec::from_iter((0..plan.pods.len()).filter(is_stateful)));
    sharing::group(plan);
    for pod in 0..plan.pods.len() {
        order_parts(plan, pod, report);
        (plan.pods[pod].kind, plan.pods[pod].reason) = kind(plan, pod, &awaited_by, report);
        assign_container_types(plan, pod, &awaited_by);
        check(plan, pod, report);
    }
}

/// Follows `davit.partOrder`, as far as dependencies within the pod allow.
fn order_parts(plan: &mut Plan, pod: usize, report: &mut Report) {
    let is_called = |id: usize, name: &str| plan.services[id].name() == name || plan.services[id].identity.name == name;
    let services = plan.parent(pod).ordered(
        Label::PartOrder,
        plan.pods[pod].services.clone(),
        |id, name| is_called(*id, name),
        report,
    );
    let needs = |position: usize| {
        let dependencies = plan.dependencies(&plan.services[services[position]]);
        dependencies.filter_map(|(other, _)| services.iter().position(|id| *id == other.id)).collect()
    };
    if services.len() > 1 {
        plan.pods[pod].services = davit_object::dependencies_first(0..services.len(), needs)
            .into_iter()
            .map(|position| services[position])
            .collect();
    }
}

fn root(hosts: &[usize], mut id: usize) -> usize {
    while hosts[id] != id {
        id = hosts[id];
    }
    id
}

/// For each service, the one whose pod it joins, or itself.
fn hosts(plan: &Plan, order: &[usize], report: &mut Report) -> Vec<usize> {
    let mut hosts: Vec<usize> =
        plan.services.iter().map(|service| parent(plan, service, report).unwrap_or(service.id)).collect();
    for service in order.iter().map(|id| &plan.services[*id]) {
        for (other, span) in needs_pod_of(plan, service) {
            let (own, wanted) = (root(&hosts, service.id), root(&hosts, other.id));
            let cause = if own == wanted {
                continue;
            } else if own != service.id {
                format!("it runs in the pod of `{}` already", plan.services[own].name())
            } else if service.replicas() != plan.services[wanted].replicas() {
                "they differ in their number of replicas".into()
            } else {
                hosts[service.id] = wanted;
                continue;
            };
            report.add(cannot_join(service, other, span, &cause));
        }
    }
    hosts
}

fn cannot_join(service: &Service, other: &Service, span: Span, cause: &str) -> Diagnostic {
    let message =
        format!("service `{}` would have to run in the pod of `{}`, but {cause}", service.name(), other.name());
    Diagnostic::error(Code::PodConflict, message)
        .at(span, "")
        .also(other.identity.span, "")
        .help("let them connect by name, and share data through a volume labelled `davit.shared: \"true\"`")
}

fn parent(plan: &Plan, service: &Service, report: &mut Report) -> Option<usize> {
    let label = service.labels.get(Label::PartOf)?;
    let Some(parent) = plan.service(&label.value) else {
        let message = format!("`{}` is a part of `{}`, which is not defined", service.name(), label.value);
        let hint = did_you_mean(&label.value, plan.services.iter().map(Service::name));
        report.add(Diagnostic::error(Code::UndefinedService, message).at(label.span, "").maybe_help(hint));
        return None;
    };
    if let Some(own) = parent.labels.get(Label::PartOf) {
        let error = Diagnostic::error(
            Code::PodConflict,
            format!("service `{}` is itself a part of another service, so it cannot have parts", parent.name()),
        );
        report.add(error.at(label.span, "").also(own.span, "").help("name one service as the parent of all of them"));
        return None;
    }
    Some(parent.id)
}

fn needs_pod_of<'p, 'a>(plan: &'p Plan<'a>, service: &Service<'a>) -> Vec<(&'p Service<'a>, Span)> {
    let stays_in_pod = |mount: &Mount| match &mount.source {
        VolumeSource::Volume(key) => plan.volumes[key].access == Access::Unshared,
        VolumeSource::Scratch { .. } => true,
        _ => false,
    };
    let mode = service.get(Key::NetworkMode);
    let network = mode.text().strip_prefix("service:").and_then(|name| Some((plan.service(name)?, mode.span)));
    let sources = mounts::volumes_from(plan, service).filter(|(source, _)| source.mounts.iter().any(stays_in_pod));
    network.into_iter().chain(sources.map(|(source, item)| (source, item.span))).collect()
}

fn labelled_kind(service: &Service) -> Option<WorkloadKind> {
    match (service.labels.text(Label::Kind), service.labels.get(Label::Schedule)) {
        (Some("cronjob"), _) | (_, Some(_)) => Some(WorkloadKind::CronJob),
        (Some("job"), _) => Some(WorkloadKind::Job),
        (Some("statefulset"), _) => Some(WorkloadKind::StatefulSet),
        (Some("daemonset"), _) => Some(WorkloadKind::DaemonSet),
        (Some(_), _) => Some(WorkloadKind::Deployment),
        _ => service.deploy(Key::Mode).text().ends_with("-job").then_some(WorkloadKind::Job),
    }
}

fn kind(plan: &Plan, pod: usize, awaited_by: &[Option<usize>], report: &mut Report) -> (WorkloadKind, String) {
    let parent = plan.parent(pod);
    let awaits_parent = |service: &Service| {
        plan.dependencies(service).any(|(other, edge)| other.id == parent.id && edge.condition == Condition::Completed)
    };
    let waiter = awaited_by[parent.id].filter(|_| !plan.services_of(pod).any(awaits_parent));
    let mut volumes = plan.services_of(pod).flat_map(|service| &service.mounts).filter_map(Mount::volume);
    let own_volume = volumes.find(|key| plan.volumes[*key].access == Access::Unshared);
    check_kind_labels(parent, report);
    check_mode(parent, report);
    match (labelled_kind(parent), waiter, own_volume) {
        (Some(WorkloadKind::CronJob), ..) => (WorkloadKind::CronJob, "it has a schedule".into()),
        (Some(kind), ..) => (kind, "a label or `deploy.mode` says so".into()),
        (_, Some(waiter), _) => {
            (WorkloadKind::Job, format!("`{}` waits for it to complete", plan.services[waiter].name()))
        }
        _ if parent.deploy(Key::Mode).text() == "global" => {
            (WorkloadKind::DaemonSet, "its `deploy.mode` is `global`".into())
        }
        _ if plan.decisions.one_offs.contains(parent.name()) => {
            (WorkloadKind::Job, "it is not restarted when it succeeds, and nothing connects to it".into())
        }
        (_, _, Some(key)) => (WorkloadKind::StatefulSet, format!("it mounts the unshared volume `{key}`")),
        _ if plan.services_of(pod).any(|service| service.overrides("ordinals").is_some()) => {
            (WorkloadKind::StatefulSet, "its pods differ by ordinal".into())
        }
        _ if parent.labels.is_on(Label::ServicePerReplica) => {
            (WorkloadKind::StatefulSet, "each replica has a Service".into())
        }
        _ => (WorkloadKind::Deployment, "it mounts no unshared volume".into()),
    }
}

fn check_mode(parent: &Service, report: &mut Report) {
    const MODES: [&str; 4] = ["replicated", "global", "replicated-job", "global-job"];
    let mode = parent.deploy(Key::Mode);
    match mode.as_str() {
        Some("global-job") => {
            report.add(parent.approximated(mode, "a `global-job` becomes a Job, which runs once and not on every node"))
        }
        Some(other) if !MODES.contains(&other) => {
            let error = Diagnostic::error(Code::BadValue, format!("`mode` must be one of {}", quoted_list(MODES)));
            report.add(error.at(mode.span, "").maybe_help(did_you_mean(other, MODES)));
        }
        _ => {}
    }
}

fn check_kind_labels(parent: &Service, report: &mut Report) {
    let labels = &parent.labels;
    let error = match (labels.text(Label::Kind), labels.get(Label::Schedule)) {
        (Some("cronjob"), None) => Diagnostic::error(Code::BadLabel, "a CronJob needs a schedule")
            .help("add a label such as `davit.schedule: \"0 3 * * *\"`"),
        (Some(kind), Some(schedule)) if kind != "cronjob" => {
            Diagnostic::error(Code::LabelConflict, "only a CronJob has a schedule")
                .also(schedule.span, "")
                .help("write `cronjob`, or remove the schedule")
        }
        _ => return,
    };
    report.add(error.at(labels.span(Label::Kind), ""));
}

fn assign_container_types(plan: &mut Plan, pod: usize, awaited_by: &[Option<usize>]) {
    let (parent, ends, services) = (plan.pods[pod].parent, plan.pods[pod].kind.ends(), plan.pods[pod].services.clone());
    let keeps_main = |id: usize| ends && id == parent;
    let borrowers = services.iter().map(|id| &plan.services[*id]).filter(|service| !service.ends_at_once());
    let sources = borrowers.flat_map(|service| mounts::volumes_from(plan, service));
    // Such a container only holds volumes. Among the others, it would be restarted for ever and keep the pod unready.
    let volume_holders: Vec<usize> =
        sources.filter(|(source, _)| source.ends_at_once()).map(|(source, _)| source.id).collect();
    for &id in services.iter().filter(|id| !keeps_main(**id)) {
        if awaited_by[id].is_some()
            || volume_holders.contains(&id)
            || labelled_kind(&plan.services[id]).is_some_and(WorkloadKind::ends)
        {
            plan.services[id].container_type = ContainerType::Init;
        } else if ends {
            // Or the Job would never complete.
            plan.services[id].container_type = ContainerType::Sidecar { awaited: false };
        }
    }
    for &id in services.iter().rev() {
        let starts_early = plan.services[id].container_type != ContainerType::Main;
        let mates = plan.dependencies(&plan.services[id]).filter(|(other, edge)| other.pod == pod && edge.required);
        let mates: Vec<(usize, bool)> =
            mates.map(|(other, edge)| (other.id, edge.condition == Condition::Healthy)).collect();
        for (other, healthy) in mates.into_iter().filter(|(other, _)| !keeps_main(*other)) {
            let container_type = &mut plan.services[other].container_type;
            *container_type = match *container_type {
                // The kubelet starts the first container first.
                ContainerType::Main if other == parent && !healthy && !starts_early => ContainerType::Main,
                ContainerType::Main => ContainerType::Sidecar { awaited: healthy },
                ContainerType::Sidecar { awaited } => ContainerType::Sidecar { awaited: awaited || healthy },
                ContainerType::Init => ContainerType::Init,
            };
        }
    }
}

fn check(plan: &Plan, pod: usize, report: &mut Report) {
    let parent = plan.parent(pod);
    let has_main = plan.services_of(pod).any(|service| service.container_type == ContainerType::Main);
    for part in plan.services_of(pod).filter(|service| service.id != parent.id) {
        let place = part.labels.span(Label::PartOf).or(part.identity.span);
        if part.identity.is_singleton != parent.identity.is_singleton {
            let message =
                format!("`{}` and `{}` share a pod, but only one of them is a singleton", part.name(), parent.name());
            report.add(
                Diagnostic::error(Code::SingletonMismatch, message)
                    .at(part.labels.span(Label::Singleton).or(place), "")
                    .also(parent.labels.span(Label::Singleton).or(parent.identity.span), "")
                    .help("label both `davit.singleton: \"true\"`, or neither"),
            );
        }
        if labelled_kind(part) == Some(WorkloadKind::CronJob) {
            report.add(cannot_join(part, parent, place, "it has a schedule of its own"));
        } else if !has_main && part.container_type == ContainerType::Init {
            report.add(cannot_join(
                part,
                parent,
                place,
                "a pod cannot run a container once after its others have started",
            ));
        }
    }
}
