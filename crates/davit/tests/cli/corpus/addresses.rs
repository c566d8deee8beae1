//! The objects for cert-manager and the Gateway API, on an API server that has their definitions. Neither controller runs.

use serde_json::json;

use crate::support::{Cluster, Namespace, Project, text};

#[test]
#[ignore = "needs the corpus; run tools/test"]
fn cert_manager_is_used_where_the_cluster_has_it_and_a_gateway_gets_the_routes_of_labels() {
    let cluster = Cluster::start();
    let namespace = Namespace::create_in(cluster.state());
    let crds = crate::support::given("DAVIT_CORPUS").join("crds");
    namespace
        .sh(&format!("kubectl create -f {} && kubectl wait --for condition=established crd --all", crds.display()));
    let authority = rcgen::generate_simple_self_signed(["acme.example".to_owned()]).unwrap().cert.pem();
    let project = Project::new(
        "name: shop
x-davit: {acme: {email: ops@example.com, server: 'https://acme.example/dir', ca: ca.crt}}
services:
  web: {image: a, ports: ['80'], labels: {davit.expose: 'a.example, b.example', davit.expose.class: public}}
  api:
    image: a
    expose: [80]
    labels: {davit.expose.gateway: public, traefik.http.routers.r.rule: 'Host(`c.example`) && Path(`/ping`)'}",
    )
    .with("ca.crt", authority);

    namespace.up(&project, "--no-wait");
    let kinds = "certificates,issuers,httproutes,deployments,roles";
    let objects = [
        "certificate/a.example-tls",
        "certificate/b.example-tls",
        "deployment/api",
        "deployment/web",
        "httproute/api",
        "issuer/davit-acme-shop",
    ];
    assert_eq!(namespace.names(kinds), objects);
    let solver = json!({"selector": {"dnsNames": ["a.example", "b.example"]}, "http01": {"ingress": {"ingressClassName": "public"}}});
    assert_eq!(namespace.get("issuer/davit-acme-shop")["spec"]["acme"]["solvers"], json!([solver]));
    assert_eq!(namespace.field("httproute/api", ".spec.rules[0].matches[0].path.type"), "Exact");
    assert_eq!(namespace.davit(&project, "diff").succeeds().stdout, "");

    let failure = json!({"status": {"conditions": [{"type": "Issuing", "status": "False", "reason": "Failed", "message": "rate limit"}]}});
    namespace.sh(&format!("kubectl patch certificate a.example-tls --subresource status --type merge -p '{failure}'"));
    let warnings = namespace.davit(&project, "ps").succeeds().messages();
    let says = |words: &str| warnings.iter().any(|own| text(&own["message"]).contains(words));
    assert!(
        says("has no ingress controller") && warnings.iter().any(|own| own["output"] == json!(["rate limit"])),
        "{warnings:?}"
    );

    namespace.davit(&project, "down").succeeds();
    assert_eq!(namespace.names(kinds), [""; 0]);
}
