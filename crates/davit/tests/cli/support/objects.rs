//! What `davit convert` made.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use davit_document::Report;
use serde_json::Value;

use super::{Project, Run};

pub struct Objects {
    /// By `Kind/name`.
    pub all: BTreeMap<String, Value>,
    pub run: Run,
}

impl Project {
    #[track_caller]
    pub fn convert(&self, arguments: &str) -> Objects {
        Objects::of(self.davit_json(&format!("convert -o - {arguments}")).succeeds())
    }

    /// Asserts that `convert` writes nothing, for this reason alone, and returns the message.
    #[track_caller]
    pub fn refused(&self, arguments: &str, code: &str) -> Value {
        let before = self.manifests();
        let message = self.davit_json(&format!("convert {arguments}")).refuses(code);
        assert_eq!(self.manifests(), before);
        message
    }

    /// The files in the output folder, by name.
    pub fn manifests(&self) -> BTreeMap<String, String> {
        let entries = std::fs::read_dir(self.folder.join("manifests")).into_iter().flatten().map(Result::unwrap);
        entries
            .map(|entry| {
                (entry.file_name().into_string().unwrap(), std::fs::read_to_string(entry.path()).unwrap_or_default())
            })
            .collect()
    }
}

pub fn documents(yaml: &str) -> Vec<Value> {
    let mut report = Report::default();
    let file = report.sources.add("output".into(), yaml.into());
    let nodes = davit_document::parse(file, &mut report).unwrap_or_else(|| panic!("{}", report.to_human()));
    nodes.iter().map(|node| serde_json::to_value(node).unwrap()).collect()
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text"))
}

/// One field of each item of a list.
pub fn each(list: &Value, field: &str) -> Value {
    list.as_array().into_iter().flatten().map(|item| item[field].clone()).collect()
}

/// The lines that a message points at, sorted.
pub fn lines(message: &Value) -> Vec<u64> {
    let mut lines: Vec<u64> =
        message["places"].as_array().unwrap().iter().map(|place| place["line"].as_u64().unwrap()).collect();
    lines.sort();
    lines
}

impl Objects {
    pub fn of(run: Run) -> Self {
        let named =
            |object: Value| (format!("{}/{}", text(&object["kind"]), text(&object["metadata"]["name"])), object);
        Objects { all: documents(&run.stdout).into_iter().map(named).collect(), run }
    }

    /// Without the NetworkPolicies, which have tests of their own.
    pub fn names(&self) -> Vec<&str> {
        self.all.keys().map(String::as_str).filter(|name| !name.starts_with("NetworkPolicy/")).collect()
    }

    /// A snapshot is also found under the name that it has without its hash.
    #[track_caller]
    pub fn get(&self, name: &str) -> &Value {
        let is_its_snapshot = |(key, object): &(&String, &Value)| {
            key.rsplit_once('-').is_some_and(|(start, _)| start == name) && object["immutable"] == true
        };
        let snapshot = || self.all.iter().find(is_its_snapshot).map(|(_, object)| object);
        self.all.get(name).or_else(snapshot).unwrap_or_else(|| panic!("no {name} among {:?}", self.names()))
    }

    /// The Job of a service, whose name ends in a hash.
    #[track_caller]
    pub fn job(&self, service: &str) -> &str {
        let is_its = |name: &&str| name.rsplit_once('-').is_some_and(|(start, _)| start == format!("Job/{service}"));
        self.names().into_iter().find(is_its).unwrap_or_else(|| panic!("no Job for {service} among {:?}", self.names()))
    }

    #[track_caller]
    pub fn pod(&self, workload: &str) -> &Value {
        let spec = &self.get(workload)["spec"];
        &spec.pointer("/jobTemplate/spec").unwrap_or(spec)["template"]["spec"]
    }

    #[track_caller]
    pub fn container(&self, workload: &str) -> &Value {
        &self.pod(workload)["containers"][0]
    }

    #[track_caller]
    pub fn secret(&self, name: &str, key: &str) -> String {
        String::from_utf8(BASE64_STANDARD.decode(text(&self.get(&format!("Secret/{name}"))["data"][key])).unwrap())
            .unwrap()
    }

    pub fn warnings(&self) -> Vec<String> {
        self.run.codes("warning")
    }
}
