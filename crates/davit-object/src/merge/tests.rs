//! Properties of the merge, on trees from a fixed seed.

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

use super::*;

const POD: Type = Type("core.v1.PodSpec");

fn scalar() -> impl Strategy<Value = Node> + Clone {
    prop_oneof![
        any::<bool>().prop_map(Node::from),
        (0..3_i64).prop_map(Node::from),
        "[ab]?".prop_map(Node::from),
        Just(Node::default())
    ]
}

/// Any block, whose keys match the pattern.
fn block(keys: &'static str) -> impl Strategy<Value = Node> {
    let map = move |child: BoxedStrategy<Node>| {
        btree_map(keys, child, 0..4).prop_map(|entries| Node::from(Map::from_iter(entries)))
    };
    let tree = scalar()
        .prop_recursive(3, 24, 4, move |child| prop_oneof![vec(scalar(), 0..3).prop_map(Node::from), map(child)]);
    map(tree.boxed())
}

/// A pod's spec with keyed lists, whose items often meet.
fn pod() -> impl Strategy<Value = Node> {
    let named = |(name, fields): (String, Map)| fields.with("name", name);
    let variable = prop_oneof![
        "[xy]".prop_map(|value| Map::of("value", value)),
        "[xy]".prop_map(|path| Map::of("valueFrom", Map::of("fieldRef", Map::of("fieldPath", path)))),
    ];
    let port = |((number, udp), host): ((i64, bool), Option<i64>)| {
        Map::of("containerPort", number).with("protocol", udp.then_some("UDP")).with("hostPort", host)
    };
    let container = (
        btree_map("[A-C]", variable, 0..3),
        btree_map((1..3_i64, any::<bool>()), any::<Option<i64>>(), 0..3),
        proptest::option::of("[ij]"),
    );
    let container = container.prop_map(move |(env, ports, image)| {
        Map::of("env", Node::list(env.into_iter().map(named)))
            .with("ports", Node::list(ports.into_iter().map(port)))
            .with("image", image)
    });
    let containers = btree_map("[a-c]", container, 0..3)
        .prop_map(move |all| Vec::from_iter(all.into_iter().map(named)))
        .prop_shuffle();
    containers.prop_map(|containers| Map::of("containers", containers).into())
}

fn merged(layers: &[&Node], of: Type) -> Node {
    let mut result = Node::default();
    for mut layer in layers.iter().copied().cloned() {
        mark_finals(&mut layer);
        merge(&mut result, layer, of);
    }
    settle(&mut result);
    result
}

fn holds<S: Strategy<Value = Node>>(trees: impl Fn() -> S, property: impl Fn(&Node, &Node)) {
    let config = Config { cases: 2000, failure_persistence: None, ..Config::default() };
    let mut runner = TestRunner::new_with_rng(config, TestRng::from_seed(RngAlgorithm::ChaCha, &[7; 32]));
    let check = |(base, layer): (Node, Node)| {
        property(&base, &layer);
        Ok(())
    };
    runner.run(&(trees(), trees()), check).unwrap();
}

#[test]
fn an_empty_layer_changes_nothing() {
    let empty = Node::from(Map::new());
    let unchanged = |base: &Node, of| {
        assert_eq!(merged(&[base, &empty, &Node::default()], of).to_json(), merged(&[base], of).to_json())
    };
    holds(|| block("[a-c](\\.final)?"), |base, _| unchanged(base, Type::ANY));
    holds(pod, |base, _| unchanged(base, POD));
}

#[test]
fn a_layer_applied_twice_equals_once() {
    let same =
        |base: &Node, layer: &Node, of| assert_eq!(merged(&[base, layer, layer], of), merged(&[base, layer], of));
    holds(|| block("[a-c](\\.final)?"), |base, layer| same(base, layer, Type::ANY));
    holds(pod, |base, layer| same(base, layer, POD));
}

#[test]
fn no_key_goes_missing() {
    fn assert_kept(base: &Node, layer: &Node, result: &Node) {
        match (base.as_map(), layer.as_map()) {
            (Some(_), Some(_)) => {
                let keys = base.entries().chain(layer.entries()).map(|(key, _)| key);
                keys.for_each(|key| assert_kept(base.get(key), layer.get(key), result.get(key)));
            }
            _ => assert_eq!(*result, merged(&[layer.present().unwrap_or(base)], Type::ANY)),
        }
    }
    holds(|| block("[a-c]"), |base, layer| assert_kept(base, layer, &merged(&[base, layer], Type::ANY)));
}

#[test]
fn no_item_goes_missing_and_the_base_keeps_its_order() {
    fn assert_kept(lists: [&Node; 3], key: &dyn Fn(&Node) -> String) {
        let [base, layer, result] = lists.map(|list| Vec::from_iter(list.items().iter().map(key)));
        assert_eq!(
            result,
            Vec::from_iter(base.iter().chain(layer.iter().filter(|item| !base.contains(item))).cloned())
        );
    }
    let name = |item: &Node| item.get("name").to_json();
    holds(pod, |base, layer| {
        let result = merged(&[base, layer], POD);
        let pods = [base, layer, &result];
        assert_kept(pods.map(|pod| pod.get("containers")), &name);
        for container in result.get("containers").items() {
            let own = pods.map(|pod| {
                pod.get("containers")
                    .items()
                    .iter()
                    .find(|other| name(other) == name(container))
                    .cloned()
                    .unwrap_or_default()
            });
            assert_kept(own.each_ref().map(|container| container.get("env")), &name);
            assert_kept(own.each_ref().map(|container| container.get("ports")), &|port| {
                port.get("containerPort").to_json() + port.get("protocol").text()
            });
            assert!(container.get("env").items().iter().all(|variable| variable.entries().count() == 2));
        }
    });
}
