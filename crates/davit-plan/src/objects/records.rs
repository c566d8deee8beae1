//! What davit keeps for one copy of a project beside its releases. No rollback or prune touches it, and only `down -v` removes it.

use base64::prelude::{BASE64_STANDARD, Engine};
use davit_document::{Map, Node, Text, text};
use davit_object::kinds::{CONFIG_MAP, SECRET};
use davit_object::marks::{ENVIRONMENT, PREVIEW, REF, VARIABLES};
use davit_object::{Kind, Object, ObjectId};
use jiff::Timestamp;

use super::identity::Identity;

const EXPIRES: &str = "expires";
const DATA_FROM: &str = "data-from";

/// What `--expires` and `--data-from` have said of a preview.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PreviewMark {
    pub expires: Option<Timestamp>,
    pub data_from: Option<Text>,
}

fn id(identity: &Identity, kind: Kind, purpose: &str) -> ObjectId {
    let name = identity.record_name().replacen("davit", &text!("davit-{purpose}"), 1);
    ObjectId::new(kind, Some(&identity.namespace), &name)
}

/// It lacks the label by which `up` knows the objects of a release.
fn record(identity: &Identity, (kind, id): (Kind, ObjectId), label: &str, data: Map) -> Object {
    let metadata = Map::of("name", id.name)
        .with("namespace", id.namespace)
        .with("labels", Map::of(label, &identity.project).with(REF, identity.slug.as_ref()))
        .with("annotations", Map::of(ENVIRONMENT, &identity.environment));
    let body = Map::of("apiVersion", kind.api_version).with("kind", kind.name).with("metadata", metadata);
    Node::from(body.with("data", data)).into()
}

pub fn variables_id(identity: &Identity) -> ObjectId {
    id(identity, SECRET, "variables")
}

pub(crate) fn variables_secret(identity: &Identity, values: &Map) -> Object {
    let data = values.iter().map(|(name, value)| (name, BASE64_STANDARD.encode(value.text())));
    record(identity, (SECRET, variables_id(identity)), VARIABLES, data.collect())
}

pub fn variables_in(secret: Option<&Object>) -> Map {
    let decoded = |(name, value): (&str, &Node)| {
        Some((Text::from(name), String::from_utf8(BASE64_STANDARD.decode(value.text()).ok()?).ok()?))
    };
    secret.into_iter().flat_map(|secret| secret.body.get("data").entries()).filter_map(decoded).collect()
}

impl PreviewMark {
    pub fn id(identity: &Identity) -> ObjectId {
        id(identity, CONFIG_MAP, "preview")
    }

    pub fn read(map: Option<&Object>) -> Self {
        let value = |key: &str| map?.body.dig(&["data", key]).as_str();
        PreviewMark {
            expires: value(EXPIRES).and_then(|time| time.parse().ok()),
            data_from: value(DATA_FROM).map(Text::from),
        }
    }

    pub(crate) fn to_object(&self, identity: &Identity) -> Object {
        let data =
            Map::of(EXPIRES, self.expires.map(|time| text!("{time:.0}"))).with(DATA_FROM, self.data_from.as_ref());
        record(identity, (CONFIG_MAP, PreviewMark::id(identity)), PREVIEW, data)
    }
}
