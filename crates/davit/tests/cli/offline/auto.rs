//! What `--auto` decides.

use serde_json::{Value, json};

use crate::support::{Objects, Project, each, text};

/// Each mount of the workload's first container, as `PATH=VOLUME/SUBPATH`.
fn mounts(objects: &Objects, workload: &str) -> Vec<String> {
    let mount = |mount: &Value| {
        format!("{}={}/{}", text(&mount["mountPath"]), text(&mount["name"]), mount["subPath"].as_str().unwrap_or(""))
    };
    objects.container(workload)["volumeMounts"].as_array().into_iter().flatten().map(mount).collect()
}

fn lock(images: &str) -> String {
    format!("version: 1\nimages: {{{}}}", images.replace('{', "{platform: linux/amd64, "))
}

#[test]
fn a_volume_of_several_services_is_one_claim_on_one_node_whatever_the_profiles() {
    let project = Project::new(
        "services:
  web: {image: app, scale: 2, volumes: ['files:/files', 'own:/own']}
  worker: {image: app, volumes: ['files:/files']}
  db: {image: db, volumes: ['data:/data']}
  backup: {image: app, profiles: [tools], volumes: ['data:/data:ro']}
  alone: {image: app, volumes: ['single:/single']}
  part: {image: app, profiles: [tools], volumes: ['single:/single'], labels: {davit.partOf: alone}}
volumes: {files: , own: , data: , single: }",
    );
    let help = project.refused("--no-auto", "volume-not-shared")["help"].to_string();
    assert!(help.contains("`--auto`") && help.contains("davit.shared: node"), "{help}");
    for arguments in ["--auto", "--auto --profile tools"] {
        let objects = project.convert(arguments);
        let claims = Vec::from_iter(objects.names().into_iter().filter(|name| name.starts_with("Pers")));
        assert_eq!(
            claims,
            ["PersistentVolumeClaim/data", "PersistentVolumeClaim/files", "PersistentVolumeClaim/own-web-0"]
        );
        assert_eq!(objects.get(claims[1])["spec"]["accessModes"], json!(["ReadWriteOnce"]));
        for (workload, group) in
            [("Deployment/web", "files"), ("Deployment/worker", "files"), ("Deployment/db", "data")]
        {
            let affinity = &objects.pod(workload)["affinity"];
            let term = &affinity["podAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"][0];
            assert_eq!(term["labelSelector"]["matchLabels"], json!({"davit.dev/same-node": group}));
            assert_eq!(objects.get(workload)["spec"]["template"]["metadata"]["labels"]["davit.dev/same-node"], group);
            assert!(affinity["podAntiAffinity"].is_null());
        }
        assert!(objects.pod("StatefulSet/alone")["affinity"].is_null());
        assert_eq!(objects.run.messages().iter().filter(|message| message["code"] == "one-node").count(), 1);
    }
    project.write("compose.override.yaml", "volumes: {files: {labels: {davit.shared: node}}}");
    assert!(!project.convert("").pod("Deployment/worker")["affinity"]["podAffinity"].is_null());
    project.write("compose.override.yaml", "volumes: {files: {labels: {davit.shared: 'false'}}}");
    project.refused("--auto", "volume-not-shared");
    project.write("compose.override.yaml", "volumes: {files: {labels: {davit.shared: 'true'}}}");
    assert!(project.convert("--auto").pod("Deployment/worker")["affinity"].is_null());
    Project::new("services: {app: {image: app}}").refused("--auto --compat k8ify", "conflicting-keys");
}

#[test]
fn the_name_of_a_folder_depends_on_nothing_but_how_it_is_written() {
    let compose = |more: &str| {
        format!(
            "x-path: &path '${{DATA:-./data}}/aliased'
services:
  app:
    image: app
    volumes: ['~/app:/a', '${{DATA:-./data}}/db:/b', /srv/meet/web:/c, ../up:/d, './data/x/:/e', {{type: bind, source: *path, target: /f}}{more}]"
        )
    };
    let names = |project: Project| mounts(&project.convert("--auto"), "StatefulSet/app")[..6].to_vec();
    let expected = names(Project::new(&compose("")));
    for (home, data) in [("/home/ci", "/mnt/data"), ("/Users/a b", "./other")] {
        assert_eq!(names(Project::new(&compose("")).with_variable("HOME", home).with_variable("DATA", data)), expected);
    }
    for more in [", /srv/meet/storage/web:/g", ", /srv/meet:/g", ", ./data:/g", ", ./data/x/y:/g", ", ./up:/g"] {
        assert_eq!(names(Project::new(&compose(more))), expected, "{more}");
    }
    let labelled = compose("") + "\n    labels: {davit.bind./c.name: site}";
    assert_eq!(names(Project::new(&labelled))[2], "/c=site/data");
}

