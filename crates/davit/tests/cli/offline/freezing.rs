//! `--freeze`.

use serde_json::{Value, json};

use crate::support::{Objects, Project, text};

const SHOP: &str = "
services:
  web: {image: a, environment: {A: '${A:-1}'}, configs: [site], secrets: [key], depends_on: {seed: {condition: service_completed_successfully}}}
  worker: {image: a, configs: [site]}
  idle: {image: a, environment: {B: b}}
  migrate: {image: a, environment: {C: '${C:-1}'}}
  seed: {image: a, depends_on: {migrate: {condition: service_completed_successfully}}}
configs: {site: {content: '${SITE:-1}'}}
secrets: {key: {file: key}}";

fn shop(variable: &str) -> Project {
    Project::new(SHOP).with("key", "k").with_variable(variable, "2")
}

/// The workloads that are new or have changed, without hashes.
fn changed(before: &Objects, after: &Objects) -> Vec<String> {
    let is_changed = |(name, object): &(&String, &Value)| {
        object["spec"]["template"].is_object() && before.all.get(*name) != Some(object)
    };
    after
        .all
        .iter()
        .filter(is_changed)
        .map(|(_, object)| text(&object["metadata"]["labels"]["app.kubernetes.io/name"]).into())
        .collect()
}

#[test]
fn a_snapshot_is_named_after_its_content_and_outlives_pruning() {
    let objects = shop("NONE").convert("");
    // The start of: printf 0:4:data4:site1:1 | sha256sum
    let site = objects.get("ConfigMap/site-49cfa5fd2a");
    assert_eq!((&site["immutable"], &site["metadata"]["labels"]["davit.dev/hash-of"]), (&json!(true), &json!("site")));
    let kept = json!({
        "argocd.argoproj.io/compare-options": "IgnoreExtraneous", "argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
        "helm.sh/resource-policy": "keep", "kustomize.toolkit.fluxcd.io/prune": "disabled",
    });
    assert_eq!(site["metadata"]["annotations"], kept);
    let name = |object: &str| &objects.get(object)["metadata"]["name"];
    let pod = objects.pod("Deployment/web");
    assert_eq!(&pod["containers"][0]["envFrom"][0]["secretRef"]["name"], name("Secret/web-env"));
    assert_eq!(
        [&pod["volumes"][0]["secret"]["secretName"], &pod["volumes"][1]["configMap"]["name"]],
        [name("Secret/key"), name("ConfigMap/site")]
    );
}

#[test]
fn only_the_workloads_whose_configuration_changed_roll() {
    for mode in ["--freeze hash", "--freeze off"] {
        let before = shop("NONE").convert(mode);
        assert_eq!(changed(&before, &shop("A").convert(mode)), ["web"]);
        assert_eq!(changed(&before, &shop("SITE").convert(mode)), ["web", "worker"]);
        let after = shop("C").convert(mode);
        assert_eq!(changed(&before, &after), ["web", "migrate", "seed"]);
        for (job, waiter) in [("migrate", after.job("seed")), ("seed", "Deployment/web")] {
            let name = &after.job(job)["Job/".len()..];
            assert_ne!(before.job(job), after.job(job));

            assert!(after.pod(waiter)["initContainers"][0].to_string().contains(&format!("\"{name}:completed\"")));
        }
    }
}

#[test]
fn the_flag_beats_the_project_and_k8ifys_names_stay() {
    let project = Project::new(&format!("{SHOP}\nx-davit: {{freeze: 'off'}}")).with("key", "k");
    assert!(project.convert("").all["ConfigMap/site"]["immutable"].is_null());
    assert!(!project.convert("--freeze hash").all.contains_key("ConfigMap/site"));
    assert!(shop("NONE").convert("--compat k8ify").all.contains_key("Secret/web-oasp-env"));
    Project::new(&format!("{SHOP}\nx-davit: {{freeze: cold}}")).with("key", "k").refused("", "bad-value");
}

#[test]
fn an_object_can_opt_out() {
    let project = |content: &str| {
        Project::new(
            "services:
  app: {image: a, environment: [A=b], volumes: ['./conf:/etc/conf:ro'], labels: {davit.freeze: 'false', davit.bind./etc/conf.freeze: 'false'}}
  other: {image: a, configs: [one]}
configs: {one: {file: conf/a, labels: {davit.freeze: 'false'}}}",
        )
        .with("conf/a", content)
    };
    let objects = project("1").convert("--binds carry");
    for name in ["Secret/app-env", "ConfigMap/app-etc-conf", "ConfigMap/one"] {
        assert!(objects.all[name]["immutable"].is_null());
    }
    assert_eq!(changed(&objects, &project("2").convert("--binds carry")), [""; 0]);
    assert_eq!(objects.warnings(), ["not-reloaded"]);
    assert_eq!(objects.run.message("not-reloaded")["service"], "other");
    let in_root = "services: {app: {image: a, configs: [one]}}\nconfigs: {one: {content: a, labels: {davit.mountFolder: 'true'}}}";
    Project::new(in_root).refused("", "label-conflict");
}

