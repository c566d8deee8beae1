//! What davit decides where the file says nothing.

use serde_json::{Value, json};

use crate::support::{Objects, Project, each, text};

#[test]
fn only_a_project_with_the_labels_of_k8ify_keeps_to_its_rules() {
    let project = |labels: &str| {
        Project::new(&format!("services: {{db: {{image: db, volumes: ['./pg:/pg', /anon], labels: {{{labels}}}}}}}"))
    };
    let claims =
        |objects: Objects| objects.get("StatefulSet/db")["spec"]["volumeClaimTemplates"].as_array().unwrap().len();
    assert_eq!(claims(project("").convert("")), 2);
    let labelled = project("k8ify.singleton: 'false'");
    let objects = labelled.convert("");
    assert!(objects.run.message("k8ify-rules")["help"].to_string().contains("`--auto`"));
    assert_eq!(objects.warnings(), ["anonymous-volume", "bind-data-lost"]);
    assert_eq!(claims(labelled.convert("--auto")), 2);
}

#[test]
fn an_output_folder_by_the_rules_of_k8ify_stops_the_new_default() {
    for service in ["volumes: ['./pg:/pg']", "scale: 2, volumes: ['data:/d']"] {
        let project = Project::new(&format!("services: {{db: {{image: db, {service}}}}}\nvolumes: {{data: }}"));
        project.davit("convert --no-auto --no-network-policies").succeeds();
        let error = project.refused("", "unsafe-change").to_string();
        assert!(error.contains("`--no-auto`") && error.contains("`data-db-1`") == service.contains("scale"), "{error}");
        project.davit("convert --no-auto").succeeds();
    }
}

#[test]
fn small_content_travels_in_the_manifests_and_large_content_is_refused() {
    let project =
        Project::new("services: {web: {image: web, volumes: ['./html:/html']}}").with("html/a/index.html", "one");
    let first = project.convert("");
    assert_eq!(first.get("Secret/html-content")["data"].as_object().unwrap().len(), 1);
    project.write("html/a/index.html", "two");
    assert_eq!(project.convert("").get("StatefulSet/web"), first.get("StatefulSet/web"));
    project.write("html/film", vec![b'x'; 2 << 20]);
    let help = project.refused("", "upload-needed")["help"].to_string();
    assert!(help.contains("`davit up`") && help.contains("`--no-upload`"), "{help}");
    assert!(!project.convert("--no-upload").names().contains(&"Secret/html-content"));
}

#[test]
fn replicas_share_the_claim_of_the_first_unless_they_are_told_apart() {
    for (service, volume, is_shared) in [
        ("", "", true),
        ("", "labels: {davit.shared: 'false'}", false),
        ("labels: {davit.kind: statefulset}", "", false),
        ("labels: {davit.servicePerReplica: 'true'}", "", false),
    ] {
        let compose = format!(
            "services: {{web: {{image: a, scale: 3, volumes: ['uploads:/u'], {service}}}}}\nvolumes: {{uploads: {{{volume}}}}}"
        );
        let objects = Project::new(&compose).convert("");
        assert_eq!(objects.all.contains_key("PersistentVolumeClaim/uploads-web-0"), is_shared, "{compose}");
        assert_eq!(objects.all.contains_key("StatefulSet/web"), !is_shared);
    }
}

#[test]
fn a_service_starts_first_only_if_it_takes_requests_and_a_second_copy_does_no_harm() {
    for (keys, others, probed) in [
        ("ports: ['443', '8080:80']", "", Some(json!(80))),
        ("ports: ['80'], healthcheck: {test: ok}", "", Some(Value::Null)),
        ("ports: ['80'], volumes: ['data:/d:ro']", "", Some(json!(80))),
        ("ports: ['80'], volumes: ['data:/d'], scale: 2", "", Some(json!(80))),
        ("ports: ['80'], volumes: ['./app.ini:/app.ini']", "", Some(json!(80))),
        ("", "client: {image: a, environment: {URL: 'http://app:81'}}", Some(json!(81))),
        ("", "client: {image: a, environment: {LOGIN: 'app:1234'}}", None),
        ("healthcheck: {test: ok}", "", None),
        ("ports: ['53/udp']", "", None),
        ("ports: ['80'], deploy: {update_config: {order: stop-first}}", "", None),
        ("ports: ['80'], network_mode: host", "", None),
        ("ports: ['80'], volumes: ['./app.db:/app.db']", "", None),
        ("ports: ['5432'], volumes: ['data:/d']", "backup: {image: a, volumes: ['data:/d:ro']}", None),
    ] {
        let compose = format!("services: {{app: {{image: a, {keys}}}, {others}}}\nvolumes: {{data: }}");
        let objects = Project::new(&compose).with("app.ini", "a").with("app.db", "a").convert("");
        let spec = objects.all.get("Deployment/app").map_or(&Value::Null, |workload| &workload["spec"]);
        let starts_first = spec["strategy"]["rollingUpdate"]["maxUnavailable"] == 0;
        let port = &spec["template"]["spec"]["containers"][0]["readinessProbe"]["tcpSocket"]["port"];
        assert_eq!(spec["minReadySeconds"].is_null(), port.is_null(), "{compose}");
        assert_eq!(starts_first.then(|| port.clone()), probed, "{compose}");
    }
}

