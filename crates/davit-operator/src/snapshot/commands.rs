//! What `davit snapshots` asks of a cluster. It needs no operator there.

use std::collections::{BTreeMap, HashSet};

use davit_cluster::{Access, Writer};
use davit_document::{Text, did_you_mean, quoted_list};
use davit_object::Object;
use davit_object::marks::HASH_OF;
use davit_pods::marks::{FREEZE, SNAPSHOT_OF, source_label};
use davit_pods::{ConfigKind, ConfigRef};
use k8s_openapi::jiff::Timestamp;
use tokio::runtime::Runtime;

use super::removal::{self, Snapshot};
use super::split_name;
use crate::kinds::{self, Kind, MUTABLE_MAP};
use crate::names::TEMPLATE_KINDS;
use crate::{Error, TemplateKind};

pub struct Snapshots {
    runtime: Runtime,
    api: Writer,
    /// Empty for all.
    namespace: String,
    /// Whether the user may not list Secrets, which are then passed over.
    pub lacks_secrets: bool,
}

pub struct Listed {
    pub namespace: Text,
    pub config: ConfigRef,
    pub created: Text,
    /// As `KIND/NAME`.
    pub users: Vec<Text>,
    snapshot: Snapshot,
}

impl Snapshots {
    /// Without a namespace, that of the context is taken. An empty one stands for all.
    pub fn connect(access: &Access, namespace: Option<String>) -> Result<Self, Error> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| Error::Start(error.to_string()))?;
        let api = runtime.block_on(Writer::connect_for_writing(access, crate::NAME))?.for_command();
        let namespace = namespace.unwrap_or_else(|| api.client().default_namespace().into());
        Ok(Snapshots { runtime, api, namespace, lacks_secrets: false })
    }

    /// Those of the `sources`, or else of all, the oldest first. `progress` is told each namespace that is searched.
    pub fn list(
        &mut self,
        sources: &[String],
        further: &[TemplateKind],
        progress: impl Fn(&str),
    ) -> Result<Vec<Listed>, Error> {
        let mut by_namespace: BTreeMap<Text, Vec<Listed>> = BTreeMap::new();
        for found in self.inventory()? {
            if sources.is_empty() || sources.iter().any(|name| source_label(name) == found.snapshot.source) {
                by_namespace.entry(found.namespace.clone()).or_default().push(found);
            }
        }
        let workloads = kinds::workloads(&[further, &self.installed_kinds()?].concat());
        for (namespace, listed) in &mut by_namespace {
            progress(namespace);
            let wanted: HashSet<ConfigRef> = listed.iter().map(|found| found.config.clone()).collect();
            let users = removal::users(&self.api, &workloads, namespace, |config| wanted.contains(config));
            let mut users = self.runtime.block_on(users)?;
            for found in listed {
                found.users = users.remove(&found.config).unwrap_or_default();
                found.users.dedup();
            }
        }
        Ok(by_namespace.into_values().flatten().collect())
    }

    /// What [`Snapshots::list`] searches, as the end of a sentence.
    pub fn scope(&self, sources: &[String]) -> String {
        let of = (!sources.is_empty()).then(|| format!(" made from {}", quoted_list(sources)));
        let within = (!self.namespace.is_empty()).then(|| format!(" in the namespace `{}`", self.namespace));
        of.into_iter().chain(within).collect()
    }

    /// The kinds that the operator was told of, which it notes on the CRD of MutableMap.
    fn installed_kinds(&self) -> Result<Vec<TemplateKind>, Error> {
        let definition =
            self.runtime.block_on(self.api.of(kinds::DEFINITION, "").get_metadata("mutablemaps.boos.mattmoor.io"));
        let definition = definition.or_else(|error| if error.has_status(403) { Ok(None) } else { Err(error) })?;
        let noted =
            definition.iter().flat_map(|found| davit_pods::pins::annotation(&found.body, TEMPLATE_KINDS).split(','));
        Ok(noted.filter_map(|kind| kind.parse().ok()).collect())
    }

    fn inventory(&mut self) -> Result<Vec<Listed>, Error> {
        let mut all = Vec::new();
        for config_kind in [ConfigKind::ConfigMap, ConfigKind::Secret] {
            let objects = self.api.of(Kind::of(config_kind), &self.namespace);
            for label in [HASH_OF, SNAPSHOT_OF] {
                match self
                    .runtime
                    .block_on(objects.each_metadata(label, |object| all.extend(listed(config_kind, label, &object))))
                {
                    Err(error) if error.has_status(403) && config_kind == ConfigKind::Secret => {
                        self.lacks_secrets = true
                    }
                    other => other?,
                }
            }
        }
        // Under a full quota, an ImmutableMap has no ConfigMap.
        let known: HashSet<_> = all.iter().map(|found| (found.namespace.clone(), found.config.clone())).collect();
        let note = |map: Object| {
            let found = listed(ConfigKind::ConfigMap, SNAPSHOT_OF, &map);
            all.extend(found.filter(|found| !known.contains(&(found.namespace.clone(), found.config.clone()))));
        };
        match self.runtime.block_on(self.api.of(kinds::IMMUTABLE_MAP, &self.namespace).each_metadata(SNAPSHOT_OF, note))
        {
            Err(error) if !error.has_status(403) => return Err(error.into()),
            _ => {}
        }
        all.sort_by_cached_key(|Listed { snapshot, .. }| {
            (snapshot.config.kind, snapshot.source.clone(), snapshot.age_rank)
        });
        Ok(all)
    }

    /// Those of `listed` that nothing uses and that are not among the newest `kept` of their source.
    pub fn collectable(&self, listed: Vec<Listed>, kept: usize) -> Result<Vec<Listed>, Error> {
        let snapshots = || listed.iter().map(|found| found.snapshot.clone());
        let (mut surplus, superseded): (HashSet<_>, HashSet<_>) = (
            removal::surplus(snapshots(), |_| kept).into_iter().collect(),
            removal::surplus(snapshots(), |_| 1).into_iter().collect(),
        );
        for newest in snapshots().filter(|snapshot| snapshot.is_numbered && kept == 0 && !superseded.contains(snapshot))
        {
            if self.runtime.block_on(has_source(&self.api, &newest))? {
                surplus.remove(&newest);
            }
        }
        Ok(listed.into_iter().filter(|found| found.users.is_empty() && surplus.contains(&found.snapshot)).collect())
    }

    pub fn remove(&self, found: &Listed) -> Result<(), Error> {
        self.runtime.block_on(removal::remove(&self.api, &found.snapshot))
    }

    /// The snapshot called `NAME` or `KIND/NAME`.
    pub fn get(&mut self, wanted: &str) -> Result<Object, Error> {
        let all = self.inventory()?;
        let wanted = &wanted.strip_prefix("cm/").map_or_else(|| wanted.into(), |name| format!("configmap/{name}"));
        let is_it =
            |found: &&Listed| found.config.name == wanted || ConfigRef::parse(wanted).as_ref() == Some(&found.config);
        let missing = || {
            let hint = did_you_mean(wanted, all.iter().map(|found| found.config.name.as_str()));
            let hint = hint.unwrap_or("`davit snapshots list` shows them".into());
            Error::NoSnapshot(format!("the namespace `{}` has no snapshot `{wanted}`; {hint}", self.namespace))
        };
        match all.iter().filter(is_it).collect::<Vec<_>>()[..] {
            [Listed { config, namespace, .. }] => self
                .runtime
                .block_on(self.api.of(Kind::of(config.kind), namespace).get(&config.name))?
                .ok_or_else(missing),
            [] => Err(missing()),
            _ => {
                Err(Error::NoSnapshot(format!("write `configmap/{wanted}` or `secret/{wanted}`, since there are both")))
            }
        }
    }
}

