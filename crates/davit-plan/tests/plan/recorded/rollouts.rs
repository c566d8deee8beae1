//! A rollout that sees one recorded state, second after second.

use std::time::Duration;

use davit_document::{Diagnostic, Report, Span};
use davit_plan::ClusterState;
use davit_plan::health::{self, StateIndex};
use davit_plan::operation::Waiting;
use davit_plan::planner::up::UpOptions;
use davit_plan::rollout::RolloutState;
use jiff::Timestamp;

use super::Recorded;
use crate::support::{convert, plan_up};

const HOUR: u64 = 3600;

struct Replay {
    /// The services, in the order in which they were applied.
    started: Vec<String>,
    /// None if it still waits after an hour.
    seconds: Option<u64>,
    /// Each with what Kubernetes has said.
    failures: Vec<(Diagnostic, String)>,
    report: Report,
}

/// `added` are further services of the file, which the state knows nothing of.
fn replay(name: &str, added: &str, timeout: Option<u64>) -> Replay {
    replay_of(&Recorded::named(name), name, added, timeout)
}

fn replay_of(recorded: &Recorded, name: &str, added: &str, timeout: Option<u64>) -> Replay {
    let (services, rest) = recorded.compose.split_at(
        ["\nvolumes:", "\nsecrets:", "\nx-before:"]
            .iter()
            .find_map(|key| recorded.compose.find(key))
            .unwrap_or(recorded.compose.len()),
    );
    let (release, report) = convert(&format!("{services}\n{added}{rest}"), None).unwrap();
    let options = UpOptions {
        waiting: Waiting { until_ready: true, timeout: timeout.map(Duration::from_secs) },
        ..UpOptions::default()
    };
    let plan = plan_up(&recorded.identity, &ClusterState::default(), &release, &options, "").ok().unwrap();
    let (state, start) = (StateIndex::new(&recorded.objects), Timestamp::now());
    let (mut rollout, mut started) = (RolloutState::new(&plan.rollout, name, start), Vec::new());
    let seconds = (0..HOUR).find(|second| {
        let now = start + Duration::from_secs(*second);
        let step = rollout.step(Some(&state), now);
        for position in step.starts {
            let wanted = &plan.rollout.groups[position].workload;
            started.push(wanted.base_name().into());
            rollout.applied(
                position,
                recorded.objects.iter().find(|found| found.id() == wanted.id()).unwrap_or(wanted).clone(),
                now,
            );
        }
        step.is_over
    });
    let failures = rollout.failures().map(|(group, problem)| {
        let report = health::Report {
            problem,
            workload: &group.workload,
            services: &group.services,
            log: "",
            secrets: &plan.secrets,
        };
        (report.to_diagnostic(), problem.said.clone())
    });
    Replay { started, seconds, failures: failures.collect(), report }
}

#[test]
fn each_failure_is_named_with_its_service_its_line_and_its_evidence() {
    // The state, the code, the start of the line that is shown, words of the message, and the most seconds that it may take.
    for (name, code, line, words, patience) in [
        ("image-missing", "image-not-pulled", "image:", &["none:1", "not found"][..], 60),
        ("image-forbidden", "image-not-pulled", "image:", &["private:1", "imagePullSecretName"], 60),
        ("crash-loop", "crash-loop", "command:", &["exit code 7"], 5),
        ("keeps-ending", "keeps-ending", "command:", &["davit.kind: job"], 5),
        ("out-of-memory", "out-of-memory", "mem_limit:", &["exit code 137"], 5),
        ("unhealthy", "unhealthy", "healthcheck:", &["no database"], 200),
        ("unschedulable", "unschedulable", "mem_reservation:", &["Insufficient memory"], 60),
        ("class-missing", "claim-not-bound", "volumes:", &["data-app-0", "\"none\" not found"], 60),
        ("claim-missing", "claim-not-bound", "volumes:", &["`data`, which does not exist"], 60),
        ("secret-missing", "config-missing", "secrets:", &["secret \"login\" not found"], 60),
        ("quota", "quota-exceeded", "app:", &["exceeded quota: none"], 60),
        ("pod-security", "pod-security", "app:", &["runAsNonRoot != true", "cap_drop: [ALL]"], 60),
    ] {
        let dependent = "  web: {image: web, depends_on: [app]}\n";
        let Replay { seconds, failures, report, .. } = replay(name, dependent, None);
        let [(error, said)] = &failures[..] else { panic!("{name} has {} failures", failures.len()) };
        let text = format!("{} {said}", error.to_line());
        assert_eq!((error.code.name(), error.service.as_deref()), (code, Some("app")), "{name}: {text}");
        assert!(words.iter().all(|word| text.contains(word)), "{name}: {text}");
        assert!(seconds.is_some_and(|seconds| seconds <= patience), "{name} takes {seconds:?} seconds");
        let file = error.files().next().unwrap();
        let from = report.sources.text(file).find(line).unwrap();
        let length = report.sources.text(file)[from..].find('\n').unwrap();
        assert!(error.points_into(Span::new(file, from..from + length)), "{name} points elsewhere");
    }
}

