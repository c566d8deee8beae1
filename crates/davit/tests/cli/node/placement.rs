//! Services that share volumes, on three nodes. `node` and `node2` are in one zone, and `node3` is in another.

use super::up::{boxes, project};
use crate::support::{Namespace, Project, text};

fn on(node: &str) -> String {
    format!("deploy: {{placement: {{constraints: [node.hostname=={node}]}}}}")
}

fn pods(namespace: &Namespace) -> String {
    namespace.field("pods -l app.kubernetes.io/name", ".items[*].metadata.uid")
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn a_new_shared_disk_is_made_where_the_disks_of_its_group_are() {
    let namespace = Namespace::create();
    let editor = namespace.user("editor", "--clusterrole=edit");
    let first = format!("services: {{a: {{<<: *box, volumes: ['own:/own'], {}}}}}\nvolumes: {{own: }}", on("node3"));
    namespace.up(&project(&first), &editor);
    // The Job would be the first to mount it.
    let second = "services:
  a: {<<: *box, volumes: ['own:/own', 'sh:/sh'], depends_on: {b: {condition: service_completed_successfully}}}
  b: {image: 'busybox:local', command: [touch, /sh/b], volumes: ['sh:/sh']}
volumes: {own: , sh: }";
    let run = namespace.up(&project(second), &editor);
    assert!(run.stderr.contains("Finding a node"), "{run:?}");
    assert_eq!([namespace.nodes_of("a"), namespace.nodes_of("b")], [["node3"]; 2]);
    assert_eq!(namespace.sh("kubectl exec a-0 -- ls /sh"), "b\n");
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn disks_in_two_zones_stop_a_release_before_any_service_and_the_steps_move_one() {
    let namespace = Namespace::create();
    let editor = namespace.user("editor", "--clusterrole=edit");
    let compose = |a: &str, b: &str, shared: &str| {
        format!(
            "services:
  a: {{<<: *box, volumes: ['da:/d', {shared}], {a}}}
  b: {{<<: *box, volumes: ['db:/d', {shared}], {b}}}
volumes: {{da: , db: , sh: }}"
        )
    };
    namespace.up(&project(&compose(&on("node2"), &on("node3"), "")), &editor);
    namespace.sh("kubectl exec b-0 -- sh -c 'echo kept >/d/row'");
    let (joined, before) = (project(&compose("", "", "'sh:/sh'")), pods(&namespace));
    let error = namespace.davit(&joined, &format!("up -d {editor}")).refuses("unschedulable");
    let places = "the PVC da-a-0 is in use on the node node2\",\"the PVC db-b-0 is in use on the node node3";
    assert!(text(&error["message"]).ends_with("`da`, `db`") && error["output"].to_string().contains(places), "{error}");
    assert_eq!((pods(&namespace), namespace.names("pvc").len()), (before, 2));

    let steps = Vec::from_iter(error["steps"].as_array().unwrap().iter().map(text)).join("\n");
    namespace.sh(&format!(
        "set -e; cd {}; davit() {{ {}; }}\n{steps}",
        joined.folder.display(),
        namespace.davit_line(&joined, &format!("\"$@\" {editor}"))
    ));
    namespace.up(&joined, &editor);
    assert_eq!(namespace.sh("kubectl exec b-0 -- cat /d/row"), "kept\n");
    assert_eq!(namespace.nodes_of("a"), namespace.nodes_of("b"));
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn imports_before_the_first_release_keep_the_disks_of_a_group_together() {
    let (namespace, compose) = (
        Namespace::create(),
        "x-davit: {storageClass: node-local}
services:
  a: {<<: *box, volumes: ['da:/d', 'sh:/sh']}
  b: {<<: *box, volumes: ['db:/d', 'sh:/sh']}
volumes: {da: , db: , sh: }",
    );
    // The first disk is made on a node that the second import has no reason to choose.
    let pinned = format!("services: {{a: {{{}}}}}", on("node3"));
    let project = project(compose).with("files/f", "").with("pinned.yaml", pinned);
    namespace.davit(&project, "-f compose.yaml -f pinned.yaml volumes import da files").succeeds();
    namespace.davit(&project, "volumes import db files").succeeds();
    namespace.up(&project, "");
    assert_eq!([namespace.nodes_of("a"), namespace.nodes_of("b")], [["node3"]; 2]);
    assert_eq!(namespace.field("pvc", ".items[*].spec.storageClassName"), ["node-local"; 3].join(" "));
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn each_group_has_the_node_that_a_member_asks_for_and_moves_as_one() {
    let namespace = Namespace::create();
    let compose = |first: &str| {
        boxes(&format!(
            "services:
  a: {{<<: *box, volumes: ['s1:/s']}}
  b: {{<<: *box, volumes: ['s1:/s'], depends_on: [a], {}}}
  c: {{<<: *box, volumes: ['s2:/s'], {}}}
  d: {{<<: *box, volumes: ['s2:/s']}}
volumes: {{s1: , s2: }}",
            on(first),
            on("node3")
        ))
    };
    let nodes = || ["a", "b", "c", "d"].map(|service| namespace.nodes_of(service).join(" "));
    namespace.up(&Project::new(&compose("node2")), "");
    assert_eq!(nodes(), ["node2", "node2", "node3", "node3"]);

    let before = pods(&namespace);
    let error = namespace.davit(&Project::new(&compose("node3")), "up -d").refuses("unschedulable");
    assert!(error["output"].to_string().contains("s1 is on nodes with topology.kubernetes.io/zone=a"), "{error}");
    assert_eq!(pods(&namespace), before);
    namespace.up(&Project::new(&compose("node")), "");
    assert_eq!(nodes(), ["node", "node", "node3", "node3"]);
}
