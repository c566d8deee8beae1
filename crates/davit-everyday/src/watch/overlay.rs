//! `sync+restart`. A restarted container has only its image's files, so the changed ones are mounted over those from a Secret.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use davit_archive::Kind;
use davit_document::{Map, Node, text};
use davit_object::Object;
use davit_object::kinds::SECRET;
use davit_object::names::short_hash;

use super::rule::Update;
use davit_plan::operation::Apply;
use davit_plan::state::Member;
use davit_plan::{Identity, Operation};

/// What a Secret has room for, beside its keys.
const BYTES: u64 = 1000 << 10;
const FILES: usize = 500;

/// Each path in the container, with the file's mode and content.
pub(super) struct Overlay(BTreeMap<String, (u32, Vec<u8>)>);

impl Overlay {
    /// None if a mount cannot stand for these changes.
    pub(super) fn new(updates: impl Iterator<Item = Update>) -> Option<Self> {
        let (mut files, mut bytes) = (BTreeMap::new(), 0);
        for update in updates {
            let mut fits = update.removed.is_empty();
            let outcome = (update.content.read)(&mut |entry, content| {
                match entry.kind {
                    Kind::File { size } if bytes + size <= BYTES && files.len() < FILES => {
                        let mut data = Vec::new();
                        bytes += content.read_to_end(&mut data)? as u64;
                        files.insert(
                            format!("/{}", String::from_utf8_lossy(&entry.path)),
                            (entry.mode & 0o111 | 0o444, data),
                        );
                    }
                    Kind::Folder => {}
                    _ => fits = false,
                }
                Ok(())
            });
            outcome.ok().filter(|()| fits)?;
        }
        Some(Overlay(files))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The workload then replaces its pods.
    pub(super) fn mounting(&self, identity: &Identity, member: &Member<'_>) -> [Operation; 2] {
        let workload = &member.workload;
        let files = || self.0.iter().zip(0..).map(|((path, (mode, data)), key)| (text!("{key}"), path, *mode, data));
        let data = Node::from(Map::from_iter(files().map(|(key, _, _, data)| (key, BASE64_STANDARD.encode(data)))));
        let (name, volume) = (
            text!("{}-watch-{}", workload.base_name(), short_hash(data.to_json())),
            text!("davit-watch-{}", short_hash(&member.container)),
        );
        let secret = Map::of("apiVersion", "v1").with("kind", SECRET.name).with("metadata", Map::of("name", &name));
        let mut secret = Object::from(Node::from(secret.with("data", data)));
        identity.mark(&mut secret, true);

        let items =
            files().map(|(key, _, mode, _)| Map::of("key", &key).with("path", &key).with("mode", i64::from(mode)));
        let mounts = files()
            .map(|(key, path, _, _)| Map::of("name", &volume).with("mountPath", path.as_str()).with("subPath", key));
        let container = Map::of("name", &member.container).with("volumeMounts", Node::list(mounts));
        let is_main = workload
            .pod_template()
            .dig(&["spec", "containers"])
            .items()
            .iter()
            .any(|own| own.get("name").text() == member.container);
        let pod = Map::of(if is_main { "containers" } else { "initContainers" }, vec![container]).with(
            "volumes",
            vec![
                Map::of("name", &volume).with("secret", Map::of("secretName", &name).with("items", Node::list(items))),
            ],
        );
        let changes = Map::of("apiVersion", workload.api_version())
            .with("kind", workload.kind())
            .with("metadata", Map::of("name", workload.name()))
            .with("spec", Map::of("template", Map::of("spec", pod)));
        [Apply::of(secret), Operation::MountFiles(Node::from(changes).into())]
    }
}
