//! An object as kube's watcher needs it.

use std::borrow::Cow;

use davit_document::Node;
use davit_object::Resource;
use kube::api::ObjectMeta;
use kube::core::DynamicResourceScope;
use serde::{Deserialize, Deserializer};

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
