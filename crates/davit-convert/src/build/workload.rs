//! A drafted pod to its Deployment, StatefulSet, DaemonSet, Job or CronJob.

use davit_blocks::Library;
use davit_compose::Key;
use davit_document::{Code, Diagnostic, Map, Node, Report, Text, Value};
use davit_object::kinds::{JOB, POD_DISRUPTION_BUDGET};
use davit_object::marks::{NESTED_FOLDERS, READY_WHEN};
use davit_object::names::{NAME_LENGTH, qualified_image, short_hash};
use davit_object::{Object, Role};
use davit_pods::Freezer;

use super::metadata::{annotated, labelled_annotations, legal_annotations};
use super::pod::PodDraft;
use super::{docker_defaults, health, helper, replicas};
use crate::labels::{Label as _, ServiceLabel as Label};
use crate::plan::{ContainerType, Mount, Plan, Service, WorkloadKind};
use crate::rollout::{Restart, restart, rolling_update, seconds_of, update_config};

/// An open port says little, so the old pod stays until the new one has lasted this long.
const PROBATION_SECONDS: i64 = 10;

/// The pod's other objects, and its workload.
pub(super) fn build(
    plan: &Plan,
    draft: PodDraft,
    library: &mut Library,
    freezer: &Freezer,
    report: &mut Report,
) -> (Vec<Object>, Object) {
    let (parent, kind) = (plan.parent(draft.pod), plan.pods[draft.pod].kind);
    let pod = (draft.spec)
        .with("restartPolicy", kind.ends().then_some("Never"))
        .with("terminationGracePeriodSeconds", docker_defaults::grace(plan, draft.pod))
        .with_any("securityContext", draft.security)
        .with_any("initContainers", draft.init_containers)
        .with("containers", draft.containers)
        .with_any("volumes", draft.volumes.to_list());
    let template = Map::of("metadata", draft.metadata).with("spec", pod);
    let claims = Vec::from_iter(draft.volumes.claim_templates);
    warn_of_unknown_order(plan, parent, claims.len(), report);
    let spec = match kind {
        WorkloadKind::Job => job(parent, template),
        WorkloadKind::CronJob => cron_job(parent, template),
        _ => long_running(plan, parent, report)
            .with("template", template)
            .with_any("volumeClaimTemplates", ordered_claims(plan, parent, claims, report)),
    };
    let annotations = legal_annotations(parent, parent.deploy(Key::Labels).entries(), report)
        .with_all(labelled_annotations(parent, kind.name()))
        .with(READY_WHEN, plan.decisions.one_offs.contains(parent.name()).then_some("running"))
        .with(NESTED_FOLDERS, nested_folders(plan, draft.pod));
    let identity = &parent.identity;
    let mut workload =
        identity.annotated_object(kind.kind(), &identity.name, Role::Workload, annotations, Map::of("spec", spec));
    draft.patches.into_iter().for_each(|patch| patch.apply(&mut workload, report));
    let ordinals = replicas::ordinal_annotations(plan, parent, library, report);
    if let Some(template) = workload.pod_template_mut() {
        ordinals.into_iter().for_each(|(key, value)| template.branch("metadata").branch("annotations").set(key, value));
    }
    finish(plan, &mut workload, freezer);
    let mut objects = draft.objects;
    objects.extend(disruption_budget(plan, parent));
    objects.extend(replicas::services(plan, parent, &workload, report));
    (objects, workload)
}

/// The last steps for any workload.
pub(super) fn finish(plan: &Plan, workload: &mut Object, freezer: &Freezer) {
    helper::give_resources(workload);
    if plan.settings.qualifies_images {
        qualify_images(workload);
    }
    if workload.is(JOB) {
        // A Job cannot be changed, so a changed one has to be a new one.
        let (name, hash) = (Text::from(workload.name()), short_hash(freezer.preview(workload).spec().to_json()));
        workload.set_hashed_name(&name, &hash);
    }
}

