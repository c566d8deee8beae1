//! Which services share a pod, and what kind of workload runs it.

use davit_compose::Condition;
use davit_document::{Diagnostic, Report, Span, did_you_mean, quoted_list};

use super::{Access, Backing, Member, Mount, Plan, dependencies_first, mounts};

pub(crate) struct Pod {
    pub(crate) lead: usize,
    /// Each after those that it depends on.
    pub(crate) members: Vec<usize>,
    pub(crate) kind: Kind,
    /// Why it has that kind.
    pub(crate) reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    Deployment,
    StatefulSet,
    DaemonSet,
    Job,
    CronJob,
}

impl Kind {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Kind::Deployment => "Deployment",
            Kind::StatefulSet => "StatefulSet",
            Kind::DaemonSet => "DaemonSet",
            Kind::Job => "Job",
            Kind::CronJob => "CronJob",
        }
    }

    pub(crate) fn ends(self) -> bool {
        matches!(self, Kind::Job | Kind::CronJob)
    }
}

/// A container's place in its pod.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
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
    let mut awaited_by = vec![None; plan.members.len()];
    for member in &plan.members {
        for (other, _) in plan.dependencies(member).filter(|(_, edge)| edge.condition == Condition::Completed) {
            awaited_by[other.id].get_or_insert(member.id);
        }
    }
    for lead in (0..hosts.len()).filter(|id| hosts[*id] == *id) {
        plan.members[lead].pod = plan.pods.len();
        plan.pods.push(Pod { lead, members: Vec::new(), kind: Kind::Deployment, reason: String::new() });
    }
    for &id in order {
        let pod = plan.members[root(&hosts, id)].pod;
        plan.members[id].pod = pod;
        if id != plan.pods[pod].lead {
            // A part's objects belong to the workload that it runs in.
            plan.members[id].identity.labels = plan.lead(pod).identity.labels.clone();
        }
        plan.pods[pod].members.push(id);
    }
    for pod in 0..plan.pods.len() {
        order_parts(plan, pod, report);
        (plan.pods[pod].kind, plan.pods[pod].reason) = kind(plan, pod, &awaited_by, report);
        assign_roles(plan, pod, &awaited_by);
        check(plan, pod, report);
    }
}

/// Follows `davit.partOrder`, as far as dependencies within the pod allow.
fn order_parts(plan: &mut Plan, pod: usize, report: &mut Report) {
    let is_called = |id: usize, name: &str| plan.members[id].key() == name || plan.members[id].identity.name == name;
    let members =
        plan.lead(pod).ordered("partOrder", plan.pods[pod].members.clone(), |id, name| is_called(*id, name), report);
    let needs = |position: usize| {
        let dependencies = plan.dependencies(&plan.members[members[position]]);
        dependencies.filter_map(|(other, _)| members.iter().position(|id| *id == other.id)).collect()
    };
    if members.len() > 1 {
        plan.pods[pod].members =
            dependencies_first(members.len(), needs).into_iter().map(|position| members[position]).collect();
    }
}

fn root(hosts: &[usize], mut id: usize) -> usize {
    while hosts[id] != id {
        id = hosts[id];
    }
    id
}

/// For each member, the one whose pod it joins, or itself.
fn hosts(plan: &Plan, order: &[usize], report: &mut Report) -> Vec<usize> {
    let mut hosts: Vec<usize> =
        plan.members.iter().map(|member| parent(plan, member, report).unwrap_or(member.id)).collect();
    for member in order.iter().map(|id| &plan.members[*id]) {
        for (other, span) in needs_pod_of(plan, member) {
            let (own, wanted) = (root(&hosts, member.id), root(&hosts, other.id));
            let cause = if own == wanted {
                continue;
            } else if own != member.id {
                format!("it runs in the pod of `{}` already", plan.members[own].key())
            } else if member.replicas() != plan.members[wanted].replicas() {
                "they differ in their number of replicas".into()
            } else {
                hosts[member.id] = wanted;
                continue;
            };
            report.add(cannot_join(member, other, span, &cause));
        }
    }
    hosts
}

