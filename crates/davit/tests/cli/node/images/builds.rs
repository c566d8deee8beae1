//! Building, and what a build restarts.

use serde_json::{Value, json};

use super::{IDLE, push, running_image};
use crate::support::{Namespace, Project, given, real_image, registry, text};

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

#[test]
#[ignore = "needs a node; run tools/test"]
fn podman_builds_where_there_is_no_docker() {
    let (namespace, podman) = (Namespace::create(), given("DAVIT_TEST_PODMAN"));
    // podman's cache needs the history that Docker writes into an image.
    let base = format!("{}/{}/base:1", registry(), namespace.name);
    push(&namespace, &base, "");
    let project = Project::new(&format!(
        "services:
  base: {{profiles: [build], build: {{context: more, dockerfile_inline: \"FROM {base}\\nRUN echo app:x:1500:1600::/:/bin/sh >>/etc/passwd\"}}}}
  web:
    volumes: ['data:/data']
    build:
      context: web
      target: wanted
      args: {{WORD: 'a,\"b\"'}}
      secrets: [file, {{source: variable, target: renamed}}]
      ssh: [deploy=./key]
      cache_from: ['{0}/{1}/cache:1', 'type=registry,ref={0}/{1}/more:1', 'type=local,src=cache']
      additional_contexts: {{more: ./more, parent: 'service:base'}}
volumes: {{data: }}
secrets: {{file: {{file: secret.txt}}, variable: {{environment: GIVEN}}}}",
        registry(),
        namespace.name
    ))
    .with(".env", "GIVEN=given")
    .with("secret.txt", "filed")
    .with("more/text", "more")
    .with(".config/containers/policy.json", r#"{"default": [{"type": "insecureAcceptAnything"}]}"#)
    .with_program("bin/docker", "exit 127")
    .with(
        "web/Dockerfile",
        format!(
            r#"FROM parent AS wanted
ARG WORD
COPY --from=more text /
RUN --mount=type=secret,id=file --mount=type=secret,id=renamed --mount=type=ssh,id=deploy \
    echo "$WORD $(cat /run/secrets/file /run/secrets/renamed /text) $(test -S $SSH_AUTH_SOCK && echo agent)" >/report
USER app
HEALTHCHECK --interval=1s CMD true
{IDLE}
FROM wanted
RUN false"#
        ),
    );
    let (folder, podman) = (project.folder.display(), podman.display());
    project
        .write("storage.conf", format!("[storage]\ndriver='vfs'\ngraphroot='{folder}/images'\nrunroot='{folder}/run'"));
    project
        .write(".config/containers/registries.conf", format!("[[registry]]\nlocation='{}'\ninsecure=true", registry()));
    project.write(
        "containers.conf",
        format!(
            "[engine]\ncgroup_manager='cgroupfs'\nevents_logger='none'\nlock_type='file'\ntmp_dir='{folder}/tmp'
             [network]\nnetwork_config_dir='{folder}/networks'
             [containers]\nnetns='host'\noom_score_adj=0\ndefault_ulimits=['nofile=1024:1024', 'nproc=4096:4096']"
        ),
    );
    namespace.sh(&format!("openssl genrsa -traditional -out {folder}/key 2048"));
    let settings = format!(
        "export HOME={folder} PATH={folder}/bin:{podman}/bin:$PATH CONTAINERS_CONF={folder}/containers.conf \
         CONTAINERS_STORAGE_CONF={folder}/storage.conf"
    );
    let line = namespace.locking_line(&project, &format!("up -d --registry {}/{}", registry(), namespace.name));
    let up = || namespace.try_sh(&format!("{settings}; {line}"), "").succeeds();

    assert_eq!(up().states("web").last().unwrap(), "healthy");
    assert_eq!(
        namespace.sh("kubectl exec web-0 -- sh -c 'touch /data/x && cat /report'"),
        "a,\"b\" filedgivenmore agent\n"
    );
    up();
    assert_eq!(namespace.field("statefulset/web", ".metadata.generation"), "1");
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn only_a_successful_up_without_a_ref_moves_the_tag_of_image() {
    let namespace = Namespace::create();
    let compose = |volume: &str| {
        format!(
            "services: {{app: {{build: ., image: '{}/{}/app:prod', volumes: ['{volume}:/d'], healthcheck: {{test: 'true'}}}}}}
volumes: {{{volume}: }}",
            registry(),
            namespace.name
        )
    };
    let dockerfile = |release: u32| format!("FROM busybox:local\nENV RELEASE={release}\n{IDLE}");
    let project = Project::new(&compose("data")).with("Dockerfile", dockerfile(1));
    let tagged = || {
        namespace.sh(&format!(
            "curl -fsS --noproxy '*' -H 'Accept: application/vnd.docker.distribution.manifest.v2+json' {}/v2/{}/app/manifests/prod",
            registry(),
            namespace.name
        ))
    };
    namespace.docker(&project.folder, "version").succeeds();
    namespace.up(&project, "");
    let first = tagged();

    project.write("Dockerfile", dockerfile(2));
    namespace.up(&project, "--ref pr-1");
    project.write("compose.yaml", compose("renamed"));
    namespace.davit(&project, "up -d").refuses("unsafe-change");
    assert_eq!(tagged(), first);
    project.write("compose.yaml", compose("data"));
    namespace.up(&project, "");
    assert_ne!(tagged(), first);
}
