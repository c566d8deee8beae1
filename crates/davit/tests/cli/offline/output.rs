//! The output folder and the stream.

use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use super::workloads::app;
use crate::support::{Project, documents, lines, repository, text};

fn file_names(project: &Project) -> Vec<String> {
    project.manifests().into_keys().collect()
}

#[test]
fn one_file_per_object_and_secrets_for_the_owner_alone() {
    let project = app("environment: [A=b]");
    assert_eq!(project.davit("convert --no-network-policies").succeeds().stdout, "");
    assert_eq!(file_names(&project), ["app-deployment.yaml", "app-env-613f01e37f-secret.yaml", "app-service.yaml"]);
    let mode = std::fs::metadata(project.folder.join("manifests/app-env-613f01e37f-secret.yaml"))
        .unwrap()
        .permissions()
        .mode();
    assert_eq!(mode & 0o777, 0o600);
    assert_eq!(
        documents(&project.manifests()["app-service.yaml"]),
        [project.convert("--no-network-policies").get("Service/app").clone()]
    );
}

#[test]
fn the_stream_has_what_pods_need_before_the_pods() {
    let objects = Project::copy_of(&repository().join("examples/shop")).convert("--no-network-policies -n shop");
    let documents = documents(&objects.run.stdout);
    let mut kinds: Vec<&str> = documents.iter().map(|object| text(&object["kind"])).collect();
    kinds.dedup();
    assert_eq!(
        kinds.join(" "),
        "ServiceAccount Role RoleBinding Secret ConfigMap Service Job Deployment PodDisruptionBudget StatefulSet"
    );
    assert!(documents.iter().all(|object| object["metadata"]["namespace"] == "shop"));
    assert_eq!(objects.warnings(), [""; 0]);
}

#[test]
fn the_same_input_gives_the_same_bytes_in_any_folder() {
    let stream = || {
        Project::copy_of(&repository().join("examples/shop"))
            .convert("--no-network-policies prod x --network-policies")
            .run
            .stdout
    };
    assert_eq!(stream(), stream());
}

#[test]
fn only_files_that_davit_wrote_are_replaced_or_removed() {
    let project =
        app("environment: [A=b]").with("manifests/own-configmap.yaml", "mine").with("manifests/notes.txt", "mine");
    project.davit("convert --no-network-policies").succeeds();
    project.write("manifests/backup.yaml", &project.manifests()["app-env-613f01e37f-secret.yaml"]);
    project.write("compose.yaml", "services: {app: {image: app}}");
    project.davit("convert --no-network-policies").succeeds();
    assert_eq!(
        file_names(&project),
        ["app-deployment.yaml", "app-service.yaml", "backup.yaml", "notes.txt", "own-configmap.yaml"]
    );
    project.write("manifests/app-service.yaml", "mine");
    project.refused("--no-network-policies --accept-changes", "file-in-the-way");
}

#[test]
fn refs_share_a_folder_without_touching_each_other() {
    let project = Project::new("services: {a: {image: a}, db: {image: db, labels: {davit.singleton: 'true'}}}");
    project.davit("convert --no-network-policies").succeeds();
    project.davit("convert --no-network-policies dev b-c").succeeds();
    project.write("compose.yaml", "services: {a: {image: a}}");
    project.davit("convert --no-network-policies dev b-c").succeeds();
    assert_eq!(file_names(&project).iter().filter(|name| name.ends_with("-deployment.yaml")).count(), 3);
    project.write("compose.yaml", "services: {a-b: {image: a}}");
    project.refused("--no-network-policies dev c", "file-in-the-way");
}

#[test]
fn files_as_git_on_windows_leaves_them_are_still_davits() {
    let project = app("");
    project.davit("convert --no-network-policies").succeeds();
    let clean = project.manifests();
    for (name, text) in &clean {
        project.write(&format!("manifests/{name}"), format!("\u{feff}{}", text.replace('\n', "\r\n")));
    }
    assert_eq!(
        project.davit("convert --no-network-policies").succeeds().stderr,
        "2 objects in manifests: nothing changed\n"
    );
    project.write("compose.yaml", "services: {app: {image: other}}");
    assert_eq!(
        project.davit("convert --no-network-policies").succeeds().stderr,
        "2 objects in manifests: 1 file written\n"
    );
}

