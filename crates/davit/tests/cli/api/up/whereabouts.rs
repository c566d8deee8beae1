//! Finding what runs, and who has released it.

use serde_json::Value;

use super::WEB;
use crate::support::{Namespace, Project, text};

#[test]
#[ignore = "needs an API server; run tools/test"]
fn a_forgotten_environment_is_named_also_to_a_user_who_may_see_only_its_namespace() {
    let (usual, production) = (Namespace::without_pods(), Namespace::without_pods());
    let project = Project::new(&format!("name: {}\n{WEB}", usual.name))
        .with("compose.prod.yaml", format!("x-davit: {{namespace: {}}}", production.name))
        .with("compose.far.yaml", "x-davit: {context: far-away}");
    usual.up(&project, "--no-wait -E prod");
    let editor = usual.user("editor", "--clusterrole=edit");
    production
        .sh(&format!("kubectl create rolebinding editor --clusterrole edit --serviceaccount {}:editor", usual.name));
    let outside = Project::empty();
    for (folder, command) in [
        (&project, format!("ps {editor}")),
        (&project, "history".into()),
        (&outside, format!("logs -p {}", usual.name)),
    ] {
        let help = usual.davit(folder, &command).refuses("not-running")["help"].to_string();
        let flags = format!(
            "the environment `prod` runs in the namespace `{0}`: pass `-p {1} -n {0} -E prod`",
            production.name, usual.name
        );
        assert!(help.contains(&flags) && !help.contains("davit up"), "{command}: {help}");
        assert_eq!(help.contains("`far` belongs in the context `far-away`"), folder.folder == project.folder, "{help}");
    }
    let listed = usual.davit(&project, &format!("ls {editor}")).succeeds();
    assert!(listed.stdout.contains(&format!("prod                {}", production.name)), "{listed:?}");
    assert_eq!(listed.codes("note"), ["namespaces-hidden"]);
    production.davit(&outside, &format!("ps -p {}", usual.name)).refuses("wrong-environment");
    assert!(usual.davit(&outside, "ps").refuses("no-compose-file").to_string().contains("-p NAME"));
}

#[test]
#[ignore = "needs an API server; run tools/test"]
fn the_history_says_who_has_released_which_commit() {
    let (namespace, project) = (Namespace::without_pods(), Project::new(WEB));
    let editor = namespace.user("editor", "--clusterrole=edit");
    let in_folder = |line: &str| {
        namespace.sh(&format!("set -e; unset GITHUB_ACTOR GITLAB_USER_LOGIN; cd {}; {line}", project.folder.display()))
    };
    let commit = in_folder(
        "git init -q; git config user.name First; git config user.email a@example.test; git add .; git commit -qm a; git rev-parse --short=12 HEAD",
    );
    in_folder(&namespace.davit_line(&project, "up --no-wait"));
    project.write("compose.yaml", "services: {web: {image: newer}}");
    in_folder(&format!(
        "git config user.name Second; {}",
        namespace.davit_line(&project, &format!("up --no-wait {editor}"))
    ));
    in_folder(&namespace.davit_line(&project, "rollback 1 --no-wait"));
    let listed = namespace.davit(&project, "history --format json").succeeds().stdout;
    let rows = listed.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let rows = Vec::from_iter(rows.map(|row| ["author", "login", "commit"].map(|key| text(&row[key])).join(" ")));
    let (commit, login) = (commit.trim(), format!("system:serviceaccount:{}:editor", namespace.name));
    assert_eq!(
        rows,
        [format!("First admin {commit}"), format!("Second {login} {commit}-dirty"), format!("Second admin {commit}")]
    );
}
