//! Steps as commands, each one line for a POSIX shell.

use davit_document::{Map, Node, Text, shell_word};
use davit_object::ObjectId;

use crate::steps::{Cascade, Step};
use crate::transfer::{Phase, Transfer};

/// Deletions that follow each other become one command.
pub(crate) fn commands(steps: &[Step], helper_image: &str) -> Vec<String> {
    fn deletion(step: &Step) -> Option<(&ObjectId, Cascade)> {
        if let Step::Delete { object, cascade } = step { Some((object, *cascade)) } else { None }
    }
    let go_together =
        |one: &Step, next: &Step| deletion(one).zip(deletion(next)).is_some_and(|(one, next)| one.1 == next.1);
    let of_group = |group: &[Step]| match &group[0] {
        Step::RequireSecret(secret) => vec![format!("{} get {secret}", kubectl(&secret.namespace))],
        Step::CheckDelete(objects) => delete(&Vec::from_iter(objects), " --dry-run=server"),
        Step::CreateClaim(claim) => {
            let (kubectl, manifest) = (kubectl(&claim.id().namespace), shell_word(&claim.body.to_json()));
            vec![format!(
                "{kubectl} get pvc/{} 2>/dev/null || printf %s {manifest} | {kubectl} apply -f -",
                claim.name()
            )]
        }
        Step::CheckTransfer(transfer) => vec![run(transfer, helper_image, Phase::Check)],
        Step::Transfer(transfer) => vec![run(transfer, helper_image, Phase::Run)],
        Step::Grow { claim, size } => {
            vec![format!("{} patch pvc/{} -p {}", kubectl(&claim.namespace), claim.name, resize(size))]
        }
        // Also the claims of replicas that were added by hand, or have been scaled away.
        Step::GrowEach { prefix, size } => {
            let (kubectl, prefix, patch) = (kubectl(&prefix.namespace), &prefix.name, resize(size));
            vec![format!("{kubectl} get pvc -o name | grep -E '/{prefix}-[0-9]+$' | xargs {kubectl} patch -p {patch}")]
        }
        Step::Delete { cascade, .. } => {
            let option = match cascade {
                Cascade::Background => "",
                Cascade::Foreground => " --cascade=foreground",
                Cascade::Orphan => " --cascade=orphan",
            };
            delete(&Vec::from_iter(group.iter().filter_map(deletion).map(|(object, _)| object)), option)
        }
        Step::DeletePods { namespace, selector } => {
            let labels: Vec<String> = selector.iter().map(|(key, value)| format!("{key}={}", value.text())).collect();
            vec![format!("{} delete pods -l {}", kubectl(namespace), shell_word(&labels.join(",")))]
        }
    };
    steps.chunk_by(go_together).flat_map(of_group).collect()
}

fn kubectl(namespace: &Option<Text>) -> String {
    namespace.as_ref().map_or("kubectl".into(), |namespace| format!("kubectl -n {}", shell_word(namespace)))
}

/// A command for each namespace.
fn delete(objects: &[&ObjectId], option: &str) -> Vec<String> {
    let command = |objects: &[&ObjectId]| {
        let names: Vec<Text> = objects.iter().map(|object| shell_word(&object.to_string())).collect();
        format!("{} delete {} --ignore-not-found{option}", kubectl(&objects[0].namespace), names.join(" "))
    };
    objects.chunk_by(|one, next| one.namespace == next.namespace).map(command).collect()
}

fn resize(size: &str) -> Text {
    let spec = Map::of("resources", Map::of("requests", Map::of("storage", size)));
    shell_word(&Node::from(Map::of("spec", spec)).to_json())
}

fn run(transfer: &Transfer, image: &str, phase: Phase) -> String {
    let name = if phase == Phase::Check { "davit-check" } else { "davit-copy" };
    let kubectl = format!("{} run {name} --image={}", kubectl(&transfer.namespace), shell_word(image));
    let run = format!("{kubectl} --rm --attach --restart=Never --pod-running-timeout=10m");
    let overrides = |spec: Map| shell_word(&Node::from(Map::of("spec", spec)).to_json());
    // Only the cluster knows which users it allows, so the shell asks it and puts the answer into the pod.
    let contexts = transfer.security_contexts();
    let choice = |context: &Map| format!("user={}", shell_word(&Node::from(context.clone()).to_json()));
    let trials = contexts.windows(2).map(|pair| {
        let trial = overrides(Transfer::trial_pod(image, pair[0].clone().into()));
        format!("{{ {}; {kubectl} --dry-run=server --overrides={trial} >/dev/null 2>&1; }} || ", choice(&pair[0]))
    });
    let choosing: String = trials.chain(contexts.last().map(choice)).collect();
    let pod = overrides(transfer.pod(image, "USER".into(), phase)).replacen(r#""USER""#, r#"'"$user"'"#, 1);
    format!("{choosing}; {run} --overrides={pod}")
}
