//! The drafted pod to its Deployment, StatefulSet, DaemonSet, Job or CronJob.

use std::time::Duration;

use davit_blocks::names::{NAME_LENGTH, hex};
use davit_document::{Diagnostic, Map, Node, Text};
use sha2::Digest;

use super::Builder;
use super::freezing::name_job;
use super::health::seconds;
use super::metadata::labelled_annotations;
use crate::plan::{Kind, Member, Role};

impl Builder<'_> {
    /// Adds the workload. Returns its name, and whether it has any replica.
    pub(super) fn workload(&mut self, pod: usize, init: Vec<Node>, main: Vec<Node>) -> (Text, bool) {
        let (lead, kind) = (self.plan.lead(pod), self.plan.pods[pod].kind);
        let spec = match kind {
            Kind::Deployment | Kind::StatefulSet | Kind::DaemonSet => self.long_running(lead, kind, init, main),
            Kind::Job => self.job(lead, init, main),
            Kind::CronJob => Map::of("schedule", lead.labels.text("schedule"))
                .with("timeZone", lead.labels.text("timeZone"))
                .with("concurrencyPolicy", "Forbid")
                .with(
                    "jobTemplate",
                    Map::of("metadata", Map::of("labels", lead.identity.labels.clone()))
                        .with("spec", self.job(lead, init, main)),
                ),
        };
        let mut annotations = self.annotations(lead, lead.deploy("labels").entries());
        annotations.extend(labelled_annotations(&lead.labels, kind.name()));
        let mut object = self.plan.naming.object(
            kind.name(),
            &lead.identity.name,
            &lead.identity,
            annotations,
            Map::of("spec", spec),
        );
        self.override_workload(&mut object);
        self.ordinals(pod, &mut object);
        self.replica_services(lead, &object);
        if kind == Kind::Job {
            name_job(&mut object, &lead.identity.name);
        }
        let outcome = (
            object.name().into(),
            ["replicas", "parallelism"].iter().all(|key| object.spec().get(key).as_int() != Some(0)),
        );
        self.objects.add(object, self.report);
        outcome
    }

    fn template(&mut self, lead: &Member, init: Vec<Node>, main: Vec<Node>) -> Map {
        let has_account = lead.labels.get("serviceAccountName").is_some() || self.overridden_account().is_some();
        let draft = &mut self.draft;
        let hash = draft.configuration.take().map(|digest| hex(&digest.finalize()[..16]));
        let mut labels = lead.identity.labels.clone();
        labels.extend(std::mem::take(&mut draft.labels));
        let annotations = std::mem::take(&mut draft.annotations).with("davit.dev/config-hash", hash);
        let volumes = std::mem::take(&mut draft.volumes).into_iter().map(|(name, source)| {
            let mut volume = Map::of("name", name);
            volume.extend(source.into_map());
            volume
        });
        let mut security = std::mem::take(&mut draft.security);
        security.set("fsGroupChangePolicy", security.contains("fsGroup").then_some("OnRootMismatch"));
        let grace = self.plan.members_of(lead.pod).filter_map(|member| duration(member.get("stop_grace_period"))).max();
        let mut spec = (self.plan.style.pod_defaults)(has_account)
            .with("enableServiceLinks", lead.labels.is_on("enableServiceLinks"));
        spec.extend(std::mem::take(&mut draft.spec));
        let spec = spec
            .with("terminationGracePeriodSeconds", grace)
            .with_any("securityContext", security)
            .with_any("initContainers", init)
            .with("containers", main)
            .with_any("volumes", Node::list(volumes));
        Map::of("metadata", Map::of("labels", labels).with_any("annotations", annotations)).with("spec", spec)
    }

    fn long_running(&mut self, lead: &Member, kind: Kind, init: Vec<Node>, main: Vec<Node>) -> Map {
        self.plan
            .members_of(lead.pod)
            .filter(|member| member.role != Role::Init)
            .for_each(|member| self.warn_of_restarts(member));
        let update = lead.deploy("update_config");
        let mut spec = Map::new()
            .with("replicas", lead.service.replicas.as_ref().filter(|_| kind != Kind::DaemonSet))
            .with("selector", Map::of("matchLabels", self.selector(lead)))
            .with_any("minReadySeconds", duration(update.get("delay")));
        match kind {
            Kind::StatefulSet => {
                if lead.identity.name.len() > NAME_LENGTH {
                    let message = format!(
                        "`{}` is past the limit of {NAME_LENGTH} characters for a StatefulSet that can make pods",
                        lead.identity.name
                    );
                    self.report.add(
                        Diagnostic::error("limit-exceeded", message)
                            .at(lead.identity.span, "")
                            .help("choose a shorter ref"),
                    );
                }
                spec.extend((self.plan.style.stateful_set)(&lead.identity.name));
                if update.get("order").text() == "start-first" {
                    let help = "a pod with a volume of its own stops before its successor starts";
                    self.report.add(lead.not_carried(update.get("order"), "`start-first`", help));
                }
            }
            Kind::DaemonSet => spec.set("updateStrategy", update.present().map(|_| rolling_update(update))),
            _ => {
                // It must be longer than `minReadySeconds`, and is ten minutes by default.
                let deadline = duration(update.get("delay"))
                    .filter(|delay| *delay > 60)
                    .map(|delay| (delay + 600).min(i32::MAX.into()));
                spec =
                    spec.with("progressDeadlineSeconds", deadline).with("strategy", (self.plan.style.strategy)(lead));
            }
        }
        if lead.replicas() > 1 && kind != Kind::DaemonSet {
            let budget = (self.plan.style.budget)().with("selector", Map::of("matchLabels", self.selector(lead)));
            self.add_annotated("PodDisruptionBudget", &lead.identity.name, lead, Map::of("spec", budget));
        }
        let templates = Vec::from_iter(std::mem::take(&mut self.draft.claim_templates));
        let is_called = |(legal, _): &(Text, Node), name: &str| {
            legal == name || self.plan.volumes.get(name).is_some_and(|volume| volume.identity.legal == legal)
        };
        let templates =
            lead.ordered("claimOrder", templates, is_called, self.report).into_iter().map(|(_, template)| template);
        spec.with("template", self.template(lead, init, main)).with_any("volumeClaimTemplates", Node::list(templates))
    }

    fn job(&mut self, lead: &Member, init: Vec<Node>, main: Vec<Node>) -> Map {
        self.draft.spec.set("restartPolicy", "Never");
        let retries = match restart(lead) {
            Restart::Unstated | Restart::Never => Some(0),
            Restart::OnFailure(limit) => limit,
            Restart::Always => None,
        };
        // Being evicted is no failure of the program's.
        let evicted = Map::of("action", "Ignore")
            .with("onPodConditions", vec![Map::of("type", "DisruptionTarget").with("status", "True")]);
        let copies = Some(lead.replicas()).filter(|count| *count != 1);
        Map::new()
            .with("completions", copies)
            .with("parallelism", copies)
            .with("backoffLimit", retries)
            .with("podFailurePolicy", Map::of("rules", vec![evicted]))
            .with("template", self.template(lead, init, main))
    }

    fn warn_of_restarts(&mut self, member: &Member) {
        let place = member.deploy("restart_policy").present().unwrap_or(member.get("restart")).key_span;
        let place = place.or(member.identity.span);
        let message = "this container is restarted whenever it ends, even with success";
        let diagnostic = match restart(member) {
            Restart::Never => member.warning("always-restarted", message),
            Restart::OnFailure(_) => member.note("always-restarted", message),
            Restart::Unstated if seems_to_end(member) => member.warning("always-restarted", message),
            Restart::Unstated | Restart::Always => return,
        };
        self.report.add(diagnostic.at(place, "").help("if it is meant to run once, label it `davit.kind: job`"));
    }
}

