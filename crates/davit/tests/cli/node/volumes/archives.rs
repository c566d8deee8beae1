//! `volumes list`, `export` and `import`.

use davit_document::shell_word;

use super::{project, within};
use crate::support::{Namespace, Project, repository, text};

const ODD_FILES: &str = r#"cd /d; mkdir -p 'a b/-rf' closed; long=$(printf '%0200d' 0)
echo 1 >'a b/-rf/$(x) é'; echo 2 >"$(printf 'new\nline\377')"; echo 3 >$long; echo 4 >closed/f; : >.hidden
ln $long hard; ln -s ../..//etc/./passwd out; ln -s /$long 'a b/absolute'; mkfifo pipe
chown -h 3000000:7 $long out; chown 5:6 . closed; chmod 4711 $long; chmod 500 closed; chmod 2770 .
find . -exec touch -h -d @1000000000 {} +"#;
const DESCRIBE: &str = "{ find . -exec stat -c '%n %F %u:%g %a %Y %h' {} +; find . -type l -exec readlink {} ';'; find . -type f -exec cat {} +; } | LC_ALL=C sort";

fn with_data(labels: &str) -> (Namespace, Project, String) {
    let namespace = Namespace::create();
    let project = project(&format!(
        "services:
  writer: {{<<: *box, scale: 2, volumes: ['data:/d']}}
  reader: {{<<: *box, volumes: ['data:/d:ro']}}
volumes: {{data: {{labels: {{{labels}}}}}}}"
    ));
    namespace.up(&project, "");
    within(&namespace, "deploy/writer", ODD_FILES);
    let described = describe(&namespace);
    (namespace, project, described)
}

