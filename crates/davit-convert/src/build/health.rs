//! `healthcheck` and the probe labels to probes.

use std::time::Duration;

use davit_compose::{Healthcheck, Key, Protocol};
use davit_document::{Code, Diagnostic, Located, Map, Node, Report, Span};
use davit_object::helper::kubelet_escaped;
use davit_object::marks::PORT_CHECKS;

use super::host_names::Rewriter;
use crate::labels::{Labels, ServiceLabel as Label, Topic};
use crate::plan::{ContainerType, Plan, Service};
use crate::ports::declared_ports;
use crate::rollout::seconds;

const TIMINGS: [(&str, Label); 5] = [
    ("initialDelaySeconds", Label::ProbeInitialDelay),
    ("periodSeconds", Label::ProbePeriod),
    ("timeoutSeconds", Label::ProbeTimeout),
    ("successThreshold", Label::ProbeSuccessThreshold),
    ("failureThreshold", Label::ProbeFailureThreshold),
];

#[derive(Clone, Copy, PartialEq)]
enum Probe {
    Readiness,
    Liveness,
    Startup,
}

impl Probe {
    fn name(self) -> &'static str {
        match self {
            Probe::Readiness => "readiness",
            Probe::Liveness => "liveness",
            Probe::Startup => "startup",
        }
    }
}

fn healthcheck<'a>(service: &Service<'a>) -> Option<&'a Healthcheck> {
    service.compose.healthcheck.as_ref().filter(|check| !check.command.is_empty())
}

/// The labels of a probe without their argument, if it is on.
fn settings(service: &Service, probe: Probe) -> Option<Labels<Label>> {
    let mut labels = Labels::default();
    for source in [probe].into_iter().chain((probe == Probe::Startup).then_some(Probe::Liveness)) {
        let own = service.labels.about(Topic::Probe).filter(|(_, argument, _)| *argument == source.name());
        own.for_each(|(label, _, setting)| labels.fill(label, Some(setting)));
    }
    let by_default = labels.iter().next().is_some() || (probe == Probe::Readiness && healthcheck(service).is_some());
    let is_on = labels.flag(Label::ProbeEnabled).unwrap_or(by_default);
    (is_on && service.container_type != ContainerType::Init).then_some(labels)
}

pub(super) fn has_readiness(service: &Service) -> bool {
    settings(service, Probe::Readiness).is_some()
}

/// Docker gives up on a container after its `start_period` and then `retries` failed checks.
pub(crate) fn unhealthy_after(service: &Service) -> Option<Duration> {
    let check = healthcheck(service).filter(|_| has_readiness(service))?;
    let timing = timing(Some(check), Probe::Readiness);
    let number = |field| timing.get(field).and_then(Node::as_int).unwrap_or_default().unsigned_abs();
    let checks = Duration::from_secs(number("periodSeconds") * number("failureThreshold"));
    Some(check.start_period.unwrap_or_default() + checks)
}

pub(super) fn probes(plan: &Plan, service: &Service, rewriter: &mut Rewriter, report: &mut Report) -> Map {
    if service.compose.healthcheck.is_some() && healthcheck(service).is_none() {
        let help = "write it under `test`; if the image has a HEALTHCHECK, `davit lock` lets davit use that";
        report.add(service.not_carried(service.get(Key::Healthcheck), "a `healthcheck` without a `test`", help));
    }
    let is_withheld = service.image.facts.as_ref().is_some_and(|facts| facts.withheld.contains_key("HEALTHCHECK"));
    if is_withheld && service.get(Key::Healthcheck).is_null() && !plan.kind(service).ends() {
        let message = "the image's HEALTHCHECK is not run, since it seems to hold a password and so is not in the lock";
        let warning =
            service.warning(Code::NoHealthcheck, message).at(service.image.span().or(service.identity.span), "");
        report.add(warning.help("write it in the Compose file, with the password in a variable"));
    }
    let test = healthcheck(service).map(|check| {
        warn_of_differences(plan, service, check, report);
        let words: Vec<_> =
            check.command.iter().map(|word| Located { value: word.clone(), span: check.span }).collect();
        let words = rewriter.command(service, "the health check", words.iter(), report);
        Node::list(words.iter().map(|word| kubelet_escaped(&word.value)))
            .at(service.get(Key::Healthcheck).get(Key::Test).span)
    });
    let mut probes = Map::new();
    for probe in [Probe::Readiness, Probe::Liveness, Probe::Startup] {
        let Some(labels) = settings(service, probe) else { continue };
        let Some(action) = action(service, &labels, test.as_ref(), report) else { continue };
        let mut fields = action.with_all(timing(healthcheck(service), probe));
        TIMINGS
            .into_iter()
            .for_each(|(field, label)| fields.set(field, Node::from(labels.number(label)).at(labels.span(label))));
        // To Kubernetes, zero means its default.
        fields.retain(|_, value| value.as_int() != Some(0));
        if probe != Probe::Readiness && labels.number(Label::ProbeSuccessThreshold).is_some_and(|count| count > 1) {
            let error =
                Diagnostic::error(Code::BadLabel, "only a readiness probe may have a `successThreshold` above 1");
            report.add(error.at(labels.span(Label::ProbeSuccessThreshold), ""));
        }
        probes.set(format!("{}Probe", probe.name()), fields);
    }
    if let Some(readiness) = probes.get("readinessProbe").and_then(Node::as_map)
        && !probes.contains("startupProbe")
        && let Some(period) = start_interval(plan, service, &probes)
    {
        // It must never give up, as Compose would not.
        let startup = readiness.clone().with("periodSeconds", period).with("successThreshold", 1_i64);
        probes.set("startupProbe", startup.with("failureThreshold", i64::from(i32::MAX)));
    }
    // A server such as gunicorn opens its port before it loads the program, and may then crash.
    if let Some(port) = checked_port(plan, service) {
        let check = Map::of("tcpSocket", Map::of("port", port)).with("periodSeconds", 2_i64);
        probes.set("readinessProbe", check.with("successThreshold", PORT_CHECKS));
    }
    probes
}