/// Compose files seldom say that a service runs once, but its name or its last command tends to.
fn seems_to_end(member: &Member) -> bool {
    const TASKS: [&str; 8] = ["bootstrap", "init", "migrate", "migration", "migrations", "seed", "seeder", "setup"];
    let service = member.service;
    let last_word = [&service.entrypoint, &service.command].into_iter().flatten().flatten().last();
    let is_named_so = member.key().split(['-', '_', '.']).any(|word| TASKS.contains(&word));
    let serves = !service.ports.is_empty() || !service.expose.is_empty() || service.healthcheck.is_some();
    let exits = last_word.is_some_and(|word| word.value.trim_end_matches([';', ' ', '\n']).ends_with("exit 0"));
    (is_named_so || exits) && !serves && member.labels.get("kind").is_none()
}

pub(super) enum Restart {
    Unstated,
    Never,
    OnFailure(Option<i64>),
    Always,
}

pub(super) fn restart(member: &Member) -> Restart {
    let policy = member.deploy("restart_policy");
    let (written, limit) = member.get("restart").text().split_once(':').unwrap_or((member.get("restart").text(), ""));
    let limit = policy
        .get("max_attempts")
        .as_int()
        .or(limit.parse().ok())
        .filter(|count| (1..=i32::MAX.into()).contains(count));
    match policy.get("condition").as_str().unwrap_or(written) {
        "" => Restart::Unstated,
        "no" | "none" | "false" => Restart::Never,
        "on-failure" => Restart::OnFailure(limit),
        _ => Restart::Always,
    }
}

fn duration(nanoseconds: &Node) -> Option<i64> {
    Some(seconds(Duration::from_nanos(nanoseconds.as_int()?.try_into().ok()?)))
}

pub(crate) fn rolling_update(update: &Node) -> Map {
    let step: Node = match update.get("parallelism").as_int().unwrap_or(1) {
        count @ 1..=0x7fff_ffff => count.into(),
        _ => "100%".into(),
    };
    let (surge, unavailable) =
        if update.get("order").text() == "start-first" { (step, 0_i64.into()) } else { (0_i64.into(), step) };
    Map::of("type", "RollingUpdate")
        .with("rollingUpdate", Map::of("maxSurge", surge).with("maxUnavailable", unavailable))
}
