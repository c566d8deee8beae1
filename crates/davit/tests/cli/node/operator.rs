//! The operator runs as pods, from what `davit install` prints.

use std::sync::Once;

use super::project;
use crate::support::{Namespace, Project, mounting, repository_file, stateful_set};

/// The Dockerfile's last stage. This binary stands in for the first; since it is not static, its libraries are added.
fn build_image(namespace: &Namespace) -> String {
    let dockerfile = repository_file("Dockerfile");
    let last_stage = &dockerfile[dockerfile.rfind("FROM ").unwrap()..];
    let stand_in = "FROM scratch AS build\nCOPY davit /source/target/release/davit";
    let context = Project::empty().with("operator.Dockerfile", format!("{stand_in}\n{last_stage}COPY libraries /"));
    namespace.sh(&format!(
        "cd {} && strip -o davit $DAVIT && mkdir libraries && cp -L --parents $(ldd davit | grep -o '/[^ ]*') libraries",
        context.folder.display()
    ));
    namespace.push_image(&context.folder.join("operator.Dockerfile"))
}

fn with_operator() -> Namespace {
    static INSTALLED: Once = Once::new();
    let namespace = Namespace::create();
    INSTALLED.call_once(|| {
        let image = build_image(&namespace);
        let install = format!("$DAVIT install --image {image} --webhook-port 10250 --replicas 2 --keep 3 --requests cpu=20m --limits memory=200Mi | kubectl apply -f -");
        namespace.sh(&install);
        namespace.sh("kubectl -n davit-system rollout status deploy/davit-operator --timeout 170s");
        namespace.sh(&install);
        let probe = stateful_set(1, &[("davit.dev/pod", "{}".into())]);
        namespace.eventually(&format!("echo '{probe}' | kubectl create --dry-run=server -f -"));
    });
    namespace
}

fn roll_forward_and_back(namespace: &Namespace, arguments: &str) {
    let project = project("services: {app: {<<: *box, configs: [version]}}\nconfigs: {version: {file: version}}");
    for version in ["1", "2"] {
        project.write("version", version);
        namespace.deploy(&project, arguments);
        namespace.inside("deploy/app", &format!("grep {version} /version"));
    }
    namespace.sh("kubectl rollout undo deploy/app");
    namespace.inside("deploy/app", "grep 1 /version");
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn a_rollback_brings_back_a_map() {
    let namespace = with_operator();
    roll_forward_and_back(&namespace, "--freeze maps");
    assert_eq!(namespace.field("deploy/app", "..configMap.name"), "version-00001");
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn maps_and_ordinals_work_through_up() {
    let namespace = with_operator();
    let project = project(
        r#"services:
  app: {<<: *box, configs: [version]}
  db:
    <<: *box
    deploy: {replicas: 2}
    x-davit: {ordinals: {"1": {containers_dict: {db: {env_literal: {ROLE: standby}}}}}}
configs: {version: {file: version}}"#,
    );
    let version = || namespace.sh("kubectl exec deploy/app -- cat /version");
    for (content, freeze) in [("1", "maps"), ("2", "maps"), ("3", "off")] {
        project.write("version", content);
        namespace.up(&project, &format!("--freeze {freeze}"));
        assert_eq!(version(), content);
        assert_eq!(namespace.davit(&project, &format!("diff --freeze {freeze}")).succeeds().stdout, "");
    }
    assert_eq!(namespace.sh("for n in 0 1; do kubectl exec db-$n -- sh -c 'echo $ROLE'; done"), "\nstandby\n");
    namespace.davit(&project, "rollback 1").succeeds();
    assert_eq!(version(), "1");
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn a_rollback_brings_back_a_hash_named_snapshot() {
    roll_forward_and_back(&Namespace::create(), "");
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn a_file_that_opts_out_changes_in_the_running_pod() {
    let namespace = Namespace::create();
    let project = project(
        "services: {app: {<<: *box, configs: [{source: live, target: /etc/live/app.conf}]}}
configs: {live: {file: live, labels: {davit.freeze: 'false', davit.mountFolder: 'true'}}}",
    );
    for version in ["1", "2"] {
        project.write("live", version);
        namespace.deploy(&project, "");
        // The kubelet looks again only once a minute, or when the pod changes.
        namespace.eventually(&format!(
            "kubectl annotate pods --all --overwrite at=$(date +%s) && kubectl exec deploy/app -- grep {version} /etc/live/app.conf"
        ));
    }
    assert_eq!(namespace.field("deploy/app", ".metadata.annotations.deployment\\.kubernetes\\.io/revision"), "1");
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn each_of_three_pods_reads_its_own_secret() {
    let namespace = with_operator();
    namespace
        .sh("for n in 0 1 2; do kubectl create secret generic my-secret-$n --from-literal word=secret-of-$n; done");
    let mut set =
        stateful_set(3, &[("spoditor.io/mount-volume", mounting("my-volume", "my-secret", "/etc/secrets/my-volume"))]);
    set["spec"]["podManagementPolicy"] = "OrderedReady".into();
    let container = &mut set["spec"]["template"]["spec"]["containers"][0];
    (container["image"], container["command"]) = ("busybox:local".into(), ["sleep", "inf"].into());
    namespace.apply(&set.to_string());
    for ordinal in 0..3 {
        assert_eq!(
            namespace.inside(&format!("web-{ordinal}"), "cat /etc/secrets/my-volume/word"),
            format!("secret-of-{ordinal}")
        );
    }
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn a_compose_file_gives_one_primary_and_two_standbys() {
    let namespace = with_operator();
    let project = project(
        r#"services:
  my_db:
    <<: *box
    command: [sh, -c, 'echo $$ROLE $$SLOT >/tmp/index.html; httpd -f -h /tmp']
    environment: {ROLE: none}
    deploy: {replicas: 3}
    labels: {davit.servicePerReplica: "true"}
    x-davit:
      ordinals:
        "0":  {containers_dict: {my_db: {env_literal: {ROLE: primary}}}}
        "1-": {containers_dict: {my_db: {env_literal: {ROLE: standby, SLOT: s$(ordinal)}}}}"#,
    );
    namespace.deploy(&project, "");
    let roles = namespace.inside("my-db-0", "set -e; for n in 0 1 2; do wget -qO- my-db-$n; done");
    assert_eq!(roles, "primary\nstandby s1\nstandby s2\n");
}
