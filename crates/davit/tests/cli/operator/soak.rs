//! Random edits while replicas are killed, the API server restarts and the certificate rotates.
//! `DAVIT_SEEDS=1..10` runs more rounds.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{map, reading, settle, workload};
use crate::support::{Dice, Namespace, Operator, text};

const STEPS: usize = 90;
const MAPS: [&str; 2] = ["a", "b"];
const FLAGS: &str = "--rotate-after 10";

/// What each snapshot held when it was first seen.
#[derive(Default)]
struct Seen(BTreeMap<String, String>);

impl Seen {
    /// Returns the names of those that exist.
    fn compare(&mut self, snapshots: &Value) -> BTreeSet<String> {
        let one = |snapshot: &Value| {
            let (name, value) = (text(&snapshot["metadata"]["name"]), text(&snapshot["data"]["key"]));
            assert_eq!(self.0.entry(name.into()).or_insert(value.into()), value, "{name} has changed");
            name.to_owned()
        };
        snapshots["items"].as_array().unwrap().iter().map(one).collect()
    }
}

/// A request may fail at any time, as it would for a user, who then goes on with something else.
fn edit(namespace: &Namespace, dice: &mut Dice, seen: &mut Seen) {
    for step in 0..STEPS {
        let (name, number) = (dice.pick(&MAPS), dice.roll(3));
        let kind = ["Deployment", "StatefulSet", "Deployment"][number];
        let marks = ["", "davit.dev/uses-maps: 'true'", "davit.dev/follow: 'true'"][number];
        let user = workload(kind, &format!("{name}{number}"), marks, &reading(&[name]));
        let (line, input) = match dice.roll(12) {
            0..=4 => ("kubectl apply -f -".into(), map(name, &step.to_string())),
            5 | 6 => ("kubectl apply -f -".into(), map(name, &step.to_string()) + &user),
            7 => ("kubectl apply -f -".into(), user + &map(name, &step.to_string())),
            8 => ("kubectl apply -f -".into(), workload("Job", &format!("job{step}"), marks, &reading(&[name]))),
            9 => (format!("kubectl rollout undo {kind}/{name}{number}"), String::new()),
            10 => (format!("kubectl delete mm {name}"), String::new()),
            _ => (
                format!("kubectl delete --wait=false cm {}", seen.0.keys().last().map_or("none", String::as_str)),
                String::new(),
            ),
        };
        if namespace.try_sh(&format!("{line} --request-timeout 10s"), &input).status != Some(0) {
            namespace.eventually("kubectl get --raw /readyz");
        }
        let listed = namespace.try_sh("kubectl get cm -l davit.dev/snapshot-of -o json", "");
        if listed.status == Some(0) {
            seen.compare(&serde_json::from_str(&listed.stdout).unwrap());
        }
    }
}

fn soak(seed: u64) {
    let mut operator = Operator::install("");
    operator.add_replica(FLAGS);
    operator.add_replica(FLAGS);
    let (namespace, mut seen) = (operator.another_namespace(), Seen::default());
    std::thread::scope(|scope| {
        let editor = scope.spawn(|| edit(&namespace, &mut Dice::new(seed), &mut seen));
        let (mut dice, mut turn) = (Dice::new(!seed >> 32), 0);
        while turn < 4 || !editor.is_finished() {
            std::thread::sleep(std::time::Duration::from_millis(dice.roll(4000) as u64));
            match turn % 4 {
                1 if turn < 8 => operator.restart_api_server(),
                3 => operator.kill(),
                _ => operator.kill_replica(dice.roll(2)),
            }
            while operator.replicas.len() < 2 {
                operator.add_replica(FLAGS);
            }
            turn += 1;
        }
    });
    let apply = |manifest: &str| namespace.eventually(&format!("echo \"{manifest}\" | kubectl apply -f -"));
    MAPS.iter().for_each(|name| drop(apply(&map(name, "last"))));
    operator.await_log("has deleted this snapshot");
    settle(&namespace);
    let starts = operator.log().matches("\"started\"").count();
    assert!(operator.log().matches("serving a new certificate").count() > starts, "no certificate was rotated");

    let users = namespace.field("deploy,sts,rs,controllerrevisions,jobs,pods", "..configMapRef.name");
    let existing = seen.compare(&namespace.get("cm -l davit.dev/snapshot-of"));
    let pins = Vec::from_iter(users.split(' ').filter(|name| !MAPS.contains(name) && !name.starts_with("settled")));
    assert!(!pins.is_empty() && pins.iter().all(|pin| existing.contains(*pin)), "{pins:?} among {existing:?}");
    let of_workloads = namespace.field("deploy,sts", "..configMapRef.name");
    assert!(of_workloads.split(' ').all(|name| existing.contains(name)), "one is not pinned: {of_workloads}");
}

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn no_pin_dangles_no_snapshot_changes_and_nothing_in_use_is_collected() {
    Dice::seeds(0..1).for_each(soak);
}
