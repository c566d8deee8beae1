//! `spoditor.io/mount-volume`: volumes whose names end in the ordinal, and their mounts.

use davit_document::{Map, Node, Report, Text, Value, did_you_mean, quoted_list, text};

use super::replica::{Replica, containers, named, volumes};
use super::{Handler, number, refuse};
use crate::sites::rename;

const CONTAINER_LISTS: [&str; 2] = ["initContainers", "containers"];

pub(super) struct MountVolume {
    /// Each with whether all pods get it under one name.
    volumes: Vec<(Node, bool)>,
    /// Each with the name of its container.
    mounts: Vec<(Text, Node)>,
}

impl Handler for MountVolume {
    fn parse(mut value: Node, report: &mut Report) -> Self {
        if value.as_map().is_none() {
            refuse(report, format!("it must be a JSON object, but is {}", value.describe()));
        }
        let is_shared = |volume: &Node| match volume.get("shared").value {
            Value::Null | Value::Bool(_) => volume.get("shared").is_true(),
            _ => {
                refuse(report, "`shared` must be `true` or `false`");
                false
            }
        };
        let shared: Vec<bool> = value.get("volumes").items().iter().map(is_shared).collect();
        davit_object::schema::drop_unknown_fields(&mut value);
        let volumes: Vec<(Node, bool)> = named_items(&value, "volumes", report).iter().cloned().zip(shared).collect();
        let mut mounts = Vec::new();
        for list in CONTAINER_LISTS {
            for container in named_items(&value, list, report) {
                let name = Text::from(container.get("name").text());
                mounts.extend(
                    named_items(container, "volumeMounts", report).iter().map(|mount| (name.clone(), mount.clone())),
                );
            }
        }
        if volumes.is_empty() && mounts.is_empty() {
            refuse(report, "it has neither `volumes` nor `containers` with `volumeMounts`");
        }
        let parsed = MountVolume { volumes, mounts };
        parsed.check_alone(report);
        parsed
    }

    fn mutate(&self, replica: &mut Replica, report: &mut Report) {
        let mut displaced = Vec::new();
        let outcome = self.volumes.iter().try_for_each(|(volume, is_shared)| add_volume(replica, volume, *is_shared));
        let mount =
            |(container, mount): &(Text, Node)| add_mount(replica, container, mount).map(|old| displaced.extend(old));
        if let Err(cause) = outcome.and_then(|()| self.mounts.iter().try_for_each(mount)) {
            return refuse(report, cause);
        }
        displaced.iter().for_each(|mount| drop_if_unused(replica, mount.get("name")));
    }
}

impl MountVolume {
    fn check_alone(&self, report: &mut Report) {
        for (at, (volume, _)) in self.volumes.iter().enumerate() {
            let name = volume.get("name");
            if volume.entries().count() < 2 {
                refuse(report, format!("the volume `{}` needs a source, such as `secret` or `configMap`", name.text()));
            } else if self.volumes[..at].iter().any(|(other, _)| other.get("name") == name) {
                refuse(report, format!("two volumes are called `{}`", name.text()));
            }
        }
        for (at, (container, mount)) in self.mounts.iter().enumerate() {
            if self.mounts[..at].iter().any(|(other, earlier)| other == container && path(earlier) == path(mount)) {
                refuse(report, format!("two mounts clash at `{}` in the container `{container}`", path(mount)));
            }
        }
    }
}

fn named_items<'n>(owner: &'n Node, key: &str, report: &mut Report) -> &'n [Node] {
    let list = owner.get(key);
    let is_list = matches!(list.value, Value::Null | Value::List(_));
    if !is_list || list.items().iter().any(|item| item.get("name").text().is_empty()) {
        refuse(report, format!("`{key}` must be a list of objects that each have a `name`"));
    }
    list.items()
}

fn path(mount: &Node) -> &str {
    mount.get("mountPath").text().trim_end_matches('/')
}

fn add_volume(replica: &mut Replica, volume: &Node, is_shared: bool) -> Result<(), String> {
    let (mut volume, ordinal) = (volume.clone(), replica.ordinal);
    if !is_shared {
        // A name that places the ordinal itself needs no suffix.
        let suffixed = |name: &str| (!number::is_in(name)).then(|| text!("{name}-{ordinal}"));
        if let Some(claim) = volume.dig_mut(&["persistentVolumeClaim", "claimName"]) {
            claim.as_str().and_then(suffixed).into_iter().for_each(|name| claim.value = Value::Text(name));
        }
        let mut pod = Node::from(Map::of("spec", Map::of("volumes", volume)));
        rename(&mut pod, |config| suffixed(&config.name));
        volume = pod.dig(&["spec", "volumes"]).clone();
    }
    number::fill_in_texts(&mut volume, ordinal)?;
    let name = Text::from(volume.get("name").text());
    if named(volumes(&replica.original), &name).is_some() {
        return Err(format!("the volume `{name}` clashes with one that the pod has already"));
    }
    put(replica.pod.body.branch("spec"), "volumes", volume, |other| other.get("name").text() == name);
    Ok(())
}

/// Returns the mount of a wider annotation that this one replaces.
fn add_mount(replica: &mut Replica, container: &str, mount: &Node) -> Result<Option<Node>, String> {
    let mut mount = mount.clone();
    number::fill_in_texts(&mut mount, replica.ordinal)?;
    let target = Text::from(path(&mount));
    let of_template = named(containers(&replica.original), container).map(|found| found.get("volumeMounts").items());
    if of_template.unwrap_or_default().iter().any(|other| path(other) == target) {
        return Err(format!("the mount at `{target}` clashes with one that the container `{container}` has already"));
    }
    let known: Vec<Text> = containers(&replica.pod.body).map(|known| known.get("name").text().into()).collect();
    let lists = replica.pod.body.branch("spec").entries_mut().filter(|(key, _)| CONTAINER_LISTS.contains(key));
    let Some(found) = lists.flat_map(|(_, list)| list.items_mut()).find(|item| item.get("name").text() == container)
    else {
        let hint = did_you_mean(container, known.iter().map(Text::as_str));
        return Err(format!(
            "the pod has no container `{container}`; {}",
            hint.unwrap_or(format!("it has {}", quoted_list(known)))
        ));
    };
    Ok(put(found, "volumeMounts", mount, |other| path(other) == target))
}

/// Adds `item` to a list, in place of the one that it replaces, which is returned.
fn put(owner: &mut Node, list: &str, item: Node, replaces: impl Fn(&Node) -> bool) -> Option<Node> {
    if let Some(old) = owner.get_mut(list).into_iter().flat_map(Node::items_mut).find(|other| replaces(other)) {
        return Some(std::mem::replace(old, item));
    }
    owner.push(list, item);
    None
}

/// The pod would wait for the Secret of a volume that nothing mounts any more.
fn drop_if_unused(replica: &mut Replica, name: &Node) {
    let is_mounted = containers(&replica.pod.body)
        .flat_map(|container| container.get("volumeMounts").items())
        .any(|mount| mount.get("name") == name);
    if !is_mounted
        && named(volumes(&replica.original), name.text()).is_none()
        && let Some(Value::List(items)) = replica.pod.body.dig_mut(&["spec", "volumes"]).map(|list| &mut list.value)
    {
        items.retain(|volume| volume.get("name") != name);
    }
}
