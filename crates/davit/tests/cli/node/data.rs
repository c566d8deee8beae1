//! Data outlives pods, and follows a volume through the steps that davit prints.

use super::{boxes, project};
use crate::support::Namespace;

#[test]
#[ignore = "needs a node; run tools/test"]
fn data_outlives_its_pod_and_a_shared_volume_is_shared() {
    let project = project(
        "services:
  db: {<<: *box, user: '999', volumes: ['data:/data', 'files:/files']}
  reader: {<<: *box, volumes: ['files:/in:ro']}
volumes: {data: , files: {labels: {davit.shared: 'true', davit.storageClass: standard}}}",
    );
    let namespace = Namespace::create();
    namespace.deploy(&project, "--no-auto");
    // Postgres does the same to its folder, which only the owner may.
    namespace.inside("db-0", "chmod 700 /data && echo kept > /data/row && echo seen > /files/upload");
    assert_eq!(namespace.inside("deploy/reader", "cat /in/upload && ! touch /in/x"), "seen\n");
    namespace.sh("kubectl delete pod db-0");
    assert_eq!(namespace.inside("db-0", "ls -A /data; cat /data/row"), "row\nkept\n");
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn a_new_volume_is_filled_from_the_image_once() {
    let project = project(
        "services:
  app: {<<: *box, volumes: ['etc:/etc', '/root', '/tmp'], labels: {davit.fillFromImage: 'true'}}
volumes: {etc: }",
    );
    let namespace = Namespace::create();
    namespace.deploy(&project, "--no-auto");
    assert_eq!(
        namespace.inside("app-0", "grep -c nobody /etc/passwd && stat -c %a /tmp && echo mine:x:7: > /etc/group"),
        "1\n1777\n"
    );
    namespace.sh("kubectl delete pod app-0");
    assert_eq!(namespace.inside("app-0", "cat /etc/group"), "mine:x:7:\n");
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn the_printed_steps_carry_the_data_along() {
    let compose = |service: &str, volume: &str, labels: &str| {
        boxes(&format!(
            "services:\n  {service}: {{<<: *box, volumes: ['{volume}:/d']}}\nvolumes: {{{volume}: {{labels: {{{labels}}}}}}}"
        ))
    };
    let project = project("").with("compose.yaml", compose("db", "data", ""));
    let namespace = Namespace::create();
    namespace.deploy(&project, "--no-auto");
    namespace.inside(
        "db-0",
        "cd /d && mkdir -p data && echo 1 > data/x && echo 2 > .hidden && chown -R 70:70 . && chmod 700 .",
    );
    for (service, volume, labels, pod) in [
        ("db", "renamed", "", "db-0"),
        ("db", "renamed", "davit.subPath: 'false'", "db-0"),
        ("db", "renamed", "", "db-0"),
        ("store", "renamed", "davit.shared: 'true', davit.storageClass: standard", "deploy/store"),
    ] {
        project.write("compose.yaml", compose(service, volume, labels));
        let message = project.refused("--no-auto --helper-image busybox:local", "unsafe-change");
        namespace.take_steps(&message);
        let last_step = message["steps"].as_array().unwrap().last().unwrap().as_str().unwrap();
        let again = namespace.try_sh(last_step, "");
        assert!(
            again.status != Some(0) && ["already", "not empty"].iter().any(|cause| again.stderr.contains(cause)),
            "{again:?}"
        );
        namespace.deploy(&project, "--no-auto --accept-changes");
        let seen =
            namespace.inside(pod, "cd /d && ls -A && cat data/x .hidden && stat -c %u:%a . && stat -c %u data/x");
        let of_the_disk = if labels.contains("subPath") { "lost+found\n" } else { "" };
        assert_eq!(seen, format!(".hidden\ndata\n{of_the_disk}1\n2\n70:700\n70\n"), "{service} {volume} {labels}");
    }
    assert_eq!(namespace.sh("kubectl get pvc -o jsonpath={.items[*].metadata.name}"), "data-db-0 renamed renamed-db-0");
}
