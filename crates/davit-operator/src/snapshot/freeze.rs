//! Finds or makes the snapshot of what a map holds now.
//!
//! The API server is asked, since a cache may lack a map that came a moment ago. Replicas need no lock: each lists the
//! snapshots, then reads the source, then creates the next number, and starts again if another was first.

use davit_document::{Map, Text};
use davit_object::Object;
use davit_pods::marks::{FREEZE, SNAPSHOT_OF, source_label};
use davit_pods::{ConfigKind, ConfigRef, content_hash, pins};

use super::stamp::copied_annotations;
use super::{SOURCE_VERSION, generation, name, split_name, stamp, version};
use crate::kinds::{CONFIG_MAP, IMMUTABLE_MAP, Kind, MUTABLE_MAP, SECRET};
use crate::{Error, Operator};

const ATTEMPTS: usize = 20;
const NAMES_TRIED: usize = 100;

pub(crate) enum Found<T> {
    Source(T),
    /// A ConfigMap or Secret that is not to be frozen.
    Ordinary,
    Nothing,
}

pub(crate) struct Frozen {
    pub(crate) snapshot: Text,
    /// The source's generation, if it is a MutableMap.
    pub(crate) generation: Option<i64>,
    /// Of a MutableMap's content.
    pub(crate) hash: Text,
}

struct Freezer<'a> {
    operator: &'a Operator,
    namespace: &'a Text,
    config: &'a ConfigRef,
    dry_run: bool,
}

/// Unless this is a dry run, the snapshot exists by the time that its name is returned.
pub(crate) async fn freeze(
    operator: &Operator,
    namespace: &Text,
    config: &ConfigRef,
    dry_run: bool,
) -> Result<Found<Frozen>, Error> {
    if config.kind == ConfigKind::Secret && !operator.settings.has_secrets {
        return Ok(Found::Ordinary);
    }
    let freezer = Freezer { operator, namespace, config, dry_run };
    let turn = operator.lookups.take(namespace).await;
    let source = match freezer.read().await? {
        // Deleting a map raises its generation, but gives it no new content.
        Found::Source(source) if source.is_deleted() => return Ok(Found::Nothing),
        Found::Source(source) => source,
        Found::Ordinary => return Ok(Found::Ordinary),
        Found::Nothing => return Ok(Found::Nothing),
    };
    let (version, generation) = (version(&source), generation(&source));
    let (snapshot, known) = {
        let tables = operator.cache.read();
        let known = tables.source(namespace, config).filter(|known| known.version == version);
        (tables.snapshot(namespace, config, &version), known.map(|known| (known.hash.clone(), known.is_small)))
    };
    let _turn = match (snapshot, known) {
        (Some(snapshot), Some((hash, _))) => return Ok(Found::Source(Frozen { snapshot, generation, hash })),
        (_, Some((_, true))) => turn,
        _ => {
            drop(turn);
            operator.copies.take(namespace).await
        }
    };
    let kind = if generation.is_some() { MUTABLE_MAP } else { Kind::of(config.kind) };
    // A list has the API server go through the whole namespace. The cache is only an older list, and if a snapshot has
    // been made since, the next number is taken.
    let trusts_cache = kind == MUTABLE_MAP && operator.cache.is_loaded();
    let mut cached = trusts_cache.then(|| operator.cache.read().history(namespace, config));
    for _ in 0..ATTEMPTS {
        let existing = match cached.take() {
            Some(history) => history,
            None => freezer.list().await?,
        };
        match freezer.attempt(kind, &existing).await {
            Ok(Some(found)) => return Ok(found),
            Err(error) if !error.is_conflict() => return Err(error),
            _ => {}
        }
    }
    Err(Error::Contended(format!("{namespace}/{config}")))
}

