//! What is tried, placed and refused before a release stops anything.

use davit_plan::objects::nodes::LostNodes;
use davit_plan::operation::{CachedName, Consent};
use davit_plan::{Operation, Refused, gate};

use super::Recorded;

const B: &str = "  b: {<<: *box, ";
const FREE: &str = "  free: {<<: *box, ";

#[test]
fn only_what_could_fail_is_tried() {
    let recorded = Recorded::named("sharing");
    let state = recorded.state();
    let constraint = "deploy: {placement: {constraints: [node.labels.disk==ssd]}}, ";
    for (old, added, right) in [
        (FREE, "working_dir: /tmp, ", ""),
        (FREE, "image: new, ", "free pulls new"),
        (FREE, "image: new, deploy: {update_config: {order: start-first}}, ", ""),
        (FREE, "mem_reservation: 32m, ", "free needs memory"),
        (FREE, constraint, "free"),
        (B, "image: new, ", "b pulls new, with own-a-0 sh, beside the others"),
        (B, constraint, "a, with own-a-0 sh; stops b; stops a"),
        ("'sh:/sh'], depends", "", ""),
        ("volumes: ['sh:/sh'", ", 'more:/more'", "a, with own-a-0 sh, beside the others"),
    ] {
        let plan = recorded.plan_edit(&state, &[(old, &format!("{old}{added}"))]).ok().unwrap();
        let line = |operation: &Operation| match operation {
            Operation::Try(trial) => {
                let mut line = String::from(trial.workload.name());
                line.extend(trial.images.iter().map(|image| format!(" pulls {image}")));
                line.extend(trial.further_requests.iter().map(|(resource, _)| format!(" needs {resource}")));
                line.extend(trial.disks.first().map(|_| ", with"));
                line.extend(trial.disks.iter().map(|disk| format!(" {}", disk.claim)));
                Some(line + if trial.keeps_node { ", beside the others" } else { "" })
            }
            Operation::Stop { workloads, .. } => Some(format!("stops {}", workloads[0].name())),
            _ => None,
        };
        assert_eq!(Vec::from_iter(plan.operations().filter_map(line)).join("; "), right, "{added}");
    }
}

#[test]
fn pods_that_have_the_disks_get_the_new_label_of_their_group() {
    let recorded = Recorded::named("sharing");
    let plan = recorded.plan_edit(&recorded.state(), &[("'sh:/sh'", "'sh:/sh', 'more:/more'")]).ok().unwrap();
    let marks = plan.operations().filter_map(|operation| match operation {
        Operation::Mark { object, metadata } if object.kind() == "Pod" => Some(metadata.get("labels")?.to_json()),
        _ => None,
    });
    assert_eq!(Vec::from_iter(marks), [r#"{"davit.dev/same-node":"more"}"#; 2]);
}

#[test]
fn the_gate_counts_a_quota_without_the_old_pods_and_knows_what_a_lost_node_holds_up() {
    let recorded = Recorded::named("sharing");
    let start_first = "deploy: {update_config: {order: start-first}}, ";
    for (added, lost_pod, right) in [
        ("mem_limit: 172m, ", "", None),
        ("mem_limit: 173m, ", "", Some("quota-exceeded")),
        ("scale: 2, ", "", None),
        ("scale: 3, ", "", Some("quota-exceeded")),
        ("working_dir: /tmp, ", "free", Some("node-lost")),
        (start_first, "free", None),
    ] {
        let mut state = recorded.state();
        for pod in state
            .objects
            .values_mut()
            .filter(|pod| pod.kind() == "Pod" && pod.label("app.kubernetes.io/name") == Some(lost_pod))
        {
            pod.body.branch("spec").set("nodeName", "lost");
            state.lost_nodes = LostNodes(["lost".into()].into());
        }
        let plan = recorded.plan_edit(&state, &[(FREE, &format!("{FREE}{added}"))]).ok().unwrap();
        let refusal = gate::review(&recorded.identity, &state, &plan, Consent::default()).err();
        assert_eq!(refusal.map(|Refused(errors)| errors[0].code.name()), right, "{added}");
    }
}

#[test]
fn a_name_counts_as_cached_only_if_it_leads_to_pods_and_a_client_may_have_asked() {
    let recorded = Recorded::named("sharing");
    let of_b = |state, added: &str| {
        let plan = recorded.plan_edit(state, &[(B, &format!("{B}{added}"))]).ok().unwrap();
        plan.rollout.groups.iter().find(|group| group.workload.name() == "b").unwrap().cached_name
    };
    let (running, empty, mut lasting) = (&recorded.state(), &Default::default(), recorded.state());
    let service = lasting.objects.values_mut().find(|object| object.kind() == "Service" && object.name() == "b");
    service.unwrap().body.branch("spec").set("clusterIP", "10.96.0.9");
    for (state, added, right) in [
        (running, "working_dir: /tmp, ", CachedName::Likely),
        (running, "expose: [80], ", CachedName::Likely),
        (&lasting, "expose: [80], ", CachedName::No),
        (running, "", CachedName::No),
        (empty, "", CachedName::IfAskedEarly),
        (empty, "expose: [80], ", CachedName::IfStoppedLately),
    ] {
        assert_eq!(of_b(state, added), right, "{added}");
    }
}
