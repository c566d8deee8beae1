//! The printed steps stop before they delete anything, and work where root is not allowed.

use super::{boxes, project};
use crate::support::{Namespace, Project, text};

fn with_volume(volume: &str, keys: &str) -> String {
    boxes(&format!("services:\n  db: {{<<: *box, volumes: ['{volume}:/d'], {keys}}}\nvolumes: {{{volume}: }}"))
}

/// Takes the steps until one fails, and returns what that one printed. The service must still run then.
fn failing_step(namespace: &Namespace, project: &Project) -> String {
    let uid = namespace.field("pod/db-0", ".metadata.uid");
    let message = project.refused("--no-auto --helper-image busybox:local", "unsafe-change");
    let mut runs = message["steps"].as_array().unwrap().iter().map(|step| namespace.try_sh(text(step), ""));
    let failed = runs.find(|run| run.status != Some(0)).expect("a step that fails");
    assert_eq!(namespace.field("pod/db-0", ".metadata.uid}{.metadata.deletionTimestamp"), uid);
    failed.stdout + &failed.stderr
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn where_root_is_not_allowed_the_service_s_user_copies_the_data() {
    let keys = "user: '999:999', cap_drop: [ALL], security_opt: [no-new-privileges, 'seccomp:builtin'], \
                x-davit: {workload: {securityContext: {runAsNonRoot: true}}}";
    let (namespace, project) = (Namespace::create(), project("").with("compose.yaml", with_volume("old", keys)));
    namespace.sh(&format!("kubectl label namespace {} pod-security.kubernetes.io/enforce=restricted", namespace.name));
    namespace.deploy(&project, "--no-auto");
    namespace.inside("db-0", "echo kept > /d/row && chmod 600 /d/row");
    project.write("compose.yaml", with_volume("new", keys));
    namespace.migrate(&project);
    assert_eq!(namespace.inside("db-0", "cat /d/row && stat -c %u /d /d/row"), "kept\n999\n999\n");
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn a_copy_that_would_be_forbidden_or_would_meet_older_data_stops_nothing() {
    let (namespace, project) = (Namespace::create(), project("").with("compose.yaml", with_volume("old", "")));
    namespace.deploy(&project, "--no-auto");
    namespace.inside("db-0", "echo first > /d/row");

    let enforce = |level: &str| {
        namespace.sh(&format!(
            "kubectl label --overwrite namespace {} pod-security.kubernetes.io/enforce={level}",
            namespace.name
        ))
    };
    enforce("restricted");
    project.write("compose.yaml", with_volume("new", ""));
    assert!(failing_step(&namespace, &project).contains("violates PodSecurity"));
    enforce("privileged");
    namespace.migrate(&project);
    namespace.inside("db-0", "grep first /d/row && echo second > /d/row");

    project.write("compose.yaml", with_volume("old", ""));
    assert!(failing_step(&namespace, &project).contains("Give the volume a name that it has not had before"));
    project.write("compose.yaml", with_volume("third", ""));
    namespace.migrate(&project);
    assert_eq!(namespace.inside("db-0", "cat /d/row"), "second\n");
    assert_eq!(namespace.sh("kubectl get pvc -o jsonpath={.items[*].metadata.name}"), "new-db-0 old-db-0 third-db-0");
}
