//! Tells the objects that the operator has made from those that only look so.
//!
//! Whoever may patch an object can give it any label, annotation or field manager. So the operator signs the uid of each
//! object that it creates, with a key that no tenant can read. No other object ever has that uid, not even a copy.

use std::collections::HashSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use davit_cluster::Writer;
use davit_document::{Map, Text};
use davit_object::Object;
use davit_pods::marks::{PROOF, SNAPSHOT_OF, source_label};
use ring::hmac;

use crate::kinds::{CONFIG_MAP, IMMUTABLE_MAP, Kind, SECRET};
use crate::names::is_spared;
use crate::snapshot::{SOURCE_VERSION, split_name, stamped_uid};
use crate::{Error, NAME, Operator};

const SECRET_NAME: &str = "davit-operator-key";
/// On that Secret, once the snapshots from before the key have been signed.
const ADOPTED: &str = "davit.dev/adopted";

pub(crate) struct Key(hmac::Key);

impl Key {
    pub(crate) fn new(secret: &[u8]) -> Self {
        Key(hmac::Key::new(hmac::HMAC_SHA256, secret))
    }

    /// The first replica makes it.
    pub(crate) async fn load(api: &Writer, namespace: &str) -> Result<Self, Error> {
        let secrets = api.of(SECRET, namespace);
        let secret = match secrets.get(SECRET_NAME).await? {
            Some(secret) => secret,
            None => {
                let random = ring::rand::generate::<[u8; 32]>(&ring::rand::SystemRandom::new());
                let key = BASE64_STANDARD
                    .encode(random.map_err(|_| Error::Start("there are no random numbers".into()))?.expose());
                secrets
                    .create(Map::of("name", SECRET_NAME), Map::of("immutable", true).with("data", Map::of("key", key)))
                    .await?
            }
        };
        let key = secret.body.dig(&["data", "key"]).as_str().filter(|key| !key.is_empty());
        Ok(Key::new(key.ok_or_else(|| Error::Start(format!("the Secret `{SECRET_NAME}` has no `key`")))?.as_bytes()))
    }

    pub(crate) fn has_signed(&self, object: &Object) -> bool {
        let proof = BASE64_STANDARD.decode(object.annotation(PROOF).unwrap_or_default()).unwrap_or_default();
        hmac::verify(&self.0, object.metadata("uid").as_bytes(), &proof).is_ok()
    }
}

impl Operator {
    /// Creates an object, and signs it. One that a crash leaves unsigned works too, but is never cleaned up.
    pub(crate) async fn create(
        &self,
        kind: Kind,
        namespace: &str,
        metadata: Map,
        fields: Map,
    ) -> Result<Object, Error> {
        let created = self.api.of(kind, namespace).create(metadata, fields).await?;
        if let Err(error) = self.sign(kind, &created).await {
            tracing::warn!(%error, "a snapshot could not be signed, so it will not be cleaned up");
        }
        Ok(created)
    }

    async fn sign(&self, kind: Kind, object: &Object) -> Result<(), Error> {
        let proof = BASE64_STANDARD.encode(hmac::sign(&self.key.0, object.metadata("uid").as_bytes()));
        Ok(self.api.of(kind, object.metadata("namespace")).annotate(object, PROOF, &proof).await?)
    }

    /// Signs what an operator without this key has made. It does so once, since later anything may have been made to look so.
    pub(crate) async fn adopt(&self) -> Result<(), Error> {
        let secrets = self.api.of(SECRET, &self.settings.namespace);
        let Some(key) = secrets.get_metadata(SECRET_NAME).await?.filter(|key| key.annotation(ADOPTED).is_none()) else {
            return Ok(());
        };
        let (mut api, mut stamped) = (self.api.clone(), HashSet::<Text>::new());
        api.skipped = &[];
        for kind in [IMMUTABLE_MAP, CONFIG_MAP].into_iter().chain(self.settings.has_secrets.then_some(SECRET)) {
            let mut found = Vec::new();
            let note = |object: Object| {
                let is_own = match kind {
                    IMMUTABLE_MAP => looks_like_a_snapshot(&object),
                    _ => stamped.contains(object.metadata("uid")) || was_created_by_the_operator(&object),
                };
                let is_older = object.metadata("creationTimestamp") <= key.metadata("creationTimestamp");
                if is_own && is_older && !is_spared(object.metadata("namespace")) && !self.key.has_signed(&object) {
                    // Only the operator may write a status.
                    stamped.insert(stamped_uid(&object).into());
                    let metadata = ["namespace", "name", "uid"].map(|field| (field, object.metadata(field)));
                    found.push(Object::from(davit_document::Node::from(Map::of("metadata", Map::from_iter(metadata)))));
                }
            };
            api.of(kind, "").each(SNAPSHOT_OF, note).await?;
            for object in &found {
                // A policy of one namespace must not keep the others waiting.
                match self.sign(kind, object).await {
                    Err(error) if [400, 403, 409, 422].into_iter().any(|status| error.has_status(status)) => {
                        tracing::warn!(%error, "a snapshot could not be signed, so it will not be cleaned up");
                    }
                    outcome => outcome?,
                }
            }
        }
        Ok(secrets.annotate(&key, ADOPTED, "true").await?)
    }
}

fn looks_like_a_snapshot(object: &Object) -> bool {
    let source = split_name(object.name()).map(|(source, _)| source_label(source));
    source.as_deref() == object.label(SNAPSHOT_OF) && object.annotation(SOURCE_VERSION).is_some()
}

/// Of a ConfigMap or a Secret. A label that somebody has added, or a copy, has another manager.
fn was_created_by_the_operator(object: &Object) -> bool {
    let mut managers = object.body.dig(&["metadata", "managedFields"]).items().iter();
    managers.any(|entry| entry.get("manager").text() == NAME && !entry.dig(&["fieldsV1", "f:immutable"]).is_null())
        && (looks_like_a_snapshot(object)
            || (object.kind() == CONFIG_MAP.name && object.label(SNAPSHOT_OF) == Some("")))
}
