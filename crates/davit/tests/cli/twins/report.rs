//! What a twin's containers saw. They print it as `> observation: value`, and last `> end: RELEASE`.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use super::sides::Side;
use super::twin::Twin;

/// For one release. The probe gives up sooner, so that its report says what it waited for.
const PATIENCE: Duration = Duration::from_secs(600);

/// Values by `SERVICE/observation`, or `second/SERVICE/observation` in the second release.
pub type Report = BTreeMap<String, String>;

/// Deploys each release in turn, and waits for the end mark of each of its services.
pub fn collect(twin: &Twin, side: &mut impl Side) -> Report {
    let (mut report, mut files) = (Report::new(), String::new());
    for (position, release) in twin.releases.iter().enumerate() {
        files += &format!(" -f {}", release.file);
        side.deploy(&files);
        let deadline = Instant::now() + PATIENCE;
        let prefix = if position == 0 { String::new() } else { format!("{}/", release.name) };
        for service in release.reporters() {
            let seen = loop {
                let logs = side.logs(service);
                if let Some(seen) = logs.iter().find_map(|log| observations(log, release.name)) {
                    break seen;
                }
                assert!(
                    Instant::now() < deadline,
                    "{}: no end mark of {service} in {logs:?} {}",
                    twin.name,
                    side.state()
                );
                // Each look takes processor time from the pods.
                std::thread::sleep(Duration::from_secs(5));
            };
            for (observation, value) in seen {
                let earlier = report.insert(format!("{prefix}{service}/{observation}"), value);
                assert!(earlier.is_none(), "{}: {service} reports `{observation}` twice", twin.name);
            }
        }
    }
    report
}

/// None until the log has the end mark of this release.
fn observations(log: &str, release: &str) -> Option<Vec<(String, String)>> {
    let mut seen = Vec::new();
    for line in log.lines().filter_map(|line| line.strip_prefix("> ")) {
        match line.split_once(": ")? {
            ("end", name) => return (name == release).then_some(seen),
            (observation, value) => seen.push((observation.into(), value.into())),
        }
    }
    None
}

/// A probe that is broken fails alike on both sides, which would count as equal.
pub fn unfit_to_judge(docker: &Report) -> Vec<String> {
    if docker.is_empty() {
        return vec!["it reports nothing".into()];
    }
    let broken = docker.iter().filter(|(_, value)| value.is_empty() || value.starts_with("failed:"));
    broken.map(|(observation, value)| format!("`{observation}` has no value under Docker: {value:?}")).collect()
}

pub fn observed<'a>(docker: &'a Report, davit: &'a Report) -> BTreeSet<&'a String> {
    docker.keys().chain(davit.keys()).collect()
}

pub fn describe(observation: &str, docker: &Report, davit: &Report) -> String {
    let [docker, davit] = [docker, davit].map(|report| report.get(observation).map_or("(absent)", String::as_str));
    if docker == davit {
        format!("`{observation}` is `{docker}` on both sides")
    } else {
        format!("`{observation}` is `{docker}` under Docker, but `{davit}` with davit")
    }
}

pub fn side_by_side(twin: &str, docker: &Report, davit: &Report) -> String {
    let lines = observed(docker, davit).into_iter().map(|observation| describe(observation, docker, davit));
    lines.map(|line| format!("{twin}: {line}\n")).collect()
}

#[test]
fn a_report_counts_only_with_the_end_mark_of_its_release() {
    let log = "LOG: noise\n> a: b: c\r\n> end: first\n";
    assert_eq!(observations(log, "first"), Some(vec![("a".into(), "b: c".into())]));
    assert_eq!(observations(log, "second"), None);
    assert_eq!(observations("> a: b\n", "first"), None);
}

#[test]
fn an_empty_or_failed_report_is_no_judge() {
    let report = |value: &str| Report::from([("app/a".into(), value.into())]);
    let faults =
        [Report::new(), report(""), report("failed: no such file"), report("no")].map(|it| unfit_to_judge(&it).len());
    assert_eq!(faults, [1, 1, 1, 0]);
}
