//! Real nginx in front of a service, which it looks up once, as it starts; and releases under load.

use super::project;
use crate::support::{Namespace, Project, real_image, start_ingress};

/// With its retries off, nginx hides no failed request.
const SITE: &str = "upstream app { server web:8000 max_fails=0; }
server { listen 80; location / { proxy_pass http://app; proxy_next_upstream off; proxy_connect_timeout 2s; } }";

/// Asks each server at least 1,000 times, and for as long as its mark is there. It prints how often each gave which answer.
pub(super) const VISIT: &str = "import collections, os, sys, threading, time, urllib.request
answers = collections.Counter()
def visit(server):
    count = 0
    while count < 1000 or os.path.exists('/tmp/visiting'):
        try:
            request = urllib.request.Request(f'http://{server}/', headers={'Host': sys.argv[1]})
            answers[server, urllib.request.urlopen(request, timeout=20).read().decode()] += 1
        except OSError as error:
            answers[server, str(error)] += 1
        count += 1
        time.sleep(0.01)
open('/tmp/visiting', 'w').close()
threads = [threading.Thread(target=visit, args=[server]) for server in sys.argv[2:]]
for step in ['start', 'join']:
    [getattr(thread, step)() for thread in threads]
for (server, answer), count in answers.items():
    print(count, server, answer)
";
/// Where Traefik listens.
const INGRESS: &str = "10.244.0.1";

/// Answers with its release. On SIGTERM it finishes the requests that it has accepted, as servers do.
const APPLICATION: &str = "import os
def application(_, respond):
    respond('200 OK', [])
    return [f'release {os.environ[\"RELEASE\"]}'.encode()]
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
fn a_good_a_crashing_and_a_mistyped_release_drop_no_request() {
    let (python, namespace) = (real_image("python"), Namespace::create());
    start_ingress();
    let host = format!("{}.example", namespace.name);
    let project = behind_nginx(&format!(
        "  api: &app
    image: ${{IMAGE:-{python}}}
    command: [gunicorn, --preload, --bind, ':8000', --chdir, /app, '${{MODULE:-shop}}:application']
    volumes: ['./shop.py:/app/shop.py:ro']
    environment: [RELEASE]
    ports: ['8000']
  web:
    <<: *app
    labels: {{davit.expose: {host}, davit.expose.tls: 'false'}}
  visitor:
    <<: *box
    image: {python}
    command: [python, -c, \"import time; time.sleep(9999)\"]
    depends_on: [api]
    volumes: ['./visit.py:/visit.py:ro']"
    ));
    let project = project.with("shop.py", APPLICATION).with("visit.py", VISIT);
    let release = |variables: &str| {
        project.write(".env", variables);
        namespace.locking(&project, "up -d")
    };
    release("RELEASE=1").succeeds();
    namespace.eventually(&format!(
        "kubectl exec deploy/visitor -- curl -fsS -m 5 -H 'Host: {host}' http://{INGRESS}/ http://proxy/ http://api:8000/"
    ));
    for (variables, failure) in [
        ("RELEASE=2", None),
        ("RELEASE=3\nMODULE=broken", Some("crash-loop")),
        ("RELEASE=4\nIMAGE=python:mistyped", Some("image-not-pulled")),
    ] {
        let answers = std::thread::scope(|scope| {
            let visits = scope.spawn(|| {
                namespace
                    .inside("deploy/visitor", &format!("timeout 400 python /visit.py {host} proxy {INGRESS} api:8000"))
            });
            namespace.eventually("kubectl exec deploy/visitor -- test -e /tmp/visiting");
            let run = release(variables);
            // Until the pod that has served is gone, if it is to go.
            namespace.eventually("[ $(kubectl get pods -l 'app.kubernetes.io/name in (api, web)' --no-headers | grep -c -e 1/1 -e Terminating) = 2 ]");
            namespace.inside("deploy/visitor", "rm /tmp/visiting");
            match failure {
                Some(code) => drop(run.message(code)),
                None => drop(run.succeeds()),
            }
            visits.join().unwrap()
        });
        println!("{variables:?}: {answers}");
        let wrong = answers.lines().filter(|line| !line.ends_with("release 1") && !line.ends_with("release 2"));
        assert_eq!(Vec::from_iter(wrong), [""; 0], "{variables}");
        assert_eq!(answers.matches("release 2").count(), 3, "{answers}");
    }
    assert!(std::fs::read_to_string(project.folder.join("davit.lock")).unwrap().contains("- web"));
}
