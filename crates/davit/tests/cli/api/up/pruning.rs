//! What is deleted, and what never is.

use super::{WEB, apply, try_apply};
use crate::support::{Namespace, Project};

#[test]
#[ignore = "needs an API server; run tools/test"]
fn only_what_has_left_the_file_is_pruned() {
    let namespace = Namespace::without_pods();
    let shop = |more: &str| {
        format!(
            "services:\n  web: {{image: web}}\n  debug: {{image: debug, profiles: [debug], configs: [tools]}}\n  {more}
configs: {{tools: {{content: a, labels: {{davit.freeze: 'false'}}}}}}\nvolumes: {{data: {{labels: {{davit.shared: 'true'}}}}}}"
        )
    };
    let kinds = "deployments,configmaps,pvc -l davit.dev/project";
    apply(&namespace, WEB, "--ref other");
    apply(&namespace, "services: {blog: {image: blog}}", "-p blog");
    apply(&namespace, &shop("old: {image: old, volumes: ['data:/d']}"), "web old debug");
    let all = namespace.names(kinds);
    assert_eq!(all.len(), 7, "{all:?}");
    apply(&namespace, &shop(""), "web");
    assert_eq!(namespace.names(kinds), all);
    assert_eq!(apply(&namespace, &shop(""), "").codes("note"), ["claims-left-over"]);
    assert_eq!(namespace.names(kinds), Vec::from_iter(all.into_iter().filter(|name| name != "deployment/old")));
    assert!(try_apply(&namespace, &shop(""), "wbe").refuses("undefined-service")["help"].to_string().contains("`web`"));
}

#[test]
#[ignore = "needs an API server; run tools/test"]
fn removing_every_workload_takes_consent() {
    let (namespace, other) = (Namespace::without_pods(), "services: {blog: {image: blog}}");
    apply(&namespace, WEB, "");
    try_apply(&namespace, other, "").refuses("prunes-everything");
    assert_eq!(namespace.names("deployments"), ["deployment/web"]);
    apply(&namespace, other, "--yes");
    assert_eq!(namespace.names("deployments"), ["deployment/blog"]);
}

#[test]
#[ignore = "needs an API server; run tools/test"]
fn a_custom_resource_is_found_without_revisions_and_goes_only_with_its_data() {
    let namespace = Namespace::without_pods();
    let group = format!("{}.example.com", namespace.name);
    let compose = format!(
        "{WEB}
x-davit:
  objects:
    - {{render: raw, use: {{apiVersion: {group}/v1, kind: Database, metadata: {{name: a}}}}}}
    - {{render: raw, use: {{apiVersion: v1, kind: LimitRange, metadata: {{name: a}}, spec: {{limits: []}}}}}}
    - render: raw
      use:
        apiVersion: apiextensions.k8s.io/v1
        kind: CustomResourceDefinition
        metadata: {{name: databases.{group}}}
        spec:
          group: {group}
          scope: Namespaced
          names: {{kind: Database, plural: databases}}
          versions: [{{name: v1, served: true, storage: true, schema: {{openAPIV3Schema: {{type: object}}}}}}]"
    );
    let left = || namespace.names(&format!("limitranges,databases.{group}"));
    apply(&namespace, &compose, "");
    assert_eq!(left(), ["database/a", "limitrange/a"]);
    namespace.sh("kubectl delete secrets -l davit.dev/revision");
    assert_eq!(apply(&namespace, WEB, "").codes("note"), ["data-left-over"]);
    namespace.davit(&Project::new(WEB), "down").succeeds();
    assert_eq!(left(), ["database/a"]);
    namespace.davit(&Project::new(WEB), "down -v --yes").succeeds();
    assert_eq!(left(), [""; 0]);
    namespace.sh(&format!("kubectl delete crd databases.{group}"));
}

#[test]
#[ignore = "needs an API server; run tools/test"]
fn a_key_stays_with_its_claim_and_an_external_claim_stays_for_good() {
    let namespace = Namespace::without_pods();
    let shop = |files: &str, more: &str| {
        let compose = format!(
            "x-targetCfg: {{encryptedVolumeScheme: appuio-cloudscale}}
services:\n  web: {{image: web, volumes: ['files:/f']}}\n  {more}
volumes: {{files: {files}, vault: {{labels: {{davit.shared: 'true', davit.storageClass: ssd-encrypted}}}}}}"
        );
        Project::new(&compose).with(".env", "vault_luks_key=open-sesame")
    };
    let shared = "{labels: {davit.shared: 'true', davit.subPath: 'false'}}";
    let left = || namespace.names("pvc,secrets -l !davit.dev/revision");
    namespace.up(&shop(shared, "db: {image: db, volumes: ['vault:/d']}"), "--no-wait");
    let all = ["persistentvolumeclaim/files", "persistentvolumeclaim/vault", "secret/vault-luks-key"];
    namespace.up(&shop(shared, ""), "--no-wait");
    namespace.davit(&shop(shared, ""), "down").succeeds();
    assert_eq!(left(), all);
    let external = shop("{external: true}", "");
    assert_eq!(namespace.davit(&external, "down -v").refuses("deletes-data")["output"].as_array().unwrap().len(), 2);
    namespace.up(&external, "--no-wait");
    namespace.davit(&Project::empty(), "down -p shop -v --yes").succeeds();
    assert_eq!(left(), all[..1]);
}