/// The value of [`NESTED_FOLDERS`].
fn nested_folders(plan: &Plan, pod: usize) -> Option<String> {
    let keys = plan.services_of(pod).flat_map(|service| &service.mounts).filter_map(Mount::volume);
    let volumes = keys.map(|key| &plan.volumes[key]);
    let nested =
        Map::from_iter(volumes.filter_map(|volume| Some((volume.identity.base_name.clone(), volume.inside.clone()?))));
    (!nested.is_empty()).then(|| Node::from(nested).to_json())
}

fn qualify_images(workload: &mut Object) {
    let lists = workload.pod_template_mut().into_iter().flat_map(|template| template.branch("spec").entries_mut());
    for (_, containers) in lists.filter(|(key, _)| matches!(*key, "containers" | "initContainers")) {
        for image in containers.items_mut().iter_mut().filter_map(|container| container.get_mut("image")) {
            image.value = Value::Text(qualified_image(image.text()));
        }
    }
}

/// The `spec` of a Deployment, StatefulSet or DaemonSet, up to its template.
fn long_running(plan: &Plan, parent: &Service, report: &mut Report) -> Map {
    let running = plan.services_of(parent.pod).filter(|service| service.container_type != ContainerType::Init);
    running.for_each(|service| warn_of_restarts(plan, service, report));
    let (kind, update, name) = (plan.kind(parent), update_config(parent.compose), &parent.identity.name);
    let delay = seconds_of(update.get(Key::Delay)).or(health::checked_port(plan, parent).map(|_| PROBATION_SECONDS));
    let spec = Map::new()
        .with("replicas", parent.compose.replicas.as_ref().filter(|_| kind != WorkloadKind::DaemonSet))
        .with("selector", Map::of("matchLabels", plan.selector(parent)))
        .with_any("minReadySeconds", delay);
    match kind {
        WorkloadKind::StatefulSet => {
            if name.len() > NAME_LENGTH {
                let message =
                    format!("the StatefulSet name `{name}` is longer than the limit of {NAME_LENGTH} characters");
                report.add(
                    Diagnostic::error(Code::LimitExceeded, message)
                        .at(parent.identity.span, "")
                        .help("choose a shorter ref"),
                );
            }
            if plan.starts_first(parent.pod) {
                let help = "a pod with a volume of its own must stop before the new one starts";
                report.add(parent.not_carried(update.get(Key::Order), "`start-first`", help));
            }
            spec.with_all((plan.style.stateful_set)(name))
        }
        WorkloadKind::DaemonSet => spec.with(
            "updateStrategy",
            update.present().map(|_| rolling_update(parent.compose, plan.starts_first(parent.pod))),
        ),
        _ => {
            // It must be longer than `minReadySeconds`, and is ten minutes by default.
            let deadline = delay.filter(|delay| *delay > 60).map(|delay| (delay + 600).min(i32::MAX.into()));
            spec.with("progressDeadlineSeconds", deadline)
                .with("strategy", (plan.style.strategy)(parent.compose, plan.starts_first(parent.pod)))
        }
    }
}

fn ordered_claims(plan: &Plan, parent: &Service, claims: Vec<(Text, Node)>, report: &mut Report) -> Node {
    let is_called = |(own, _): &(Text, Node), name: &str| {
        own == name || plan.volumes.get(name).is_some_and(|volume| volume.identity.base_name == own)
    };
    Node::list(parent.ordered(Label::ClaimOrder, claims, is_called, report).into_iter().map(|(_, template)| template))
}

/// Pods that keep to one node can only leave it together, so a budget would keep them there for ever.
fn disruption_budget(plan: &Plan, parent: &Service) -> Option<Object> {
    let has_replicas = matches!(plan.kind(parent), WorkloadKind::Deployment | WorkloadKind::StatefulSet);
    (has_replicas && parent.replicas() > 1 && plan.node_group(parent.pod).is_none()).then(|| {
        let spec = (plan.style.budget)().with("selector", Map::of("matchLabels", plan.selector(parent)));
        annotated(parent, POD_DISRUPTION_BUDGET, &parent.identity.name, Role::Other, Map::of("spec", spec))
    })
}

