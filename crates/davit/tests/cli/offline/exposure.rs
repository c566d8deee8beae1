//! Ingresses, HTTPRoutes, outside ports and monitors.

use serde_json::{Value, json};

use super::workloads::app;
use crate::support::{Project, each, lines};

fn labelled(labels: &str) -> Project {
    app(&format!("ports: ['8080:80', '9000:90', '53:53/udp'], labels: {{{labels}}}"))
}

fn rule(host: &str, path: &str, service: &str, port: u16) -> Value {
    let backend = json!({"service": {"name": service, "port": {"number": port}}});
    json!({"host": host, "http": {"paths": [{"path": path, "pathType": "Prefix", "backend": backend}]}})
}

#[test]
fn an_ingress_has_a_service_of_its_own_and_leaves_the_first_alone() {
    let objects = labelled("k8ify.expose: a.example.com, davit.expose.90: 'b.example.com, a.example.com/admin'")
        .convert("--no-auto");
    assert_eq!(objects.get("Service/app"), labelled("").convert("--no-auto").get("Service/app"));
    let rules = [("a.example.com", "/", 8080), ("b.example.com", "/", 9000), ("a.example.com", "/admin", 9000)];
    let rules = rules.map(|(host, path, port)| rule(host, path, "app-ingress", port));
    let tls = json!([{"hosts": ["a.example.com", "b.example.com"], "secretName": "app-tls"}]);
    assert_eq!(objects.get("Ingress/app")["spec"], json!({"rules": rules, "tls": tls}));
    let ports =
        json!([{"name": "8080", "port": 8080, "targetPort": 80}, {"name": "9000", "port": 9000, "targetPort": 90}]);
    assert_eq!(objects.get("Service/app-ingress")["spec"]["ports"], ports);
    assert_eq!(objects.run.stderr, "");
}

#[test]
fn an_ingress_takes_a_path_a_class_and_a_choice_of_tls() {
    let spec = |labels: &str| {
        labelled(&format!("davit.expose: a.example.com, {labels}")).convert("").get("Ingress/app")["spec"].clone()
    };
    let plain = json!({"ingressClassName": "nginx", "rules": [rule("a.example.com", "/api", "app-ingress", 8080)]});
    assert_eq!(spec("davit.expose.path: /api, davit.expose.class: nginx, davit.expose.tls: 'false'"), plain);
    assert_eq!(
        spec("davit.expose.tls: wildcard")["tls"],
        json!([{"hosts": ["a.example.com"], "secretName": "wildcard"}])
    );
}

#[test]
fn a_gateway_gives_http_routes_in_place_of_the_ingress() {
    let objects = labelled(
        "davit.expose: a.example.com/x, davit.expose.9000: b.example.com, davit.expose.gateway: 'infra/public:https'",
    )
    .convert("");
    let spec = json!({
        "parentRefs": [{"name": "public", "namespace": "infra", "sectionName": "https"}],
        "hostnames": ["a.example.com"],
        "rules": [{"matches": [{"path": {"type": "PathPrefix", "value": "/x"}}], "backendRefs": [{"name": "app-ingress", "port": 8080}]}],
    });
    assert_eq!(objects.get("HTTPRoute/app")["spec"], spec);
    let kinds = objects.names().join(" ");
    assert_eq!((kinds.matches("HTTPRoute/").count(), kinds.contains("Ingress/")), (2, false));
}

#[test]
fn a_host_must_fit_a_certificate_unless_the_cluster_has_one() {
    let host = format!("{}.apps.example.com", "x".repeat(60));
    let with = |target: &str| {
        Project::new(&format!(
            "services:\n  a: {{image: a, ports: [80], labels: {{davit.expose: {host}}}}}\nx-targetCfg: {{{target}}}"
        ))
    };
    assert_eq!(lines(&with("").refused("", "bad-label")), [2]);
    assert_eq!(with("maxExposeLength: 99").convert("").get("Ingress/a")["spec"]["tls"][0]["hosts"][0], host.as_str());
    for domain in ["apps.example.com", ".apps.example.com", "'*.apps.example.com'"] {
        assert_eq!(with(&format!("appsDomain: {domain}")).convert("").get("Ingress/a")["spec"]["tls"], json!([{}]));
    }
    with("encryptedVolumeScheme: other, maxExposeLength: 99").refused("", "bad-value");
}

