//! Reads `metadata.managedFields`, in which the API server notes who has set each field.
//!
//! A field that somebody else changes or removes leaves davit's entry, so drift shows without comparing any value.
//! A value that a webhook has changed on the way in stays davit's, and is no drift.
//!
//! So an unchanged run needs one list for each kind, no dry run, and no knowledge of the API server's defaults.

use std::borrow::Cow;

use davit_document::{Map, Node, Value};
use davit_object::Object;
use davit_object::kinds::{JOB, PERSISTENT_VOLUME_CLAIM, POD};

use super::status::owner_of;

/// The field manager of all writes.
pub const MANAGER: &str = "davit";
/// That of the mounts which `watch` adds, and the next `up` removes.
pub const WATCH_MANAGER: &str = "davit-watch";
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
const CLIENT_SIDE_APPLY: [&str; 2] = ["kubectl-client-side-apply", "before-first-apply"];
/// Removing it would restart the pods once more.
const RESTARTED_AT: [&str; 5] =
    ["f:spec", "f:template", "f:metadata", "f:annotations", "f:kubectl.kubernetes.io/restartedAt"];

fn entries(object: &Object) -> &[Node] {
    object.body.dig(&["metadata", "managedFields"]).items()
}

fn is_own_apply(entry: &Node) -> bool {
    entry.get("manager").text() == MANAGER && entry.get("operation").text() == "Apply"
}

fn fields(entry: &Node) -> Cow<'_, Node> {
    let fields = entry.get("fieldsV1");
    fields.as_str().map_or(Cow::Borrowed(fields), |json| Cow::Owned(serde_json::from_str(json).unwrap_or_default()))
}

/// To save memory, it leaves out the entries that no plan asks about, and keeps the fields of the others as JSON.
/// The result is not fit to be sent back.
pub fn with_fields_packed(mut object: Object) -> Object {
    let is_owned_pod = object.is(POD) && owner_of(&object).is_some();
    if let Some(Value::List(entries)) =
        object.body.branch("metadata").get_mut("managedFields").map(|list| &mut list.value)
    {
        entries.retain(|entry| !is_owned_pod && entry.get("subresource").text() != "status");
        entries.iter_mut().for_each(|entry| entry.set("fieldsV1", entry.get("fieldsV1").to_json()));
    }
    object
}

/// Whether any manager has set a field, as opposed to the API server.
pub fn is_set(object: &Object, path: &[&str]) -> bool {
    entries(object).iter().any(|entry| !fields(entry).dig(path).is_null())
}

/// Whether davit still holds each field of `wanted` in `live`.
pub(crate) fn holds_all(live: &Object, wanted: &Object) -> bool {
    let Some(own) = entries(live).iter().find(|entry| is_own_apply(entry)) else { return false };
    let held = &*fields(own);
    wanted.body.entries().all(|(key, value)| match key {
        "apiVersion" | "kind" => true,
        "metadata" => ["labels", "annotations"].iter().all(|key| holds(held.get("f:metadata"), key, value.get(key))),
        // Stopping and starting again gives up the count, but leaves it as it was.
        "spec" if value.get("replicas").present().is_some_and(|count| count == live.spec().get("replicas")) => {
            value.entries().all(|(key, value)| key == "replicas" || holds(held.get("f:spec"), key, value))
        }
        _ => holds(held, key, value),
    })
}

fn holds(parent: &Node, key: &str, wanted: &Node) -> bool {
    let is_empty = matches!(wanted.value, Value::Null | Value::Map(_) | Value::List(_)) && wanted.is_blank();
    is_empty || parent.get(format!("f:{key}")).present().is_some_and(|held| holds_inside(held, wanted))
}

fn holds_inside(held: &Node, wanted: &Node) -> bool {
    // Nothing is listed below a value that is held as a whole.
    held.is_blank()
        || (wanted.entries().all(|(key, value)| holds(held, key, value))
            && wanted.items().iter().all(|item| held_item(held, item).is_some_and(|held| holds_inside(held, item))))
}

/// An item is listed as `k:{"name":"web"}` or `v:"value"`. A key that `item` leaves out has its default.
fn held_item<'n>(held: &'n Node, item: &Node) -> Option<&'n Node> {
    let is_it = |(key, _): &(&str, &Node)| {
        let named: Node = key.get(2..).and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
        let has_key = |(field, value): (&str, &Node)| item.get(field).present().is_none_or(|own| own == value);
        if key.starts_with("k:") { named.entries().all(has_key) } else { named == *item }
    };
    held.entries().find(is_it).map(|(_, fields)| fields)
}

