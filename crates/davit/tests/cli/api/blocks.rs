//! What blocks give, Kubernetes accepts.

use crate::support::{Namespace, Project, block_cases, repository, repository_file};

#[test]
#[ignore = "needs an API server; run tools/test"]
fn every_current_case_and_render_is_accepted() {
    let namespace = Namespace::create();
    // A Pod is refused until its namespace has this.
    namespace.eventually("kubectl get serviceaccount/default");
    let further = Project::copy_of(&repository().join("crates/davit/tests/projects/every-render"));
    let example = Project::copy_of(&repository().join("examples/blocks"));
    namespace
        .dry_run(&(further.render("").run.stdout + &example.render("--values values.yaml --strict").run.stdout))
        .succeeds();
    for case in block_cases() {
        println!("{}", case.name);
        let run = namespace.dry_run(&case.project.render("").run.stdout);
        if case.name == "ingress-old-cluster" {
            assert!(
                run.stderr.contains("no matches for kind \"Ingress\" in version \"networking.k8s.io/v1beta1\""),
                "{run:?}"
            );
        } else {
            run.succeeds();
        }
    }
}

#[test]
#[ignore = "needs an API server; run tools/test"]
fn the_table_of_types_is_the_api_servers() {
    let table = repository_file("crates/davit-object/src/schema/kubernetes.txt");
    let current = Namespace::create().sh(&repository().join("tools/schema").display().to_string());
    assert!(table == current, "make it anew, as tools/schema says");
}
