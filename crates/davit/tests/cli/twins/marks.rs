//! The observations that may differ: a twin's `marks.yaml`, and the page that lists the lasting differences.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::report::{Report, describe, observed};
use crate::support::{repository_file, text};

pub const PAGE: &str = "docs/differences.md";

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// It cannot be removed. Its title is that of a row of the page.
    Lasting,
    /// `--auto` removes it, so it shows only with plain `convert`.
    WithoutAuto,
}

#[derive(Clone)]
pub struct Mark {
    pub kind: Kind,
    pub title: String,
    observation: String,
}

impl Mark {
    /// The file maps a kind to titles, and each title to observations.
    pub fn all_in(file: &Value) -> Vec<Mark> {
        let mut marks = Vec::new();
        for (kind, titles) in file.as_object().unwrap() {
            let kind = match kind.as_str() {
                "lasting" => Kind::Lasting,
                "without auto" => Kind::WithoutAuto,
                other => panic!("`{other}` is no kind of mark"),
            };
            for (title, observations) in titles.as_object().unwrap() {
                let mark = |observation| Mark { kind, title: title.clone(), observation: text(observation).into() };
                marks.extend(observations.as_array().unwrap().iter().map(mark));
            }
        }
        marks
    }

    pub fn is_on_the_page(&self) -> bool {
        self.kind == Kind::Lasting
    }

    /// The message must be for a service in the observation's path, or for the whole project.
    fn is_told(&self, code: &str, messages: &[Value]) -> bool {
        let is_for_it = |message: &Value| {
            message["service"].as_str().is_none_or(|service| self.observation.split('/').any(|part| part == service))
        };
        messages.iter().any(|message| message["code"] == code && is_for_it(message))
    }
}

/// The title of each row of the page, with the code of its message if it has one.
pub fn listed() -> BTreeMap<String, Option<String>> {
    let row = |line: &str| {
        let (title, advice) = line.strip_prefix("| ")?.strip_suffix(" |")?.split_once(" | ")?;
        let code = advice.strip_suffix("`)").and_then(|rest| rest.rsplit_once("(`")).map(|(_, code)| code.into());
        (title != "Difference").then(|| (title.into(), code))
    };
    repository_file(PAGE).lines().filter_map(row).collect()
}

/// Returns each difference that has no mark, and each mark that is not true.
pub fn check(marks: &[Mark], docker: &Report, davit: &Report, messages: &[Value]) -> Vec<String> {
    let differs = |observation: &String| docker.get(observation) != davit.get(observation);
    let is_marked = |observation: &String| marks.iter().any(|mark| mark.observation == *observation);
    let unmarked = observed(docker, davit).into_iter().filter(|it| differs(it) && !is_marked(it));
    let mut failures = Vec::from_iter(unmarked.map(|observation| describe(observation, docker, davit)));
    let listed = listed();
    for mark @ Mark { title, observation, .. } in marks {
        if !differs(observation) {
            failures.push(format!("remove the mark \"{title}\": {}", describe(observation, docker, davit)));
        }
        let Some(Some(code)) = listed.get(title) else { continue };
        if mark.is_on_the_page() && !mark.is_told(code, messages) {
            failures.push(format!("{PAGE} names `{code}`, but `{observation}` gets none"));
        }
    }
    failures
}

#[test]
fn a_difference_needs_a_mark_and_a_mark_needs_a_difference() {
    let [one, two] = ["1", "2"].map(|value| Report::from([("app/a".into(), value.into())]));
    let marks = Mark::all_in(&json!({"without auto": {"why": ["app/a"]}}));
    let failures = |marks, davit| check(marks, &one, davit, &[]).len();
    let nothing = Report::new();
    assert_eq!([failures(&[], &one), failures(&[], &two), failures(&[], &nothing)], [0, 1, 1]);
    assert_eq!([failures(&marks, &one), failures(&marks, &two)], [1, 0]);
}

#[test]
fn a_lasting_difference_needs_its_message_for_that_service() {
    let [one, two] = ["1", "2"].map(|value| Report::from([("app/a".into(), value.into())]));
    let (title, code) = listed().into_iter().find_map(|(title, code)| Some((title, code?))).unwrap();
    let marks = Mark::all_in(&json!({"lasting": {title: ["app/a"]}}));
    let failures = |code: &str, service| check(&marks, &one, &two, &[json!({"code": code, "service": service})]).len();
    assert_eq!([failures(&code, "app"), failures(&code, "db"), failures("other", "app")], [0, 1, 1]);
}
