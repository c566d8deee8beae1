//! A converted project: its objects, and where each service is among them.

use std::time::Duration;

use davit_document::{Node, Span, Text};

use crate::{Object, ObjectId};

#[derive(Default)]
pub struct Release {
    /// Each Job comes after the Jobs that it waits for.
    pub objects: Vec<Object>,
    /// Sorted by name.
    pub services: Vec<Service>,
    /// The names of the services that are in no active profile.
    pub inactive: Vec<Text>,
    /// What was known of its images, in the form of a lock file. Null if nothing was.
    pub lock: Node,
}

/// A Compose service that runs as a container.
#[derive(Clone)]
pub struct Service {
    /// As in the Compose file.
    pub name: Text,
    /// Its name in the cluster.
    pub host_name: Text,
    pub workload: ObjectId,
    pub container: Text,
    /// False if it runs in the pod of another service.
    pub is_parent: bool,
    pub ports: Vec<Port>,
    pub dependencies: Vec<Dependency>,
    /// When Docker would call a container unhealthy whose `healthcheck` has never passed.
    pub unhealthy_after: Option<Duration>,
    /// The names of variables that cannot be keys of a Secret as they are.
    pub odd_variables: Vec<Text>,
    /// Where the Compose file defines it.
    pub span: Span,
}

/// One of a service's `ports`.
#[derive(Clone, Debug, PartialEq)]
pub struct Port {
    pub target: u16,
    pub published: Option<u16>,
    /// `TCP`, `UDP` or `SCTP`.
    pub protocol: &'static str,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Dependency {
    pub service: Text,
    pub condition: Condition,
    pub is_required: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Condition {
    Started,
    Healthy,
    Completed,
}
