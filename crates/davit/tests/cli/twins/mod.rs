//! Needs a node, with a Docker engine beside it. A twin is a folder in `tests/twins`: one Compose project that both
//! Docker and davit run. Its containers report what they see, and Docker's report is the expected one.

pub mod marks;
mod report;
mod sides;
pub mod twin;

use std::sync::Mutex;
use std::time::Instant;

use sides::{Cluster, Docker};
use twin::Twin;

use crate::support::Namespace;

/// Each has a dozen pods, and a node runs 110.
const AT_ONCE: usize = 4;

#[test]
#[ignore = "needs a node; run tools/test"]
fn containers_see_what_they_see_under_docker() {
    let mut twins = Twin::all();
    if let Ok(chosen) = std::env::var("DAVIT_TWINS") {
        twins = chosen.split_whitespace().map(Twin::named).collect();
    }
    assert!(!twins.is_empty());
    // Those with two releases take longest.
    twins.sort_by_key(|twin| twin.releases.len());
    Namespace::create().push_image(&twin::root().join("probe.Dockerfile"));

    let (waiting, failures) = (Mutex::new(twins), Mutex::new(Vec::new()));
    let next = || waiting.lock().unwrap().pop();
    std::thread::scope(|scope| {
        for _ in 0..AT_ONCE {
            scope.spawn(|| {
                while let Some(twin) = next() {
                    let found = std::panic::catch_unwind(|| run(&twin));
                    let found = found.unwrap_or_else(|_| vec!["it did not run to its end; see above".into()]);
                    failures.lock().unwrap().extend(found.iter().map(|failure| format!("{}: {failure}", twin.name)));
                }
            });
        }
    });
    let failures = failures.into_inner().unwrap();
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
}

/// Returns what is wrong.
fn run(twin: &Twin) -> Vec<String> {
    let (start, namespace) = (Instant::now(), Namespace::create());
    twin.provide_images(&namespace);
    let (mut docker, mut cluster) = (Docker::new(twin, &namespace), Cluster::new(twin, &namespace));
    let (expected, found) = std::thread::scope(|scope| {
        let expected = scope.spawn(|| report::collect(twin, &mut docker));
        let found = report::collect(twin, &mut cluster);
        (expected.join().unwrap(), found)
    });
    println!("{}{} took {:.0?}", report::side_by_side(&twin.name, &expected, &found), twin.name, start.elapsed());
    let mut failures = report::unfit_to_judge(&expected);
    failures.extend(marks::check(&twin.marks, &expected, &found, &cluster.messages));
    failures
}
