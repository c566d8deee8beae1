//! A release on its way to becoming a revision.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use davit_document::{Code, Diagnostic, Map, Node, Text, text};
use davit_object::kinds::SECRET;
use davit_object::marks::{ENVIRONMENT, REVISION};
use davit_object::names::hex;
use davit_object::{Object, Release};
use sha2::{Digest, Sha256};

use super::catalog::{Catalog, Place};
use super::history::{
    CONTENT, CONTENT_HASH, DESCRIPTION, FORMAT, HASHED_OBJECTS, MESSAGES, PARTS, PLACES, ROLLBACK_TO, SALT, STATUS,
    Status, TYPE, part_name,
};
use super::revision_format as format;
use crate::{Identity, Refused};

/// A Secret holds 1 MiB, and the first one also has the lists of names.
const PART_BYTES: usize = 512 << 10;

pub(crate) struct Draft {
    json: String,
    pub(crate) hash: Text,
    hashed_objects: String,
    places: String,
    pub(crate) salt: Text,
    pub(crate) messages: String,
}

impl Draft {
    pub(crate) fn new(release: &Release, catalog: &Catalog) -> Self {
        let json = format::to_json(release);
        let hashed = release.objects.iter().filter(|object| object.has_hashed_name());
        let place = |object| {
            let Place { resource, namespace } = catalog.place(object);
            format!("{} {} {} {namespace}\n", resource.api_version, resource.kind, resource.plural)
        };
        Draft {
            hash: hex(&Sha256::digest(&json)),
            json,
            hashed_objects: hashed.map(|object| format!("{}\n", object.id())).collect(),
            places: BTreeSet::from_iter(release.objects.iter().map(place)).into_iter().collect(),
            salt: Text::default(),
            messages: String::new(),
        }
    }

    /// The Secrets of a pending revision. The first one comes last, so that a revision is whole once it is listed.
    pub(crate) fn secrets(
        &self,
        identity: &Identity,
        number: u32,
        description: &str,
        rollback_to: Option<u32>,
    ) -> Result<Vec<Object>, Refused> {
        let content = format::compress(&self.json)
            .map_err(|error| Diagnostic::error(Code::ClusterFailed, format!("cannot record the revision: {error}")))?;
        let (name, parts) = (text!("{}.v{number}", identity.record_name()), Vec::from_iter(content.chunks(PART_BYTES)));
        let secret = |name: &str, annotations: Map, data: &[(&str, &[u8])]| {
            let metadata = Map::of("name", name)
                .with("namespace", &identity.namespace)
                .with("labels", identity.labels(false).with(REVISION, number.to_string()))
                .with_any("annotations", annotations);
            let body = Map::of("apiVersion", SECRET.api_version).with("kind", SECRET.name).with("metadata", metadata);
            let data = Map::from_iter(data.iter().map(|(key, bytes)| (*key, BASE64_STANDARD.encode(bytes))));
            Object::from(Node::from(body.with("type", TYPE).with("data", data)))
        };
        let further = parts.iter().enumerate().skip(1);
        let further = further.map(|(index, part)| secret(&part_name(&name, index), Map::new(), &[(CONTENT, part)]));
        let annotations = Map::of(FORMAT, format::VERSION)
            .with(STATUS, Status::Pending.name())
            .with(DESCRIPTION, description)
            .with(ROLLBACK_TO, rollback_to.map(|number| number.to_string()))
            .with(ENVIRONMENT, &identity.environment)
            .with(CONTENT_HASH, &self.hash)
            .with(PARTS, parts.len().to_string());
        let data = [
            (CONTENT, parts[0]),
            (HASHED_OBJECTS, self.hashed_objects.as_bytes()),
            (PLACES, self.places.as_bytes()),
            (SALT, self.salt.as_bytes()),
            (MESSAGES, self.messages.as_bytes()),
        ];
        Ok(further.chain([secret(&name, annotations, &data)]).collect())
    }
}
