//! Bound folders: what `up` copies into them, and when it stops doing so.

use super::{boxes, project, within};
use crate::support::{Namespace, Project, text};

#[test]
#[ignore = "needs a node; run tools/test"]
fn local_changes_are_copied_unless_the_cluster_has_changed_files_beside_them() {
    let namespace = Namespace::create();
    let project = project(
        "services:
  app: {<<: *box, user: '1500', volumes: ['./site:/site', './extra.conf:/site/extra.conf:ro']}
  reader: {<<: *box, volumes: ['./site/public:/public:ro']}
  job: {image: 'busybox:local', command: [cat, /site/page], volumes: ['./site:/site:ro'], labels: {davit.kind: job}}
  other: *box",
    )
    .with("site/page", "one")
    .with("site/public/old", "")
    .with("extra.conf", "extra");
    let pods = || {
        ["app", "reader", "job", "other"].map(|name| namespace.names(&format!("pods -l app.kubernetes.io/name={name}")))
    };
    namespace.up(&project, "");
    assert_eq!(
        within(&namespace, "deploy/app", "cat /site/page /site/extra.conf; stat -c %u /site/page"),
        "oneextra1500\n"
    );
    let first = pods();
    let fresh = Project::copy_of(&project.folder);
    assert_eq!(namespace.davit(&fresh, "diff").succeeds().stdout, "");
    namespace.up(&fresh, "");
    assert_eq!(pods(), first);

    project.write("site/page", "two");
    std::fs::rename(project.folder.join("site/public/old"), project.folder.join("site/public/new")).unwrap();
    assert!(namespace.davit(&project, "diff").succeeds().stdout.contains("gets the content of ./site"));
    namespace.up(&project, "");
    let second = pods();
    assert_eq!(
        Vec::from_iter(first.iter().zip(&second).map(|(before, after)| before != after)),
        [true, true, true, false]
    );
    assert_eq!(
        namespace.sh(&format!("kubectl logs {}", second[2][0])) + &within(&namespace, "deploy/reader", "ls /public"),
        "twonew\n"
    );
    assert_eq!(namespace.davit(&project, "diff").succeeds().stdout, "");

    // It has the same size as before.
    within(&namespace, "deploy/app", "printf own >/site/page");
    project.write("site/page", "three");
    assert_eq!(namespace.davit(&project, "up -d").refuses("folder-conflict")["output"], serde_json::json!(["`page`"]));
    let help = namespace.up(&project, "--yes").message("folder-is-data")["help"].to_string();
    assert!(help.contains("davit cp") && help.contains("volumes import ./site ./site --replace"), "{help}");
    assert_eq!((within(&namespace, "deploy/app", "cat /site/page"), pods()), ("own".into(), second));
    namespace.davit(&project, "volumes import ./site ./site --replace").succeeds();
    project.write("site/page", "four");
    assert_eq!(namespace.up(&project, "").codes("warning"), [""; 0]);
    assert_eq!(within(&namespace, "deploy/app", "cat /site/page"), "four");

    within(&namespace, "deploy/app", "printf cached >/site/cache");
    project.write("site/page", "five");
    project.write("site/lib/a b/new", "six");
    std::fs::remove_file(project.folder.join("site/public/new")).unwrap();
    let run = namespace.up(&project, "");
    assert_eq!((run.codes("warning"), &run.message("files-kept")["output"][0]), (vec![], &"`public/new`".into()));
    let read = "cd /site; cat page lib/*/new cache public/new; stat -c %u lib";
    assert_eq!(within(&namespace, "deploy/app", read), "fivesixcached1500\n");
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn outside_and_large_folders_need_consent_and_get_room() {
    let (namespace, outside) = (Namespace::create(), Project::empty().with("data/file", "outside"));
    let project = project(
        "services:
  app: {<<: *box, volumes: ['${DATA}:/data', './large:/large'], labels: {davit.bind./large.size: 1Mi}}
  reader: {<<: *box, volumes: ['./large:/large:ro']}",
    )
    .with(".env", format!("DATA={}/data", outside.folder.display()))
    .with("large/file", vec![0; 101 << 20]);
    assert!(
        text(&namespace.davit(&project, "up -d").refuses("upload-needed")["message"]).contains("`$DATA` lies outside")
    );
    assert!(
        text(&namespace.davit(&project, "up -d reader").refuses("upload-needed")["message"])
            .contains("`./large` has 101 MiB")
    );
    assert_eq!(namespace.names("pvc,deployments,statefulsets"), [""; 0]);
    namespace.up(&project, "--yes");
    assert_eq!(
        within(&namespace, "app-0", "cat /data/file; stat -c %s /large/file"),
        format!("outside{}\n", 101 << 20)
    );
    assert_eq!(namespace.field("pvc/large", ".spec.resources.requests.storage"), "1Gi");

    // In CI, neither folder is there.
    let elsewhere = Project::empty()
        .with("compose.yaml", std::fs::read(project.folder.join("compose.yaml")).unwrap())
        .with(".env", "DATA=/srv/none");
    outside.write("data/file", "changed");
    for project in [&project, &elsewhere] {
        assert_eq!(namespace.davit(project, "diff").succeeds().stdout, "");
    }
    namespace.up(&project, "--ref empty --no-upload").message("volume-not-filled");
    namespace.up(&project, "--ref empty");
    assert_eq!(within(&namespace, "app-empty-0", "find /data /large -type f"), "");
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn a_takeover_from_plain_convert_keeps_all_data() {
    let namespace = Namespace::create();
    let project = Project::new(&boxes(
        "services:
  db: {<<: *box, user: '1500', volumes: ['data:/etc/data', './carried:/carried', './carried/inner:/inner']}
  cache: {<<: *box, volumes: [/anonymous, './dropped:/root', './unwritten:/etc/unwritten']}
volumes: {data: }",
    ));
    project.write("compose.override.yaml", "services: {cache: {labels: {davit.bind: ignore}}}");
    namespace.deploy(&project, "--no-auto --binds carry");
    namespace.inside("db-0", "echo 1 >/etc/data/f; echo 2 >/carried/f; mkdir -p /inner; stat /inner");
    namespace.sh("kubectl rollout status deploy/cache");
    namespace.inside("db-0", "echo 3 >/inner/f");
    within(&namespace, "deploy/cache", "echo 4 >/anonymous/f; echo 5 >/root/f");

    std::fs::remove_file(project.folder.join("compose.override.yaml")).unwrap();
    ["carried/f", "dropped/f", "unwritten/f"].iter().for_each(|path| project.write(path, "local\n"));
    assert!(
        namespace
            .davit(&project, "up -d --yes")
            .refuses("unsafe-change")
            .to_string()
            .contains("the folder `inner` of the PVC")
    );
    let run = namespace.up(&project, "--yes --accept-changes");
    assert_eq!(run.codes("warning"), ["data-in-pod", "folder-is-data"]);
    assert_eq!(
        within(&namespace, "db-0", "cat /etc/data/f /carried/f /inner/f /carried/inner/f; touch /etc/data/g"),
        "1\n2\n3\n3\n"
    );
    assert_eq!(within(&namespace, "cache-0", "cat /anonymous/f /root/f /etc/unwritten/f"), "4\n5\nlocal\n");
}
