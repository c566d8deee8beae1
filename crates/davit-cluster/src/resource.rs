//! A kind as the API serves it.

use std::borrow::Cow;

use davit_document::{Node, Text};
use davit_object::{Kind, Object};
use kube::api::ObjectMeta;
use kube::core::DynamicResourceScope;
use serde::{Deserialize, Deserializer};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Resource {
    pub api_version: Text,
    /// Empty if it is not known.
    pub kind: Text,
    pub plural: Text,
}

impl From<Kind> for Resource {
    fn from(kind: Kind) -> Self {
        Resource { api_version: kind.api_version.into(), kind: kind.name.into(), plural: kind.plural.into() }
    }
}

impl Resource {
    fn group_and_version(&self) -> (&str, &str) {
        self.api_version.split_once('/').unwrap_or(("", &self.api_version))
    }

    /// The items of a list, and metadata alone, come without their kind.
    pub fn object(&self, mut body: Node) -> Object {
        if !self.kind.is_empty() {
            body.set("apiVersion", &self.api_version);
            body.set("kind", &self.kind);
        }
        body.into()
    }
}

/// An object as the watcher needs it.
#[derive(Clone, Debug)]
pub(crate) struct Watched {
    pub(crate) body: Node,
    meta: ObjectMeta,
}

impl<'de> Deserialize<'de> for Watched {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let body = Node::deserialize(deserializer)?;
        let field = |key| body.dig(&["metadata", key]).as_str().map(String::from);
        let meta =
            ObjectMeta { name: field("name"), resource_version: field("resourceVersion"), ..ObjectMeta::default() };
        Ok(Watched { body, meta })
    }
}

impl kube::Resource for Watched {
    type DynamicType = Resource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &Resource) -> Cow<'_, str> {
        resource.kind.as_str().into()
    }

    fn group(resource: &Resource) -> Cow<'_, str> {
        resource.group_and_version().0.into()
    }

    fn version(resource: &Resource) -> Cow<'_, str> {
        resource.group_and_version().1.into()
    }

    fn plural(resource: &Resource) -> Cow<'_, str> {
        resource.plural.as_str().into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.meta
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.meta
    }
}
