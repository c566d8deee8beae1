//! One service laid over another, by a later file and by `extends`.

use super::{RESOURCES, assert_same_config, service_with};
use crate::support::Project;

const LAYERS: &[(&str, &str)] = &[
    ("command: a, entrypoint: a", "command: [], entrypoint: ~"),
    ("environment: {A: 1, B: 1}, labels: [a=1]", "environment: [A, C=2], labels: {a: ~}"),
    ("ports: ['80:80', 81]", "ports: [{target: 80, published: '80', name: web}, 80/udp]"),
    ("volumes: ['data:/a', './b:/b']", "volumes: ['./a:/a/']"),
    ("secrets: [key], security_opt: [a]", "secrets: [{source: key, target: key}], security_opt: [b, a]"),
    ("post_start: [{command: a}]", "post_start: [{command: a}, {command: b}]"),
    ("build: {context: a, cache_from: [a, a]}", "build: {target: t, cache_from: [b, b, a]}"),
    ("depends_on: {db: {condition: service_healthy, required: false}}", "depends_on: [db]"),
    ("networks: {front: {aliases: [a]}}", "networks: [front, back]"),
    ("logging: {driver: a, options: {a: b}}", "logging: {driver: b}"),
    ("logging: {options: {a: b}}", "logging: {driver: b, options: {a: ~, c: ~}}"),
    ("ulimits: {nofile: {soft: 1, hard: 2}}", "ulimits: {nofile: {soft: 2}}"),
    ("extra_hosts: [a=1]", "extra_hosts: [a=1, a=2]"),
    ("environment: {A: 1, B: 1}, ports: [80]", "environment: {A: !reset ~}, ports: !reset []"),
    ("hostname: a", "hostname: !reset '${UNSET:?}'"),
    ("ports: [80], labels: [a=1]", "ports: !override [81], labels: !override [b=1]"),
    ("environment: {A: 1}, scale: 1", "environment: {A: !override 010}, scale: !override 2"),
];

#[test]
#[ignore = "needs docker-compose; run tools/test"]
fn a_later_file() {
    for (base, over) in LAYERS {
        let project = service_with(base).with("compose.override.yaml", format!("services: {{app: {{{over}}}}}"));
        assert_same_config(&project, "");
    }
}

#[test]
#[ignore = "needs docker-compose; run tools/test"]
fn an_heir() {
    for (base, over) in LAYERS {
        let services = format!("base: {{image: i, {base}}}, heir: {{extends: base, {over}}}, db: {{image: i}}");
        assert_same_config(&Project::new(&format!("services: {{{services}}}\n{RESOURCES}")), "");
    }
}

#[test]
#[ignore = "needs docker-compose; run tools/test"]
fn whole_files() {
    let base = "services: {app: {image: i, hostname: h, dns: [a]}}
networks: {default: {ipam: {config: [{subnet: a, gateway: g}]}}}
x-list: [1, 2, 2]";
    for over in [
        "# nothing",
        "services: !override {other: {image: i}}",
        "x-tags: &tags {hostname: !reset ~, dns: !override [b]}\nservices: {app: {<<: *tags}}",
        "services: {other: {image: o, dns: [b]}, app: {extends: other}}",
        "networks: {default: {ipam: {config: [{subnet: a, ip_range: r}]}}}",
        "networks: {default: {ipam: {config: [{subnet: b}]}}}",
        "x-list: [2, 3, 3]",
    ] {
        assert_same_config(&Project::new(base).with("compose.override.yaml", over), "");
    }
}
