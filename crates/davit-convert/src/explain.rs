//! Says what a project becomes, in words or as a diagram.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use davit_compose::{Condition, Key};
use davit_object::release::Origin;
use davit_object::{Object, quantity};

use crate::key_support::{self, table};
use crate::labels::{ServiceLabel as Label, VolumeLabel};
use crate::plan::{Access, ContainerType, FileStore, Mount, Plan, Service, Volume, VolumeSource, WorkloadKind};

#[derive(Clone, Copy)]
pub enum ExplainFormat {
    Text,
    Mermaid,
}

/// `objects` are those that each pod was the first to need.
pub(crate) fn write(plan: &Plan, objects: &[&[Object]], format: ExplainFormat) -> String {
    let users = users(plan);
    let lines = match format {
        ExplainFormat::Text => {
            let services = plan.services.iter().flat_map(|service| self::service(plan, service, objects[service.pod]));
            let converted = plan
                .converted
                .iter()
                .map(|service| format!("service {} → what its converter prints\n", service.name()));
            services
                .chain(converted)
                .chain(plan.volumes.iter().flat_map(|(key, volume)| self::volume(plan, key, volume, &users)))
                .collect()
        }
        ExplainFormat::Mermaid => diagram(plan, &users),
    };
    format!("{}\n", lines.join("\n").trim_end())
}

fn becomes(plan: &Plan, service: &Service) -> String {
    let (pod, parent) = (&plan.pods[service.pod], plan.parent(service.pod));
    let workload = format!("{} {}", pod.kind.name(), parent.identity.name);
    match service.container_type {
        _ if service.id == parent.id => workload,
        ContainerType::Main => format!("a container in {workload}"),
        ContainerType::Sidecar { .. } => format!("a sidecar in {workload}"),
        ContainerType::Init => format!("an init container in {workload}"),
    }
}

fn service(plan: &Plan, service: &Service, objects: &[Object]) -> Vec<String> {
    let mut lines = vec![format!("service {} → {}", service.name(), becomes(plan, service))];
    if plan.parent(service.pod).id == service.id {
        let made = objects.iter().map(|object| format!("{} {}", object.kind(), object.name()));
        lines.push(format!("  because {}", plan.pods[service.pod].reason));
        lines.push(format!("  objects: {}", made.collect::<Vec<_>>().join(", ")));
    } else {
        let keys = [Key::NetworkMode, Key::VolumesFrom];
        let key = keys.into_iter().find(|key| !service.get(*key).is_null() && !service.labels.has(Label::PartOf));
        lines.push(format!("  because of its `{}`", key.map_or("davit.partOf", Key::name)));
    }
    lines.push(format!("  host name: {}", service.identity.name));
    lines.extend(
        plan.decisions
            .addresses
            .get(service.name())
            .map(|address| format!("  a lasting address, because {}", address.reason)),
    );
    let mut mounts: BTreeMap<&str, &Mount> =
        service.mounts.iter().map(|mount| (mount.target.as_str(), mount)).collect();
    for written in &service.compose.mounts {
        let is_source_code = service.source_code.iter().any(|folder| Path::new(&written.target).starts_with(folder));
        let left_out = if is_source_code { "left out, because the image has this source code" } else { "left out" };
        lines.push(format!(
            "  mount {}: {}",
            written.target,
            mounts.remove(written.target.as_str()).map_or(left_out.into(), source)
        ));
    }
    let implied = mounts.into_values().filter(|mount| plan.settings.is_auto && mount.volume().is_some());
    lines.extend(implied.map(|mount| format!("  mount {}: {}", mount.target, source(mount))));
    let mut rows: Vec<_> =
        key_support::written(table::SERVICE, &service.compose.keys, |_| true).into_iter().map(|(row, _)| row).collect();
    rows.sort_by_key(|(path, ..)| *path);
    rows.dedup_by_key(|(path, ..)| *path);
    let width = rows.iter().map(|(path, ..)| path.len()).max().unwrap_or(0);
    lines.extend(rows.into_iter().map(|(path, support, how)| format!("  {path:width$}  {:12}  {how}", support.name())));
    lines.push(String::new());
    lines
}

fn source(mount: &Mount) -> String {
    match &mount.source {
        VolumeSource::Volume(key) => format!("the volume {key}"),
        VolumeSource::Scratch { .. } => "an emptyDir".into(),
        VolumeSource::Memory { .. } => "an emptyDir in memory".into(),
        VolumeSource::Files { store: FileStore::Config, .. } => "a ConfigMap".into(),
        VolumeSource::Files { store: FileStore::Secret, .. } => "a Secret".into(),
        VolumeSource::Files { store: FileStore::Copy, .. } => "a writable copy of a ConfigMap".into(),
        VolumeSource::Host(path) => format!("{} of the node", path.display()),
    }
}

