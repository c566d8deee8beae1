//! What the loader does that Compose cannot vouch for: `ENV`, messages and limits.

use davit_document::limits;
use serde_json::{Value, json};

use crate::support::{Project, Run};

const APP: &str = "services:\n  app:\n    image: base\n";

/// `lines` start at line 4, column 5.
fn app_with(lines: &str) -> Project {
    Project::new(&format!("{APP}    {}\n", lines.replace('\n', "\n    ")))
}

fn app(run: Run) -> Value {
    serde_json::from_str::<Value>(&run.succeeds().stdout).unwrap()["services"]["app"].take()
}

fn place(message: &Value) -> String {
    let place = &message["places"][0];
    format!("{}:{}:{}", place["file"].as_str().unwrap(), place["line"], place["column"])
}

#[test]
fn an_environment_file_takes_the_place_of_the_override() {
    for name in ["compose-prod.yaml", "compose.prod.yml", "docker-compose-prod.yml", "docker-compose.prod.yaml"] {
        let project = Project::new(APP)
            .with("compose.override.yaml", "services: {app: {user: dev}}")
            .with(name, "services: {app: {image: prod}}");
        let app = app(project.davit("config prod"));
        assert_eq!((&app["image"], &app["user"]), (&json!("prod"), &Value::Null), "{name}");
    }
}

#[test]
fn an_environment_follows_a_named_file() {
    let project =
        Project::empty().with("ops/stack.yml", APP).with("ops/stack-prod.yml", "services: {app: {image: prod}}");
    assert_eq!(app(project.davit("config prod -f ops/stack.yml"))["image"], "prod");
}

#[test]
fn an_unknown_environment_lists_the_known_ones() {
    let project = Project::new(APP).with("compose-prod.yaml", APP).with("compose.override.yaml", APP);
    let warning = project.davit_json("config prd").succeeds().message("environment-unknown");
    let help = warning["help"][0].as_str().unwrap();
    assert!(help.contains("`prod` (compose-prod.yaml)") && !help.contains("override"), "{help}");
}

#[test]
fn two_files_for_one_environment_are_refused() {
    let project = Project::new(APP).with("compose-prod.yaml", APP).with("compose.prod.yml", APP);
    project.davit_json("config prod").refuses("environment-ambiguous");
}

#[test]
fn a_project_needs_a_file_with_content_and_a_name() {
    Project::empty().davit_json("config").refuses("no-compose-file");
    Project::new("# nothing\n").davit_json("config").refuses("no-services");
    Project::new(APP).davit_json("config -p Shop").refuses("bad-project-name");
}

#[test]
fn each_refusal_has_a_code_a_place_and_a_hint() {
    for (lines, code, at) in [
        ("user: a: b", "yaml-syntax", "4:12"),
        ("user: !!binary aGk=", "yaml-syntax", "4:20"),
        ("image: again", "duplicate-key", "4:5"),
        ("security_opt: [a, a]", "duplicate-item", "4:23"),
        ("colour: red", "unknown-key", "4:5"),
        ("user: 1000", "wrong-type", "4:11"),
        ("user:", "wrong-type", "4:5"),
        ("labels: {é世: a, 80: b}", "wrong-type", "4:21"),
        ("ports: [80, http]", "bad-value", "4:17"),
        ("ports: [{published: 80}]", "missing-key", "4:13"),
        ("extends: {file: compose.yaml}", "missing-key", "4:5"),
        ("network_mode: host\nnetworks: [default]", "conflicting-keys", "5:5"),
        ("ports: ['${PORT']", "bad-interpolation", "4:13"),
        ("ports: ['${PORT:?}']", "variable-required", "4:13"),
        ("extends: {file: '${FILE:?}', service: base}", "variable-required", "4:21"),
        ("env_file: absent", "file-unreadable", "4:15"),
        ("volumes: ['data:/a']", "undefined-volume", "4:15"),
        ("networks: [front]", "undefined-network", "4:16"),
        ("secrets: [key]", "undefined-secret", "4:15"),
        ("configs: [site]", "undefined-config", "4:15"),
        ("models: [small]", "undefined-model", "4:14"),
        ("depends_on: [db]", "undefined-service", "4:18"),
        ("extends: db", "undefined-service", "4:14"),
        ("depends_on: [app]", "cycle", "4:18"),
        ("extends: app", "cycle", "4:14"),
    ] {
        let error = app_with(lines).davit_json("config").refuses(code);
        assert_eq!(place(&error), format!("compose.yaml:{at}"), "{lines}");
        assert!(error["help"][0].is_string(), "{lines}");
    }
}

#[test]
fn a_refusal_names_the_file_that_it_is_in() {
    for (project, code, at) in [
        (Project::new(APP).with(".env", "A=1\nB='open\n"), "env-file-syntax", ".env:2:3"),
        (
            Project::new(APP).with("compose.override.yaml", "\u{feff}\r\nname: 1"),
            "wrong-type",
            "compose.override.yaml:2:7",
        ),
        (Project::new("include: [lib/a.yaml]").with("lib/a.yaml", "include: [a.yaml]"), "cycle", "lib/a.yaml:1:11"),
        (Project::new("include: ['oci://example.com/a']"), "remote-include", "compose.yaml:1:11"),
    ] {
        assert_eq!(place(&project.davit_json("config").refuses(code)), at);
    }
}

