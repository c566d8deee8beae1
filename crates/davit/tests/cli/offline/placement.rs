//! What the objects say for clusters with several nodes, SELinux, or rules for resources.

use serde_json::{Value, json};

use crate::support::{Project, each, lines};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

fn project(services: &str) -> Project {
    Project::new(&format!("services:\n{services}\nvolumes: {{s1: , s2: , s3: }}"))
}

#[test]
fn each_connected_group_has_its_own_label_and_level_and_the_constraints_of_all_its_members() {
    let objects = project(
        "  a: {image: a, volumes: ['s1:/1'], scale: 2}
  b: {image: a, volumes: ['s1:/1'], deploy: {placement: {constraints: [node.labels.disk==ssd]}}}
  c: {image: a, volumes: ['s2:/1'], x-davit: {workload: {tolerations: [{key: gpu, operator: Exists}], nodeSelector: {gpu: large}}}}
  d: {image: a, volumes: ['s3:/1']}
  tool: {image: a, volumes: ['s2:/1', 's3:/2'], profiles: [tools]}",
    )
    .convert("--auto");
    let of_each = |pointer: &str| {
        ["a", "b", "c", "d"].map(|name| {
            objects.get(&format!("Deployment/{name}"))["spec"]["template"].pointer(pointer).cloned().unwrap_or_default()
        })
    };
    assert_eq!(of_each("/metadata/labels/davit.dev~1same-node"), ["s1", "s1", "s2", "s2"]);
    let [a, b, c, d] = of_each("/spec/securityContext/seLinuxOptions/level");
    assert!(a.is_string() && a == b && b != c && c == d, "{a} {b} {c} {d}");
    let key = format!("/spec/affinity/nodeAffinity/{REQUIRED}/nodeSelectorTerms/0/matchExpressions/0/key");
    assert_eq!(of_each(&key), [json!("disk"), json!("disk"), Value::Null, Value::Null]);
    assert_eq!(objects.pod("Deployment/d")["nodeSelector"], json!({"gpu": "large"}));
    assert_eq!(
        each(&objects.pod("Deployment/c")["tolerations"], "key"),
        each(&objects.pod("Deployment/d")["tolerations"], "key")
    );
    assert!(!objects.all.contains_key("PodDisruptionBudget/a"));
}

#[test]
fn the_one_lasting_pod_of_a_group_is_free_to_move_and_its_jobs_follow_it() {
    let objects = project(
        "  a: {image: a, volumes: ['s1:/1']}\n  job: {image: a, volumes: ['s1:/1'], labels: {davit.kind: job}}",
    )
    .convert("--auto");
    let is_required = |workload| !objects.pod(workload)["affinity"]["podAffinity"][REQUIRED].is_null();
    assert_eq!([is_required("Deployment/a"), is_required(objects.job("job"))], [false, true]);
}

#[test]
fn constraints_that_no_single_node_can_meet_are_refused() {
    let service = |name, placement| {
        format!("  {name}: {{image: a, volumes: ['s1:/1'], scale: 2, deploy: {{placement: {{{placement}}}}}}}\n")
    };
    for (a, b, right) in [
        ("constraints: [node.hostname==one]", "constraints: [node.hostname==two]", vec![2, 3]),
        ("constraints: [node.hostname==one]", "constraints: [node.hostname!=one]", vec![2, 3]),
        ("", "max_replicas_per_node: 1", vec![3]),
    ] {
        assert_eq!(
            lines(&project(&(service("a", a) + &service("b", b))).refused("--auto", "placement-conflict")),
            right
        );
    }
}

#[test]
fn the_init_containers_of_davit_ask_for_what_their_service_does() {
    let objects = project(
        "  a: {image: a, volumes: ['s1:/1'], depends_on: [b], mem_limit: 1g, gpus: [{count: 1}]}
  b: {image: b, volumes: ['s2:/1']}",
    )
    .convert("--auto");
    let resources = |name| each(&objects.pod(name)["initContainers"], "resources");
    assert_eq!(resources("StatefulSet/a")[0], json!({"limits": {"memory": "1Gi"}}));
    assert_eq!(resources("StatefulSet/b"), json!([null, null]));
}

#[test]
fn a_project_can_name_its_storage_class_and_a_label_wins() {
    let compose = "x-davit: {storageClass: gp3}
services: {a: {image: a, volumes: ['usual:/1', 'fast:/2', '/3']}}
volumes: {usual: , fast: {labels: {davit.storageClass: io2}}}";
    let objects = Project::new(compose).convert("--auto");
    let templates = each(&objects.get("StatefulSet/a")["spec"]["volumeClaimTemplates"], "spec");
    assert_eq!(each(&templates, "storageClassName"), json!(["gp3", "io2", "gp3"]));
}

#[test]
fn openshift_chooses_the_group_the_level_and_the_users_itself() {
    let lock = format!(
        "version: 1\nimages: {{a: {{digest: 'sha256:{}', platform: linux/amd64, user: '1000'}}}}",
        "0".repeat(64)
    );
    let objects =
        project("  a: {image: a, volumes: ['s1:/1']}").with("davit.lock", lock).convert("--openshift --no-auto");
    let pod = objects.pod("StatefulSet/a").to_string();
    assert!(["fsGroup", "runAsUser", "seLinuxOptions"].iter().all(|key| !pod.contains(key)), "{pod}");
}

#[test]
fn a_service_that_starts_first_gets_a_lasting_address_or_else_outlasts_the_cache_of_its_name() {
    let project = project(
        "  web: {image: a, ports: ['80'], deploy: {update_config: {order: start-first}}}
  client: {image: a, depends_on: [web]}",
    );
    for (flag, address, seconds) in [("--auto", Value::Null, 5), ("--no-auto", json!("None"), 35)] {
        let objects = project.convert(flag);
        assert_eq!(objects.get("Service/web")["spec"]["clusterIP"], address);
        assert_eq!(objects.container("Deployment/web")["lifecycle"]["preStop"]["sleep"]["seconds"], seconds);
    }
}