/// The services that mount each volume.
type Users<'p> = HashMap<&'p str, Vec<&'p Service<'p>>>;

fn users<'p>(plan: &'p Plan<'p>) -> Users<'p> {
    let mut users = Users::new();
    for service in &plan.services {
        service.mounts.iter().filter_map(Mount::volume).for_each(|key| users.entry(key).or_default().push(service));
    }
    users.values_mut().for_each(|services| services.dedup_by_key(|service| service.id));
    users
}

fn volume(plan: &Plan, key: &str, volume: &Volume, users: &Users) -> Vec<String> {
    let Some(users @ [user, ..]) = users.get(key).map(Vec::as_slice) else { return Vec::new() };
    let (name, size) = (&volume.identity.name, quantity::from_bytes(volume.bytes()));
    let (claim, reason) = match (volume.access, plan.pods[user.pod].kind) {
        (Access::External, _) => (format!("the existing PersistentVolumeClaim {name}"), "it is external"),
        (Access::Shared, _) => {
            (format!("the PersistentVolumeClaim {name} ({size}, ReadWriteMany)"), "it is labelled `shared`")
        }
        (Access::Node, _) => (
            format!("the PersistentVolumeClaim {name} ({size}, ReadWriteOnce), whose pods keep to one node"),
            if volume.labels.has(VolumeLabel::Shared) {
                "it is labelled so"
            } else {
                "several pods mount it, counted over all profiles"
            },
        ),
        (Access::Unshared, WorkloadKind::StatefulSet) => {
            let first = format!("{}-{}-0", volume.identity.base_name, plan.parent(user.pod).identity.name);
            (
                format!("a PersistentVolumeClaim for each replica, from {first} on ({size}, ReadWriteOnce)"),
                "it is not shared",
            )
        }
        (Access::Unshared, _) => (
            format!("the PersistentVolumeClaim {name} ({size}, ReadWriteOnce)"),
            "only a StatefulSet has claim templates",
        ),
    };
    let mut lines = vec![
        format!("volume {key} → {claim}"),
        format!("  because {reason}"),
        format!("  mounted by: {}", users.iter().map(|user| user.name()).collect::<Vec<_>>().join(", ")),
        format!(
            "  its data: {}",
            volume.data_folder.map_or("at the root".into(), |folder| format!("in the folder `{folder}`"))
        ),
        String::new(),
    ];
    let start = match &volume.origin {
        _ if !plan.settings.is_auto || volume.access == Access::External => None,
        Origin::Bind(bind) if bind.is_uploaded => Some("what `davit up` finds at that path"),
        Origin::Bind(_) => Some("nothing, since a label has made it a volume"),
        _ if volume.data_folder.is_none() || volume.labels.is_off(VolumeLabel::FillFromImage) => None,
        _ => Some("the image's files"),
    };
    lines.splice(4..4, start.map(|start| format!("  it starts with {start}")));
    lines
}

fn diagram(plan: &Plan, users: &Users) -> Vec<String> {
    // Mermaid reads `#35;` as the character of that number, whatever it would mean otherwise.
    let text = |text: &str| -> String {
        text.chars()
            .map(|c| if c.is_alphanumeric() || " ./_-".contains(c) { c.into() } else { format!("#{};", u32::from(c)) })
            .collect()
    };
    let mut lines = vec!["flowchart LR".to_owned()];
    for service in &plan.services {
        lines.push(format!("  s{}[\"{}<br>{}\"]", service.id, text(service.name()), text(&becomes(plan, service))));
    }
    for service in &plan.services {
        for (other, edge) in plan.dependencies(service) {
            let condition = match edge.condition {
                Condition::Started => "started",
                Condition::Healthy => "healthy",
                Condition::Completed => "completed",
            };
            lines.push(format!(
                "  s{} {}|{condition}| s{}",
                service.id,
                if edge.required { "-->" } else { "-.->" },
                other.id
            ));
        }
    }
    for (number, (key, volume)) in plan.volumes.iter().enumerate() {
        let sort = match volume.access {
            Access::Unshared | Access::Node => "ReadWriteOnce",
            Access::Shared => "ReadWriteMany",
            Access::External => "external",
        };
        lines.push(format!("  v{number}[(\"{}<br>{sort}\")]", text(key)));
        lines.extend(
            users.get(key.as_str()).into_iter().flatten().map(|service| format!("  s{} --- v{number}", service.id)),
        );
    }
    lines
}