#[test]
fn a_false_space_in_a_command_is_kept_and_named() {
    for (key, space, name) in [("command", '\u{a0}', "U+00A0"), ("entrypoint", '\u{3000}', "U+3000")] {
        let run = app_with(&format!("{key}: a{space}b c")).davit_json("config").succeeds();
        assert_eq!(run.codes("note"), ["command-not-split"]);
        assert!(run.stderr.contains(name), "{}", run.stderr);
        assert_eq!(app(run)[key], json!([format!("a{space}b"), "c"]));
        assert_eq!(app_with(&format!("{key}: c 'a{space}b'")).davit("config").succeeds().stderr, "");
    }
}

#[test]
fn a_surprise_is_a_warning() {
    for (lines, code, at) in [
        ("user: $UNSET", "variable-unset", "4:11"),
        ("command: a && b", "command-cut", "4:5"),
        ("environment: {MODE: 0440}", "value-retyped", "4:19"),
    ] {
        let run = app_with(lines).davit_json("config").succeeds();
        assert_eq!(run.codes("warning"), [code]);
        assert_eq!(place(&run.message(code)), format!("compose.yaml:{at}"));
    }
    let twice = Project::new(APP).with("docker-compose.yml", APP);
    assert_eq!(twice.davit_json("config").succeeds().codes("warning"), ["several-compose-files"]);
    assert_eq!(app_with("environment: {A: 1, B: true, C: '0440'}").davit("config").succeeds().stderr, "");
}

#[test]
fn a_slip_gets_a_suggestion() {
    for (lines, code, meant) in [
        ("enviroment: [A=1]", "unknown-key", "environment"),
        ("cgroup: privat", "bad-value", "private"),
        ("depends_on: [postgers]", "undefined-service", "postgres"),
        ("extends: postgers", "undefined-service", "postgres"),
        ("volumes: ['upload:/a']", "undefined-volume", "uploads"),
    ] {
        let project = Project::new(&format!("{APP}    {lines}\n  postgres: {{image: i}}\nvolumes: {{uploads: }}"));
        assert_eq!(project.davit_json("config").refuses(code)["help"][0], format!("did you mean `{meant}`?"));
    }
}

#[test]
fn text_pasted_from_a_web_page_gets_its_own_hint() {
    for (text, cause) in
        [(format!("```yaml\n{APP}```"), "fence"), (format!("{APP}    user:\u{a0}u\n    tty: true"), "no-break")]
    {
        let error = Project::new(&text).davit_json("config").refuses("yaml-syntax");
        assert!(error["help"][0].as_str().unwrap().contains(cause), "{error}");
    }
}

#[test]
fn one_run_reports_each_error_once() {
    let project = Project::new(
        "services:
  typo: {imag: i}
  number: {image: 1}
  heir: {extends: number}
  unset: {image: '${TAG:?}'}
  port: {image: i, ports: [{target: http}], volumes: ['data:/a']}
  bare: {user: u}",
    );
    let messages = project.davit_json("config").messages();
    let mut found: Vec<_> = messages.iter().map(|error| format!("{} {}", place(error), error["code"])).collect();
    found.sort();
    let expected = [
        r#"compose.yaml:2:10 "unknown-key""#,
        r#"compose.yaml:3:19 "wrong-type""#,
        r#"compose.yaml:5:18 "variable-required""#,
        r#"compose.yaml:6:37 "bad-value""#,
        r#"compose.yaml:6:55 "undefined-volume""#,
        r#"compose.yaml:7:3 "missing-key""#,
    ];
    assert_eq!(found, expected);
}

#[test]
fn no_message_shows_a_secret() {
    let with_env_file = |text: &str| app_with("env_file: vars").with("vars", text);
    for (project, code) in [
        (app_with("environment: {A: hunter2, B: [x]}"), "wrong-type"),
        (app_with("environment:\n  A: hunter2\n  A: hunter2"), "duplicate-key"),
        (app_with("environment:\n  - A=pa$hunter2"), "variable-unset"),
        (app_with("environment:\n  A: $hunter2"), "variable-unset"),
        (app_with("environment:\n  A: hunter2${"), "bad-interpolation"),
        (app_with("environment:\n  A: \"hunter2"), "yaml-syntax"),
        (app_with("environment:\n  A: *hunter2"), "yaml-syntax"),
        (app_with("enviroment: {A: hunter2}"), "unknown-key"),
        (app_with("command: login hunter2 && run"), "command-cut"),
        (app_with("user: 1\t# was hunter2"), "wrong-type"),
        (app_with("user: 1\nhostname: hunter2\ndomainname: 1"), "wrong-type"),
        (app_with("build: https://me:hunter2@example.com/$UNSET"), "variable-unset"),
        (app_with("x-url: ${DB_PASS:-hunter2}@$UNSET"), "variable-unset"),
        (app_with("user: ${UNSET:?$SECRET}").with_variable("SECRET", "hunter2"), "variable-required"),
        (Project::new(&format!("{APP}x-token: hunter2-$UNSET")), "variable-unset"),
        (with_env_file("A='hunter2\n"), "env-file-syntax"),
        (with_env_file("A=one\nhunter2 two\n"), "env-file-syntax"),
        (with_env_file("A=hunter2$UNSET\n"), "variable-unset"),
    ] {
        for run in [project.davit("config"), project.davit_json("config")] {
            assert!(run.stderr.contains(code) && !run.stderr.contains("hunter2"), "{code}: {}", run.stderr);
        }
    }
}

