//! Which requests reach which webhook, and which of them are refused while the operator is down.

use davit_document::{Map, Node};
use davit_pods::marks::{FREEZE, OPT_IN, PINNED, USES_MAPS};
use davit_pods::ordinals::{self, POD_NAME};

use super::{Installation, Place};
use crate::NAME;
use crate::kinds::{self, CONFIG_MAP, Kind, MUTABLE_MAP, POD, SECRET, STATEFUL_SET, WEBHOOKS};
use crate::names::{NAMESPACE, SPARED_NAMESPACES};
use crate::webhook::Hook;

const WRITES: &[&str] = &["CREATE", "UPDATE"];
/// So that a change of labels or finalizers never depends on the operator.
const CHANGES_SPEC: &str = "(oldObject == null || object.spec != oldObject.spec)";

struct Webhook<'a> {
    name: &'a str,
    hook: Hook,
    kinds: Vec<Kind>,
    operations: &'a [&'a str],
    /// In CEL.
    conditions: Vec<(&'a str, String)>,
    is_required: bool,
}

pub(super) fn configuration(installation: &Installation) -> Node {
    let pin = |name, is_required, condition| Webhook {
        name,
        hook: Hook::Pin,
        kinds: kinds::workloads(&installation.template_kinds),
        operations: WRITES,
        conditions: vec![
            ("not-stamped", not_stamped()),
            ("could-be-pinned", could_be_pinned()),
            ("uses-maps", condition),
        ],
        is_required,
    };
    let webhooks = [
        Webhook {
            name: "ordinals-statefulset",
            hook: Hook::StatefulSet,
            kinds: vec![STATEFUL_SET],
            operations: WRITES,
            conditions: vec![("annotated", has_ordinals("object.spec.template")), ("changed", CHANGES_SPEC.into())],
            is_required: true,
        },
        Webhook {
            name: "ordinals-pod",
            hook: Hook::Replica,
            kinds: vec![POD],
            operations: &["CREATE"],
            conditions: vec![
                ("annotated", has_ordinals("object")),
                ("replica", controlled("owner.kind == 'StatefulSet'")),
            ],
            is_required: true,
        },
        // In the other order, a workload that is applied again would match both, once its pins are back.
        pin("pin", false, format!("!({})", needs_operator())),
        pin("pin-marked", true, needs_operator()),
        Webhook {
            name: "preserve-map",
            hook: Hook::Preserve,
            kinds: vec![MUTABLE_MAP],
            operations: &["UPDATE"],
            conditions: vec![
                ("changed", format!("{CHANGES_SPEC} || object.?binaryData != oldObject.?binaryData")),
                (
                    "no-snapshot-yet",
                    "oldObject.?status.observedGeneration.orValue(0) != oldObject.metadata.generation".into(),
                ),
            ],
            is_required: true,
        },
        Webhook {
            name: "preserve-labelled",
            hook: Hook::Preserve,
            kinds: [CONFIG_MAP].into_iter().chain(installation.has_secrets.then_some(SECRET)).collect(),
            operations: &["UPDATE"],
            conditions: Vec::new(),
            is_required: false,
        },
    ];
    let injection =
        Map::of("cert-manager.io/inject-ca-from", installation.has_cert_manager.then(|| format!("{NAMESPACE}/{NAME}")));
    let body = Map::of("apiVersion", WEBHOOKS.api_version)
        .with("kind", WEBHOOKS.name)
        .with("metadata", Map::of("name", NAME).with_any("annotations", injection))
        .with("webhooks", Node::list(webhooks.map(|webhook| webhook.to_map(installation))));
    body.into()
}

fn controlled(test: &str) -> String {
    format!("object.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false) && ({test}))")
}

/// As `workload::is_stamped`. A mirror pod's controller is its Node.
fn not_stamped() -> String {
    format!(
        "!{}",
        controlled("request.resource.resource == 'replicasets' || owner.apiVersion in ['v1', 'apps/v1', 'batch/v1']")
    )
}

/// A pod that exists can only keep the pins that it has.
fn could_be_pinned() -> String {
    format!("request.resource.resource != 'pods' || oldObject == null || {}", has_annotation("oldObject", PINNED))
}

fn has_annotation(object: &str, key: &str) -> String {
    format!("'{key}' in {object}.metadata.?annotations.orValue({{}})")
}

fn needs_operator() -> String {
    let (marked, pinned) = (has_annotation("object", USES_MAPS), has_annotation("oldObject", PINNED));
    let is_touch = format!("request.?options.fieldManager.orValue('') == '{NAME}'");
    format!("({marked} || oldObject != null && {pinned}) && {CHANGES_SPEC} || {is_touch}")
}

fn has_ordinals(template: &str) -> String {
    let tests: Vec<String> =
        ordinals::annotation_names().map(|name| format!("key == '{name}' || key.startsWith('{name}_')")).collect();
    format!("{template}.?metadata.annotations.orValue({{}}).exists(key, {})", tests.join(" || "))
}

impl Webhook<'_> {
    /// The API server tests labels far faster than conditions.
    fn selector(&self) -> Option<Map> {
        let replicas =
            |operator| Map::of("matchExpressions", vec![Map::of("key", POD_NAME).with("operator", operator)]);
        match self.hook {
            Hook::Pin => Some(replicas("DoesNotExist")),
            Hook::Replica => Some(replicas("Exists")),
            _ => self.kinds.contains(&CONFIG_MAP).then(|| Map::of("matchLabels", Map::of(FREEZE, "true"))),
        }
    }

    fn to_map(&self, installation: &Installation) -> Map {
        let client = match &installation.place {
            Place::Pods { .. } => {
                Map::of("service", Map::of("namespace", NAMESPACE).with("name", NAME).with("path", self.hook.path()))
            }
            Place::Elsewhere { url } => Map::of("url", format!("{}{}", url.trim_end_matches('/'), self.hook.path())),
        };
        let rule = |kind: &Kind| {
            let (group, version) = kind.group_and_version();
            Map::of("apiGroups", vec![group])
                .with("apiVersions", vec![version])
                .with("resources", vec![kind.plural])
                .with("operations", self.operations.to_vec())
                .with("scope", "Namespaced")
        };
        let spared = Map::of("key", "kubernetes.io/metadata.name")
            .with("operator", "NotIn")
            .with("values", SPARED_NAMESPACES.to_vec());
        let conditions =
            self.conditions.iter().map(|(name, test)| Map::of("name", *name).with("expression", test.as_str()));
        let makes_snapshots = matches!(self.hook, Hook::Pin | Hook::Preserve);
        Map::of("name", format!("{}.davit.dev", self.name))
            .with("admissionReviewVersions", vec!["v1"])
            .with("clientConfig", client)
            .with("rules", Node::list(self.kinds.iter().map(rule)))
            .with(
                "namespaceSelector",
                Map::of("matchExpressions", vec![spared])
                    .with("matchLabels", installation.needs_opt_in.then(|| Map::of(OPT_IN, "enabled"))),
            )
            .with("objectSelector", self.selector())
            .with_any("matchConditions", Node::list(conditions))
            .with("failurePolicy", if self.is_required { "Fail" } else { "Ignore" })
            .with("timeoutSeconds", if self.is_required { 10_i64 } else { 5 })
            .with("sideEffects", if makes_snapshots { "NoneOnDryRun" } else { "None" })
    }
}