#[test]
fn maps_come_first_and_what_cannot_be_pinned_later_gets_a_snapshot() {
    let project = Project::new(
        "services: {app: {image: a, configs: [both], environment: [A=b]}, once: {image: a, configs: [both], labels: {davit.kind: job}}}
configs: {both: {file: raw}}",
    )
    .with("raw", [255, 0]);
    let objects = project.convert("--freeze maps");
    let (map, snapshot) = (objects.get("MutableMap/both"), text(&objects.get("ConfigMap/both")["metadata"]["name"]));
    assert_eq!((&map["spec"], &map["binaryData"]), (&json!({}), &json!({"both": "/wA="})));
    assert_eq!(objects.pod("Deployment/app")["volumes"][0]["configMap"]["name"], "both");
    assert_eq!(objects.pod(objects.job("once"))["volumes"][0]["configMap"]["name"], snapshot);
    let mark = &objects.get("Deployment/app")["metadata"]["annotations"]["davit.dev/uses-maps"];
    assert_eq!(text(mark), format!("configmap/{}", snapshot.replace('-', "=")));
    assert_eq!(objects.get("Secret/app-env")["immutable"], true);
    objects.run.message("operator-needed");
    project.davit("convert --freeze off").succeeds();
    assert_eq!(project.davit_json("convert --freeze maps").succeeds().codes("warning"), [""; 0]);
    assert_eq!(project.manifests().keys().next().unwrap(), "0-both-mutablemap.yaml");
}

#[test]
fn render_freezes_what_pods_read_and_keeps_a_name_that_others_need() {
    let project = Project::blocks(
        r#"objects:
- {render: secret, use: {name: tls, stringData: {a: b}}}
- {render: configmap_literal, use: {name: unread, data: {a: b}}}
- {render: configmap_literal, use: {name: cfg-0, data: {a: b}}}
- {render: configmap_literal, use: {name: cfg-0, namespace: other, data: {a: c}}}
- {render: pod, use: {name: bare, containers_dict: {c: {image: i}}, volumes_dict: {v: {projected: {sources: [secret: {name: tls}]}}}}}
- {render: raw, use: {apiVersion: a.io/v1, kind: Route, metadata: {name: r}, spec: {certificate: tls}}}
- render: statefulset
  use:
    name: web
    selector: {app: web}
    containers_dict: {app: {image: i}}
    pod_annotations: {spoditor.io/mount-volume: '{"volumes": [{"name": "v", "configMap": {"name": "cfg"}}]}'}"#,
    );
    assert!(project.render("").all.values().all(|object| object["immutable"].is_null()));
    let objects = project.render("--freeze hash");
    let frozen: Vec<&str> = objects
        .all
        .values()
        .filter(|object| object["immutable"] == true)
        .map(|object| text(&object["metadata"]["name"]))
        .collect();
    assert_eq!(Vec::from_iter(frozen.iter().map(|name| name.rsplit_once('-').unwrap().0)), ["cfg-0", "tls"]);
    assert_eq!(objects.get("Pod/bare")["spec"]["volumes"][0]["projected"]["sources"][0]["secret"]["name"], frozen[1]);
    assert!(objects.all.contains_key("Secret/tls") && objects.all.contains_key("ConfigMap/cfg-0"));
    objects.run.message("plain-copy-kept");
    project.write("out.yaml", &objects.run.stdout);
    assert_eq!(
        Objects::of(project.davit("preview out.yaml")).get("Pod/web-0")["spec"]["volumes"][0]["configMap"]["name"],
        frozen[0]
    );
}

#[test]
fn a_config_map_that_follows_a_mutable_map_comes_with_the_step_that_frees_it() {
    let project = shop("A");
    project.davit("convert --freeze maps").succeeds();
    let warning = project.davit_json("convert --freeze off").succeeds().message("map-in-the-way");
    assert_eq!(warning["steps"], json!(["kubectl delete mutablemap/site --ignore-not-found"]));
}
