//! `depends_on` to init containers that wait.
//!
//! A headless Service has an address only while it lists a pod, so waiting for a service needs DNS and no RBAC permissions.
//! A Job's end shows only in the API, where the waiting container may read Jobs and nothing else.

use std::collections::{BTreeSet, HashMap, HashSet};

use davit_compose::Condition;
use davit_document::{Code, Map, Node, Report, Span, Text, text};
use davit_object::kinds::{ROLE, ROLE_BINDING, SERVICE_ACCOUNT};
use davit_object::{Object, Role};

use super::health::has_readiness;
use super::helper::helper;
use super::network::pod_list;
use super::pod::PodDraft;
use crate::plan::{ContainerType, Plan, Service, WorkloadKind};
use crate::ports::{declared_ports, is_headless};
use crate::rollout::{Restart, restart};

/// A pod that waits itself is listed before it has started, so its dependents take over its waits for services, up to
/// this many. They never take over the name of a Job, or each new Job would restart them.
const INHERITED_WAITS: usize = 16;

const WAIT_FOR_SERVICES: &str = include_str!("wait_for_services.sh");
const WAIT_FOR_JOBS: &str = include_str!("wait_for_jobs.sh");

/// What the dependents of a pod need to know of it.
pub(super) struct Dependency {
    workload: Text,
    /// False if it has no replica.
    runs: bool,
    waits: Waits,
    /// Whether its Services lead to pods that are not ready.
    lists_unready: bool,
}

#[derive(Clone, Default)]
pub(super) struct Waits {
    /// Names that must resolve.
    names: BTreeSet<Text>,
    /// Each Job, with `completed` or `started`.
    jobs: BTreeSet<(Text, &'static str)>,
    /// The pods of those Jobs, and of the Jobs that its dependencies wait for.
    job_pods: BTreeSet<usize>,
    /// The Services that these waits are the reason for.
    pod_lists: Vec<Object>,
}

impl Dependency {
    pub(super) fn new(workload: &Object, waits: Waits, lists_unready: bool) -> Self {
        let runs = ["replicas", "parallelism"].iter().all(|key| workload.spec().get(key).as_int() != Some(0));
        Dependency {
            workload: workload.name().into(),
            runs,
            waits: Waits { pod_lists: Vec::new(), ..waits },
            lists_unready,
        }
    }
}

/// The pods whose names must resolve before they are healthy, since a service starts once they have started.
///
/// Not where a new pod starts beside the old one, whose requests it would then get. There a dependent waits for health,
/// unless it runs once, and so may be what makes the pod healthy.
pub(super) fn needed_unready(plan: &Plan) -> HashSet<usize> {
    let is_one_off = |service: &Service| {
        plan.kind(service) == WorkloadKind::Job || matches!(restart(service.compose), Restart::Never)
    };
    let needs = |service: &Service, other: &Service| {
        is_one_off(service) || (other.pod != service.pod && is_headless(other.compose) && !plan.starts_first(other.pod))
    };
    let edges = plan
        .services
        .iter()
        .flat_map(|service| plan.dependencies(service).filter(move |(other, _)| needs(service, other)));
    edges.filter(|(_, edge)| edge.condition == Condition::Started).map(|(other, _)| other.pod).collect()
}

/// `finished` has the pods whose workloads are built.
pub(super) fn waits(plan: &Plan, pod: usize, finished: &HashMap<usize, Dependency>, report: &mut Report) -> Waits {
    let mut waits = Waits::default();
    for service in plan.services_of(pod) {
        let not_kept = |span: Span, cause: &str| {
            service
                .warning(Code::OrderNotKept, "davit cannot make the service wait for this dependency")
                .at(span, cause)
        };
        for edge in &service.compose.dependencies {
            if plan.converted.iter().any(|other| other.name() == edge.service.value) {
                report.add(not_kept(edge.service.span, "it has a converter"));
            }
        }
        for (other, edge) in plan.dependencies(service).filter(|(_, edge)| edge.required) {
            if edge.condition == Condition::Healthy && !has_readiness(other) {
                let message = "this dependency has no `healthcheck`, so the service waits only until it has started";
                let help =
                    "write one in the Compose file; if the image has a HEALTHCHECK, `davit lock` lets davit use that";
                report.add(service.warning(Code::NoHealthcheck, message).at(edge.service.span, "").help(help));
            }
            let cause = match finished.get(&other.pod) {
                _ if other.pod == pod => continue,
                None => "their pods would wait for each other",
                Some(built) if !built.runs => continue,
                Some(_) if plan.kind(other) == WorkloadKind::CronJob => "it runs on a schedule",
                Some(_) if service.is_singleton() && !other.is_singleton() => {
                    "a singleton serves all previews, so it cannot wait for a service of one preview"
                }
                Some(built) => {
                    waits.add(plan, other, edge.condition, built);
                    continue;
                }
            };
            report.add(not_kept(edge.service.span, cause));
        }
    }
    waits
}

impl Waits {
    fn add(&mut self, plan: &Plan, other: &Service, condition: Condition, built: &Dependency) {
        if plan.kind(other) == WorkloadKind::Job {
            let state = if condition == Condition::Completed { "completed" } else { "started" };
            self.jobs.insert((built.workload.clone(), state));
            self.job_pods.extend(built.waits.job_pods.iter().chain([&other.pod]));
            return;
        }
        let is_headless =
            plan.style.has_peer_services && is_headless(other.compose) && other.overrides("service").is_none();
        let mut listed = |pod: usize, with_unready: bool| {
            if pod == other.pod && is_headless && built.lists_unready == with_unready {
                return other.identity.name.clone();
            }
            let object = pod_list(plan, pod, with_unready);
            let name = Text::from(object.name());
            self.pod_lists.push(object);
            name
        };
        let is_ready_later = plan.services_of(other.pod).any(has_readiness);
        let may_end =
            declared_ports(other.compose).next().is_none() && !matches!(restart(other.compose), Restart::Always);
        let needs_start_alone = condition == Condition::Started
&& other.container_type != ContainerType::Init
&& built.waits.names.len() + built.waits.job_pods.len() <= INHERITED_WAITS
// Once the wait is over, the name must resolve.
&& !(is_ready_later && is_headless && !built.lists_unready);
        if !needs_start_alone || !(is_ready_later || may_end) {
            let ready = listed(other.pod, false);
            self.names.insert(ready);
            return;
        }
        let mut names =
            Vec::from_iter((!is_ready_later || !built.waits.job_pods.is_empty()).then(|| listed(other.pod, false)));
        names.extend([&other.pod].into_iter().chain(&built.waits.job_pods).map(|pod| listed(*pod, true)));
        self.names.extend(built.waits.names.iter().cloned().chain([names.join(",").into()]));
        self.job_pods.extend(&built.waits.job_pods);
    }

