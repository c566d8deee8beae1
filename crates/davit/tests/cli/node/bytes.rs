//! The process sees the arguments, variables and files that it saw under Compose.

use super::project;
use crate::support::Namespace;

#[test]
#[ignore = "needs a node; run tools/test"]
fn arguments_and_variables_arrive_byte_for_byte() {
    let project = project(
        r#"services:
  app:
    <<: *box
    entrypoint: [sh, -c, 'sleep inf; :', name]
    command: ['$$A', '$$(A)', '$$$$', '$$$$(A)', '$$$$$$', '${GIVEN}', '', "two\nlines", 'yes', '0755', 'é $$']
    environment: {A: '$$(B) $$$$ $$B', B: "x\ny", C: '', D: 'on'}
    healthcheck: {test: [CMD, sh, -c, 'printf %s "$$0" > /tmp/new && mv /tmp/new /tmp/probe', '$$(A)$$$$'], interval: 1s}
    post_start:
      - {command: [sh, -c, 'printf %s "$$0" > /tmp/hook', '$$(A)$$$$']}
      - {command: [sh, -c, 'printf %s "$$PWD $$E" >> hook'], working_dir: /tmp, environment: {E: "it's $$(A)"}}
  odd:
    <<: *box
    environment: {"odd name!": '$$(A)', A: b}
    command: [sleep, inf, '0']"#,
    );
    let namespace = Namespace::create();
    namespace.deploy(&project.with_variable("GIVEN", "$(A)$$"), "");
    let arguments = namespace.inside("deploy/app", "cat /proc/1/cmdline");
    let expected = ["$A", "$(A)", "$$", "$$(A)", "$$$", "$(A)$$", "", "two\nlines", "yes", "0755", "é $", ""];
    assert_eq!(arguments.split('\0').skip(4).collect::<Vec<_>>(), expected);
    let environment = namespace.inside("deploy/app", "cat /proc/1/environ");
    for variable in ["A=$(B) $$ $B", "B=x\ny", "C=", "D=on"] {
        assert!(environment.split('\0').any(|seen| seen == variable), "{variable} is not in {environment:?}");
    }
    assert_eq!(namespace.inside("deploy/app", "cat /tmp/probe"), "$(A)$$");
    assert_eq!(namespace.inside("deploy/app", "grep tmp /tmp/hook"), "$(A)$$/tmp it's $(A)\n");
    assert!(namespace.inside("deploy/odd", "cat /proc/1/environ").contains("\0odd name!=$(A)\0"));
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn files_arrive_at_their_paths_with_their_modes() {
    let binary: Vec<u8> = (0..=255).collect();
    let project = project(
        r#"services:
  app:
    <<: *box
    user: "1000:2000"
    group_add: [3000]
    working_dir: /tmp
    read_only: true
    secrets: [binary, {source: given, target: /etc/given, mode: 0400}, outside]
    configs: [{source: inline, target: /etc/app/inline.conf, mode: 0644}, blob]
    volumes: ["./run.sh:/bin/run.sh:ro", "./site:/www:ro", "./site:/copy"]
    labels: {davit.bind./copy: copy}
secrets:
  binary: {file: binary}
  given: {environment: GIVEN}
  outside: {external: true}
configs:
  inline: {content: "a: $$b \r\n"}
  blob: {file: binary}"#,
    );
    let project = project
        .with("binary", &binary)
        .with_program("run.sh", "echo ran")
        .with("site/a b/é.txt", "nested")
        .with("site/.dot", "dot");
    let namespace = Namespace::create();
    namespace.sh("kubectl create secret generic outside --from-literal outside=there");
    namespace.deploy(&project.with_variable("GIVEN", "value"), "--binds carry");
    let inside = |script: &str| namespace.inside("deploy/app", script);
    let hex: String = binary.iter().map(|byte| format!("{byte:02x}")).collect();
    for path in ["/run/secrets/binary", "/blob"] {
        assert_eq!(inside(&format!("xxd -p {path}")).replace('\n', ""), hex);
    }
    assert_eq!(
        inside("stat -c '%a %s %F' /run/secrets/binary /etc/given /etc/app/inline.conf"),
        "444 256 regular file\n400 5 regular file\n644 8 regular file\n"
    );
    assert_eq!(
        inside("cat /etc/app/inline.conf /run/secrets/outside '/www/a b/é.txt'; run.sh"),
        "a: $b \r\ntherenestedran\n"
    );
    assert_eq!(inside("echo more >> '/copy/a b/é.txt' && cat '/copy/a b/é.txt' /copy/.dot"), "nestedmore\ndot");
    assert_eq!(inside("id -u; id -G; pwd; touch x 2>&1 | grep -o Read-only"), "1000\n2000 3000\n/tmp\nRead-only\n");
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn mounts_inside_a_carried_folder_work_and_an_empty_entrypoint_is_none() {
    let project = project(
        "services:
  app:
    <<: *box
    entrypoint: ['']
    volumes: ['./conf:/conf:ro', './other:/conf/a:ro', 'uploads:/conf/uploads']
volumes: {uploads: }",
    );
    let namespace = Namespace::create();
    namespace.deploy(&project.with("conf/a", "1").with("conf/b", "2").with("other", "3"), "--binds carry");
    assert_eq!(namespace.inside("app-0", "touch /conf/uploads/x && cat /conf/a /conf/b"), "32");
}
