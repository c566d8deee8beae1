//! Decisions about the states in `tests/states`, which `tools/record-states` has taken from a real cluster.

mod placement;
mod plans;
mod problems;
mod rollouts;

use davit_document::Node;
use davit_object::Object;
use davit_object::kinds::EVENT;
use davit_object::marks::REVISION;
use davit_plan::state::History;
use davit_plan::{ClusterState, Identity};

struct Recorded {
    compose: String,
    identity: Identity,
    objects: Vec<Object>,
}

impl Recorded {
    fn named(name: &str) -> Self {
        let read = |extension| {
            std::fs::read_to_string(format!("{}/tests/states/{name}.{extension}", env!("CARGO_MANIFEST_DIR"))).unwrap()
        };
        let objects = read("jsonl").lines().map(|line| serde_json::from_str::<Node>(line).unwrap().into()).collect();
        Recorded {
            compose: read("yaml"),
            identity: Identity { namespace: name.into(), ..crate::support::identity(None) },
            objects,
        }
    }

    fn state(&self) -> ClusterState {
        let objects = self.objects.iter().filter(|object| !object.is(EVENT)).cloned();
        let (revisions, others): (Vec<_>, Vec<_>) = objects.partition(|object| object.label(REVISION).is_some());
        ClusterState { history: History::new(&self.identity, revisions), ..ClusterState::of(others) }
    }
}
