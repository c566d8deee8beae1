//! Whose objects `up` leaves alone.

use super::{WEB, apply, try_apply};
use crate::support::{Namespace, Project};

#[test]
#[ignore = "needs an API server; run tools/test"]
fn the_objects_of_others_are_refused_even_with_consent() {
    let namespace = Namespace::without_pods();
    for (prepare, cause) in [
        ("true", "davit did not make it"),
        ("kubectl label service/web davit.dev/project=blog", "the project `blog`"),
        ("kubectl label service/web davit.dev/project=shop davit.dev/ref=x", "another ref"),
        ("kubectl annotate service/web meta.helm.sh/release-name=a", "Helm manages"),
        ("kubectl annotate service/web argocd.argoproj.io/tracking-id=a", "Argo CD manages"),
        ("kubectl label service/web davit.dev/project=shop kustomize.toolkit.fluxcd.io/name=a", "Flux manages"),
    ] {
        namespace.sh(&format!("kubectl create service clusterip web --clusterip None && {prepare}"));
        let error = try_apply(&namespace, WEB, "--yes --accept-changes").refuses("object-in-the-way");
        assert!(error["message"].to_string().contains(cause), "{error}");
        namespace.davit(&Project::new(WEB), "down -v --yes").succeeds();
        assert_eq!(namespace.names("deployments,services,secrets"), ["service/web"]);
        namespace.sh("kubectl delete service/web");
    }
}

#[test]
#[ignore = "needs an API server; run tools/test"]
fn another_projects_claim_is_not_mounted() {
    let (namespace, compose) =
        (Namespace::without_pods(), "services: {db: {image: db, volumes: ['data:/d']}}\nvolumes: {data: }");
    apply(&namespace, compose, "-p blog");
    namespace.eventually("kubectl get pvc/data-db-0");
    namespace.davit(&Project::new(compose), "down -p blog").succeeds();
    assert!(
        try_apply(&namespace, compose, "--yes").refuses("object-in-the-way")["message"]
            .to_string()
            .contains("data-db-0")
    );
}

#[test]
#[ignore = "needs an API server; run tools/test"]
fn a_command_for_another_environment_is_refused() {
    let namespace = Namespace::without_pods();
    let project = Project::new(WEB).with("compose.prod.yaml", "services: {}").with("compose.test.yaml", "services: {}");
    namespace
        .try_sh(&format!("DAVIT_ENVIRONMENT=prod {}", namespace.davit_line(&project, "up --no-wait")), "")
        .succeeds();
    for command in ["up --no-wait --yes", "up --no-wait -E test", "diff", "down", "history", "rollback 1"] {
        namespace.davit(&project, command).refuses("wrong-environment");
    }
    let project = project.with("compose.built.yaml", "services: {app: {build: {dockerfile_inline: no instruction}}}");
    namespace.davit(&project, "up --no-wait -E built").refuses("wrong-environment");
    namespace.davit(&project, "-E test up --no-wait --change-environment").succeeds();
    namespace.davit(&project, "rollback 1 -E test").refuses("revision-missing");
    namespace.sh("kubectl delete secrets -l davit.dev/revision");
    namespace.davit(&project, "down -E prod").refuses("wrong-environment");
    namespace.davit(&project, "down -E test").succeeds();
}

#[test]
#[ignore = "needs an API server; run tools/test"]
fn a_neighbour_that_convert_deployed_is_not_taken_over() {
    let namespace = Namespace::without_pods();
    namespace.deploy(&Project::new(WEB), "");
    namespace.deploy(&Project::new("services: {blog: {image: blog, environment: {A: b}}}"), "");
    let before = namespace.names("deployments,services,secrets");
    assert_eq!(apply(&namespace, WEB, "--yes").codes("warning"), ["workloads-left-alone"]);
    namespace.davit(&Project::new(WEB), "down").succeeds();
    assert_eq!(
        namespace.names("deployments,services,secrets"),
        Vec::from_iter(before.into_iter().filter(|name| name.contains("blog")))
    );
}

#[test]
#[ignore = "needs an API server; run tools/test"]
fn a_ref_shares_no_singleton_of_another_project() {
    let (namespace, compose) =
        (Namespace::without_pods(), "services: {db: {image: db, labels: {davit.singleton: 'true'}}}");
    apply(&namespace, compose, "-p blog");
    try_apply(&namespace, compose, "--ref a").refuses("object-in-the-way");
    // Nor does a new namespace in the Compose file start it a second time.
    try_apply(&namespace, &format!("x-davit: {{namespace: {}-new}}\n{compose}", namespace.name), "-p blog")
        .refuses("runs-elsewhere");
}

const WITH_SINGLETON: &str = "services:
  db: {image: db, labels: {davit.singleton: 'true'}, volumes: ['data:/d']}
  web: {image: web}
volumes: {data: {labels: {davit.singleton: 'true'}}}";

#[test]
#[ignore = "needs an API server; run tools/test"]
fn a_ref_neither_replaces_nor_stops_a_singleton_for_its_data() {
    let (namespace, project) = (Namespace::without_pods(), Project::new(WITH_SINGLETON).with("new/f", ""));
    apply(&namespace, WITH_SINGLETON, "");
    namespace.eventually("kubectl get pvc/data-db-0");
    for command in ["import data new --replace", "export data -o data.tar"] {
        let error = namespace.davit(&project, &format!("volumes {command} --ref pr-1")).refuses("object-in-the-way");
        assert!(error["message"].to_string().contains("singleton"), "{error}");
    }
}

#[test]
#[ignore = "needs an API server; run tools/test"]
fn refs_take_turns_at_their_singletons() {
    let (namespace, project) = (Namespace::without_pods(), Project::new(WITH_SINGLETON));
    apply(&namespace, WITH_SINGLETON, "--ref a");
    let claim = namespace.eventually("kubectl get pvc/data-db-0 -o jsonpath={.metadata.uid}");
    // The finalizer holds `down` up until `up` is seen to wait for it.
    let finalizers = |list: &str| {
        format!(r#"kubectl patch deploy/web-a --type merge -p '{{"metadata": {{"finalizers": {list}}}}}'"#)
    };
    let log = project.folder.join("up.log").display().to_string();
    namespace.sh(&format!(
        "set -e; {hold}; {down} & down=$!
         until kubectl get deploy/web-a -o yaml | grep -q deletionTimestamp; do kill -0 $down; done
         {up} 2>{log} & up=$!
         until grep -qE 'Waiting for another run|\"(done|error)\"' {log}; do sleep 0.1; done
         {release}; wait $down; wait $up; grep 'Waiting for another run' {log}",
        hold = finalizers(r#"["example.com/hold"]"#),
        release = finalizers("null"),
        down = namespace.davit_line(&project, "down -v --yes --ref a"),
        up = namespace.davit_line(&project, "up --no-wait --ref b"),
    ));
    assert_ne!(namespace.eventually("kubectl get pvc/data-db-0 -o jsonpath={.metadata.uid}"), claim);
    assert_eq!(namespace.names("deployments,statefulsets"), ["deployment/web-b", "statefulset/db"]);
}
