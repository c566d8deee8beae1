//! What is read from outside the project, and `--untrusted`.

use crate::support::{Project, text};

const SECTIONS: &str =
    "secrets: {outer: {file: ../outer}, linked: {file: link}, existing: {external: true}, token: {file: .git/config}}
configs: {outer: {file: ../outer}, existing: {external: true}}
volumes: {existing: {external: true}, own: }";

fn stranger(service: &str, top: &str) -> Project {
    let project = Project::new(&format!("services: {{app: {{image: app, {service}}}}}\n{SECTIONS}\n{top}"))
        .with("../outer", "A=swordfish")
        .with("../outer.yaml", "services: {base: {image: base}}")
        .with("../context/Dockerfile", "FROM a")
        .with(".git/config", "swordfish");
    std::os::unix::fs::symlink("../outer", project.folder.join("link")).unwrap();
    project
}

#[test]
fn each_path_from_outside_is_named_and_with_untrusted_refused() {
    for (service, top, path) in [
        ("secrets: [outer]", "", "/outer`"),
        ("secrets: [linked]", "", "`link`"),
        ("configs: [outer]", "", "/outer`"),
        ("env_file: ../outer", "", "/outer`"),
        ("label_file: link", "", "`link`"),
        ("extends: {file: ../outer.yaml, service: base}", "", "/outer.yaml`"),
        ("", "include: [../outer.yaml]", "/outer.yaml`"),
    ] {
        let project = stranger(service, top);
        let note = project.davit_json("convert -o -").succeeds().message("read-outside");
        let refusal = project.davit_json("convert -o - --untrusted").refuses("untrusted");
        assert!([note, refusal].iter().all(|message| text(&message["message"]).contains(path)), "{service}{top}");
    }
    let project = stranger("", "");
    assert_eq!(
        project.davit_json("convert -o - --untrusted --env-file ../outer").succeeds().codes("note"),
        ["read-outside"]
    );
    project.davit_json("convert -o - --untrusted --env-file link").refuses("untrusted");
    std::os::unix::fs::symlink("../context", project.folder.join("manifests")).unwrap();
    project.davit_json("convert --untrusted").refuses("untrusted");
    project.with(".env", "COMPOSE_FILE=../outer.yaml").davit_json("config --untrusted").refuses("untrusted");
}

#[test]
fn only_listed_variables_are_seen() {
    let project = stranger("command: [x$TAG, 'y${CI_JOB:-}'], environment: [CI_JOB]", "")
        .with_variable("TAG", "1")
        .with_variable("CI_JOB", "swordfish");
    let output = project.davit("convert -o - --untrusted --trust variable=TAG").succeeds().stdout;
    assert!(output.contains("- x1\n") && !output.contains("swordfish") && !output.contains("kind: Secret"), "{output}");
}

#[test]
fn privileges_and_the_host_are_refused_whatever_asks_for_them() {
    let object = |body: &str| format!("x-davit: {{objects: [{{render: raw, use: {body}}}]}}");
    for (service, top, words) in [
        ("privileged: true", "".into(), "`privileged`"),
        ("cap_add: [SYS_ADMIN]", "".into(), "capability `SYS_ADMIN`"),
        ("network_mode: host", "".into(), "`hostNetwork`"),
        ("pid: host", "".into(), "`hostPID`"),
        ("security_opt: ['seccomp:unconfined']", "".into(), "unconfined"),
        ("volumes: ['/:/host'], labels: {davit.bind: host}", "".into(), "`hostPath`"),
        ("volumes: ['../context:/data']", "".into(), "outside the project"),
        ("secrets: [token]", "".into(), "`.git`"),
        ("build: ../context", "".into(), "outside the project"),
        ("build: {context: ., secrets: [outer]}", "".into(), "outside the project"),
        ("build: {context: ., ssh: [default]}", "".into(), "`ssh` in a build"),
        ("x-davit: {workload: {volumes: [{name: h, hostPath: {path: /}}]}}", "".into(), "`hostPath`"),
        ("x-davit: {ordinals: {'0': {hostPID: true}}}", "".into(), "ordinals"),
        ("", object("{apiVersion: v1, kind: Namespace, metadata: {name: a-pr}}"), "kind `Namespace`"),
        ("", object("{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: a-pr}}"), "kind `Role`"),
        (
            "",
            object("{apiVersion: v1, kind: ConfigMap, metadata: {name: a-pr, namespace: prod}}"),
            "other namespace `prod`",
        ),
    ] {
        let refusal =
            stranger(service, &top).davit_json("convert -o - --no-upload --ref pr --untrusted").refuses("untrusted");
        assert!(text(&refusal["message"]).contains(words), "{service}{top}: {refusal}");
    }
    let project = stranger("labels: {k8ify.converter: ./run}", "").with_program("run", "touch ran");
    project.davit_json("convert -o - --untrusted --compat k8ify").refuses("exec-not-allowed");
    assert!(!project.folder.join("ran").exists());
}

#[test]
fn what_reaches_into_production_needs_to_be_listed() {
    for (service, top, trust) in [
        ("labels: {davit.singleton: 'true'}", "", "singleton=app"),
        ("volumes: ['existing:/d']", "", "volume=existing"),
        ("secrets: [existing]", "", "secret=existing"),
        ("configs: [existing]", "", "config=existing"),
        ("environment: {A: '$_secretRef_:db:password'}", "", "secret=db"),
        ("labels: {davit.imagePullSecretName: login}", "", "secret=login"),
        ("labels: {davit.serviceAccountName: admin}", "", "service-account=admin"),
        ("x-davit: {workload: {automountServiceAccountToken: true}}", "", "service-account=default"),
        ("ports: [80], labels: {davit.expose: pr.example.com, davit.expose.tls: wildcard}", "", "secret=wildcard"),
        ("", "x-davit: {namespace: prod}", "namespace=prod"),
    ] {
        let (project, call) = (stranger(service, top), "convert -o - --ref pr --untrusted");
        assert!(
            project.davit_json(call).refuses("untrusted").to_string().contains(&format!("--trust {trust}")),
            "{service}{top}"
        );
        project.davit(&format!("{call} --trust {trust}")).succeeds();
    }
    // These are refused before any cluster is asked.
    for (top, trust) in [
        ("x-davit: {context: prod}", "context=prod"),
        ("x-davit: {registry: r.example.com/a}", "registry=r.example.com/a"),
        ("name: prod", "namespace=prod"),
    ] {
        for command in ["up -d", "down", "build"] {
            assert!(
                stranger("", top)
                    .davit_json(&format!("{command} --untrusted"))
                    .refuses("untrusted")
                    .to_string()
                    .contains(trust),
                "{top}"
            );
        }
    }
}

#[test]
fn an_ordinary_project_converts_as_it_does_without_the_flag() {
    for example in ["notes", "hello"] {
        let project = Project::copy_of(&crate::support::repository().join("examples").join(example));
        let convert = |flag: &str| project.davit(&format!("convert -o - --ref pr-1 {flag}")).succeeds().stdout;
        assert_eq!(convert("--untrusted"), convert(""));
    }
}
