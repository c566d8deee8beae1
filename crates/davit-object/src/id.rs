//! What tells one object in a cluster from every other.

use std::fmt;

use davit_document::Text;

use crate::{Kind, schema};

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ObjectId {
    /// None for a cluster-wide object, and where the choice is left to whoever applies it.
    pub namespace: Option<Text>,
    pub kind: Text,
    /// Empty for the core group.
    pub group: Text,
    pub name: Text,
}

impl ObjectId {
    pub fn new(kind: Kind, namespace: Option<&str>, name: &str) -> Self {
        let namespace = namespace.filter(|_| kind.is_namespaced).map(Text::from);
        ObjectId { namespace, kind: kind.name.into(), group: kind.group().into(), name: name.into() }
    }

    pub fn known_kind(&self) -> Option<Kind> {
        Kind::find(&self.group, &self.kind)
    }

    /// Deleting a custom resource that davit does not know may delete a database, so that counts too.
    pub fn may_hold_data(&self) -> bool {
        self.known_kind().map_or_else(|| !schema::is_built_in(&self.group, &self.kind), |kind| kind.holds_data)
    }
}

/// As kubectl takes it: `deployment/web`, or `certificate.cert-manager.io/web`.
impl fmt::Display for ObjectId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let kind = self.kind.to_ascii_lowercase();
        if self.known_kind().is_some() || self.group.is_empty() {
            write!(formatter, "{kind}/{}", self.name)
        } else {
            write!(formatter, "{kind}.{}/{}", self.group, self.name)
        }
    }
}
