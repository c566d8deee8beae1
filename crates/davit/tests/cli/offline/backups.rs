//! What `x-davit.backup` adds to the manifests.

use serde_json::Value;

use crate::support::{Objects, Project, text};

const SETTINGS: &str = "repository: 's3:https://s3.example.com/shop', environment: {RESTIC_PASSWORD: '${KEY}'}";

fn with(settings: &str, rest: &str) -> Project {
    Project::new(&format!("x-davit: {{backup: {{{settings}}}}}\n{rest}")).with_variable("KEY", "zq7marker-of-restic")
}

fn app(keys: &str, labels: &str) -> String {
    format!("services: {{app: {{{keys}}}}}\nvolumes: {{data: {{labels: {{{labels}}}}}, more: }}")
}

fn cron_jobs(objects: &Objects) -> Vec<&str> {
    let mut names = Vec::from_iter(objects.names().into_iter().filter_map(|name| name.strip_prefix("CronJob/davit-")));
    names.sort();
    names
}

fn pod<'o>(objects: &'o Objects, name: &str) -> &'o Value {
    &objects.get(&format!("CronJob/davit-{name}"))["spec"]["jobTemplate"]["spec"]["template"]
}

#[test]
fn a_database_is_dumped_and_all_other_data_is_saved_as_files() {
    let (files, dump, both) = (&["backup-data-app-0"][..], &["dump-app"][..], &["backup-data-app-0", "dump-app"][..]);
    let labelled = "labels: {davit.backup.dump: save, davit.backup.restore: load}";
    for (keys, labels, right) in [
        ("image: app, volumes: ['data:/data']", "", files),
        ("image: app, volumes: ['data:/data']", "davit.backup: 'false'", &[]),
        ("image: postgres, volumes: ['data:/var/lib/postgresql/data']", "", dump),
        ("image: postgres, volumes: ['data:/var/lib/postgresql/data']", "davit.backup: 'false'", &[]),
        ("image: 'postgres:18', volumes: ['data:/var/lib/postgresql']", "", both),
        ("image: postgis/postgis, environment: {PGDATA: /pg}, volumes: ['data:/pg']", "", dump),
        (
            "image: postgres, volumes: ['data:/var/lib/postgresql/data', 'more:/dumps']",
            "",
            &["backup-more-app-0", "dump-app"],
        ),
        ("image: postgres, command: psql -U postgres, volumes: ['data:/var/lib/postgresql/data']", "", files),
        ("image: mariadb, command: --datadir=/db, volumes: ['data:/db']", "", dump),
        ("image: 'example.com/mysql:8', volumes: ['data:/var/lib/mysql']", "", dump),
        ("image: mongo, volumes: ['data:/data/db', 'more:/data/configdb']", "", dump),
        ("image: valkey/valkey, command: sh -c 'valkey-server --save 9 1', volumes: ['data:/data']", "", dump),
        ("image: own, labels: {davit.backup.database: redis}, volumes: ['data:/data']", "", dump),
        ("image: redis, labels: {davit.backup.database: none}, volumes: ['data:/data']", "", files),
        ("image: redis, scale: 2, volumes: ['data:/data']", "davit.shared: 'false'", &["dump-app", "dump-app-1"]),
        (&format!("image: app, {labelled}, volumes: ['data:/data']"), "", both),
        (&format!("image: app, {labelled}, volumes: ['data:/data']"), "davit.backup: dump", dump),
    ] {
        assert_eq!(cron_jobs(&with(SETTINGS, &app(keys, labels)).convert("")), right, "{keys} {labels}");
    }
}

#[test]
fn no_password_leaves_the_secret_and_only_restic_gets_that_of_the_repository() {
    let services = "services:
  db: {image: redis, command: 'redis-server --requirepass ${DB_PASSWORD}', volumes: ['data:/data']}
  app: {image: app, volumes: ['more:/d'], labels: {davit.backup.dump: 'save -p${DB_PASSWORD}', davit.backup.restore: load}}
volumes: {data: , more: }";
    let project = with(SETTINGS, services).with_variable("DB_PASSWORD", "zq7marker-of-redis");
    let printed = project.davit("convert -o -").succeeds();
    assert!(!(printed.stdout + &printed.stderr).contains("zq7marker"));
    let objects = project.convert("");
    let spec = &pod(&objects, "dump-db")["spec"];
    assert!(
        spec["containers"].to_string().contains("RESTIC_PASSWORD")
            && !spec["initContainers"].to_string().contains("RESTIC_PASSWORD")
    );
    assert_eq!(spec["automountServiceAccountToken"], false);

    let literal = with("repository: /backups, environment: {RESTIC_PASSWORD: zq7marker}", services)
        .with_variable("DB_PASSWORD", "x");
    let refusal = literal.davit("convert -o -").stderr;
    assert!(refusal.contains("bad-value") && !refusal.contains("zq7marker"), "{refusal}");
}

