//! Volumes to PersistentVolumeClaims and claim templates, and the init containers that prepare them.

use std::collections::BTreeMap;

use davit_compose::Key;
use davit_document::{Code, Map, Node, Report, Text, text};
use davit_object::helper::script_container;
use davit_object::kinds::PERSISTENT_VOLUME_CLAIM;
use davit_object::marks::CLAIM_ROOT;
use davit_object::{Role, quantity};
use sha2::{Digest, Sha256};

use super::helper::{FILL, Fill, helper, pull_policy};
use super::inputs::PodInputs;
use super::security::{self, User};
use super::{docker_defaults, encryption, first_use, resources};
use crate::labels::{ServiceLabel as Label, Setting, VolumeLabel};
use crate::plan::{Access, Mount, Plan, Service, Volume};

type Use<'p> = (&'p Service<'p>, &'p Mount);

/// The mounts of each volume in a pod.
fn uses<'p>(plan: &'p Plan<'p>, pod: usize) -> BTreeMap<&'p Text, Vec<Use<'p>>> {
    let mut volumes: BTreeMap<&Text, Vec<Use>> = BTreeMap::new();
    for service in plan.services_of(pod) {
        for mount in &service.mounts {
            mount.volume().into_iter().for_each(|key| volumes.entry(key).or_default().push((service, mount)));
        }
    }
    volumes
}

fn writers<'u, 'p>(volume: &Volume, uses: &'u [Use<'p>]) -> impl Iterator<Item = &'u Use<'p>> {
    uses.iter().filter(|(_, mount)| !mount.read_only && volume.access != Access::External)
}

/// The first user other than root that is known to write to the volume. OpenShift does not go by the image's.
fn non_root_writer(plan: &Plan, volume: &Volume, uses: &[Use]) -> Option<User> {
    let services = writers(volume, uses).map(|(service, _)| service);
    let known = services.filter(|service| !plan.settings.openshift || !service.get(Key::User).is_blank());
    known.filter_map(|service| security::numeric_user(service)).find(|user| user.uid != 0)
}

/// Under SELinux each pod gets a level of its own, and the last to mount a disk locks the others out. Those may be the
/// services that share it, or the pods of `run` and `volumes`. OpenShift has one level for each namespace.
pub(super) fn se_linux_options(plan: &Plan, pod: usize) -> Option<Map> {
    let has_disk =
        uses(plan, pod).keys().any(|key| matches!(plan.volumes[*key].access, Access::Unshared | Access::Node));
    if !has_disk || !plan.style.has_docker_defaults || plan.settings.openshift || docker_defaults::is_windows(plan, pod)
    {
        return None;
    }
    // Three categories, since the runtime's own levels have two.
    let hash = Sha256::digest(plan.node_group(pod).map_or(&plan.parent(pod).identity.name, |group| &group.name));
    let categories = hash.iter().zip([0, 256, 512]).map(|(byte, first)| format!("c{}", first + u16::from(*byte)));
    Some(Map::of("level", format!("s0:{}", Vec::from_iter(categories).join(","))))
}

/// The group that lets such a user write, as Docker would have.
pub(super) fn fs_group(plan: &Plan, pod: usize, is_rootless: bool) -> Option<i64> {
    let user = uses(plan, pod).iter().rev().find_map(|(key, uses)| match &plan.volumes[*key] {
        volume if first_use::is_automatic(plan, volume) => first_use::group(plan, volume, pod).filter(|_| is_rootless),
        volume => non_root_writer(plan, volume, uses),
    });
    Some(user?.ids().1)
}

pub(super) fn add(plan: &Plan, pod: usize, inputs: &mut PodInputs, report: &mut Report) {
    for (key, uses) in uses(plan, pod) {
        let volume = &plan.volumes[key];
        add_claim(plan, volume, plan.parent(pod), inputs, report);
        let is_automatic = first_use::is_automatic(plan, volume);
        match is_automatic {
            true => first_use::add(plan, volume, pod, inputs),
            false => inputs.preparations.extend(preparations(plan, volume, &uses, report)),
        }
        let has_owner = is_automatic && (volume.bind().is_none() || first_use::volume_owner(plan, volume).is_some());
        let has_group = inputs.has_fs_group || plan.settings.openshift;
        let may_not_write = |service: &Service| !has_owner && !has_group && security::is_not_root(service);
        for (service, mount) in writers(volume, &uses).filter(|(service, _)| may_not_write(service)) {
            let message = format!(
                "service `{}` runs as a non-root user and may be unable to write to volume `{key}`",
                service.name()
            );
            let warning = service.warning(Code::VolumeOwner, message).at(mount.span, "");
            report.add(warning.help("label the service `davit.fsGroup: \"1000\"`"));
        }
    }
}

