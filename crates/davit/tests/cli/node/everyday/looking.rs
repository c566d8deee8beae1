//! `ps` and `logs`, and `stop` and `start`.

use serde_json::Value;

use super::{project, script};
use crate::support::{Namespace, text};

#[test]
#[ignore = "needs a node; run tools/test"]
fn what_is_not_ready_says_why_also_after_convert() {
    let namespace = Namespace::create();
    let project = project(
        "services:
  my_migration: {image: 'busybox:local', command: sh -c 'echo no such table; exit 3'}
  web:
    <<: *box
    ports: ['8080:80']
    labels: {davit.expose: looking.example.com}
    depends_on: {my_migration: {condition: service_completed_successfully}}
  crash: {image: 'busybox:local', command: [sh, -c, 'cat /proc/sys/kernel/random/uuid; [ -e /s/ran ] && exec sleep inf; touch /s/ran; exit 1'], tmpfs: /s, stop_grace_period: 1s}
  absent: {image: 'localhost:5000/absent:1', pull_policy: never}",
    );
    let davit = |arguments: &str| script(&namespace, &project, &format!("$D --message-format json {arguments}"));
    for command in ["ps", "logs", "exec web true", "stop", "forward", "cp web:/x ."] {
        assert!(text(&davit(command).refuses("not-running")["message"]).contains(&namespace.name), "{command}");
    }
    namespace.deploy(&project, "");
    assert!(davit("logs wep").refuses("undefined-service").to_string().contains("did you mean `web`"));
    script(
        &namespace,
        &project,
        "await '$D ps -a | grep -q \"exited (3)\" && $D ps | grep -q \"crash  *running  *1 \"'",
    )
    .succeeds();

    let rows = davit("ps -a --format json").succeeds().stdout;
    let rows = Vec::from_iter(rows.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    let states = Vec::from_iter(rows.iter().map(|row| format!("{} {}", text(&row["Service"]), text(&row["State"]))));
    assert_eq!(states, ["absent created", "crash running", "my_migration exited", "web created"]);
    assert!(text(&rows[0]["Reason"]).starts_with("cannot pull the image `localhost:5000/absent:1`"), "{rows:?}");
    assert_eq!((text(&rows[2]["Reason"]), &rows[2]["ExitCode"]), ("has failed with exit code 3", &3.into()));
    assert_eq!((text(&rows[3]["Ports"]), &rows[3]["URLs"]), ("8080->80/tcp", &serde_json::json!([])));
    let table = script(&namespace, &project, "$D ps").succeeds();
    assert!(!table.stdout.contains("my_migration  ") && table.stderr.contains("my_migration has failed"), "{table:?}");

    assert_eq!(davit("logs my_migration").succeeds().stdout, "my_migration-1  | no such table\n");
    let waiting = davit("logs web").succeeds().stderr;
    assert!(
        waiting.starts_with("web-1 waits for the container `davit-wait-for-jobs`") && waiting.contains("my-migration"),
        "{waiting}"
    );
    let both = davit("logs crash").succeeds().stdout;
    assert!(matches!(Vec::from_iter(both.lines())[..], [first, second] if first != second), "{both}");
    assert_eq!(davit("logs crash --tail 2").succeeds().stdout, both);
    assert!(both.ends_with(&davit("logs crash --tail 1").succeeds().stdout));
    assert!(
        script(&namespace, &project, "CLICOLOR_FORCE=1 $D logs crash").succeeds().stdout.starts_with("\x1b[36mcrash-1")
    );

    let job = namespace.field("jobs", ".items[0].metadata.uid");
    davit("restart my_migration").refuses("job-failed");
    assert_ne!(namespace.field("jobs", ".items[0].metadata.uid"), job);
}

/// Passes connections on to the API server, and resets them all at SIGUSR1.
const RELAY: &str = "import asyncio, signal, socket, struct
writers = []
async def pipe(reader, writer):
    writer.get_extra_info('socket').setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack('ii', 1, 0))
    writers.append(writer)
    while data := await reader.read(300):
        writer.write(data)
