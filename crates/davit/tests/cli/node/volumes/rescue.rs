//! Data that was only in a pod, when its volume gets a PVC.

use super::{project, within};
use crate::support::Namespace;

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
