//! What somebody has changed by hand.

use super::{WEB, apply, diff};
use crate::support::Namespace;

#[test]
#[ignore = "needs an API server; run tools/test"]
fn changes_by_hand_are_shown_and_undone() {
    let (namespace, compose) =
        (Namespace::without_pods(), "services: {web: {image: web, expose: [80], working_dir: /app}}");
    apply(&namespace, compose, "");
    let specs = || namespace.field("deploy/web service/web", ".items[*].spec");
    let wanted = specs();
    for (command, shown) in [
        ("scale deploy/web --replicas 3", "spec.replicas: 3 -> 1"),
        ("set image deploy/web web=other", "image: \"other\" -> \"web\""),
        ("rollout undo deploy/web", "image: \"other\" -> \"web\""),
        ("set env deploy/web DEBUG=1", "env[DEBUG].value: removed"),
        (
            r#"patch deploy/web --type json -p '[{"op": "remove", "path": "/spec/template/spec/containers/0/workingDir"}]'"#,
            "workingDir: added",
        ),
        (r#"patch service/web -p '{"spec": {"ports": [{"name": "more", "port": 81}]}}'"#, "ports[more].port: removed"),
    ] {
        namespace.eventually("kubectl get deploy/web -o jsonpath='{.metadata.generation} {.status.observedGeneration}' | awk '{ exit $1 != $2 }'");
        namespace.sh(&format!("kubectl {command}"));
        let text = diff(&namespace, compose, "");
        assert!(text.contains(shown), "{command}:\n{text}");
        apply(&namespace, compose, "");
        assert_eq!((specs(), diff(&namespace, compose, "")), (wanted.clone(), String::new()), "{command}");
    }
}

#[test]
#[ignore = "needs an API server; run tools/test"]
fn a_restart_a_label_and_an_autoscalers_count_stay() {
    let namespace = Namespace::without_pods();
    apply(&namespace, WEB, "--scale web=2");
    namespace.sh("kubectl rollout restart deploy/web; kubectl label deploy/web team=a; kubectl autoscale deploy/web --min 2 --max 5");
    apply(&namespace, WEB, "");
    assert_eq!(namespace.field("deploy/web", ".spec.replicas"), "2");
    namespace.sh("kubectl scale deploy/web --replicas 4");
    assert_eq!(diff(&namespace, WEB, ""), "");
    apply(&namespace, "services: {web: {image: 'web:2'}}", "");
    let web = namespace.get("deploy/web");
    assert!(web["spec"]["replicas"] == 4 && web["metadata"]["labels"]["team"] == "a", "{web}");
    assert!(
        web["spec"]["template"]["metadata"]["annotations"]["kubectl.kubernetes.io/restartedAt"].is_string(),
        "{web}"
    );
}

#[test]
#[ignore = "needs an API server; run tools/test"]
fn a_strategy_that_the_server_has_filled_in_can_change() {
    let namespace = Namespace::without_pods();
    let object = |strategy: &str| {
        let spec = format!(
            "{{{strategy} selector: {{matchLabels: {{a: b}}}}, template: {{metadata: {{labels: {{a: b}}}}, spec: {{containers: [{{name: c, image: i}}]}}}}}}"
        );
        format!(
            "{WEB}\nx-davit: {{objects: [{{render: raw, use: {{apiVersion: apps/v1, kind: Deployment, metadata: {{name: own}}, spec: {spec}}}}}]}}"
        )
    };
    apply(&namespace, &object(""), "");
    apply(&namespace, &object("strategy: {type: Recreate},"), "");
    assert_eq!(namespace.field("deploy/own", ".spec.strategy"), r#"{"type":"Recreate"}"#);
    assert_eq!(diff(&namespace, &object("strategy: {type: Recreate},"), ""), "");
}