fn listed(config_kind: ConfigKind, label: &str, object: &Object) -> Option<Listed> {
    let (created, is_numbered) = (object.metadata("creationTimestamp"), label == SNAPSHOT_OF);
    // The ConfigMap of an ImmutableMap that a user made has no source, and is the user's to delete.
    let source = object.label(label).filter(|source| !source.is_empty())?.into();
    let age_rank = match is_numbered {
        true => split_name(object.name())?.1,
        false => created.parse::<Timestamp>().ok()?.as_second().unsigned_abs(),
    };
    let (namespace, config) = (Text::from(object.metadata("namespace")), ConfigRef::new(config_kind, object.name()));
    let uid = object.metadata("uid").into();
    let snapshot =
        Snapshot { namespace: namespace.clone(), config: config.clone(), uid, source, age_rank, is_numbered };
    Some(Listed { namespace, config, created: created.into(), users: Vec::new(), snapshot })
}

async fn has_source(api: &Writer, snapshot: &Snapshot) -> Result<bool, Error> {
    let Snapshot { namespace, config, .. } = snapshot;
    let name = split_name(&config.name).map_or("", |(source, _)| source);
    let plain = api.of(Kind::of(config.kind), namespace).get_metadata(name).await?;
    Ok(plain.is_some_and(|object| object.label(FREEZE) == Some("true"))
        || (config.kind == ConfigKind::ConfigMap && api.of(MUTABLE_MAP, namespace).get_metadata(name).await?.is_some()))
}