#[test]
fn a_run_that_is_killed_while_it_writes_leaves_the_last_output() {
    let project = app("environment: [A=b]");
    project.davit("convert --no-network-policies").succeeds();
    let before = project.manifests();
    project.write(
        "compose.yaml",
        format!("services: {{app: {{image: app, environment: [A=c], command: [{}]}}}}", "x".repeat(9000)),
    );
    // The kernel kills a process that writes past this size, which only the Deployment does.
    let mut limited = project.command("sh");
    let status = limited
        .args(["-c", "ulimit -c 0; ulimit -f 4; exec \"$0\" convert", env!("CARGO_BIN_EXE_davit")])
        .status()
        .unwrap();
    let mut after = project.manifests();
    assert_eq!((status.code(), after.remove(".davit-staging").is_some()), (None, true));
    assert_eq!(after, before);
    project.davit("convert --no-network-policies").succeeds();
    assert_eq!(file_names(&project), ["app-deployment.yaml", "app-env-f376a7554b-secret.yaml", "app-service.yaml"]);
}

#[test]
fn a_folder_that_cannot_be_made_is_an_error() {
    app("").with("taken", "a file").refused("--no-network-policies -o taken", "output-unwritable");
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let project = app(&format!("command: [{}]", "x".repeat(200_000)));
    let mut command = project.command(env!("CARGO_BIN_EXE_davit"));
    let mut child = command.args(["convert", "-o", "-"]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}

#[test]
fn a_wrong_call_exits_with_2() {
    for (arguments, cause) in [
        ("convert compose.yaml", "use `-f FILE`"),
        ("convert -n Shop", "a namespace has"),
        ("convert --image app", "SERVICE=IMAGE"),
        ("convert --binds all", "possible values"),
    ] {
        let run = app("").davit(arguments);
        assert_eq!((run.status, run.stderr.contains(cause)), (Some(2), true), "{arguments}: {}", run.stderr);
    }
}

#[test]
fn the_projects_defaults_are_checked_and_yield_to_flags() {
    let with = |defaults: &str| {
        Project::new(&format!("services: {{a: {{image: a, volumes: ['./d:/d']}}}}\nx-davit: {defaults}"))
    };
    with("{binds: carry}").convert("--no-network-policies").get("StatefulSet/a");
    with("{binds: carry}").convert("--no-network-policies --binds ignore").get("Deployment/a");
    with("{binds: all}").refused("--no-network-policies", "bad-value");
    assert_eq!(
        with("{bind: carry}").refused("--no-network-policies", "unknown-key")["help"][0],
        "did you mean `binds`?"
    );
}

#[test]
fn a_project_large_enough_for_threads_gives_what_its_services_give_alone() {
    let service = |n: usize| {
        let configs = if n.is_multiple_of(2) { "c" } else { "" };
        format!("  s{n}: {{image: a, volumes: [files:/f], configs: [{configs}], depends_on: [db]}}\n")
    };
    let project = |services: &str| {
        let rest = "volumes: {files: {labels: {davit.shared: true}}}\nconfigs: {c: {content: x}}";
        Project::new(&format!("services:\n  db: {{image: a, expose: [1]}}\n{services}{rest}"))
    };
    let services: String = (0..300).map(service).collect();
    let all = project(&services).convert("--no-network-policies");
    assert_eq!((all.all.len(), all.run.stdout.matches("---\n").count()), (605, 605));
    for number in [0, 99] {
        project(&service(number))
            .convert("--no-network-policies")
            .all
            .iter()
            .for_each(|(name, object)| assert_eq!(all.get(name), object));
    }
    assert!(
        project(&services)
            .davit("explain --no-network-policies")
            .stdout
            .contains("objects: Service s99, Deployment s99\n")
    );
    project(&format!("{services}  z: {{image: a, depends_on: [db], environment: [A=b]}}\n  a: {{image: a, depends_on: [db], secrets: [z-env]}}\nsecrets: {{z-env: {{file: compose.yaml}}}}\n"))
        .refused("--no-network-policies", "name-collision");
}

#[test]
fn a_project_large_enough_for_threads_has_each_message_once_and_in_order() {
    let service = |n: usize| {
        let secrets = if n.is_multiple_of(2) { "key" } else { "" };
        format!("  s{n:03}: {{image: a, cpuset: '0', environment: [A=b], secrets: [{secrets}]}}\n")
    };
    let services: String = (0..600).map(service).collect();
    let all = Project::new(&format!("services:\n{services}secrets: {{key: {{external: true}}}}"))
        .convert("--no-network-policies");
    let messages = all.run.messages();
    let (of_secret, of_services): (Vec<_>, Vec<_>) =
        messages.iter().partition(|message| message["code"] == "external-expected");
    assert_eq!(of_secret.len(), 1);
    assert_eq!(Vec::from_iter(of_services.into_iter().flat_map(lines)), Vec::from_iter(2..602));
    assert_eq!(all.secret("s599-env", "A"), "b");
}
