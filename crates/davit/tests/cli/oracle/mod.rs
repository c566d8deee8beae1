//! Needs `docker-compose`, with which `davit config` must agree.

mod discovery;
mod env_files;
mod interpolation;
mod merging;
mod projects;
mod reuse;
mod values;
mod yaml;

use serde_json::Value;

use crate::support::{Project, Run, tool};

/// Asserts that both programs take the project and print the same data. `arguments` are flags that both know.
#[track_caller]
pub fn assert_same_config(project: &Project, arguments: &str) {
    assert_same_with_input(project, arguments, "");
}

#[track_caller]
fn assert_same_with_input(project: &Project, arguments: &str, input: &str) {
    let mut davit = project.command(env!("CARGO_BIN_EXE_davit"));
    let runs =
        [compose(project, arguments, input), Run::of(davit.arg("config").args(arguments.split_whitespace()), input)];
    let case = describe(project, arguments);
    assert!(
        runs.iter().all(|run| run.status == Some(0)),
        "{case}\nCompose: {}\ndavit: {}",
        runs[0].stderr,
        runs[1].stderr
    );
    let [expected, actual] = runs.map(|run| serde_json::from_str(&run.stdout).unwrap());
    let differences = differences("", &expected, &actual);
    assert!(differences.is_empty(), "{case}\n{}", differences.join("\n"));
}

/// Asserts that Compose refuses the project with `complaint` in its message, and davit with `code` alone.
#[track_caller]
fn assert_both_refuse(project: &Project, complaint: &str, code: &str) {
    let oracle = compose(project, "", "");
    assert!(oracle.status != Some(0) && oracle.stderr.contains(complaint), "{}\n{oracle:?}", describe(project, ""));
    let error = project.davit_json("config").refuses(code);
    assert!(error["places"][0].is_object() && error["help"][0].is_string(), "no place or no hint: {error}");
}

pub fn compose(project: &Project, arguments: &str, input: &str) -> Run {
    let mut command = project.command(tool("docker-compose"));
    Run::of(command.args(arguments.split_whitespace()).args(["config", "--format", "json"]), input)
}

/// Tells which row of a table failed.
pub fn describe(project: &Project, arguments: &str) -> String {
    let read = |name: &str| std::fs::read_to_string(project.folder.join(name)).unwrap_or_default();
    format!("config {arguments}\n{}\n{}", read("compose.yaml"), read("compose.override.yaml"))
}

fn differences(path: &str, expected: &Value, actual: &Value) -> Vec<String> {
    match (expected, actual) {
        (Value::Object(expected), Value::Object(actual)) => {
            let keys = expected.keys().chain(actual.keys().filter(|key| !expected.contains_key(*key)));
            keys.flat_map(|key| match (expected.get(key), actual.get(key)) {
                (Some(expected), Some(actual)) => differences(&format!("{path}.{key}"), expected, actual),
                (expected, actual) => vec![format!("{path}.{key}: Compose has {expected:?}, davit {actual:?}")],
            })
            .collect()
        }
        // Compose prints the float 1.0 as `1`.
        (Value::Number(expected), Value::Number(actual)) if actual.is_f64() && expected.as_f64() == actual.as_f64() => {
            Vec::new()
        }
        _ if expected == actual => Vec::new(),
        _ => vec![format!("{path}: Compose has {expected}, davit {actual}")],
    }
}

/// A project whose service `app` has these keys, in flow style, beside things that it may refer to.
fn service_with(keys: &str) -> Project {
    Project::new(&format!("services: {{app: {{image: i, {keys}}}, db: {{image: i}}}}\n{RESOURCES}"))
}

const RESOURCES: &str = "volumes: {data: }\nnetworks: {front: , back: }\nsecrets: {key: {file: key}}\n";