    /// Puts the init containers that wait before all others, and adds what they need.
    pub(super) fn add_to(&self, plan: &Plan, draft: &mut PodDraft) {
        draft.objects.extend(self.pod_lists.iter().cloned());
        let mut containers = Vec::new();
        // Jobs come first, so that a service is seen to be ready just before the start.
        if !self.jobs.is_empty() {
            let token = permit_reading_jobs(plan.parent(draft.pod), draft);
            let mount = Map::of("name", token).with("mountPath", "/davit").with("readOnly", true);
            let jobs = Vec::from_iter(self.jobs.iter().map(|(job, state)| text!("{job}:{state}")));
            containers
                .push(helper(plan, "wait-for-jobs", WAIT_FOR_JOBS, &jobs, None).with("volumeMounts", vec![mount]));
        }
        if !self.names.is_empty() {
            containers.push(helper(
                plan,
                "wait-for-services",
                WAIT_FOR_SERVICES,
                &Vec::from_iter(self.names.iter().cloned()),
                None,
            ));
        }
        draft.init_containers.splice(0..0, containers.into_iter().map(Node::from));
    }
}

/// Returns the volume with the token, which only the waiting container mounts.
fn permit_reading_jobs(parent: &Service, draft: &mut PodDraft) -> Text {
    let name = text!("{}-wait", parent.identity.name);
    let mut add = |kind, fields| draft.objects.push(parent.identity.object(kind, &name, Role::Other, fields));
    // Not by name, since a pod of an earlier revision waits for an earlier Job.
    let rule = Map::of("apiGroups", vec!["batch"]).with("resources", vec!["jobs"]).with("verbs", vec!["get"]);
    add(ROLE, Map::of("rules", vec![rule]));
    if !draft.spec.contains("serviceAccountName") {
        add(SERVICE_ACCOUNT, Map::of("automountServiceAccountToken", false));
        draft.spec.set("serviceAccountName", &name);
    }
    let account = Map::of("kind", SERVICE_ACCOUNT.name).with("name", draft.spec.get("serviceAccountName").cloned());
    let role = Map::of("apiGroup", ROLE.group()).with("kind", ROLE.name).with("name", &name);
    add(ROLE_BINDING, Map::of("subjects", vec![account]).with("roleRef", role));
    let namespace = Map::of("path", "namespace")
        .with("fieldRef", Map::of("apiVersion", "v1").with("fieldPath", "metadata.namespace"));
    let authority = Map::of("name", "kube-root-ca.crt").with("optional", true);
    let sources = vec![
        Map::of("serviceAccountToken", Map::of("path", "token").with("expirationSeconds", 600_i64)),
        Map::of("downwardAPI", Map::of("items", vec![namespace])),
        Map::of("configMap", authority),
    ];
    draft.volumes.add("davit-wait", Map::of("projected", Map::of("sources", sources)))
}
