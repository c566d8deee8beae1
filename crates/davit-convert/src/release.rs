//! Where each service and volume is among the objects.

use std::collections::BTreeSet;
use std::path::Path;

use davit_compose::{Condition, Key, MountSource};
use davit_document::{Text, text};
use davit_object::names::is_data_key;
use davit_object::{ObjectId, release};

use crate::build::{Connections, unhealthy_after, volume_owner};
use crate::host_text::Certainty;
use crate::plan::{Access, Plan, Service, Volume};
use crate::ports::protocol_name;

/// The `workload` and the `connections` are those of its pod.
pub(crate) fn service(
    plan: &Plan,
    service: &Service,
    workload: &ObjectId,
    connections: &Connections,
) -> release::Service {
    let port = |port: &davit_compose::Port| release::Port {
        target: port.target,
        published: port.published,
        protocol: protocol_name(port.protocol),
    };
    let dependency = |(other, edge): (&Service, &davit_compose::Dependency)| release::Dependency {
        service: other.name().into(),
        condition: match edge.condition {
            Condition::Started => release::Condition::Started,
            Condition::Healthy => release::Condition::Healthy,
            Condition::Completed => release::Condition::Completed,
        },
        is_required: edge.required,
        restarts: edge.restart,
    };
    let variables = service.compose.environment.iter().map(|variable| &variable.name.value);
    let source_code = |mount: &davit_compose::Mount| match &mount.source {
        MountSource::Bind(path) if service.source_code.contains(&mount.target) => Some(release::SourceCode {
            path: path.clone(),
            target: mount.target.clone(),
            is_read_only: mount.read_only,
        }),
        _ => None,
    };
    release::Service {
        name: service.name().into(),
        host_name: service.identity.name.clone(),
        workload: workload.clone(),
        container: plan.naming.container(&service.identity),
        is_parent: plan.parent(service.pod).id == service.id,
        ports: service.compose.ports.iter().map(port).collect(),
        dependencies: plan.dependencies(service).map(dependency).collect(),
        connects_to: connections.services(Certainty::Likely).map(|id| plan.services[id].name().into()).collect(),
        unhealthy_after: unhealthy_after(service),
        odd_variables: variables.filter(|name| !is_data_key(name)).cloned().collect(),
        watch: crate::watch::rules(plan, service),
        source_code: service.compose.mounts.iter().filter_map(source_code).collect(),
        network_of: service.get(Key::NetworkMode).text().strip_prefix("service:").map(Text::from),
        span: service.identity.span,
    }
}

pub(crate) fn volumes(plan: &Plan) -> Vec<release::Volume> {
    let volume = |(key, volume): (&Text, &Volume)| {
        let (claims, identity) = (Some(volume.claims(plan)).filter(|claims| !claims.is_empty())?, &volume.identity);
        let mut origin = volume.origin.clone();
        if let release::Origin::Bind(bind) = &mut origin {
            bind.is_project = bind.path.canonicalize().ok() == plan.project.folder.canonicalize().ok();
            bind.mount_points = mount_points(plan, volume).into_iter().collect();
        }
        Some(release::Volume {
            name: key.clone(),
            base_name: identity.base_name.clone(),
            claims,
            data_folder: volume.data_folder,
            origin,
            is_external: volume.access == Access::External,
            owner: volume_owner(plan, volume).map(|user| user.ids()),
            span: identity.span,
        })
    };
    plan.volumes.iter().filter_map(volume).collect()
}

/// The runtime makes an empty file or folder at each of these paths in the volume.
fn mount_points(plan: &Plan, volume: &Volume) -> BTreeSet<Text> {
    let mut paths = BTreeSet::new();
    for (service, mount) in plan.uses(volume) {
        let files = service.compose.secrets.iter().chain(&service.compose.configs).map(|other| &other.target);
        let targets =
            service.mounts.iter().map(|other| &other.target).chain(files).filter(|target| **target != mount.target);
        let inside = targets.filter_map(|target| Path::new(target).strip_prefix(&mount.target).ok()?.to_str());
        paths.extend(inside.map(|path| mount.subpath.as_ref().map_or(path.into(), |folder| text!("{folder}/{path}"))));
    }
    paths
}
