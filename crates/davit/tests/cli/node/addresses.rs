//! Addresses with the real Traefik, lego and pebble. The cluster's DNS leads each name below `example.test` to Traefik.

use davit_document::shell_word;

use super::project;
use super::proxy::VISIT;
use crate::support::{Namespace, Project, Run, given, real_image, start_acme, start_ingress, text};

const CURL: &str = "curl -sS -m 10 --noproxy '*' --cacert $CLUSTER_STATE/pki/acme-root.crt";
const SERVER: &str = "https://acme.example.test:14000/dir";
/// Prints its name and the path. It keeps connections open, and ends at once when it is told to.
const ECHO: &str = "import http.server, os, signal, time
class Echo(http.server.BaseHTTPRequestHandler):
    protocol_version = 'HTTP/1.1'
    def do_GET(self):
        time.sleep(0.02)
        body = f'{os.environ[\"NAME\"]} {self.path} {self.headers[\"X-Note\"]}'.encode()
        self.wfile.write(b'HTTP/1.1 200 OK\\r\\nContent-Length: %d\\r\\n\\r\\n%s' % (len(body), body))
    do_POST = do_GET
signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
http.server.ThreadingHTTPServer(('', 8000), Echo).serve_forever()
";

fn with_dns(line: &str) -> String {
    let inner = format!("mount --bind $0 /etc/resolv.conf; rm $0; {line}");
    format!("file=$(mktemp); echo nameserver 10.244.0.1 >$file; unshare -m sh -c {} $file", shell_word(&inner))
}

fn addresses(run: &Run) -> Vec<String> {
    let events = run.stderr.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    let line =
        |event: serde_json::Value| format!("{} {}", text(&event["url"]), event["problem"].as_str().unwrap_or("works"));
    events.filter(|event| event["event"] == "address").map(line).collect()
}

