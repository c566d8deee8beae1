//! Short syntax, retyped scalars, and the values that Compose refuses.

use super::{assert_both_refuse, assert_same_config, service_with};

#[test]
#[ignore = "needs docker-compose; run tools/test"]
fn short_syntax() {
    for keys in [
        "ports: ['8-11', '98-101:8-11/udp', '::1:80:80', ':81', '080:082', '90-95:83']",
        "ports: ['80:80', '0.0.0.0:80:80', '80:80/tcp', '80:80/udp']",
        "volumes: [a, ., '~:/a', '..:/b:ro,z', 'data:/c/:nocopy', 'c:/d', 'é:/e', './f:/a']",
        "devices: ['/a::r', '/b:/c']",
        "extra_hosts: ['a:1', 'a=1', 'b:::1', 'c=[::1]', 'd:1,2']",
        "environment: [A=1, A=2, 'B C=1', '', HOME, UNSET]",
        "build: ''",
        "mem_limit: 1.5 g, shm_size: 1KiB, stop_grace_period: 1d1.5h, pull_policy: every_2h",
    ] {
        assert_same_config(&service_with(keys), "");
    }
}

#[test]
#[ignore = "needs docker-compose; run tools/test"]
fn string_commands() {
    for command in [
        r#"a "b c" 'd e' f\ g "" a""b é"#,
        r#"a\nb "\t" '\n' \\ "\"" \&"#,
        r#"a $$(b\ c;d) `e\n|f` "(g)" #h"#,
        "a && b",
        "a; b",
        "a | b",
        "a 2>&1",
        "a x2>b",
    ] {
        assert_same_config(&service_with(&format!("command: {}", serde_json::json!(command))), "");
    }
}

#[test]
#[ignore = "needs docker-compose; run tools/test"]
fn bare_scalars_are_retyped() {
    let scalars = "0440, 1.10, 09, 1e3, 1e21, 123456789.5, 0X1F, -0o7, 1__0, ._5, +.5, -0.0, True, yes, 12:30, \
        2001-1-1, 2001-02-30, 2001-001-01, 2001-01-01 10:00:00, 2001-01-01T10:00:00+00:00, 2001-01-01t1:2:3.50-02:00, \
        '0440', '2001-01-01', !!str 2001-01-01, !!int '010', !!float 1, !other 010";
    let pairs: String =
        scalars.split(", ").enumerate().map(|(index, scalar)| format!("V{index}: {scalar}, ")).collect();
    assert_same_config(&service_with(&format!("environment: {{{pairs}}}")), "");
}

#[test]
#[ignore = "needs docker-compose; run tools/test"]
fn refused_values() {
    for (keys, complaint, code) in [
        ("imag: i", "not allowed", "unknown-key"),
        ("user: 1000", "must be a string", "wrong-type"),
        ("hostname: 2001-01-01", "time.Time", "wrong-type"),
        ("environment: {1: a}", "non-string key", "wrong-type"),
        ("logging: {options: [a=b]}", "must be a mapping", "wrong-type"),
        ("deploy: {resources: {limits: {memory: 1000}}}", "must be a string", "wrong-type"),
        ("environment: ['A =1']", "trailing space", "bad-value"),
        ("ports: ['1:3-5']", "invalid ranges", "bad-value"),
        ("ports: [{target: 80, host_ip: localhost}]", "invalid ip", "bad-value"),
        ("volumes: ['data:']", "empty section", "bad-value"),
        ("mem_limit: 1Gi", "invalid suffix", "bad-value"),
        ("command: a (b)", "invalid command line", "bad-value"),
        ("container_name: a", "pattern", "bad-value"),
        ("pull_policy: sometimes", "pattern", "bad-value"),
        ("healthcheck: {retries: -1}", "overflows", "bad-value"),
        ("extra_hosts: [':1']", "bad host name", "bad-value"),
        ("depends_on: [db, db]", "are equal", "duplicate-item"),
        ("ulimits: {nofile: {soft: 1}}", "ulimits.nofile", "missing-key"),
        ("develop: {watch: [{path: a, action: sync}]}", "target is required", "missing-key"),
        ("deploy: {resources: {reservations: {devices: [{}]}}}", "capabilities", "missing-key"),
    ] {
        assert_both_refuse(&service_with(keys), complaint, code);
    }
}

#[test]
#[ignore = "needs docker-compose; run tools/test"]
fn refused_combinations() {
    for (keys, complaint, code) in [
        ("network_mode: host, networks: [front]", "mutually exclusive", "conflicting-keys"),
        ("cpus: 1, deploy: {resources: {limits: {memory: 1g}}}", "distinct values", "conflicting-keys"),
        ("scale: 0, deploy: {replicas: 2}", "distinct values", "conflicting-keys"),
        ("tmpfs: [/a], volumes: ['data:/a']", "already mounted", "conflicting-keys"),
        ("gpus: [{count: 1, device_ids: [a]}]", "exclusive", "conflicting-keys"),
        ("platform: a, build: {platforms: [b]}", "MUST include", "conflicting-keys"),
        ("build: {additional_contexts: ['a=service:db']}", "non-buildable", "undefined-service"),
        ("links: [absent]", "undefined service", "undefined-service"),
        ("volumes: ['absent:/a']", "undefined volume", "undefined-volume"),
        ("depends_on: [app]", "cycle", "cycle"),
    ] {
        assert_both_refuse(&service_with(keys), complaint, code);
    }
}
