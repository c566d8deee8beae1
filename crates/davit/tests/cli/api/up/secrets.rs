//! What the revisions keep beside the objects: the salt, the earlier passwords, and the messages.

use super::{apply, diff};
use crate::support::{Namespace, Project};

fn app(password: &str) -> String {
    format!(
        "services: {{web: {{image: web, stop_signal: SIGINT, environment: {{DB_PASSWORD: {password}, MODE: {password}}}}}}}"
    )
}

#[test]
#[ignore = "needs an API server; run tools/test"]
fn each_application_has_a_salt_of_its_own_that_every_checkout_and_ref_finds() {
    let (one, other) = (Namespace::without_pods(), Namespace::without_pods());
    let hash = |namespace: &Namespace, workload: &str| {
        namespace.field(workload, "..secretRef.name").rsplit('-').next().unwrap().to_owned()
    };
    apply(&one, &app("weak"), "");
    apply(&one, &app("weak"), "--ref x");
    apply(&other, &app("weak"), "");
    assert_eq!((diff(&one, &app("weak"), ""), hash(&one, "deploy/web-x")), (String::new(), hash(&one, "deploy/web")));
    assert_ne!(hash(&one, "deploy/web"), hash(&other, "deploy/web"));
}

#[test]
#[ignore = "needs an API server; run tools/test"]
fn a_rollback_names_the_secret_keys_that_it_changes_and_asks() {
    let (namespace, project) = (Namespace::without_pods(), Project::new(&app("second")));
    apply(&namespace, &app("first"), "");
    namespace.up(&project, "--no-wait");
    let question = namespace.davit(&project, "rollback 1 --no-wait").refuses("secrets-change");
    assert_eq!(question["output"], serde_json::json!(["`DB_PASSWORD` of the Secret `web-env`"]));
    namespace.davit(&project, "rollback 1 --no-wait --yes").succeeds();
    assert_eq!(diff(&namespace, &app("first"), ""), "");
}

#[test]
#[ignore = "needs an API server; run tools/test"]
fn the_messages_of_the_last_release_take_one_line() {
    let (namespace, project) = (Namespace::without_pods(), Project::new(&app("first")));
    let said =
        |command: &str| namespace.sh(&format!("cd {}; $DAVIT {command} --no-lock 2>&1", project.folder.display()));
    assert!(said("up --no-wait").contains("`stop_signal`"));
    project.write("compose.yaml", format!("\n\n{}", app("first").replace("image: web", "image: web, dns: 192.0.2.1")));
    for command in ["diff", "up --no-wait"] {
        let text = said(command);
        assert!(
            text.contains("`dns`") && text.contains("1 message is the same") && !text.contains("`stop_signal`"),
            "{text}"
        );
    }
}
