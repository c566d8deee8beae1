//! Compose files from a seeded generator. `DAVIT_SEEDS=100..5000` runs more of them.

use crate::oracle::{assert_same_config, compose, describe};
use crate::support::{Dice, Namespace, Project};

/// In these, `@NAME@` stands for a roll on that row.
const GRAMMAR: &[(&str, &[&str])] = &[
    (
        "word",
        &[
            "a",
            "b c",
            "yes",
            "0440",
            "1.10",
            "é😀",
            "x=y",
            "#h",
            "a: b",
            "{{c}}",
            "$$D",
            "$$(E)",
            "-",
            "~",
            "%s",
            "\\\\n",
            "db",
            "@variable@",
        ],
    ),
    (
        "variable",
        &[
            "$SET",
            "${SET}",
            "${EMPTY:-@word@}",
            "${EMPTY-d}",
            "${UNSET:+e}",
            "${SET:+@word@}",
            "${UNSET-}",
            "${QUOTED}",
            "${SET:?}",
        ],
    ),
    ("text", &["\"@word@\"", "\"@word@@word@\"", "\"@word@ @word@\"", "\"\""]),
    ("scalar", &["@text@", "@text@", "1", "0440", "1.10", "true", "null", "1e3", "0x1F"]),
    ("key", &["A", "B", "my.key", "lower-case", "DB_HOST", "_1"]),
    ("flag", &["true", "false", "\"true\"", "\"${UNSET:-false}\""]),
    ("count", &["0", "1", "2", "\"3\""]),
    ("time", &["1s", "1m30s", "500ms", "1h", "2.5s", "0s"]),
    ("size", &["64m", "1G", "512MB", "\"1.5g\"", "134217728"]),
    ("number", &["80", "443", "53", "8080", "65535", "9000"]),
    (
        "port",
        &[
            "@number@",
            "\"@number@:@number@\"",
            "\"127.0.0.1:@number@:@number@\"",
            "\"@number@/udp\"",
            "\"7000-7002:7100-7102\"",
            "\"[::1]:@number@:@number@/tcp\"",
            "{target: 3000, published: \"@number@\", name: web, app_protocol: http}",
        ],
    ),
    ("path", &["/data", "/var/lib/x", "/etc/a.conf", "/a b", "/é", "/data/inner"]),
    (
        "mount",
        &[
            "\"own:@path@\"",
            "\"shared:@path@:ro\"",
            "\"./file.txt:@path@\"",
            "\"./folder:@path@:ro\"",
            "\"@path@\"",
            "{type: tmpfs, target: \"@path@\", tmpfs: {size: @size@}}",
            "{type: volume, source: shared, target: \"@path@\", volume: {subpath: in}}",
            "\"outside:@path@\"",
        ],
    ),
    ("command", &["@text@", "[@text@, @text@]", "\"sh -c 'echo @word@'\"", "[]", "null"]),
    ("condition", &["service_started", "service_healthy", "service_completed_successfully"]),
    ("file", &["one", "two", "{source: one, target: \"@path@\"}", "{source: two, target: named, mode: 0440}"]),
    ("limits", &["{cpus: \"0.5\", memory: @size@}", "{memory: @size@}", "{cpus: 2}"]),
    (
        "label",
        &[
            "team: @text@",
            "davit.expose: a.example.com",
            "davit.kind: job",
            "davit.schedule: \"0 3 * * *\"",
            "davit.fsGroup: \"1\"",
            "davit.liveness.enabled: \"true\"",
            "davit.exposePlain.80: \"true\"",
            "davit.fillFromImage: \"true\"",
            "davit.servicePerReplica: \"true\"",
            "\"a b\": @text@",
        ],
    ),
];