#[test]
fn a_bind_below_another_is_the_same_data() {
    let project = Project::new(
        "services:
  all: {image: app, volumes: ['./data:/all']}
  db: {image: app, volumes: ['./data/db:/db']}
  reader: {image: app, volumes: ['./data/public:/public:ro', './data/log.txt:/log.txt:ro']}
  backup: {image: app, volumes: ['.:/project:ro']}",
    )
    .with("data/log.txt", "");
    let objects = project.convert("--auto");
    assert_eq!(mounts(&objects, "Deployment/all"), ["/all=data/data", "/all/db=data-db/data"]);
    assert_eq!(mounts(&objects, "Deployment/db"), ["/db=data-db/data"]);
    assert_eq!(mounts(&objects, "Deployment/reader"), ["/public=data/data/public", "/log.txt=data/data/log.txt"]);
    assert_eq!(
        mounts(&objects, "StatefulSet/backup"),
        ["/project=project/data", "/project/data=data/data", "/project/data/db=data-db/data"]
    );
}

#[test]
fn each_source_of_a_bind_has_its_fate() {
    let convert = |mount: &str| {
        let project = Project::new(&format!("services: {{app: {{image: app, volumes: ['{mount}']}}}}"));
        project.with("conf/a.conf", "a").with("big/file", vec![b'x'; 2 << 20]).davit_json("convert --no-upload -o -")
    };
    for (mount, kind) in [
        ("./conf:/x:ro", "ConfigMap"),
        ("./conf/a.conf:/x.conf:ro", "ConfigMap"),
        ("./conf:/x", "StatefulSet"),
        ("./absent:/x", "StatefulSet"),
        ("./absent:/x:ro", "Deployment"),
        ("./big:/x:ro", "StatefulSet"),
        ("./big/file:/x:ro", "StatefulSet"),
        ("/mnt/docker-volumes/app:/x", "StatefulSet"),
        ("/mnt/media:/x:ro", "StatefulSet"),
        ("/etc/localtime:/etc/localtime:ro", "Deployment"),
    ] {
        let objects = Objects::of(convert(mount).succeeds());
        assert!(objects.names().iter().any(|name| name.starts_with(kind)), "{mount}: {:?}", objects.names());
        assert_eq!(objects.warnings().join(""), "", "{mount}");
    }
    for mount in [
        "/var/run/docker.sock:/x",
        "/dev/dri:/x",
        "/var/log:/x",
        "/:/x:ro",
        "./absent.conf:/x.conf",
        "/srv/a.conf:/x.conf",
    ] {
        convert(mount).refuses("bind-ambiguous");
    }
}

#[test]
fn source_code_that_the_build_has_copied_is_left_out_but_never_data() {
    let project = Project::new(
        "services:
  whole: {build: ., volumes: ['.:/app', /app/node_modules, /cache]}
  part: {build: ., volumes: ['./src:/app/src', './uploads:/app/uploads', './notes:/app/notes', './lib:/elsewhere']}",
    )
    .with("Dockerfile", "FROM node\r\nWORKDIR /app\r\nCOPY . .\r\n");
    ["src/a.js", "uploads/a.js", "notes/a.txt", "lib/a.js"].iter().for_each(|path| project.write(path, ""));
    let objects = project.convert("--auto");
    assert_eq!(each(&objects.container("StatefulSet/whole")["volumeMounts"], "mountPath"), json!(["/cache"]));
    assert_eq!(
        each(&objects.container("StatefulSet/part")["volumeMounts"], "mountPath"),
        json!(["/app/uploads", "/app/notes", "/elsewhere"])
    );
    assert!(objects.run.message("source-not-mounted")["help"].to_string().contains("davit watch"));
    assert!(
        project
            .davit("explain --auto")
            .succeeds()
            .stdout
            .contains("mount /app: left out, because the image has this source code")
    );
}

#[test]
fn anonymous_volumes_are_claims_unless_labelled_and_have_the_projects_size() {
    let project = Project::new(
        "x-davit: {volumeSize: 5Gi}
services:
  kept: {image: db, volumes: [/logs]}
  scratch: {image: db, volumes: [/logs], labels: {davit.scratch: '/logs, /data'}}",
    )
    .with("davit.lock", lock("db: {volumes: [/data]}"));
    let objects = project.convert("--auto");
    let sizes = |objects: &Objects| {
        each(&each(&objects.get("StatefulSet/kept")["spec"]["volumeClaimTemplates"], "spec"), "resources")
    };
    assert_eq!(sizes(&objects), json!([{"requests": {"storage": "5Gi"}}, {"requests": {"storage": "5Gi"}}]));
    assert_eq!(sizes(&project.convert("--auto --volume-size 2G"))[0]["requests"]["storage"], "2Gi");
    assert_eq!((mounts(&objects, "Deployment/scratch").len(), objects.warnings()), (2, vec![]));
    assert!(project.davit("explain --auto").succeeds().stdout.contains("mount /data: the volume kept:/data"));
}

