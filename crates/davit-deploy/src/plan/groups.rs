//! Which objects are applied together, and in which order.

use std::collections::{BTreeSet, HashMap};

use davit_document::{Code, Diagnostic, did_you_mean};
use davit_object::kinds::{CONFIG_MAP, MUTABLE_MAP, PERSISTENT_VOLUME_CLAIM, SERVICE};
use davit_object::marks::FILLS;
use davit_object::release::{Condition, Service};
use davit_object::{Object, Release, Role};
use davit_pods::{config_refs, ordinals};

use crate::Stop;
use crate::claims::named_claims;
use crate::identity::service_of;
use crate::stop::refuse;

/// A workload, with what it needs and what leads to it. Nothing of it changes before its dependencies are met.
#[derive(Default)]
pub(crate) struct Group<'a> {
    /// A position among the release's objects.
    pub(crate) workload: usize,
    /// Likewise. One that several groups need is applied with the first.
    pub(crate) objects: BTreeSet<usize>,
    /// The parent first. A workload from a block has none.
    pub(crate) services: Vec<&'a Service>,
    pub(crate) needs: Vec<Need>,
}

pub(crate) struct Need {
    /// The position of an earlier group.
    pub(crate) group: usize,
    pub(crate) condition: Condition,
    pub(crate) is_required: bool,
}

pub(crate) struct Groups<'a> {
    /// Each comes after those that it needs.
    pub(crate) list: Vec<Group<'a>>,
    /// The objects that no workload is known to need, which are applied first.
    pub(crate) common: Vec<usize>,
}

/// Positions by kind and name.
type Positions<'a> = HashMap<(&'a str, &'a str), usize>;

impl<'a> Groups<'a> {
    /// For the `named` services and their dependencies, or else for all.
    pub(crate) fn new(release: &'a Release, named: &[String]) -> Result<Self, Stop> {
        let objects = || release.objects.iter().enumerate();
        let positions: Positions =
            objects().map(|(position, object)| ((object.kind(), object.name()), position)).collect();
        let workloads = objects().filter(|(_, object)| object.role == Role::Workload);
        let group = |(workload, object)| {
            (workload, Group { workload, objects: inputs(object, &positions), services: Vec::new(), needs: Vec::new() })
        };
        let mut groups: HashMap<usize, Group> = workloads.clone().map(group).collect();
        let mut homes: HashMap<&str, (usize, &Service)> = HashMap::new();
        for service in &release.services {
            let position = positions.get(&(&service.workload.kind, &service.workload.name));
            let Some(group) = position.and_then(|position| groups.get_mut(position)) else { continue };
            group.services.insert(if service.is_parent { 0 } else { group.services.len() }, service);
            homes.insert(&service.name, (group.workload, service));
        }
        for (position, object) in objects().filter(|(_, object)| object.role != Role::Workload) {
            if let Some(group) = service_of(object).and_then(|name| groups.get_mut(&homes.get(name)?.0)) {
                group.objects.insert(position);
            }
        }
        let grouped: BTreeSet<usize> =
            groups.values().flat_map(|group| group.objects.iter().copied().chain([group.workload])).collect();
        let common = Vec::from_iter((0..release.objects.len()).filter(|position| !grouped.contains(position)));

        refuse(named.iter().filter_map(|name| unknown_service(release, name)))?;
        let is_named =
            |object: &Object| service_of(object).is_some_and(|service| named.iter().any(|name| name == service));
        let roots = workloads.filter(|(_, object)| named.is_empty() || is_named(object)).map(|(position, _)| position);
        let roots = Vec::from_iter(roots.chain(named.iter().filter_map(|name| Some(homes.get(name.as_str())?.0))));
        let fill_jobs =
            objects().filter_map(|(position, object)| Some((object.annotation(FILLS)?, position))).collect();
        let mut sorter =
            Sorter { release, positions, homes, fill_jobs, waiting: groups, placed: HashMap::new(), list: Vec::new() };
        roots.into_iter().for_each(|workload| sorter.place(workload));
        Ok(Groups { list: sorter.list, common })
    }

