//! Traefik serves what `davit.expose` asks for.

use super::project;
use crate::support::{Namespace, start_ingress};

/// `web` answers on port 80 and `admin` on 9000. Each test has a host of its own, since they share Traefik.
fn deploy(ports: &str, labels: &str) -> (Namespace, String) {
    start_ingress();
    let namespace = Namespace::create();
    let host = format!("{}.example.com", namespace.name);
    let project = project(&format!(
        "services:
  web:
    <<: *box
    command: [sh, -c, 'mkdir -p /a /b/admin; echo web >/a/index.html; echo admin >/b/admin/index.html; httpd -h /a; httpd -f -p 9000 -h /b']
    ports: {ports}
    labels: {{davit.expose: $HOST, {labels}}}"
    ));
    namespace.deploy(&project.with_variable("HOST", &host), "");
    (namespace, host)
}

fn get(namespace: &Namespace, url: &str, flags: &str) -> String {
    namespace.eventually(&format!("curl -fsS -m 10 --noproxy '*' --connect-to ::127.0.0.1: {flags} {url}"))
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn each_path_leads_to_its_port_without_tls() {
    let (namespace, host) = deploy("['8080:80', '9000']", "davit.expose.9000: $HOST/admin, davit.expose.tls: 'false'");
    assert_eq!(get(&namespace, &format!("http://{host}/"), ""), "web\n");
    assert_eq!(get(&namespace, &format!("http://{host}/admin/"), ""), "admin\n");
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn tls_uses_the_certificate_in_the_secret() {
    let (namespace, host) = deploy("['8080:80']", "");
    let scratch = tempfile::TempDir::new().unwrap();
    let folder = scratch.path().display();
    namespace.sh(&format!(
        "cd {folder} && openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={host} \
         -addext subjectAltName=DNS:{host} -keyout key -out cert && kubectl create secret tls web-tls --key key --cert cert"
    ));
    assert_eq!(get(&namespace, &format!("https://{host}/"), &format!("--cacert {folder}/cert")), "web\n");
}

/// Traefik speaks TLS to a Service's port 443, whatever its target is.
#[test]
#[ignore = "needs a node; run tools/test"]
fn plain_http_that_is_published_on_443_is_served() {
    let (namespace, host) = deploy("['443:80']", "davit.expose.tls: 'false'");
    assert_eq!(get(&namespace, &format!("http://{host}/"), ""), "web\n");
}
