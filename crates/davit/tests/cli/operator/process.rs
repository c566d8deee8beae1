//! The operator as a server: certificates, the lease, bad requests and its rights.

use serde_json::Value;

use super::{PIN, deployment, map, reading, workload};
use crate::support::{Operator, Project, documents};

const CERTIFICATE: &str = "kubectl -n davit-system get secret davit-operator-tls -o 'jsonpath={.data.tls\\.crt}'";

fn scrape(operator: &Operator, replica: usize) -> String {
    format!("curl -fsS --noproxy '*' 127.0.0.1:{}/metrics", operator.replicas[replica].probe_port)
}

/// Sends what `body` prints straight to the first replica, and returns the answer and its status.
fn post(operator: &Operator, path: &str, body: &str) -> String {
    let (trusted, port) = ("$CLUSTER_STATE/trusted.crt", operator.replicas[0].port);
    operator.namespace.sh(&format!(
        "{CERTIFICATE} | base64 -d >{trusted}
         {body} | curl -s --noproxy '*' --cacert {trusted} -w ' %{{http_code}}' --data-binary @- https://127.0.0.1:{port}{path} || true"
    ))
}

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn certificates_rotate_under_two_replicas_without_a_failed_request() {
    let mut operator = Operator::install("");
    operator.add_replica("--rotate-after 10");
    operator.add_replica("--rotate-after 10");
    let namespace = &operator.namespace;
    let marked = workload("Deployment", "app", "davit.dev/uses-maps: 'true'", &reading(&["foo"]));
    let mut seen = vec![namespace.sh(CERTIFICATE)];
    // By the third, the first is no longer trusted.
    while seen.len() < 4 {
        namespace.dry_run(&marked).succeeds();
        seen.push(namespace.sh(CERTIFICATE));
        seen.dedup();
        std::thread::sleep(std::time::Duration::from_millis(300));
    }
    namespace.sh("kubectl -n davit-system delete secret davit-operator-tls");
    namespace.eventually(CERTIFICATE);
    namespace.eventually(&format!("echo \"{marked}\" | kubectl apply -f -"));
}

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn one_replica_leads_and_another_takes_over_after_a_stop_or_a_kill() {
    let mut operator = Operator::start("");
    operator.namespace.eventually(&format!("{} | grep 'davit_leader 1'", scrape(&operator, 0)));
    operator.add_replica("");
    assert!(operator.namespace.sh(&scrape(&operator, 1)).contains("davit_leader 0"));
    assert_eq!(operator.stop_replica(0), Some(0));
    operator.namespace.apply(&map("foo", "1"));
    operator.namespace.await_field("mm/foo", ".status.snapshot", "foo-00001");
    operator.add_replica("");
    operator.kill_replica(0);
    operator.namespace.apply(&map("foo", "2"));
    operator.namespace.await_field("mm/foo", ".status.snapshot", "foo-00002");
    let metrics = operator.namespace.sh(&scrape(&operator, 0));
    assert!(
        metrics.contains("davit_snapshots_made_total 1") && metrics.contains("davit_admission_seconds_bucket"),
        "{metrics}"
    );
    let lines: Vec<Value> = operator.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.iter().any(|line| line["message"] == "stopped" && line["is_clean"] == true));
    // An API server that has just started may turn the first requests away, and a busy one a watch.
    let first_lead = lines.iter().position(|line| line["is_leader"] == true).unwrap();
    let is_trouble = |line: &&Value| line["level"] != "INFO" && line["message"] != "a watch was interrupted";
    assert_eq!(Vec::from_iter(lines[first_lead..].iter().filter(is_trouble)), [""; 0]);
}

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn a_bad_request_gets_an_error_and_the_server_carries_on() {
    let operator = Operator::start("");
    let malformed = "this is not an AdmissionReview with an object\n 400";
    for body in ["echo '{'", "echo '{\"request\": {\"uid\": 1, \"object\": []}}'", "yes [ | head -n 99999"] {
        assert_eq!(post(&operator, "/pin", body), malformed);
    }
    assert_eq!(
        post(&operator, "/pin", "head -c 9000000 /dev/zero"),
        "the request is over the limit of 8 MiB or of 100000 values\n 413"
    );
    for path in ["/pin", "/preserve", "/ordinals/statefulset", "/ordinals/pod"] {
        let answer = post(&operator, path, "echo '{\"request\": {\"uid\": \"u\", \"object\": {\"spec\": 1}}}'");
        assert!(answer.contains("\"uid\":\"u\"") && answer.ends_with(" 200"), "{answer}");
    }
    operator.namespace.apply(&(map("foo", "1") + &deployment("app", "foo")));
    assert_eq!(operator.namespace.field("deploy/app", PIN), "foo-00001");
}

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn the_installation_has_few_rights_and_meets_the_restricted_level() {
    let operator = Operator::install("");
    let namespace = &operator.namespace;
    let may = |what: &str| {
        namespace
            .try_sh(&format!("kubectl auth can-i --as system:serviceaccount:davit-system:davit-operator {what}"), "")
            .stdout
    };
    assert_eq!(may("patch deployments"), "yes\n");
    for what in [
        "get secrets",
        "list secrets -n davit-system",
        "create pods",
        "delete pods",
        "patch jobs",
        "update mutablemaps",
    ] {
        assert_eq!(may(what), "no\n", "{what}");
    }
    namespace.sh("kubectl delete mutatingwebhookconfiguration davit-operator");
    let install = "$DAVIT install --image example.com/davit:1 | kubectl apply --validate=strict -f -";
    assert_eq!(namespace.try_sh(install, "").succeeds().stderr, "");
    // The namespace enforces that level, so no other pod would be made.
    namespace.await_field("pods -n davit-system", ".items[*].spec.containers[0].args", "[\"operator\"] [\"operator\"]");
    namespace.sh(install);
    assert_eq!(namespace.field("deploy/davit-operator -n davit-system", ".metadata.generation"), "1");

    let objects = documents(&Project::empty().davit("install --image davit:1 --cert-manager").succeeds().stdout);
    let of_kind = |kind: &str| objects.iter().find(|object| object["kind"] == kind).unwrap();
    assert_eq!(of_kind("Certificate")["spec"]["secretName"], "davit-operator-tls");
    let injection =
        &of_kind("MutatingWebhookConfiguration")["metadata"]["annotations"]["cert-manager.io/inject-ca-from"];
    assert_eq!(injection, "davit-system/davit-operator");
}

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn a_certificate_that_another_keeps_is_served_and_never_written() {
    let mut operator = Operator::install("");
    // What cert-manager does: it fills the Secret, and puts the authority into the webhooks.
    operator.namespace.sh(
        r#"set -e; cd $CLUSTER_STATE
           openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=x -addext subjectAltName=IP:127.0.0.1 -keyout own.key -out own.crt
           kubectl -n davit-system create secret tls davit-operator-tls --cert own.crt --key own.key
           kubectl get mutatingwebhookconfiguration davit-operator -o yaml |
             sed "s|^  clientConfig:|&\n    caBundle: $(base64 -w0 own.crt)|" | kubectl replace -f -"#,
    );
    let before = operator.namespace.get("secret davit-operator-tls -n davit-system");
    operator.add_replica("--cert-manager");
    assert_eq!(operator.namespace.get("secret davit-operator-tls -n davit-system"), before);
}

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn its_chart_installs_and_upgrades_from_any_namespace() {
    let operator = Operator::install("");
    let namespace = &operator.namespace;
    let helm = "helm upgrade --install davit $CLUSTER_STATE/chart";
    namespace.sh("$DAVIT install --image davit:1 | kubectl delete --ignore-not-found -f -");
    namespace.sh("$DAVIT install --image davit:1 --format helm -o $CLUSTER_STATE/chart");
    for (place, image) in [("-n davit-system --create-namespace", "davit:2"), ("", "davit:3")] {
        namespace.sh(&format!("{helm} {place} && {helm} {place} --set services.operator.image={image}"));
        assert_eq!(namespace.field("deploy/davit-operator -n davit-system", "..image"), image);
        namespace.sh(&format!("helm uninstall davit {}", place.replace("--create-namespace", "")));
        namespace.sh("kubectl get crd mutablemaps.boos.mattmoor.io");
        namespace.sh("kubectl delete crd --all && kubectl delete --ignore-not-found namespace davit-system");
    }
}
