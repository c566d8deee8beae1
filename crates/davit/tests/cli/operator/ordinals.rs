//! Pods that differ by ordinal.

use serde_json::{Value, json};

use super::{deployment, map};
use crate::support::{Namespace, Operator, documents, mounting, stateful_set};

const SECRETS: &str = ".spec.volumes[*].secret.secretName";

fn env(value: &str) -> String {
    format!("{{containers_dict: {{app: {{env_literal: {{ROLE: '{value}'}}}}}}}}")
}

/// One field of each pod, with `|` after each.
#[track_caller]
fn await_pods(namespace: &Namespace, path: &str, expected: &str) {
    namespace.await_field("pods -l app=web", &format!("range .items[*]}}{{{path}}}|{{end"), expected);
}

/// Whether all that `part` states is so in `whole`, to which the cluster has added its defaults.
fn is_part_of(part: &Value, whole: &Value) -> bool {
    match (part, whole) {
        (Value::Object(part), _) => part.iter().all(|(key, value)| is_part_of(value, &whole[key])),
        (Value::Array(part), Value::Array(whole)) => {
            let own: Vec<_> = whole
                .iter()
                .filter(|item| {
                    !item.to_string().contains("kube-api-access") || !item["image"].is_null() || !item["kind"].is_null()
                })
                .filter(|item| item["tolerationSeconds"].is_null())
                .collect();
            part.len() == own.len() && part.iter().zip(own).all(|(part, whole)| is_part_of(part, whole))
        }
        _ => part == whole,
    }
}

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn qualifiers_choose_the_pods_the_narrowest_last_and_preview_agrees() {
    let operator = Operator::start("");
    let namespace = &operator.namespace;
    let block = "{labels: {shard: s$(ordinal)}, nodeSelector: {zone: z$(ordinal + 1)}, tolerations: [{key: a, operator: Exists}],
        init_containers_dict: {side: {image: side, restartPolicy: Always}},
        containers_dict: {app: {image: 'app:$(ordinal)', args: [$(ordinal)], ports: [{containerPort: $(ordinal + 30000)}],
                                resources: {limits: {memory: 64Mi}}}}}";
    let annotations = [
        ("spoditor.io/mount-volume_0", mounting("a", "first", "/etc/role")),
        (
            "spoditor.io/mount-volume_1-max",
            mounting("b", "rest", "/etc/role").replace("\"secret\":", "\"shared\": true, \"secret\":"),
        ),
        ("spoditor.io/mount-volume_2-3", mounting("c", "middle", "/etc/role")),
        ("spoditor.io/mount-volume_-1", mounting("d", "low", "/etc/low")),
        ("davit.dev/pod", env("any")),
        ("davit.dev/pod_3", env("three")),
        ("davit.dev/pod_2-4", format!("[{}, {block}]", env("range"))),
    ];
    let mut set = stateful_set(3, &annotations);
    namespace.apply(&set.to_string());
    await_pods(namespace, SECRETS, "low-0 first-0|rest low-1|middle-2|");
    namespace.sh("kubectl scale sts/web --replicas 6");
    await_pods(namespace, SECRETS, "low-0 first-0|rest low-1|middle-2|middle-3|rest|rest|");
    await_pods(namespace, ".spec.containers[0].env[0].value", "any|any|range|three|range|any|");
    await_pods(namespace, ".spec.containers[0].ports[0].containerPort", "||30002|30003|30004||");

    set["spec"]["replicas"] = 6.into();
    let previewed = documents(&namespace.try_sh("$DAVIT preview -", &set.to_string()).succeeds().stdout);
    let live = namespace.get("pods")["items"].clone();
    assert!(is_part_of(&json!(previewed), &live), "{previewed:#?}\n{live:#}");
    namespace.sh("kubectl label pod web-2 later=yes");
    assert_eq!(namespace.get("pod/web-2")["spec"], live[2]["spec"]);
}

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn an_edit_recreates_the_pods_and_an_open_range_is_renamed() {
    let operator = Operator::start("");
    let namespace = &operator.namespace;
    let open = |secret: &str| {
        let mut set = stateful_set(1, &[("spoditor.io/mount-volume_5-", mounting("v", secret, "/etc/v"))]);
        set["spec"]["ordinals"] = json!({"start": 7});
        set.to_string().replace("\"name\":\"web\"", "\"name\":\"web-12\"")
    };
    let mut removed: Value = serde_json::from_str(&open("any")).unwrap();
    removed["spec"]["template"]["metadata"]["annotations"] = json!({"other": "a"});
    let keys = || {
        Vec::from_iter(
            namespace.get("sts/web-12")["spec"]["template"]["metadata"]["annotations"]
                .as_object()
                .unwrap()
                .keys()
                .cloned(),
        )
    };
    for apply in ["kubectl apply -f -", "kubectl apply --server-side -f -"] {
        for secret in ["old", "new"] {
            let warning = namespace.try_sh(apply, &open(secret)).succeeds().stderr;
            assert!(warning.contains("is stored as `spoditor.io/mount-volume_5-max`; write that"), "{warning}");
            await_pods(namespace, SECRETS, &format!("{secret}-7|"));
        }
        namespace.try_sh(apply, &removed.to_string()).succeeds();
        assert_eq!(keys(), ["other", "spoditor.io/mount-volume_5-max"], "nobody wrote that key, so nobody removes it");
        namespace.sh(r#"kubectl patch sts web-12 -p '{"spec": {"template": {"metadata": {"annotations": {"spoditor.io/mount-volume_5-max": null}}}}}'"#);
        await_pods(namespace, SECRETS, "|");
        namespace.sh("kubectl delete sts web-12 --cascade=foreground");
    }
}

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn what_cannot_work_is_refused_with_the_annotation_and_the_cause() {
    let operator = Operator::start("");
    for (key, value, cause) in crate::support::bad_annotations() {
        operator
            .namespace
            .refuses(&stateful_set(1, &[(key, value)]).to_string(), &format!("annotation `{key}`: {cause}"));
    }
    let stray =
        deployment("app", "foo").replace("metadata: {labels", "metadata: {annotations: {davit.dev/pod: '{}'}, labels");
    assert!(operator.namespace.apply(&stray).stderr.contains("has an effect only in a StatefulSet"));
}

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn the_maps_of_replicas_are_pinned_when_the_set_is_applied_and_its_pods_wait_out_an_outage() {
    const MAPS: &str = ".spec.volumes[*].configMap.name";
    let mut operator = Operator::start("");
    let volume = mounting("v", "cfg", "/etc/v").replace("secretName", "name").replace("\"secret\"", "\"configMap\"");
    let set = format!("---\n{}\n", stateful_set(2, &[("spoditor.io/mount-volume", volume)]));
    let namespace = &operator.namespace;
    namespace.apply(&["cfg-0", "cfg-1", "cfg-2"].map(|name| map(name, "1")).concat());
    namespace.await_field("mm", ".items[*].status.observedGeneration", "1 1 1");
    namespace.apply(&set);
    namespace.apply(&(map("cfg-1", "2") + &map("cfg-2", "2")));
    namespace.sh("kubectl scale sts/web --replicas 3");
    await_pods(namespace, MAPS, "cfg-0-00001|cfg-1-00001|cfg-2-00001|");

    operator.kill();
    let namespace = &operator.namespace;
    namespace.sh("kubectl delete pod web-1");
    namespace.eventually("kubectl events --for sts/web | grep ordinals-pod.davit.dev");
    namespace.apply(&stateful_set(1, &[]).to_string().replace("web", "plain"));
    namespace.await_field("pods", ".items[*].metadata.name", "plain-0 web-0 web-2");
    operator.add_replica("");
    let namespace = &operator.namespace;
    // The controller doubles its pause after each refusal, and a change of a pod ends the pause.
    namespace.sh("kubectl annotate pod web-0 outage=over");
    await_pods(namespace, MAPS, "cfg-0-00001|cfg-1-00001|cfg-2-00001|");
    assert!(
        namespace.sh("$DAVIT snapshots list cfg-1 | grep cfg-1-00001").contains("statefulset/web, controllerrevision/")
    );

    namespace.apply(&set);
    await_pods(namespace, MAPS, "cfg-0-00001|cfg-1-00002|");
    namespace.sh("kubectl rollout undo sts/web");
    await_pods(namespace, MAPS, "cfg-0-00001|cfg-1-00001|");
}
