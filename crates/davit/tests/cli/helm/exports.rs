//! `--format helm` and `--format kustomize`.

use serde_json::{Value, json};

use crate::support::{Objects, Project, each, repository};

const SHOP: &str = r#"services:
  web:
    image: web:1
    ports: ["80"]
    environment: {MODE: prod, NODE_ENV: live, DB_PASSWORD: hunter-1, URL: "pg://u:hunter-2@x/y", FROM_FILE: "${VALUE}", "odd name": 1}
    configs: [site]
    secrets: [cert]
    volumes: [files:/files]
    depends_on: {seed: {condition: service_completed_successfully}}
    labels: {davit.expose: "a.example.com, b.example.com/b"}
  my_db:
    image: db:1
    volumes: [data:/data]
    deploy: {replicas: 2, resources: {limits: {memory: 1G}}}
    labels: {davit.fillFromImage: "true", davit.kind: statefulset}
  migrate: {image: web:1, environment: {STEP: one}}
  seed: {image: web:1, depends_on: {migrate: {condition: service_completed_successfully}}}
configs: {site: {content: "{{ .Values.x }}"}}
secrets: {cert: {file: cert}}
volumes: {data: {}, files: {labels: {davit.shared: "true"}}}
"#;

fn shop(compose: &str) -> Project {
    Project::new(compose).with(".env", "VALUE=hunter-3").with("cert", b"\xff\x00hunter")
}

fn exported(arguments: &str) -> Project {
    let project = shop(SHOP);
    project.davit(&format!("convert --format helm -o chart {arguments}")).succeeds();
    project
}