fn add_claim(plan: &Plan, volume: &Volume, parent: &Service, inputs: &mut PodInputs, report: &mut Report) {
    let identity = &volume.identity;
    let mode = if volume.access == Access::Shared { "ReadWriteMany" } else { "ReadWriteOnce" };
    let size = Node::from(quantity::from_bytes(volume.bytes())).at(volume.labels.span(VolumeLabel::Size));
    let spec = Map::of("accessModes", vec![mode])
        .with("resources", Map::of("requests", Map::of("storage", size)))
        .with("storageClassName", volume.labels.get(VolumeLabel::StorageClass).map(Setting::to_node));
    if volume.is_template_of(&plan.pods[parent.pod]) {
        let template = (plan.style.claim_template)(identity, &parent.identity, spec);
        inputs.volumes.claim_templates.insert(identity.base_name.clone(), Node::from(template).at(identity.span));
        let claim = text!("{}-{}", identity.base_name, parent.identity.name);
        inputs.objects.extend(encryption::keys(
            plan,
            volume,
            &claim,
            &parent.identity,
            Some(parent.replicas()),
            report,
        ));
        return;
    }
    if volume.access != Access::External {
        let (annotations, fields) =
            (Map::from_iter(plan.style.claim_annotations.iter().copied()), Map::of("spec", spec));
        inputs.objects.push(identity.annotated_object(
            PERSISTENT_VOLUME_CLAIM,
            &identity.name,
            Role::Claim,
            annotations,
            fields,
        ));
        inputs.objects.extend(encryption::keys(plan, volume, &identity.name, identity, None, report));
    }
    let source = Map::of("persistentVolumeClaim", Map::of("claimName", &identity.name));
    inputs.volumes.sources.set(&identity.base_name, source);
}

/// They give a new volume what Docker would have: its content, if asked for, and an owner who can write.
fn preparations(plan: &Plan, volume: &Volume, uses: &[Use], report: &mut Report) -> Vec<Node> {
    let (name, folder) = (&volume.identity.base_name, volume.data_folder);
    let fills = |service: &Service| {
        volume.labels.flag(VolumeLabel::FillFromImage).unwrap_or(service.labels.is_on(Label::FillFromImage))
    };
    let filler = uses.iter().find(|(service, mount)| fills(service) && mount.subpath.is_none());
    let fill = filler.map(|(service, mount)| fill(service, mount, name, folder.unwrap_or_default(), report));
    // The kubelet would make the folder as root, and a database insists on owning it.
    let own = non_root_writer(plan, volume, uses).zip(folder).map(|(user, folder)| {
        let script = r#"mkdir -p "/davit-volume/$1" || true"#;
        helper(plan, &text!("own-{name}"), script, &[folder.into()], Some(user))
            .with("volumeMounts", whole_volume(name))
    });
    fill.into_iter().chain(own.map(Node::from)).collect()
}

/// The init container that copies what the image has at the mount's path into `folder` of the volume.
pub(super) fn fill(service: &Service, mount: &Mount, volume: &str, folder: &str, report: &mut Report) -> Node {
    let arguments = Fill::Empty.arguments(&mount.target, folder, "");
    script_container(&text!("fill-{volume}"), &service.image.reference, FILL, &arguments)
        .with("imagePullPolicy", pull_policy(service))
        .with("volumeMounts", whole_volume(volume))
        .with_any("resources", resources::build(service, report))
        .with_any("securityContext", security::container_context(service, report))
        .into()
}

pub(super) fn whole_volume(name: &str) -> Vec<Map> {
    vec![Map::of("name", name).with("mountPath", CLAIM_ROOT)]
}
