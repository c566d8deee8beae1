//! Backups with the real restic, S3, PostgreSQL, MariaDB and Redis.

use std::sync::OnceLock;

use davit_document::shell_word;
use serde_json::Value;

use super::up::boxes;
use crate::support::{Namespace, Project, Run, real_image};

const PASSWORD: &str = "zq7marker-of-restic";

/// The key `x-davit`, with a repository of the test's own in an S3 server that all of them share.
fn settings(namespace: &Namespace, further: &str) -> String {
    static SERVER: OnceLock<String> = OnceLock::new();
    let address = SERVER.get_or_init(|| {
        real_image("restic");
        // SeaweedFS can fall into a busy loop, which would take a whole core from the other tests.
        let limit = r#"{"spec": {"containers": [{"name": "s3", "resources": {"requests": {"cpu": "1m"}, "limits": {"cpu": "300m"}}}]}}"#;
        let run = format!("kubectl run s3 --image {} --override-type strategic --overrides '{limit}'", real_image("seaweedfs"));
        namespace.sh(&format!("kubectl -n default get pod s3 || {run} -n default"));
        let address = "$(kubectl get pod s3 -n default -o jsonpath={.status.podIP})";
        namespace.eventually(&format!("ip={address}; curl -s -o /dev/null $ip:8333 && printf %s $ip"))
    });
    let login = "RESTIC_PASSWORD: '${BACKUP_PASSWORD}', AWS_ACCESS_KEY_ID: tester, AWS_SECRET_ACCESS_KEY: open-sesame";
    format!(
        "x-davit: {{backup: {{repository: 's3:http://{address}:8333/backups/{}', environment: {{{login}}}, {further}}}}}\n",
        namespace.name
    )
}

#[track_caller]
fn within(namespace: &Namespace, pod: &str, script: &str) -> String {
    namespace.sh(&format!("kubectl exec {pod} -- sh -ec {}", shell_word(script)))
}