/// The fields of an entry that the next apply is to take over, so that it removes those that are not wanted.
///
/// That is all that `kubectl apply` or `davit watch` has set, and what other `kubectl` commands have set outside `metadata`.
fn stray_fields(object: &Object, entry: &Node) -> Option<Node> {
    let manager = entry.get("manager").text();
    let is_applied = CLIENT_SIDE_APPLY.contains(&manager) || entry.get("operation").text() == "Apply";
    let is_by_hand = manager.starts_with("kubectl") || manager == WATCH_MANAGER || CLIENT_SIDE_APPLY.contains(&manager);
    // Kubernetes refuses to remove a field of their `spec`.
    let is_fixed = object.is(JOB) || object.is(PERSISTENT_VOLUME_CLAIM);
    if !is_by_hand || is_fixed || !entry.get("subresource").is_blank() {
        return None;
    }
    let mut fields = fields(entry).into_owned();
    if !is_applied {
        fields.remove("f:metadata");
    }
    remove_path(&mut fields, &RESTARTED_AT);
    Some(fields).filter(|fields| !fields.is_blank())
}

/// Also removes the maps on the way that hold nothing else.
fn remove_path(fields: &mut Node, path: &[&str]) {
    let [key, rest @ ..] = path else { return };
    let Some(child) = fields.get_mut(key).filter(|child| rest.is_empty() || !child.dig(rest).is_null()) else { return };
    remove_path(child, rest);
    if child.entries().all(|(key, _)| key == ".") {
        fields.remove(key);
    }
}

/// Whether `kubectl` has set fields that davit has yet to take over.
pub fn has_strays(live: &Object) -> bool {
    entries(live).iter().any(|entry| stray_fields(live, entry).is_some())
}

/// The `managedFields` in which the stray fields are davit's. None if there are none.
pub fn with_strays_taken(live: &Object) -> Option<Vec<Node>> {
    let (mut held, mut others) = (Node::from(Map::new()), Vec::new());
    for entry in entries(live) {
        if is_own_apply(entry) {
            unite(&mut held, &fields(entry));
        } else if let Some(stray) = stray_fields(live, entry) {
            unite(&mut held, &stray);
            // What it has set besides stays, as nobody's.
        } else {
            others.push(entry.clone());
        }
    }
    let own = Map::of("manager", MANAGER)
        .with("operation", "Apply")
        .with("apiVersion", live.api_version())
        .with("fieldsType", "FieldsV1")
        .with("fieldsV1", held);
    has_strays(live).then(|| others.into_iter().chain([own.into()]).collect())
}

fn unite(fields: &mut Node, more: &Node) {
    more.entries().for_each(|(key, child)| unite(fields.branch(key), child));
}

/// What `kubectl` has set in `live`, without the defaults that the API server counts as its too.
pub(crate) fn stray_values(live: &Object) -> Vec<Node> {
    let values = |entry: &Node| {
        let fields = stray_fields(live, entry)?;
        match CLIENT_SIDE_APPLY.contains(&entry.get("manager").text()) {
            true => serde_json::from_str(live.annotation(LAST_APPLIED)?).ok(),
            false => Some(select(&live.body, &fields)),
        }
    };
    entries(live).iter().filter_map(values).collect()
}

fn select(node: &Node, fields: &Node) -> Node {
    match &node.value {
        _ if fields.is_blank() => node.clone(),
        Value::List(items) => Node::list(items.iter().filter_map(|item| {
            let mut selected = select(item, held_item(fields, item)?);
            ["name", "mountPath"]
                .into_iter()
                .filter(|key| !item.get(key).is_null())
                .for_each(|key| selected.set(key, item.get(key).clone()));
            Some(selected)
        })),
        _ => {
            let child = |(key, value)| Some((key, select(value, fields.get(format!("f:{key}")).present()?)));
            node.entries().filter_map(child).collect::<Map>().into()
        }
    }
}

/// A copy for a plan to keep.
pub(crate) fn without_managed_fields(object: &Object) -> Object {
    let mut object = object.clone();
    object.body.branch("metadata").remove("managedFields");
    object
}
