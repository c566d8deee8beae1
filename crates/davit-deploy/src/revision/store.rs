//! Writes and removes revisions.

use std::collections::{BTreeSet, HashSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use davit_cluster::Error;
use davit_document::{Code, Diagnostic, Map, Text, text};
use davit_object::kinds::SECRET;
use davit_object::marks::{ENVIRONMENT, REVISION};
use davit_object::names::hex;
use davit_object::{Object, Release};
use sha2::{Digest, Sha256};

use super::{
    CONTENT, CONTENT_HASH, DESCRIPTION, FORMAT, HASHED_OBJECTS, History, PARTS, PLACES, ROLLBACK_TO, STATUS, Status,
    TYPE, format, part_name,
};
use crate::Stop;
use crate::application::Scope;
use crate::catalog::Catalog;
use crate::live::Place;

/// A Secret holds 1 MiB, and the first one also has the lists of names.
const PART_BYTES: usize = 512 << 10;

/// A release that is ready to be recorded.
pub(crate) struct Draft {
    json: String,
    pub(super) hash: Text,
    hashed_objects: String,
    places: String,
}

impl Draft {
    pub(super) fn new(release: &Release, catalog: &Catalog) -> Self {
        let json = format::to_json(release);
        let hashed = release.objects.iter().filter(|object| object.has_hashed_name());
        let place = |object| {
            let Place { resource, namespace } = Place::of(object, catalog);
            format!("{} {} {} {namespace}\n", resource.api_version, resource.kind, resource.plural)
        };
        Draft {
            hash: hex(&Sha256::digest(&json)),
            json,
            hashed_objects: hashed.map(|object| format!("{}\n", object.id())).collect(),
            places: BTreeSet::from_iter(release.objects.iter().map(place)).into_iter().collect(),
        }
    }
}

impl History {
    /// The number of the revision that holds `draft`: the latest one, or else a new one, which is pending.
    pub(crate) async fn record(
        &self,
        scope: &Scope<'_>,
        draft: &Draft,
        description: &str,
        rollback_to: Option<u32>,
    ) -> Result<u32, Stop> {
        if let Some(latest) = self.latest().filter(|latest| latest.holds(draft)) {
            return Ok(latest.number);
        }
        let number = self.latest().map_or(1, |latest| latest.number + 1);
        let content = format::compress(&draft.json)
            .map_err(|error| Diagnostic::error(Code::ClusterFailed, format!("cannot record the revision: {error}")))?;
        let (name, parts) = (name(scope, number), Vec::from_iter(content.chunks(PART_BYTES)));
        let write = async |name: &str, annotations: Map, data: Map| {
            let labels = scope.identity.labels(false).with(REVISION, number.to_string());
            let metadata = Map::of("name", name).with("labels", labels).with_any("annotations", annotations);
            let body = Map::of("apiVersion", SECRET.api_version).with("kind", SECRET.name).with("metadata", metadata);
            let secret = Object::from(davit_document::Node::from(body.with("type", TYPE).with("data", data)));
            scope.api.of(SECRET, scope.namespace()).apply(&secret).await
        };
        // The first Secret comes last, so that a revision is whole once it is listed.
        for (index, part) in parts.iter().enumerate().skip(1) {
            write(&part_name(&name, index), Map::new(), Map::of(CONTENT, BASE64_STANDARD.encode(part))).await?;
        }
        let annotations = Map::of(FORMAT, format::VERSION)
            .with(STATUS, Status::Pending.name())
            .with(DESCRIPTION, description)
            .with(ROLLBACK_TO, rollback_to.map(|number| number.to_string()))
            .with(ENVIRONMENT, &scope.identity.environment)
            .with(CONTENT_HASH, &draft.hash)
            .with(PARTS, parts.len().to_string());
        let data =
            [(CONTENT, parts[0]), (HASHED_OBJECTS, draft.hashed_objects.as_bytes()), (PLACES, draft.places.as_bytes())];
        write(&name, annotations, data.into_iter().map(|(key, bytes)| (key, BASE64_STANDARD.encode(bytes))).collect())
            .await?;
        Ok(number)
    }

    /// A revision that has once succeeded stays so: what fails later is not its content.
    pub(crate) async fn set_status(&self, scope: &Scope<'_>, number: u32, status: Status) -> Result<(), Error> {
        let before = self.last(|revision| revision.number == number).map(|revision| revision.status());
        if before != Some(status) && before != Some(Status::Succeeded) {
            let changes = Map::of("metadata", Map::of("annotations", Map::of(STATUS, status.name())));
            scope.api.of(SECRET, scope.namespace()).patch(&name(scope, number), changes).await?;
        }
        Ok(())
    }

    /// Removes the revisions that no longer stay after `draft`, or else all.
    pub(crate) async fn trim(&self, scope: &Scope<'_>, draft: Option<(&Draft, u32)>) -> Result<(), Error> {
        let kept = draft
            .into_iter()
            .flat_map(|(draft, number)| self.kept(draft).map(|revision| revision.number).chain([number]));
        let kept: HashSet<String> = kept.map(|number| number.to_string()).collect();
        let secrets = scope.api.of(SECRET, scope.namespace());
        for secret in self.revisions.iter().map(|revision| &revision.secret).chain(&self.parts) {
            if !kept.contains(secret.label(REVISION).unwrap_or_default()) {
                secrets.delete(secret.name(), Some(secret.metadata("uid"))).await?;
            }
        }
        Ok(())
    }
}

fn name(scope: &Scope<'_>, number: u32) -> Text {
    text!("{}.v{number}", scope.identity.record_name())
}