#[test]
fn a_writable_file_gets_a_volume_unless_it_is_known_to_be_only_read() {
    for (mount, has_volume) in [
        ("./file:/etc/settings.ini", true),
        ("./file:/etc/settings.ini:ro", false),
        ("./file:/etc/nginx/nginx.conf", false),
        ("./file:/docker-entrypoint-initdb.d/init.js", false),
    ] {
        let objects = Project::new(&format!("services: {{app: {{image: a, volumes: ['{mount}']}}}}"))
            .with("file", "a")
            .convert("");
        assert_eq!(
            (objects.all.contains_key("PersistentVolumeClaim/file"), objects.warnings()),
            (has_volume, vec![]),
            "{mount}"
        );
        assert_eq!(objects.container("Deployment/app")["volumeMounts"][0]["readOnly"].is_null(), has_volume);
    }
}

#[test]
fn a_policy_lists_the_services_of_its_network_and_a_ref_has_its_own() {
    let project = Project::new(
        "services:
  web: {image: a, networks: [front, back], ports: ['8080:80', '127.0.0.1:81:81']}
  db: {image: b, networks: [back]}
  tool: {image: b, networks: [back], profiles: [tools]}
  cache: {image: b, networks: [back], labels: {davit.singleton: 'true'}}
networks: {front: , back: {internal: true}}",
    );
    assert!(!project.convert("--no-network-policies").run.stdout.contains("NetworkPolicy"));
    let objects = project.convert("--ref x");
    let spec = |name: &str| &objects.get(&format!("NetworkPolicy/{name}"))["spec"];
    let names = |selector: &Value| selector["matchExpressions"][0]["values"].clone();
    let peers =
        |list: &Value| Value::from_iter(list.as_array().unwrap().iter().map(|peer| names(&peer["podSelector"])));
    let back = json!([["db-x", "tool-x", "web-x"], ["cache"], null]);
    assert_eq!(
        [names(&spec("db.back-x")["podSelector"]), names(&spec("db.back.singletons-x")["podSelector"])],
        [back[0].clone(), back[1].clone()]
    );
    for list in [
        &spec("db.back-x")["ingress"][0]["from"],
        &spec("db.back.singletons-x")["ingress"][0]["from"],
        &spec("db-x")["egress"][0]["to"],
    ] {
        assert_eq!(peers(list), back);
    }
    assert_eq!(spec("web-x")["ingress"], json!([{"ports": [{"port": 80, "protocol": "TCP"}]}]));
    assert_eq!(
        (&spec("web-x")["policyTypes"], each(&spec("db-x")["egress"][1]["ports"], "port")),
        (&json!(["Ingress"]), json!([53, 53]))
    );
}

#[test]
fn under_a_ref_no_name_leads_to_the_main_copy_and_a_subcommand_is_no_host() {
    let project = Project::new(
        "services:
  app: {image: a, command: [bundle, exec, rails, serve], depends_on: [db]}
  serve: {image: a, container_name: front}
  db: {image: a, ports: ['5432']}
  cache: {image: a, labels: {davit.singleton: 'true'}}",
    );
    let objects = project.convert("--ref x");
    let pod = objects.pod("Deployment/app-x");
    assert_eq!(objects.warnings(), [""; 0]);
    assert_eq!(
        pod["hostAliases"],
        json!([{"ip": "127.0.0.1", "hostnames": ["app"]}, {"ip": "192.0.2.1", "hostnames": ["serve", "front"]}])
    );
    let resolving = pod["initContainers"]
        .as_array()
        .unwrap()
        .iter()
        .find(|container| text(&container["name"]) == "davit-old-names");
    assert_eq!(resolving.unwrap()["args"], json!(["db-x", "db"]));
    assert!(project.convert("").pod("Deployment/app")["hostAliases"].is_null());
}

#[test]
fn a_preview_does_not_write_to_the_external_claim_of_the_main_copy() {
    let project = |mode: &str, name: &str| {
        Project::new(&format!(
            "services: {{app: {{image: a, volumes: ['old:/d{mode}']}}}}\nvolumes: {{old: {{external: true, name: '{name}'}}}}"
        ))
    };
    project("", "old").refused("--ref pr-1", "claim-shared-by-refs");
    assert_eq!(project(":ro", "old").convert("--ref pr-1").warnings(), ["claim-shared-by-refs"]);
    assert_eq!(project("", "old-${REF}").convert("--ref pr-1").warnings(), [""; 0]);
}

#[test]
fn no_message_asks_for_a_label_that_the_service_has() {
    let project = Project::new(
        "services: {app: {image: a, scale: 2, ports: ['80'], volumes: ['data:/d'], labels: {traefik.enable: 'true', davit.expose: a.example.com}}}
volumes: {data: {labels: {davit.shared: 'false'}}}",
    );
    assert_eq!(project.convert("").run.stderr, "");
}
