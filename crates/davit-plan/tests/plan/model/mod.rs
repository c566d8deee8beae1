//! Random series of edits and commands, some of them killed on the way. No file may be lost unless the user asked for just that.
//!
//! It uses the real planner and gate, but an executor and a cluster of its own.

mod cluster;
mod command;
mod executor;
mod project;
mod promises;

use std::collections::BTreeMap;
use std::fmt::Write;

use davit_document::text;
use davit_object::Object;
use fastrand::Rng;

use self::cluster::{Cluster, place_of};
use self::command::Command;
use self::executor::{End, Mishaps};
use self::project::Project;
use self::promises::{Author, Authors, Step};

const COMMANDS: usize = 8;
/// In one series of this many, the last command is killed at each of its operations in turn, and then run again.
const THOROUGH_EVERY: u64 = 25;

/// The log is shown if a series fails.
struct Series {
    rng: Rng,
    cluster: Cluster,
    authors: Authors,
    log: String,
}

impl Drop for Series {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.log);
        }
    }
}

impl Series {
    /// Some of the programs that run write a file, and now and then one crashes.
    fn let_pods_work(&mut self) {
        for pod in Vec::<Object>::from_iter(self.cluster.pods().cloned()) {
            if let Some(place) = place_of(&pod).filter(|_| self.rng.u8(..3) > 0) {
                let file = text!("file {}", self.authors.len());
                writeln!(self.log, "  {} writes {file} to {place:?}", pod.name()).unwrap();
                self.authors.insert(file.clone(), Author::of(&self.cluster, &pod));
                self.cluster.write(place, file);
            }
            if self.rng.u8(..20) == 0 {
                writeln!(self.log, "  {} crashes", pod.name()).unwrap();
                self.cluster.crash(&pod.id());
            }
        }
    }

    /// Runs it on `cluster`, and checks what has become of each file.
    fn run(&mut self, cluster: &mut Cluster, step: &Step, mishaps: Mishaps) -> (Result<(), End>, usize) {
        let before = cluster.clone();
        write!(self.log, "{:?} of the ref {:?} with {mishaps:?}", step.command, step.identity.slug).unwrap();
        let (end, operations) = step.command.run(cluster, &step.identity, &step.release, mishaps);
        writeln!(self.log, ": {end:?} after {operations} operations").unwrap();
        step.check(&before, cluster, &self.authors, end.is_ok());
        (end, operations)
    }

    fn kill_at_each_operation(&mut self, step: &Step) {
        let (end, operations) = self.run(&mut self.cluster.clone(), step, Mishaps::default());
        for count in (0..operations).filter(|_| end.is_ok()) {
            let mut cluster = self.cluster.clone();
            assert_eq!(
                self.run(&mut cluster, step, Mishaps { killed_after: Some(count), fails_after: None }).0,
                Err(End::Killed)
            );
            let again = self.run(&mut cluster, step, Mishaps::default()).0;
            // An import that has come as far as its swap is done, and says so by refusing.
            assert!(again.is_ok() || again == Err(End::Failed("not empty")), "running it again does not mend it");
        }
    }
}

/// Counts how each command has ended.
fn series(seed: u64, ends: &mut BTreeMap<&'static str, usize>) {
    let mut series = Series {
        rng: Rng::with_seed(seed),
        cluster: Cluster::default(),
        authors: Authors::new(),
        log: format!("seed {seed}\n"),
    };
    let (mut project, has_refs) = (Project::random(&mut series.rng), series.rng.bool());
    for turn in 1..=COMMANDS {
        let rng = &mut series.rng;
        let git_ref = rng.choice([None, None, Some("a"), Some("b")]).unwrap().filter(|_| has_refs);
        let edited = if rng.u8(..3) > 0 { project.edited(rng) } else { project };
        let Some(release) = edited.release(git_ref) else { continue };
        let step = Step { command: Command::random(rng), identity: crate::support::identity(git_ref), release };
        let mishaps = Mishaps {
            killed_after: (rng.u8(..3) == 0).then(|| rng.usize(..16)),
            fails_after: (rng.u8(..10) == 0).then(|| rng.usize(..3)),
        };
        project = edited;
        writeln!(series.log, "{project:?}").unwrap();
        if turn == COMMANDS && seed.is_multiple_of(THOROUGH_EVERY) {
            series.kill_at_each_operation(&step);
        }
        let mut cluster = std::mem::take(&mut series.cluster);
        let end = match series.run(&mut cluster, &step, mishaps).0 {
            Ok(()) => "succeeded",
            Err(End::Killed) => "killed",
            Err(End::Refused(_)) => "refused",
            Err(End::Failed(_)) => "failed",
        };
        *ends.entry(end).or_default() += 1;
        series.cluster = cluster;
        series.let_pods_work();
    }
}

/// `DAVIT_SEEDS`, as `FIRST..END`, chooses other series.
#[test]
fn no_series_of_commands_loses_a_file() {
    let given = std::env::var("DAVIT_SEEDS").unwrap_or("0..500".into());
    let [first, end] = <[&str; 2]>::from(given.split_once("..").unwrap()).map(|number| number.parse::<u64>().unwrap());
    let mut ends = BTreeMap::new();
    (first..end).for_each(|seed| series(seed, &mut ends));
    println!("{} series: {ends:?}", end - first);
    // A planner that refused everything would lose nothing either.
    assert!(end - first < 100 || ends["succeeded"] > ends["refused"] + ends["failed"], "{ends:?}");
}