fn changed(before: &Objects, after: &Objects) -> Vec<String> {
    let new = after.all.iter().filter(|(name, object)| before.all.get(*name) != Some(object));
    let is_hash = |end: &str| end.len() >= 8 && end.bytes().all(|byte| byte.is_ascii_hexdigit());
    new.map(|(name, _)| {
        name.rsplit_once('-').filter(|(_, end)| is_hash(end)).map_or(name.as_str(), |(stem, _)| stem).to_owned()
    })
    .collect()
}

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn every_mode_and_command_exports_what_it_prints() {
    for arguments in ["", "--freeze maps", "--freeze off -n shop", "--compat k8ify", "--secrets omit"] {
        shop(SHOP).assert_exports_agree(&format!("convert {arguments}"));
    }
    shop(&SHOP.replace(".example.com", ".${REF}.example.com")).assert_exports_agree("convert dev pr/1");
    let copy = |path: &str| Project::copy_of(&repository().join(path));
    copy("examples/shop").assert_exports_agree("convert prod");
    copy("crates/davit/tests/projects/every-render").assert_exports_agree("render blocks.yaml --freeze hash");
    Project::empty().assert_exports_agree("install --image davit:1 --secrets");
}

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn values_give_what_the_same_change_in_the_compose_file_gives() {
    let values = "services:
  web: {image: 'web:2', replicas: 1, environment: {MODE: 1000000, NODE_ENV: null, DB_PASSWORD: other}, hosts: [c.example.com, b.example.com]}
  my_db: {image: 'db:2', replicas: 3, resources: {limits: {memory: 2Gi}}, storage: {data: {size: 5Gi, storageClass: ssd}}}
volumes: {files: {size: 2Gi}}
configs: {site: {site: new}}";
    let edits = [
        ("web:1\n    ports", "web:2\n    ports"),
        ("MODE: prod, NODE_ENV: live, DB_PASSWORD: hunter-1", "MODE: 1000000, DB_PASSWORD: other"),
        ("a.example", "c.example"),
        ("db:1", "db:2"),
        ("replicas: 2", "replicas: 3"),
        ("1G", "2G"),
        ("data: {}", "data: {labels: {davit.size: 5Gi, davit.storageClass: ssd}}"),
        ("davit.shared:", "davit.size: 2Gi, davit.shared:"),
        ("{{ .Values.x }}", "new"),
    ];
    let edited = shop(&edits.iter().fold(SHOP.to_owned(), |text, (old, new)| text.replace(old, new)));
    for freeze in ["hash", "maps"] {
        let (actual, expected) =
            (exported(&format!("--freeze {freeze}")).templated(values), edited.convert(&format!("--freeze {freeze}")));
        assert_eq!(actual.names(), expected.names());
        expected.all.iter().for_each(|(name, object)| assert_eq!(&actual.all[name], object));
    }
}

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn a_change_of_configuration_rolls_just_its_readers_and_renames_their_jobs() {
    for freeze in ["hash", "off"] {
        let project = exported(&format!("--freeze {freeze}"));
        let (before, after) =
            (project.templated(""), project.templated("services: {migrate: {environment: {STEP: two}}}"));
        assert_eq!(changed(&before, &after), ["Deployment/web", "Job/migrate", "Job/seed", "Secret/migrate-env"]);
        for job in ["migrate", "seed"] {
            let [old, new] = [&before, &after].map(|objects| objects.job(job).trim_start_matches("Job/"));
            assert!(
                !after.run.stdout.contains(old)
                    && after.run.stdout.matches(new).count() == before.run.stdout.matches(old).count()
            );
        }
        let after = project.templated("overrides: {configmap/site: {data: {site: new}}}");
        assert_eq!(changed(&before, &after), ["ConfigMap/site", "Deployment/web"]);
    }
    let project = exported("");
    let after = project.templated("services: {my_db: {environment: {NEW: true}}}");
    assert_eq!(changed(&project.templated(""), &after), ["Secret/my-db-values", "StatefulSet/my-db"]);
    let source = json!({"secretKeyRef": {"name": after.get("Secret/my-db-values")["metadata"]["name"], "key": "NEW"}});
    assert_eq!(
        (&after.container("StatefulSet/my-db")["env"][0]["valueFrom"], after.secret("my-db-values", "NEW")),
        (&source, "true".into())
    );
}

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn hosts_can_be_added_and_dropped() {
    let hosts = |project: &Project, list: &str| project.templated(&format!("services: {{web: {{hosts: [{list}]}}}}"));
    let project = exported("");
    for (list, paths) in [("x", json!(["/"])), ("x, y, z", json!(["/", "/b", "/b"]))] {
        let spec = hosts(&project, &list.replace('y', "'y'")).get("Ingress/web")["spec"].clone();
        let wanted = json!(Vec::from_iter(list.split(", ")));
        assert_eq!((&each(&spec["rules"], "host"), &spec["tls"][0]["hosts"]), (&wanted, &wanted));
        assert_eq!(
            Value::from_iter(
                spec["rules"].as_array().unwrap().iter().map(|rule| rule["http"]["paths"][0]["path"].clone())
            ),
            paths
        );
    }
    let project = shop(&SHOP.replace("{davit.expose:", "{davit.expose.gateway: public, davit.expose:"));
    project.davit("convert --format helm -o chart").succeeds();
    let routes = hosts(&project, "x").all.into_values().filter(|object| object["kind"] == "HTTPRoute");
    assert_eq!(Vec::from_iter(routes.map(|route| route["spec"]["hostnames"].clone())), [json!(["x"])]);
}

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn overrides_reach_any_field_and_a_value_that_hits_nothing_is_refused() {
    let project = exported("");
    let objects = project.templated(
        "overrides:
  deployment/web:
    spec:
      strategy.final: {type: RollingUpdate}
      template: {spec: {enableServiceLinks: null, containers: [{name: web, ports: [{containerPort: 80, name: http}], args: [a]}, {name: side, image: s}]}}",
    );
    let pod = objects.pod("Deployment/web");
    assert_eq!((each(&pod["containers"], "image"), &pod["enableServiceLinks"]), (json!(["web:1", "s"]), &Value::Null));
    assert_eq!(
        (each(&pod["containers"][0]["ports"], "name"), &pod["containers"][0]["args"]),
        (json!(["http"]), &json!(["a"]))
    );
    assert_eq!(objects.get("Deployment/web")["spec"]["strategy"], json!({"type": "RollingUpdate"}));
    for (values, words) in [
        ("overrides: {deployment/wbe: {a: b}}", "the chart has no object \"deployment/wbe\""),
        ("secrets: {nothing: {a: b}}", "'nothing' not allowed"),
        ("secrets: {cert: {cert.pem: b}}", "'cert.pem' not allowed"),
        ("configs: {site: {site.conf: b}}", "'site.conf' not allowed"),
        ("services: {web: {resources: {limits: {memory: 1GB}}}}", "does not match pattern"),
        ("services: {my_db: {storage: {data: {size: 10}}}}", "minimum"),
        ("services: {wbe: {image: a}}", "'wbe' not allowed"),
        ("services: {migrate: {replicas: 2}}", "'replicas' not allowed"),
        ("services: {web: {replicas: many}}", "want integer"),
    ] {
        let run = project.try_template(values);
        assert!(run.status == Some(1) && run.stderr.contains(words), "{run:?}");
    }
}

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn what_git_would_commit_holds_no_secret_and_works_once_they_are_passed() {
    let project = exported("");
    let whole = project.templated("");
    let git = "git init -q chart && git -C chart add . && git -C chart grep --cached -e hunter -e aHVudGVy -e /wBodW50; \
               git -C chart grep --cached -h -e MODE: -e NODE_ENV: values.yaml; stat -c %a chart/secrets.yaml; mv chart/secrets.yaml .";
    let found = crate::support::Run::of(project.command("sh").args(["-c", git]), "").succeeds().stdout;
    assert_eq!(Vec::from_iter(found.lines().map(str::trim)), ["MODE: prod", "NODE_ENV: live", "600"]);
    let lacking = project.try_template("");
    assert!(lacking.stderr.contains("secret/web-env has no value for DB_PASSWORD"), "{lacking:?}");
    project.davit("convert --format helm -o chart --check").succeeds();
    assert_eq!(Objects::of(project.tool("helm", "template chart -f secrets.yaml").succeeds()).all, whole.all);
}

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn any_text_stays_that_text() {
    let odd = [
        "{{ fail 1 }}",
        "<no value>",
        "a\n",
        "a\n\n",
        " \n---\nb: c",
        "yes",
        "0123",
        "1e3",
        "~",
        "",
        "\u{1}\u{feff}\u{2028}é😀\t\\\"'",
        "=",
        "1:30",
        "2001-01-01",
    ];
    for texts in [&odd[..], &odd[2..3]] {
        let named = |prefix: &str| {
            Value::from_iter(texts.iter().enumerate().map(|(at, text)| (format!("{prefix}{at}"), json!(text))))
        };
        let configs = Value::from_iter(
            texts.iter().enumerate().map(|(at, _text)| (format!("c{at}"), json!({"file": format!("f{at}")}))),
        );
        let service = json!({"image": "a", "command": texts, "environment": named("V"), "labels": named("l"), "configs": Vec::from_iter(configs.as_object().unwrap().keys())});
        let mut compose = String::new();
        davit_document::to_yaml(
            &serde_json::from_value(json!({"services": {"a": service}, "configs": configs})).unwrap(),
            &mut compose,
        );
        let project = texts
            .iter()
            .enumerate()
            .fold(Project::new(&compose), |project, (at, text)| project.with(&format!("f{at}"), text));
        project.assert_exports_agree("convert");
        assert_eq!(project.templated("").container("Deployment/a")["args"], json!(texts));
    }
}

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn control_characters_come_through_helm_and_get_a_warning_for_kustomize() {
    let project = Project::new(r#"services: {a: {image: a, command: ["a\x85b", "\x7f\uffff"]}}"#);
    project.davit("convert --format helm -o chart").succeeds();
    assert_eq!(project.templated("").container("Deployment/a")["args"], json!(["a\u{85}b", "\u{7f}\u{ffff}"]));
    project.davit_json("convert --format kustomize").succeeds().message("control-character");
    assert!(project.tool("kustomize", "build manifests").stderr.contains("control characters are not allowed"));
}

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn packing_the_secrets_is_announced_and_can_be_avoided_and_a_salt_goes_with_them() {
    let (project, convert) = (shop(SHOP), "convert --salt pepper");
    let export = || project.davit_json(&format!("{convert} --format helm -o chart")).succeeds();
    assert!(export().message("chart-holds-secrets").to_string().contains("chart/secrets.yaml"));
    project.assert_exports_agree(convert);
    let (whole, rotated) =
        (project.templated("").all, project.templated("services: {migrate: {environment: {STEP: two}}}"));
    let expected =
        Objects::of(shop(&SHOP.replace("STEP: one", "STEP: two")).davit(&format!("{convert} -o -")).succeeds());
    assert!(expected.names().iter().all(|name| !name.starts_with("Secret/") || rotated.all.contains_key(*name)));

    project.write("chart/.helmignore", "secrets.yaml\n");
    assert!(!export().codes("note").contains(&"chart-holds-secrets".into()));
    project.tool("helm", "package chart").succeeds();
    let packed =
        crate::support::Run::of(project.command("tar").args(["-xzOf", "shop-0.1.0.tgz"]), "").succeeds().stdout;
    assert!(packed.contains("objects.yaml") && !packed.contains("hunter") && !packed.contains("pepper"));
    assert_eq!(
        Objects::of(project.tool("helm", "template shop-0.1.0.tgz -f chart/secrets.yaml").succeeds()).all,
        whole
    );
}
