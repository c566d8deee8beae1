//! These drain and stop nodes, so each needs the whole cluster to itself.

use crate::node::up::project;
use crate::support::{Namespace, Project, switch_node, text};

/// Brings the nodes back, however a test ends.
struct Nodes<'a> {
    namespace: &'a Namespace,
    is_off: bool,
}

impl Drop for Nodes<'_> {
    fn drop(&mut self) {
        self.namespace.try_sh(
            "kubectl uncordon node node2 node3; kubectl taint node node2 node.kubernetes.io/out-of-service-",
            "",
        );
        if self.is_off {
            switch_node("start-node", "node2");
        }
    }
}

/// It runs on `node2`, but for `far`.
fn shop(nodes: &Nodes, editor: &str) -> Project {
    let project = project(
        "services:
  a: {<<: *box, volumes: ['sh:/sh']}
  b: {<<: *box, volumes: ['sh:/sh'], scale: 2}
  db: {<<: *box, volumes: ['data:/d']}
  far:
    <<: *box
    command: [sh, -c, 'echo still here; trap exit TERM; sleep inf & wait']
    deploy: {placement: {constraints: [node.hostname==node3]}}
    x-davit: {workload: {tolerations: [{key: node.kubernetes.io/unschedulable, operator: Exists}]}}
volumes: {sh: , data: }",
    );
    nodes.namespace.sh("kubectl cordon node node3");
    nodes.namespace.up(&project, editor);
    nodes.namespace.sh("kubectl uncordon node node3; kubectl exec deploy/a -- sh -c 'echo shared >/sh/f; sync'; kubectl exec db-0 -- sh -c 'echo own >/d/f; sync'");
    project
}

/// With no help from davit.
fn await_return(namespace: &Namespace) {
    for workload in ["deploy/a", "deploy/b", "statefulset/db"] {
        namespace.eventually(&format!("kubectl rollout status {workload} --timeout 10s"));
    }
    assert_eq!(namespace.inside("deploy/b", "cat /sh/f") + &namespace.inside("db-0", "cat /d/f"), "shared\nown\n");
    assert_eq!(["a", "b", "db"].map(|service| namespace.nodes_of(service).join(" ")), ["node", "node node", "node"]);
}

#[test]
#[ignore = "needs the nodes to itself; run tools/test"]
fn a_group_with_replicas_leaves_a_drained_node() {
    let namespace = Namespace::create();
    let nodes = Nodes { namespace: &namespace, is_off: false };
    shop(&nodes, &namespace.user("editor", "--clusterrole=edit"));
    namespace.sh("kubectl drain node2 --force --delete-emptydir-data --ignore-daemonsets --timeout 100s");
    await_return(&namespace);
}

#[test]
#[ignore = "needs the nodes to itself; run tools/test"]
fn each_command_names_a_lost_node_and_its_advice_brings_the_services_back() {
    let namespace = Namespace::create();
    let (mut nodes, editor) =
        (Nodes { namespace: &namespace, is_off: false }, namespace.user("editor", "--clusterrole=edit"));
    let project = shop(&nodes, &editor);
    let davit = |arguments: &str| namespace.davit(&project, &format!("{arguments} {editor}"));
    switch_node("stop-node", "node2");
    nodes.is_off = true;

    // Kubernetes has not noticed yet.
    let ps = davit("ps").succeeds();
    assert!(ps.stdout.matches("unknown").count() == 4 && ps.stdout.contains("running"), "{ps:?}");
    let logs = davit("logs").succeeds();
    assert!(
        logs.stdout.contains("still here") && text(&logs.message("node-lost")["message"]).contains("`node2`"),
        "{logs:?}"
    );
    let error = davit("up -d").refuses("node-lost");
    davit("volumes export data -o data.tar").refuses("node-lost");
    let stop = davit("stop db far");
    assert!(
        text(&stop.refuses("node-lost")["message"]).ends_with("`pod/db-0`") && namespace.nodes_of("far").is_empty(),
        "{stop:?}"
    );

    // No other node has a pod now, so only Kubernetes can tell for sure.
    davit("ps").succeeds().message("node-lost");
    namespace.await_field("node/node2", r#".status.conditions[?(@.type=="Ready")].status"#, "Unknown");
    namespace.await_field("pod/db-0", r#".status.conditions[?(@.type=="Ready")].status"#, "False");
    davit("start db").refuses("node-lost");
    namespace.take_steps(&error);
    await_return(&namespace);
}
