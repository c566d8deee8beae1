//! The containers of the backups' CronJobs, with the real restic and a repository in a folder.

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use davit_backup::Catalog;
use serde_json::Value;

use crate::support::{Objects, Project, Run, given, text};

const DAY_MINUTES: u64 = 24 * 60;
/// 2026-01-05, a Monday, at 03:00.
const FIRST_MINUTE: u64 = 20_458 * DAY_MINUTES + 180;
/// The middles of two tokens, of the service accounts `aaaaaaaa` and `bbbbbbbb`.
const PRODUCTION: &str = "eyJzZXJ2aWNlYWNjb3VudCI6eyJ1aWQiOiJhYWFhYWFhYSJ9fQ";
const COPY: &str = "eyJzZXJ2aWNlYWNjb3VudCI6eyJ1aWQiOiJiYmJiYmJiYiJ9fQ";
const SQLITE: &str = "{ printf 'SQLite format 3'; head -c 4081 /dev/zero; }";

/// The project's folder stands for the pods' file system.
struct Pods {
    project: Project,
    objects: Objects,
}

impl Pods {
    fn new(keep: &str, labels: &str) -> Self {
        let project = Project::new(&format!(
            "x-davit: {{backup: {{repository: 's3:unused', keep: {{{keep}}}, environment: {{RESTIC_PASSWORD: right}}}}}}
services: {{app: {{image: app, volumes: ['data:/data'], labels: {{{labels}}}}}}}\nvolumes: {{data: }}"
        ));
        let pods = Pods { objects: project.convert(""), project };
        pods.sh("mkdir -p davit-restic davit-identity davit-tools volumes/data/data; echo one >volumes/data/data/file");
        pods.sh("ln -s \"$BUSYBOX\" davit-tools/sh; \"$BUSYBOX\" --install -s davit-tools 2>/dev/null; restic init");
        pods.belong_to(PRODUCTION);
        pods
    }

    fn belong_to(&self, token: &str) {
        self.project.write("davit-identity/token", format!("head.{token}.signature"));
    }

    fn command(&self, script: &str) -> Command {
        let mut command = self.project.command(given("DAVIT_TEST_BUSYBOX"));
        let path =
            format!("{}:{}", given("DAVIT_TEST_RESTIC").display(), self.project.folder.join("davit-tools").display());
        command
            .args(["sh", "-c", script, "sh"])
            .env("PATH", path)
            .env("BUSYBOX", given("DAVIT_TEST_BUSYBOX"))
            .process_group(0);
        command.env("RESTIC_REPOSITORY", self.project.folder.join("repository")).env("RESTIC_PASSWORD", "right");
        command
    }

    #[track_caller]
    fn sh(&self, script: &str) -> String {
        Run::of(&mut self.command(script), "").succeeds().stdout
    }

    /// As the kubelet would start it, in the Job whose name ends in `time`.
    fn container(&self, container: &Value, time: u64) -> Command {
        let folder = self.project.folder.display();
        let script =
            text(&container["command"][2]).replace("$$", "$").replace("/dev/termination-log", "/davit-message");
        let script =
            script.replace("/davit-", &format!("{folder}/davit-")).replace("/volumes/", &format!("{folder}/volumes/"));
        let mut command = self.command(&script);
        command.args(container["args"].as_array().into_iter().flatten().map(text));
        for variable in container["env"].as_array().unwrap() {
            command.env(text(&variable["name"]), variable["value"].as_str().unwrap_or_default());
        }
        command.env("RESTIC_REPOSITORY", self.project.folder.join("repository")).env("RESTIC_PASSWORD", "right");
        command.env("DAVIT_JOB", format!("job-{time}")).env("DAVIT_NAMESPACE", "shop").env_remove("GOMEMLIMIT");
        command
    }

    fn pod(&self, cron_job: &str) -> &Value {
        &self.objects.get(&format!("CronJob/{cron_job}"))["spec"]["jobTemplate"]["spec"]["template"]["spec"]
    }

    fn files(&self, time: u64) -> Command {
        self.container(&self.pod("davit-backup-data-app-0")["containers"][0], time)
    }

    fn dump(&self, time: u64, program: &str) -> Run {
        self.sh("rm -rf davit-pipe; mkdir davit-pipe; mkfifo davit-pipe/pipe");
        let pod = self.pod("davit-dump-app");
        let _sidecar = Background::of(self.container(&pod["initContainers"][1], time).env("DAVIT_COMMAND", program));
        Run::of(&mut self.container(&pod["containers"][0], time), "")
    }

    /// The account and the day of each complete backup.
    fn listed(&self) -> Vec<String> {
        let catalog = Catalog::read(&format!("own\n{}", self.sh("restic snapshots --no-lock --json"))).unwrap();
        catalog.backups.iter().map(|saved| format!("{} {}", &saved.source[10..11], &saved.date()[5..16])).collect()
    }
}

/// It is killed with all that it has started.
struct Background(Child);

impl Background {
    fn of(command: &mut Command) -> Self {
        Background(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap())
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        Command::new(given("DAVIT_TEST_BUSYBOX")).args(["kill", "-9", &format!("-{}", self.0.id())]).output().unwrap();
        self.0.wait().unwrap();
    }
}

