//! Each test starts an API server and a controller manager of its own, and runs the operator beside them.

mod manual;
mod maps;
mod ordinals;
mod outage;
mod pins;
mod process;
mod proof;
mod snapshots;
mod soak;
mod tenants;

use crate::support::Namespace;

/// Where [`reading`] names its map, in a Deployment.
const PIN: &str = ".spec.template.spec.containers[0].envFrom[0].configMapRef.name";

fn map(name: &str, value: &str) -> String {
    format!(
        "---\n{{apiVersion: boos.mattmoor.io/v1alpha1, kind: MutableMap, metadata: {{name: {name}}}, spec: {{key: '{value}'}}}}\n"
    )
}

/// The fields of a pod that reads these maps.
fn reading(maps: &[&str]) -> String {
    let sources: Vec<String> = maps.iter().map(|name| format!("{{configMapRef: {{name: {name}}}}}")).collect();
    format!("containers: [{{name: app, image: app, envFrom: [{}]}}]", sources.join(", "))
}

fn workload(kind: &str, name: &str, annotations: &str, pod: &str) -> String {
    let template = |policy| {
        format!("template: {{metadata: {{labels: {{app: {name}}}}}, spec: {{restartPolicy: {policy}, {pod}}}}}")
    };
    let (version, spec) = match kind {
        "Pod" => ("v1", pod.to_owned()),
        "Job" => ("batch/v1", template("Never")),
        "CronJob" => ("batch/v1", format!("schedule: '0 0 1 1 *', jobTemplate: {{spec: {{{}}}}}", template("Never"))),
        _ => ("apps/v1", format!("selector: {{matchLabels: {{app: {name}}}}}, {}", template("Always"))),
    };
    format!(
        "---\n{{apiVersion: {version}, kind: {kind}, metadata: {{name: {name}, annotations: {{{annotations}}}}}, spec: {{{spec}}}}}\n"
    )
}

fn deployment(name: &str, map: &str) -> String {
    workload("Deployment", name, "", &reading(&[map]))
}

/// Applies the values one after the other, with no pause.
fn edit_in_a_burst(namespace: &Namespace, name: &str, values: std::ops::RangeInclusive<u32>) {
    let stream: String = values.map(|value| map(name, &value.to_string())).collect();
    namespace.try_sh("kubectl apply --server-side -f -", &stream).succeeds();
}

/// What a Deployment's pods would find in its first map.
#[track_caller]
fn pinned_value(namespace: &Namespace, deployment: &str) -> String {
    namespace.field(&format!("cm/{}", namespace.field(&format!("deploy/{deployment}"), PIN)), ".data.key")
}

/// Returns once the controller has done all that it was about to, including what waits for a quiet time.
fn settle(namespace: &Namespace) {
    let follower = workload("Deployment", "settled", "davit.dev/follow: 'true'", &reading(&["settled"]));
    namespace.apply(&(map("settled", "before") + &follower));
    namespace.apply(&map("settled", "after"));
    namespace.await_field("mm/settled", ".status.observedGeneration", "2");
    namespace.await_field("deploy/settled", PIN, &namespace.field("mm/settled", ".status.snapshot"));
    namespace.sh("kubectl delete deploy/settled mm/settled");
}
