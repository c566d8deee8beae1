//! Formats in the output folder, leaving Secrets out, and `--check`.

use serde_json::{Value, json};

use crate::support::{Project, each};

fn compose(password: &str, size: &str) -> String {
    format!(
        "services: {{db: {{image: db, environment: {{USER: me, PASSWORD: {password}}}, secrets: [key], volumes: [data:/d]}}}}
secrets: {{key: {{environment: KEY}}}}\nvolumes: {{data: {{labels: {{davit.size: {size}}}}}}}"
    )
}

fn project() -> Project {
    Project::new(&compose("hunter-1", "1Gi")).with(".env", "KEY=hunter-key")
}

#[test]
fn each_format_takes_the_place_of_the_last_and_still_guards_the_data() {
    let project = project().with("manifests/mine.yaml", "a: b");
    let formats = ["json", "helm", "kustomize", "yaml", "helm", "json"];
    for format in formats {
        project.write("compose.yaml", compose("hunter-1", "1Gi"));
        let said = project.davit_json(&format!("convert --no-network-policies --format {format}")).succeeds().stderr;
        assert_eq!(
            (said.lines().count(), said.contains("chart-holds-secrets")),
            (usize::from(format == "helm"), format == "helm")
        );
        project.write("compose.yaml", compose("hunter-1", "2Gi"));
        formats
            .iter()
            .for_each(|next| drop(project.refused(&format!("--no-network-policies --format {next}"), "unsafe-change")));
    }
    let files = project.manifests();
    assert_eq!(Vec::from_iter(files.keys()), ["list.json", "mine.yaml"]);
    let list: Value = serde_json::from_str(&files["list.json"]).unwrap();
    assert_eq!(
        (&list["kind"], each(&list["items"], "kind")),
        (&json!("List"), json!(["Secret", "Secret", "Service", "Service", "StatefulSet"]))
    );
}

#[test]
fn a_chart_replaces_no_file_of_the_users_or_of_another_ref() {
    for name in ["values.yaml", ".gitignore", "templates/objects.yaml"] {
        project().with(&format!("manifests/{name}"), "mine").refused("--format helm", "file-in-the-way");
    }
    let project = project();
    project.davit("convert --format kustomize").succeeds();
    let message = project.refused("dev x --format kustomize", "file-in-the-way");
    assert!(message["help"].to_string().contains("a folder of its own"), "{message}");
}

#[test]
fn omitted_secrets_are_listed_and_nothing_else_depends_on_their_values() {
    for freeze in ["hash", "off"] {
        let arguments = format!("--freeze {freeze} --secrets omit");
        let objects = project().convert(&arguments);
        assert_eq!(objects.names(), ["Service/db", "Service/db-pods", "StatefulSet/db"]);
        assert_eq!(objects.run.message("secrets-left-out")["help"], json!(["db-env: PASSWORD, USER", "key: key"]));
        assert_eq!(objects.container("StatefulSet/db")["envFrom"][0]["secretRef"]["name"], "db-env");
        assert_eq!(
            Project::new(&compose("other", "1Gi")).with(".env", "KEY=other").convert(&arguments).all,
            objects.all
        );
    }
    assert_eq!(project().convert("--secrets only").names(), ["Secret/db-env", "Secret/key"]);
    let project = project();
    project.davit("convert --freeze off").succeeds();
    assert_eq!(project.davit_json("convert --secrets omit").succeeds().codes("note"), ["secrets-left-out"]);
    assert_eq!(project.manifests().len(), 4);
}

#[test]
fn check_writes_nothing_and_shows_no_secret() {
    for arguments in ["", "--freeze off", "--format json", "--format helm", "--compat k8ify"] {
        let project = project();
        let check = || project.davit_json(&format!("convert --check {arguments}"));
        let first = check();
        assert!(!project.folder.join("manifests").exists());
        project.davit(&format!("convert {arguments}")).succeeds();
        assert_eq!(check().succeeds().stdout, "");
        project.write("compose.yaml", compose("hunter-2", "1Gi").replace("image: db", "image: 'db:2'"));
        let (before, second) = (project.manifests(), check());
        assert_eq!(project.manifests(), before);
        assert!(
            second.stdout.contains("image: db:2") && second.stdout.contains("PASSWORD: \"*** (after)\""),
            "{second:?}"
        );
        for run in [first, second] {
            assert_eq!((run.status, run.codes("error")), (Some(1), vec!["output-stale".into()]));
            assert!(!run.stdout.contains("hunter") && !run.stdout.contains("aHVudGVy"), "{}", run.stdout);
        }
    }
}

#[test]
fn a_checkout_with_windows_line_ends_is_up_to_date() {
    let project = project();
    project.davit("convert").succeeds();
    project
        .manifests()
        .iter()
        .for_each(|(name, text)| project.write(&format!("manifests/{name}"), text.replace('\n', "\r\n")));
    assert_eq!(project.davit("convert --check").succeeds().stderr, "manifests is up to date\n");
}

#[test]
fn flags_that_contradict_each_other_are_a_wrong_call() {
    for (arguments, words) in [
        ("convert --format helm -o -", "this format is a folder"),
        ("install --image a --format kustomize -o -", "this format is a folder"),
        ("convert --check -o -", "compares with a folder"),
        ("convert --secrets only -o manifests", "prints to standard output"),
    ] {
        let run = project().davit(arguments);
        assert!(run.status == Some(2) && run.stderr.contains(words), "{run:?}");
    }
}

#[test]
fn a_password_outside_a_secret_is_reported_and_in_no_diff() {
    let project = |keys: &str, password: &str| {
        let service =
            format!("image: 'postgres:$KEYCLOAK_TAG', environment: [P=$DB_PASSWORD], volumes: [data:/v], {keys}");
        Project::new(&format!(
            "services: {{a: {{{service}}}}}\nvolumes: {{data: }}\nconfigs: {{c: {{content: a $DB_PASSWORD}}}}"
        ))
        .with(".env", format!("KEYCLOAK_TAG=1\nDB_PASSWORD={password}"))
    };
    project("", "postgres").davit("convert --secrets omit --strict").succeeds();
    for keys in [
        "annotations: {login: a $DB_PASSWORD}",
        "x-davit: {ordinals: {'0': {containers_dict: {a: {env_literal: {P: $DB_PASSWORD}}}}}}",
    ] {
        let project = project(keys, "hunter1");
        project.refused("", "secret-in-manifest");
        project.refused("--format helm -o chart", "secret-in-manifest");
        project.write("compose.override.yaml", "services: {a: {labels: {davit.allow: secret-in-manifest}}}");
        project.davit("convert --secrets omit").succeeds();
        let run = project.with_variable("DB_PASSWORD", "hunter2").davit("convert --secrets omit --check");
        assert!(run.stdout.contains("+++ manifests/") && !format!("{run:?}").contains("hunter"), "{run:?}");
    }
}
