//! What davit does where the file says nothing, as the pods see it.

use super::up::project;
use crate::support::{Namespace, Project, real_image, text};

/// It has a space, quotes, and what the kubelet and a shell would expand.
const PASSWORD: &str = r#"zq7 "a" $(B) $$C"#;

#[test]
#[ignore = "needs a node; run tools/test"]
fn a_password_reaches_commands_checks_and_hooks_from_a_secret_even_without_a_shell() {
    let namespace = Namespace::create();
    let context = Project::empty().with(
        "bare.Dockerfile",
        "FROM busybox:local AS tools\nRUN mkdir /own && for name in cat grep sleep touch; do cp /bin/busybox /own/$name; done
FROM scratch\nCOPY --from=tools /own /own",
    );
    let bare = namespace.push_image(&context.folder.join("bare.Dockerfile"));
    let project = project(&format!(
        r#"services:
  shell:
    <<: *box
    command: [sh, -c, 'printf %s "$$1" >/tmp/word; trap exit TERM; sleep inf & wait', sh, '${{PASSWORD}}']
    healthcheck: {{test: "grep -qxF '${{PASSWORD}}' /tmp/word", interval: 20s}}
  bare:
    image: {bare}
    command: [/own/sleep, inf]
    stop_grace_period: 1s
    configs: [word]
    post_start: [{{command: [/own/touch, '/dev/shm/${{PASSWORD}}']}}]
    healthcheck: {{test: [CMD, /own/grep, -qxF, '${{PASSWORD}}', /word, '/dev/shm/${{PASSWORD}}'], interval: 20s}}
configs: {{word: {{environment: PASSWORD}}}}"#
    ))
    .with(".env", format!("PASSWORD='{PASSWORD}'"));
    namespace.up(&project, "");
    assert_eq!(namespace.inside("deploy/shell", "cat /tmp/word"), PASSWORD);
    assert!(!namespace.sh("kubectl get all,configmaps,events -o yaml").contains("zq7"));
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn replicas_share_the_data_of_the_first_and_their_own_is_never_dropped_in_silence() {
    let (namespace, project) =
        (Namespace::create(), project("services: {web: {<<: *box, volumes: ['uploads:/u']}}\nvolumes: {uploads: }"));
    let in_each = |script: &str| {
        namespace
            .names("pods -l app.kubernetes.io/name=web")
            .iter()
            .map(|pod| namespace.inside(pod, script))
            .collect::<String>()
    };
    assert!(namespace.up(&project, "").stderr.contains("The new volume uploads gets 1Gi"));
    in_each("printf a >/u/f");
    namespace.up(&project, "--scale web=3");
    in_each("printf b >>/u/f");
    assert_eq!(in_each("cat /u/f"), "abbb".repeat(3));
    assert_eq!(namespace.up(&project, "").codes("note"), [""; 0]);
    assert_eq!(
        (in_each("cat /u/f"), namespace.names("pvc")),
        ("abbb".into(), vec!["persistentvolumeclaim/uploads-web-0".into()])
    );

    namespace.up(&project, "--scale web=2 --no-auto");
    let refusal = namespace.davit(&project, "up -d --scale web=2").refuses("unsafe-change").to_string();
    assert!(refusal.contains("`uploads-web-1`") && refusal.contains("davit.shared"), "{refusal}");
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn manifests_fill_a_folder_once_and_a_file_follows_the_project_until_the_program_changes_it() {
    let namespace = Namespace::create();
    let project = project(
        "services: {app: {<<: *box, user: '1500', volumes: ['./html:/html', './settings.ini:/etc/settings.ini']}}",
    )
    .with("html/a/index.html", "one ")
    .with("settings.ini", "first");
    let release = |page: &str, settings: &str| {
        project.write("html/a/index.html", page);
        project.write("settings.ini", settings);
        namespace.deploy(&project, "");
        namespace.eventually("kubectl rollout status statefulset/app --timeout 10s");
        namespace.inside("app-0", "cat /html/a/index.html /etc/settings.ini; touch /html/a/index.html /html/a/new")
    };
    assert_eq!([release("one ", "first"), release("two ", "second")], ["one first", "one second"]);
    namespace.inside("app-0", "printf own >/etc/settings.ini");
    project.write("html/a/index.html", "one ");
    project.write("settings.ini", "third");
    let warning = namespace.up(&project, "--yes").message("folder-is-data");
    assert!(text(&warning["message"]).contains("`settings.ini`"), "{warning}");
    assert_eq!(namespace.inside("app-0", "cat /etc/settings.ini"), "own");
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn a_full_disk_is_called_that() {
    let namespace = Namespace::create();
    let app = |keys: &str| {
        project(&format!(
            "services: {{db: {{<<: *box, volumes: ['data:/d'], {keys}}}}}\nvolumes: {{data: {{labels: {{davit.size: 320Mi}}}}}}"
        ))
    };
    let calm = app("");
    assert_eq!(namespace.up(&calm, "").codes("warning"), [""; 0]);
    namespace.inside("db-0", "fallocate -l $(($(df -Pk /d | awk 'NR == 2 { print $4 }') - 2000))K /d/big");
    for command in ["ps", "up -d", "volumes list"] {
        let warning = namespace.davit(&calm, command).succeeds().message("volume-full");
        assert!(text(&warning["message"]).contains("`data-db-0` is 9"), "{command}: {warning}");
    }
    let writer = app("command: [dd, if=/dev/zero, of=/d/more, bs=1M]");
    namespace.davit(&writer, "up -d").refuses("volume-full");
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn only_those_get_in_who_could_under_docker() {
    let (namespace, abroad) = (Namespace::create(), Namespace::create());
    let project = project(
        "x-server: &server
  <<: *box
  command: [sh, -c, 'httpd -p 80 -h /etc; httpd -p 81 -h /etc; trap exit TERM; sleep inf & wait']
services:
  web: {<<: *server, networks: [front, back], ports: ['80'], deploy: {update_config: {order: stop-first}}}
  db: {<<: *server, networks: [back]}
  visitor: {<<: *box, networks: [front]}
networks: {front: , back: }",
    );
    namespace.up(&project, "");
    namespace.up(&project, "--ref pr-1 web");
    abroad.up(&project, "visitor");
    let [web, db] = ["deploy/web", "deploy/db"].map(|pod| namespace.inside(pod, "hostname -i").trim().to_owned());
    let knock = format!(
        "for at in '{web} 80' '{web} 81' '{db} 80'; do timeout 2 nc $at -e true 2>/dev/null && printf y || printf n; done"
    );
    for (place, pod, right) in [
        (&namespace, "deploy/web", "yyy"),
        (&namespace, "deploy/visitor", "yyn"),
        (&namespace, "deploy/web-pr-1", "ynn"),
        (&abroad, "deploy/visitor", "ynn"),
    ] {
        place.eventually(&format!(
            "found=$(kubectl exec {pod} -- sh -c {}); echo $found; [ $found = {right} ]",
            davit_document::shell_word(&knock)
        ));
    }
    let run = "$DAVIT --no-lock --helper-image busybox:local run --rm -T --no-deps web sh -c 'until timeout 2 wget -qO- db/hostname 2>/dev/null; do :; done'";
    let printed = namespace.sh(&format!("cd {}; {run}", project.folder.display()));
    assert!(printed.starts_with("db-"), "{printed}");
    assert!(namespace.inside("deploy/web-pr-1", "grep -w db /etc/hosts").starts_with("192.0.2.1"));
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn exec_keeps_its_variables_out_of_the_request() {
    let (namespace, project) =
        (Namespace::create(), project(&format!("services: {{app: {{<<: *box, image: '{}'}}}}", real_image("busybox"))));
    namespace.up(&project, "");
    // The shell that waits for the program has the request's command as its own.
    let script = r#"'echo "$A"; cat /proc/[0-9]*/cmdline | grep -c "op[e]n sesame"; ls -A /dev/shm'"#;
    let line =
        format!("cd {}; $DAVIT exec --no-lock -T -e 'A=open sesame' app sh -c {script}", project.folder.display());
    assert_eq!(namespace.sh(&line), "open sesame\n0\n");
}
