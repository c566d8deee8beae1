//! The library chart as a user meets it: as a dependency, and in its manual. Also the means to run it.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::{Project, Run, documents, repository, repository_file, text};

/// A chart called `shop` that has the library.
pub struct Chart(Project);

impl Chart {
    pub fn new() -> Self {
        let head = "{apiVersion: v2, name: shop, version: 1.0.0, dependencies: [{name: davit, version: 0.1.0}]}";
        Chart(Project::empty().with("Chart.yaml", head)).with_library("charts")
    }

    fn with_library(self, folder: &str) -> Self {
        std::fs::create_dir_all(self.0.folder.join(folder)).unwrap();
        Run::of(self.0.command("cp").arg("-R").arg(repository().join("charts/davit")).arg(folder), "").succeeds();
        self
    }

    pub fn with(self, path: &str, content: &str) -> Self {
        Chart(self.0.with(path, content))
    }

    /// Adds named templates.
    pub fn defining(self, blocks: &[(&str, &str)]) -> Self {
        let define = |(name, block): &(&str, &str)| format!("{{{{ define {name:?} }}}}\n{block}\n{{{{ end }}}}\n");
        self.with("templates/_blocks.tpl", &String::from_iter(blocks.iter().map(define)))
    }

    pub fn helm(&self, arguments: &str) -> Run {
        self.0.tool("helm", arguments)
    }

    /// The objects of each file, by its path.
    #[track_caller]
    pub fn objects(&self) -> BTreeMap<String, Vec<Value>> {
        let mut files = BTreeMap::<_, Vec<_>>::new();
        for part in self.helm("template .").succeeds().stdout.split("---\n# Source: shop/").skip(1) {
            let (path, object) = part.split_once('\n').unwrap();
            files.entry(path.to_owned()).or_default().extend(documents(object));
        }
        files
    }

