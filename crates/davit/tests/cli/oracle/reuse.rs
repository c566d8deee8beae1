//! `extends` and `include` across files.

use super::{assert_both_refuse, assert_same_config, service_with};
use crate::support::Project;

fn extending(services: &str) -> Project {
    service_with("extends: {file: lib/base.yaml, service: base}")
        .with("lib/base.yaml", format!("services: {{{services}}}"))
        .with("lib/vars", "A=1\n")
        .with("lib/.env", "TAG=unread\n")
}

fn including(list: &str) -> Project {
    Project::new(&format!("include: {list}\nservices: {{app: {{image: i}}}}"))
        .with("lib/db.yaml", "services: {db: {image: 'db:$TAG', build: ., environment: [TAG], dns: [a]}}")
        .with("lib/rival.yaml", "services: {db: {image: rival, dns: [b]}}")
        .with("lib/nested.yaml", "include: [db.yaml]")
        .with("lib/.env", "TAG=lib\n")
        .with("vars", "TAG=named\n")
}

#[test]
#[ignore = "needs docker-compose; run tools/test"]
fn extends_another_file() {
    for services in [
        "base: {build: ., volumes: ['./a:/a', '~/b:/b'], env_file: vars, label_file: vars, user: u$TAG}",
        "base: {extends: root}, root: {build: sub}",
        "base: {extends: {file: base.yaml, service: root}}, root: {build: sub}",
        "base: {extends: {file: ../compose.yaml, service: db}}",
        "base: {user: u}, unused: {no_such_key: 1}",
    ] {
        assert_same_config(&extending(services), "");
    }
}

#[test]
#[ignore = "needs docker-compose; run tools/test"]
fn extends_its_own_file() {
    assert_same_config(&service_with("extends: {file: compose.yaml, service: db}"), "");
    assert_both_refuse(&service_with("extends: {file: compose.yaml, service: app}"), "Circular reference", "cycle");
}

#[test]
#[ignore = "needs docker-compose; run tools/test"]
fn extends_what_is_not_there() {
    assert_both_refuse(&extending("other: {image: i}"), "not found", "undefined-service");
}

#[test]
#[ignore = "needs docker-compose; run tools/test"]
fn includes() {
    for list in [
        "[lib/db.yaml, lib/nested.yaml]",
        "[lib/db.yaml, lib/rival.yaml]",
        "[{path: [lib/db.yaml, lib/rival.yaml]}]",
        "[{path: lib/db.yaml, env_file: vars}]",
        "[{path: lib/db.yaml, project_directory: .}]",
        "['${FILE:-lib/rival.yaml}']",
    ] {
        assert_same_config(&including(list), "");
    }
    assert_both_refuse(&including("[compose.yaml]"), "include cycle", "cycle");
}