fn cannot_join(member: &Member, other: &Member, span: Span, cause: &str) -> Diagnostic {
    let message = format!("`{}` would have to run in the pod of `{}`, but {cause}", member.key(), other.key());
    Diagnostic::error("pod-conflict", message)
        .at(span, "")
        .also(other.identity.span, "")
        .help("let them talk by name, and share data through a volume labelled `davit.shared: \"true\"`")
}

fn parent(plan: &Plan, member: &Member, report: &mut Report) -> Option<usize> {
    let label = member.labels.get("partOf")?;
    let Some(parent) = plan.member(&label.value) else {
        let message = format!("`{}` is a part of `{}`, which is not defined", member.key(), label.value);
        let hint = did_you_mean(&label.value, plan.members.iter().map(Member::key));
        report.add(Diagnostic::error("undefined-service", message).at(label.span, "").maybe_help(hint));
        return None;
    };
    if let Some(own) = parent.labels.get("partOf") {
        let error =
            Diagnostic::error("pod-conflict", format!("`{}` is a part itself, so it cannot have parts", parent.key()));
        report.add(error.at(label.span, "").also(own.span, "").help("name one service as the parent of all of them"));
        return None;
    }
    Some(parent.id)
}

fn needs_pod_of<'p, 'a>(plan: &'p Plan<'a>, member: &Member<'a>) -> Vec<(&'p Member<'a>, Span)> {
    let stays_in_pod = |mount: &Mount| match &mount.backing {
        Backing::Volume(key) => plan.volumes[key].access == Access::Own,
        Backing::Scratch { .. } => true,
        _ => false,
    };
    let mode = member.get("network_mode");
    let network = mode.text().strip_prefix("service:").and_then(|name| Some((plan.member(name)?, mode.span)));
    let lenders = mounts::lenders(plan, member).filter(|(lender, _)| lender.mounts.iter().any(stays_in_pod));
    network.into_iter().chain(lenders.map(|(lender, item)| (lender, item.span))).collect()
}

fn labelled_kind(member: &Member) -> Option<Kind> {
    match (member.labels.text("kind").map(|kind| kind.as_str()), member.labels.get("schedule")) {
        (Some("cronjob"), _) | (_, Some(_)) => Some(Kind::CronJob),
        (Some("job"), _) => Some(Kind::Job),
        (Some("statefulset"), _) => Some(Kind::StatefulSet),
        (Some("daemonset"), _) => Some(Kind::DaemonSet),
        (Some(_), _) => Some(Kind::Deployment),
        _ => member.deploy("mode").text().ends_with("-job").then_some(Kind::Job),
    }
}

fn kind(plan: &Plan, pod: usize, awaited_by: &[Option<usize>], report: &mut Report) -> (Kind, String) {
    let lead = plan.lead(pod);
    let awaits_lead = |member: &Member| {
        plan.dependencies(member).any(|(other, edge)| other.id == lead.id && edge.condition == Condition::Completed)
    };
    let waiter = awaited_by[lead.id].filter(|_| !plan.members_of(pod).any(awaits_lead));
    let mut volumes = plan.members_of(pod).flat_map(|member| &member.mounts).filter_map(Mount::volume);
    let own_volume = volumes.find(|key| plan.volumes[*key].access == Access::Own);
    check_kind_labels(lead, report);
    check_mode(lead, report);
    match (labelled_kind(lead), waiter, own_volume) {
        (Some(Kind::CronJob), ..) => (Kind::CronJob, "it has a schedule".into()),
        (Some(kind), ..) => (kind, "it is marked as one".into()),
        (_, Some(waiter), _) => (Kind::Job, format!("`{}` waits for it to complete", plan.members[waiter].key())),
        _ if lead.deploy("mode").text() == "global" => (Kind::DaemonSet, "its `deploy.mode` is `global`".into()),
        (_, _, Some(key)) => (Kind::StatefulSet, format!("it mounts the unshared volume `{key}`")),
        _ if plan.members_of(pod).any(|member| !member.get("x-davit").get("ordinals").is_null()) => {
            (Kind::StatefulSet, "its pods differ by ordinal".into())
        }
        _ if lead.labels.is_on("servicePerReplica") => (Kind::StatefulSet, "each replica has a Service".into()),
        _ => (Kind::Deployment, "it mounts no unshared volume".into()),
    }
}

