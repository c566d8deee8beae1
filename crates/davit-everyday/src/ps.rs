//! `ps`.

use std::time::Duration;

use davit_deploy::Stop;
use davit_document::{Node, Text, text};
use davit_object::kinds::{CRON_JOB, POD, SERVICE};
use davit_object::release::Port;
use davit_object::{Object, Role};
use davit_plan::ClusterState;
use davit_plan::health::addresses::Address;
use davit_plan::health::{Progress, StateIndex, creation_problem, job_problem};
use davit_plan::objects::scale;
use davit_plan::objects::secrets::Secrets;
use davit_plan::objects::status::{self, Container, condition, has_ended};
use davit_plan::state::Member;
use jiff::Timestamp;

use crate::{Exit, Running, reason};

/// A container, or a service that has none.
#[derive(Clone, Default)]
pub struct ContainerRow {
    /// That of its pod, or else of its workload.
    pub name: Text,
    pub service: Text,
    pub image: Text,
    /// As Compose calls it: `created`, `running`, `restarting`, `removing` or `exited`. On a lost node it is `unknown`.
    pub state: &'static str,
    /// `starting`, `healthy` or `unhealthy`; empty without a health check.
    pub health: &'static str,
    pub exit_code: Option<i64>,
    pub restarts: i64,
    /// Also of a container that runs again.
    pub last_exit: Option<Exit>,
    pub created: Option<Timestamp>,
    pub ports: Vec<Port>,
    /// Where it is reached from outside the cluster.
    /// One that does not work comes with the cause.
    pub urls: Vec<(Text, Option<&'static str>)>,
    /// Why it is not ready.
    pub reason: Option<String>,
    /// Whether only `ps --all` shows it.
    pub is_hidden: bool,
    /// Whether it is from `run`.
    pub is_one_off: bool,
}

impl Running<'_> {
    pub fn ps(&self, named: &[String]) -> Result<Vec<ContainerRow>, Stop> {
        self.block_on(async {
            let (members, mirror, services) =
                tokio::try_join!(self.members(named), self.mirror(), self.scope().read_kinds([SERVICE]))?;
            let own = Vec::from_iter(members.list.iter().flat_map(|member| services_of(member, &services)));
            let survey = self.scope().survey(|route| own.iter().any(|service| leads_to(route.spec(), service))).await?;
            let (addresses, findings) = survey.judge(Timestamp::now());
            let (view, secrets, mut rows) = (self.view(&mirror, &members.list).await, self.secrets(), Vec::new());
            for member in &members.list {
                let container = member.container_in(&member.workload);
                let common = ContainerRow {
                    service: member.name.clone(),
                    image: container.map_or("", |fields| fields.get("image").text()).into(),
                    ports: member.service.map(|service| service.ports.clone()).unwrap_or_default(),
                    urls: urls(services_of(member, &services), &addresses),
                    ..ContainerRow::default()
                };
                let replicas = member.replicas(mirror.all(POD));
                for (_, pod) in &replicas {
                    let mut row = self.row(member, pod, common.clone(), &view, &secrets).await;
                    row.last_exit = Exit::last(&member.container, pod, mirror.all(POD).filter(|pod| member.owns(pod)));
                    let lists_unready = |service: &&Object| {
                        service.role == Role::Address && service.spec().get("publishNotReadyAddresses").is_true()
                    };
                    if row.health == "unhealthy" && !services_of(member, &services).iter().any(lists_unready) {
                        row.reason = row.reason.map(|reason| format!("gets no requests, since it {reason}"));
                    }
                    rows.push(row);
                }
                rows.extend(without_pod(member, replicas.is_empty(), common.clone(), &view, &secrets));
                for pod in member.one_offs(mirror.all(POD)) {
                    let common =
                        ContainerRow { ports: Vec::new(), urls: Vec::new(), is_one_off: true, ..common.clone() };
                    rows.push(self.row(member, pod, common, &view, &secrets).await);
                }
            }
            let pods = members.list.iter().flat_map(|member| member.replicas(mirror.all(POD))).map(|(_, pod)| pod);
            self.application.check_fullness(pods.filter(|pod| !view.lost_nodes.has(pod))).await;
            findings.into_iter().for_each(|finding| self.scope().console.message(finding.warning));
            self.application.warn_of_backups(&self.release, &members.state);
            Ok(rows)
        })
    }