/// The port that says when a service without a health check can take over from its old pod.
pub(super) fn checked_port(plan: &Plan, service: &Service) -> Option<u16> {
    let is_wanted = !has_readiness(service) && !service.labels.is_off((Label::ProbeEnabled, Probe::Readiness.name()));
    plan.decisions.starting_first.get(service.name()).copied().filter(|_| is_wanted)
}

/// How often the check runs until it first passes, if that takes a startup probe.
fn start_interval(plan: &Plan, service: &Service, probes: &Map) -> Option<i64> {
    match service.container_type {
        // The kubelet starts the next container once that probe passes.
        ContainerType::Sidecar { awaited: true } => Some(2),
        // A startup probe would hold back the liveness probe.
        ContainerType::Main if plan.settings.is_auto && !probes.contains("livenessProbe") => {
            let check = healthcheck(service).filter(|check| !may_pass_early(check))?;
            let usual = probes.get("readinessProbe")?.get("periodSeconds").as_int();
            let period = check.start_interval.map_or(1, seconds).max(1);
            usual.is_none_or(|usual| period < usual).then_some(period)
        }
        _ => None,
    }
}

/// The images of these databases run a temporary server while they set up their data. A slow check mostly misses it.
fn may_pass_early(check: &Healthcheck) -> bool {
    let has = |words: &[&str]| check.command.iter().any(|text| words.iter().any(|word| text.contains(word)));
    // Only MongoDB's listens on TCP.
    has(&["mongo"])
        || (has(&["pg_isready", "psql"]) && !has(&["-h", "--host"]))
        || (has(&["mysql", "mariadb"]) && !has(&["127.0.0.1"]))
}

fn warn_of_differences(plan: &Plan, service: &Service, check: &Healthcheck, report: &mut Report) {
    let written = service.get(Key::Healthcheck);
    let is_slow = check.interval.is_some_and(|interval| seconds(interval) > 60);
    if check.start_period.is_some() && is_slow && (!plan.settings.is_auto || may_pass_early(check)) {
        let how = "a probe uses this interval during `start_period` too, so the pod may take this long to become ready";
        report.add(service.approximated(written.get(Key::Interval), how));
    }
    let running = plan.services_of(service.pod).filter(|other| other.container_type != ContainerType::Init);
    if running.count() > 1 && has_readiness(service) {
        let message =
            "while this container is unhealthy, the other containers of its pod cannot be reached by name either";
        let note = service.note(Code::PodSharesHealth, message).at(written.key_span, "");
        report.add(note.help("the label `davit.readiness.enabled: \"false\"` turns the check off"));
    }
}

fn action(service: &Service, labels: &Labels<Label>, test: Option<&Node>, report: &mut Report) -> Option<Map> {
    let path = labels.text(Label::ProbePath).filter(|path| !path.is_empty());
    if let (None, None, Some(test)) = (path, labels.get(Label::ProbePort), test) {
        return Some(Map::of("exec", Map::of("command", test.clone())));
    }
    let first = || Some(declared_ports(service.compose).find(|port| port.protocol == Protocol::Tcp)?.number.into());
    let Some(port) = labels.number(Label::ProbePort).or_else(first) else {
        let place = labels.iter().next().map_or(Span::NOWHERE, |(.., setting)| setting.span);
        let warning = service.warning(Code::LabelIgnored, format!("service `{}` has nothing to probe", service.name()));
        report.add(
            warning.at(place, "").help("give it a `healthcheck`, a TCP port, or a label such as `davit.liveness.port`"),
        );
        return None;
    };
    let scheme = labels.text(Label::ProbeScheme).unwrap_or("HTTP").to_ascii_uppercase();
    Some(match path {
        Some(path) => Map::of("httpGet", Map::of("path", path).with("port", port).with("scheme", scheme)),
        None => Map::of("tcpSocket", Map::of("port", port)),
    })
}

/// The health check's timing with Docker's defaults, or else a patient one.
fn timing(check: Option<&Healthcheck>, probe: Probe) -> Map {
    let or_docker = |duration: Option<Duration>| duration.map_or(30, seconds);
    let (mut period, timeout, mut failures) = match check {
        Some(check) => (or_docker(check.interval), or_docker(check.timeout), check.retries.unwrap_or(3)),
        None => (10, 5, 3),
    };
    if probe == Probe::Startup {
        let grace = check.and_then(|check| check.start_period).map_or(0, seconds).max(300);
        period = check.and_then(|check| check.start_interval).map_or(5, seconds);
        failures = failures.saturating_add((grace + period - 1) / period);
    }
    Map::of("periodSeconds", period)
        .with("timeoutSeconds", timeout)
        .with("failureThreshold", failures.min(i32::MAX.into()))
}
