//! Named volumes, and the rules on who may mount them.

use std::collections::{BTreeMap, HashMap};

use davit_compose::{Key, MountSource};
use davit_document::{Code, Diagnostic, Report, Severity, Span, Text, limits, text};
use davit_object::marks::DATA_FOLDER;
use davit_object::names::{is_dns_name, legal_name};
use davit_object::release::{Bind, Origin};

use super::{Plan, Pod, Service, VolumeSource, WorkloadKind, sharing};
use crate::labels::{self, Labels, ServiceLabel as Label, VolumeLabel};
use crate::naming::{Identity, collision};

pub(crate) struct Volume {
    /// Its name is that of its claim, if it has one of its own.
    pub(crate) identity: Identity,
    pub(crate) access: Access,
    pub(crate) labels: Labels<VolumeLabel>,
    /// The folder of the claim that holds the data; None for its root.
    pub(crate) data_folder: Option<&'static str>,
    pub(crate) origin: Origin,
    /// For a bound folder inside another: the base name of that one's volume, and the path in it.
    pub(crate) inside: Option<Text>,
    /// What the manifests fill it with.
    pub(crate) content: super::content::Content,
    /// Whether it holds one bound file, which an init container keeps up to date.
    pub(crate) follows_project: bool,
    /// Each service that mounts it, and the position of that mount.
    pub(super) uses: Vec<(usize, usize)>,
    /// The services that would mount it if their profiles were active.
    pub(super) inactive_users: Vec<Text>,
    default_bytes: i64,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Access {
    /// ReadWriteOnce, for one pod.
    Unshared,
    /// ReadWriteOnce, for pods that keep to one node.
    Node,
    Shared,
    /// A claim that is there already.
    External,
}

impl Volume {
    pub(super) fn new(identity: Identity, labels: Labels<VolumeLabel>, origin: Origin, plan: &Plan) -> Self {
        let access = match labels.text(VolumeLabel::Shared) {
            Some("true") => Access::Shared,
            Some("node") => Access::Node,
            _ => Access::Unshared,
        };
        let data_folder = labels
            .flag(VolumeLabel::SubPath)
            .map_or(plan.style.data_folder, |uses_folder| uses_folder.then_some(DATA_FOLDER));
        let (inside, uses, inactive_users) = Default::default();
        Volume {
            identity,
            access,
            labels,
            data_folder,
            origin,
            inside,
            content: Vec::new(),
            follows_project: false,
            uses,
            inactive_users,
            default_bytes: plan.settings.volume_size,
        }
    }

    /// Its service stays a Deployment, and `up` uploads nothing.
    pub(super) fn follow_project(&mut self) {
        self.follows_project = true;
        if let Origin::Bind(bind) = &mut self.origin {
            (bind.is_uploaded, bind.has_content) = (false, false);
        }
        if !self.labels.has(VolumeLabel::Shared) {
            self.access = Access::Node;
        }
    }

    pub(crate) fn bytes(&self) -> i64 {
        self.labels.number(VolumeLabel::Size).unwrap_or(self.default_bytes)
    }

    /// Some if it is made from a bind mount, so that its labels stand on a service.
    pub(crate) fn bind(&self) -> Option<&Bind> {
        if let Origin::Bind(bind) = &self.origin { Some(bind) } else { None }
    }

    pub(crate) fn is_file(&self) -> bool {
        self.bind().is_some_and(|bind| bind.is_file)
    }

    /// Its claim, or one for each replica. None if nothing mounts it.
    pub(crate) fn claims(&self, plan: &Plan) -> Vec<Text> {
        let Some(parent) = plan.uses(self).next().map(|(service, _)| plan.parent(service.pod)) else {
            return Vec::new();
        };
        let of_replica = |ordinal| text!("{}-{}-{ordinal}", self.identity.base_name, parent.identity.name);
        match self.is_template_of(&plan.pods[parent.pod]) {
            true => (0..parent.replicas().clamp(1, limits::REPLICAS.into())).map(of_replica).collect(),
            false => vec![self.identity.name.clone()],
        }
    }

