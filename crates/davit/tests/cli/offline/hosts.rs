//! Host names that have to change.

use serde_json::json;

use crate::support::{Project, lines};

const DIALLERS: &str = r#"services:
  db: {image: db}
  web:
    image: web
    depends_on: [db]
    environment:
      URL: postgres://db:db@db:5432/db
      PEERS: db:9092,db:9093
      DB_HOST: db
      SERVER: db
      DB_PASSWORD: db
    command: [db, --url=http://db/x, -h, db]
    configs: [conf]
configs:
  conf: {content: "upstream db { server db:81; } proxy_pass http://db;"}
"#;

#[test]
fn under_a_ref_unambiguous_uses_are_rewritten_and_the_rest_reported() {
    let objects = Project::new(DIALLERS).convert("dev x");
    let values = ["URL", "PEERS", "DB_HOST", "SERVER", "DB_PASSWORD"].map(|name| objects.secret("web-x-env", name));
    assert_eq!(values, ["postgres://db:db@db-x:5432/db", "db-x:9092,db-x:9093", "db-x", "db", "db"]);
    assert_eq!(objects.container("Deployment/web-x")["args"], json!(["db", "--url=http://db-x/x", "-h", "db"]));
    assert_eq!(
        objects.get("ConfigMap/conf-x")["data"]["conf"],
        "upstream db { server db-x:81; } proxy_pass http://db;"
    );
    let places = |code: &str| -> Vec<u64> {
        let mut found: Vec<u64> =
            objects.run.messages().iter().filter(|message| message["code"] == code).flat_map(lines).collect();
        found.sort();
        found
    };
    assert_eq!(places("host-rewritten"), [7, 8, 9, 12, 15]);
    assert_eq!(places("host-not-rewritten"), [10, 12]);
}

#[test]
fn without_a_change_of_name_nothing_is_said() {
    let objects = Project::new(DIALLERS).convert("--no-auto");
    assert_eq!((objects.secret("web-env", "DB_HOST"), objects.run.stderr), ("db".into(), String::new()));
}

#[test]
fn rewriting_can_be_turned_off() {
    let labelled = DIALLERS.replace("    image: web\n", "    image: web\n    labels: {davit.rewriteHosts: 'false'}\n");
    let by_default = format!("{DIALLERS}x-davit: {{rewriteHosts: false}}");
    for (compose, flag) in [(DIALLERS, "--keep-hosts"), (&labelled, ""), (&by_default, "")] {
        let objects = Project::new(compose).convert(&format!("dev x {flag}"));
        assert_eq!(objects.secret("web-x-env", "DB_HOST"), "db");
        assert!(objects.warnings().contains(&"host-not-rewritten".into()));
    }
}

#[test]
fn an_illegal_name_changes_even_without_a_ref() {
    let objects =
        Project::new("services:\n  My_DB: {image: a}\n  web: {image: b, environment: [PGHOST=my_db]}").convert("");
    assert_eq!(objects.secret("web-env", "PGHOST"), "my-db");
    assert_eq!(objects.run.codes("note"), ["host-rewritten", "service-renamed"]);
}

#[test]
fn a_dependency_that_only_the_image_can_name_gets_a_warning() {
    let project = Project::new("services:\n  db: {image: a}\n  web: {image: b, depends_on: [db]}");
    assert_eq!(lines(&project.convert("dev x").run.message("host-in-image")), [3]);
}

#[test]
fn a_singleton_is_dialled_by_its_plain_name_and_dials_no_ref() {
    let objects = Project::new(
        "services:
  db: {image: a, labels: {davit.singleton: 'true'}, environment: [HOOK=http://web/]}
  web: {image: b, environment: [DB_HOST=db]}",
    )
    .convert("dev x");
    assert_eq!(
        (objects.secret("web-x-env", "DB_HOST"), objects.secret("db-env", "HOOK")),
        ("db".into(), "http://web/".into())
    );
    assert_eq!(lines(&objects.run.message("singleton-dials-ref")), [2]);
}

#[test]
fn aliases_are_services_too_unless_they_cannot_be() {
    let objects = Project::new(
        "services:
  db: {image: a, container_name: the_db, networks: {default: {aliases: [store, db.example.com, web]}}}
  web: {image: b, links: ['db:linked'], environment: [A_HOST=the_db, B_HOST=db.example.com]}",
    )
    .convert("");
    for alias in ["the-db", "store", "linked"] {
        assert_eq!(objects.get(&format!("Service/{alias}"))["spec"], objects.get("Service/db")["spec"]);
    }
    assert_eq!(["A_HOST", "B_HOST"].map(|name| objects.secret("web-env", name)), ["the-db", "db.example.com"]);
    assert_eq!(objects.run.messages().iter().filter(|message| message["code"] == "alias-not-carried").count(), 2);
}

#[test]
fn a_proxy_that_caches_names_is_told_of_expose() {
    let compose = |keys: &str| {
        Project::new(&format!(
            "services:\n  api: {{image: a, {keys}}}\n  proxy: {{image: 'nginx:1', depends_on: [api]}}"
        ))
    };
    assert_eq!(lines(&compose("").convert("").run.message("proxy-caches-dns")), [2]);
    assert_eq!(compose("expose: [80]").convert("").warnings(), [""; 0]);
}

#[test]
fn no_message_holds_a_secret() {
    let project = Project::new(
        "services:
  my_db: {image: a}
  web: {image: b, environment: {URL: 'x://u:hunter2@my_db/', ALSO: hunter2 my_db}, env_file: e, secrets: [s], ulimits: {nofile: 1}}
secrets: {s: {file: s}}",
    );
    let project = project.with("e", "X=hunter2 my_db\n").with("s", "hunter2 my_db:5432");
    for format in ["human", "json"] {
        let run = project.davit(&format!("convert -o - --message-format {format}")).succeeds();
        assert!(run.stderr.contains("host-not-rewritten") && !run.stderr.contains("hunter2"), "{}", run.stderr);
    }
}

#[test]
fn text_that_is_no_host_stays_and_a_full_name_is_reported() {
    let values =
        "A: 'chown db:1000 /x', B: 'sqlite://db/a', AUTH: 'db:12345', IMAGE: 'db:2024', DB_TYPE: db, PINNED_HOST: pin";
    let compose = format!(
        "services:\n  db: {{image: a}}\n  pin: {{image: a}}\n  web: {{image: b, extra_hosts: ['pin:10.0.0.1'], environment: {{{values}}}}}"
    );
    let project = Project::new(&compose);
    assert_eq!(
        project.convert("dev x").get("Secret/web-x-env")["data"],
        project.convert("").get("Secret/web-env")["data"]
    );
    for url in ["http://db./x", "http://db.default.svc:80"] {
        let project =
            Project::new(&format!("services: {{db: {{image: a}}, web: {{image: b, environment: ['A={url}']}}}}"));
        assert!(project.convert("dev x").warnings().contains(&"host-not-rewritten".into()), "{url}");
    }
}

#[test]
fn a_dialled_port_that_expose_lacks_gets_a_warning() {
    let project = Project::new(
        "services:\n  mq: {image: a, expose: [15672]}\n  web: {image: b, environment: ['A=amqp://mq:5672']}",
    );
    assert_eq!(lines(&project.convert("").run.message("port-not-exposed")), [2, 3]);
}

#[test]
fn a_value_that_slipped_into_a_name_is_not_printed() {
    let run = Project::new("services:\n  a:\n    image: a\n    environment:\n      P=hunter2:\n").davit("convert");
    assert!(run.stderr.contains("error[bad-value]") && !run.stderr.contains("hunter2"), "{}", run.stderr);
}

#[test]
fn a_name_that_any_reader_of_a_config_pins_stays() {
    for (first, second) in [("", "extra_hosts: ['db:10.0.0.1']"), ("extra_hosts: ['db:10.0.0.1']", "")] {
        let project = Project::new(&format!(
            "services:
  db: {{image: a}}
  one: {{image: a, configs: [conf], {first}}}
  two: {{image: a, configs: [conf], {second}}}
configs: {{conf: {{content: 'http://db:80 http://two:80'}}}}"
        ));
        assert_eq!(project.convert("dev pr").get("ConfigMap/conf-pr")["data"]["conf"], "http://db:80 http://two-pr:80");
    }
}

#[test]
fn an_address_is_rewritten_whatever_it_is_of_and_so_is_a_containers_name() {
    let variables = "{TOKEN_ADDR: 'auth:8080', AUTH_TOKEN: 'auth:8080', AUTH_HOST: shop-auth-1}";
    let compose = format!("name: shop\nservices: {{auth: {{image: a}}, web: {{image: a, environment: {variables}}}}}");
    let objects = Project::new(&compose).convert("dev x");
    let values = ["TOKEN_ADDR", "AUTH_TOKEN", "AUTH_HOST"].map(|name| objects.secret("web-x-env", name));
    assert_eq!(values, ["auth-x:8080", "auth:8080", "auth-x"]);
}

#[test]
fn what_may_be_a_password_or_a_user_keeps_its_bytes() {
    let project = Project::new(
        "services:
  admin: {image: a, ports: ['8080']}
  web:
    image: b
    secrets: [login]
    environment: [RUN_AS=admin:1000, BASIC_AUTH=admin:8080, PANEL=admin:8080, PANEL_ADDR=admin:1234]
secrets: {login: {file: login}}",
    );
    let objects = project.with("login", "admin:1234").with("compose.dev.yaml", "services: {}").convert("dev pr-1");
    let values = ["RUN_AS", "BASIC_AUTH", "PANEL", "PANEL_ADDR"].map(|name| objects.secret("web-pr-1-env", name));
    assert_eq!(values, ["admin:1000", "admin:8080", "admin-pr-1:8080", "admin-pr-1:1234"]);
    assert_eq!(objects.secret("login-pr-1", "login"), "admin:1234");
    assert_eq!(objects.warnings(), ["host-not-rewritten"]);
    assert!(!objects.run.stderr.contains("1234"), "{}", objects.run.stderr);
}

#[test]
fn a_subcommand_is_no_host() {
    let project = Project::new(
        "services:
  migrate: {image: a, command: python manage.py migrate, labels: {davit.kind: job}}
  worker: {image: a, command: celery -A x worker}",
    );
    assert_eq!(project.with("compose.dev.yaml", "services: {}").convert("dev pr-1 --strict").run.stderr, "");
}

#[test]
fn dockers_other_names_for_a_service_are_rewritten() {
    let project = Project::new(
        "services:
  db: {image: a}
  web:
    image: b
    links: ['db:db.local']
    environment: [A=redis://db.local:6379, B=db.shop_default:5432, C=tasks.db:5432, D_HOST=shop_db_1, E=http://shop-db-1]",
    );
    let objects = project.convert("");
    let values = ["A", "B", "C", "D_HOST", "E"].map(|name| objects.secret("web-env", name));
    assert_eq!(values, ["redis://db:6379", "db:5432", "db:5432", "db", "http://db"]);
}

#[test]
fn an_address_that_only_docker_has_gets_a_warning() {
    let project = Project::new(
        "services:
  web:
    image: b
    environment: ['API=http://host.docker.internal:3000']
    configs: [conf]
configs: {conf: {content: 'resolver 127.0.0.11;'}}",
    );
    let messages = project.convert("").run.messages();
    let warned = messages.iter().filter(|message| message["code"] == "docker-only-address");
    let mut places: Vec<u64> = warned.flat_map(lines).collect();
    places.sort();
    assert_eq!(places, [4, 6]);
}

#[test]
fn a_service_that_uses_its_own_name_finds_its_own_pod_unless_it_has_peers() {
    let with = |keys: &str| {
        let compose = format!("services: {{kafka: {{image: a, environment: ['LISTENERS=tcp://kafka:9092'], {keys}}}}}");
        Project::new(&compose).convert("").pod("Deployment/kafka")["initContainers"][0]["args"].clone()
    };
    assert_eq!([with(""), with("expose: [9092]"), with("scale: 2")], [json!(["kafka"]), json!(["kafka"]), json!(null)]);
}
