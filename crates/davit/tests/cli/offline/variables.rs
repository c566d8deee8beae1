//! `x-davit.variables`, where there is no cluster.

use crate::support::Project;

fn project(variables: &str) -> Project {
    Project::new(&format!(
        "x-davit: {{variables: {variables}}}\nservices: {{web: {{image: web, environment: {{A: '${{KEY:?}}'}}}}}}"
    ))
}

#[test]
fn convert_invents_no_value() {
    let project = project("{KEY: {generate: true}}");
    project.refused("", "variable-generated");
    assert!(project.davit("convert").stderr.contains("{KEY: {generate: true}}"));
    project.davit("convert --secrets omit").succeeds();
    project.davit("explain").succeeds();
    let objects = project.with(".env", "KEY=given").convert("--freeze off");
    assert_eq!(objects.secret("web-env", "A"), "given");
}

#[test]
fn the_shell_takes_the_place_of_a_command_but_the_env_file_does_not() {
    let project = project("{KEY: {command: echo printed}}").with(".env", "KEY=for-docker");
    project.refused("", "exec-not-allowed");
    assert_eq!(project.convert("--freeze off --allow-exec").secret("web-env", "A"), "printed");
    assert_eq!(project.with_variable("KEY", "of-ci").convert("--freeze off").secret("web-env", "A"), "of-ci");
}

#[test]
fn a_wrong_entry_is_refused() {
    for (entry, code) in [
        ("{}", "bad-value"),
        ("{generate: true, command: a}", "bad-value"),
        ("{command: 'a | b'}", "bad-value"),
        ("{generate: true, length: 4}", "bad-value"),
        ("{generated: true}", "unknown-key"),
        ("text", "wrong-type"),
    ] {
        project(&format!("{{KEY: {entry}}}")).with_variable("KEY", "given").refused("", code);
    }
    let backup =
        "{KEY: {generate: true}}, backup: {repository: 'rest:http://a', environment: {RESTIC_PASSWORD: '${KEY}'}}";
    assert!(
        project(backup)
            .with_variable("KEY", "given")
            .refused("", "variable-generated")
            .to_string()
            .contains("lost with the cluster")
    );
}
