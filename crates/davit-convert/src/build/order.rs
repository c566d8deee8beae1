//! `depends_on` to init containers that wait.
//!
//! A headless Service has an address only while it lists a pod, so waiting for a service needs DNS and no rights.
//! A Job's end shows only in the API, where the pod may read the Jobs that it waits for and nothing else.

use std::collections::{BTreeSet, HashSet};

use davit_compose::{Condition, Dependency};
use davit_document::{Map, Node, Text, text};

use super::workload::{Restart, restart};
use super::{Builder, health, network, overrides};
use crate::plan::{Kind, Member, Plan, Role};
use crate::style::Services;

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
pub(super) struct Built {
    /// The workload's name.
    pub(super) workload: Text,
    /// False if it has no replica.
    pub(super) runs: bool,
    pub(super) waits: Waits,
    /// Whether its Services lead to pods that are not ready.
    pub(super) lists_unready: bool,
}

#[derive(Clone, Default)]
pub(super) struct Waits {
    /// Names that must resolve.
    names: BTreeSet<Text>,
    /// `JOB:completed` or `JOB:started`.
    jobs: BTreeSet<Text>,
}

pub(super) fn set_up_by_job(plan: &Plan) -> HashSet<usize> {
    let is_one_off =
        |member: &&Member| plan.pods[member.pod].kind == Kind::Job || matches!(restart(member), Restart::Never);
    let edges = plan.members.iter().filter(is_one_off).flat_map(|member| plan.dependencies(member));
    edges.filter(|(_, edge)| edge.condition == Condition::Started).map(|(other, _)| other.pod).collect()
}

impl Builder<'_> {
    pub(super) fn waits(&mut self, pod: usize) -> Waits {
        let plan = self.plan;
        let mut waits = Waits::default();
        for member in plan.members_of(pod) {
            for edge in member
                .service
                .dependencies
                .iter()
                .filter(|edge| plan.converted.iter().any(|other| other.key() == edge.service.value))
            {
                self.report.add(
                    member
                        .warning("order-not-kept", "this dependency is not waited for")
                        .at(edge.service.span, "it has a converter"),
                );
            }
            for (other, edge) in plan.dependencies(member).filter(|(_, edge)| edge.required) {
                if edge.condition == Condition::Healthy && !health::has_readiness(other) {
                    let warning = member
                        .warning("no-healthcheck", "this waits only for a start: the service has no `healthcheck`");
                    self.report.add(
                        warning
                            .at(edge.service.span, "")
                            .help("Kubernetes does not run an image's HEALTHCHECK; write it in the Compose file"),
                    );
                }
                if other.pod == pod || self.shared.built[other.pod].get().is_some_and(|built| !built.runs) {
                    continue;
                }
                if let Err(cause) = self.wait_for(member, other, edge, &mut waits) {
                    self.report.add(
                        member
                            .warning("order-not-kept", "this dependency is not waited for")
                            .at(edge.service.span, cause),
                    );
                }
            }
        }
        waits
    }

    fn wait_for(
        &mut self,
        member: &Member,
        other: &Member,
        edge: &Dependency,
        waits: &mut Waits,
    ) -> Result<(), &'static str> {
        let kind = self.plan.pods[other.pod].kind;
        let built = self.shared.built[other.pod].get().ok_or("their pods would wait for each other")?;
        if kind == Kind::CronJob {
            return Err("it runs on a schedule");
        } else if member.identity.singleton && !other.identity.singleton {
            return Err("a singleton cannot tell which ref's copy to wait for");
        } else if kind == Kind::Job {
            let state = if edge.condition == Condition::Completed { "completed" } else { "started" };
            waits.jobs.insert(text!("{}:{state}", built.workload));
            return Ok(());
        }
        let is_ready_later = self.plan.members_of(other.pod).any(health::has_readiness);
        let can_inherit = built.waits.names.len() + built.waits.jobs.len() <= INHERITED_WAITS;
        let needs_start_alone = edge.condition == Condition::Started && other.role != Role::Init && can_inherit;
        let may_end = network::declared_ports(other).next().is_none() && !matches!(restart(other), Restart::Always);
        let lists_ready = self.plan.style.services == Services::ByPurpose
            && network::is_headless(other)
            && !built.lists_unready
            && overrides::written(other, "service").is_none();
        if needs_start_alone && (is_ready_later || may_end) {
            waits.names.extend(built.waits.names.iter().cloned());
            waits.jobs.extend(built.waits.jobs.iter().cloned());
        }
        let mut ready = || if lists_ready { other.identity.name.clone() } else { self.pod_list(other.pod, false) };
        let name = match (needs_start_alone, is_ready_later, may_end) {
            (true, true, _) => self.pod_list(other.pod, true),
            (true, false, true) => text!("{},{}", ready(), self.pod_list(other.pod, true)),
            _ => ready(),
        };

        waits.names.insert(name);
        Ok(())
    }

    pub(super) fn waiting_containers(&mut self, lead: &Member, waits: &Waits) -> Vec<Node> {
        let mut containers = Vec::new();
        // Jobs come first, so that a service is seen to be ready just before the start.
        if !waits.jobs.is_empty() {
            let token = self.right_to_read(lead, waits);
            let mount = Map::of("name", token).with("mountPath", "/davit").with("readOnly", true);
            let jobs = Vec::from_iter(waits.jobs.iter().cloned());
            containers.push(
                self.helper("wait-for-jobs", WAIT_FOR_JOBS, &jobs, None).with("volumeMounts", vec![mount]).into(),
            );
        }
        if !waits.names.is_empty() {
            let names = Vec::from_iter(waits.names.iter().cloned());
            containers.push(self.helper("wait-for-services", WAIT_FOR_SERVICES, &names, None).into());
        }
        containers
    }

    /// Returns the volume with the token, which only the waiting container mounts.
    fn right_to_read(&mut self, lead: &Member, waits: &Waits) -> Text {
        let (identity, name) = (&lead.identity, text!("{}-wait", lead.identity.name));
        let jobs: BTreeSet<&str> = waits.jobs.iter().filter_map(|item| item.split(':').next()).collect();
        let rule = Map::of("apiGroups", vec!["batch"])
            .with("resources", vec!["jobs"])
            .with("resourceNames", Node::list(jobs))
            .with("verbs", vec!["get"]);
        self.add("Role", &name, identity, Map::of("rules", vec![rule]));
        if !self.draft.spec.contains("serviceAccountName") {
            self.add("ServiceAccount", &name, identity, Map::of("automountServiceAccountToken", false));
            self.draft.spec.set("serviceAccountName", &name);
        }
        let account =
            Map::of("kind", "ServiceAccount").with("name", self.draft.spec.get("serviceAccountName").cloned());
        let role = Map::of("apiGroup", "rbac.authorization.k8s.io").with("kind", "Role").with("name", &name);
        self.add("RoleBinding", &name, identity, Map::of("subjects", vec![account]).with("roleRef", role));
        let namespace = Map::of("path", "namespace").with("fieldRef", Map::of("fieldPath", "metadata.namespace"));
        let sources = vec![
            Map::of("serviceAccountToken", Map::of("path", "token").with("expirationSeconds", 600_i64)),
            Map::of("downwardAPI", Map::of("items", vec![namespace])),
        ];
        self.draft.volume("davit-wait", Map::of("projected", Map::of("sources", sources)))
    }
}