    /// Whether each replica of this pod has a claim of its own.
    pub(crate) fn is_template_of(&self, pod: &Pod) -> bool {
        self.access == Access::Unshared && pod.kind == WorkloadKind::StatefulSet
    }
}

pub(super) fn named(plan: &Plan, report: &mut Report) -> BTreeMap<Text, Volume> {
    let mut volumes = BTreeMap::new();
    let mut engine_names = HashMap::new();
    for (key, resource) in &plan.project.volumes {
        let labels = labels::read(&resource.labels, None, report);
        let identity = plan.naming.volume(key, key, labels.is_on(VolumeLabel::Singleton), resource.span);
        let engine_name = resource.external.as_ref().map_or(resource.keys.get(Key::Name).text(), |name| &name.value);
        let mut volume = Volume::new(identity, labels, Origin::Named(engine_name.into()), plan);
        if let Some(external) = &resource.external {
            (volume.access, volume.data_folder) = (Access::External, None);
            volume.identity.name = existing_name(&external.value);
        } else if let Some(first) =
            resource.keys.get(Key::Name).as_str().and_then(|name| engine_names.insert(name, resource.span))
        {
            let error = Diagnostic::error(
                Code::NameCollision,
                "two volumes have the same `name`, so Compose treats them as one volume",
            );
            report.add(error.also(first, "").at(resource.span, "").help("mount one of them in both places"));
        }
        volumes.insert(key.clone(), volume);
    }
    for service in &plan.inactive {
        for mount in &service.compose.mounts {
            let MountSource::Volume(key) = &mount.source else { continue };
            volumes.get_mut(key).into_iter().for_each(|volume| volume.inactive_users.push(service.name().into()));
        }
    }
    volumes
}

/// What something `external` is expected to be called in the cluster.
pub(crate) fn existing_name(name: &str) -> Text {
    if is_dns_name(name) { name.into() } else { legal_name(name, 253) }
}

pub(crate) fn external_expected(span: Span, object: String) -> Diagnostic {
    Diagnostic::note(Code::ExternalExpected, "these are marked `external`, so they must already exist in the namespace")
        .at(span, object)
}

pub(super) type Use<'a> = (&'a Service<'a>, &'a super::Mount);

pub(super) fn check(plan: &Plan, report: &mut Report) {
    let mut uses: BTreeMap<&Text, Vec<Use>> = BTreeMap::new();
    for service in &plan.services {
        for mount in &service.mounts {
            if let VolumeSource::Volume(key) = &mount.source {
                uses.entry(key).or_default().push((service, mount));
            }
        }
    }
    let (mut names, mut claims, mut earlier) = (HashMap::new(), HashMap::new(), HashMap::<&Text, Vec<Use>>::new());
    for (key, uses) in uses {
        let volume = &plan.volumes[key];
        let Identity { base_name, name, span, .. } = &volume.identity;
        if let Some(first) = names.insert(base_name, *span) {
            let bind = [&uses]
                .into_iter()
                .chain(earlier.get(base_name))
                .map(|uses| uses[0])
                .find(|(_, mount)| mount.volume().is_some_and(|key| plan.volumes[key].bind().is_some()));
            let help = bind.map(|(service, mount)| {
                format!("or label `{}` `davit.bind.{}.name: ANOTHER_NAME`", service.name(), mount.target)
            });
            report.add(collision(base_name, first, *span).maybe_help(help));
        }
        earlier.insert(base_name, uses.clone());
        if volume.access == Access::External {
            check_external(plan, volume, &uses, report);
            continue;
        }
        // `a` of the service `b-c` and `a-b` of `c` would both bind the claim `a-b-c-0`.
        let pod = uses[0].0.pod;
        let claim = match (volume.access, plan.pods[pod].kind) {
            (Access::Unshared, WorkloadKind::StatefulSet) => {
                format!("{base_name}-{}-0", plan.parent(pod).identity.name)
            }
            _ => name.to_string(),
        };
        if let Some(first) = claims.insert(claim.clone(), *span).filter(|first| names[base_name] != *first) {
            report.add(collision(&claim, first, *span));
        }
        check_singleton(key, volume, &uses, report);
        match volume.access {
            Access::Unshared => check_unshared(plan, key, volume, &uses, report),
            Access::Node => sharing::check(plan, key, &uses, report),
            _ => {}
        }
    }
    sharing::note_one_node(plan, report);
}

fn at_each_use(mut diagnostic: Diagnostic, uses: &[Use]) -> Diagnostic {
    for (service, mount) in uses {
        diagnostic = diagnostic.at(mount.span, format!("`{}` mounts it here", service.name()));
    }
    diagnostic
}