fn night(day: u64) -> u64 {
    FIRST_MINUTE + day * DAY_MINUTES
}

#[track_caller]
fn fails(run: Run, words: &str) {
    assert!(run.status == Some(1) && run.stderr.contains(words), "expected `{words}`: {run:?}");
}

#[test]
#[ignore = "needs busybox and restic; run tools/test"]
fn pruning_follows_keep_and_spares_the_last_day_and_other_installations() {
    let pods = Pods::new("daily: 2", "");
    let save = |time: u64| {
        pods.sh(&format!("echo {time} >volumes/data/data/file"));
        Run::of(&mut pods.files(time), "").succeeds();
    };
    [night(0), night(1), night(2), (night(2) + 60) * 60].into_iter().for_each(save);
    assert_eq!(pods.listed(), ["a 01-06 03:00", "a 01-07 03:00", "a 01-07 04:00"]);

    pods.belong_to(COPY);
    save(night(9));
    assert_eq!(pods.listed(), ["a 01-06 03:00", "a 01-07 03:00", "a 01-07 04:00", "b 01-14 03:00"]);
    assert_eq!(
        pods.sh("restic snapshots --tag files=data --compact | tail -n 1; restic check --quiet"),
        "4 snapshots\n"
    );
}

#[test]
#[ignore = "needs busybox and restic; run tools/test"]
fn a_failed_empty_or_partial_dump_is_no_backup_and_prunes_none() {
    let pods = Pods::new("last: 1", "davit.backup.dump: unused, davit.backup.restore: unused");
    Run::of(&mut pods.files(night(0)), "").succeeds();
    assert_eq!(pods.listed(), [""; 0]);
    pods.dump(night(0), "echo rows").succeeds();

    Run::of(&mut pods.files(night(2)), "").succeeds();
    for (program, words) in [
        ("true", "The dump is empty."),
        ("echo half; echo no such table >&2; exit 4", "exit code 4.\nno such table"),
        ("{ echo half; false; } | gzip", "exit code 1"),
        ("echo half; kill -9 0", "was killed"),
    ] {
        fails(pods.dump(night(2), program), words);
    }
    assert_eq!(pods.listed(), ["a 01-05 03:00"]);
    assert_eq!(pods.sh("restic dump --tag dump=app latest /app.dump"), "rows\n");

    pods.dump(night(4), "echo later").succeeds();
    Run::of(&mut pods.files(night(4)), "").succeeds();
    assert_eq!(pods.listed(), ["a 01-09 03:00"]);
    assert_eq!(pods.sh("restic snapshots --tag files=data --tag dump=app --compact | tail -n 1"), "2 snapshots\n");
}

#[test]
#[ignore = "needs busybox and restic; run tools/test"]
fn a_database_is_saved_as_files_only_while_it_is_at_rest_and_no_dump_has_it() {
    let pods = Pods::new("", "");
    pods.sh(&format!("{SQLITE} >'volumes/data/data/odd [name'"));
    let writer =
        Background::of(&mut pods.command("while sleep 0.1; do echo page >>'volumes/data/data/odd [name-wal'; done"));
    fails(Run::of(&mut pods.files(night(0)), ""), "would not be sound:\nodd [name");
    assert_eq!(pods.listed(), [""; 0]);
    drop(writer);
    assert!(Run::of(&mut pods.files(night(1)), "").succeeds().stdout.contains("note: odd [name is a database"));

    let pods = Pods::new("", "davit.backup.dump: unused, davit.backup.restore: unused");
    pods.sh(&format!(
        "cd volumes/data/data; for name in 'dumped[1].db' other.db; do {SQLITE} >$name; touch $name-wal; done"
    ));
    Run::of(pods.files(night(0)).env("DAVIT_COMMAND", "sqlite3 '/data/dumped[1].db' .dump"), "").succeeds();
    assert_eq!(
        pods.sh("restic ls --tag files=data latest | sed -n 's|.*/data/data/||p'"),
        "file\nother.db\nother.db-wal\n"
    );
}

#[test]
#[ignore = "needs busybox and restic; run tools/test"]
fn a_wrong_password_and_a_lock_are_named_and_a_stale_lock_is_removed() {
    let (pods, now) = (Pods::new("", ""), night(0) * 60);
    fails(Run::of(pods.files(now).env("RESTIC_PASSWORD", "wrong"), ""), "RESTIC_PASSWORD is not the password");

    // `check` holds its lock while it waits to read a snapshot that is a pipe.
    Run::of(&mut pods.files(now), "").succeeds();
    pods.sh("file=$(find repository/snapshots -type f | head -n 1); echo $file >name; mv $file saved; mkfifo $file");
    let holder = Background::of(&mut pods.command("restic check --no-cache"));
    while fs::read_dir(pods.project.folder.join("repository/locks")).unwrap().next().is_none() {
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
    fails(Run::of(&mut pods.files(now + 1), ""), "Another program has locked the repository");
    drop(holder);
    pods.sh("mv -f saved $(cat name)");
    Run::of(&mut pods.files(now + 60), "").succeeds();
    assert_eq!(pods.listed(), ["a 01-05 03:00", "a 01-05 03:01"]);
}
