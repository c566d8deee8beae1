//! Secret values stay out of messages and diffs, and get a warning where they leave the Secrets.

use crate::support::{Dice, MARKER, Objects, Planted, Project, text};

#[test]
fn a_planted_secret_is_in_no_output_and_outside_a_secret_only_with_a_warning() {
    for seed in Dice::seeds(0..72) {
        let planted = Planted::new(seed, "app");
        let (project, mut said) = (&planted.project, String::new());
        let written = project.davit_json("convert -o - --secrets omit").succeeds();
        let is_warned = written.codes("warning").contains(&"secret-in-manifest".into());
        assert_eq!(
            [written.stdout.contains(MARKER), is_warned],
            [!planted.stays_in_secrets; 2],
            "seed {seed}: {written:?}"
        );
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
    let warnings = |keys: &str| {
        let project = Project::new(&format!(
            "services: {{db: {{image: 'postgres:17', {keys}}}}}\nconfigs: {{c: {{environment: URL}}}}"
        ))
        .with(".env", "DB_USER=postgres\nDB_PASSWORD=postgres\nURL=$DB_USER/$DB_PASSWORD\nTLS_KEY=/etc/tls/site-2.key");
        project
            .davit_json("convert -o - --binds carry")
            .succeeds()
            .codes("warning")
            .contains(&"secret-in-manifest".into())
    };
    for keys in ["command: [-U, $DB_USER, $TLS_KEY]", "environment: [URL]"] {
        assert!(!warnings(keys), "{keys}");
    }
    for keys in ["command: connect $URL", "configs: [c]", "volumes: ['./.env:/app/.env:ro']"] {
        assert!(warnings(keys), "{keys}");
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
