//! What `convert` makes of a lock file. It asks no registry.

use serde_json::json;

use crate::support::{Project, each, repository_file, text};

/// The file is in version 1 of the format, which every later davit must read. It never changes.
fn locked(compose: &str) -> Project {
    Project::new(compose).with("davit.lock", repository_file("crates/davit/tests/formats/davit-1.lock"))
}

#[test]
fn a_locked_image_runs_by_digest_with_its_user_check_and_hosts() {
    let project = locked(
        "services:\n  web: {image: 'shop/web:1', volumes: ['files:/files']}\n  my_db: {image: db}\nvolumes: {files: }",
    );
    let objects = project.convert("--no-auto");
    let (web, pod) = (objects.container("StatefulSet/web"), objects.pod("StatefulSet/web"));
    assert_eq!(text(&web["image"]), format!("shop/web:1@sha256:{}", "1".repeat(64)));
    assert_eq!(
        web["readinessProbe"],
        json!({"exec": {"command": ["check"]}, "periodSeconds": 2, "timeoutSeconds": 30, "failureThreshold": 7})
    );
    assert_eq!(
        (&pod["securityContext"]["fsGroup"], &pod["initContainers"][0]["securityContext"]["runAsUser"]),
        (&json!(1600), &json!(1500))
    );
    assert_eq!((&web["command"], &web["args"]), (&json!(null), &json!(["serve", "http://my-db:5432"])));
    assert_eq!(objects.secret("web-env", "DB_HOST"), "my-db");
    // `DATABASE_URL` has a password, so the lock has only its host.
    assert_eq!(objects.warnings(), ["host-not-rewritten"]);

    let plain =
        Project::new("services: {web: {image: 'shop/web:1'}}").davit("convert --no-auto -o -").succeeds().stdout;
    assert_eq!(
        locked("services: {web: {image: 'shop/web:1'}}").davit("convert --no-auto -o - --no-lock").succeeds().stdout,
        plain
    );
}

#[test]
fn what_the_compose_file_says_goes_first() {
    let objects = locked(
        "services:
  web: {image: 'shop/web:1', user: 'app:staff', command: [other], healthcheck: {retries: 2}, environment: {DB_HOST: there, DATABASE_URL: x}}
  off: {image: 'shop/web:1', user: nobody, entrypoint: [sh], healthcheck: {test: [NONE]}, environment: {DATABASE_URL: x}}
  my_db: {image: db}",
    )
    .convert("");
    let (web, off) = (objects.container("Deployment/web"), objects.container("Deployment/off"));
    assert_eq!(
        (&web["securityContext"], &web["args"]),
        (&json!({"runAsUser": 1500, "runAsGroup": 50}), &json!(["other"]))
    );
    assert_eq!(
        (&web["readinessProbe"]["periodSeconds"], &web["readinessProbe"]["failureThreshold"]),
        (&json!(2), &json!(2))
    );
    assert_eq!(objects.secret("web-env", "DB_HOST"), "there");
    assert!(off["readinessProbe"].is_null() && off["args"].is_null() && off["securityContext"].is_null(), "{off}");
    assert_eq!(objects.warnings(), ["key-not-carried"]);
}

#[test]
fn an_images_volume_gets_a_mount_and_a_warning_unless_it_has_one() {
    let mounts = |volumes: &str, workload: &str| {
        let objects =
            locked(&format!("services: {{db: {{image: 'store:2', volumes: [{volumes}]}}}}\nvolumes: {{data: }}"))
                .convert("--no-auto");
        (each(&objects.container(workload)["volumeMounts"], "subPath"), objects.warnings())
    };
    assert_eq!(mounts("", "Deployment/db"), (json!(["data"]), vec!["image-volume".into()]));
    assert_eq!(
        mounts("'data:/var/lib/store'", "StatefulSet/db"),
        (json!(["data", "data/files"]), vec!["image-volume".into()])
    );
    assert_eq!(mounts("'data:/var/lib/store/files/'", "StatefulSet/db"), (json!(["data"]), vec![]));
}

#[test]
fn facts_take_the_place_of_the_list_of_names() {
    let warnings = |image: &str| {
        let compose = format!(
            "services:\n  app: {{image: app}}\n  front: {{image: '{image}', depends_on: [app], volumes: ['data:/d']}}\nvolumes: {{data: }}"
        );
        locked(&compose).convert("--no-auto").warnings()
    };
    assert_eq!(warnings("bitnami/nginx:unlocked"), ["proxy-caches-dns", "volume-owner"]);
    assert_eq!(warnings("bitnami/nginx:1"), [""; 0]);
    assert_eq!(warnings("shop/front:1"), ["proxy-caches-dns"]);
}

#[test]
fn a_damaged_or_incomplete_lock_is_named() {
    let compose = "services: {web: {image: 'shop/web:1'}}";
    for (lock, cause) in [
        ("version: 2", "a newer davit"),
        ("", "no `version`"),
        ("version: 1\n<<<<<<< HEAD\nimages: {}\n=======\n>>>>>>> main\n", "merge conflict"),
        ("version: 1\nimages: {a: {digest: 'sha256:12', platform: linux/amd64}}", "damaged"),
    ] {
        let error = Project::new(compose).with("davit.lock", lock).davit_json("convert").refuses("lock-unreadable");
        assert!(text(&error["message"]).contains(cause), "{error}");
    }
    locked(compose).davit_json("lock --check").succeeds();
    for web in ["image: 'shop/web:2'", "image: 'shop/web:1', user: unasked"] {
        locked(&format!("services: {{web: {{{web}}}}}")).davit_json("lock --check").refuses("lock-incomplete");
    }
}

#[test]
fn what_the_facts_cannot_give_is_said() {
    let lock = "version: 1\nimages: {app: {platform: linux/amd64, withheld: {HEALTHCHECK: []}}, files: {platform: linux/amd64, volumes: [/www]}}";
    let convert = |services: &str| {
        Project::new(&format!("services: {{{services}}}"))
            .with("davit.lock", lock)
            .davit_json("convert --no-auto -o -")
            .succeeds()
    };
    assert_eq!(convert("app: {image: app}").codes("warning"), ["no-healthcheck"]);
    assert_eq!(convert("app: {image: app, healthcheck: {test: check}}").codes("warning"), [""; 0]);
    let borrowed =
        convert("files: {image: files, labels: {davit.allow: image-volume}}, web: {image: web, volumes_from: [files]}");
    assert!(text(&borrowed.message("image-volume")["message"]).starts_with("`volumes_from` does not share"));
}
