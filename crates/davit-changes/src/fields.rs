//! Changes of fields that Kubernetes refuses, or that would lock a volume.

use std::collections::{BTreeSet, HashMap};

use base64::prelude::{BASE64_STANDARD, Engine};
use davit_document::{Node, Span, Text, Value, text};
use davit_object::kinds::{self, PERSISTENT_VOLUME_CLAIM, SERVICE};
use davit_object::marks::RESTART_TRIGGER;
use davit_object::{Object, ObjectId, Role, quantity};

use crate::change_set::{Finding, Remedy};
use crate::mounts::claim_templates;
use crate::sides::Sides;
use crate::steps::{Need, Step};

type Found = (Finding, Vec<Need>);

const RENAME: &str = "a PersistentVolumeClaim cannot shrink, or change its storage class or access mode; \
                      give the volume a new name as well, and davit copies the data";

pub(crate) fn compare(sides: &Sides) -> Vec<Found> {
    let mut found: Vec<Found> = sides.pairs().flat_map(|(before, after)| objects(before, after, sides)).collect();
    let is_claim = |object: &Object| object.role == Role::Claim;
    let claims: Vec<(&Object, &Object)> = match &sides.claims {
        Some(real) => sides.wanted.iter().filter_map(|after| Some((*real.get(&sides.id(after))?, *after))).collect(),
        None => sides.pairs().filter(|(before, _)| is_claim(before)).collect(),
    };
    for (before, after) in claims {
        let grow = |size: &str| vec![Need::Prepare(Step::Grow { claim: sides.id(before), size: size.into() })];
        found.extend(claim_specs(before.spec(), after.spec(), before.is_from_server(), after.body.span, grow));
    }
    found
}

fn objects(before: &Object, after: &Object, sides: &Sides) -> Vec<Found> {
    let (span, name) = (after.body.span, after.name());
    let has_address = |service: &Object| service.spec().get("clusterIP").text() != "None";
    let differs = |field: &&str| spec_field(before, field) != spec_field(after, field);
    let change = match after.known_kind() {
        _ if after.kind() != before.kind() => format!("this {} becomes a {}", before.kind(), after.kind()),
        _ if after.role == Role::VolumeKey && secret_data(before) != secret_data(after) => {
            let finding = Finding::new(span, Remedy::Refuse, format!("the key in the Secret `{name}` changes"));
            return vec![(
                finding.advise("an encrypted volume opens only with the key that it was made with"),
                Vec::new(),
            )];
        }
        Some(SERVICE) if has_address(before) != has_address(after) => {
            format!("the Service `{name}` {} its IP address", if has_address(after) { "gains" } else { "loses" })
        }
        Some(kinds::JOB) if after.has_hashed_name() && loses_its_trigger(before, after) => {
            let change = format!(
                "without `--modified-image`, this is the Job `{name}` again, which may have failed with the old image"
            );
            let finding = Finding::new(span, Remedy::Recreate, change)
                .advise("once that Job is deleted, applying it runs it again");
            return vec![(finding, vec![Need::Remove(sides.id(after))])];
        }
        // A name with a hash stands for one content.
        Some(kinds::JOB)
            if !after.has_hashed_name() && !is_as_stored(after.pod_template(), before.pod_template(), before) =>
        {
            format!("the Job `{name}` changes, so it has to be created again, and runs again")
        }
        Some(kinds::ROLE_BINDING | kinds::CLUSTER_ROLE_BINDING)
            if ["kind", "name"]
                .iter()
                .any(|key| before.body.dig(&["roleRef", key]) != after.body.dig(&["roleRef", key])) =>
        {
            format!("the `roleRef` of `{name}` changes, which Kubernetes refuses")
        }
        Some(kinds::DEPLOYMENT | kinds::STATEFUL_SET | kinds::DAEMON_SET) => {
            let field = ["selector", "serviceName", "podManagementPolicy"].into_iter().find(differs);
            let change =
                field.map(|field| format!("the `{field}` of this {} changes, which Kubernetes refuses", after.kind()));
            let recreated = change.map(|change| recreate(before, span, change, sides));
            return recreated.into_iter().chain(templates(before, after, sides)).collect();
        }
        _ => return Vec::new(),
    };
    vec![recreate(before, span, change, sides)]
}

fn recreate(before: &Object, span: Span, change: String, sides: &Sides) -> Found {
    (Finding::new(span, Remedy::Recreate, change), vec![Need::Remove(sides.id(before))])
}

fn loses_its_trigger(before: &Object, after: &Object) -> bool {
    let has_trigger = |job: &Object| !job.pod_template().dig(&["metadata", "annotations", RESTART_TRIGGER]).is_null();
    let images = |job: &Object| Vec::from_iter(job.containers().map(|container| container.get("image").clone()));
    has_trigger(before) && !has_trigger(after) && images(before) == images(after)
}

/// None if it is empty, or has the value that the API server fills in.
fn spec_field<'o>(object: &'o Object, field: &str) -> Option<&'o Node> {
    Some(object.spec().get(field)).filter(|value| !value.is_blank() && value.text() != "OrderedReady")
}

fn secret_data(secret: &Object) -> HashMap<&str, Text> {
    let encoded = secret.body.get("data").entries().map(|(key, value)| (key, value.text().into()));
    let plain = secret.body.get("stringData").entries();
    encoded.chain(plain.map(|(key, value)| (key, BASE64_STANDARD.encode(value.text()).into()))).collect()
}

/// Whether `wanted` is what `stored`, a part of `owner`, was made from.
fn is_as_stored(wanted: &Node, stored: &Node, owner: &Object) -> bool {
    if owner.is_from_server() { is_within(wanted, stored) } else { wanted == stored }
}

