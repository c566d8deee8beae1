//! YAML as Compose's reader takes it.

use super::{assert_both_refuse, assert_same_config};
use crate::support::Project;

fn ending_in(text: &str) -> Project {
    Project::new(&format!("services: {{app: {{image: i}}}}\n{text}"))
}

#[test]
#[ignore = "needs docker-compose; run tools/test"]
fn each_form() {
    for text in [
        "x-a: [cat, -, x, -]",
        "x-a:\n  b: [\n\tone,\n\t\ttwo\n]\n",
        "x-a:\n  b: \"one\ntwo\"#touching\n",
        r#"x-a: "it\'s \\' é \u00e9""#,
        "x-a: [a:b, http://c?d, -e, f: g]",
        "x-a: |\n  no last newline",
        "x-a: >\n  a\n   b\n\n  c\n  ",
        "x-a: &a {k: 1, l: 1}\nx-b: &b {<<: *a, k: 2}\nx-c: {m: 3, <<: [*b, *a]}",
        "x-a: &a {k: 1}\nx-b: {'<<': *a}",
        "x-a: {'1': a, !!str 2: b, 3-: c, yes: d}",
        "---\nservices: {app: {user: second}}\n...\n",
    ] {
        assert_same_config(&ending_in(text), "");
    }
}

#[test]
#[ignore = "needs docker-compose; run tools/test"]
fn a_file_saved_on_windows() {
    let text = "\u{feff}services:\n  app:\n    image: i\n    hostname: |\n      grüße\n      世界\n    user: u";
    assert_same_config(&Project::new(&text.replace('\n', "\r\n")), "");
}

#[test]
#[ignore = "needs docker-compose; run tools/test"]
fn faulty_files() {
    for (text, complaint, code) in [
        ("x-a:\n\tb: 1", "cannot start any token", "yaml-syntax"),
        ("x-a: *absent", "unknown anchor", "yaml-syntax"),
        ("x-a: !!int a", "cannot construct", "yaml-syntax"),
        ("x-a: {b: 1, 'b': 2}", "already defined", "duplicate-key"),
        ("version: 3.8", "must be a string", "wrong-type"),
        ("volumes:", "must be a mapping", "wrong-type"),
        ("---\n", "must be a mapping", "wrong-type"),
    ] {
        assert_both_refuse(&ending_in(text), complaint, code);
    }
}
