//! Users' data hangs on these names, selectors and paths. A difference here is a break, not a test to update.

use serde_json::Value;

use crate::support::{Project, each, repository, text};

fn layout(name: &str, object: &Value) -> String {
    let spec = &object["spec"];
    let pod = &spec["template"]["spec"];
    let containers = pod["containers"].as_array().into_iter().flatten();
    let mounts = containers.flat_map(|container| container["volumeMounts"].as_array().into_iter().flatten());
    let mounts = mounts.map(|mount| {
        format!("{}/{}@{}", text(&mount["name"]), mount["subPath"].as_str().unwrap_or(""), text(&mount["mountPath"]))
    });
    let claims = each(&each(&spec["volumeClaimTemplates"], "metadata"), "name");
    let fields = [
        ("selector", &spec["selector"]),
        ("clusterIP", &spec["clusterIP"]),
        ("serviceName", &spec["serviceName"]),
        ("podManagementPolicy", &spec["podManagementPolicy"]),
        ("claims", &claims),
        ("mounts", &Value::from_iter(mounts)),
    ];
    let stated = fields
        .into_iter()
        .filter(|(_, value)| !value.is_null() && value.as_array().is_none_or(|items| !items.is_empty()));
    // A Job is meant to get a new name with each change of its pod.
    let name = name.rsplit_once('-').filter(|_| object["kind"] == "Job").map_or(name, |(stem, _)| stem);
    stated.fold(format!("{name}\n"), |lines, (key, value)| format!("{lines}  {key}: {value}\n"))
}

#[test]
fn the_examples_keep_their_names_selectors_and_volume_layout() {
    let mut actual = String::new();
    for (example, arguments) in [("hello", ""), ("hello", "dev Fix/12"), ("hello", "--compat k8ify"), ("shop", "prod")]
    {
        actual += &format!("# {example}: convert {arguments}\n").replace(" \n", "\n");
        let objects = Project::copy_of(&repository().join("examples").join(example))
            .convert(&format!("{arguments} --no-auto --no-network-policies"));
        actual.extend(objects.all.iter().map(|(name, object)| layout(name, object)));
    }
    assert!(actual == include_str!("identity.txt"), "the layout is now:\n{actual}");
}

#[test]
fn the_claims_that_auto_makes_keep_their_names() {
    let project = Project::new(
        "services:
  app:
    image: app
    volumes: [./data/db:/a, ./cache:/b, ./фото:/c, ../up:/d, ~/app:/e, '${HOME}/x/:/f', '${DATA:-./d}/db:/g', $PWD/logs:/h,
              /mnt/docker-volumes/a-very-long-name-of-an-application/app:/i, /anonymous]
  other: {image: app, volumes: ['.:/project', 'cache:/cache']}
volumes: {cache: }",
    );
    let objects = project.with_variable("PWD", "/elsewhere").convert("--no-network-policies --no-upload");
    let actual = String::from_iter(
        objects.all.iter().filter(|(name, _)| !name.starts_with("Service")).map(|(name, object)| layout(name, object)),
    );
    assert!(actual == include_str!("auto_identity.txt"), "the layout is now:\n{actual}");
}

/// A Job's name hashes its fields in their order, so this uses every key that reaches a pod.
const JOBS: &str = "services:
  db: {image: db, healthcheck: {test: ok}, environment: [A=b]}
  schema: {image: app, environment: [A=b], depends_on: {db: {condition: service_healthy}}}
  migrate:
    image: app
    entrypoint: [sh]
    command: [migrate]
    working_dir: /app
    user: '5:6'
    group_add: ['7']
    environment: [A=c]
    ports: ['80']
    volumes: ['data:/data', /scratch, './conf:/conf:ro']
    tmpfs: /tmp
    shm_size: 1m
    secrets: [token]
    configs: [settings]
    hostname: migration
    extra_hosts: ['api:192.0.2.1']
    dns_opt: ['ndots:2']
    init: true
    sysctls: {net.ipv4.tcp_syncookies: 1}
    cap_drop: [ALL]
    read_only: true
    security_opt: [no-new-privileges]
    stdin_open: true
    tty: true
    platform: linux/amd64
    runtime: gvisor
    restart: on-failure:2
    stop_grace_period: 5s
    healthcheck: {test: ok}
    pre_start: [{command: [prepare]}]
    pre_stop: [{command: [flush]}]
    deploy: {resources: {limits: {memory: 1g}}, placement: {constraints: [node.labels.disk==ssd]}}
    labels: {team: shop, davit.kind: job, davit.imagePullSecretName: login, davit.fillFromImage: 'true'}
    depends_on: {schema: {condition: service_completed_successfully}}
    x-davit: {workload: {activeDeadlineSeconds: 600}}
volumes: {data: }
secrets: {token: {file: conf/app.conf}}
configs: {settings: {content: text}}
";

/// A Job with a new name runs again, and a snapshot with a new name restarts the pods that read it.
#[test]
fn jobs_and_snapshots_keep_their_names() {
    let project = Project::new(JOBS).with("conf/app.conf", "text");
    let mut actual = String::new();
    for arguments in ["--binds carry", "dev pr-1 --binds carry --freeze off", "--compat k8ify"] {
        let objects = project.convert(&format!("{arguments} --no-auto"));
        let hashed = objects.all.iter().filter(|(_, object)| object["kind"] == "Job" || object["immutable"] == true);
        actual += &format!("# convert {arguments}\n");
        actual.extend(hashed.map(|(name, _)| format!("{name}\n")));
    }
    assert!(actual == include_str!("hashed_names.txt"), "the names are now:\n{actual}");
}