fn check_mode(lead: &Member, report: &mut Report) {
    const MODES: [&str; 4] = ["replicated", "global", "replicated-job", "global-job"];
    let mode = lead.deploy("mode");
    match mode.as_str() {
        Some("global-job") => report.add(lead.approximated(mode, "a Job runs once, not once on every node")),
        Some(other) if !MODES.contains(&other) => {
            let error = Diagnostic::error("bad-value", format!("`mode` must be one of {}", quoted_list(MODES)));
            report.add(error.at(mode.span, "").maybe_help(did_you_mean(other, MODES)));
        }
        _ => {}
    }
}

fn check_kind_labels(lead: &Member, report: &mut Report) {
    let labels = &lead.labels;
    let error = match (labels.text("kind").map(|kind| kind.as_str()), labels.get("schedule")) {
        (Some("cronjob"), None) => Diagnostic::error("bad-label", "a CronJob needs a schedule")
            .help("add a label such as `davit.schedule: \"0 3 * * *\"`"),
        (Some(kind), Some(schedule)) if kind != "cronjob" => {
            Diagnostic::error("label-conflict", "only a CronJob has a schedule")
                .also(schedule.span, "")
                .help("write `cronjob`, or remove the schedule")
        }
        _ => return,
    };
    report.add(error.at(labels.span("kind"), ""));
}

fn assign_roles(plan: &mut Plan, pod: usize, awaited_by: &[Option<usize>]) {
    let (lead, ends, members) = (plan.pods[pod].lead, plan.pods[pod].kind.ends(), plan.pods[pod].members.clone());
    let keeps_main = |id: usize| ends && id == lead;
    for &id in members.iter().filter(|id| !keeps_main(**id)) {
        if awaited_by[id].is_some() || labelled_kind(&plan.members[id]).is_some_and(Kind::ends) {
            plan.members[id].role = Role::Init;
        } else if ends {
            // Or the Job would never complete.
            plan.members[id].role = Role::Sidecar { awaited: false };
        }
    }
    for &id in members.iter().rev() {
        let starts_early = plan.members[id].role != Role::Main;
        let mates = plan.dependencies(&plan.members[id]).filter(|(other, edge)| other.pod == pod && edge.required);
        let mates: Vec<(usize, bool)> =
            mates.map(|(other, edge)| (other.id, edge.condition == Condition::Healthy)).collect();
        for (other, healthy) in mates.into_iter().filter(|(other, _)| !keeps_main(*other)) {
            let role = &mut plan.members[other].role;
            *role = match *role {
                // The kubelet starts the first container first.
                Role::Main if other == lead && !healthy && !starts_early => Role::Main,
                Role::Main => Role::Sidecar { awaited: healthy },
                Role::Sidecar { awaited } => Role::Sidecar { awaited: awaited || healthy },
                Role::Init => Role::Init,
            };
        }
    }
}

fn check(plan: &Plan, pod: usize, report: &mut Report) {
    let lead = plan.lead(pod);
    let has_main = plan.members_of(pod).any(|member| member.role == Role::Main);
    for part in plan.members_of(pod).filter(|member| member.id != lead.id) {
        let place = part.labels.span("partOf").or(part.identity.span);
        if part.identity.singleton != lead.identity.singleton {
            let message = format!("`{}` and `{}` share a pod but differ in `singleton`", part.key(), lead.key());
            report.add(
                Diagnostic::error("singleton-mismatch", message)
                    .at(part.labels.span("singleton").or(place), "")
                    .also(lead.labels.span("singleton").or(lead.identity.span), "")
                    .help("label both `davit.singleton: \"true\"`, or neither"),
            );
        }
        if labelled_kind(part) == Some(Kind::CronJob) {
            report.add(cannot_join(part, lead, place, "it has a schedule of its own"));
        } else if !has_main && part.role == Role::Init {
            report.add(cannot_join(
                part,
                lead,
                place,
                "a pod cannot run a container once after its others have started",
            ));
        }
    }
}