fn job(parent: &Service, template: Map) -> Map {
    let retries = match restart(parent.compose) {
        Restart::Unstated | Restart::Never => Some(0),
        Restart::OnFailure(limit) => limit,
        Restart::Always => None,
    };
    // Being evicted is no failure of the program's.
    let evicted = Map::of("action", "Ignore")
        .with("onPodConditions", vec![Map::of("type", "DisruptionTarget").with("status", "True")]);
    let copies = Some(parent.replicas()).filter(|count| *count != 1);
    Map::of("completions", copies)
        .with("parallelism", copies)
        .with("backoffLimit", retries)
        .with("podFailurePolicy", Map::of("rules", vec![evicted]))
        .with("template", template)
}

fn cron_job(parent: &Service, template: Map) -> Map {
    let metadata = Map::of("labels", parent.identity.labels.clone());
    Map::of("schedule", parent.labels.text(Label::Schedule))
        .with("timeZone", parent.labels.text(Label::TimeZone))
        .with("concurrencyPolicy", "Forbid")
        .with("jobTemplate", Map::of("metadata", metadata).with("spec", job(parent, template)))
}

fn warn_of_unknown_order(plan: &Plan, parent: &Service, claims: usize, report: &mut Report) {
    let workload = format!("{}/{}", plan.kind(parent).name().to_lowercase(), parent.identity.name);
    let parts = plan.pods[parent.pod].services.len() - 1;
    for (count, label, path, message) in [
        (
            claims,
            Label::ClaimOrder,
            "volumeClaimTemplates[*].metadata.name",
            "k8ify put these volumes in a random order, and Kubernetes does not allow changing it",
        ),
        (
            parts,
            Label::PartOrder,
            "template.spec.containers[1:].name",
            "k8ify put these parts in a random order, and any other order restarts the pods",
        ),
    ] {
        if plan.style.has_unknown_order && count > 1 && !parent.labels.has(label) {
            report.add(
                (parent.warning(Code::OrderUnknown, message).at(parent.identity.span, ""))
                    .help(format!("label the service `davit.{}` with what this prints:", label.spec().patterns[0]))
                    .steps([format!("kubectl get {workload} -o jsonpath='{{.spec.{path}}}'")]),
            );
        }
    }
}

fn warn_of_restarts(plan: &Plan, service: &Service, report: &mut Report) {
    let place = service.deploy(Key::RestartPolicy).present().unwrap_or(service.get(Key::Restart)).key_span;
    let place = place.or(service.identity.span);
    let message = "Kubernetes restarts this container whenever it ends, even if it succeeded";
    let is_decided = service.labels.has(Label::Kind);
    let diagnostic = match restart(service.compose) {
        Restart::Never => service.warning(Code::AlwaysRestarted, message),
        Restart::OnFailure(_) if service.looks_like_server() || is_decided => {
            service.note(Code::AlwaysRestarted, message)
        }
        Restart::OnFailure(_) => service.warning(Code::AlwaysRestarted, message),
        Restart::Unstated if seems_to_end(service) && !is_decided => service.warning(Code::AlwaysRestarted, message),
        Restart::Unstated | Restart::Always => return,
    };
    let help = match plan.pods[service.pod].services.len() {
        1 => "if it is meant to run once, label it `davit.kind: job`",
        _ => {
            "if it is meant to run once, let another service of its pod depend on it with `condition: service_completed_successfully`"
        }
    };
    report.add(diagnostic.at(place, "").help(help));
}

/// Compose files seldom say that a service runs once, but its name or its command tends to.
fn seems_to_end(service: &Service) -> bool {
    const TASKS: [&str; 8] = ["bootstrap", "init", "migrate", "migration", "migrations", "seed", "seeder", "setup"];
    let is_named_so = service.name().split(['-', '_', '.']).any(|word| TASKS.contains(&word));
    let exits = service
        .command_line()
        .last()
        .is_some_and(|word| word.value.trim_end_matches([';', ' ', '\n']).ends_with("exit 0"));
    (is_named_so || exits) && !service.looks_like_server()
}
