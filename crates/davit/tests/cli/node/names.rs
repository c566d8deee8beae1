//! Every service answers under the names and on the ports that it had.

use super::project;
use crate::support::Namespace;

const SERVE: &str =
    "mkdir -p /www; hostname > /www/index.html; for port in $$PORTS; do httpd -p $$port -h /www; done; sleep inf";

#[test]
#[ignore = "needs a node; run tools/test"]
fn names_aliases_and_ports_work_declared_or_not() {
    let project = project(&format!(
        "services:
  plain:
    <<: *box
    command: [sh, -c, '{SERVE}']
    environment: {{PORTS: 80 5672}}
    ports: ['8080:80']
    hostname: plain-host
    container_name: plain-box
    networks: {{default: {{aliases: [other]}}}}
  fixed:
    <<: *box
    command: [sh, -c, '{SERVE}']
    environment: {{PORTS: 53 7000 7001}}
    hostname: fixed-host
    expose: [53/udp, 53/tcp, 7000-7001]
  member:
    <<: *box
    command: [sh, -c, '{SERVE}']
    environment: {{PORTS: 80}}
    volumes: [data:/data]
    healthcheck: {{test: 'false'}}
    scale: 2
    labels: {{davit.kind: statefulset}}
  client:
    <<: *box
    links: ['plain:linked']
    extra_hosts: ['pinned:10.1.2.3']
volumes: {{data: }}"
    ));
    let namespace = Namespace::create();
    namespace.deploy(&project, "");
    for (address, host) in [
        ("plain", "plain-host"),
        ("plain:5672", "plain-host"),
        ("plain-box", "plain-host"),
        ("other", "plain-host"),
        ("linked", "plain-host"),
        ("fixed:53", "fixed-host"),
        ("fixed:7001", "fixed-host"),
        ("member-0.member-pods", "member-0"),
        ("member-1.member-pods", "member-1"),
    ] {
        assert_eq!(namespace.inside("deploy/client", &format!("timeout 5 wget -qO- http://{address}/")).trim(), host);
    }
    // busybox has no UDP server, but the kernel counts the datagrams that arrive for none.
    let datagrams = || namespace.inside("deploy/fixed", "awk '/^Udp: [0-9]/ { print $3 }' /proc/net/snmp");
    let before = datagrams();
    namespace.inside("deploy/client", "timeout 3 nslookup anything. fixed 2>&1 | grep refused");
    assert_ne!(datagrams(), before);
    namespace.inside("deploy/client", "grep '10.1.2.3.pinned' /etc/hosts");
    assert!(!namespace.inside("deploy/client", "env").contains("FIXED_"));
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn a_preview_dials_its_own_copy() {
    let project = project(&format!(
        "services:
  my_db: {{<<: *box, command: [sh, -c, '{SERVE}'], environment: {{PORTS: 80}}, volumes: [data:/data]}}
  web: {{<<: *box, environment: {{URL: 'http://my_db/'}}}}
volumes: {{data: }}"
    ));
    let namespace = Namespace::create();
    namespace.deploy(&project, "");
    namespace.deploy(&project, "dev pr-1");
    assert_eq!(namespace.inside("deploy/web", "wget -qO- $URL"), "my-db-0\n");
    assert_eq!(namespace.inside("deploy/web-pr-1", "wget -qO- $URL"), "my-db-pr-1-0\n");
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn a_health_check_may_dial_its_own_service() {
    let project = project(&format!(
        "services:
  web: {{<<: *box, command: [sh, -c, '{SERVE}'], environment: {{PORTS: 80}}, healthcheck: {{test: 'wget -qO- http://web/', interval: 1s}}}}
  beside: {{<<: *box, network_mode: 'service:web'}}"
    ));
    let namespace = Namespace::create();
    namespace.deploy(&project, "");
    namespace.eventually("kubectl rollout status deploy/web --timeout 10s");
    assert!(namespace.inside("deploy/web -c beside", "wget -qO- http://127.0.0.1/").starts_with("web-"));
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn with_auto_an_image_reaches_a_dependency_by_a_name_that_dns_cannot_have() {
    let namespace = Namespace::create();
    let project = project(
        "services:
  my_db: {<<: *box, command: [sh, -c, 'echo here >/tmp/index.html; httpd -f -p 81 -h /tmp'], ports: ['81']}
  app: {<<: *box, depends_on: [my_db]}",
    );
    assert_eq!(namespace.up(&project, "").codes("warning"), [""; 0]);
    namespace.sh("kubectl delete pods -l app.kubernetes.io/name=my-db");
    assert_eq!(namespace.inside("deploy/app", "timeout 3 wget -qO- my_db:81"), "here\n");
}