    /// What each piece of template prints, byte for byte. They run in order, in one process.
    #[track_caller]
    pub fn printed(&self, pieces: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<String> {
        let entry = |(position, piece): (usize, _)| {
            let (name, piece) = (format!("\"piece {position}\""), AsRef::<str>::as_ref(&piece));
            format!("{{{{ define {name} }}}}{piece}{{{{ end }}}}\n- {{{{ include {name} . | quote }}}}\n")
        };
        let entries = String::from_iter(pieces.into_iter().enumerate().map(entry));
        self.0.write("templates/pieces.yaml", format!("pieces:\n{entries}"));
        let file = self.objects().remove("templates/pieces.yaml").unwrap();
        file[0]["pieces"].as_array().unwrap().iter().map(|piece| text(piece).to_owned()).collect()
    }

    /// Each row is a piece of template, a JSON pointer into what it prints, and the YAML that must be there.
    #[track_caller]
    pub fn gives(&self, rows: &[(String, &str, &str)]) {
        for (printed, (piece, pointer, expected)) in self.printed(rows.iter().map(|row| &row.0)).iter().zip(rows) {
            let whole = data(printed);
            assert_eq!(whole.pointer(pointer).unwrap_or(&Value::Null), &data(expected), "{piece}\n{printed}");
            assert_tidy(printed);
        }
    }

    /// Asserts that Helm stops at each piece of template, with these words.
    #[track_caller]
    pub fn refuses(&self, rows: &[(String, &str)]) {
        for (piece, words) in rows {
            self.0.write("templates/pieces.yaml", piece);
            let run = self.helm("template .");
            assert!(run.status == Some(1) && run.stderr.contains(words), "{piece}\nexpected `{words}`: {run:?}");
        }
    }
}

/// Null for no document, and a list for several.
pub fn data(yaml: &str) -> Value {
    let mut all = documents(yaml);
    if all.len() > 1 { all.into() } else { all.pop().unwrap_or_default() }
}

/// Calls a helper as charts do, with a block that has been through `fromYaml`.
pub fn call(helper: &str, block: &str) -> String {
    format!("{{{{ include {helper:?} (fromYaml {}) }}}}", json!(block))
}

pub fn render(name: &str, block: &str) -> String {
    call(&format!("ph.{name}.render"), block)
}

/// Renders a named block over its parents.
pub fn inherited(render: &str, block: &str) -> String {
    format!("{{{{ include \"ph.{render}.render\" (include \"ph.override\" (list {block:?} .) | fromYaml) }}}}")
}

/// A block that is enough for any render of pods, with further keys.
pub fn workload(keys: &str) -> String {
    format!("{{name: w, selector: {{app: w}}, containers: [{{image: i}}], {keys}}}")
}

#[track_caller]
pub fn assert_tidy(printed: &str) {
    let inner = printed.strip_prefix('\n').unwrap_or(printed);
    assert!(inner.lines().all(|line| !line.trim().is_empty() && !line.ends_with(" null")), "{printed}");
}

pub fn manual() -> String {
    repository_file("docs/helm-library.md")
}

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn a_first_chart_gives_a_whole_pod_through_a_real_dependency() {
    let dependency = json!({"name": "davit", "version": env!("CARGO_PKG_VERSION"),
                            "repository": format!("file://{}", repository().join("charts/davit").display())});
    let head = json!({"apiVersion": "v2", "name": "shop", "version": "1.0.0", "dependencies": [dependency]});
    let chart = Chart(Project::empty()).with("Chart.yaml", &head.to_string()).with("values.yaml", "").with(
        "templates/first.yaml",
        r#"{{- define "first.block" -}}
name: "greeter"
containers:
  - name: shell
    image: alpine:3.22
{{- end -}}
{{ include "ph.pod.render" (include "first.block" . | fromYaml ) }}
"#,
    );
    chart.helm("dependency build").succeeds();
    let printed = chart.helm("template . -s templates/first.yaml").succeeds().stdout;
    let expected = "---
# Source: shop/templates/first.yaml
apiVersion: v1
kind: Pod
metadata:
  name: greeter
spec:
  containers:
  - image: alpine:3.22
    imagePullPolicy: IfNotPresent
    name: shell";
    assert_eq!(printed.trim_end(), expected);
}

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn the_examples_of_the_manual_give_what_it_says_and_pass_lint() {
    let (mut chart, mut expected) = (Chart(Project::empty()).with_library("../davit/charts"), BTreeMap::new());
    for example in manual().split("```yaml\n").skip(1).map(|rest| rest.split_once("```").unwrap().0) {
        let (title, content) = example.strip_prefix("# ").unwrap().split_once('\n').unwrap();
        match title.strip_suffix(" gives") {
            Some(path) => drop(expected.insert(path.to_owned(), documents(content))),
            None => chart = chart.with(title, content),
        }
    }
    chart.helm("dependency update").succeeds();
    assert_eq!(expected.len(), 3);
    assert_eq!(chart.objects(), expected);
    let report = chart.helm("lint --strict . ../davit/charts/davit").succeeds().stdout;
    assert!(report.contains("2 chart(s) linted, 0 chart(s) failed"), "{report}");
}

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn objects_stay_apart_however_a_chart_trims_around_them() {
    let file = r#"{{- range $name := list "a" "b" }}
---
{{- include "ph.sa.render" (dict "name" $name) -}}
{{- end -}}
---
{{ include "ph.sa.render" (dict "name" "c" "stray" 1) }}
---
{{ include "ph.sa.render" "name: d" }}
{{- include "ph.multi_slot.render" (list "slotted" . "ph.sa.render") -}}
---
{{ include "ph.sa.render" "name: f" }}"#;
    let chart = Chart::new().with("values.yaml", "slots: {}").defining(&[("slotted", "name: e")]);
    let objects = chart.with("templates/all.yaml", file).objects().remove("templates/all.yaml").unwrap();
    let account = |name| json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}, "automountServiceAccountToken": true});
    assert_eq!(objects, ["a", "b", "c", "d", "e", "f"].map(account));
}

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn a_chart_can_build_its_own_object_from_values_and_fragments() {
    let block = "name: db
selector: {{ .Values.labels | toYaml | nindent 2 }}
labels: {{ .Values.labels | toYaml | nindent 2 }}
serviceName: {{ .Values.unset }}
replicas: {{ .Values.copies }}
containers_dict:
  db: {image: {{ .Values.image }}, args: [-v], env_literal: {A: b}}
volumeClaimTemplates: {{ .Values.claims | toYaml | nindent 2 }}";
    let by_hand = r#"{{- $block := include "db" . | fromYaml }}
apiVersion: apps/v1
kind: StatefulSet
{{ include "ph.meta.render" $block }}
spec:
  replicas: 2
  selector:
    matchLabels: {{- include "ph.deployment.selector.render" $block | nindent 6 }}
  template:
{{ include "ph.deployment.template.render" $block | indent 4 }}
  volumeClaimTemplates: {{ toJson .Values.claims }}"#;
    let objects = Chart::new()
        .with("values.yaml", "{labels: {app: db}, copies: 2, image: 'db:1', claims: [{metadata: {name: data}}]}")
        .defining(&[("db", block)])
        .with("templates/by-hand.yaml", by_hand)
        .with("templates/whole.yaml", r#"{{ include "ph.statefulset.render" (include "db" . | fromYaml) }}"#)
        .objects();
    assert_eq!(objects["templates/by-hand.yaml"], objects["templates/whole.yaml"]);
    let container =
        data("{name: db, image: 'db:1', imagePullPolicy: IfNotPresent, args: [-v], env: [{name: A, value: b}]}");
    assert_eq!(objects["templates/whole.yaml"][0]["spec"]["template"]["spec"], json!({"containers": [container]}));
}