fn check_unshared(plan: &Plan, key: &str, volume: &Volume, uses: &[Use], report: &mut Report) {
    let (first, mount) = uses[0];
    let label = |value: &str| match volume.bind() {
        Some(_) => format!("label `{}` `davit.bind.{}.shared: {value}`", first.name(), mount.target),
        None => format!("label the volume `davit.shared: {value}`"),
    };
    let share = format!("{} (needs ReadWriteMany storage)", label("\"true\""));
    let on_one_node =
        format!("{}, or pass `--auto`; the pods then keep to one node, and any storage will do", label("node"));
    let parent = plan.parent(first.pod);
    if uses.iter().any(|(service, _)| service.pod != first.pod) {
        let error = Diagnostic::error(
            Code::VolumeNotShared,
            format!("volume `{key}` is mounted by several services, but is not labelled as shared"),
        );
        let host = uses.iter().map(|(service, _)| service.pod).find(|pod| !plan.pods[*pod].kind.ends());
        let host = plan.parent(host.unwrap_or(first.pod)).name();
        report.add(
            at_each_use(error, uses)
                .help(format!("{share},\nor put them in one pod with `davit.partOf: {host}`"))
                .help(format!("or {on_one_node}")),
        );
    } else if plan.pods[first.pod].kind == WorkloadKind::DaemonSet {
        let message = format!("volume `{key}` is not shared, but service `{}` runs on every node", parent.name());
        let error = Diagnostic::error(Code::VolumeOnDaemonset, message).also(parent.deploy(Key::Mode).span, "");
        let help = format!("{share},\nor bind a folder of the node and label it `davit.bind.{}: host`", mount.target);
        report.add(at_each_use(error, uses).help(help));
    } else if parent.replicas() > 1 && plan.pods[first.pod].kind == WorkloadKind::Deployment {
        let message = format!("volume `{key}` is not shared, but the replicas of a Deployment would all mount it");
        let error = Diagnostic::error(Code::VolumeNotShared, message).also(parent.labels.span(Label::Kind), "");
        report.add(
            at_each_use(error, uses)
                .help(format!("{share},\nor let the service be a StatefulSet"))
                .help(format!("or {on_one_node}")),
        );
    } else if parent.replicas() > 1
        && plan.pods[first.pod].kind == WorkloadKind::StatefulSet
        && !volume.labels.has(VolumeLabel::Shared)
        && !matches!(volume.origin, Origin::Anonymous { .. })
    {
        let note = first.note(
            Code::VolumePerReplica,
            "each replica gets a volume of its own; under Compose the replicas share one",
        );
        report.add(note.at(mount.span, "").help(format!("to share it, {},\nor {share}", label("node"))));
    }
}

fn check_singleton(key: &str, volume: &Volume, uses: &[Use], report: &mut Report) {
    let identity = &volume.identity;
    let state = |singleton: bool| if singleton { "is a singleton" } else { "is not a singleton" };
    let mut differing =
        uses.iter().filter(|(service, _)| service.identity.is_singleton != identity.is_singleton).peekable();
    if differing.peek().is_none() {
        return;
    }
    let mut error = Diagnostic::error(
        Code::SingletonMismatch,
        format!("volume `{key}` and the services that mount it must all be singletons, or none of them"),
    )
    .also(
        volume.labels.span(VolumeLabel::Singleton).or(identity.span),
        format!("`{key}` {}", state(identity.is_singleton)),
    );
    for (service, mount) in differing {
        let place = service.labels.span(Label::Singleton).or(service.identity.span);
        error = error.also(place, format!("`{}` {}", service.name(), state(service.identity.is_singleton)));
        error = error.at(mount.span, "and mounts it here");
    }
    report.add(error.help("label both `davit.singleton: \"true\"` for one copy under all refs, or neither"));
}

fn check_external(plan: &Plan, volume: &Volume, uses: &[Use], report: &mut Report) {
    let (first, _) = uses[0];
    let claim = &volume.identity.name;
    report.add(external_expected(volume.identity.span, format!("a PersistentVolumeClaim `{claim}`")));
    for (service, mount) in uses {
        let slug = plan.naming.git_ref(service.is_singleton()).and(plan.naming.slug(false));
        if slug.is_some_and(|slug| !claim.contains(slug.as_str())) {
            // `--untrusted` has its own rule for it.
            let is_allowed =
                mount.read_only || plan.options.trust.is_some() || plan.allows(service, Code::ClaimSharedByRefs);
            let message = "each preview mounts this same external PersistentVolumeClaim, and so shares its data with the main copy";
            report.add(
                (service.warning(Code::ClaimSharedByRefs, message))
                    .with_severity(if is_allowed || !plan.style.has_safe_defaults { Severity::Warning } else { Severity::Error })
                    .at(mount.span, format!("`{claim}`"))
                    .help("mount it with `:ro`, put `${REF}` into the volume's `name`, or label the service `davit.allow: claim-shared-by-refs`"),
            );
        }
    }
    let pod_count_varies = |service: &Service| {
        plan.parent(service.pod).replicas() > 1 || plan.pods[service.pod].kind == WorkloadKind::DaemonSet
    };
    if uses.iter().any(|(service, _)| service.pod != first.pod || pod_count_varies(service)) {
        let warning = first.warning(
            Code::ExternalClaimShared,
            format!("several pods mount the external PersistentVolumeClaim `{claim}`"),
        );
        report.add(at_each_use(warning, uses).help("it must be ReadWriteMany, or pods on other nodes will not start"));
    }
}