#[test]
fn backups_change_no_service_and_a_preview_or_a_stranger_gets_none() {
    let services = app("image: postgres, volumes: ['data:/var/lib/postgresql/data']", "");
    let (project, plain) = (with(SETTINGS, &services), Project::new(&services));
    assert_eq!(project.convert("").get("StatefulSet/app"), plain.convert("").get("StatefulSet/app"));
    for flags in ["--ref pr-1", "--ref pr-1 --untrusted", "--untrusted"] {
        assert_eq!(project.convert(flags).names(), plain.convert(flags).names(), "{flags}");
    }
    assert_eq!(cron_jobs(&with("repository: 's3:a'", &services).convert("--ref pr-1")), [""; 0]);
}

#[test]
fn settings_that_would_lose_backups_are_refused() {
    let services = app("image: app, volumes: ['data:/data']", "");
    let password = "environment: {RESTIC_PASSWORD: secret}";
    for (settings, code, words) in [
        (password.to_owned(), "missing-key", "repository"),
        (format!("repository: /backups, {password}"), "bad-value", "outside the pod"),
        ("repository: 's3:a'".into(), "missing-key", "no password"),
        ("repository: 's3:a', environment: {RESTIC_PASSWORD: '${UNSET}'}".into(), "missing-key", "no password"),
        ("repository: 's3:a', environment: {RESTIC_PASSWORD: 0123}".into(), "wrong-type", "must be text"),
        (format!("{SETTINGS}, schedule: '@every 1h'"), "bad-value", "cron schedule"),
        (format!("{SETTINGS}, keep: {{dayly: 7}}"), "unknown-key", "dayly"),
        (format!("{SETTINGS}, keep: {{daily: -1}}"), "bad-value", "whole number"),
        (format!("{SETTINGS}, keep: 7"), "wrong-type", "must be a map"),
    ] {
        let error = with(&settings, &services).refused("", code);
        assert!(text(&error["message"]).contains(words), "{settings}: {error}");
    }
    for (keys, labels, words) in [
        ("volumes: ['data:/data'], labels: {davit.backup.dump: save}", "", "only together"),
        ("labels: {davit.backup.dump: save, davit.backup.restore: load}", "", "no volume"),
        ("volumes: ['data:/data']", "davit.backup: dump", "no dump"),
    ] {
        let error = with(SETTINGS, &app(&format!("image: app, {keys}"), labels)).refused("", "bad-label");
        assert!(text(&error["message"]).contains(words), "{keys}: {error}");
    }
    let inactive =
        "services: {app: {image: app}, tool: {image: app, profiles: [tools], volumes: ['data:/d']}}\nvolumes: {data: }";
    assert!(
        with(SETTINGS, inactive).davit_json("convert").message("not-backed-up")["message"]
            .to_string()
            .contains("`data`")
    );
}

#[test]
fn a_backup_of_layout_1_is_read() {
    let snapshots = crate::support::repository_file("crates/davit/tests/formats/backup-1.json");
    let backups = davit_backup::Catalog::read(&format!("own\n{snapshots}")).unwrap().backups;
    let paths = Vec::from_iter(backups[0].parts.iter().map(|part| part.path.as_str()));
    assert_eq!(paths, ["/cache.rdb", "/db.sql", "/maria.sql", "/volumes/shared", "/volumes/uploads"]);
    assert_eq!(Vec::from_iter(backups[0].disks()), ["cache", "maria", "pg", "shared", "uploads"]);
    assert_eq!(
        (backups.len(), backups[0].origin(), backups[0].revision),
        (1, "shop in the namespace shop".into(), Some(1))
    );
}
