//! Real nginx in front of a service, which it looks up once, as it starts.

use std::collections::BTreeSet;

use super::project;
use crate::support::{Namespace, Project, real_image};

/// With its retries off, nginx hides no failed request.
const SITE: &str = "upstream app { server web:8000 max_fails=0; }
server { listen 80; location / { proxy_pass http://app; proxy_next_upstream off; proxy_connect_timeout 2s; } }";

/// Prints a line for each request, until it is told to stop.
const VISIT: &str =
    "until [ -e /tmp/stop ]; do curl -fsS -m 20 http://proxy/ 2>&1; sleep 0.02; done; echo stopped; sleep inf";

/// Answers with its release and its pod. On SIGTERM it finishes the requests that it has accepted, as servers do.
const APPLICATION: &str = "import os, socket
def application(_, respond):
    respond('200 OK', [])
    return [f'release {os.environ[\"RELEASE\"]} {socket.gethostname()}\\n'.encode()]
";

fn behind_nginx(services: &str) -> Project {
    let compose = format!(
        "services:
  proxy:
    image: {}
    depends_on: [web]
    configs: [{{source: site, target: /etc/nginx/conf.d/default.conf}}]
{services}
configs: {{site: {{file: site.conf}}}}",
        real_image("nginx")
    );
    project(&compose).with("site.conf", SITE)
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn nginx_starts_before_its_upstream_is_healthy() {
    let project = behind_nginx(
        "  web:
    <<: *box
    command: [sh, -c, 'echo web >/tmp/index.html; httpd -f -p 8000 -h /tmp']
    healthcheck: {test: test -f /tmp/healthy, interval: 1s}",
    );
    let namespace = Namespace::create();
    namespace.deploy(&project, "");
    // By either end nginx has read its configuration.
    let outcome = namespace.eventually(
        "kubectl logs deploy/proxy -c proxy | grep emerg || kubectl exec deploy/proxy -c proxy -- test -s /run/nginx.pid",
    );
    assert_eq!(outcome, "");
    namespace.inside("deploy/web", "touch /tmp/healthy");
    assert_eq!(namespace.inside("deploy/proxy", "curl -fsS -m 5 http://127.0.0.1/"), "web\n");
    assert_eq!(namespace.field("pods -l app.kubernetes.io/name=proxy", "..containerStatuses[*].restartCount"), "0");
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn a_start_first_release_and_a_restart_drop_no_request() {
    let python = real_image("python");
    let project = behind_nginx(&format!(
        "  web:
    image: {python}
    command: [gunicorn, --bind, ':8000', --chdir, /app, 'shop:application']
    volumes: ['./shop.py:/app/shop.py:ro']
    environment: [RELEASE]
    expose: [8000]
    healthcheck: {{test: 'curl -fsS http://127.0.0.1:8000/', interval: 2s, timeout: 20s}}
    deploy: {{replicas: 2, update_config: {{order: start-first}}}}
  visitor:
    <<: *box
    image: {python}
    command: [sh, -c, 'until [ -e /tmp/start ]; do sleep 0.2; done; {VISIT}']"
    ));
    let (project, namespace) = (project.with("shop.py", APPLICATION), Namespace::create());
    let release = |number: u32| {
        project.write(".env", format!("RELEASE={number}"));
        namespace.deploy(&project, "--binds carry");
    };
    // Until the old pods are gone, and each new one has answered the visitor.
    let settle = || {
        namespace.eventually("kubectl rollout status deploy/web --timeout 10s");
        namespace.eventually(
            "set -e; set -- $(kubectl get pods -l app.kubernetes.io/name=web -o jsonpath={.items[*].metadata.name})
             [ $# = 2 ]; for pod; do kubectl logs deploy/visitor | grep -q $pod; done",
        );
    };
    release(1);
    namespace.eventually("kubectl rollout status deploy/web --timeout 10s");
    namespace.inside("deploy/visitor", "curl -fsS -m 5 http://proxy/ && touch /tmp/start");
    settle();
    release(2);
    settle();
    namespace.sh("kubectl rollout restart deploy/web");
    settle();
    namespace.inside("deploy/visitor", "touch /tmp/stop");
    namespace.eventually("kubectl logs deploy/visitor | grep -x stopped");

    let log = namespace.sh("kubectl logs deploy/visitor");
    let (served, failed): (Vec<&str>, Vec<&str>) =
        log.lines().filter(|line| *line != "stopped").partition(|line| line.starts_with("release "));
    assert_eq!(failed, [""; 0], "beside {} that were served", served.len());
    let pods_of = |release| BTreeSet::from_iter(served.iter().filter(|line| line.starts_with(release))).len();
    assert_eq!([pods_of("release 1"), pods_of("release 2")], [2, 4]);
}
