//! `sync+restart`. A restarted container has only its image's files, so the changed ones come from a Secret.
//!
//! The container copies them to their places before its program starts. Where it may not, they are mounted there, read-only.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use davit_archive::Kind;
use davit_document::{Map, Node, Text, text};
use davit_object::Object;
use davit_object::kinds::SECRET;
use davit_object::names::short_hash;

use super::rule::Update;
use crate::run::escaped;
use davit_plan::operation::Apply;
use davit_plan::state::Member;
use davit_plan::{Identity, Operation};

/// What a Secret has room for, beside its keys.
const BYTES: u64 = 1000 << 10;
const FILES: usize = 500;
const MOUNT_PATH: &str = "/davit-watch";
/// Its arguments are the paths of files.
pub(super) const CAN_COPY: &str = r#"command -v cp && command -v mkdir && command -v chmod || exit
for path; do while path=${path%/*}; [ ! -e "$path/" ]; do :; done; [ -w "$path/" ] || exit; done"#;
/// Its arguments are the source, the target and the mode of each file, and after `--` the command.
const COPY: &str = r#"while [ "$1" != -- ]; do mkdir -p "${2%/*}/" && cp -f "$1" "$2" || exit; chmod "$3" "$2" 2>/dev/null; shift 3; done
shift
exec "$@""#;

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

    pub(super) fn paths(&self) -> Vec<&str> {
        self.0.keys().map(String::as_str).collect()
    }

    /// The workload then replaces its pods. With a `command`, the files are copied. Without, the container keeps its `own`.
    pub(super) fn mounting(
        &self,
        identity: &Identity,
        member: &Member<'_>,
        own: Option<&Node>,
        command: Option<&[Node]>,
    ) -> [Operation; 2] {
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
        let mount = |path: &str| Map::of("name", &volume).with("mountPath", path);
        let container = Map::of("name", &member.container).with_all(match command {
            Some(command) => {
                let copies = files().flat_map(|(key, path, mode, _)| {
                    [text!("{MOUNT_PATH}/{key}"), path.into(), text!("{:o}", mode | 0o200)]
                });
                let start = ["sh", "-c", COPY, "sh"].map(Text::from).into_iter().chain(copies).chain(["--".into()]);
                Map::of("command", Node::list(start.map(|word| escaped(&word))))
                    .with("args", command.to_vec())
                    .with("volumeMounts", vec![mount(MOUNT_PATH)])
            }
            // Leaving out a field that an earlier change has set would remove it.
            None => Map::of("command", own.map(|own| own.get("command").clone()))
                .with("args", own.map(|own| own.get("args").clone()))
                .with("volumeMounts", Node::list(files().map(|(key, path, ..)| mount(path).with("subPath", key)))),
        });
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