#[test]
fn a_preview_never_gets_the_host_of_the_main_copy() {
    for (host, git_ref, right) in [
        ("'${REF:-www}.example.com'", "pr-1", Some("pr-1.example.com")),
        ("pr1.example.com", "PR/1", Some("pr1.example.com")),
        ("shop.example.com, davit.allow: host-shared-by-refs", "pr-1", Some("shop.example.com")),
        ("shop.example.com", "pr-1", None),
        ("domain.example.com", "main", None),
    ] {
        let (project, arguments) = (labelled(&format!("davit.expose: {host}")), format!("--ref {git_ref}"));
        let Some(right) = right else {
            project.refused(&arguments, "host-shared-by-refs");
            continue;
        };
        let objects = project.convert(&arguments).all;
        assert_eq!(
            objects.values().find(|object| object["kind"] == "Ingress").unwrap()["spec"]["rules"][0]["host"],
            right
        );
    }
    let main = labelled("davit.expose: '${REF:-www}.example.com'").convert("");
    assert_eq!(main.get("Ingress/app")["spec"]["rules"][0]["host"], "www.example.com");
}

#[test]
fn plain_ports_are_grouped_by_how_they_are_opened() {
    let labels = "davit.exposePlain.53: '', davit.exposePlain.8080: 'true', davit.exposePlain.9000.type: NodePort, \
                  davit.exposePlain.9000.nodePort: 30900, davit.expose: a.example.com";
    let objects = labelled(labels).convert("");
    let balancer = &objects.get("Service/app-lb")["spec"];
    assert_eq!((&balancer["type"], &balancer["externalTrafficPolicy"]), (&json!("LoadBalancer"), &json!("Local")));
    assert_eq!(
        (each(&balancer["ports"], "port"), each(&balancer["ports"], "protocol")),
        (json!([8080, 53]), json!([null, "UDP"]))
    );
    assert_eq!(
        objects.get("Service/app-nodeport")["spec"]["ports"],
        json!([{"name": "9000", "port": 9000, "targetPort": 90, "nodePort": 30900}])
    );
    assert_eq!(objects.get("Service/app-nodeport")["spec"]["externalTrafficPolicy"], "Cluster");
    assert_eq!(objects.get("Ingress/app")["spec"]["rules"], json!([rule("a.example.com", "/", "app-lb", 8080)]));
    let inner = labelled("davit.exposePlain.8080.type: ClusterIP").convert("");
    assert_eq!(inner.get("Service/app-clusterip")["spec"]["externalTrafficPolicy"], json!(null));
    assert_eq!(labelled("davit.exposePlain.8080: 'false'").convert("").names(), ["Deployment/app", "Service/app"]);
}

#[test]
fn a_load_balancer_on_appuio_gets_a_policy_for_the_pods_port() {
    let project = Project::new(
        "services: {a: {image: a, ports: ['8080:80'], labels: {davit.exposePlain.8080: 'true'}}}
x-targetCfg: {exposePlainLoadBalancerScheme: appuio-cloudscale}",
    );
    let rule = json!({"fromEntities": ["world"], "toPorts": [{"ports": [{"port": "80", "protocol": "ANY"}]}]});
    assert_eq!(
        project.convert("").get("CiliumNetworkPolicy/a-8080-allow-from-world")["spec"]["ingress"],
        json!([rule])
    );
}

