//! What the registries and roles of clouds do differently.

use davit_document::shell_word;
use serde_json::json;

use super::{IDLE, running_image};
use crate::support::{Namespace, Project, registry};

/// Stands before the real registry, and refuses a tag that exists, with the answer that ECR documents.
const IMMUTABLE_TAGS: &str = r#"
import http.client, http.server
tags = set()
class Gate(http.server.BaseHTTPRequestHandler):
    def relay(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        while self.headers["Transfer-Encoding"] and (size := int(self.rfile.readline(), 16)):
            body += self.rfile.read(size + 2)[:-2]
        del self.headers["Transfer-Encoding"]
        if self.command == "PUT" and "/manifests/" in self.path:
            if self.path in tags:
                self.send_response(400)
                self.end_headers()
                return self.wfile.write(b'{"errors": [{"code": "TAG_INVALID", "message": "the repository is immutable"}]}')
            tags.add(self.path)
        registry = http.client.HTTPConnection("localhost:5000")
        registry.request(self.command, self.path, body, dict(self.headers))
        answer = registry.getresponse()
        self.send_response(answer.status)
        for name, value in answer.getheaders():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(answer.read())
    do_GET = do_HEAD = do_POST = do_PATCH = do_PUT = relay
server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Gate)
print(server.server_port, flush=True)
server.serve_forever()
"#;

fn built(keys: &str) -> Project {
    Project::new(&format!("services: {{web: {{build: ., {keys}}}}}"))
        .with("Dockerfile", format!("FROM busybox:local\nCOPY page /\n{IDLE}"))
        .with("page", "one")
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn immutable_tags_stop_no_release() {
    let namespace = Namespace::create();
    // Only the first node reaches the gate.
    let project = built(&format!(
        "image: '127.0.0.1:${{PORT}}/{}/web:1', deploy: {{placement: {{constraints: [node.hostname==node]}}}}",
        namespace.name
    ));
    namespace.docker(&project.folder, "version").succeeds();
    let script = format!(
        "cd {}; python3 -c {} >port 2>log & gate=$!; trap 'kill $gate' EXIT
         until [ -s port ]; do sleep 0.1; done; export PORT=$(cat port); set -e
         for page in one one two; do echo $page >page; ({}); done",
        project.folder.display(),
        shell_word(IMMUTABLE_TAGS),
        namespace.locking_line(&project, "up -d")
    );
    namespace.try_sh(&script, "").succeeds().message("tag-not-moved");
    assert_eq!(namespace.inside("deploy/web", "cat /page"), "two\n");
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn an_editor_builds_for_amd64_and_the_image_stays_on_such_nodes() {
    let (namespace, project) = (Namespace::create(), built("init: false"));
    namespace.docker(&project.folder, "version").succeeds();
    let editor = namespace.user("editor", "--clusterrole=edit");
    let up = format!("up -d --registry {}/{} {editor}", registry(), namespace.name);
    namespace.locking(&project, &up).succeeds().message("platform-assumed");
    let selector = &namespace.get("deploy/web")["spec"]["template"]["spec"]["nodeSelector"];
    assert_eq!(selector, &json!({"kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"}));
    assert!(running_image(&namespace, "deploy/web").contains("@sha256:"));
    assert_eq!(namespace.locking(&project, &up).succeeds().codes("note"), [""; 0]);
}
