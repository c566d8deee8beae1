//! What the containers of one pod read: its volumes, and the objects behind them and behind its variables.

use std::collections::BTreeMap;

use davit_document::{Map, Node, Text, text};
use davit_object::Object;
use davit_object::names::{LABEL_LENGTH, hex, is_dns_label, legal_name, short_hash};
use sha2::{Digest, Sha256};

/// Only ever added to.
#[derive(Default)]
pub(super) struct PodInputs {
    pub(super) objects: Vec<Object>,
    pub(super) volumes: PodVolumes,
    /// Init containers that prepare volumes.
    pub(super) preparations: Vec<Node>,
    pub(super) config_hash: ConfigHash,
    /// Whether a group may write to the volumes, and read the files in them.
    pub(super) has_fs_group: bool,
    /// Whether davit's own containers have to do without root.
    pub(super) is_rootless: bool,
}

#[derive(Default)]
pub(super) struct PodVolumes {
    /// The source of each, by its name.
    pub(super) sources: Map,
    pub(super) claim_templates: BTreeMap<Text, Node>,
}

impl PodVolumes {
    /// Adds a volume, once, and returns its name. `purpose` tells apart two that would have one name.
    pub(super) fn add(&mut self, purpose: &str, source: Map) -> Text {
        let source = Node::from(source);
        let mut name = if is_dns_label(purpose) { purpose.into() } else { legal_name(purpose, LABEL_LENGTH) };
        while self.claim_templates.contains_key(&name) || self.sources.get(&name).is_some_and(|other| *other != source)
        {
            name = legal_name(&text!("{name}-{}", short_hash(purpose)), LABEL_LENGTH);
        }
        self.sources.insert(name.clone(), source);
        name
    }

    /// The pod's `volumes`.
    pub(super) fn to_list(&self) -> Node {
        Node::list(self.sources.iter().map(|(name, source)| Map::of("name", name).with_all(source.clone().into_map())))
    }
}

/// Covers what the pod reads from ConfigMaps and Secrets that are not frozen, so that a change rolls it.
#[derive(Default)]
pub(super) struct ConfigHash(Option<Sha256>);

impl ConfigHash {
    pub(super) fn add(&mut self, bytes: impl AsRef<[u8]>) {
        let digest = self.0.get_or_insert_default();
        digest.update((bytes.as_ref().len() as u64).to_be_bytes());
        digest.update(bytes);
    }

    pub(super) fn finish(self, salt: Option<&str>) -> Option<Text> {
        self.0.map(|digest| hex(&digest.chain_update(salt.unwrap_or_default()).finalize()[..16]))
    }
}