fn rows(run: Run) -> Vec<Value> {
    run.succeeds().stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn restricted() -> (Namespace, String) {
    let namespace = Namespace::create();
    namespace.sh(&format!("kubectl label namespace {} pod-security.kubernetes.io/enforce=restricted", namespace.name));
    let editor = namespace.user("editor", "--clusterrole=edit");
    (namespace, editor)
}

/// Each transfer changes two tables in one transaction, so their sum is always zero.
const TABLES: &str =
    "create table account (balance int); insert into account values (0); create table entry (amount int);";
const TRANSFER: &str = "begin; update account set balance = balance - 7; insert into entry values (7); commit;";
const INVARIANT: &str = "select (select balance from account) + sum(amount), count(*) from entry";
const PSQL: &str = "PGPASSWORD=$POSTGRES_PASSWORD psql -Atq -h db -U shop -c";
const MARIADB: &str = "mariadb -N -h maria -u shop -p$MARIADB_PASSWORD shop -e";

fn shop(settings: &str, password: &str) -> Project {
    let [postgres, mariadb, redis] = ["postgres", "mariadb", "redis"].map(real_image);
    let settings = settings.replace("x-davit: {", "x-davit: {variables: {SIGNING_KEY: {generate: true}}, ");
    let compose = format!(
        "{settings}x-hard: &hard {{user: '999:999', cap_drop: [ALL], security_opt: [no-new-privileges]}}
services:
  db:
    <<: *hard
    image: {postgres}
    environment: {{POSTGRES_USER: shop, POSTGRES_PASSWORD: '${{DB_PASSWORD}}'}}
    volumes: ['pg:/var/lib/postgresql/data', './tables.sql:/docker-entrypoint-initdb.d/tables.sql:ro']
    healthcheck: {{test: pg_isready -h 127.0.0.1, interval: 30s, start_period: 2m, start_interval: 1s}}
  maria:
    <<: *hard
    image: {mariadb}
    environment: {{MARIADB_ROOT_PASSWORD_FILE: /run/secrets/root, MARIADB_DATABASE: shop, MARIADB_USER: shop, MARIADB_PASSWORD: '${{DB_PASSWORD}}'}}
    secrets: [root]
    volumes: ['maria:/var/lib/mysql', './tables.sql:/docker-entrypoint-initdb.d/tables.sql:ro']
    healthcheck:
      {{test: 'mariadb --defaults-extra-file=/var/lib/mysql/.my-healthcheck.cnf -h 127.0.0.1 -e \"\"', interval: 30s, start_period: 2m, start_interval: 1s}}
  cache: {{<<: *hard, image: {redis}, command: 'redis-server --appendonly yes --requirepass ${{DB_PASSWORD}}', volumes: ['cache:/data']}}
  web: {{<<: [*hard, *box], volumes: ['uploads:/uploads'], environment: [SIGNING_KEY]}}
secrets: {{root: {{environment: DB_PASSWORD}}}}
volumes: {{pg: , maria: , cache: , uploads: }}"
    );
    let variables = format!("BACKUP_PASSWORD={PASSWORD}\nDB_PASSWORD={password}");
    Project::new(&boxes(&compose)).with("tables.sql", TABLES).with(".env", variables)
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn a_shop_that_is_written_to_comes_back_whole_in_an_empty_namespace() {
    let (production, editor) = restricted();
    let settings = settings(&production, "");
    let project = shop(&settings, "zq7marker-first");
    production.up(&project, &editor);
    within(
        &production,
        "web-0",
        "cd /uploads; mkdir -m 750 photos; echo cat >photos/a; chmod 640 photos/a; ln -s photos/a link",
    );
    within(&production, "cache-0", "redis-cli -a zq7marker-first set visits 42");
    for (pod, client) in [("db-0", PSQL), ("maria-0", MARIADB)] {
        let writing = format!(
            "while sleep 0.05; do echo '{TRANSFER}'; done | {} >/dev/null 2>&1 &",
            client.rsplit_once(' ').unwrap().0
        );
        production.inside(pod, &format!("{client} '{TRANSFER}' || exit; ({writing}) >/dev/null 2>&1"));
    }
    let pods = || {
        production
            .field("pods -l statefulset.kubernetes.io/pod-name", ".items[*].status.containerStatuses[*].containerID")
    };
    let (before, davit) = (pods(), |arguments: &str| production.davit(&project, &format!("{arguments} {editor}")));

    let created = davit("backup create").succeeds();
    let listed = rows(davit("backup list --format json"));
    assert_eq!((listed.len(), &listed[0]["revision"]), (1, &1.into()));
    assert_eq!(listed[0]["volumes"], serde_json::json!(["cache", "maria", "pg", "uploads"]));
    let report = davit("backup verify").succeeds().stdout;
    assert!(
        report.matches("Tables: 2.").count() == 2 && report.contains("Keys: 1.") && report.contains("volume uploads"),
        "{report}"
    );
    assert_eq!(production.names("pvc").len(), 4);
    assert_eq!(pods(), before);
    let plain = "kubectl get cronjobs,jobs,pods,configmaps,events -o yaml; kubectl logs -l davit.dev/backup --all-containers --tail 999";
    assert!(!(production.sh(plain) + &created.stderr).contains("zq7marker"));
    let key = within(&production, "web-0", "printf %s $SIGNING_KEY");
    drop(production);

    // The databases' passwords are lost too.
    let ((copy, editor), project) = (restricted(), shop(&settings, "zq7marker-second"));
    let restored = copy.davit(&project, &format!("backup restore --yes {editor}")).succeeds();
    assert!(restored.stderr.contains(&format!("Restoring the backup {}", listed[0]["snapshot"].as_str().unwrap())));
    copy.up(&project, &editor);
    for (pod, client) in [("db-0", PSQL), ("maria-0", MARIADB)] {
        let found = copy.inside(pod, &format!("{client} '{INVARIANT}'"));
        let (sum, count) = found.trim().split_once(['|', '\t']).unwrap();
        assert!(sum == "0" && count.parse::<u32>().unwrap() > 1, "{pod}: {found}");
    }
    assert_eq!((key.len(), within(&copy, "web-0", "printf %s $SIGNING_KEY")), (32, key));
    assert_eq!(within(&copy, "cache-0", "redis-cli -a zq7marker-second get visits"), "42\n");
    assert_eq!(within(&copy, "web-0", "cd /uploads; cat link; stat -c '%u %a' photos/a"), "cat\n999 640\n");
}

fn blog(settings: &str, password: &str) -> Project {
    let services = "services:
  web: {<<: *box, volumes: ['uploads:/uploads']}
  notes:
    <<: *box
    volumes: ['notes:/notes']
    labels: {davit.backup.dump: 'tr a-z A-Z </notes/text', davit.backup.restore: 'sleep 3; cat >/notes/text'}
volumes: {uploads: , notes: {labels: {davit.backup: dump}}}";
    Project::new(&boxes(&format!("{settings}{services}"))).with(".env", format!("BACKUP_PASSWORD={password}"))
}

const LISTING: &str = "cd /uploads; find . -exec stat -c '%n %u:%g %a' {} + | sort; cat a/*";

#[test]
#[ignore = "needs a node; run tools/test"]
fn a_restore_asks_and_replaces_only_what_it_names_and_a_failure_or_a_kill_loses_nothing() {
    let namespace = Namespace::create();
    let settings = settings(&namespace, "");
    let project = blog(&settings, PASSWORD);
    namespace.up(&project, "");
    within(
        &namespace,
        "web-0",
        "cd /uploads; mkdir -m 700 a; echo old >a/f; chmod 4710 a/f; chown -R 33:44 .; chmod 751 .",
    );
    let old = within(&namespace, "web-0", LISTING);
    let davit = |arguments: &str| namespace.davit(&project, arguments);

    assert!(davit("backup create").refuses("backup-failed").to_string().contains("/notes/text"));
    assert!(davit("ps").message("backup-failed")["message"].to_string().contains("`notes`"));
    davit("backup restore --yes").refuses("no-such-backup");
    within(&namespace, "notes-0", "echo old >/notes/text");
    davit("backup create").succeeds();
    assert_eq!(davit("ps").codes("warning"), [""; 0]);

    within(&namespace, "web-0", "echo new >/uploads/a/f; touch /uploads/later");
    within(&namespace, "notes-0", "echo new >/notes/text");
    let new = within(&namespace, "web-0", LISTING);
    assert!(davit("backup restore").refuses("deletes-data").to_string().contains("uploads (PVC uploads-web-0)"));
    let wrong = namespace.davit(&blog(&settings, "wrong"), "backup restore --yes");
    assert!(wrong.refuses("backup-failed").to_string().contains("RESTIC_PASSWORD is not the password"));
    let (restore, loading) =
        (namespace.davit_line(&project, "backup restore --yes"), "kubectl get pods -o name | grep -q davit-restore");
    namespace.sh(&format!(
        "{restore} >/dev/null 2>&1 & until {loading}; do kill -0 $! || exit; sleep 0.3; done; kill -9 $!"
    ));
    assert_eq!(
        (within(&namespace, "web-0", LISTING), within(&namespace, "notes-0", "cat /notes/text")),
        (new.clone(), "new\n".into())
    );

    davit("backup restore --yes --volume notes").succeeds();
    assert_eq!(
        (within(&namespace, "web-0", LISTING), within(&namespace, "notes-0", "cat /notes/text")),
        (new, "OLD\n".into())
    );
    davit("backup restore --yes --volume uploads").succeeds();
    assert_eq!(within(&namespace, "web-0", LISTING), old);
    assert_eq!(davit("diff").succeeds().stdout, "");
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn the_schedule_runs_with_no_davit_and_a_live_export_stops_nothing() {
    let namespace = Namespace::create();
    let services = "services: {web: {<<: *box, volumes: ['uploads:/uploads']}}\nvolumes: {uploads: }";
    let compose = |further: &str| boxes(&format!("{}{services}", settings(&namespace, further)));
    let project = Project::new(&compose("")).with(".env", format!("BACKUP_PASSWORD={PASSWORD}"));
    namespace.up(&project, "");
    within(&namespace, "web-0", "echo photo >/uploads/a");
    namespace.davit(&project, "backup create").succeeds();
    namespace.davit(&project, "backup create --ref pr-1").refuses("no-backups");
    project.write("compose.yaml", compose("schedule: '* * * * *'"));
    namespace.up(&project, "");

    let pod = namespace.field("pod/web-0", ".metadata.uid");
    namespace.davit(&project, "volumes export uploads --live -o out/").succeeds();
    assert_eq!(std::fs::read_to_string(project.folder.join("out/a")).unwrap(), "photo\n");
    let database = "cd /uploads; { printf 'SQLite format 3'; head -c 4081 /dev/zero; } >app.db";
    within(
        &namespace,
        "web-0",
        &format!("{database}; (while [ -e app.db ]; do touch -c app.db; sleep 0.2; done) >/dev/null 2>&1 &"),
    );
    assert!(
        namespace
            .davit(&project, "volumes export uploads --live -o torn.tar")
            .refuses("transfer-failed")
            .to_string()
            .contains("app.db")
    );
    within(&namespace, "web-0", "rm /uploads/app.db");
    assert_eq!(namespace.field("pod/web-0", ".metadata.uid"), pod);

    namespace.eventually("kubectl get jobs --no-headers | grep -E '^davit-backup-uploads-web-0-[0-9]{8} +Complete'");
    let listed = rows(namespace.davit(&project, "backup list --format json"));
    assert_eq!((&listed[0]["revision"], &listed[1]["revision"]), (&1.into(), &2.into()));
    let name = namespace.field("cronjobs", ".items[0].metadata.labels.davit\\.dev/project");
    let outside = rows(namespace.davit(&Project::empty(), &format!("backup list --format json -p {name}")));
    assert_eq!(outside[0]["snapshot"], listed[0]["snapshot"]);
    assert!(
        namespace.davit(&project, "volumes export uploads -o whole.tar").succeeds().stderr.contains("`web` will stop")
    );
    namespace.davit(&project, "down -v --yes").succeeds();
    assert_eq!(namespace.names("cronjobs,pvc,secrets"), [""; 0]);
}
