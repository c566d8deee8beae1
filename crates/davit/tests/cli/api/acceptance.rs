//! What davit writes, Kubernetes accepts and reads as it was meant.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use crate::support::{Namespace, Project, repository, text};

#[test]
#[ignore = "needs an API server; run tools/test"]
fn the_examples_and_every_kind_of_object_are_accepted() {
    let namespace = Namespace::create();
    for folder in ["examples/hello", "examples/shop", "crates/davit/tests/projects/every-fate"] {
        let project = Project::copy_of(&repository().join(folder)).with_variable("DB_PASSWORD", "x");
        for arguments in [
            "".into(),
            "--no-auto".into(),
            "--compat k8ify".into(),
            format!("prod {} --network-policies -n {}", "Long/".repeat(20), namespace.name),
        ] {
            namespace.dry_run(&project.convert(&arguments).run.stdout).succeeds();
        }
    }
}

/// Every string of up to three of these pieces, and some more.
fn awkward_strings() -> Vec<String> {
    let pieces = [
        "a", "-", "1", ".", "e3", ":", " ", "#", "\n", "\t", "\r", "'", "\"", "\\", "|", "{", "*", "é", "\u{85}",
        "\u{2028}", "\u{feff}", "\u{7f}",
    ];
    let pairs = pieces.iter().flat_map(|a| pieces.map(|b| format!("{a}{b}")));
    let triples = pairs.clone().flat_map(|start| pieces.map(|c| format!("{start}{c}")));
    let words = "yes No ON y null ~ 0755 0o7 0x1F 1e3 1_000 .inf -.inf .NaN 12:30 2024-01-01 << = --- ... -e5 100m 1Gi !x &a %b @c `d ? [ , > 😀";
    let texts = ["", "a\n---\nb\n", "a\n\n\nb", "a\n\tb\n", "a\n  b\n#c\n", "a\n\n"];
    pieces.into_iter().chain(words.split(' ')).chain(texts).map(String::from).chain(pairs).chain(triples).collect()
}

#[test]
#[ignore = "needs an API server; run tools/test"]
fn a_string_stays_that_string() {
    let strings = awkward_strings();
    let escaped = |text: &String| text.chars().map(|c| format!("\\U{:08x}", u32::from(c))).collect::<String>();
    let list: Vec<String> = strings.iter().map(|text| format!("\"{}\"", escaped(text))).collect();
    let project = Project::new(&format!(
        "services: {{a: {{image: a, scale: 0, command: [{}], environment: {{{}}}, annotations: {{'1e3': 'on'}}}}}}",
        list.join(", "),
        list.iter().enumerate().map(|(at, text)| format!("V{at}: {text}, ")).collect::<String>()
    ));
    project.davit_json("convert --format helm -o chart").succeeds().message("control-character");
    let helm = format!("helm install --server-side=false a {}/chart", project.folder.display());
    for (command, input) in [("kubectl create -f -", project.convert("").run.stdout), (&helm, String::new())] {
        let namespace = Namespace::create();
        namespace.try_sh(command, &input).succeeds();
        let template = &namespace.get("deployment/a")["spec"]["template"];
        let container = &template["spec"]["containers"][0];
        let secret = format!("secret/{}", text(&container["envFrom"][0]["secretRef"]["name"]));
        let variables = &namespace.get(&secret)["data"];
        let is_changed = |(at, written): &(usize, &String)| {
            container["args"][at] != **written || variables[format!("V{at}")] != BASE64_STANDARD.encode(written)
        };
        assert_eq!(Vec::from_iter(strings.iter().enumerate().filter(is_changed)), [], "{command}");
        assert_eq!(template["metadata"]["annotations"], json!({"1e3": "on"}));
    }
}

#[test]
#[ignore = "needs an API server; run tools/test"]
fn a_removed_variable_leaves_the_cluster() {
    let namespace = Namespace::create();
    let project = Project::new("services: {a: {image: a, scale: 0, environment: [KEPT=1, GONE=2]}}");
    namespace.deploy(&project, "--freeze off");
    project.write("compose.yaml", "services: {a: {image: a, scale: 0, environment: [KEPT=1]}}");
    namespace.deploy(&project, "--freeze off");
    assert_eq!(namespace.get("secret/a-env")["data"], json!({"KEPT": "MQ=="}));
}
