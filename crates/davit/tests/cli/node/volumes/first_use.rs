//! What a new volume holds, and who can share it.

use super::{boxes, project, within};
use crate::support::{Namespace, Project, registry};

/// Its `/site` belongs to the user 1500, and it has no program but a copy of `sleep`.
fn image_without_shell(namespace: &Namespace) -> String {
    let image = format!("{}/{}/bare:1", registry(), namespace.name);
    let dockerfile = "FROM busybox:local AS made
RUN mkdir -p /root/site/private /root/bin && cp /bin/busybox /root/bin/sleep && cd /root/site && echo page >index && ln -s index link &&\\
    chmod 700 private && chmod 750 . && chown -hR 1500:1600 .
FROM scratch
COPY --from=made /root /
USER 1500:1600
CMD [\"/bin/sleep\", \"inf\"]";
    let context = Project::empty().with("Dockerfile", dockerfile);
    namespace.docker(&context.folder, &format!("build -q -t {image} . && docker push -q {image}")).succeeds();
    image
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn a_new_volume_gets_the_files_of_an_image_without_a_shell_before_anything_starts_and_once() {
    let (by_up, by_convert) = (Namespace::create(), Namespace::create());
    let image = image_without_shell(&by_up);
    let compose = |release: u32| {
        boxes(&format!(
            "services:
  first:
    <<: *box
    command: [sh, -c, 'cd /www; stat -c \"%n %u:%g %a\" . * >/tmp/seen; trap exit TERM; sleep inf & wait']
    environment: {{RELEASE: {release}}}
    volumes: ['site:/www', {{type: volume, source: plain, target: /etc/plain, volume: {{nocopy: true}}}}]
  owner: {{image: '{image}', stop_grace_period: 1s, depends_on: [first], volumes: ['site:/site']}}
volumes: {{site: , plain: }}"
        ))
    };
    let (project, seen) = (
        Project::new(&compose(1)),
        ". 1500:1600 750\nindex 1500:1600 644\nlink 1500:1600 777\nprivate 1500:1600 700\n",
    );
    by_convert.deploy(&project, "--auto");
    by_up.up(&project, "first");
    assert_eq!(within(&by_up, "first-0", "cat /tmp/seen; rm -r /www/*"), seen);
    assert_eq!(by_convert.inside("first-0", "grep . /tmp/seen"), seen);

    project.write("compose.yaml", compose(2));
    by_up.sh("kubectl delete jobs --all");
    by_up.up(&project, "");
    assert_eq!(within(&by_up, "first-0", "ls -A /www"), "");
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn volumes_are_filled_saved_and_restored_under_restricted_pod_security() {
    let namespace = Namespace::create();
    namespace.sh(&format!("kubectl label namespace {} pod-security.kubernetes.io/enforce=restricted", namespace.name));
    let project = project(&format!(
        "x-hard: &hard {{user: '1500:1600', cap_drop: [ALL], security_opt: [no-new-privileges]}}
services:
  app: {{<<: [*box, *hard], volumes: ['site:/www', './conf:/conf', /anonymous]}}
  owner: {{<<: *hard, image: '{}', stop_grace_period: 1s, volumes: ['site:/site']}}
volumes: {{site: }}",
        image_without_shell(&namespace)
    ))
    .with("conf/a", "a");
    namespace.up(&project, "");
    let script = "touch /www/new /conf/new /anonymous/new; cat /www/link /conf/a; stat -c ' %u %a' /www";
    assert_eq!(within(&namespace, "app-0", script), "page\na 1500 750\n");
    namespace.davit(&project, "volumes export site -o site.tar").succeeds();
    within(&namespace, "app-0", "rm /www/index");
    namespace.davit(&project, "volumes import site site.tar --replace").succeeds().message("owners-not-kept");
    assert_eq!(within(&namespace, "app-0", script), "page\na 1500 750\n");
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn a_job_and_replicas_share_files_sockets_and_pipes_across_restarts() {
    let namespace = Namespace::create();
    let project = project(&format!(
        "services:
  prepare: {{image: 'busybox:local', command: [mkfifo, /run/shared/pipe], volumes: ['shared:/run/shared']}}
  server:
    image: {}
    command: [redis-server, --unixsocket, /data/socket, --unixsocketperm, '777']
    volumes: ['shared:/data']
    depends_on: {{prepare: {{condition: service_completed_successfully}}}}
  client: {{<<: *box, image: '{0}', scale: 2, volumes: ['shared:/shared'], depends_on: [server]}}
  once: {{<<: *box, restart: 'no', healthcheck: {{disable: true}}, environment: [RELEASE], volumes: ['shared:/shared']}}
volumes: {{shared: }}",
        crate::support::real_image("redis")
    ));
    assert_eq!(namespace.up(&project, "").states("once").last().unwrap(), "running");
    let clients = || namespace.names("pods -l app.kubernetes.io/name=client");
    let [one, two] = &clients()[..] else { panic!("{:?}", clients()) };
    namespace.sh(&format!("kubectl exec {one} -- sh -c 'echo through >/shared/pipe' & kubectl exec {two} -- cp /shared/pipe /shared/got; wait"));
    namespace.sh("kubectl delete pods -l app.kubernetes.io/name=server");
    assert_eq!(namespace.inside(one, "redis-cli -s /shared/socket ping && cat /shared/got"), "PONG\nthrough\n");

    // A Job that never ends gives way to its successor, and comes back in a rollback.
    let jobs = || namespace.names("jobs -l app.kubernetes.io/name=once");
    let first = jobs();
    project.write(".env", "RELEASE=2");
    namespace.up(&project, "");
    assert!(jobs().len() == 1 && jobs() != first, "{:?}", jobs());
    namespace.davit(&project, "rollback").succeeds();
    assert_eq!(jobs(), first);
}
