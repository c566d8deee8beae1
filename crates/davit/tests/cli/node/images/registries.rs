//! Logins, certificates, and registries that misbehave.

use davit_document::shell_word;

use super::{IDLE, push, read_lock};
use crate::support::{Namespace, Project, Run, at_a_terminal, private_registry, registry, text};

/// Stands before the real registry, asks for a token, and does what the first part of a repository's name says.
const GATE: &str = r#"
import http.server, json, sys, urllib.error, urllib.request
limited = set()
class Gate(http.server.BaseHTTPRequestHandler):
    def answer(self, status, headers={}, body=b""):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)
    def do_GET(self):
        if self.path.startswith("/token"):
            return self.answer(200, {}, json.dumps({"token": "granted"}).encode())
        if self.headers["Authorization"] != "Bearer granted":
            return self.answer(401, {"WWW-Authenticate": f'Bearer realm="http://{self.headers["Host"]}/token",service="gate"'})
        _, _, mode, rest = self.path.split("/", 3)
        if mode == "closed" or (mode == "busy" and self.path not in limited and "manifests" in rest):
            limited.add(self.path)
            return self.answer(429, {"Retry-After": "1" if mode == "busy" else "3600"})
        request = urllib.request.Request(f"http://localhost:5000/v2/{rest}", headers={"Accept": self.headers["Accept"] or ""})
        real = urllib.request.urlopen(request)
        print(self.command, rest, file=sys.stderr, flush=True)
        fault, _, where = mode.partition("-")
        is_hit = where and where in rest and self.command == "GET"
        self.answer(200, {"Docker-Content-Digest": real.headers["Docker-Content-Digest"]}, real.read() + (b" " if is_hit else b""))
        while is_hit and fault == "endless":
            self.wfile.write(b" " * 65536)
    do_HEAD = do_GET
server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Gate)
print(server.server_port, flush=True)
server.serve_forever()
"#;

