//! When a tag moves, and when it does not.

use serde_json::json;

use super::{push, read_lock, running_image};
use crate::support::{Namespace, Project, registry, text};

#[test]
#[ignore = "needs a node; run tools/test"]
fn a_tag_moves_only_when_asked() {
    let namespace = Namespace::create();
    // It names no registry, so it is asked for at the mirror.
    let image = format!("{}/web:1", namespace.name);
    let release = |number: u32| push(&namespace, &format!("{}/{image}", registry()), &format!("ENV RELEASE={number}"));
    let checkout = |more: &str| Project::new(&format!("services: {{web: {{image: '{image}', {more}}}}}"));
    let up = |project: &Project, arguments: &str| {
        let run = namespace.locking(project, &format!("up -d {arguments}")).succeeds();
        (namespace.sh("kubectl exec deploy/web -- sh -c 'echo -n $RELEASE'"), run.codes("warning"))
    };
    release(1);
    let project = checkout("");
    assert_eq!(up(&project, ""), ("1".into(), vec![]));
    assert_eq!(
        running_image(&namespace, "deploy/web"),
        format!("{image}@{}", text(&read_lock(&project)["images"][&image]["digest"]))
    );

    let outdated = |project: &Project, flags: &str| {
        let run = namespace.locking(project, &format!("outdated --exit-code --format json {flags}"));
        let row: serde_json::Value = serde_json::from_str(&run.stdout).unwrap_or_else(|_| panic!("{run:?}"));
        (run.status, json!([row["services"], row["moved"], row["newerTags"]]))
    };
    assert_eq!(outdated(&project, ""), (Some(0), json!([["web"], false, []])));
    release(2);
    push(&namespace, &format!("{}/{image}0", registry()), "ENV RELEASE=10");
    let (locked, name) = (read_lock(&project), namespace.field("deploy/web", r".metadata.labels.davit\.dev/project"));
    for (folder, flags) in [(&project, "--kubeconfig absent".into()), (&Project::empty(), format!("-p {name}"))] {
        assert_eq!(outdated(folder, &flags), (Some(3), json!([["web"], true, ["10"]])));
    }
    assert_eq!(read_lock(&project), locked);
    let fresh = checkout("");
    assert_eq!(namespace.locking(&fresh, "diff").succeeds().stdout, "");
    assert!(!fresh.folder.join("davit.lock").exists());
    assert_eq!([up(&project, "").0, up(&fresh, "").0], ["1", "1"]);
    namespace.locking(&project, "lock").succeeds();
    assert_eq!(read_lock(&fresh)["images"], read_lock(&project)["images"]);

    let (always, broken) = (checkout("pull_policy: always"), "--registry-mirror http://localhost:1");
    assert_eq!(up(&always, broken), ("1".into(), vec!["image-unknown".into()]));
    namespace.locking(&project, &format!("lock --update {broken}")).refuses("lock-incomplete");
    assert_eq!(read_lock(&fresh)["images"], read_lock(&project)["images"]);
    namespace.locking(&project, "lock --update web").succeeds();
    assert_eq!(up(&project, "").0, "2");
    release(3);
    assert_eq!(up(&always, "").0, "3");
    // A committed lock has an older digest, which a lookup that fails must not bring back.
    always.write("davit.lock", std::fs::read(project.folder.join("davit.lock")).unwrap());
    assert_eq!(up(&always, broken).0, "3");
    namespace.locking(&project, "rollback 1").succeeds();
    assert_eq!(namespace.sh("kubectl exec deploy/web -- sh -c 'echo -n $RELEASE'"), "1");
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn the_lock_has_the_facts_of_each_environment_and_no_password() {
    let namespace = Namespace::create();
    let [one, two] = ["one", "two"].map(|name| format!("{}/{}/{name}:1", registry(), namespace.name));
    let lines =
        "RUN echo app:x:1:2::/:/bin/sh >>/etc/passwd\nRUN sed -i s/:1:2:/:1500:1600:/ /etc/passwd\nRUN touch /top
                 USER app\nEXPOSE 80\nENV API_TOKEN=swordfish DB_HOST=db URL=pg://a:swordfish@db/x MODE=fast";
    push(&namespace, &one, lines);
    push(&namespace, &two, "VOLUME /data");
    let project = Project::new(&format!(
        "services: {{web: {{image: '{one}', volumes: ['data:/d'], group_add: [nogroup, none]}}}}\nvolumes: {{data: }}"
    ))
    .with("compose.prod.yaml", format!("services: {{web: {{image: '{two}'}}}}"));
    for environment in ["", "-E prod", ""] {
        namespace.locking(&project, &format!("lock {environment}")).succeeds();
    }
    let mut lock = read_lock(&project);
    lock["images"][&one]["digest"].take();
    lock["images"][&one]["platform"].take();
    let facts = json!({
        "digest": null, "platform": null, "user": "app", "users": {"app": "1500:1600"}, "groups": {"nogroup": 65534, "none": "absent"},
        "ports": ["80/tcp"], "environment": {"DB_HOST": "db"}, "withheld": {"URL": ["db"]}, "usedBy": ["web"],
    });
    assert_eq!((&lock["images"][&one], &lock["images"][&two]["usedBy"]), (&facts, &json!(["prod/web"])));

    project.write("compose.yaml", format!("services: {{web: {{image: '{two}'}}}}"));
    namespace.locking(&project, "lock").succeeds();
    assert_eq!(Vec::from_iter(read_lock(&project)["images"].as_object().unwrap().keys()), [&two]);
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn the_platform_chooses_among_the_images_of_an_index() {
    let namespace = Namespace::create();
    let image = format!("{}/{}/both", registry(), namespace.name);
    let own = namespace.field("nodes", ".items[0].status.nodeInfo.architecture");
    push(&namespace, &format!("{image}:own"), "EXPOSE 1");
    push(&namespace, &format!("{image}:other"), "EXPOSE 2");
    namespace.sh(&format!(
        "set -e; docker manifest create --insecure {image}:1 {image}:other {image}:own
         docker manifest annotate --arch riscv64 {image}:1 {image}:other; docker manifest push --insecure --purge {image}:1"
    ));
    let lock = |arguments: &str| {
        let project = Project::new(&format!("services: {{web: {{image: '{image}:1'}}}}"));
        namespace.locking(&project, &format!("lock {arguments}")).succeeds();
        read_lock(&project)["images"][format!("{image}:1")].take()
    };
    let (of_nodes, asked) = (lock(""), lock("--platform linux/riscv64"));
    assert_eq!((&of_nodes["ports"], &of_nodes["platform"]), (&json!(["1/tcp"]), &json!(format!("linux/{own}"))));
    assert_eq!(
        (&asked["ports"], &asked["platform"], &asked["digest"]),
        (&json!(["2/tcp"]), &json!("linux/riscv64"), &of_nodes["digest"])
    );
    let lacking = Project::new(&format!("services: {{web: {{image: '{image}:1', platform: linux/s390x}}}}"));
    assert!(
        namespace.locking(&lacking, "lock").message("image-unknown")["message"]
            .to_string()
            .contains("not built for linux/s390x")
    );
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn an_image_without_a_shell_gets_its_volume_filled() {
    let namespace = Namespace::create();
    let image = format!("{}/{}/bare:1", registry(), namespace.name);
    push(
        &namespace,
        &image,
        r#"RUN mkdir /www && echo seed >/www/index.html
           FROM scratch
           COPY --from=0 /bin/busybox /httpd
           COPY --from=0 --chown=7:7 /www /www
           USER 7
           VOLUME /www
           CMD ["/httpd", "-f", "-p", "80", "-h", "/www"]"#,
    );
    let project =
        Project::new(&format!("services: {{web: {{image: '{image}', ports: ['80'], stop_grace_period: 1s}}}}"));
    for (flag, warnings) in [("--no-auto", &["image-volume"][..]), ("--auto", &[])] {
        assert_eq!(namespace.locking(&project, &format!("up -d {flag}")).succeeds().codes("warning"), warnings);
        assert_eq!(namespace.sh("curl -fsS $(kubectl get pods -o jsonpath='{.items[0].status.podIP}')"), "seed\n");
        namespace.locking(&project, "down").succeeds();
    }
}
