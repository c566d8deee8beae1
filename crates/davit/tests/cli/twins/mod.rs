//! Needs a node, with a Docker engine beside it. A twin is a folder in `tests/twins`: one Compose project that both
//! Docker and davit run. Its containers report what they see, and Docker's report is the expected one.

pub mod marks;
mod report;
pub mod series;
mod sides;
pub mod twin;

use std::sync::Mutex;
use std::time::Instant;

use marks::{Kind, Mark};
use sides::{Cluster, Docker, Way};
use twin::Twin;

use crate::support::Namespace;

/// Each has two dozen pods, and a node runs 110 for all tests.
const AT_ONCE: usize = 2;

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
    let (start, namespaces) = (Instant::now(), [Way::Convert, Way::Up].map(|way| (way, Namespace::create())));
    let first = &namespaces[0].1;
    twin.provide_images(first);
    let on_cluster = |(way, namespace): &(Way, Namespace)| {
        let mut cluster = Cluster::new(twin, &first.name, namespace, *way);
        (*way, report::collect(twin, &mut cluster), cluster.messages)
    };
    let (expected, sides) = std::thread::scope(|scope| {
        let sides = namespaces.each_ref().map(|side| scope.spawn(|| on_cluster(side)));
        (report::collect(twin, &mut Docker::new(twin, first)), sides.map(|side| side.join().unwrap()))
    });
    let mut failures = report::unfit_to_judge(&expected);
    for (way, found, messages) in sides {
        // The whole would bury a failure, so it is shown only for twins that were asked for by name.
        if std::env::var_os("DAVIT_TWINS").is_some() {
            print!("{}", report::side_by_side(&format!("{} by {way:?}", twin.name), &expected, &found));
        }
        let applies = |mark: &&Mark| matches!(way, Way::Convert) || mark.kind != Kind::WithoutAuto;
        failures.extend(
            marks::check(&Vec::from_iter(twin.marks.iter().filter(applies).cloned()), &expected, &found, &messages)
                .iter()
                .map(|failure| format!("by {way:?}: {failure}")),
        );
    }
    println!("{} took {:.0?}", twin.name, start.elapsed());
    failures
}