/// Runs a line of shell with the gate's URL in `$GATE`. The project's folder gets davit's `cache`, and the gate's `log`.
fn behind_gate(namespace: &Namespace, project: &Project, line: &str) -> Run {
    let script = format!(
        "cd {}; rm -f port; python3 -c {} >port 2>log & gate=$!; trap 'kill $gate' EXIT
         until [ -s port ]; do sleep 0.1; done; export GATE=http://127.0.0.1:$(cat port) XDG_CACHE_HOME=$PWD/cache; {line}",
        project.folder.display(),
        shell_word(GATE)
    );
    namespace.try_sh(&script, "")
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn a_lookup_shows_its_progress_and_fetches_each_digest_once() {
    let namespace = Namespace::create();
    let image = format!("{}/web:1", namespace.name);
    push(&namespace, &format!("{}/{image}", registry()), "");
    let project = Project::new(&format!("services: {{web: {{image: '{image}', user: nobody}}}}"));
    // What a terminal shows, and how many manifests and blobs are fetched.
    let lock = || {
        drop(std::fs::remove_file(project.folder.join("davit.lock")));
        let screen = behind_gate(&namespace, &project, &at_a_terminal("", "$DAVIT lock --registry-mirror $GATE/open"));
        let log = std::fs::read_to_string(project.folder.join("log")).unwrap();
        (screen.succeeds().stdout, log.lines().filter(|line| line.starts_with("GET ")).count())
    };
    let (screen, fetched) = lock();
    assert!(screen.contains(&format!("looking up {image} (1 of 1)")), "{screen}");
    let first = read_lock(&project)["images"].clone();
    assert_eq!((fetched, lock().1, read_lock(&project)["images"].clone()), (3, 0, first.clone()));

    for file in std::fs::read_dir(project.folder.join("cache/davit/images")).unwrap() {
        std::fs::write(file.unwrap().path(), "{}").unwrap();
    }
    assert_eq!((lock().1, &read_lock(&project)["images"]), (3, &first));
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn a_token_is_fetched_a_limit_is_waited_for_and_no_reply_is_trusted() {
    let namespace = Namespace::create();
    let image = format!("{}/web:1", namespace.name);
    push(&namespace, &format!("{}/{image}", registry()), "");
    let project = Project::new(&format!("services: {{web: {{image: '{image}'}}}}"));
    let lock = |mode: &str| {
        let arguments = format!("lock --update --registry-mirror $GATE/{mode}");
        drop(std::fs::remove_dir_all(project.folder.join("cache")));
        behind_gate(&namespace, &project, &namespace.locking_line(&project, &arguments))
    };
    for (mode, cause) in [
        ("closed", "limits how often"),
        ("forged-manifests", "does not match its digest"),
        ("forged-blobs", "digest"),
        ("endless-manifests", "is too large"),
        ("endless-blobs", "is too large"),
    ] {
        let run = lock(mode);
        run.refuses("lock-incomplete");
        assert!(text(&run.message("image-unknown")["message"]).contains(cause), "{mode}: {run:?}");
        assert!(!project.folder.join("davit.lock").exists());
    }
    lock("busy").succeeds();
    project.davit("lock --check").succeeds();
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn a_private_registry_takes_its_ca_and_a_login_which_is_copied_only_on_request() {
    let (namespace, host) = (Namespace::create(), private_registry());
    let image = format!("{host}/{}/web:1", namespace.name);
    let project = Project::new(&format!("services: {{web: {{image: '{image}'}}}}"))
        .with("Dockerfile", format!("FROM busybox:local\n{IDLE}\nLABEL for={}", namespace.name))
        .with("docker/config.json", "{}")
        .with_program(
            "bin/docker-credential-vault",
            r#"cat >/dev/null; echo '{"Username": "tester", "Secret": "open-sesame"}'"#,
        );
    let own = format!("export DOCKER_CONFIG={0}/docker PATH={0}/bin:$PATH;", project.folder.display());
    let davit =
        |arguments: &str| namespace.try_sh(&format!("{own} {}", namespace.locking_line(&project, arguments)), "");
    let cause = || text(&davit("lock").message("image-unknown")["message"]).to_owned();
    namespace.docker(&project.folder, &format!("build -q -t {image} .")).succeeds();

    assert!(cause().contains("certificate"), "{}", cause());
    namespace.sh(&format!("{own} install -D $CLUSTER_STATE/pki/ca.crt $DOCKER_CONFIG/certs.d/{host}/ca.crt"));
    assert!(cause().contains("wants a login"), "{}", cause());
    namespace.sh(&format!(
        "{own} echo open-sesame | docker login -u tester --password-stdin {host} && docker push -q {image}"
    ));
    davit("lock").succeeds();
    project.write("docker/config.json", format!(r#"{{"credHelpers": {{"{host}": "vault"}}}}"#));
    davit("lock --update").succeeds();

    // With a digest, the node's message is longer than a line may be.
    let refusal = davit("up -d").refuses("image-not-pulled");
    assert!(text(&refusal["output"][0]).ends_with("401 Unauthorized"), "{refusal}");
    assert_eq!(namespace.names("secrets -l !davit.dev/revision"), [""; 0]);
    let run = davit("up -d --with-registry-auth").succeeds();
    assert!(
        !run.stderr.contains("open-sesame")
            && !std::fs::read_to_string(project.folder.join("davit.lock")).unwrap().contains("sesame")
    );
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn a_login_that_reaches_the_node_late_is_waited_for() {
    let (namespace, host) = (Namespace::create(), private_registry());
    let image = format!("{host}/{}/web:1", namespace.name);
    let project =
        Project::new(&format!("services: {{web: {{image: '{image}', labels: {{davit.imagePullSecretName: late}}}}}}"))
            .with("Dockerfile", format!("FROM busybox:local\n{IDLE}\nLABEL for={}", namespace.name));
    namespace.docker(&project.folder, &format!("build -q -t {image} .")).succeeds();
    namespace.sh(&format!(
        "export DOCKER_CONFIG={}/docker; echo open-sesame | docker login -u tester --password-stdin {host} && docker push -q {image}",
        project.folder.display()
    ));
    std::thread::scope(|scope| {
        let up = scope.spawn(|| namespace.davit(&project, "up -d"));
        namespace.eventually("kubectl get pods | grep -e ErrImagePull -e ImagePullBackOff");
        namespace.sh(&format!(
            "kubectl create secret docker-registry late --from-file .dockerconfigjson={}/docker/config.json",
            project.folder.display()
        ));
        up.join().unwrap().succeeds();
    });
}
