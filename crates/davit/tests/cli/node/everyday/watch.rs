//! `watch`.

use super::script;
use crate::support::{Namespace, Project, registry};

const DOCKERFILE: &str = r#"FROM busybox:local
COPY . /app
USER 7
CMD ["sh", "-c", "cp /app/settings.conf /dev/shm/read-at-start; trap exit TERM; sleep inf & wait"]"#;

fn watching(compose: &str, steps: &str) -> (Namespace, Project) {
    watching_with("watch", compose, steps)
}

fn watching_with(command: &str, compose: &str, steps: &str) -> (Namespace, Project) {
    let namespace = Namespace::create();
    let project =
        Project::new(&format!("name: {}\nx-davit: {{registry: '{}'}}\n{compose}", namespace.name, registry()))
            .with("app/Dockerfile", DOCKERFILE)
            .with("app/.dockerignore", "*.secret\n")
            .with("app/src/main.py", "1")
            .with("app/src/gone.py", "1")
            .with("app/settings.conf", "1")
            .with("app/packages.txt", "1");
    namespace.docker(&project.folder, "version").succeeds();
    let start = r#"set -e; $D $COMMAND >watch.log 2>&1 & watch=$!; await 'grep -q Watching watch.log'
        holds() { await "$D exec app sh -c '$1' 2>/dev/null"; }"#;
    script(
        &namespace,
        &project,
        &format!("COMMAND='{command}'; {start}\n{steps}\nkill $watch; wait $watch; ! grep -A9 ^warning watch.log"),
    )
    .succeeds();
    (namespace, project)
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn each_action_of_develop_is_carried_out() {
    let compose = "services:
  app:
    build: app
    develop:
      watch:
        - {action: sync, path: app/src, target: /app/src, ignore: [cache/]}
        - {action: sync+exec, path: app, include: '*.sql', target: /app, exec: {command: sh -c 'cat *.sql >$$TO', working_dir: /app, environment: {TO: /dev/shm/ran}}}
        - {action: sync+restart, path: app/settings.conf, target: /app/settings.conf}
        - {action: restart, path: trigger}
        - {action: rebuild, path: app/packages.txt}";
    let (namespace, project) = watching(
        compose,
        r#"mkdir -p app/src/cache 'app/src/new folder'; touch app/src/cache/x app/src/.main.py.swp 'app/src/new folder/f'; rm app/src/gone.py
        echo 2 >app/src/saved; mv app/src/saved app/src/main.py
        holds 'cd /app/src; grep -q 2 main.py && [ "$(find . | sort | xargs)" = ". ./main.py ./new folder ./new folder/f" ]'
        echo select >app/a.sql; holds 'grep -q select /dev/shm/ran'
        echo 2 >app/settings.conf; holds 'grep -q 2 /dev/shm/read-at-start && grep -q 2 /app/src/main.py && [ ! -e /app/src/gone.py ]'
        pod=$($D ps -q --status running); touch trigger; holds "[ \$(hostname) != $pod ] && grep -q 2 /dev/shm/read-at-start"
        echo 2 >app/packages.txt; holds 'grep -q 2 /app/packages.txt && grep -q 2 /dev/shm/read-at-start'
        echo 3 >app/settings.conf; holds 'grep -q 3 /dev/shm/read-at-start'"#,
    );
    namespace.up(&project, "");
    assert_eq!(namespace.field("deploy/app", ".spec.template.spec.volumes"), "");
    assert!(namespace.names("secrets").iter().all(|name| !name.contains("watch")));
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn a_bind_of_the_source_is_synced_again_after_a_restart_and_spares_a_volume() {
    watching(
        "services: {app: {build: app, volumes: ['./app:/app', 'data:/app/src/uploads']}}\nvolumes: {data: }",
        r#"holds 'echo kept >/app/src/uploads/f'
        mkdir app/src/uploads; echo local >app/src/uploads/f; touch app/a.secret; echo 2 >app/src/main.py
        holds 'grep -q 2 /app/src/main.py && [ ! -e /app/a.secret ]'
        $D exec app kill 1 || true; await '$D ps | grep -q "running  *1 "'; holds 'grep -q 2 /app/src/main.py'
        rm -r app/src; holds '[ ! -e /app/src/main.py ]'; holds 'grep -q kept /app/src/uploads/f'"#,
    );
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn only_the_files_of_this_machine_are_deleted_and_nothing_in_a_volume() {
    watching(
        "services:
  app:
    build: app
    user: '0'
    volumes: ['uploads:/app/src/static/uploads']
    develop: {watch: [{action: sync, path: app/src, target: /app/src}]}
volumes: {uploads: }",
        r#"mkdir -p app/src/static/uploads app/src/static/css; touch app/src/static/uploads/local app/src/static/css/a
        holds 'cd /app/src/static; [ -e css/a ] && touch made uploads/kept'
        mv app/src/static app/src/assets
        holds 'cd /app/src; [ -e assets/css/a ] && [ "$(find static | sort | xargs)" = "static static/made static/uploads static/uploads/kept static/uploads/local" ]'"#,
    );
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn a_rebuild_keeps_the_scale_of_up() {
    let compose = "services: {app: {build: app, develop: {watch: [{action: rebuild, path: app/packages.txt}]}}}";
    let steps = "echo 2 >app/packages.txt; holds 'grep -q 2 /app/packages.txt'";
    let (namespace, _) = watching_with("up --watch --scale app=2", compose, steps);
    assert_eq!(namespace.field("deploy/app", ".spec.replicas"), "2");
}
