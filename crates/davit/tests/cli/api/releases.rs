//! An exported chart through its life as a Helm release.

use crate::support::{Dice, Namespace, Project, given, tool};

#[test]
#[ignore = "needs an API server; run tools/test"]
fn a_chart_is_installed_upgraded_rolled_back_and_removed_without_its_data() {
    release_with(&tool("helm"), 2);
}

#[test]
#[ignore = "needs an API server; run tools/test"]
fn so_it_is_with_helm_3_which_keeps_no_old_snapshots() {
    release_with(&given("DAVIT_TEST_HELM_3"), 1);
}

fn release_with(program: &std::path::Path, snapshots: usize) {
    let namespace = Namespace::without_pods();
    let project = Project::new(
        "services:
  web: {image: web, environment: {MODE: one}, volumes: [files:/f], depends_on: {setup: {condition: service_completed_successfully}}}
  setup: {image: web}
  db: {image: db, volumes: [data:/d]}
volumes: {data: , files: {labels: {davit.shared: 'true'}}}",
    );
    project.davit("convert --format helm -o chart").succeeds();
    let helm =
        |arguments: &str| namespace.sh(&format!("cd {}; {} {arguments}", project.folder.display(), program.display()));
    let mode = || {
        let secret = namespace.field("deploy/web", "..secretRef.name");
        namespace.sh(&format!("kubectl get secret {secret} -o jsonpath={{.data.MODE}} | base64 -d"))
    };
    helm("install shop chart");
    let first_job = namespace.field("jobs", ".items[*].metadata.name");
    helm("upgrade shop chart --set services.web.environment.MODE=two --set services.setup.image=web:2");
    assert_eq!(mode(), "two");
    assert_ne!(namespace.field("jobs", ".items[*].metadata.name"), first_job);
    assert_eq!(namespace.sh("kubectl get secrets -l davit.dev/hash-of -o name").lines().count(), snapshots);
    helm("rollback shop 1");
    assert_eq!((mode(), namespace.field("jobs", ".items[*].metadata.name")), ("one".into(), first_job));
    helm("upgrade shop chart --set services.web.environment.MODE=two");
    assert_eq!(mode(), "two");
    namespace.eventually("kubectl get pvc data-db-0");
    helm("uninstall shop");
    assert_eq!(
        namespace.field("pvc", "range .items[*]}{.metadata.name}{.metadata.deletionTimestamp} {end"),
        "data-db-0 files "
    );
}

#[test]
#[ignore = "needs an API server; run tools/test"]
fn applying_the_same_output_again_changes_nothing() {
    let project = Project::new(
        "services:
  db: {image: db, volumes: [data:/data], healthcheck: {test: ok}, environment: ['SELF=http://db:1']}
  migrate: {image: app, depends_on: {db: {condition: service_healthy}}, mem_limit: 1g, cpus: 0.5}
  web:
    image: app
    ports: ['80']
    labels: {davit.expose: shop.example.com}
    depends_on: {migrate: {condition: service_completed_successfully}}
  report: {image: app, labels: {davit.schedule: '@daily'}}
volumes: {data: }",
    );
    let (namespace, manifests) = (Namespace::without_pods(), project.convert("").run.stdout);
    namespace.apply(&manifests);
    let again = namespace.apply(&manifests).stdout;
    assert!(again.lines().count() > 8 && again.lines().all(|line| line.ends_with(" unchanged")), "{again}");
}

#[test]
#[ignore = "needs an API server; run tools/test"]
fn a_warning_says_when_helm_cannot_store_the_release() {
    let namespace = Namespace::without_pods();
    for (kilobytes, fits) in [(420, false), (200, true)] {
        let mut dice = Dice::new(1);
        let noise = Vec::from_iter((0..kilobytes * 1000).map(|_| u8::try_from(dice.roll(256)).unwrap()));
        let project = Project::new("services: {app: {image: a, configs: [blob]}}\nconfigs: {blob: {file: blob}}")
            .with("blob", noise);
        let warnings = project.davit_json("convert --format helm -o chart").succeeds().codes("warning");
        let install = namespace.try_sh(&format!("helm install shop {}/chart", project.folder.display()), "");
        assert_eq!(warnings.contains(&"release-too-large".into()), !fits);
        assert_eq!(
            (install.status == Some(0), install.stderr.contains("Too long")),
            (fits, !fits),
            "{}",
            install.stderr
        );
    }
}