#[test]
fn a_monitor_scrapes_one_service_with_its_logins_in_a_secret() {
    let labels = "@: 'true', @.scheme: https, @.endpoint.name: 9000, @.endpoint.basicAuth: 'true', @.endpoint.basicAuth.username: u, \
                  @.endpoint.basicAuth.password: ' p ', @.endpoint.tlsConfig: 'true', @.endpoint.tlsConfig.ca: pem";
    let objects = labelled(&labels.replace('@', "davit.prometheus.serviceMonitor")).convert("");
    let spec = &objects.get("ServiceMonitor/app")["spec"];
    let selects = |object: &&Value| {
        object["kind"] == "Service"
            && spec["selector"]["matchLabels"]
                .as_object()
                .unwrap()
                .iter()
                .all(|(key, value)| object["metadata"]["labels"][key] == *value)
    };
    assert_eq!(Vec::from_iter(objects.all.values().filter(selects)), [objects.get("Service/app-metrics")]);
    assert_eq!(
        objects.get("Service/app-metrics")["spec"]["ports"],
        json!([{"name": "9000", "port": 9000, "targetPort": 90}])
    );
    let key = |key: &str| json!({"name": "app-servicemonitor-9000", "key": key});
    let endpoint = json!({"port": "9000", "interval": "30s", "path": "/actuator/metrics", "scheme": "https",
                          "basicAuth": {"username": key("username"), "password": key("password")}, "tlsConfig": {"ca": {"secret": key("ca")}}});
    assert_eq!(spec["endpoints"], json!([endpoint]));
    assert_eq!(objects.secret("app-servicemonitor-9000", "password"), " p ");
}

#[test]
fn a_label_that_cannot_work_is_an_error_at_its_line() {
    for labels in [
        "davit.expose: ''",
        "davit.expose: 'true'",
        "davit.expose: 'https://a.example.com'",
        "davit.expose.path: api",
        "davit.expose.gateway: a/b/c",
        "k8ify.exposePlain.8080: maybe",
        "k8ify.exposePlain.8080.type: nodeport",
        "k8ify.exposePlain.8080.type: ExternalName",
        "k8ify.exposePlain.8080.externalTrafficPolicy: Global",
        "k8ify.exposePlain.8080.healthCheckNodePort: 70000",
        "davit.exposePlain: 'true', davit.exposePlain.nodePort: 30001",
        "k8ify.singleton: 'on'",
        "k8ify.readiness: 'true'",
        "k8ify.liveness.periodSeconds: soon",
        "k8ify.liveness.scheme: Https",
        "k8ify.imagePullSecret: ''",
        "k8ify.imagePullSecret: my-secret",
        "'k8ify.annotations.a b': c",
        "davit.timeZone: Europe/Zurch",
        "@: 'true', @.interval: often",
        "@: 'true', @.endpoint.basicAuth: 'true', @.endpoint.basicAuth.username: u",
        "@: 'true', @.endpoint.tlsConfig: 'true'",
        "@.endpoint.tlsConfig.minVersion: TLS14",
    ] {
        let project = labelled(&labels.replace('@', "k8ify.prometheus.serviceMonitor"));
        for arguments in ["", "--compat k8ify"] {
            assert_eq!(lines(&project.refused(arguments, "bad-label")), [2], "{labels}");
        }
    }
    labelled("k8ify.liveness: /a, davit.liveness.path: /b").refused("", "label-conflict");
    labelled("k8ify.expose: a.example.com, k8ify.expose.host: b.example.com").refused("", "label-conflict");
}

#[test]
fn a_label_that_has_no_effect_gets_a_warning() {
    for (labels, code) in [
        ("k8ify.expose.1234: a.example.com", "label-ignored"),
        ("k8ify.exposePlain.1234: 'true'", "label-ignored"),
        ("k8ify.exposePlain.8080.type: NodePort, k8ify.exposePlain.8080.healthCheckNodePort: 30001", "label-ignored"),
        ("k8ify.Ingres.annotations.a: b", "label-ignored"),
        (
            "k8ify.prometheus.serviceMonitor: 'true', k8ify.prometheus.serviceMonitor.endpoint.name: web",
            "label-ignored",
        ),
        ("k8ify.share-storage: 'true'", "unknown-label"),
    ] {
        assert_eq!(labelled(labels).convert("").warnings(), [code], "{labels}");
    }
}