fn with_authority(project: Project) -> Project {
    start_acme();
    project.with("ca.crt", std::fs::read(given("DAVIT_TEST_CLUSTER").join("pki/ca.crt")).unwrap())
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn one_up_gives_an_address_whose_certificate_lasts_and_renews() {
    let (namespace, _) = (Namespace::create(), ["lego", "curl"].map(real_image));
    namespace.sh(&format!("kubectl label namespace {} pod-security.kubernetes.io/enforce=restricted", namespace.name));
    let (editor, host) = (namespace.user("editor", "--clusterrole=edit"), format!("a.{}.example.test", namespace.name));
    let compose =
        "x-davit: {acme: {email: ops@example.test, server: '${SERVER}', ca: ca.crt, serviceAccountName: '${ACCOUNT}'}}
services:
  web:
    <<: *box
    command: [sh, -c, 'echo web >/tmp/index.html; exec httpd -f -p 8000 -h /tmp']
    user: '999'
    cap_drop: [ALL]
    security_opt: [no-new-privileges]
    expose: [8000]
    labels: {davit.expose: '${HOSTS}'}";
    let project = with_authority(project(""));
    let davit = |arguments: &str, (server, account, hosts): (&str, &str, &str)| {
        let compose = compose.replace(
            ", serviceAccountName: '${ACCOUNT}'",
            if account.is_empty() { "" } else { ", serviceAccountName: acme" },
        );
        project.write("compose.yaml", super::boxes(&compose));
        project.write(".env", format!("SERVER={server}\nHOSTS={hosts}"));
        namespace.try_sh(&with_dns(&namespace.davit_line(&project, arguments)), "")
    };
    let visit = |arguments: &str| namespace.sh(&with_dns(&format!("{CURL} {arguments}")));
    let certificate = || namespace.field(&format!("secret/{host}-tls"), ".data.tls\\.crt");
    let account_key = || {
        namespace.sh("kubectl get secrets -o jsonpath='{..accounts\\.tar}' | base64 -d | tar -xO --wildcards '*.key'")
    };

    let refusal = davit(&format!("up -d {editor}"), (SERVER, "", &host)).refuses("acme-permission");
    assert_eq!(namespace.names("deployments"), [""; 0]);
    let run = davit("up -d", (SERVER, "", &host)).succeeds();
    assert_eq!((addresses(&run), run.codes("warning")), (vec![format!("https://{host}/ works")], vec![]));
    assert_eq!(visit(&format!("https://{host}/")), "web\n");
    assert_eq!(
        visit(&format!("-d x=1 -w '%{{http_code}} %{{redirect_url}}' 'http://{host}/a%20b?c=d'")),
        format!("308 https://{host}/a%20b?c=d")
    );
    let (first, key) = (certificate(), account_key());

    // The pod takes its hosts in order, so it has passed the first one when the second has its certificate.
    davit("down -v --yes", (SERVER, "", &host)).succeeds();
    namespace.take_steps(&refusal);
    let hosts = format!("{host},b.{host},c.{}.example", namespace.name);
    let run = davit(&format!("up -d {editor}"), (SERVER, "acme", &hosts)).succeeds();
    assert_eq!(
        addresses(&run)[1..],
        [format!("https://b.{host}/ works"), format!("c.{}.example/ no DNS record", namespace.name)]
    );
    assert!(run.message("host-not-in-dns").to_string().contains(".example.  A  10.244.0.1"));
    assert_eq!((certificate(), account_key()), (first.clone(), key));

    namespace.sh(&format!("kubectl annotate secret {host}-tls --overwrite davit.dev/renew-at=0"));
    namespace.eventually(&format!("kubectl get secret {host}-tls -o yaml | grep -E 'renew-at: .[0-9]{{10}}'"));
    let second = certificate();
    assert_ne!(second, first);

    let broken = ("https://acme.example.test:1/dir", "acme", host.as_str());
    davit("up -d", broken).succeeds();
    let warning =
        namespace.eventually(&format!("{} 2>&1 | grep certificate-ends", namespace.davit_line(&project, "ps")));
    assert!(warning.contains("could not be renewed") && warning.contains("connection refused"), "{warning}");
    assert_eq!((certificate(), visit(&format!("https://{host}/"))), (second, "web\n".into()));
}

/// The answer to each request, once that to the first has these words.
fn answers(namespace: &Namespace, traefik: &str, requests: &[&str], first: &str) -> Vec<String> {
    let ask = |request: &str| {
        let request = request.replace("HOST", &format!("{}.example.test", namespace.name));
        format!("{CURL} -k --connect-to ::{traefik}: -w ' %{{http_code}} %{{redirect_url}}' {request}")
    };
    namespace.eventually(&format!("{} | grep {first}", ask(requests[0])));
    let answer = |request: &&str| {
        namespace
            .eventually(&format!("{} | tr -d '\\n' | grep -v ' 502 '", ask(request)))
            .replace("Moved Permanently", "")
    };
    requests.iter().map(answer).collect()
}

/// Runs the project under Docker while `ask` gets the address of its service `traefik`.
fn under_docker<T>(namespace: &Namespace, project: &Project, files: &str, ask: impl Fn(&str) -> T) -> T {
    let compose = |arguments: &str| {
        namespace
            .docker(&project.folder, &format!("compose -p {} {files} {arguments}", namespace.name))
            .succeeds()
            .stdout
    };
    compose("up -d --wait");
    let inspect = format!(
        "inspect -f '{{{{range .NetworkSettings.Networks}}}}{{{{.IPAddress}}}}{{{{end}}}}' {}",
        compose("ps -q traefik")
    );
    let found = ask(namespace.docker(&project.folder, &inspect).succeeds().stdout.trim());
    compose("down -v -t 0");
    found
}

fn echoing(namespace: &Namespace, services: &str) -> Project {
    let image = real_image("python");
    let compose = format!(
        "x-echo: &echo {{image: {image}, command: python /echo.py, volumes: ['./echo.py:/echo.py:ro'],
  healthcheck: {{test: 'curl -fs localhost:8000', interval: 1m, start_period: 2m, start_interval: 1s}}}}\nservices:\n{services}"
    );
    let compose =
        compose.replace("HOST", &format!("{}.example.test", namespace.name)).replace("TRAEFIK", &real_image("traefik"));
    project(
        &compose
            .replace("OWN", &format!("Label(`test`,`{}`)", namespace.name))
            .replace("MARK", &format!("test: {}", namespace.name)),
    )
    .with("echo.py", ECHO)
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn the_clusters_traefik_answers_as_one_outside_the_project_does_under_docker() {
    let namespace = Namespace::create();
    start_ingress();
    let project = echoing(
        &namespace,
        "  web:
    <<: *echo
    environment: {NAME: web}
    labels:
      MARK
      traefik.http.routers.web.rule: Host(`HOST`) || Host(`www.HOST`)
      traefik.http.routers.web.entrypoints: websecure
      traefik.http.routers.plain.rule: Host(`HOST`) || Host(`www.HOST`)
      traefik.http.routers.plain.entrypoints: web
      traefik.http.routers.plain.middlewares: secure
      traefik.http.middlewares.secure.redirectscheme.scheme: https
      traefik.http.middlewares.secure.redirectscheme.permanent: 'true'
      traefik.http.services.web.loadbalancer.server.port: '8000'
  api:
    <<: *echo
    environment: {NAME: api}
    expose: [8000]
    labels:
      MARK
      traefik.http.routers.api.rule: Host(`api.HOST`) && (PathPrefix(`/v1`) || Path(`/ping`))",
    );
    let proxy = format!(
        "services: {{traefik: {{image: {}, volumes: ['/var/run/docker.sock:/var/run/docker.sock'], command: ['--providers.docker.constraints=Label(`test`,`{}`)',
           '--entrypoints.web.address=:80', '--entrypoints.websecure.address=:443', --entrypoints.websecure.http.tls]}}}}",
        real_image("traefik"),
        namespace.name
    );
    let requests = [
        "http://api.HOST/v1/x",
        "https://www.HOST/a",
        "http://HOST/a?b",
        "http://api.HOST/ping",
        "http://api.HOST/ping/x",
        "http://api.HOST/",
    ];
    project.write("proxy.yaml", proxy);
    let ask = |traefik: &str| {
        namespace.eventually(&format!(
            "{CURL} -w %{{http_code}} -H 'Host: {}.example.test' {traefik} | grep 301",
            namespace.name
        ));
        answers(&namespace, traefik, &requests, "api")
    };
    let expected = under_docker(&namespace, &project, "-f compose.yaml -f proxy.yaml", ask);

    let run = namespace.up(&project, "");
    assert!(run.message("no-certificate")["message"].to_string().contains("`web-tls` is missing"));
    namespace.eventually(&format!("{CURL} -fk --connect-to ::127.0.0.1: https://{}.example.test", namespace.name));
    assert_eq!(ask("127.0.0.1"), expected);
    assert!(!namespace.davit(&project, "ps").stdout.contains("https://"));
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn a_traefik_of_the_project_keeps_its_middlewares_and_its_acme_and_a_release_drops_no_request() {
    let namespace = Namespace::create();
    let project = echoing(
        &namespace,
        &format!(
            "  traefik:
    image: TRAEFIK
    command: ['--providers.docker.constraints=OWN', '--entrypoints.web.address=:80', '--entrypoints.websecure.address=:443',
      --certificatesresolvers.le.acme.httpchallenge.entrypoint=web, '--certificatesresolvers.le.acme.caserver={SERVER}', --certificatesresolvers.le.acme.storage=/acme.json]
    environment: {{LEGO_CA_CERTIFICATES: /ca.crt}}
    volumes: ['/var/run/docker.sock:/var/run/docker.sock', './ca.crt:/ca.crt:ro', './acme.json:/acme.json']
    ports: ['80', '443']
    labels: {{davit.expose: HOST, davit.expose.tls: 'false'}}
  my_web:
    <<: *echo
    environment: {{NAME: 'release ${{RELEASE:-1}}'}}
    labels:
      MARK
      traefik.http.services.web.loadbalancer.server.port: '8000'
      traefik.http.routers.web.rule: Host(`HOST`)
      traefik.http.routers.secure.rule: Host(`HOST`)
      traefik.http.routers.secure.tls.certresolver: le
      traefik.http.routers.admin.rule: Host(`HOST`) && PathPrefix(`/admin`)
      traefik.http.routers.admin.middlewares: guard@docker
      traefik.http.middlewares.guard.chain.middlewares: auth, strip,note
      traefik.http.middlewares.auth.basicauth.users: 'ann:{{SHA}}qUqP5cyxm6YcTAhz05Hph5gvu9M=,bob:x'
      traefik.http.middlewares.strip.stripprefix.prefixes: /admin,/other
      traefik.http.middlewares.note.headers.customrequestheaders.X-Note: '{{{{ env \"HOME\" }}}}, a: b #c'
  visitor: {{<<: *echo, command: sleep inf, init: true, healthcheck: {{disable: true}}, volumes: ['./visit.py:/visit.py:ro']}}"
        ),
    );
    let project = with_authority(project)
        .with("acme.json", "")
        .with("visit.py", VISIT.replace("headers=", "method='POST', headers="));
    let requests = [
        "http://HOST/",
        "http://HOST/admin/x",
        "-u ann:test http://HOST/admin/x",
        "http://other.HOST/",
        "https://HOST/",
    ];
    let expected = under_docker(&namespace, &project, "", |traefik| answers(&namespace, traefik, &requests, "release"));
    assert!(expected[1].contains("401") && expected[2].contains("/x {{ env"), "{expected:?}");

    namespace.up(&project, "");
    let host = format!("{}.example.test", namespace.name);
    let pod = namespace.field("pods -l app.kubernetes.io/name=traefik", ".items[0].status.podIP");
    assert_eq!(answers(&namespace, &pod, &requests, "release"), expected);
    namespace.eventually(&format!("{CURL} -f --connect-to ::{pod}: https://{host}/"));

    let answers = std::thread::scope(|scope| {
        let visits =
            scope.spawn(|| namespace.inside("deploy/visitor", &format!("timeout 400 python /visit.py {host} traefik")));
        namespace.eventually("kubectl exec deploy/visitor -- test -e /tmp/visiting");
        project.write(".env", "RELEASE=2");
        namespace.up(&project, "");
        namespace.eventually("[ $(kubectl get pods -l app.kubernetes.io/name=my-web --no-headers | wc -l) = 1 ]");
        namespace.inside("deploy/visitor", "rm /tmp/visiting");
        visits.join().unwrap()
    });
    println!("{answers}");
    assert!(answers.lines().all(|line| line.contains(" release ")) && answers.contains("release 2"), "{answers}");
}