#[test]
fn a_service_is_unhealthy_only_once_its_check_has_failed_often_enough() {
    for (failed_checks, words, is_early) in
        [(0_i64, "has yet to pass", false), (2, "fails its", false), (3, "fails its", true)]
    {
        let mut recorded = Recorded::named("unhealthy");
        for event in recorded.objects.iter_mut().filter(|object| object.body.get("reason").text() == "Unhealthy") {
            event.body.set("count", failed_checks);
        }
        let Replay { seconds, failures, .. } = replay_of(&recorded, "unhealthy", "", None);
        let line = failures[0].0.to_line();
        assert!(line.contains(words) && (seconds.unwrap() < 600) == is_early, "{line} after {seconds:?}");
    }
}

#[test]
fn each_service_starts_once_its_dependencies_are_met_and_must_then_run_for_a_while() {
    let Replay { started, seconds, failures, .. } = replay("ready", "", None);
    assert!(started == ["db", "migrate", "web"] && failures.is_empty(), "{started:?}");
    // `web` has no health check.
    assert!(seconds.is_some_and(|seconds| (6..12).contains(&seconds)), "{seconds:?}");
}

#[test]
fn dependents_start_when_a_jobs_container_has_succeeded_but_the_run_waits_for_the_job() {
    for (exit_code, due) in [(0_i64, &["db", "migrate", "web"][..]), (1, &["db", "migrate"])] {
        let mut recorded = Recorded::named("ready");
        for object in recorded.objects.iter_mut().filter(|object| object.name().starts_with("migrate-")) {
            if object.kind() == "Job" {
                object.body.remove("status");
            } else if object.kind() == "Pod" {
                let status = object.body.branch("status");
                status.set("phase", "Running");
                let container = &mut status.get_mut("containerStatuses").unwrap().items_mut()[0];
                container.branch("state").branch("terminated").set("exitCode", exit_code);
            }
        }
        let Replay { started, seconds, .. } = replay_of(&recorded, "ready", "", None);
        assert!(started == due && seconds.is_none(), "{exit_code}: {started:?} after {seconds:?}");
    }
}

#[test]
fn a_job_waits_until_dns_has_forgotten_a_pod_that_was_stopped_lately() {
    let seconds_after_stop = |ago| {
        let mut recorded = Recorded::named("ready");
        let stop = serde_json::json!({
            "apiVersion": "v1", "kind": "Event", "reason": "Killing",
            "involvedObject": {"name": "db-0", "fieldPath": "spec.containers{db}"},
            "lastTimestamp": (Timestamp::now() - Duration::from_secs(ago)).to_string(),
        });
        recorded.objects.push(serde_json::from_value::<davit_document::Node>(stop).unwrap().into());
        replay_of(&recorded, "ready", "", None).seconds.unwrap()
    };
    let [lately, long_ago] = [10, 60].map(seconds_after_stop);
    assert!((18..=22).contains(&(lately - long_ago)), "{lately} and {long_ago}");
}

#[test]
fn a_job_may_run_for_as_long_as_it_likes_unless_there_is_a_timeout() {
    let patient = replay("job-running", "", None);
    assert!(patient.started == ["db", "migrate"] && patient.seconds.is_none());
    let Replay { seconds, failures, .. } = replay("job-running", "", Some(30));
    let blamed = Vec::from_iter(failures.iter().map(|(error, _)| (error.code.name(), error.service.as_deref())));
    assert_eq!((seconds, blamed), (Some(30), vec![("wait-timeout", Some("migrate"))]));
}

#[test]
fn only_a_required_dependency_holds_a_service_back_and_none_waits_for_ever() {
    let added = |required| {
        format!("  web: {{image: web, depends_on: {{app: {{condition: service_healthy, required: {required}}}}}}}\n")
    };
    assert_eq!(replay("unhealthy", &added(true), None).started, ["app"]);
    // The state has no `web`, so that one stalls.
    let Replay { started, seconds, failures, .. } = replay("unhealthy", &added(false), None);
    assert!(
        started == ["app", "web"] && seconds.is_some_and(|seconds| seconds > 600) && failures.len() == 2,
        "{seconds:?}"
    );
}
