//! Building, and what a build restarts.

use serde_json::{Value, json};

use super::{IDLE, running_image};
use crate::support::{Namespace, Project, real_image, registry, text};

#[test]
#[ignore = "needs a node; run tools/test"]
fn only_a_changed_build_restarts_its_services() {
    let namespace = Namespace::create();
    let (base, prefix) = (real_image("busybox"), format!("{}/{}", registry(), namespace.name));
    let project = Project::new(&format!(
        "services:
  migrate: {{build: ., command: ['true']}}
  web: {{build: ., volumes: ['data:/data'], depends_on: {{migrate: {{condition: service_completed_successfully}}}}}}
  other: {{image: '{prefix}/named:1', build: {{context: empty, dockerfile_inline: '{}'}}}}
  copy: {{image: '{prefix}/named:1', pull_policy: never}}
  plain: {{image: '{base}', command: [sh, -c, 'trap exit TERM; sleep inf & wait']}}
volumes: {{data: }}",
        format_args!("FROM busybox:local\n\n    {IDLE}")
    ))
    .with(
        "Dockerfile",
        format!("FROM busybox:local\nRUN echo app:x:1500:1600::/:/bin/sh >>/etc/passwd\nUSER app\nCOPY . /app\n{IDLE}"),
    )
    .with("empty/.keep", "")
    .with("page", "one");
    let davit = |arguments: &str| namespace.locking(&project, &format!("{arguments} --registry {prefix}"));
    let state =
        || (namespace.names("jobs"), namespace.field("statefulsets,deployments", ".items[*].metadata.generation"));

    let refused = namespace.locking(&project, "up -d");
    refused.refuses("no-registry");
    assert!(!refused.stderr.contains("Building") && namespace.names("all,secrets").is_empty(), "{refused:?}");
    davit("up -d --no-build web").refuses("build-failed");

    davit("up -d").succeeds();
    assert_eq!(namespace.sh("kubectl exec web-0 -- sh -c 'touch /data/x && cat /app/page'"), "one");
    assert!(running_image(&namespace, "deploy/copy").starts_with(&format!("{prefix}/named:davit-")));
    let first = state();
    assert!(davit("up -d").succeeds().stderr.contains("Building copy, migrate, other, web"));
    assert_eq!((state(), davit("diff").succeeds().stdout), (first.clone(), String::new()));

    project.write("page", "two");
    davit("up -d --no-build").succeeds();
    assert_eq!(state(), first);
    davit("up -d").succeeds();
    let second = state();
    assert_eq!((second.0.len(), first.1.as_str(), second.1.as_str()), (2, "1 1 1 1", "2 1 1 1"));
    assert_eq!(namespace.sh("kubectl exec web-0 -- cat /app/page"), "two");

    let given = running_image(&namespace, "statefulset/web");
    davit(&format!("up -d --image other={given}")).succeeds();
    assert_eq!(running_image(&namespace, "deploy/other"), given);
    let second = state();

    project.write("Dockerfile", "FROM busybox:local\nRUN echo no compiler && false");
    project.write("compose.override.yaml", "services: {plain: {environment: {A: b}}}");
    assert!(davit("up -d").refuses("build-failed")["output"].to_string().contains("no compiler"));
    assert_eq!(state(), second);
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn the_keys_of_build_reach_the_builder() {
    let namespace = Namespace::create();
    let image = format!("{}/{}/keys:1", registry(), namespace.name);
    let project = Project::new(&format!(
        "services:
  base: {{build: {{context: base}}}}
  app:
    image: {image}
    build:
      context: app
      dockerfile: Own.Dockerfile
      target: wanted
      args: {{WORD: '$${{HOME}} %{{x}} a,\"b\"', FROM_SHELL: , UNSET: }}
      labels: {{team: a}}
      secrets: [file, {{source: variable, target: renamed}}]
      ssh: [deploy=./key]
      cache_from: ['{image}']
secrets: {{file: {{file: secret.txt}}, variable: {{environment: GIVEN}}}}"
    ))
    .with(".env", "FROM_SHELL=shell\nGIVEN=given")
    .with("secret.txt", "filed")
    .with("more/text", "more")
    .with("base/Dockerfile", "FROM busybox:local\nRUN echo base >/report")
    .with(
        "app/Own.Dockerfile",
        r#"FROM busybox:local AS wanted
ARG WORD FROM_SHELL UNSET=default
RUN --mount=type=secret,id=file --mount=type=secret,id=renamed --mount=type=ssh,id=deploy,required \
    echo "$WORD $FROM_SHELL $UNSET $(cat /run/secrets/file /run/secrets/renamed) $(test -S $SSH_AUTH_SOCK && echo agent)" >>/report
FROM wanted
RUN false"#,
    );
    namespace.docker(&project.folder, "version").succeeds();
    namespace.sh(&format!("openssl genrsa -traditional -out {}/key 2048", project.folder.display()));
    let printed = namespace.locking(&project, "build app --push").succeeds().stdout;
    let built = printed.trim().strip_prefix("app=").unwrap();
    let report =
        namespace.docker(&project.folder, &format!("run --rm --label a {built} cat /report")).succeeds().stdout;
    assert_eq!(report, "${HOME} %{x} a,\"b\" shell default filedgiven agent\n");
    namespace.locking(&project, "build base --push").refuses("no-registry");

    // The test's engine is too old for named contexts, so there buildx only says what it has understood.
    let contexts = "services: {app: {build: {additional_contexts: {more: ./more, parent: 'service:base'}}}}";
    let docker = namespace.sh("command -v docker");
    let printing =
        format!("[ $2 != bake ] || {{ {0} \"$@\" --print >plan.json; exit 1; }}; exec {0} \"$@\"", docker.trim());
    let project = project.with("compose.override.yaml", contexts).with_program("bin/docker", &printing);
    let line = namespace.locking_line(&project, "build app");
    namespace.try_sh(&format!("PATH={}/bin:$PATH {line}", project.folder.display()), "").refuses("build-failed");
    let plan: Value = serde_json::from_slice(&std::fs::read(project.folder.join("plan.json")).unwrap()).unwrap();
    let targets = &plan["target"];
    assert_eq!(
        (&targets["app"]["contexts"]["parent"], &targets["base"]["output"][0]["type"]),
        (&json!("target:base"), &json!("cacheonly"))
    );
    assert!(text(&targets["app"]["contexts"]["more"]).ends_with("more"), "{plan}");
}
