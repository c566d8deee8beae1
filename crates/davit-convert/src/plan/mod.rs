//! The decisions that need the whole project: who runs with whom, as what kind, on which volumes, under which names.

mod anonymous;
mod bind_source;
mod binds;
mod content;
mod decisions;
mod file_use;
mod folders;
mod hosts;
mod mounts;
mod pods;
mod service;
mod sharing;
pub(crate) mod source_code;
mod volumes;

use std::collections::BTreeMap;

use davit_compose::{Dependency, Key, Project};
use davit_document::{Code, Disk, Map, Report, Text};
use foldhash::{HashMap, HashMapExt};

pub(crate) use self::anonymous::{is_scratch, volume_above};
pub(crate) use self::bind_source::files_in;
pub(crate) use self::binds::{ask, labelled};
pub(crate) use self::decisions::{Address, Decisions};
pub(crate) use self::hosts::{Host, Hosts, Spelling};
pub(crate) use self::mounts::{FileStore, Mount, VolumeSource};
pub(crate) use self::pods::{ContainerType, Pod, WorkloadKind};
pub(crate) use self::service::Service;
pub(crate) use self::sharing::{NodeGroup, tells_replicas_apart};
pub(crate) use self::volumes::{Access, Volume, existing_name, external_expected};
use crate::images::Image;
use crate::labels::{self, ServiceLabel as Label, VolumeLabel};
use crate::naming::{Naming, collision};
use crate::options::{Options, Settings};
use crate::rollout::asks_to_start_first;
use crate::style::{self, Style};

pub(crate) struct Plan<'a> {
    pub(crate) project: &'a Project,
    pub(crate) options: &'a Options,
    pub(crate) settings: Settings,
    pub(crate) style: Style,
    pub(crate) naming: Naming,
    /// Sorted by name.
    pub(crate) services: Vec<Service<'a>>,
    /// The services whose objects a program makes. They are not among `services`.
    pub(crate) converted: Vec<Service<'a>>,
    /// With `--auto`, the services that are in no active profile. They have neither mounts nor pods.
    pub(crate) inactive: Vec<Service<'a>>,
    pub(crate) decisions: Decisions,
    pub(crate) pods: Vec<Pod>,
    pub(crate) node_groups: Vec<NodeGroup>,
    pub(crate) volumes: BTreeMap<Text, Volume>,
    pub(crate) hosts: Hosts,
}

impl<'a> Plan<'a> {
    pub(crate) fn new(
        project: &'a Project,
        images: &BTreeMap<Text, Image>,
        options: &'a Options,
        settings: Settings,
        decisions: Decisions,
        disk: &Disk,
        report: &mut Report,
    ) -> Self {
        let style = style::choose(&settings);
        let naming = Naming::new(style.scheme, options, &settings);
        naming.check_ref().into_iter().for_each(|warning| report.add(warning));
        let (services, converted) = services(project, images, &naming, &style, report);
        let inactive = project.inactive.iter().filter(|_| settings.is_auto);
        let inactive =
            inactive.map(|compose| service(compose, images, &naming, &style, &mut Report::default())).collect();
        let (pods, node_groups, volumes, hosts) = Default::default();
        let mut plan = Plan {
            project,
            options,
            settings,
            style,
            naming,
            services,
            converted,
            inactive,
            decisions,
            pods,
            node_groups,
            volumes,
            hosts,
        };
        plan.volumes = volumes::named(&plan, report);
        let order = davit_object::dependencies_first(0..plan.services.len(), |id| {
            plan.dependencies(&plan.services[id]).map(|(other, _)| other.id).collect()
        });
        mounts::resolve(&mut plan, &order, disk, report);
        for volume in plan.volumes.values_mut().filter(|volume| volume.access != Access::External) {
            volume.labels.fill(VolumeLabel::StorageClass, plan.settings.storage_class.as_ref());
        }
        pods::group(&mut plan, &order, report);
        volumes::check(&plan, report);
        content::decide(&mut plan, disk, report);
        plan.hosts = Hosts::new(&plan, report);
        plan
    }

