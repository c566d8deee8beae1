//! The role of an object that davit did not just make: one from a block, a converter, a file or a cluster.
//!
//! Such an object has only its kind, name and labels to go by. This is the one place that reads them for that.

use davit_document::{Node, Text};

use crate::kinds::{CRON_JOB, HTTP_ROUTE, INGRESS, JOB, PERSISTENT_VOLUME_CLAIM, SECRET, WORKLOADS};
use crate::marks::{BACKUP, HASH_OF, HTTPS, INSTANCE, K8IFY_SERVICE, MANAGED_BY, VOLUME_KEY_SUFFIX};
use crate::{Object, Owner, Role};

impl Object {
    pub fn recognize(body: Node, owner: Owner) -> Self {
        let object = Object::new(body, owner, Role::Other);
        Object { role: role(&object), base_name: base_name(&object), ..object }
    }
}

impl From<Node> for Object {
    fn from(body: Node) -> Self {
        Object::recognize(body, Owner::Unknown)
    }
}

fn role(object: &Object) -> Role {
    match object.known_kind() {
        _ if object.label(HTTPS).is_some() => Role::Https,
        Some(CRON_JOB | JOB) if object.label(BACKUP).is_some() => Role::Backup,
        Some(kind) if WORKLOADS.contains(&kind) => Role::Workload,
        Some(PERSISTENT_VOLUME_CLAIM) => Role::Claim,
        Some(INGRESS | HTTP_ROUTE) => Role::Route,
        Some(SECRET) if object.name().ends_with(VOLUME_KEY_SUFFIX) => Role::VolumeKey,
        _ => Role::Other,
    }
}

fn base_name(object: &Object) -> Option<Text> {
    let (start, _) = object.name().rsplit_once('-')?;
    let is_job_of_service = || {
        (object.label(MANAGED_BY) == Some("davit") && object.label(INSTANCE) == Some(start))
            || object.label(K8IFY_SERVICE).is_some_and(|service| start.starts_with(service))
    };
    (object.label(HASH_OF).is_some() || (object.is(JOB) && is_job_of_service())).then(|| start.into())
}
