//! Finding the cluster, the login and the namespace.

use davit_document::shell_word;
use serde_json::{Value, json};

use super::{WEB, apply, try_apply};
use crate::support::{Namespace, Project, Run};

/// A proxy that prints its port, and then each address that it is asked for. It breaks a connection after `$BYTES` of answers.
const PROXY: &str = r#"
import os, socket, threading
def pipe(source, sink):
    room = int(os.environ.get("BYTES", 1 << 40))
    while (piece := source.recv(4096)) and (room := room - len(piece)) > 0:
        sink.sendall(piece)
    sink.shutdown(socket.SHUT_RDWR)
listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
while client := listener.accept()[0]:
    address = client.recv(4096).split()[1].decode()
    print(address, flush=True)
    server = socket.create_connection(("127.0.0.1", int(address.split(":")[1])))
    client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
    for ends in ((client, server), (server, client)):
        threading.Thread(target=pipe, args=ends, daemon=True).start()
"#;

/// Stands before `kubectl proxy`, and prints its own port. The first of each request whose line matches `$REFUSED`
/// gets `$STATUS` for an answer, and is printed. A POST is carried out all the same, and is printed if it comes again.
const GATE: &str = r#"
import http.client, json, os, re, socket, sys, threading
status, seen = int(os.environ["STATUS"]), set()
refusal = json.dumps({"kind": "Status", "status": "Failure", "code": status, "reason": os.environ["REASON"], "message": "not now"})
def answer(server, client):
    while piece := server.recv(4096):
        client.sendall(piece)
def ask(client, server):
    reader = client.makefile("rb")
    while line := reader.readline():
        headers = http.client.parse_headers(reader)
        body = reader.read(int(headers.get("content-length", 0)))
        if re.match(os.environ["REFUSED"], line.decode()) and line not in seen:
            seen.add(line)
            print("refused", line.decode().strip(), flush=True)
            if line.startswith(b"POST"):
                aside = http.client.HTTPConnection("127.0.0.1", int(sys.argv[1]))
                aside.request("POST", line.split()[1].decode(), body, dict(headers))
                aside.getresponse()
            client.sendall(f"HTTP/1.1 {status} No\r\nContent-Length: {len(refusal)}\r\n\r\n{refusal}".encode())
        else:
            if line.startswith(b"POST") and line in seen:
                print("again", flush=True)
            server.sendall(line + "".join(f"{name}: {value}\r\n" for name, value in headers.items()).encode() + b"\r\n" + body)
listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
while client := listener.accept()[0]:
    server = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
    for work, ends in ((ask, (client, server)), (answer, (server, client))):
        threading.Thread(target=work, args=ends, daemon=True).start()
"#;

fn kubeconfig(namespace: &Namespace) -> Value {
    serde_json::from_str(&namespace.sh("kubectl config view --minify --flatten -o json")).unwrap()
}

/// What goes before a command, so that it gets the proxy. The first address that was asked for is printed last.
fn behind_proxy(variables: &str) -> String {
    format!(
        "log=$(mktemp); python3 -c {} >$log 2>/dev/null & proxy=$!; trap 'kill $proxy; tail -n +2 $log | head -n 1; rm $log' EXIT
         until [ -s $log ]; do sleep 0.1; done; HTTPS_PROXY=http://127.0.0.1:$(head -n 1 $log) {variables}",
        shell_word(PROXY)
    )
}

fn rename_server(config: &mut Value, host: &str) {
    let cluster = &mut config["clusters"][0]["cluster"];
    cluster["server"] = cluster["server"].as_str().unwrap().replace("127.0.0.1", host).into();
    cluster["tls-server-name"] = "kubernetes".into();
}

/// `diff`, with the test's kubeconfig as `change` leaves it.
fn connect(namespace: &Namespace, prefix: &str, change: impl FnOnce(&mut Value)) -> Run {
    let mut config = kubeconfig(namespace);
    change(&mut config);
    let project = Project::new(WEB).with("config", config.to_string());
    namespace.try_sh(&format!("{prefix} {}", namespace.davit_line(&project, "diff --kubeconfig config")), "")
}

