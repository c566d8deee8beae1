//! The whole projects in `tests/projects`.

use super::assert_same_config;
use crate::support::{Project, repository};

#[test]
#[ignore = "needs docker-compose; run tools/test"]
fn each_fixture_loads_as_in_compose() {
    for name in ["anchors", "every-key", "extends", "include", "merge", "zero-values"] {
        assert_same_config(&Project::copy_of(&repository().join("crates/davit/tests/projects").join(name)), "");
    }
}

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn the_lists_of_config_have_the_same_names() {
    let project = crate::support::Project::new(
        "name: shop
services:
  web: {build: ., volumes: ['files:/files'], networks: [front], profiles: [site, all]}
  my_db: {image: 'postgres:17', volumes: ['data:/data']}
  tool: {image: tool, volumes: ['reports:/out'], profiles: [tools, all]}
volumes: {files: , data: {name: other}, reports: , unused: }
networks: {front: , unused: }",
    );
    let mut count = 0;
    for flag in ["-q", "--services", "--volumes", "--networks", "--profiles", "--images"] {
        let [expected, actual] =
            [crate::support::tool("docker-compose"), env!("CARGO_BIN_EXE_davit").into()].map(|program| {
                let words = ["--ansi", "never", "--progress", "plain", "--profile", "site", "config", flag];
                let printed = crate::support::Run::of(project.command(program).args(words), "").succeeds().stdout;
                std::collections::BTreeSet::from_iter(printed.lines().map(String::from))
            });
        assert_eq!(actual, expected, "{flag}");
        count += expected.len();
    }
    assert!(count > 10, "{count}");
}