#[test]
fn a_service_that_is_never_restarted_is_a_job_unless_it_serves() {
    let objects = Project::new(
        "x-once: &once {image: app, restart: 'no'}
services:
  base: {image: db}
  seed: *once
  named: *once
  listening: {<<: *once, ports: ['80']}
  checked: {<<: *once, healthcheck: {test: ok}}
  labelled: {<<: *once, labels: {davit.kind: deployment}}
  exposing: {image: db, restart: 'no'}
  unstated: {image: app, environment: {URL: 'http://named:80'}, depends_on: [seed]}",
    )
    .with("davit.lock", lock("db: {ports: [5432/tcp]}"))
    .convert("--auto");
    assert_eq!(
        Vec::from_iter(objects.names().into_iter().filter(|name| name.starts_with("Job/"))),
        [objects.job("base"), objects.job("seed")]
    );
    assert_eq!(objects.get(objects.job("seed"))["metadata"]["annotations"]["davit.dev/ready-when"], "running");
}

#[test]
fn a_service_behind_a_proxy_gets_a_lasting_address_where_its_ports_are_known() {
    let objects = Project::new(
        "services:
  proxy: {image: nginx, depends_on: [php, bound, unknown], volumes: ['./conf.d:/etc/nginx/conf.d']}
  web: {image: app}
  php: {image: php}
  bound: {image: app, command: 'serve --bind 0.0.0.0:81'}
  unknown: {image: app}
  second-proxy: {image: app, command: nginx-entrypoint.sh, environment: {BACKEND: 'api:82'}}
  api: {image: app}",
    )
    .with("conf.d/site.conf", "proxy_pass http://web:8000;")
    .with("davit.lock", lock("php: {ports: [9000/tcp]}"))
    .convert("--auto");
    for (service, port) in [("web", 8000), ("php", 9000), ("bound", 81), ("api", 82)] {
        let spec = &objects.get(&format!("Service/{service}"))["spec"];
        assert_eq!((&spec["clusterIP"], each(&spec["ports"], "port")), (&Value::Null, json!([port])));
    }
    assert_eq!(objects.get("Service/unknown")["spec"]["clusterIP"], "None");
    assert_eq!(objects.warnings(), ["proxy-caches-dns"]);
}

#[test]
fn no_pod_names_the_image_of_another_that_fills_their_volume() {
    let compose = |tag: &str| {
        format!(
            "services: {{web: {{image: 'app:{tag}', volumes: ['site:/s']}}, proxy: {{image: proxy, volumes: ['site:/www:ro']}}}}\nvolumes: {{site: }}"
        )
    };
    let [one, two] = ["1", "2"].map(|tag| Project::new(&compose(tag)).convert("--auto"));
    assert_eq!(one.get("Deployment/proxy"), two.get("Deployment/proxy"));
    assert_ne!(one.job("fill-site"), two.job("fill-site"));
}

#[test]
fn a_health_check_runs_each_second_until_it_passes_unless_a_temporary_server_could_answer() {
    for (fields, period) in [
        ("healthcheck: {test: curl localhost}", json!(1)),
        ("healthcheck: {test: curl localhost, start_period: 1m, start_interval: 4s}", json!(4)),
        ("healthcheck: {test: curl localhost, interval: 1s}", json!(null)),
        ("healthcheck: {test: pg_isready -h localhost}", json!(1)),
        ("healthcheck: {test: pg_isready -U app}", json!(null)),
        ("healthcheck: {test: [CMD, mysqladmin, ping, -h, 127.0.0.1]}", json!(1)),
        ("healthcheck: {test: [CMD, mysqladmin, ping, -h, localhost]}", json!(null)),
        ("healthcheck: {test: mongosh 127.0.0.1 --eval 1}", json!(null)),
    ] {
        let project = Project::new(&format!("services: {{app: {{image: app, {fields}}}}}"));
        let objects = project.convert("--auto");
        let container = objects.container("Deployment/app");
        assert_eq!(container["startupProbe"]["periodSeconds"], period, "{fields}");
        if !period.is_null() {
            assert_eq!(container["startupProbe"]["exec"], container["readinessProbe"]["exec"]);
            assert_eq!(container["startupProbe"]["failureThreshold"], i32::MAX);
        }
        assert!(project.convert("--no-auto").container("Deployment/app")["startupProbe"].is_null());
    }
}
