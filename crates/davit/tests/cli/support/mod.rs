mod blocks;
mod cluster;
mod dice;
mod engine;
mod exports;
mod objects;
mod operator;
mod ordinals;
mod planted;
mod project;
mod terminal;

use std::path::PathBuf;

pub use blocks::block_cases;
pub use cluster::Namespace;
pub use dice::Dice;
pub use engine::{own_images, private_registry, real_image, registry, start_acme, start_ingress, switch_node};
pub use objects::{Objects, documents, each, lines, text};
pub use operator::{Cluster, Operator};
pub use ordinals::{bad_annotations, mounting, stateful_set};
pub use planted::{MARKER, Planted};
pub use project::{Project, Run};
pub use terminal::{at_a_terminal, in_dialogue};

/// A path that `tools/test` hands to the tiers that need it.
pub fn given(variable: &str) -> PathBuf {
    std::env::var_os(variable).unwrap_or_else(|| panic!("{variable} is not set; run this test with tools/test")).into()
}

pub fn tool(name: &str) -> PathBuf {
    given("DAVIT_TEST_TOOLS").join(name)
}

pub fn repository_file(path: &str) -> String {
    std::fs::read_to_string(repository().join(path)).unwrap()
}

/// Asserts that a generated file is what davit prints for these arguments.
#[track_caller]
pub fn assert_current(path: &str, arguments: &str) {
    let printed = Project::empty().davit(arguments).succeeds().stdout;
    assert!(repository_file(path) == printed, "run: cargo run -- {arguments} > {path}");
}

pub fn repository() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap()
}
