//! What goes wrong around davit: the disk, other runs, and paths that are no files.

use std::process::Stdio;

use crate::support::{Project, Run};

fn services(count: usize, value: &str) -> String {
    (0..count).fold("services:\n".into(), |text, n| format!("{text}  s{n}: {{image: a, command: [{value}]}}\n"))
}

/// With an earlier output and a file of the user's, and a Compose file that changes and removes some.
fn changing() -> Project {
    let project = Project::new(&services(3, "old")).with("manifests/mine.yaml", "a: b");
    project.davit("convert").succeeds();
    project.with("compose.yaml", services(2, &"x".repeat(9000)))
}

fn in_shell(project: &Project, script: &str) -> Run {
    Run::of(project.command("sh").args(["-c", script, env!("CARGO_BIN_EXE_davit")]), "")
}

#[test]
fn a_write_that_fails_midway_changes_nothing() {
    let project = changing();
    let before = project.manifests();
    // With the signal ignored, a write past this size fails as it does on a full disk.
    let run = in_shell(&project, "trap '' XFSZ; ulimit -f 4; exec \"$0\" convert --message-format json");
    assert!(run.refuses("output-unwritable")["message"].to_string().contains("File too large"));
    assert_eq!(project.manifests(), before);
    let full = in_shell(&project, "exec \"$0\" convert -o - --message-format json >/dev/full");
    assert!(full.refuses("output-unwritable")["message"].to_string().contains("No space left"));
}

#[test]
fn a_read_only_folder_is_an_error_and_changes_nothing() {
    let project = changing();
    let before = project.manifests();
    // Root gives up its right to ignore modes.
    let script = "chmod 555 manifests; [ $(id -u) = 0 ] && drop='setpriv --bounding-set -dac_override'
                  $drop \"$0\" convert --message-format json; status=$?; chmod 755 manifests; exit $status";
    assert!(
        in_shell(&project, script).refuses("output-unwritable")["message"].to_string().contains("Permission denied")
    );
    assert_eq!(project.manifests(), before);
}

#[test]
fn runs_at_once_leave_the_whole_output_of_one_of_them() {
    let project = Project::empty().with("manifests/mine.yaml", "a: b");
    let variants = [(120, "a"), (80, "b"), (100, "c"), (60, "d")];
    let start = |(count, value): (usize, &str)| {
        project.write(&format!("{value}.yaml"), services(count, value));
        let mut command = project.command(env!("CARGO_BIN_EXE_davit"));
        command.args(["convert", "-f", &format!("{value}.yaml")]).stderr(Stdio::null()).spawn().unwrap()
    };
    variants.map(start).iter_mut().for_each(|run| assert!(run.wait().unwrap().success()));
    let is_current =
        |(_, value): &&(usize, &str)| project.davit(&format!("convert --check -f {value}.yaml")).status == Some(0);
    assert_eq!((variants.iter().filter(is_current).count(), project.manifests()["mine.yaml"].as_str()), (1, "a: b"));
}

#[test]
fn a_path_that_is_no_file_is_an_error_wherever_it_is_named() {
    let service = |keys: &str| format!("services: {{a: {{image: a, {keys}}}}}");
    let places = [
        ("convert -f PATH", String::new()),
        ("convert --env-file PATH", service("")),
        ("convert --values PATH", service("")),
        ("render PATH", String::new()),
        ("preview PATH", String::new()),
        ("convert", service("env_file: PATH")),
        ("convert", service("label_file: PATH")),
        ("convert", service("extends: {service: b, file: PATH}")),
        ("convert", service("secrets: [s]") + "\nsecrets: {s: {file: PATH}}"),
        ("convert", "include: [PATH]".into()),
    ];
    let project = Project::empty();
    in_shell(&project, "mkdir folder; mkfifo pipe; ln -s loop loop").succeeds();
    for (path, cause) in [("folder", "folder"), ("/dev/zero", "device"), ("pipe", "pipe"), ("loop", "symbolic links")] {
        for (arguments, compose) in &places {
            project.write("compose.yaml", compose.replace("PATH", path));
            let message =
                project.davit_json(&arguments.replace("PATH", path)).refuses("file-unreadable")["message"].to_string();
            assert!(message.split_once("`: ").unwrap().1.contains(cause), "{arguments} {compose}: {message}");
        }
    }
    let endless = in_shell(&project, "yes | \"$0\" convert -f - --message-format json");
    assert!(endless.refuses("file-unreadable")["message"].to_string().contains("limit of 16 MiB"));
    in_shell(&project, "ln -s . folder/self").succeeds();
    project.write("compose.yaml", service("volumes: ['./folder:/f:ro']"));
    project.refused("--no-auto --binds carry", "bind-ambiguous");
}

#[test]
fn no_name_places_a_file_outside_the_output_folder() {
    let long = "a".repeat(253);
    let project = Project::new(
        "services: {'..': {image: a, configs: ['...'], volumes: ['./f:/../../g:ro']}}\nconfigs: {'...': {content: a}}",
    )
    .with("f", "text")
    .with("long.yaml", format!("objects: [{{render: configmap, use: {{name: {long}}}}}]"));
    for format in ["yaml", "json"] {
        project.davit(&format!("convert dev ../../r --binds carry -o a/b/out --format {format}")).succeeds();
    }
    project.davit("render long.yaml -o a/b/out").succeeds();
    for (kind, name) in
        [("A", "../x"), ("A", ".."), ("A", "..\\\\x"), ("/../../x", "a"), ("Role", "../x"), ("Role", "..\\\\x")]
    {
        let version = if kind == "Role" { "rbac.authorization.k8s.io/v1" } else { "a.example.com/v1" };
        let object = format!("{{apiVersion: {version}, kind: '{kind}', metadata: {{name: \"{name}\"}}}}");
        project.write("raw.yaml", format!("objects: [{{render: raw, use: {object}}}]"));
        project.davit_json("render raw.yaml -o a/b/out").refuses(if kind.contains('/') {
            "missing-key"
        } else {
            "bad-value"
        });
    }
    assert_eq!(in_shell(&project, "find a -type f | sed 's|/[^/]*$||' | uniq -c | xargs").stdout, "2 a/b/out\n");
}