async def serve(reader, writer):
    far_reader, far_writer = await asyncio.open_connection('127.0.0.1', 6443)
    await asyncio.gather(pipe(reader, far_writer), pipe(far_reader, writer), return_exceptions=True)
async def main():
    asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, lambda: [writer.transport.abort() for writer in writers])
    server = await asyncio.start_server(serve, '127.0.0.1', 0)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()
asyncio.run(main())";

#[test]
#[ignore = "needs a node; run tools/test"]
fn following_outlasts_breaks_restarts_and_new_pods() {
    let namespace = Namespace::create();
    let count = r#"n=$$(cat /d/n || echo 0); trap "stop=1" TERM; until [ "$$stop" ] || rm /d/crash; do n=$$((n + 1)); echo $$n; echo $$n >/d/n; usleep 20000; done; exit 9"#;
    let project = project(&format!(
        "services:
  counter: {{<<: *box, command: [sh, -c, 'exec 2>/dev/null; {count}'], volumes: ['data:/d'], stop_grace_period: 1m}}
  idle: {{<<: *box}}
volumes: {{data: }}"
    ))
    .with("relay.py", RELAY);
    namespace.up(&project, "--scale idle=2");
    let run = script(
        &namespace,
        &project,
        r#"set -e; python3 relay.py >port 2>/dev/null & relay=$!; await '[ -s port ]'
        kubectl config view --minify --flatten | sed "s/:6443/:$(cat port)/" >relayed.conf
        : >lines; $D logs -f --no-log-prefix --kubeconfig relayed.conf counter >lines 2>logs.log & logs=$!
        more() { so_far=$(wc -l <lines); await '[ $(wc -l <lines) -gt $((so_far + 20)) ]'; }
        more; for _ in 1 2 3; do kill -USR1 $relay; sleep 0.3; more; done
        # Once its watch is back, `logs` sleeps through a cut and a crash. It then reads the next run before it hears of it.
        sleep 2; kill -STOP $logs; kill -USR1 $relay
        # The crash may take `touch` with it.
        $D exec counter touch /d/crash || [ $? = 137 ]; await '$D ps | grep -q "counter  *running  *healthy  *1 "'
        kill -CONT $logs; await 'grep -q "counter-1 exited with code 9" logs.log'; more; grep -c exited logs.log
        $D restart counter; more
        $D stop; wait $logs; $D ps -a | grep -c 'is stopped'
        $D start idle; $D ps --services; $D ps -q | wc -l; cat lines"#,
    );
    let output = run.succeeds().stdout;
    let lines = output.strip_prefix("1\n2\nidle\n2\n").unwrap_or_else(|| panic!("{output:.100}"));
    assert_eq!(lines.lines().zip(1..).find(|(line, number)| *line != number.to_string()), None);
    namespace.up(&project, "");
    let last: usize = namespace.inside("counter-0", "cat /d/n | grep .").trim().parse().unwrap();
    assert!(last > lines.lines().count(), "`up` has not started it again");
    assert_eq!(namespace.davit(&project, "diff").succeeds().stdout, "");
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn ps_says_that_an_unhealthy_service_gets_no_requests() {
    let namespace = Namespace::create();
    let project =
        project("services:\n  sick: {<<: *box, healthcheck: {test: 'test ! -e /tmp/sick', interval: 1s, retries: 1}}");
    let said = script(
        &namespace,
        &project,
        "$D up -d && $D exec -T sick touch /tmp/sick && await '$D ps | grep -q unhealthy' && $D ps",
    );
    let table = said.succeeds().stdout;
    assert!(table.contains("gets no requests, since it"), "{table}");
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn a_timeout_takes_the_place_of_the_grace_period() {
    let namespace = Namespace::create();
    let project = project("services: {deaf: {<<: *box, command: sleep inf, stop_grace_period: 1h, scale: 2}}");
    namespace.up(&project, "");
    script(&namespace, &project, "$D restart -t 1 && $D stop -t 0").succeeds();
    assert_eq!(namespace.names("pods"), [""; 0]);
}
