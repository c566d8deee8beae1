//! Volumes to claims, claim templates and mounts.

use std::collections::BTreeMap;

use davit_blocks::quantity;
use davit_document::{Map, Node, Text, text};

use super::bound_files::has_mount_inside;
use super::container::pull_policy;
use super::helper::script_container;
use super::{Builder, security};
use crate::plan::{Access, Backing, FileStore, Kind, Member, Mount, Volume};

/// Copies beside the data folder and then renames, so that a copy that is cut short is made again.
const FILL: &str = r#"from=$1 to=/davit-volume/$2
[ -d "$from" ] && [ -z "$(ls -A "$to" 2>/dev/null | grep -vx lost+found)" ] || exit 0
[ -n "$2" ] || exec cp -a "$from/." "$to"
copy=/davit-volume/.filling-$HOSTNAME
rm -rf "$copy" && cp -a "$from/." "$copy" || exit
rmdir "$to" 2>/dev/null
if [ -e "$to" ]; then rm -rf "$copy"; else mv "$copy" "$to"; fi
"#;

impl Builder<'_> {
    /// Comes first, so that claims get their own names as volumes of the pod.
    pub(super) fn claims(&mut self, pod: usize) {
        let plan = self.plan;
        let mounts = plan.members_of(pod).flat_map(|member| member.mounts.iter().map(move |mount| (member, mount)));
        let mut volumes: BTreeMap<&Text, Vec<(&Member, &Mount)>> = BTreeMap::new();
        for (member, mount) in mounts {
            if let Some(key) = mount.volume() {
                volumes.entry(key).or_default().push((member, mount));
            }
        }
        for (key, uses) in volumes {
            let volume = &plan.volumes[key];
            self.claim(volume, plan.lead(pod));
            self.prepare(volume, &uses);
        }
    }

    fn claim(&mut self, volume: &Volume, lead: &Member) {
        let (identity, kind, style) = (&volume.identity, self.plan.pods[lead.pod].kind, &self.plan.style);
        let mode = if volume.access == Access::Shared { "ReadWriteMany" } else { "ReadWriteOnce" };
        let spec = Map::of("accessModes", vec![mode])
            .with(
                "resources",
                Map::of(
                    "requests",
                    Map::of("storage", Node::from(quantity::from_bytes(volume.bytes())).at(volume.labels.span("size"))),
                ),
            )
            .with(
                "storageClassName",
                Node::from(volume.labels.text("storageClass")).at(volume.labels.span("storageClass")),
            );
        if volume.access == Access::Own && kind == Kind::StatefulSet {
            let template =
                Node::from((style.claim_template)(identity, &lead.identity).with("spec", spec)).at(identity.span);
            self.luks_keys(
                volume,
                &text!("{}-{}", identity.legal, lead.identity.name),
                &lead.identity,
                Some(lead.replicas()),
            );
            self.draft.claim_templates.insert(identity.legal.clone(), template);
            return;
        }
        if volume.access != Access::External {
            let claim = self.plan.naming.object(
                "PersistentVolumeClaim",
                &identity.name,
                identity,
                Map::from_iter(style.claim_annotations.iter().copied()),
                Map::of("spec", spec),
            );
            self.objects.add(claim, self.report);
            self.luks_keys(volume, &identity.name, identity, None);
        }
        self.draft.volumes.set(&identity.legal, Map::of("persistentVolumeClaim", Map::of("claimName", &identity.name)));
    }

    /// Gives a new volume what Docker would have: its content, if asked for, and an owner who can write.
    fn prepare(&mut self, volume: &Volume, uses: &[(&Member, &Mount)]) {
        let (name, folder) = (&volume.identity.legal, volume.data_folder);
        let fills =
            |member: &Member| volume.labels.flag("fillFromImage").unwrap_or(member.labels.is_on("fillFromImage"));
        if let Some((member, mount)) = uses.iter().find(|(member, mount)| fills(member) && mount.subpath.is_none()) {
            self.fill(member, mount, name, folder.unwrap_or_default());
        }
        let writers = uses.iter().filter(|(_, mount)| !mount.read_only && volume.access != Access::External);
        let mut users = writers.clone().filter_map(|(member, _)| security::numeric_user(member));
        let Some(user) = users.find(|user| user.uid != 0) else {
            return writers.for_each(|(member, mount)| self.warn_of_owner(member, mount));
        };
        self.draft.security.set("fsGroup", user.gid.unwrap_or(user.uid));
        // The kubelet would make the folder as root, and a database insists on owning it.
        if let Some(folder) = folder {
            let container = self.helper(
                &text!("own-{name}"),
                r#"mkdir -p "/davit-volume/$1" || true"#,
                &[folder.into()],
                Some(user),
            );
            self.draft.preparations.push(container.with("volumeMounts", whole_volume(name)).into());
        }
    }

    fn warn_of_owner(&mut self, member: &Member, mount: &Mount) {
        if security::is_not_root(member) && !self.has_fs_group(member) {
            let warning = member.warning("volume-owner", "this does not run as root, to whom a new volume belongs");
            self.report.add(warning.at(mount.span, "").help("label the service `davit.fsGroup: \"1000\"`"));
        }
    }

    pub(super) fn has_fs_group(&self, member: &Member) -> bool {
        let is_overridden = |mate: &Member| mate.get("x-davit").to_json().contains("\"fsGroup\"");
        self.draft.security.contains("fsGroup")
            || self.plan.members_of(member.pod).any(|mate| mate.labels.get("fsGroup").is_some() || is_overridden(mate))
    }

    fn fill(&mut self, member: &Member, mount: &Mount, volume: &str, folder: &str) {
        let container = script_container(
            &text!("fill-{volume}"),
            &self.image_name(member),
            FILL,
            &[mount.target.clone(), folder.into()],
        )
        .with("imagePullPolicy", pull_policy(member))
        .with("volumeMounts", whole_volume(volume))
        .with_any("resources", self.resources(member))
        .with_any("securityContext", self.container_security(member));
        self.draft.preparations.push(container.into());
    }

    pub(super) fn volume_mounts(&mut self, member: &Member) -> Vec<Node> {
        member.mounts.iter().filter_map(|mount| self.volume_mount(member, mount)).collect()
    }

    fn volume_mount(&mut self, member: &Member, mount: &Mount) -> Option<Node> {
        let (name, inner) = match &mount.backing {
            Backing::Volume(key) => {
                let volume = &self.plan.volumes[key];
                (volume.identity.legal.clone(), volume.data_folder.map(Text::from))
            }
            Backing::Scratch { owner, path } => {
                let owner = &self.plan.members[*owner];
                let name = self.draft.volume(&text!("scratch-{}{path}", owner.key()), Map::of("emptyDir", Map::new()));
                // Only the owner of a folder can give it the image's mode and dates.
                let folder = owner.labels.is_on("fillFromImage").then_some("data");
                if let Some(folder) = folder.filter(|_| owner.id == member.id) {
                    self.fill(member, mount, &name, folder);
                }
                (name, folder.map(Text::from))
            }
            Backing::Memory { bytes } => {
                let (name, source) = (self.plan.style.tmpfs)(member, &mount.target, *bytes);
                (self.draft.volume(&name, Map::of("emptyDir", source)), None)
            }
            Backing::Host(path) => {
                let source = Map::of("hostPath", Map::of("path", &*path.to_string_lossy()));
                (self.draft.volume(&text!("host-{}{}", member.key(), mount.target), source), None)
            }
            Backing::Files { path, store } => self.bound_files(member, mount, path, *store)?,
        };
        let read_only = match mount.backing {
            Backing::Files { store, .. } => {
                (mount.read_only || store != FileStore::Copy) && !has_mount_inside(member, mount)
            }
            _ => mount.read_only,
        };
        let sub_path: Vec<&str> = [&inner, &mount.subpath].into_iter().flatten().map(Text::as_str).collect();
        let fields = Map::of("name", name)
            .with("mountPath", &mount.target)
            .with_any("subPath", sub_path.join("/"))
            .with_any("readOnly", read_only);
        Some(Node::from(fields).at(mount.span))
    }
}

fn whole_volume(name: &str) -> Vec<Map> {
    vec![Map::of("name", name).with("mountPath", davit_blocks::CLAIM_ROOT)]
}