    pub(crate) fn service(&self, key: &str) -> Option<&Service<'a>> {
        self.services.binary_search_by(|service| service.name().cmp(key)).ok().map(|id| &self.services[id])
    }

    /// Each with whether it is in an active profile.
    fn all_services(&self) -> impl Iterator<Item = (&Service<'a>, bool)> {
        self.services.iter().map(|service| (service, true)).chain(self.inactive.iter().map(|service| (service, false)))
    }

    /// The mounts of a volume, each service after those that it depends on.
    pub(crate) fn uses<'p>(&'p self, volume: &'p Volume) -> impl Iterator<Item = (&'p Service<'a>, &'p Mount)> + Clone {
        volume.uses.iter().map(|(id, position)| (&self.services[*id], &self.services[*id].mounts[*position]))
    }

    /// The service whose name and settings the pod takes.
    pub(crate) fn parent(&self, pod: usize) -> &Service<'a> {
        &self.services[self.pods[pod].parent]
    }

    pub(crate) fn services_of(&self, pod: usize) -> impl DoubleEndedIterator<Item = &Service<'a>> + Clone {
        self.pods[pod].services.iter().map(|id| &self.services[*id])
    }

    /// The services of a pod, in the order of its containers.
    pub(crate) fn parent_first(&self, pod: usize) -> impl DoubleEndedIterator<Item = &Service<'a>> {
        let parent = self.parent(pod);
        [parent].into_iter().chain(self.services_of(pod).filter(move |service| service.id != parent.id))
    }

    /// The services of a pod, so that what the parent says comes last and counts.
    pub(crate) fn parent_last(&self, pod: usize) -> impl Iterator<Item = &Service<'a>> {
        self.parent_first(pod).skip(1).chain([self.parent(pod)])
    }

    pub(crate) fn node_group(&self, pod: usize) -> Option<&NodeGroup> {
        self.pods[pod].node_group.map(|position| &self.node_groups[position])
    }

    pub(crate) fn kind(&self, service: &Service) -> WorkloadKind {
        self.pods[service.pod].kind
    }

    /// Whether the user has asked for what would otherwise be refused. A stranger cannot.
    pub(crate) fn allows(&self, service: &Service, code: Code) -> bool {
        self.options.trust.is_none() && service.labels.words(Label::Allow).any(|word| word == code.name())
    }

    /// Whether a new pod starts before the old one stops.
    pub(crate) fn starts_first(&self, pod: usize) -> bool {
        let parent = self.parent(pod);
        asks_to_start_first(parent.compose) || self.decisions.starting_first.contains_key(parent.name())
    }

    /// The labels that select the pods in which `service` runs.
    pub(crate) fn selector(&self, service: &Service) -> Map {
        let parent = self.parent(service.pod);
        self.naming.selector(parent.name(), parent.is_singleton())
    }

    pub(crate) fn freeze(&self) -> davit_pods::Freeze {
        self.settings.freeze.unwrap_or(self.style.default_freeze)
    }

    pub(crate) fn dependencies(&self, service: &Service<'a>) -> impl Iterator<Item = (&Service<'a>, &'a Dependency)> {
        let dependencies = service.compose.dependencies.iter();
        dependencies.filter_map(|dependency| Some((self.service(&dependency.service.value)?, dependency)))
    }
}

fn service<'a>(
    compose: &'a davit_compose::Service,
    images: &BTreeMap<Text, Image>,
    naming: &Naming,
    style: &Style,
    report: &mut Report,
) -> Service<'a> {
    let name = &compose.name;
    let mut labels = labels::read(&compose.labels, Some(&name.value), report);
    (style.default_labels)(compose, &mut labels);
    let identity = naming.service(&name.value, labels.is_on(Label::Singleton), name.span);
    let (image, container_type) = (images[&name.value].clone(), ContainerType::Main);
    Service {
        id: 0,
        compose,
        image,
        labels,
        identity,
        mounts: Vec::new(),
        source_code: Vec::new(),
        pod: 0,
        container_type,
    }
}

/// The services that run as containers, and those that a program converts. The parts of those are neither.
fn services<'a>(
    project: &'a Project,
    images: &BTreeMap<Text, Image>,
    naming: &Naming,
    style: &Style,
    report: &mut Report,
) -> (Vec<Service<'a>>, Vec<Service<'a>>) {
    let containers = project.services.iter().filter(|service| service.keys.get(Key::Provider).is_null());
    let mut services: Vec<Service> =
        containers.map(|compose| service(compose, images, naming, style, report)).collect();
    let mut seen = HashMap::with_capacity(services.len());
    for Service { identity, .. } in &services {
        if let Some(first) = seen.insert(identity.base_name.clone(), identity.span) {
            report.add(collision(&identity.name, first, identity.span));
        }
    }
    let converted: Vec<_> = services.extract_if(.., |service| service.labels.get(Label::Converter).is_some()).collect();
    services.retain(|service| {
        let parent = service
            .labels
            .get(Label::PartOf)
            .filter(|label| converted.iter().any(|parent| parent.name() == label.value));
        let warn = |span| {
            service
                .warning(
                    Code::LabelIgnored,
                    "this service is left out, because it is a part of a service that has a converter",
                )
                .at(span, "")
        };
        parent.inspect(|label| report.add(warn(label.span))).is_none()
    });
    services.iter_mut().enumerate().for_each(|(id, service)| service.id = id);
    (services, converted)
}
