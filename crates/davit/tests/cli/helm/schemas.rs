//! The JSON Schemas for editors, judged by Helm's validator.

use crate::support::{Project, Run, block_cases, repository_file};

fn validate(schema: &str, files: &[String]) -> Run {
    let project = Project::empty().with("Chart.yaml", "{apiVersion: v2, name: a, version: 1.0.0}");
    project.write("values.schema.json", project.davit(&format!("schema {schema}")).succeeds().stdout);
    let run = |file: &String| {
        project.write("values.yaml", file);
        project.tool("helm", "template .")
    };
    files.iter().map(run).find(|run| run.status != Some(0)).unwrap_or_else(|| run(&"{}".into()))
}

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn the_schemas_take_what_davit_takes_and_catch_slips() {
    let mut blocks = vec![
        repository_file("examples/blocks/blocks.yaml"),
        repository_file("crates/davit/tests/projects/every-render/blocks.yaml"),
    ];
    blocks.extend(
        block_cases().iter().map(|case| std::fs::read_to_string(case.project.folder.join("blocks.yaml")).unwrap()),
    );
    validate("blocks", &blocks).succeeds();
    let own = "services: {a: {x-davit: {workload: [b, {replicas: $(values.a)}], ordinals: {'1-': {}}}}}\nx-davit: {freeze: off, binds: '${B}'}";
    validate(
        "compose",
        &[
            repository_file("examples/shop/compose.yaml"),
            repository_file("examples/shop/compose.prod.yaml"),
            own.into(),
        ],
    )
    .succeeds();
    for (schema, file, place) in [
        ("blocks", "objects: [{render: deploymnet, use: a}]", "/objects/0/render"),
        ("blocks", "blocks: {a: {containers_dict: [a]}}", "/blocks/a/containers_dict"),
        ("compose", "x-davit: {freeze: on-apply}", "/x-davit/freeze"),
        ("compose", "services: {a: {x-davit: {worklaod: {}}}}", "/services/a/x-davit"),
    ] {
        let run = validate(schema, &[file.into()]);
        assert!(run.stderr.contains(place), "{run:?}");
    }
}
