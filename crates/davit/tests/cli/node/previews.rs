//! A preview with the data of the main copy, and a new password for a database that is in use.

use davit_document::shell_word;

use super::up::boxes;
use crate::support::{Namespace, Project, real_image, repository_file};

#[track_caller]
fn within(namespace: &Namespace, pod: &str, script: &str) -> String {
    namespace.sh(&format!("kubectl exec {pod} -- sh -ec {}", shell_word(script)))
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn a_preview_starts_with_the_data_of_the_main_copy_which_does_not_stop() {
    let (main, own) = (Namespace::create(), Namespace::create());
    let project = Project::new(&boxes(&format!(
        "name: {}
x-davit: {{variables: {{DB_PASSWORD: {{generate: true}}}}}}
services:
  db:
    image: {}
    environment: {{POSTGRES_PASSWORD: '${{DB_PASSWORD}}'}}
    volumes: ['pg:/var/lib/postgresql/data']
    healthcheck: {{test: pg_isready -h 127.0.0.1, interval: 30s, start_period: 3m, start_interval: 1s}}
  web:
    <<: *box
    volumes: ['uploads:/uploads']
    labels: {{davit.backup.dump: cat /uploads/live.rdb, davit.backup.restore: 'tr a-z A-Z >/uploads/live.rdb'}}
volumes: {{pg: , uploads: }}",
        main.name,
        real_image("postgres")
    )));
    let editor = main.user("editor", "--clusterrole=edit");
    own.sh(&format!("kubectl create rolebinding editor --clusterrole edit --serviceaccount {}:editor", main.name));
    let up = |flags: &str| main.davit(&project, &format!("up -d {editor} {flags}"));
    up("").succeeds();
    let sql = |namespace, pod, text: &str| {
        within(namespace, pod, &format!("PGPASSWORD=$POSTGRES_PASSWORD psql -Atq -h $HOSTNAME -U postgres -c '{text}'"))
    };
    sql(&main, "db-0", "create table orders as select generate_series(1, 50000) as id");
    within(
        &main,
        "web-0",
        "cd /uploads; mkdir -m 750 photos; echo cat >photos/a; chown -R 7:8 photos; echo dumped >live.rdb; (while sleep 0.2; do touch live.rdb; done) >/dev/null 2>&1 &",
    );
    let pods = || main.field("pods db-0 web-0", ".items[*].status.containerStatuses[*].containerID");
    let before = pods();

    up("--data-from main").refuses("not-a-preview");
    up("--ref pr-1 --data-from main --untrusted -p shop").refuses("untrusted");
    up("--ref pr-1 --data-from pr-9").refuses("data-not-copied");
    up(&format!("-n {} --data-from main", own.name)).succeeds();
    assert_eq!(sql(&own, "db-0", "select count(*) from orders"), "50000\n");
    assert_eq!(
        within(&own, "web-0", "cd /uploads; cat photos/a live.rdb; stat -c '%u:%g %a' photos"),
        "cat\nDUMPED\n7:8 750\n"
    );
    let password = |namespace| within(namespace, "db-0", "echo $POSTGRES_PASSWORD");
    assert_eq!(password(&own), password(&main));

    within(&own, "web-0", "echo mine >/uploads/photos/a");
    up(&format!("-n {} --data-from main", own.name)).succeeds().message("data-not-copied");
    // A ref beside the main copy, from that preview.
    up(&format!("--ref pr-1 --data-from {}", own.name)).succeeds();
    assert_eq!(sql(&main, "db-pr-1-0", "select count(*) from orders"), "50000\n");
    assert_eq!(
        within(&main, "web-pr-1-0", "cat /uploads/photos/a") + &within(&main, "web-0", "cat /uploads/photos/a"),
        "mine\ncat\n"
    );
    assert_eq!((pods(), main.names("jobs")), (before, vec![]));
}

/// It opens a connection for each request.
const SERVER: &str = "import http.server, os, psycopg2, signal, sys
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        with psycopg2.connect(os.environ['DATABASE_URL']) as connection, connection.cursor() as cursor:
            cursor.execute('create table if not exists visits (); insert into visits default values; select session_user')
            user = cursor.fetchone()[0]
        self.send_response(200)
        self.end_headers()
        self.wfile.write(user.encode() + b'\\n')
signal.signal(signal.SIGTERM, lambda *_: sys.exit())
http.server.HTTPServer(('', 8000), Handler).serve_forever()";

#[test]
#[ignore = "needs a node; run tools/test"]
fn the_manuals_way_to_change_a_password_fails_no_request() {
    let (namespace, page) = (Namespace::create(), repository_file("docs/secrets.md"));
    let block = |name: &str| page.split("```").find_map(|block| block.split_once(&format!(" {name}\n"))).unwrap().1;
    real_image("postgres");
    let further = format!(
        "services:
  web: {{image: '{}', command: python /server.py, volumes: ['./server.py:/server.py:ro']}}
  visitor:
    <<: *box
    command: [sh, -c, 'trap exit TERM; while sleep 0.2; do timeout 20 wget -qO- http://web:8000/ 2>&1 || echo failed; done']
    restart: always
    depends_on: [web]",
        real_image("python")
    );
    let project = Project::new(block("compose.yaml")).with("roles.sql", block("roles.sql")).with("server.py", SERVER);
    let project = project.with("compose.override.yaml", boxes(&further));
    namespace.up(&project, "");
    let answers = |until: &str| {
        namespace.eventually(&format!(
            "kubectl logs deploy/visitor --tail 3 | grep -cx {until} | grep -q 3 && kubectl logs deploy/visitor"
        ))
    };
    let earlier = answers("blue");

    project.write("compose.yaml", block("compose.yaml").replace("blue", "green").replace("PASSWORD_1", "PASSWORD_2"));
    namespace.up(&project, "");
    namespace.eventually("[ $(kubectl get pods -l app.kubernetes.io/name=web -o name | wc -l) = 1 ]");
    within(&namespace, "db-0", "psql -U postgres -c 'alter role blue password null'");
    let later = answers("green");
    assert!(later[earlier.len()..].lines().all(|line| ["blue", "green"].contains(&line)), "{later}");
}
