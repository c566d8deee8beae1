//! `healthcheck` and the probe labels to probes.

use std::time::Duration;

use davit_compose::{Healthcheck, Protocol};
use davit_document::{Diagnostic, Located, Map, Node, Span, Text};

use super::Builder;
use super::container::kubelet_escaped;
use super::network::declared_ports;
use crate::labels::Labels;
use crate::plan::{Member, Role};

const TIMINGS: [&str; 5] =
    ["initialDelaySeconds", "periodSeconds", "timeoutSeconds", "successThreshold", "failureThreshold"];

fn healthcheck<'a>(member: &Member<'a>) -> Option<&'a Healthcheck> {
    member.service.healthcheck.as_ref().filter(|check| !check.command.is_empty())
}

/// The labels of a probe, if it is on.
fn settings(member: &Member, probe: &str) -> Option<Labels> {
    let mut labels = member.labels.subset(&format!("{probe}."));
    if probe == "startup" {
        labels.fill_from(member.labels.subset("liveness."));
    }
    let by_default = !labels.is_empty() || (probe == "readiness" && healthcheck(member).is_some());
    (labels.flag("enabled").unwrap_or(by_default) && member.role != Role::Init).then_some(labels)
}

pub(super) fn has_readiness(member: &Member) -> bool {
    settings(member, "readiness").is_some()
}

pub(super) fn seconds(duration: Duration) -> i64 {
    (duration.as_secs_f64().ceil() as i64).min(i32::MAX.into())
}

impl Builder<'_> {
    pub(super) fn probes(&mut self, member: &Member, container: &mut Map) {
        if member.service.healthcheck.is_some() && healthcheck(member).is_none() {
            let help = "Kubernetes does not run an image's HEALTHCHECK; write it under `test`";
            self.report.add(member.not_carried(member.get("healthcheck"), "a `healthcheck` without a `test`", help));
        }
        healthcheck(member).into_iter().for_each(|check| self.warn_of_differences(member, check));
        let test = healthcheck(member).map(|check| {
            let words: Vec<_> =
                check.command.iter().map(|word| Located { value: word.clone(), span: check.span }).collect();
            let words = self.words(member, "the health check", words.iter());
            Node::list(words.iter().map(|word| kubelet_escaped(&word.value)))
                .at(member.get("healthcheck").get("test").span)
        });
        for (probe, field) in
            [("readiness", "readinessProbe"), ("liveness", "livenessProbe"), ("startup", "startupProbe")]
        {
            let Some(labels) = settings(member, probe) else { continue };
            let Some(mut fields) = self.action(member, &labels, test.as_ref()) else { continue };
            fields.extend(timing(healthcheck(member), probe));
            TIMINGS.into_iter().for_each(|key| fields.set(key, Node::from(labels.number(key)).at(labels.span(key))));
            // To Kubernetes, zero means its default.
            fields.retain(|_, value| value.as_int() != Some(0));
            if probe != "readiness" && labels.number("successThreshold").is_some_and(|count| count > 1) {
                let error =
                    Diagnostic::error("bad-label", "only a readiness probe may have a `successThreshold` above 1");
                self.report.add(error.at(labels.span("successThreshold"), ""));
            }
            container.set(field, fields);
        }
        // The kubelet starts the next container once this probe passes. It must never give up, as Compose would not.
        if let (Role::Sidecar { awaited: true }, Some(readiness)) =
            (member.role, container.get("readinessProbe").and_then(Node::as_map))
            && !container.contains("startupProbe")
        {
            let gate = readiness.clone().with("periodSeconds", 2_i64).with("successThreshold", 1_i64);
            container.set("startupProbe", gate.with("failureThreshold", i64::from(i32::MAX)));
        }
    }

    fn warn_of_differences(&mut self, member: &Member, check: &Healthcheck) {
        let written = member.get("healthcheck");
        if check.start_period.is_some() && check.interval.is_some_and(|interval| seconds(interval) > 60) {
            let how = "a probe keeps one pace, so the pod may wait this long to be ready, even in its `start_period`";
            self.report.add(member.approximated(written.get("interval"), how));
        }
        if self.plan.members_of(member.pod).filter(|mate| mate.role != Role::Init).count() > 1 && has_readiness(member)
        {
            let note = member.note(
                "pod-shares-health",
                "while this container is unhealthy, no name leads to any container of its pod",
            );
            self.report.add(
                note.at(written.key_span, "").help("the label `davit.readiness.enabled: \"false\"` drops the check"),
            );
        }
    }

    fn action(&mut self, member: &Member, labels: &Labels, test: Option<&Node>) -> Option<Map> {
        let path = labels.text("path").filter(|path| !path.is_empty());
        if let (None, None, Some(test)) = (path, labels.get("port"), test) {
            return Some(Map::of("exec", Map::of("command", test.clone())));
        }
        let first = || Some(declared_ports(member).find(|port| port.protocol == Protocol::Tcp)?.number.into());
        let Some(port) = labels.number("port").or_else(first) else {
            let place = labels.under("").next().map_or(Span::NOWHERE, |(_, setting)| setting.span);
            let warning =
                member.warning("label-ignored", format!("`{}` has nothing to probe", member.key())).at(place, "");
            self.report
                .add(warning.help("give it a `healthcheck`, a TCP port, or a label such as `davit.liveness.port`"));
            return None;
        };
        let scheme = labels.text("scheme").map_or("HTTP".into(), Text::to_ascii_uppercase);
        Some(match path {
            Some(path) => Map::of("httpGet", Map::of("path", path).with("port", port).with("scheme", scheme)),
            None => Map::of("tcpSocket", Map::of("port", port)),
        })
    }
}

/// The health check's timing with Docker's defaults, or else a patient one.
fn timing(check: Option<&Healthcheck>, probe: &str) -> Map {
    let or_docker = |duration: Option<Duration>| duration.map_or(30, seconds);
    let (mut period, timeout, mut failures) = match check {
        Some(check) => (or_docker(check.interval), or_docker(check.timeout), check.retries.unwrap_or(3)),
        None => (10, 5, 3),
    };
    if probe == "startup" {
        let grace = check.and_then(|check| check.start_period).map_or(0, seconds).max(300);
        period = check.and_then(|check| check.start_interval).map_or(5, seconds);
        failures = failures.saturating_add((grace + period - 1) / period);
    }
    Map::of("periodSeconds", period)
        .with("timeoutSeconds", timeout)
        .with("failureThreshold", failures.min(i32::MAX.into()))
}
