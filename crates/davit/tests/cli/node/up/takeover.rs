//! What `davit convert` and `kubectl apply` have deployed goes on under `up`.

use super::{boxes, with_volume};
use crate::support::{Namespace, Project, real_image};

/// k8ify has each image pulled.
fn pullable(compose: &str) -> Project {
    Project::new(&compose.replace("busybox:local", &real_image("busybox")))
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn the_data_stays_and_removed_fields_go() {
    for (flags, pod, web) in [("--no-auto", "db-0", "web"), ("--compat k8ify", "db-oasp-0", "web-oasp")] {
        let shop = |more: &str| {
            pullable(&boxes(&format!(
                "services:
  db: {{<<: *box, volumes: ['data:/d']}}
  web: {{<<: *box, depends_on: [db], environment: {{KEPT: a, {more}}}, labels: {{{}}}}}
volumes: {{data: }}",
                more.replace("GONE", "davit.annotations.gone")
            )))
        };
        let namespace = Namespace::create();
        namespace.deploy(&shop("GONE: soon"), flags);
        namespace.inside(pod, "echo kept >/d/row");
        let uid = namespace.field(&format!("pod/{pod}"), ".metadata.uid");

        namespace.davit(&shop(""), &format!("up -d {flags}")).refuses("takeover");
        let diff = namespace.davit(&shop(""), &format!("diff {flags}")).succeeds().stdout;
        assert!(
            diff.contains("taken over; its pods restart") && diff.contains("metadata.annotations.gone: removed"),
            "{diff}"
        );
        namespace.up(&shop(""), &format!("--yes {flags}"));
        assert_eq!(namespace.field(&format!("pod/{pod}"), ".metadata.uid"), uid);
        assert_eq!(namespace.sh(&format!("kubectl exec {pod} -- cat /d/row")), "kept\n");
        namespace.inside(&format!("deploy/{web}"), "[ $KEPT$GONE = a ]");
        let deployment = namespace.get(&format!("deploy/{web}"));
        assert!(deployment["spec"]["template"]["spec"]["initContainers"].is_null(), "{deployment}");
        assert!(deployment["metadata"]["annotations"]["gone"].is_null(), "{deployment}");
        namespace.up(&shop(""), flags);
        assert_eq!(namespace.davit(&shop(""), &format!("diff --exit-code {flags}")).succeeds().stdout, "");
        namespace.davit(&shop(""), &format!("down -v --yes {flags}")).succeeds();
        assert_eq!(namespace.names("all,pvc,secrets"), [""; 0]);
    }
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn the_data_of_k8ify_is_copied_to_davits_names() {
    let (namespace, project) = (Namespace::create(), pullable(&with_volume("db", "data", "")));
    namespace.deploy(&project, "--compat k8ify");
    namespace.inside("db-oasp-0", "echo kept >/d/row");
    namespace.davit(&project, "up -d --yes").refuses("unsafe-change");
    namespace.up(&project, "--yes --accept-changes");
    assert_eq!(namespace.sh("kubectl exec db-0 -- cat /d/row"), "kept\n");
    assert_eq!(namespace.names("statefulsets"), ["statefulset/db"]);
}
