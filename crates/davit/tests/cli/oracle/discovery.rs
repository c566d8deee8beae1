//! Which files, variables, name and profiles make up a project.

use super::{assert_both_refuse, assert_same_config, assert_same_with_input, service_with};
use crate::support::Project;

/// Each file defines a service of its own name, so the output tells which were read.
fn with_files(names: &[&str]) -> Project {
    names.iter().fold(Project::empty(), |project, name| {
        project.with(name, format!("services: {{{}: {{image: 'i:$TAG', build: .}}}}", name.replace('/', "-")))
    })
}

fn layered() -> Project {
    with_files(&["compose.yaml", "compose.override.yaml", "sub/extra.yaml"])
        .with(".env", "TAG=top\n")
        .with("sub/.env", "TAG=sub\n")
        .with("one.env", "TAG=one\n")
        .with("two.env", "TAG=two-$TAG\n")
}

#[test]
#[ignore = "needs docker-compose; run tools/test"]
fn the_names_have_an_order() {
    let bases = ["compose.yaml", "compose.yml", "docker-compose.yml", "docker-compose.yaml"];
    let overrides = [
        "compose.override.yml",
        "compose.override.yaml",
        "docker-compose.override.yml",
        "docker-compose.override.yaml",
    ];
    for first in 0..4 {
        assert_same_config(&with_files(&[&bases[first..], &overrides[first..]].concat()), "");
    }
}

#[test]
#[ignore = "needs docker-compose; run tools/test"]
fn a_parent_folder_is_searched() {
    for inner in ["sub", "empty/deeper"] {
        let mut project = layered().with("empty/deeper/note", "");
        project.folder.push(inner);
        assert_same_config(&project, "");
    }
}

#[test]
#[ignore = "needs docker-compose; run tools/test"]
fn flags_choose_the_files() {
    for arguments in [
        "-f compose.yaml",
        "-f sub/extra.yaml -f compose.yaml",
        "-f compose.yaml -f compose.yaml",
        "-f -",
        "-f - -f sub/extra.yaml",
        "--env-file one.env --env-file two.env",
        "--env-file /dev/null",
        "-p other",
    ] {
        assert_same_with_input(&layered(), arguments, "services: {piped: {image: 'i:$TAG', build: .}}");
    }
}

#[test]
#[ignore = "needs docker-compose; run tools/test"]
fn variables_choose_the_files() {
    for (name, value) in [
        ("COMPOSE_FILE", "sub/extra.yaml:compose.yaml"),
        ("COMPOSE_ENV_FILES", "one.env,two.env"),
        ("COMPOSE_DISABLE_ENV_FILE", "t"),
        ("COMPOSE_PROJECT_NAME", "named"),
        ("TAG", ""),
    ] {
        assert_same_config(&layered().with_variable(name, value), "");
    }
    assert_same_config(
        &layered().with(".env", "COMPOSE_PATH_SEPARATOR=,\nCOMPOSE_FILE=sub/extra.yaml,compose.yaml\n"),
        "",
    );
}

#[test]
#[ignore = "needs docker-compose; run tools/test"]
fn the_name_is_normalised() {
    let named = |name| Project::new(&format!("name: {name}\nservices: {{app: {{image: i-$COMPOSE_PROJECT_NAME}}}}"));
    for name in ["_My.Shop 2", "''", "${UNSET:-fallback}"] {
        assert_same_config(&named(name), "");
    }
    assert_both_refuse(&named("___"), "must not be empty", "bad-project-name");
}

#[test]
#[ignore = "needs docker-compose; run tools/test"]
fn profiles_choose_the_services() {
    let project = || {
        Project::new(
            "services:
  always: {image: i, depends_on: {debug: {condition: service_started, required: false}}}
  debug: {image: i, profiles: [debug, test], volumes: ['data:/data']}
  by-default: {image: i, profiles: ['${PROFILE:-}']}
volumes: {data: }",
        )
    };
    for arguments in ["", "--profile test", "--profile other --profile debug", "--profile *"] {
        assert_same_config(&project(), arguments);
    }
    for arguments in ["", "--profile other"] {
        assert_same_config(&project().with_variable("COMPOSE_PROFILES", "x, debug"), arguments);
    }
    let needs_disabled =
        service_with("depends_on: [db]").with("compose.override.yaml", "services: {db: {profiles: [p]}}");
    assert_both_refuse(&needs_disabled, "depends on undefined service", "undefined-service");
}

#[test]
#[ignore = "needs docker-compose; run tools/test"]
fn the_project_directory_can_be_given() {
    for arguments in
        ["-f sub/extra.yaml --project-directory .", "-f compose.yaml --project-directory sub", "--project-directory ."]
    {
        assert_same_config(&layered(), arguments);
    }
}
