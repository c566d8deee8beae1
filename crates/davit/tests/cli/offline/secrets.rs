//! Secret values stay out of messages and diffs, and out of every object that is not a Secret.

use crate::support::{Dice, MARKER, Objects, Planted, Project, text};

#[test]
fn a_planted_secret_is_in_no_output_and_outside_a_secret_only_if_allowed() {
    for seed in Dice::seeds(0..90) {
        let planted = Planted::new(seed, "app");
        let (project, mut said) = (&planted.project, String::new());
        let written = project.davit_json("convert -o - --secrets omit").succeeds();
        assert_eq!(written.stdout.contains(MARKER), !planted.stays_in_secrets, "seed {seed}: {written:?}");
        if !planted.stays_in_secrets {
            said += &project.refused("-f compose.yaml", "secret-in-manifest").to_string();
        }
        for call in [
            "convert",
            "convert --format helm -o chart",
            "explain",
            "explain --format mermaid",
            "explain --object deployment/app",
            "lock --check",
        ] {
            said += &format!("{:?}{:?}", project.davit(call), project.davit_json(call));
        }
        for (generation, is_used) in [(2, true), (3, false)] {
            planted.rotate("app", generation, is_used);
            for call in ["convert --check", "convert --format helm -o chart --check"] {
                let run = project.davit(call);
                assert!(run.stdout.contains("+++"), "seed {seed}: {run:?}");
                said += &format!("{run:?}");
            }
        }
        assert!(!said.contains(MARKER), "seed {seed}: {said}");
    }
}

#[test]
fn a_common_word_is_a_secret_only_where_its_variable_leads() {
    let is_hidden = |keys: &str| {
        let project = Project::new(&format!(
            "services: {{db: {{image: 'postgres:17', {keys}}}}}\nconfigs: {{c: {{environment: URL}}}}"
        ))
        .with(".env", "DB_USER=postgres\nDB_PASSWORD=postgres\nURL=$DB_USER/$DB_PASSWORD\nTLS_KEY=/etc/tls/site-2.key");
        project.convert("").names().iter().any(|name| name.starts_with("Secret/") && !name.starts_with("Secret/db-env"))
    };
    for keys in ["command: [-U, $DB_USER, $TLS_KEY]", "environment: [URL]"] {
        assert!(!is_hidden(keys), "{keys}");
    }
    for keys in ["command: connect $URL", "configs: [c]", "volumes: ['./.env:/app/.env:ro']"] {
        assert!(is_hidden(keys), "{keys}");
    }
}

#[test]
fn a_secret_in_a_faulty_value_or_a_block_is_known_too() {
    let project = Project::new("services: {a: {image: 'bad image $DB_PASSWORD'}}").with(".env", "DB_PASSWORD=open");
    assert_eq!(project.refused("", "bad-value")["message"], "`bad image ****` is not the name of an image");
    project.write(
        "blocks.yaml",
        "objects: [{render: configmap, use: {name: c, data: {url: 'pg://app:$(values.db.password)@db'}}}]",
    );
    project.davit_json("render blocks.yaml --set db.password=open").succeeds().message("secret-in-manifest");
}

#[test]
fn a_salt_changes_each_hash_of_a_secret_and_no_other() {
    let project = Project::new(
        "services: {a: {image: a, environment: {A: b}, configs: [c]}, job: {image: a, environment: {A: b}, labels: {davit.kind: job}}}\nconfigs: {c: {content: x}}",
    );
    let convert = |flags: &str| Objects::of(project.davit(&format!("convert -o - {flags}")).succeeds());
    let (plain, salted) = (convert(""), convert("--salt one"));
    let kept =
        Vec::from_iter(salted.names().into_iter().filter(|name| plain.all.contains_key(*name) && name.contains('-')));
    assert!(matches!(&kept[..], [name] if name.starts_with("ConfigMap/c-")), "{kept:?}");
    assert_ne!(salted.names(), convert("--salt two").names());
    let hash = |flags: &str| {
        text(&convert(&format!("--freeze off {flags}")).get("Deployment/a")["spec"]["template"]["metadata"]["annotations"]["davit.dev/config-hash"]).to_owned()
    };
    assert_ne!(hash(""), hash("--salt one"));
}

#[test]
fn convert_takes_its_salt_from_the_lock() {
    let project = Project::new("services: {a: {image: a, environment: {PASSWORD: weak}}}");
    let plain = project.convert("").all;
    project.write("davit.lock", "version: 1\nsalt: of-the-lock\nimages: {}");
    assert_ne!(project.convert("").all, plain);
    assert_eq!(project.convert("").all, project.convert("--salt of-the-lock").all);
}

#[test]
fn a_file_that_looks_secret_becomes_a_secret_unless_its_label_says_otherwise() {
    for (name, content, kind) in [
        ("tls.key", "", "Secret"),
        ("site.pem", "-----BEGIN PRIVATE KEY-----", "Secret"),
        (".env.production", "A=b", "Secret"),
        ("app.ini", "[db]\npassword = open ; of the shop", "Secret"),
        ("app.json", r#""apiKey": "open sesame","#, "Secret"),
        ("app.yaml", "url: pg://app:open@db/shop", "Secret"),
        ("redis.conf", "requirepass open", "Secret"),
        ("app.py", "PASSWORD = os.getenv('PASSWORD')", "ConfigMap"),
        ("site.conf", "ssl_certificate_key /etc/tls/site.key;", "ConfigMap"),
    ] {
        let project = Project::new(&format!("services: {{app: {{image: a, volumes: ['./{name}:/file:ro']}}}}"))
            .with(name, content);
        project.convert("").get(&format!("{kind}/app-file"));
        project.write("compose.override.yaml", "services: {app: {labels: {davit.bind./file: config}}}");
        let labelled = project.convert("");
        labelled.get("ConfigMap/app-file");
        assert_eq!(labelled.warnings().contains(&"secret-in-config".into()), kind == "Secret", "{name}");
    }
}