fn describe(namespace: &Namespace) -> String {
    namespace.inside("deploy/reader", &format!("cd /d && {DESCRIBE} | grep -av lost+found"))
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn data_comes_back_whole_from_a_file_a_stream_and_a_folder() {
    for labels in ["", "davit.subPath: 'false'"] {
        let (namespace, project, before) = with_data(labels);
        let (folder, reader) = (project.folder.display(), namespace.names("pods -l app.kubernetes.io/name=reader"));
        let line = |arguments: &str| namespace.davit_line(&project, &format!("volumes {arguments}"));
        let run = namespace.davit(&project, "volumes export data -o data.tar.gz").succeeds();
        assert_eq!(run.states("writer"), ["stopping", "stopped", "starting", "healthy"]);
        assert!(run.messages().iter().any(|event| event["event"] == "progress" && event["bytes"].as_u64() > Some(0)));
        assert_eq!(namespace.names("pods -l app.kubernetes.io/name=reader"), reader);
        namespace.davit(&project, "volumes import data data.tar.gz").refuses("volume-not-empty");
        let mut sources = vec!["data.tar.gz".to_owned()];
        if labels.is_empty() {
            namespace.sh(&format!("{} >{folder}/stream && {}", line("export data -o -"), line("export data -o copy/")));
            assert_eq!(
                namespace
                    .sh(&format!("cd {folder}; mkdir by-tar; tar -xf stream -C by-tar; cat by-tar/hard copy/hard")),
                "3\n3\n"
            );
            sources.extend([format!("- <{folder}/stream"), "copy".into()]);
        }
        for source in sources {
            within(&namespace, "deploy/writer", "rm /d/hard; touch /d/later");
            namespace.sh(&line(&format!("import data --replace {source}")));
            assert_eq!(describe(&namespace), before, "{labels} {source}");
        }
        assert_eq!(namespace.field("deploy/writer", ".status.readyReplicas"), "2");
        assert_eq!(namespace.davit(&project, "diff").succeeds().stdout, "");
    }
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn a_slow_link_gets_a_compressed_copy() {
    let namespace = Namespace::create();
    let project = project("services:\n  app: {<<: *box, volumes: ['data:/d']}\nvolumes: {data: }");
    let relay = format!("PYTHONPATH={} python3 -B -m benchmark.distance", repository().join("tools").display());
    let slowly = |arguments: &str| {
        let line = shell_word(&namespace.davit_line(&project, &format!("volumes {arguments}")));
        namespace.sh(&format!("export DAVIT KUBECONFIG; {relay} sh -c {line} 2>&1"))
    };
    let folder = project.folder.display();
    namespace.sh(&format!("cd {folder}; mkdir in; yes row | head -c 20M >in/rows; head -c 1M /dev/urandom >in/noise"));
    for arguments in ["import data in", "export data -o out/"] {
        let said = slowly(arguments);
        assert!(said.contains("so the copy is compressed"), "{said}");
    }
    assert_eq!(namespace.sh(&format!("cd {folder}; diff -r in out && ls out")), "noise\nrows\n");
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn a_failed_or_killed_run_leaves_the_data_whole_and_the_services_running() {
    let (namespace, project, before) = with_data("");
    let (folder, line) =
        (project.folder.display(), |arguments: &str| namespace.davit_line(&project, &format!("volumes {arguments}")));
    namespace.sh(&format!(
        "cd {folder}; mkdir new; head -c 30M /dev/urandom >new/big; tar -cf whole.tar -C new .; head -c 20M whole.tar >cut.tar
         ln -s /davit-volume/data new/link; tar -cf escape.tar -C new link; tar -rf escape.tar --transform s,compose.yaml,link/f, compose.yaml"
    ));
    let is_as_before = || {
        assert_eq!(
            (describe(&namespace), namespace.field("deploy/writer", ".spec.replicas")),
            (before.clone(), "2".into())
        );
    };
    for (source, cause) in
        [("- <cut.tar", "cut short"), ("- <escape.tar", "outside the target"), ("compose.yaml", "archive")]
    {
        let run = namespace.try_sh(&format!("cd {folder}; {}", line(&format!("import data --replace {source}"))), "");
        assert!(text(&run.refuses("bad-archive")["message"]).contains(cause), "{run:?}");
    }
    is_as_before();
    assert_eq!(namespace.try_sh(&line("export data -o - >/dev/full"), "").status, Some(1));
    is_as_before();
    assert_eq!(namespace.names("pods -l davit.dev/transfer"), [""; 0]);

    // Each is killed while its stream stands still.
    let is_staged =
        "kubectl exec $(kubectl get pods -l davit.dev/transfer -o name) -- test -s /davit-volume/.davit-import/big";
    namespace.sh(&format!(
        "cd {folder}; mkfifo in; {} 2>/dev/null <in & exec 3>in; cat cut.tar >&3; timeout 60 sh -c 'until {is_staged}; do sleep 0.5; done' && kill -9 $!",
        line("import data - --replace")
    ));
    is_as_before();
    namespace.davit(&project, "volumes import data whole.tar --replace").succeeds();
    for (signal, replicas) in [("TERM", "2"), ("KILL", "0")] {
        let export = line("export data -o -");
        namespace.sh(&format!(
            "cd {folder}; {export} 2>/dev/null >in & exec 3<in; head -c 1 <&3 >/dev/null; kill -{signal} $!; wait; true"
        ));
        assert_eq!(namespace.field("deploy/writer", ".spec.replicas"), replicas);
    }
    let full = namespace.try_sh(&format!("trap '' XFSZ; ulimit -f 1000; {}", line("export data -o full.tar")), "");
    assert!(text(&full.refuses("output-unwritable")["message"]).contains("`full.tar`"), "{full:?}");
    // The shell that removes what a killed export has written may take a moment.
    namespace.sh(&format!(
        "cd {folder}; {} 2>/dev/null & until [ -s .davit-*/new ]; do kill -0 $! || exit 1; done; kill -9 $!; kubectl delete configmap davit.shop",
        line("export data -o killed.tar.gz")
    ));
    namespace.eventually(&format!("cd {folder}; ! ls -A | grep -E '^(.davit-|killed|full)'"));
    namespace.davit(&project, "volumes export data -o again/").succeeds();
    assert_eq!(namespace.field("deploy/writer", ".status.readyReplicas"), "2");
    namespace.sh(&format!("cmp {folder}/new/big {folder}/again/big"));
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn replicas_unused_claims_and_sizes_are_kept_track_of() {
    let namespace = Namespace::create();
    let compose = |more: &str| {
        format!(
            "services: {{my_db: {{<<: *box, scale: 2, volumes: ['data:/d'{more}]}}}}\nvolumes: {{data: {{labels: {{davit.size: 1Mi, davit.shared: 'false'}}}}, old: {{labels: {{davit.shared: 'false'}}}}}}"
        )
    };
    let project = project(&compose(", 'old:/old'")).with("new/big", vec![7; 3 << 20]);
    namespace.deploy(&project, "");
    namespace.inside("my-db-1", "echo kept >/old/f");
    namespace.davit(&project, "volumes export data -o x.tar").refuses("no-such-replica");
    assert!(
        namespace
            .davit(&project, "volumes export dat -o x.tar")
            .refuses("undefined-volume")
            .to_string()
            .contains("did you mean `data`")
    );
    namespace.davit(&project, "volumes import data new").succeeds().message("volume-grown");
    assert_eq!(["my-db-0", "my-db-1"].map(|pod| within(&namespace, pod, "ls /d")), ["big\n", "big\n"]);

    project.write("compose.yaml", super::boxes(&compose("")));
    namespace.up(&project, "--yes --accept-changes --scale my_db=1");
    let list = namespace.davit(&project, "volumes list").succeeds().stdout;
    assert_eq!(
        Vec::from_iter(list.lines().map(|line| {
            Vec::from_iter(line.split_whitespace().map(|word| if word.ends_with('%') { "%" } else { word })).join(" ")
        })),
        [
            "VOLUME CLAIM SIZE USED MOUNTED BY",
            "data data-my-db-0 1Gi % my_db",
            "data data-my-db-1 1Gi - (unused)",
            "- old-my-db-0 1Gi - (unused)",
            "- old-my-db-1 1Gi - (unused)"
        ]
    );
    namespace.davit(&project, "volumes export old-my-db-1 -o old/").succeeds();
    assert_eq!(std::fs::read_to_string(project.folder.join("old/f")).unwrap(), "kept\n");
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn an_archive_of_the_first_format_comes_back_whole() {
    let namespace = Namespace::create();
    let project = project("services: {reader: {<<: *box, volumes: ['data:/d']}}\nvolumes: {data: }");
    let archive = repository().join("crates/davit/tests/formats/volume-1.tar.gz");
    namespace.davit(&project, &format!("volumes import data {}", archive.display())).succeeds();
    namespace.up(&project, "");
    let look = "cd /d; stat -c '%F %u:%g %a %Y %h' . 'a b/é' pipe; cat 'a b/link' \"$(printf 'new\\nline\\377')\"";
    let expected = "directory 5:6 2770 1000000000 3
regular file 3000000:7 4711 1000000000 2
fifo 0:0 644 1000000000 1
first
second";
    assert_eq!(namespace.inside("reader-0", look).trim(), expected);
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn an_import_does_not_make_down_remove_what_up_has_never_run() {
    let namespace = Namespace::create();
    let project = project("services: {db: {<<: *box, volumes: ['data:/d']}}\nvolumes: {data: }").with("new/f", "kept");
    namespace.davit(&project, "volumes import data new").succeeds();
    namespace.deploy(&project, "--auto");
    assert_eq!(namespace.davit(&project, "down -v --yes").succeeds().codes("note"), ["not-running"]);
    assert_eq!(namespace.inside("db-0", "cat /d/f"), "kept");
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn an_import_at_the_root_of_a_pvc_fails_whole_or_works_whole() {
    let namespace = Namespace::create();
    namespace.sh(&format!("kubectl label namespace {} pod-security.kubernetes.io/enforce=restricted", namespace.name));
    let project = project(
        "services:
  app: {<<: *box, user: '1500', cap_drop: [ALL], security_opt: [no-new-privileges], volumes: ['data:/d'], labels: {davit.fsGroup: '1500'}}
volumes: {data: {labels: {davit.subPath: 'false'}}}",
    )
    .with("found/lost+found/f", "")
    .with("found/new", "")
    .with("closed/folder/f", "new");
    let look = || within(&namespace, "app-0", "cd /d; ls; cat folder/f; stat -c ' %a' folder");
    namespace.up(&project, "");
    within(&namespace, "app-0", "cd /d; mkdir folder; printf old >folder/f; chmod 00555 folder");
    let pod = namespace.field("pod/app-0", ".metadata.uid");

    let error = namespace.davit(&project, "volumes import data found --replace").refuses("transfer-failed");
    assert!(error["output"].to_string().contains("lost+found"), "{error}");
    assert_eq!((look(), namespace.field("pod/app-0", ".metadata.uid")), ("folder\nlost+found\nold 555\n".into(), pod));

    namespace.sh(&format!("chmod 555 {}/closed/folder", project.folder.display()));
    namespace.davit(&project, "volumes import data closed --replace").succeeds();
    assert_eq!(look(), "folder\nlost+found\nnew 555\n");
}