    /// For each group, how long the longest chain of its dependencies is.
    pub(crate) fn depths(&self) -> Vec<usize> {
        let mut depths: Vec<usize> = Vec::new();
        for group in &self.list {
            depths.push(group.needs.iter().map(|need| depths[need.group] + 1).max().unwrap_or(0));
        }
        depths
    }

    /// The positions of all objects that are to be applied.
    pub(crate) fn objects(&self) -> BTreeSet<usize> {
        let of_groups = self.list.iter().flat_map(|group| group.objects.iter().chain([&group.workload]));
        of_groups.chain(&self.common).copied().collect()
    }
}

struct Sorter<'a> {
    release: &'a Release,
    positions: Positions<'a>,
    /// Each service by its name, with its workload.
    homes: HashMap<&'a str, (usize, &'a Service)>,
    /// By the claim that each fills.
    fill_jobs: HashMap<&'a str, usize>,
    /// By workload.
    waiting: HashMap<usize, Group<'a>>,
    /// Where each workload's group is in `list`.
    placed: HashMap<usize, usize>,
    list: Vec<Group<'a>>,
}

impl Sorter<'_> {
    /// Puts the group after those that it needs. Of pods that need each other, one starts without waiting.
    fn place(&mut self, workload: usize) {
        let Some(mut group) = self.waiting.remove(&workload) else { return };
        for dependency in group.services.iter().flat_map(|service| &service.dependencies) {
            let Some(&(other, service)) = self.homes.get(dependency.service.as_str()) else { continue };
            self.place(other);
            let condition = match dependency.condition {
                Condition::Started if self.resolves_only_when_ready(service) => Condition::Healthy,
                condition => condition,
            };
            let need = |&group: &usize| Need { group, condition, is_required: dependency.is_required };
            group.needs.extend(self.placed.get(&other).map(need));
        }
        // Its pods wait for these by themselves, and only while the volume is new.
        for claim in named_claims(&self.release.objects[workload]) {
            self.fill_jobs.get(claim).copied().into_iter().for_each(|job| self.place(job));
        }
        self.placed.insert(workload, self.list.len());
        self.list.push(group);
    }

    /// Under Docker, the name of a service that has started resolves.
    fn resolves_only_when_ready(&self, service: &Service) -> bool {
        let spec = self
            .positions
            .get(&(SERVICE.name, &service.host_name))
            .map(|position| self.release.objects[*position].spec());
        spec.is_some_and(|spec| {
            spec.get("clusterIP").text() == "None" && !spec.get("publishNotReadyAddresses").is_true()
        })
    }
}

/// The ConfigMaps, Secrets and PersistentVolumeClaims of the release that a workload's pods name.
fn inputs(workload: &Object, positions: &Positions) -> BTreeSet<usize> {
    let configs =
        config_refs(workload.pod_template()).into_iter().map(|(config, _)| config).chain(ordinals::names(workload));
    let mut found = BTreeSet::new();
    for config in configs {
        let map = (config.kind.kind() == CONFIG_MAP).then_some(MUTABLE_MAP.name);
        found.extend(
            [config.kind.name()]
                .into_iter()
                .chain(map)
                .filter_map(|kind| positions.get(&(kind, config.name.as_str())).copied()),
        );
    }
    found.extend(
        named_claims(workload).filter_map(|name| positions.get(&(PERSISTENT_VOLUME_CLAIM.name, name)).copied()),
    );
    found
}

fn unknown_service(release: &Release, name: &str) -> Option<Diagnostic> {
    let known = || {
        release
            .services
            .iter()
            .map(|service| service.name.as_str())
            .chain(release.objects.iter().filter_map(service_of))
    };
    let error = || Diagnostic::error(Code::UndefinedService, format!("there is no service `{name}`"));
    known().all(|known| known != name).then(|| error().maybe_help(did_you_mean(name, known())))
}