    async fn row(
        &self,
        member: &Member<'_>,
        pod: &Object,
        common: ContainerRow,
        view: &StateIndex<'_>,
        secrets: &Secrets,
    ) -> ContainerRow {
        let container = status::container(pod, &member.container);
        let last_end = container.filter(|container| !container.is_running()).and_then(|container| container.last_end());
        let state = match container {
            _ if view.lost_nodes.has(pod) => "unknown",
            _ if pod.is_deleted() => "removing",
            _ if has_ended(pod) => "exited",
            Some(container) if container.is_running() => "running",
            Some(container)
                if container.runs_once && last_end.is_some_and(|end| end.get("exitCode").as_int() == Some(0)) =>
            {
                "exited"
            }
            _ if last_end.is_some() => "restarting",
            _ => "created",
        };
        ContainerRow {
            name: pod.name().into(),
            image: container.map_or(common.image.clone(), |container| container.spec.get("image").text().into()),
            state,
            health: container
                .filter(|_| state == "running")
                .map_or("", |container| health(member, pod, container, view)),
            exit_code: last_end.and_then(|end| end.get("exitCode").as_int()),
            last_exit: last_end.map(Exit::of),
            restarts: container.and_then(|container| container.status.get("restartCount").as_int()).unwrap_or_default(),
            created: pod.metadata("creationTimestamp").parse().ok(),
            reason: self.why_not_ready(pod, &member.container, view, secrets).await,
            is_hidden: common.is_one_off || state == "exited",
            ..common
        }
    }
}

/// The row of a service that lacks pods, or has none on purpose.
fn without_pod(
    member: &Member,
    has_none: bool,
    common: ContainerRow,
    view: &StateIndex,
    secrets: &Secrets,
) -> Option<ContainerRow> {
    let workload = Some(&member.workload).filter(|_| member.is_deployed())?;
    let progress = Progress::of(workload, view).filter(|_| !workload.is(CRON_JOB));
    let problem = progress.and_then(|progress| {
        creation_problem(&progress, view).or_else(|| job_problem(&progress, view).filter(|_| has_none))
    });
    let (state, reason) = match problem {
        Some(problem) => {
            (if has_ended(workload) { "exited" } else { "created" }, Some(reason::describe(&problem, secrets)))
        }
        None if !has_none => return None,
        None if scale::is_marked(workload) => ("exited", Some("is stopped".into())),
        None if scale::is_stopped(workload) || has_ended(workload) => ("exited", None),
        None if workload.is(CRON_JOB) => ("created", Some("waits for its schedule".into())),
        None => ("created", Some("has no pod yet".into())),
    };
    let created = workload.metadata("creationTimestamp").parse().ok();
    Some(ContainerRow { name: workload.name().into(), state, reason, created, is_hidden: state == "exited", ..common })
}

/// Docker says `starting` until the check has passed once, or has used up its time and its retries.
fn health(member: &Member, pod: &Object, container: Container, view: &StateIndex) -> &'static str {
    let time = |node: &Node| node.text().parse::<Timestamp>().ok();
    let started = time(container.status.dig(&["state", "running", "startedAt"]));
    let was_ready = condition(pod, "Ready").and_then(|ready| time(ready.get("lastTransitionTime"))) > started;
    let age = started.and_then(|started| Duration::try_from(Timestamp::now().duration_since(started)).ok());
    let limit = member.service.and_then(|service| service.unhealthy_after);
    let is_late = age.zip(limit).is_some_and(|(age, limit)| age > limit);
    match container.status.get("ready").is_true() {
        _ if !status::has_health_check(container.spec) => "",
        true => "healthy",
        false if was_ready || (is_late && view.has_used_up_retries(pod, container)) => "unhealthy",
        false => "starting",
    }
}

fn services_of<'s>(member: &Member, state: &'s ClusterState) -> Vec<&'s Object> {
    let is_parent = member.service.is_some_and(|service| service.is_parent);
    state.all(SERVICE).filter(|service| is_parent && member.has_labels(service.spec().get("selector"))).collect()
}

fn leads_to(node: &Node, service: &Object) -> bool {
    let mut backends = node.get("backendRefs").items().iter().chain(node.get("service").present());
    backends.any(|backend| backend.get("name").text() == service.name())
        || node.children().any(|child| leads_to(child, service))
}

fn urls(services: Vec<&Object>, addresses: &[Address]) -> Vec<(Text, Option<&'static str>)> {
    let own = addresses.iter().filter(|address| services.iter().any(|service| service.name() == address.backend));
    let mut urls = Vec::from_iter(own.map(|address| (address.url(), address.flaw)));
    for service in &services {
        let addresses = service.status().dig(&["loadBalancer", "ingress"]).items().iter();
        let address =
            addresses.filter_map(|address| address.get("ip").as_str().or(address.get("hostname").as_str())).next();
        let of_port = |port: &Node| match address {
            Some(address) => Some(text!("{address}:{}", port.get("port").as_int()?)),
            None => Some(text!("NODE:{}", port.get("nodePort").as_int()?)),
        };
        urls.extend(service.spec().get("ports").items().iter().filter_map(of_port).map(|url| (url, None)));
    }
    urls
}