impl Freezer<'_> {
    /// A MutableMap goes before a ConfigMap of its name.
    async fn read(&self) -> Result<Found<Object>, Error> {
        let (api, ConfigRef { kind, name }) = (&self.operator.api, self.config);
        if *kind == ConfigKind::ConfigMap
            && let Some(map) = api.of(MUTABLE_MAP, self.namespace).get_metadata(name).await?
        {
            return Ok(Found::Source(map));
        }
        Ok(match api.of(Kind::of(*kind), self.namespace).get_metadata(name).await? {
            Some(object) if object.label(FREEZE) == Some("true") => Found::Source(object),
            Some(_) => Found::Ordinary,
            None => Found::Nothing,
        })
    }

    /// The kinds that make up one snapshot. The first holds its content for good.
    fn parts(&self) -> &'static [Kind] {
        if self.config.kind == ConfigKind::Secret { &[SECRET] } else { &[IMMUTABLE_MAP, CONFIG_MAP] }
    }

    /// Gives None if it has to start again.
    async fn attempt(&self, kind: Kind, existing: &[(u64, Text)]) -> Result<Option<Found<Frozen>>, Error> {
        let source = self.operator.api.of(kind, self.namespace).get(&self.config.name).await?;
        let Some(source) = source.filter(|source| !source.is_deleted()) else { return Ok(Some(Found::Nothing)) };
        let snapshot = match self.matching(&source, existing).await? {
            Some(snapshot) => Some(snapshot),
            None => self.free_name(&source, existing.last().map_or(0, |(number, _)| *number)).await?,
        };
        let Some(snapshot) = snapshot else { return Ok(None) };
        let is_whole = self.dry_run || self.complete(&snapshot, &source).await?;
        Ok(is_whole.then(|| {
            Found::Source(Frozen { snapshot, generation: generation(&source), hash: content_hash(&source.body) })
        }))
    }

    /// The number and the source's version of each snapshot, the newest last.
    async fn list(&self) -> Result<Vec<(u64, Text)>, Error> {
        let (labels, mut found) = (format!("{SNAPSHOT_OF}={}", source_label(&self.config.name)), Vec::new());
        for kind in self.parts() {
            let note = |object: Object| {
                let own = split_name(object.name()).filter(|(source, _)| *source == self.config.name);
                found.extend(own.map(|(_, number)| (number, pins::annotation(&object.body, SOURCE_VERSION).into())));
            };
            self.operator.api.of(*kind, self.namespace).each_metadata(&labels, note).await?;
        }
        found.sort();
        Ok(found)
    }

    /// Each generation of a map has a snapshot of its own. Another source needs one only if its content has changed.
    async fn matching(&self, source: &Object, existing: &[(u64, Text)]) -> Result<Option<Text>, Error> {
        let named = |(number, _): &(u64, Text)| name(&self.config.name, *number);
        let own = existing.iter().rfind(|(_, known)| *known == version(source)).map(named);
        let Some(newest) = existing.last().map(named).filter(|_| own.is_none() && generation(source).is_none()) else {
            return Ok(own);
        };
        let held = self.operator.api.of(self.parts()[0], self.namespace).get(&newest).await?;
        Ok(held.filter(|held| is_alike(held, source)).map(|_| newest))
    }

    /// Passes over the names of others' objects. Gives None if a snapshot has been made since the list.
    async fn free_name(&self, source: &Object, newest: u64) -> Result<Option<Text>, Error> {
        let first = (newest + 1).max(generation(source).unwrap_or(0).unsigned_abs());
        'numbers: for candidate in (first..).take(NAMES_TRIED).map(|number| name(&self.config.name, number)) {
            for kind in self.parts() {
                match self.operator.api.of(*kind, self.namespace).get_metadata(&candidate).await? {
                    Some(other) if other.label(SNAPSHOT_OF) == Some(&source_label(&self.config.name)) => {
                        return Ok(None);
                    }
                    Some(_) => continue 'numbers,
                    None => {}
                }
            }
            return Ok(Some(candidate));
        }
        Ok(None)
    }

    /// Makes what is missing of a snapshot. Gives false if the name has gone to something else meanwhile.
    async fn complete(&self, snapshot: &str, source: &Object) -> Result<bool, Error> {
        let (operator, snapshots) = (self.operator, self.operator.api.of(self.parts()[0], self.namespace));
        let held = match snapshots.get(snapshot).await? {
            Some(held) => held,
            None => {
                let created = operator
                    .create(self.parts()[0], self.namespace, self.metadata(snapshot, source), content(source))
                    .await?;
                tracing::info!(namespace = %self.namespace, source = %self.config, snapshot, "made a snapshot");
                operator.metrics.snapshots_made.inc();
                created
            }
        };
        if !is_alike(&held, source) || held.label(SNAPSHOT_OF).is_none() {
            return Ok(false);
        } else if self.config.kind == ConfigKind::Secret || stamp(operator, &held).await? {
            return Ok(true);
        }
        // Its source still has this content, and gets another number.
        match operator.delete_own(IMMUTABLE_MAP, self.namespace, snapshot, "another ConfigMap has its name").await? {
            Some(false) => Err(Error::Contended(format!("{}/{}", self.namespace, self.config))),
            _ => Ok(false),
        }
    }

    fn metadata(&self, snapshot: &str, source: &Object) -> Map {
        // Those of a ConfigMap or Secret tell other controllers to act on it.
        let copied = if generation(source).is_some() { copied_annotations(source) } else { Map::new() };
        Map::of("name", snapshot)
            .with("labels", Map::of(SNAPSHOT_OF, source_label(&self.config.name)))
            .with("annotations", copied.with(SOURCE_VERSION, version(source)))
    }
}

fn content(source: &Object) -> Map {
    let [data, binary] = super::data(source).map(Clone::clone);
    match source.kind() {
        "Secret" => Map::of("type", source.body.get("type").clone()).with("immutable", true).with("data", data),
        _ => Map::of("spec", data).with("binaryData", binary),
    }
}

fn is_alike(snapshot: &Object, source: &Object) -> bool {
    super::has_same_data(snapshot, source) && snapshot.body.get("type") == source.body.get("type")
}
