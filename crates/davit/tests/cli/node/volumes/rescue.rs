//! Data that was only in a pod, when its volume gets a PVC.

use super::{project, within};
use crate::support::{Namespace, Project, text};

#[test]
#[ignore = "needs a node; run tools/test"]
fn a_pvc_that_a_service_has_used_is_never_filled_again() {
    let (namespace, project) = (Namespace::create(), project("services: {app: {<<: *box, volumes: [/data]}}"));
    namespace.up(&project, "--no-auto");
    within(&namespace, "deploy/app", "echo >/data/rescued");
    assert!(namespace.davit(&project, "diff").succeeds().stdout.contains("gets what `app` has in `/data`"));
    namespace.up(&project, "");
    within(&namespace, "app-0", "echo >/data/precious");
    namespace.davit(&project, "rollback 1 --accept-changes").succeeds();
    within(&namespace, "deploy/app", "echo >/data/scratch");

    assert!(namespace.davit(&project, "diff").succeeds().stdout.contains("! unsafe"));
    assert!(namespace.davit(&project, "up -d").refuses("unsafe-change").to_string().contains("in its pod alone"));
    namespace.up(&project, "--accept-changes");
    assert_eq!(within(&namespace, "app-0", "ls /data"), "precious\nrescued\n");
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn the_data_of_a_container_that_keeps_crashing_stops_up() {
    let namespace = Namespace::create();
    let project = Project::new(
        "services:
  app:
    image: busybox:local
    command: [sh, -c, 'trap exit TERM; until [ -e /data/crash ]; do sleep 0.2; done; exit 1']
    volumes: [/data]",
    );
    namespace.up(&project, "--no-auto");
    namespace.try_sh("kubectl exec deploy/app -- touch /data/crash", "");
    namespace.eventually("kubectl get pods -o yaml | grep -q 'restartCount: [2-9]'");
    let pod = namespace.names("pods");
    let error = namespace.davit(&project, "up -d").refuses("unsafe-change");
    assert!(error.to_string().contains("in its pod alone") && text(&error["message"]).contains("unsafe"), "{error}");
    assert_eq!(namespace.names("pods,pvc"), pod);
}
