//! `depends_on` to init containers that wait.
//!
//! A headless Service has an address only while it lists a pod, so waiting for a service needs DNS and no RBAC permissions.
//! A Job's end shows only in the API, where the pod may read the Jobs that it waits for and nothing else.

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

/// A pod that waits itself is listed before it has started, so its dependents take over its waits, up to this many.
const INHERITED_WAITS: usize = 16;

/// Of `READY,LISTED`, the second name counts once it has resolved 60 times: a container that ends at once is never ready.
const WAIT_FOR_SERVICES: &str = r#"trap 'exit 1' TERM
resolves() { nslookup "$1" 2>/dev/null | grep -q '^Name:.*\.svc\.'; }
for names; do
  echo "waiting for ${names%,*}"
  listed=0
  until resolves "${names%,*}" || { resolves "${names#*,}" && [ $((listed += 1)) -ge 60 ]; }; do sleep 1; done
done
"#;

/// A Job that stays missing for half a minute was cleaned up, or replaced by one that this pod may not read.
const WAIT_FOR_JOBS: &str = r#"trap 'exit 1' TERM
read -r namespace </davit/namespace
jobs=https://kubernetes.default.svc/apis/batch/v1/namespaces/$namespace/jobs
for item; do
  job=${item%:*} missing=0 state=
  echo "waiting for $item"
  until [ $missing -ge 15 ] && echo "$job is gone, so it is taken as done"; do
    read -r token </davit/token
    answer=$(timeout 10 wget -qO- --header "Authorization: Bearer $token" "$jobs/$job" 2>&1 | tr -d ' \n')
    case $item$answer in
      *'"type":"Complete"'* | "$job:started"*'"ready":1'* | "$job:started"*'"failed":'*) break ;;
      *'"type":"Failed"'*) missing=0; [ "$state" ] || echo "$job failed; delete it and apply again"; state=failed ;;
      *'"kind":"Job"'*) missing=0 ;;
      *HTTP/1.140[34]*) [ "$state" ] || : $((missing += 1)) ;;
    esac
    sleep 2
  done
done
"#;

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

/// The pods that a one-off service starts after, without waiting for their health.
pub(super) fn set_up_by_job(plan: &Plan) -> HashSet<usize> {
    let is_one_off = |service: &&Service| {
        plan.kind(service) == WorkloadKind::Job || matches!(restart(service.compose), Restart::Never)
    };
    let edges = plan.services.iter().filter(is_one_off).flat_map(|service| plan.dependencies(service));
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
                let help = "Kubernetes does not run an image's HEALTHCHECK; write it in the Compose file";
                report.add(service.warning(Code::NoHealthcheck, message).at(edge.service.span, "").help(help));
            }
            let cause = match finished.get(&other.pod) {
                _ if other.pod == pod => continue,
                None => "their pods would wait for each other",
                Some(built) if !built.runs => continue,
                Some(_) if plan.kind(other) == WorkloadKind::CronJob => "it runs on a schedule",
                Some(_) if service.is_singleton() && !other.is_singleton() => {
                    "a singleton cannot tell which ref's copy to wait for"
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
            return;
        }
        let is_ready_later = plan.services_of(other.pod).any(has_readiness);
        let can_inherit = built.waits.names.len() + built.waits.jobs.len() <= INHERITED_WAITS;
        let needs_start_alone =
            condition == Condition::Started && other.container_type != ContainerType::Init && can_inherit;
        let may_end =
            declared_ports(other.compose).next().is_none() && !matches!(restart(other.compose), Restart::Always);
        let lists_ready = plan.style.has_peer_services
            && is_headless(other.compose)
            && !built.lists_unready
            && other.overrides("service").is_none();
        if needs_start_alone && (is_ready_later || may_end) {
            self.names.extend(built.waits.names.iter().cloned());
            self.jobs.extend(built.waits.jobs.iter().cloned());
        }
        let mut listed = |with_unready: bool| {
            if !with_unready && lists_ready {
                return other.identity.name.clone();
            }
            let object = pod_list(plan, other.pod, with_unready);
            let name = Text::from(object.name());
            self.pod_lists.push(object);
            name
        };
        let name = match (needs_start_alone, is_ready_later, may_end) {
            (true, true, _) => listed(true),
            (true, false, true) => text!("{},{}", listed(false), listed(true)),
            _ => listed(false),
        };
        self.names.insert(name);
    }

    /// Puts the init containers that wait before all others, and adds what they need.
    pub(super) fn add_to(&self, plan: &Plan, draft: &mut PodDraft) {
        draft.objects.extend(self.pod_lists.iter().cloned());
        let mut containers = Vec::new();
        // Jobs come first, so that a service is seen to be ready just before the start.
        if !self.jobs.is_empty() {
            let token = self.permit_reading_jobs(plan.parent(draft.pod), draft);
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

    /// Returns the volume with the token, which only the waiting container mounts.
    fn permit_reading_jobs(&self, parent: &Service, draft: &mut PodDraft) -> Text {
        let name = text!("{}-wait", parent.identity.name);
        let mut add = |kind, fields| draft.objects.push(parent.identity.object(kind, &name, Role::Other, fields));
        let jobs: BTreeSet<&Text> = self.jobs.iter().map(|(job, _)| job).collect();
        let rule = Map::of("apiGroups", vec!["batch"])
            .with("resources", vec!["jobs"])
            .with("resourceNames", Node::list(jobs))
            .with("verbs", vec!["get"]);
        add(ROLE, Map::of("rules", vec![rule]));
        if !draft.spec.contains("serviceAccountName") {
            add(SERVICE_ACCOUNT, Map::of("automountServiceAccountToken", false));
            draft.spec.set("serviceAccountName", &name);
        }
        let account = Map::of("kind", SERVICE_ACCOUNT.name).with("name", draft.spec.get("serviceAccountName").cloned());
        let role = Map::of("apiGroup", ROLE.group()).with("kind", ROLE.name).with("name", &name);
        add(ROLE_BINDING, Map::of("subjects", vec![account]).with("roleRef", role));
        let namespace = Map::of("path", "namespace").with("fieldRef", Map::of("fieldPath", "metadata.namespace"));
        let sources = vec![
            Map::of("serviceAccountToken", Map::of("path", "token").with("expirationSeconds", 600_i64)),
            Map::of("downwardAPI", Map::of("items", vec![namespace])),
        ];
        draft.volumes.add("davit-wait", Map::of("projected", Map::of("sources", sources)))
    }
}