/// Whether `stored` has all that `wanted` has. An API server adds defaults, drops what is empty, and spells
/// quantities in its own way.
pub fn is_within(wanted: &Node, stored: &Node) -> bool {
    let amount = |node: &Node| quantity::parse(node.as_str().unwrap_or(&node.to_json()));
    match &wanted.value {
        Value::Map(fields) => fields.iter().all(|(key, value)| is_within(value, stored.get(key))),
        Value::List(items) => {
            items.len() == stored.items().len() && items.iter().zip(stored.items()).all(|(a, b)| is_within(a, b))
        }
        _ => {
            wanted == stored
                || (wanted.is_blank() && stored.is_null())
                || (amount(wanted).is_some() && amount(wanted) == amount(stored))
        }
    }
}

fn templates(before: &Object, after: &Object, sides: &Sides) -> Vec<Found> {
    let (old, new): (HashMap<_, _>, HashMap<_, _>) =
        (claim_templates(before).collect(), claim_templates(after).collect());
    let (span, set) = (after.body.span, after.name());
    let release = || Need::Release(sides.id(before));
    let mut found = Vec::new();
    for (name, _) in claim_templates(before).filter(|(name, _)| !new.contains_key(name)) {
        found.push(recreate(before, span, format!("the StatefulSet `{set}` loses the volume `{name}`"), sides));
    }
    let order = |workload| claim_templates(workload).map(|(name, _)| name).collect::<Vec<_>>().join(",");
    if old.len() == new.len() && old.keys().all(|name| new.contains_key(name)) && order(before) != order(after) {
        let finding = Finding::new(span, Remedy::Recreate, "the order of its `volumeClaimTemplates` changes");
        let advice = format!("to keep the order, label the service `davit.claimOrder: {}`", order(before));
        found.push((finding.advise(advice), vec![release()]));
    }
    for (name, template) in claim_templates(after) {
        let Some(earlier) = old.get(name) else {
            found.push(recreate(before, template.span, format!("the StatefulSet `{set}` gains this volume"), sides));
            continue;
        };
        let prefix =
            ObjectId::new(PERSISTENT_VOLUME_CLAIM, sides.id(before).namespace.as_deref(), &text!("{name}-{set}"));
        let has_no_claim = sides.real_ordinals(&prefix).is_some_and(|real| real.is_empty());
        let grow =
            |size: &str| grow_each(prefix, size, sides).into_iter().map(Need::Prepare).chain([release()]).collect();
        if let Some(change) = claim_specs(earlier.get("spec"), template.get("spec"), false, template.span, grow) {
            let is_harmless = has_no_claim && change.0.remedy == Remedy::Refuse;
            found.push(if is_harmless { recreate(before, change.0.span, change.0.change, sides) } else { change });
        } else if !is_within(template.get("metadata"), earlier.get("metadata")) {
            let change = "the labels or annotations of this volume's claim template change";
            found.push((Finding::new(template.span, Remedy::Recreate, change), vec![release()]));
        }
    }
    found
}

fn size(spec: &Node) -> &Node {
    spec.dig(&["resources", "requests", "storage"])
}

fn bytes(spec: &Node) -> Option<f64> {
    quantity::parse(size(spec).as_str().unwrap_or(&size(spec).to_json()))
}

fn grow_each(prefix: ObjectId, size: &str, sides: &Sides) -> Vec<Step> {
    let Some(real) = sides.real_ordinals(&prefix) else { return vec![Step::GrowEach { prefix, size: size.into() }] };
    let smaller = real.into_values().filter(|claim| bytes(claim.spec()) < quantity::parse(size));
    smaller.map(|claim| Step::Grow { claim: claim.id(), size: size.into() }).collect()
}

/// With `has_defaults`, `before` has the cluster's default storage class if none was asked for.
fn claim_specs(
    before: &Node,
    after: &Node,
    has_defaults: bool,
    span: Span,
    grow: impl FnOnce(&str) -> Vec<Need>,
) -> Option<Found> {
    let refuse =
        |span: Span, change: String| Some((Finding::new(span, Remedy::Refuse, change).advise(RENAME), Vec::new()));
    for (field, what) in [("storageClassName", "storage class"), ("accessModes", "access mode")] {
        if before.get(field) != after.get(field) && !(has_defaults && after.get(field).is_null()) {
            return refuse(after.get(field).span.or(span), format!("the volume's {what} changes"));
        }
    }
    let (from, to, span) = (size(before).text(), size(after).text(), size(after).span.or(span));
    if bytes(after) < bytes(before) {
        return refuse(span, format!("the volume shrinks from {from} to {to}"));
    }
    (bytes(after) > bytes(before)).then(|| {
        let finding = Finding::new(span, Remedy::Migrate, format!("the volume grows from {from} to {to}"));
        let advice =
            "a volume can grow only if its storage class allows that; if not, give the volume a new name as well";
        (finding.advise(advice), grow(to))
    })
}

pub(crate) fn port_merges(sides: &Sides) -> Vec<Span> {
    let repeats_a_number = |service: &Object| {
        let mut numbers = BTreeSet::new();
        !service.spec().get("ports").items().iter().all(|port| numbers.insert(port.get("port").as_int()))
    };
    let changed = sides.pairs().filter(|(before, after)| {
        after.is(SERVICE) && !is_as_stored(after.spec().get("ports"), before.spec().get("ports"), before)
    });
    changed
        .filter(|(before, after)| repeats_a_number(before) || repeats_a_number(after))
        .map(|(_, after)| after.body.span)
        .collect()
}
