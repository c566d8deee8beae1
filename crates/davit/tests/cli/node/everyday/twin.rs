//! The same call gives the same output and exit code under Compose and under davit.

use super::{locked, script};
use crate::support::Namespace;

/// Docker runs a first check only after its interval.
const COMPOSE: &str = r#"services:
  my_db:
    <<: *box
    healthcheck: &often {test: 'true', interval: 2s}
    command: [sh, -c, 'echo one; echo two; echo three; trap exit TERM; sleep inf & wait']
    environment: {WHO: db, odd.name: kept}
    volumes: ['data:/d']
  web: {<<: *box, healthcheck: *often, scale: 2, depends_on: {migrate: {condition: service_completed_successfully}}}
  migrate: {image: 'busybox:local', command: echo migrated}
  tool: {image: 'busybox:local', profiles: [tools], entrypoint: [echo, tool], command: usual}
volumes: {data: }"#;

/// `$C` is `docker compose` or davit.
const CALLS: &str = r#"$C ps --services
$C ps -a --format json | states
$C ps --status exited --services
$C logs my_db
$C logs --no-log-prefix --tail 2 my_db
$C logs --tail 0 my_db migrate
$C logs --no-log-prefix migrate
$C logs --since 1h --until 30m my_db
$C logs -t --index 1 migrate | tr 0-9 N
$C logs nobody
$C exec -T my_db sh -c 'echo $WHO; echo hidden >&2; exit 7'
$C exec -T -e 'A=b $c' -e HOME -w /d my_db sh -c 'echo "$A $HOME $PWD" | tee row'
printf 'a\r\n\0b' | $C exec -T my_db od -c
$C exec -T -w /d my_db env | grep odd
$C exec -T --index 3 web true
$C exec -T migrate true
$C run --rm -T my_db sh -c 'cat /d/row; echo hidden >&2; printf "\r\n\0" | od -c; exit 5'
printf 'in\r\nput' | $C run --rm -T -e 'A=$(B)' -u 7:8 -w /tmp web sh -c 'cat; echo "$A $PWD $$"; id -u'
$C run --rm -T --no-deps my_db env | grep -E '^(WHO|odd)' | sort
$C run --rm -T tool; $C run --rm -T tool other --help
$C cp in my_db:/d && $C cp in/. my_db:/d/new && $C cp in/f my_db:/d/g && $C cp in/f my_db:d/in/sub && $C exec -T my_db sh -c 'cd /d; find . | sort; cat g; stat -c %a g'
$C cp in/f my_db:/d/none/f
$C cp in my_db:/d/g
rm -rf out; $C cp my_db:/d/in out && $C cp my_db:/d/in out && $C cp my_db:/d/g out && $C cp -L my_db:/d/in/link out/plain && find out -printf '%p %y\n' | sort
$C cp my_db:/d/in - | tar t | sed 's,^\./,,; s,/$,,' | sort
$C cp my_db:/d/none out
$C cp in/f web:/tmp && $C exec -T --index 2 web cat /tmp/f
$C stop -t 1 web && $C ps --services && $C exec -T web true
$C start web && $C ps --format json | states | cut -d ' ' -f 1,2
$C restart my_db && $C exec -T my_db cat /d/row"#;

const STATES: &str = r#"states() { python3 -c 'import json, sys
for row in map(json.loads, sys.stdin): print(*(row[key] for key in ("Service", "State", "Health", "ExitCode")))' | sort; }"#;

#[test]
#[ignore = "needs a node; run tools/test"]
fn each_call_does_as_under_compose() {
    let namespace = Namespace::create();
    let project = locked(&namespace, &format!("name: {}\n{COMPOSE}", namespace.name));
    script(&namespace, &project, "mkdir -p in/sub; echo file >in/f; chmod 750 in/f; ln -s f in/link").succeeds();
    namespace.docker(&project.folder, "compose up -d").succeeds();
    namespace.locking(&project, "up -d").succeeds();
    let mut differences = Vec::new();
    for call in CALLS.lines() {
        let [compose, davit] = ["'docker compose'", "$D"]
            .map(|program| script(&namespace, &project, &format!("{STATES}; C={program}; {call}")));
        if compose.outcome() != davit.outcome() {
            differences.push(format!("{call}\nCompose: {compose:?}\ndavit: {davit:?}"));
        }
    }
    namespace.docker(&project.folder, "compose down -v -t 0").succeeds();
    assert!(differences.is_empty(), "{}", differences.join("\n\n"));
    assert_eq!(namespace.names("pods,secrets,configmaps").iter().filter(|name| name.contains("-run-")).count(), 0);
}
