//! `exec` and `run`.

use super::{locked, project, script};
use crate::support::{Namespace, in_dialogue};

#[test]
#[ignore = "needs a node; run tools/test"]
fn a_terminal_resizes_passes_ctrl_c_and_is_restored() {
    let namespace = Namespace::create();
    let project = locked(&namespace, "services: {app: {<<: *box}}");
    namespace.locking(&project, "up -d").succeeds();
    let shell = r#"sh -c 'trap "echo caught; exit 4" INT; echo first; read line; echo "got $line"; while stty size; do sleep 0.2; done'"#;
    for command in ["exec", "run --rm"] {
        let steps = [("first", "text\r"), ("24 100", "RESIZE"), ("40 120", "\x03")];
        let run = script(&namespace, &project, &in_dialogue(&steps, &format!("$D {command} app {shell}")));
        assert!(
            run.status == Some(4)
                && run.stdout.starts_with("first\r\ntext\r\ngot text\r\n")
                && run.stdout.contains("caught"),
            "{run:?}"
        );
    }
    for (command, signal) in [("exec", "SIGTERM"), ("run --rm", "SIGHUP")] {
        let run =
            script(&namespace, &project, &in_dialogue(&[("first", signal)], &format!("$D {command} app {shell}")));
        assert_eq!((run.status, run.stderr.as_str()), (Some(130), ""));
    }
    assert_eq!(namespace.names("pods").len(), 1);
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn large_streams_arrive_whole_and_a_failure_is_named() {
    let namespace = Namespace::create();
    let project = locked(&namespace, "services: {app: {<<: *box, volumes: ['data:/d']}}\nvolumes: {data: }");
    namespace.locking(&project, "up -d").succeeds();
    let sh = |line: &str| script(&namespace, &project, line);
    sh("set -e; head -c 20M /dev/urandom >big
        $D exec -T app cat <big | cmp - big
        $D exec -T app sh -c 'cat >/tmp/big' <big
        $D run --rm -T app cat <big | cmp - big
        $D run --rm -T app dd of=/d/big <big; $D exec -T app cmp /d/big /tmp/big
        $D exec -T app cat /tmp/big | head -c 1 >/dev/null
        [ $($D exec -T app sh -c 'printf said >&2' </dev/zero 2>&1) = said ]
        $D exec -d app sh -c 'sleep 1; touch /tmp/later'; await '$D exec app test -e /tmp/later'")
    .succeeds();
    for command in ["exec", "run --rm"] {
        let run = sh(&format!("$D {command} app no-such-program"));
        assert!(run.status == Some(127) && run.stderr.contains("no-such-program"), "{run:?}");
    }
    let refusal = sh("$D --message-format json run --rm -w /d/big/folder app true").refuses("cannot-start");
    assert!(refusal.to_string().contains("not a directory"), "{refusal}");
}

/// Each program ends while megabytes are on their way, and they stay so for longer than Kubernetes keeps the connection.
#[test]
#[ignore = "needs a node; run tools/test"]
fn a_slow_reader_gets_the_whole_output() {
    let namespace = Namespace::create();
    let project = locked(
        &namespace,
        "services: {app: {<<: *box, user: '1000', volumes: ['data:/d:ro']}, writer: {<<: *box, volumes: ['data:/d']}}\nvolumes: {data: }",
    );
    namespace.locking(&project, "up -d").succeeds();
    let run = script(
        &namespace,
        &project,
        r#"set -e; head -c 18M /dev/urandom >big; chmod 644 big; $D cp big writer:/d
        slowly() { for _ in $(seq 8); do head -c 2M; sleep 3; done; cat; }
        check() { name=$1 unpack=$2; shift 2; { $D "$@" || echo "$name failed" >&2; } | slowly | $unpack | cmp - big && echo $name; }
        check exec cat exec -T app cat /d/big </dev/null &
        echo /d/big | check input cat exec -T app xargs cat &
        check run cat run --rm -T app cat /d/big &
        check cp 'tar -xO' cp app:/d/big - &
        check export 'tar -xO ./big' volumes export data -o - &
        wait"#,
    );
    let mut whole = Vec::from_iter(run.stdout.lines());
    whole.sort_unstable();
    assert!(whole == ["cp", "exec", "export", "input", "run"] && !run.stderr.contains("failed"), "{run:?}");

    let run = script(&namespace, &project, "$D run --name kept app sh -c 'echo out; exit 5'; echo $?; $D logs -a app");
    assert_eq!(run.stdout, "out\n5\nkept   | out\n", "{run:?}");
    namespace.await_field("pod/kept", ".status.phase", "Failed");
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn run_brings_up_what_it_needs_and_gets_no_traffic() {
    let namespace = Namespace::create();
    let compose = |word: &str| {
        super::boxes(&format!(
            "services:
  db: {{<<: *box, command: httpd -f -p 80 -h /etc, stop_grace_period: 1s}}
  unrelated: {{<<: *box}}
  task: {{<<: *box, depends_on: [db], environment: {{WORD: {word}}}, volumes: ['./seed:/seed', 'data:/d']}}
volumes: {{data: }}"
        ))
    };
    let project = project("").with("compose.yaml", compose("old")).with("seed/f", "seeded\n");
    let sh = |line: &str| script(&namespace, &project, line);
    // Without a lock, the output comes from the log.
    let run =
        sh("echo typed | $D run --rm task sh -c 'cat - /seed/f; wget -q -O /d/row db/hostname; printf $WORD; exit 2'");
    assert_eq!(run.outcome(), (Some(2), "typed\nseeded\nold"), "{run:?}");
    assert!(run.stderr.contains("output-from-log"));
    let names = namespace.names("deployments,statefulsets,pods,secrets");
    assert!(names.iter().all(|name| name.contains("/db") || name.starts_with("secret/davit.")), "{names:?}");
    assert_eq!(namespace.names("pvc"), ["persistentvolumeclaim/data-task-0"]);

    namespace.up(&project, "");
    assert!(sh("$D exec task cat /d/row").succeeds().stdout.starts_with("db-"));
    project.write("compose.yaml", compose("new"));
    let run =
        sh("set -e; $D stop db; $D run --rm --as-deployed --entrypoint 'sh -c' task 'wget -q --spider db/hostname && echo $WORD'
        $D run --rm --no-deps task sh -c 'echo $WORD'; $D exec task sh -c 'echo $WORD'");
    assert_eq!(run.succeeds().stdout, "old\nnew\nold\n");
    project.write("compose.yaml", compose("new").replace("data:", "renamed:"));
    sh("$D --message-format json run --rm task true").refuses("unsafe-change");
    project.write("compose.yaml", compose("new"));

    assert_eq!(
        sh("$D run -d --name aside -e TOKEN=swordfish db sh -c 'echo $TOKEN; sleep inf'").succeeds().stdout,
        "aside\n"
    );
    let address = namespace.field("pod/aside", ".status.podIP");
    assert!(
        !namespace
            .get("endpointslices -l kubernetes.io/service-name=db")
            .to_string()
            .contains(&format!("\"{address}\""))
    );
    assert!(!namespace.get("pod/aside").to_string().contains("swordfish"));
    namespace.up(&project, "");
    assert!(namespace.get("pod/aside")["metadata"]["deletionTimestamp"].is_null(), "`up` has pruned it");
    let run = sh("$D ps -q db | wc -l; $D ps -a -q db | wc -l; $D logs -a db").succeeds();
    assert_eq!(run.stdout, "1\n2\naside  | swordfish\n");
    namespace.davit(&project, "down -v --yes").succeeds();
    assert_eq!(namespace.names("pods,pvc"), [""; 0]);
}
