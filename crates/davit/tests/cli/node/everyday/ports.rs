//! `forward`, and `up` without `-d`.

use super::{project, script};
use crate::support::{Namespace, in_dialogue};

fn web(port: u16) -> String {
    format!(
        "services:
  my_web:
    <<: *box
    command: [sh, -c, 'echo serving; head -c 20000000 /dev/urandom >/etc/big; exec httpd -f -p 80 -h /etc']
    healthcheck: {{test: 'wget -q --spider localhost/hostname', interval: 1s, retries: 60}}
    stop_grace_period: 1s
    ports: ['{port}:80', '{port}:53/udp']"
    )
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn a_port_outlives_its_pod_and_one_in_use_is_named() {
    let (namespace, project) = (Namespace::create(), project(&web(18101)));
    namespace.up(&project, "");
    let run = script(
        &namespace,
        &project,
        r#"set -e; get() { curl -fsS --noproxy '*' "localhost:$1"; }
        $D forward >forward.log 2>&1 & await 'grep -q Forwarding forward.log'
        first=$(get 18101/hostname); [ "$(get 18101/big | md5sum)" = "$($D exec -T my_web cat /etc/big | md5sum)" ]
        printf 'GET /hostname HTTP/1.0\r\n\r\n' | python3 -c 'import socket, sys
client = socket.create_connection(("127.0.0.1", 18101)); client.sendall(sys.stdin.buffer.read()); client.shutdown(socket.SHUT_WR); print(client.recv(15).decode())'
        $D restart 2>/dev/null; await 'next=$(get 18101/hostname) && [ $next != $first ]'
        curl -s --noproxy '*' "$(kubectl get nodes -o jsonpath='{.items[0].status.addresses[0].address}'):18101" || echo closed
        $D forward my_web --publish 80 >free.log & await '[ -s free.log ]'; get "$(grep -o '[0-9]\{5\}' free.log)/hostname" >/dev/null
        cat forward.log; $D --message-format json forward"#,
    );
    assert!(run.stdout.starts_with("HTTP/1.1 200 OK\nclosed\nnote[port-not-forwarded]: the UDP port 53"), "{run:?}");
    assert!(run.stdout.contains("Forwarding localhost:18101 to my_web:80\n"), "{run:?}");
    assert_eq!(run.status, Some(1));
    assert_eq!(
        run.message("port-in-use")["message"],
        "cannot open the port 18101 for service `my_web`: it is in use on this machine"
    );
}

/// The server has closed the connection long before the client has it all, and a keep-alive falls due in between.
#[test]
#[ignore = "needs a node; run tools/test"]
fn a_slow_client_gets_the_whole_answer() {
    let (namespace, project) = (Namespace::create(), project(&web(18103).replace("20000000", "40000000")));
    namespace.up(&project, "");
    let run = script(
        &namespace,
        &project,
        "$D forward >forward.log 2>&1 & await 'grep -q Forwarding forward.log'
        curl -sS --noproxy '*' localhost:18103/big | { for _ in $(seq 18); do head -c 2M; sleep 2.5; done; cat; } | wc -c",
    );
    assert_eq!(run.outcome(), (Some(0), "40000000\n"), "{run:?}");
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn up_follows_the_logs_and_forwards_until_ctrl_c() {
    let (namespace, project) = (Namespace::create(), project(&web(18102)));
    let client = "await 'curl -fs --noproxy \"*\" localhost:18102/hostname >got'; $D exec my_web sh -c 'echo visited >/proc/1/fd/1'";
    let run = script(
        &namespace,
        &project,
        &format!("({client}) & {}", in_dialogue(&[("visited", "\x03")], "$D up --no-color")),
    )
    .succeeds();
    assert!(
        run.stdout.contains("my_web-1  | serving\r\n") && run.stdout.contains("The application still runs"),
        "{run:?}"
    );
    assert_eq!(namespace.field("deploy/my-web", ".status.readyReplicas"), "1");
}
