//! Makes the paths of the host absolute.

use std::path::Path;

use davit_document::{Node, Text, Value, clean_path};

use super::Expansion;
use crate::Key;
use crate::syntax::mount::is_windows_path;

impl Expansion<'_> {
    pub(super) fn absolute(&self, path: &str) -> Text {
        let joined = match (path.strip_prefix('~'), self.home) {
            (Some(rest), Some(home)) => Path::new(home).join(rest.trim_start_matches(std::path::is_separator)),
            _ if path.starts_with('/') || is_windows_path(path) => return path.into(),
            _ => self.base.join(path),
        };
        clean_path(&joined).to_string_lossy().into()
    }

    pub(super) fn context(&self, context: &str) -> Text {
        let is_no_path = context.is_empty()
            || context.contains("://")
            || ["git@", "github.com/", "service:"].iter().any(|start| context.starts_with(start));
        if is_no_path { context.into() } else { self.absolute(context) }
    }

    pub(super) fn mount_paths(&self, mount: &mut Node) {
        if mount.get(Key::Type).text() == "bind" {
            rewrite(mount.get_mut(Key::Source), |source| self.absolute(source));
        }
        rewrite(mount.get_mut(Key::Target), |target| match &*clean_path(Path::new(target)).to_string_lossy() {
            "" => ".".into(),
            clean => clean.into(),
        });
    }

    /// The paths of a file that the schema cannot tell from other text.
    pub(crate) fn other_paths(&self, document: &mut Node) {
        for (_, service) in document.get_mut(Key::Services).into_iter().flat_map(Node::entries_mut) {
            let contexts = service.get_mut(Key::Build).and_then(|build| build.get_mut(Key::AdditionalContexts));
            for (_, context) in contexts.into_iter().flat_map(Node::entries_mut) {
                rewrite(Some(context), |context| self.context(context));
            }
        }
        for (_, volume) in document.get_mut(Key::Volumes).into_iter().flat_map(Node::entries_mut) {
            if volume.get(Key::Driver).text() == "local" && volume.get(Key::DriverOpts).get("o").text() == "bind" {
                let device = volume.get_mut(Key::DriverOpts).and_then(|options| options.get_mut("device"));
                rewrite(device, |device| self.absolute(device));
            }
        }
    }
}

fn rewrite(node: Option<&mut Node>, change: impl Fn(&str) -> Text) {
    if let Some(Value::Text(text)) = node.map(|node| &mut node.value) {
        *text = change(text);
    }
}