#[test]
fn a_last_bare_name_needs_no_newline() {
    let project = app_with("env_file: vars").with("vars", "SET").with_variable("SET", "outer");
    assert_eq!(app(project.davit("config"))["environment"], json!({"SET": "outer"}));
}

#[test]
fn a_reset_also_removes_what_a_list_has_set() {
    let over = "services: {app: {environment: {A: !reset ~}}}";
    let project = app_with("environment: [A=1, B=2]").with("compose.override.yaml", over);
    assert_eq!(app(project.davit("config"))["environment"], json!({"B": "2"}));
}

fn lines(count: usize, line: impl Fn(usize, usize) -> String) -> String {
    (0..count).map(|number| line(number, number + 1) + "\n").collect()
}

#[test]
fn each_limit_is_named() {
    let deep = |open: &str, close: &str| open.repeat(limits::NESTING + 1) + &close.repeat(limits::NESTING + 1);
    let aliases = lines(30, |this, next| format!("x-{next}: &a{next} [*a{this}, *a{this}]"));
    let doubling = lines(30, |this, next| format!("V{next}=${{V{this}}}${{V{this}}}"));
    let heirs = lines(limits::CHAIN + 1, |this, next| format!("  s{this}: {{extends: s{next}}}"));
    let includes = (0..=limits::CHAIN).fold(Project::new("include: [0.yaml]"), |project, number| {
        project.with(&format!("{number}.yaml"), format!("include: [{}.yaml]", number + 1))
    });
    for (project, words) in [
        (app_with(&format!("x-a: {}", deep("[", "]"))), "file nests deeper"),
        (app_with(&format!("user: {}", deep("${A:-", "}"))), "variables nest deeper"),
        (Project::new(&format!("x-0: &a0 {}\n{aliases}", "x".repeat(9999))), "aliases expand"),
        (Project::new(APP).with(".env", format!("V0=x\n{doubling}")), "variables expand"),
        (Project::new(&format!("{APP}{heirs}  s{}: {{image: i}}", limits::CHAIN + 1)), "`extends` goes deeper"),
        (includes, "`include` nests deeper"),
        (app_with("ports: [1-65535, 1-65535/udp, 1-9/sctp]"), "port ranges"),
    ] {
        let error = project.davit_json("config").refuses("limit-exceeded");
        assert!(error["message"].as_str().unwrap().contains(words), "{error}");
    }
}

#[test]
fn what_cannot_be_read_is_refused_with_the_cause() {
    let many_files = format!("include: [{{path: [{}]}}]", "empty, ".repeat(limits::FILES));
    let project = Project::empty()
        .with("folder/file", "")
        .with("large", vec![b'#'; limits::FILE_BYTES + 1])
        .with("latin1", b"services:\n# \xe9\n")
        .with("many", many_files)
        .with("empty", "");
    Run::of(project.command("mkfifo").arg("pipe"), "").succeeds();
    for (file, cause) in [
        ("absent", "does not exist"),
        ("folder", "is a folder"),
        ("pipe", "pipe"),
        ("large", "larger than the limit"),
        ("latin1", "line 2 is not UTF-8"),
        ("many", "reads more than the limit"),
    ] {
        let error = project.davit_json(&format!("config -f {file}")).refuses("file-unreadable");
        assert!(error["message"].as_str().unwrap().split_once(": ").unwrap().1.contains(cause), "{error}");
    }
}

#[test]
fn many_copies_of_something_large_pass_a_limit() {
    let base = format!("services:\n  base: {{image: {}}}\n", "x".repeat(1 << 20));
    let sharers = |keys: &str| lines(100, |this, _| format!("  s{this}: {{{keys}}}"));
    for compose in [
        format!("{base}{}", sharers("extends: base")),
        format!("services:\n{}", sharers("image: a, env_file: large.env")),
        format!("services:\n{}", sharers("image: a, label_file: large.env")),
        format!("include: [{}]", "base.yaml, ".repeat(100)),
    ] {
        let project = Project::new(&compose).with("base.yaml", &base).with("large.env", format!("#{}", &base[10..]));
        let error = project.davit_json("config").refuses("limit-exceeded");
        assert!(error["message"].as_str().unwrap().contains("copy more than"), "{error}");
    }
}

#[test]
fn an_environments_file_needs_no_base() {
    let project = Project::empty().with("docker-compose-prod.yml", APP);
    assert_eq!(project.davit("config prod").succeeds().stderr, "");
    project.davit_json("config test").refuses("no-compose-file");
}