#[test]
#[ignore = "needs an API server; run tools/test"]
fn each_kind_of_login_works_and_a_bad_one_is_named() {
    let namespace = Namespace::without_pods();
    namespace.user("editor", "--clusterrole=edit");
    let token = namespace.sh("kubectl create token editor");
    let plugin = |script: &str| json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "sh", "args": ["-c", script], "interactiveMode": "Never"}});
    let credential = json!({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": token.trim()}});
    let as_user = |user: Value| connect(&namespace, "", |config| config["users"][0]["user"] = user);
    as_user(plugin(&format!("echo '{credential}'"))).succeeds();
    as_user(json!({"auth-provider": {"name": "oidc", "config": {"id-token": token.trim()}}})).succeeds();

    as_user(json!({"token": "expired"})).refuses("login-failed");
    let broken = as_user(plugin("echo half-a-token; exit 3"));
    broken.refuses("login-failed");
    assert!(!broken.stderr.contains("half-a-token"), "{broken:?}");
}

#[test]
#[ignore = "needs an API server; run tools/test"]
fn a_missing_cluster_is_one_message() {
    let (namespace, project) = (Namespace::without_pods(), Project::new(WEB));
    let closed =
        connect(&namespace, "", |config| config["clusters"][0]["cluster"]["server"] = "https://127.0.0.1:1".into());
    assert!(
        closed.refuses("cluster-failed")["message"]
            .to_string()
            .contains("cannot reach the cluster at https://127.0.0.1:1")
    );
    let line = namespace.davit_line(&project, "diff");
    assert!(
        namespace.try_sh(&format!("KUBECONFIG=/none {line}"), "").refuses("cluster-failed")["message"]
            .to_string()
            .contains("no kubeconfig")
    );
    namespace.try_sh(&format!("KUBECONFIG=/none:$KUBECONFIG {line}"), "").succeeds();
}

#[test]
#[ignore = "needs an API server; run tools/test"]
fn a_proxy_is_used_unless_it_is_not_for_that_host() {
    let namespace = Namespace::without_pods();
    // Only the proxy knows the first name. `localhost` leads there without it.
    let asks_proxy = |host: &str, exceptions: &str| {
        let run =
            connect(&namespace, &behind_proxy(&format!("NO_PROXY={exceptions}")), |config| rename_server(config, host));
        run.succeeds().stdout.lines().any(|line| line.starts_with(&format!("{host}:")))
    };
    assert!(asks_proxy("cluster.invalid", "example.com"));
    assert!(!asks_proxy("localhost", "localhost"));
}

#[test]
#[ignore = "needs an API server; run tools/test"]
fn a_run_outlasts_connections_that_break() {
    let namespace = Namespace::without_pods();
    let mut config = kubeconfig(&namespace);
    rename_server(&mut config, "cluster.invalid");
    let services: String = (0..8).map(|number| format!("  web{number}: {{image: web}}\n")).collect();
    let project = Project::new(&format!("services:\n{services}")).with("config", config.to_string());
    let up = namespace.davit_line(&project, "up --no-wait --kubeconfig config");
    namespace.sh(&format!("export BYTES=12000; {} {up}", behind_proxy("")));
    assert_eq!(namespace.davit(&project, "diff").succeeds().stdout, "");
}

#[test]
#[ignore = "needs an API server; run tools/test"]
fn throttling_and_conflicts_are_retried_and_nothing_is_created_twice() {
    let namespace = Namespace::without_pods();
    for (image, gate) in [
        ("first", "STATUS=429 REASON=TooManyRequests REFUSED='.*/deployments'"),
        ("second", "STATUS=409 REASON=Conflict REFUSED='PATCH .*/deployments/web'"),
        ("third", "STATUS=504 REASON=Timeout REFUSED='(POST .*/configmaps|PATCH .*/deployments/web)'"),
    ] {
        let project = Project::new(&format!("services: {{web: {{image: {image}}}}}"))
            .with("config", kubeconfig(&namespace).to_string());
        let printed = namespace.sh(&format!(
            "cd {folder}; kubectl proxy --port 0 >proxy.log & proxy=$!; trap 'kill $proxy $gate' EXIT
             until [ -s proxy.log ]; do sleep 0.1; done
             {gate} python3 -c {script} $(sed 's/.*://' proxy.log) >gate.log 2>/dev/null & gate=$!
             until [ -s gate.log ]; do sleep 0.1; done
             kubectl --kubeconfig config config set-cluster gate --server http://127.0.0.1:$(head -n 1 gate.log)
             kubectl --kubeconfig config config set-context --current --cluster gate
             {up} && cat gate.log",
            folder = project.folder.display(),
            script = shell_word(GATE),
            up = namespace.davit_line(&project, "up --no-wait --kubeconfig config"),
        ));
        assert!(printed.contains("refused PATCH") && !printed.contains("again"), "{printed}");
        assert_eq!(namespace.sh("kubectl get deploy/web -o 'jsonpath={..containers[0].image}'").trim(), image);
    }
}

#[test]
#[ignore = "needs an API server; run tools/test"]
fn a_pinned_context_is_the_only_one() {
    let namespace = Namespace::without_pods();
    let pinned = format!("x-davit: {{context: test, namespace: {}}}\n{WEB}", namespace.name);
    let target = apply(&namespace, &pinned, "").messages().remove(0);
    assert_eq!((&target["context"], &target["namespace"]), (&json!("test"), &json!(namespace.name)));
    for command in ["up", "down", "rollback"] {
        namespace.davit(&Project::new(&pinned), &format!("--context own {command}")).refuses("wrong-context");
    }
    try_apply(&namespace, &pinned.replace("context: test", "context: gone"), "").refuses("cluster-failed");
}

#[test]
#[ignore = "needs an API server; run tools/test"]
fn the_projects_namespace_is_made_unless_the_application_runs_in_default() {
    let namespace = Namespace::without_pods();
    let name = format!("{}-own", namespace.name);
    let project = Project::new(&format!("name: {name}\nservices: {{{name}: {{image: web, scale: 0}}}}"));
    let davit = |arguments: &str| namespace.davit(&project, &format!("--context test {arguments}"));
    namespace.deploy(&project, "-n default");
    davit("up --no-wait").refuses("runs-elsewhere");
    namespace.sh(&format!("kubectl delete -f {}/manifests", project.folder.display()));

    assert!(davit("diff").succeeds().stdout.starts_with(&format!("+ namespace/{name}\n+ deployment/{name}\n")));
    assert_eq!(davit("down").succeeds().codes("note"), ["not-running"]);
    assert!(namespace.try_sh(&format!("kubectl get namespace {name}"), "").stderr.contains("NotFound"));
    davit("up --no-wait").succeeds();
    namespace.sh(&format!("kubectl -n {name} get deploy/{name} && kubectl delete namespace {name} --wait=false"));
}

#[test]
#[ignore = "needs an API server; run tools/test"]
fn what_the_server_lacks_forbids_or_warns_of_is_passed_on() {
    let namespace = Namespace::without_pods();
    let with_object = |object: &str| format!("{WEB}\nx-davit:\n  objects:\n    - {{render: raw, use: {object}}}");
    let missing =
        try_apply(&namespace, &with_object("{apiVersion: example.com/v1, kind: Gadget, metadata: {name: a}}"), "");
    assert_eq!(missing.refuses("kind-missing")["places"][0]["line"], 4);

    let role = with_object("{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: a}}");
    let forbidden = try_apply(&namespace, &role, &namespace.user("editor", "--clusterrole=edit")).refuses("forbidden");
    assert!(forbidden["message"].to_string().contains("roles"), "{forbidden}");
    assert_eq!(namespace.names("deployments,secrets"), [""; 0]);

    namespace.sh(&format!("kubectl label namespace {} pod-security.kubernetes.io/warn=restricted", namespace.name));
    assert!(
        apply(&namespace, WEB, "").message("server-warning")["message"]
            .to_string()
            .contains("would violate PodSecurity")
    );
}