/// A service has some of these. `OTHER` is an earlier service.
const KEYS: &[(&str, &[&str])] = &[
    ("command", &["@command@"]),
    ("entrypoint", &["@command@"]),
    (
        "environment",
        &["{@key@: @scalar@, C: @scalar@}", "[\"@key@=@word@\", SET, UNSET]", "{<<: *common, @key@: @scalar@}"],
    ),
    ("env_file", &["more.env", "[{path: absent.env, required: false}, more.env]"]),
    ("ports", &["[@port@]", "[@port@, 1234]"]),
    ("expose", &["[@number@]", "[\"5000-5003\", \"53/udp\"]"]),
    ("volumes", &["[@mount@]", "[@mount@, \"shared:/other\"]"]),
    ("tmpfs", &["/tmp", "[\"/run:size=1m,mode=755\"]"]),
    ("labels", &["{@label@}", "{@label@, x: y}", "[\"a=@word@\"]"]),
    ("annotations", &["{note: @text@}"]),
    (
        "depends_on",
        &["[OTHER]", "{OTHER: {condition: @condition@}}", "{OTHER: {condition: @condition@, required: false}}"],
    ),
    ("links", &["[\"OTHER:alias\"]"]),
    ("extends", &["{service: base, file: base.yaml}"]),
    (
        "healthcheck",
        &[
            "{test: \"true @word@\", interval: @time@, timeout: @time@, retries: @count@}",
            "{test: [CMD, a, @text@], start_period: @time@}",
            "{disable: true}",
            "{test: [NONE]}",
        ],
    ),
    (
        "deploy",
        &[
            "{replicas: @count@}",
            "{mode: global}",
            "{resources: {limits: @limits@, reservations: @limits@}}",
            "{replicas: 2, update_config: {parallelism: @count@, delay: @time@, order: start-first}}",
            "{restart_policy: {condition: on-failure, max_attempts: @count@}}",
        ],
    ),
    ("secrets", &["[@file@]"]),
    ("configs", &["[@file@]"]),
    ("networks", &["[front]", "{front: {aliases: [nick]}, default: null}"]),
    ("user", &["\"1000\"", "\"0:0\"", "app", "\"1000:50\""]),
    ("restart", &["\"no\"", "always", "\"on-failure:3\"", "unless-stopped"]),
    ("working_dir", &["\"@path@\""]),
    ("hostname", &["host", "Host_1"]),
    ("extra_hosts", &["[\"h:10.0.0.1\"]", "{h: \"::1\"}", "[\"h=host-gateway\"]"]),
    ("dns", &["1.1.1.1", "[1.1.1.1, 8.8.8.8]"]),
    ("cap_add", &["[NET_ADMIN]", "[CAP_SYS_TIME, ALL]"]),
    ("security_opt", &["[\"no-new-privileges:true\"]", "[\"seccomp=unconfined\"]"]),
    ("sysctls", &["{net.ipv4.tcp_syncookies: 0}"]),
    ("ulimits", &["{nofile: {soft: 1, hard: 2}}", "{nproc: 3}"]),
    ("shm_size", &["@size@"]),
    ("stop_grace_period", &["@time@"]),
    ("privileged", &["@flag@"]),
    ("read_only", &["@flag@"]),
    ("tty", &["@flag@"]),
    ("post_start", &["[{command: [a, @text@]}]"]),
    ("pull_policy", &["always", "never", "missing"]),
];

const RESOURCES: &str = "volumes:
  own: {labels: {davit.size: 2G}}
  shared: {labels: {davit.shared: 'true'}}
  outside: {external: true, name: old}
networks: {front: {internal: true}}
secrets: {one: {file: file.txt}, two: {environment: SET}}
configs: {one: {content: 'at ${SET}'}, two: {file: folder/inner.txt}}
";

fn expand(template: &str, dice: &mut Dice) -> String {
    let piece = |(at, piece): (usize, &str)| match at % 2 {
        0 => piece.to_owned(),
        _ => expand(dice.pick(GRAMMAR.iter().find(|(name, _)| *name == piece).unwrap().1), dice),
    };
    template.split('@').enumerate().map(piece).collect()
}

fn file(names: &[&str], is_override: bool, dice: &mut Dice) -> String {
    let mut text = "x-common: &common {SHARED: 1}\nservices:\n".to_owned();
    for (at, name) in names.iter().enumerate() {
        text += &format!("  {name}:\n    image: {}\n", dice.pick(&["app", "\"example.com/a/b:${SET}\""]));
        for (key, forms) in KEYS {
            let form = dice.pick(forms);
            if dice.roll(if is_override { 12 } else { 6 }) == 0 && (at > 0 || !form.contains("OTHER")) {
                let value = expand(form, dice).replace("OTHER", dice.pick(&names[..at.max(1)]));
                let tag =
                    if is_override && !value.starts_with(['"', 'n']) { dice.pick(&["", "", "!override "]) } else { "" };
                text += &format!("    {key}: {tag}{value}\n");
            }
        }
    }
    text
}

fn generate(dice: &mut Dice) -> Project {
    let names = &["db", "my_app", "Web.1", "9th"][..=dice.roll(4)];
    let project = Project::new(&(file(names, false, dice) + RESOURCES))
        .with(".env", "SET=v1\nEMPTY=\nQUOTED=\"two\\nlines $SET\" # comment\n")
        .with("more.env", "export A='$not'\nFROM_FILE=${SET}x\n")
        .with("base.yaml", "services: {base: {environment: {BASE: 1}, ports: ['1:1'], cap_drop: [ALL]}}")
        .with("file.txt", "text")
        .with("folder/inner.txt", "inner");
    if dice.roll(2) == 0 {
        project.write("compose.override.yaml", file(names, true, dice));
    }
    project
}

#[test]
#[ignore = "needs an API server; run tools/test"]
fn compose_agrees_on_each_and_the_api_server_takes_what_converts() {
    let (namespace, seeds) = (Namespace::create(), Dice::seeds(0..80));
    let mut converted = 0;
    for seed in seeds.clone() {
        println!("seed {seed}");
        let dice = &mut Dice::new(seed);
        let project = generate(dice);
        if compose(&project, "", "").status != Some(0) {
            assert_eq!(project.davit("config").status, Some(1), "{}", describe(&project, ""));
            continue;
        }
        assert_same_config(&project, "");
        let flags =
            dice.pick(&["", "--binds carry", "--network-policies --freeze off", "--compat k8ify -f compose.yaml"]);
        let run = project.davit_json(&format!("convert -o - {flags}"));
        if run.status == Some(0) {
            let verdict = namespace.dry_run(&run.stdout);
            assert!(verdict.status == Some(0), "{flags}\n{}\n{}", describe(&project, ""), verdict.stderr);
            converted += 1;
        } else {
            assert!(run.status == Some(1) && !run.codes("error").is_empty(), "{run:?}");
        }
    }
    println!("{converted} of {} converted", seeds.clone().count());
    assert!(converted * 3 >= seeds.count(), "the generator makes too little that converts");
}
