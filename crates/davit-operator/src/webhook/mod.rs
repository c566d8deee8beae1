//! Admission requests to answers. Each webhook edits the object as a tree, and the answer is the difference.
//!
//! The webhook makes a snapshot before it pins. It reads the map from the API server, since the cache may lack one that
//! came in the same apply. A second webhook snapshots a map before an edit replaces it, so no generation is skipped.

mod intake;
mod ordinals;
mod pin;

use base64::prelude::{BASE64_STANDARD, Engine};
use davit_document::{Node, Text, limits};
use davit_object::Object;
use davit_pods::{ConfigKind, ConfigRef};
use serde_json::{Value, json};

pub(crate) use self::intake::Intake;
use crate::names::is_spared;
use crate::{NAME, Operator, snapshot};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Hook {
    /// Pins the references of a workload.
    Pin,
    /// Makes sure that a map's content has a snapshot before an edit replaces it.
    Preserve,
    /// Checks the annotations of a StatefulSet.
    StatefulSet,
    /// Applies them to one of its pods.
    Replica,
}

struct Review {
    request: Node,
    namespace: Text,
    object: Object,
    /// Its body is null when the object is created.
    old: Object,
    warnings: Vec<String>,
}

pub(crate) enum Unreadable {
    Malformed,
    TooLarge,
}

/// Why a request is refused, for the user who made it.
type Denial = String;

impl Hook {
    pub(crate) const ALL: [Hook; 4] = [Hook::Pin, Hook::Preserve, Hook::StatefulSet, Hook::Replica];

    pub(crate) fn path(self) -> &'static str {
        match self {
            Hook::Pin => "/pin",
            Hook::Preserve => "/preserve",
            Hook::StatefulSet => "/ordinals/statefulset",
            Hook::Replica => "/ordinals/pod",
        }
    }
}

impl Review {
    fn parse(body: &[u8], hook: Hook) -> Result<Review, Unreadable> {
        let skipped: &[&str] =
            if hook == Hook::Preserve { &["managedFields", "spec", "data", "binaryData"] } else { &["managedFields"] };
        match Node::from_json_without(body, skipped, limits::ADMISSION_VALUES) {
            Err(error) if error.is_data() => Err(Unreadable::TooLarge),
            outcome => outcome.ok().and_then(Review::of).ok_or(Unreadable::Malformed),
        }
    }

    fn of(mut review: Node) -> Option<Review> {
        let mut request = review.remove("request")?;
        let (object, old) = (request.remove("object")?, request.remove("oldObject").unwrap_or_default());
        request.get("uid").as_str().zip(object.as_map())?;
        let namespace = request.get("namespace").text().into();
        Some(Review { request, namespace, object: object.into(), old: old.into(), warnings: Vec::new() })
    }

    fn is_dry_run(&self) -> bool {
        self.request.get("dryRun").is_true()
    }

    fn is_update(&self) -> bool {
        self.request.get("operation").text() == "UPDATE"
    }

    fn is_from_controller(&self) -> bool {
        self.request.dig(&["options", "fieldManager"]).text() == NAME
    }
}

/// The AdmissionReview to send back, and whether it allows the request.
pub(crate) async fn answer(operator: &Operator, hook: Hook, body: &[u8]) -> Result<(String, bool), Unreadable> {
    let mut review = Review::parse(body, hook)?;
    let before = review.object.body.clone();
    let outcome = match hook {
        _ if is_spared(&review.namespace) => Ok(()),
        Hook::Pin => pin::admit(operator, &mut review).await,
        Hook::Preserve => preserve(operator, &review).await,
        Hook::StatefulSet => ordinals::admit_stateful_set(&mut review),
        Hook::Replica => ordinals::admit_pod(&mut review),
    };
    let mut response =
        json!({"uid": review.request.get("uid"), "allowed": outcome.is_ok(), "warnings": review.warnings});
    match &outcome {
        Err(denial) => response["status"] = json!({"code": 400, "message": denial}),
        Ok(()) if before == review.object.body => {}
        Ok(()) => {
            let [before, after]: [Value; 2] = [json!(before), json!(review.object.body)];
            response["patchType"] = "JSONPatch".into();
            response["patch"] = BASE64_STANDARD.encode(json_patch::diff(&before, &after).to_string()).into();
        }
    }
    if outcome.is_err() {
        // The cause may quote a user's annotation, so it goes to that user alone.
        tracing::info!(hook = hook.path(), namespace = %review.namespace, name = review.object.name(), "refused a request");
    }
    let answer = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response});
    Ok((answer.to_string(), outcome.is_ok()))
}

async fn preserve(operator: &Operator, review: &Review) -> Result<(), Denial> {
    let source =
        ConfigRef::new(ConfigKind::of(review.object.kind()).unwrap_or(ConfigKind::ConfigMap), review.object.name());
    match snapshot::freeze(operator, &review.namespace, &source, review.is_dry_run()).await {
        Err(error) if review.object.kind() == "MutableMap" && !error.has_status(403) && !error.has_status(422) => {
            Err(error.to_string())
        }
        // A full quota, or content that a policy refuses, must leave the user a way to go on.
        _ => Ok(()),
    }
}
