//! `--with-registry-auth`.

use crate::support::{Namespace, Project, text};

#[test]
#[ignore = "needs an API server; run tools/test"]
fn a_new_token_replaces_the_old_one_and_restarts_nothing() {
    let namespace = Namespace::without_pods();
    let project =
        Project::new("services: {web: {image: cloud.example/web}, task: {image: cloud.example/task, restart: 'no'}}")
            .with("docker/config.json", "{}")
            // Windows finds it by `PATHEXT`.
            .with_program(
                "bin/docker-credential-cloud.CMD",
                r#"cat >/dev/null; echo "{\"Username\": \"AWS\", \"Secret\": \"$TOKEN\"}""#,
            );
    let up = |token: &str| {
        let line = namespace.davit_line(&project, "up --no-wait --with-registry-auth");
        let folder = project.folder.display();
        let variables =
            format!("DOCKER_CONFIG={folder}/docker PATH={folder}/bin:$PATH PATHEXT='.EXE;.CMD' TOKEN={token}");
        namespace.try_sh(&format!("export {variables}; {line}"), "").succeeds()
    };
    up("none").message("no-login");

    project.write("docker/config.json", r#"{"credHelpers": {"cloud.example": "cloud"}}"#);
    let workloads = || (namespace.names("jobs"), namespace.field("deploy/web", ".metadata.generation"));
    let login = || namespace.field("secret/web-image-pull-secret", r".data.\.dockerconfigjson");
    assert!(text(&up("monday").message("login-expires")["message"]).contains("`cloud.example`"));
    let (before, first) = (workloads(), login());
    up("tuesday");
    assert_eq!(workloads(), before);
    assert_ne!(login(), first);
}
