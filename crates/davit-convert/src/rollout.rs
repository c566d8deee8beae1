//! What Compose's keys say about restarting and replacing a service's containers.

use std::time::Duration;

use davit_compose::{Key, Service};
use davit_document::{Map, Node};

pub(crate) enum Restart {
    Unstated,
    Never,
    OnFailure(Option<i64>),
    Always,
}

pub(crate) fn restart(service: &Service) -> Restart {
    let (policy, short) = (service.keys.dig(&[Key::Deploy, Key::RestartPolicy]), service.keys.get(Key::Restart).text());
    let (written, limit) = short.split_once(':').unwrap_or((short, ""));
    let limit = policy.get(Key::MaxAttempts).as_int().or(limit.parse().ok());
    match policy.get(Key::Condition).as_str().unwrap_or(written) {
        "" => Restart::Unstated,
        "no" | "none" | "false" => Restart::Never,
        "on-failure" => Restart::OnFailure(limit.filter(|count| (1..=i32::MAX.into()).contains(count))),
        _ => Restart::Always,
    }
}

pub(crate) fn update_config(service: &Service) -> &Node {
    service.keys.dig(&[Key::Deploy, Key::UpdateConfig])
}

pub(crate) fn asks_to_start_first(service: &Service) -> bool {
    update_config(service).get(Key::Order).text() == "start-first"
}

pub(crate) fn replicas(service: &Service) -> i64 {
    service.replicas.as_ref().map_or(1, |replicas| replicas.value)
}

pub(crate) fn rolling_update(service: &Service, starts_first: bool) -> Map {
    let step: Node = match update_config(service).get(Key::Parallelism).as_int().unwrap_or(1) {
        count @ 1..=0x7fff_ffff => count.into(),
        _ => "100%".into(),
    };
    let (surge, unavailable) = if starts_first { (step, 0_i64.into()) } else { (0_i64.into(), step) };
    Map::of("type", "RollingUpdate")
        .with("rollingUpdate", Map::of("maxSurge", surge).with("maxUnavailable", unavailable))
}

/// Rounded up, as Kubernetes takes it.
pub(crate) fn seconds(duration: Duration) -> i64 {
    (duration.as_secs_f64().ceil() as i64).min(i32::MAX.into())
}

/// The seconds of a Compose duration.
pub(crate) fn seconds_of(nanoseconds: &Node) -> Option<i64> {
    Some(seconds(Duration::from_nanos(nanoseconds.as_int()?.try_into().ok()?)))
}
