//! What clusters say that the test cluster cannot, as their own documentation and reports have it.

use davit_document::parse_single;
use davit_object::Object;
use davit_plan::health::{Patience, Progress, Report, StateIndex, job_problem, pod_problem};
use davit_plan::objects::secrets::Secrets;

fn object(yaml: &str) -> Object {
    parse_single(yaml).unwrap().into()
}

fn event(uid: &str, reason: &str, message: &str) -> Object {
    object(&format!(
        "{{apiVersion: v1, kind: Event, involvedObject: {{uid: {uid}}}, reason: {reason}, count: 4, message: \"{message}\"}}"
    ))
}

/// It mounts the claim `data`, and is in that group.
fn pod(name: &str, node: &str, status: &str) -> Object {
    object(&format!(
        "{{apiVersion: v1, kind: Pod, metadata: {{name: {name}, uid: {name}, labels: {{davit.dev/same-node: data}}}}, status: {{{status}}},
          spec: {{nodeName: {node}, containers: [{{name: c, image: app}}], volumes: [{{persistentVolumeClaim: {{claimName: data}}}}]}}}}"
    ))
}

#[test]
fn each_cause_gets_its_own_patience_and_advice() {
    let scheduled = "conditions: [{type: PodScheduled, status: 'True'}]";
    let mounting = |said: &str| vec![pod("new", "one", scheduled), event("new", "FailedMount", said)];
    let pending = |said: &str| {
        pod(
            "new",
            "null",
            &format!(
                "conditions: [{{type: PodScheduled, status: 'False', reason: Unschedulable, message: \"{said}\"}}]"
            ),
        )
    };
    let claim = object("{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, uid: data}}");
    let (holder, dead) = (
        pod("old", "two", ""),
        pod("old", "two", "conditions: [{type: Ready, status: 'False'}, {type: ContainersReady, status: 'True'}]"),
    );
    let limited = "containerStatuses: [{name: c, state: {waiting: {reason: ErrImagePull, message: '429 toomanyrequests: increase the limit by authenticating'}}}]";
    let follows = "1 Insufficient memory, 2 node(s) didn't match pod affinity rules.";
    let seconds = Patience::seconds;
    for (objects, code, patience, words) in [
        (
            mounting("driver name ebs.csi.aws.com not found in the list of registered CSI drivers"),
            "pod-refused",
            Patience::Unlimited,
            "cannot mount",
        ),
        (mounting(r#"secret \"login\" not found"#), "config-missing", seconds(15), "needs a Secret"),
        (
            vec![pending(""), event("data", "ProvisioningFailed", "rpc error: code = DeadlineExceeded")],
            "claim-not-bound",
            Patience::Unlimited,
            "no storage",
        ),
        (
            vec![pod("new", "one", &format!("{scheduled}, {limited}"))],
            "image-not-pulled",
            seconds(60),
            "limits how often",
        ),
        (vec![pending("3 Insufficient memory.")], "unschedulable", seconds(20), "add nodes"),
        (
            vec![pending(follows), holder.clone()],
            "unschedulable",
            seconds(20),
            "the node `two`, where the pod `old` has the shared volume `data`",
        ),
        (
            vec![pending(follows), dead.clone()],
            "node-lost",
            seconds(5),
            "with the pod `old` on the node `two`, which does not answer",
        ),
        (
            [mounting("Multi-Attach error"), vec![holder]].concat(),
            "claim-in-use",
            seconds(60),
            "the pod `old` has on the node `two`",
        ),
        ([mounting("Multi-Attach error"), vec![dead]].concat(), "node-lost", seconds(5), "an administrator"),
    ] {
        let problem = pod_problem(&objects[0], &StateIndex::new(objects.iter().chain([&claim]))).unwrap();
        let report =
            Report { problem: &problem, workload: &objects[0], services: &[], log: "", secrets: &Secrets::default() };
        let line = report.to_diagnostic().to_line();
        assert!(problem.code.name() == code && problem.patience == patience && line.contains(words), "{line}");
        assert_eq!(line.contains("add nodes"), words == "add nodes", "{line}");
    }
}

#[test]
fn a_secret_that_was_missing_for_a_moment_is_no_problem() {
    let pod = pod("new", "one", "conditions: [{type: PodScheduled, status: 'True'}]");
    for (attempts, code) in [(3_i64, None), (4, Some("config-missing"))] {
        let mut event = event("new", "FailedMount", r#"secret \"login\" not found"#);
        event.body.set("count", attempts);
        assert_eq!(pod_problem(&pod, &StateIndex::new([&pod, &event])).map(|problem| problem.code.name()), code);
    }
}

#[test]
fn a_job_is_judged_by_its_own_containers_while_a_proxy_keeps_its_pod_running() {
    let job = object(
        "{apiVersion: batch/v1, kind: Job, metadata: {name: j, uid: j}, spec: {parallelism: 1, completions: 1, template: {spec: {containers: [{name: own}]}}}}",
    );
    for (state, is_ready, has_failed) in [
        ("running: {}", false, false),
        ("terminated: {exitCode: 0}", true, false),
        ("terminated: {exitCode: 3}", false, true),
    ] {
        let pod = object(&format!(
            "{{apiVersion: v1, kind: Pod, metadata: {{name: p, ownerReferences: [{{uid: j, controller: true}}]}},
              spec: {{restartPolicy: Never, containers: [{{name: own}}, {{name: istio-proxy}}]}},
              status: {{phase: Running, containerStatuses: [{{name: own, state: {{{state}}}}}, {{name: istio-proxy, state: {{running: {{}}}}}}]}}}}"
        ));
        let index = StateIndex::new([&job, &pod]);
        let progress = Progress::of(&job, &index).unwrap();
        assert_eq!((progress.is_ready(), job_problem(&progress, &index).is_some()), (is_ready, has_failed), "{state}");
    }
}
