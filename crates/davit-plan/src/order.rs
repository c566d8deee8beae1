//! Which objects are applied together, and in which order.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use davit_document::{Code, Diagnostic, did_you_mean};
use davit_object::kinds::{CONFIG_MAP, MUTABLE_MAP, PERSISTENT_VOLUME_CLAIM, SERVICE};
use davit_object::marks::FILLS;
use davit_object::release::{Condition, Service};
use davit_object::{Object, Release, Role, dependencies_first};
use davit_pods::{config_refs, ordinals};

use crate::objects::claims::named_claims;
use crate::objects::identity::service_of;
use crate::{Refused, refuse};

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

#[derive(Clone)]
pub struct Need {
    /// The position of an earlier group.
    pub(crate) group: usize,
    pub(crate) condition: Condition,
    pub(crate) is_required: bool,
    /// Whether new pods there restart this group.
    pub(crate) restarts: bool,
}

pub(crate) struct Groups<'a> {
    /// Each comes after those that it needs.
    pub(crate) list: Vec<Group<'a>>,
    /// The objects that no workload is known to need, which are applied first.
    pub(crate) common: Vec<usize>,
}

/// A workload in the cluster, among others that a command stops or starts.
pub(crate) struct Ordered<'a> {
    pub(crate) workload: &'a Object,
    /// As the release has it.
    pub(crate) converted: Option<&'a Object>,
    pub(crate) services: Vec<&'a Service>,
    /// The positions of those among them that it depends on, also through services that are not among them.
    pub(crate) needs: BTreeSet<usize>,
}

/// Positions by kind and name.
type Positions<'a> = HashMap<(&'a str, &'a str), usize>;

impl<'a> Groups<'a> {
    /// For the `named` services and their dependencies, or else for all.
    pub(crate) fn new(release: &'a Release, named: &[String]) -> Result<Self, Refused> {
        Groups::of(release, named, true)
    }

    pub(crate) fn of(release: &'a Release, named: &[String], with_dependencies: bool) -> Result<Self, Refused> {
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
        // The backups name the claims and Secrets of all services.
        let is_common = |(position, object): &(usize, &Object)| {
            !grouped.contains(position) && (named.is_empty() || object.role != Role::Backup)
        };
        let common = Vec::from_iter(objects().filter(is_common).map(|(position, _)| position));

        refuse(named.iter().filter_map(|name| unknown_service(release, name)))?;
        let is_named =
            |object: &Object| service_of(object).is_some_and(|service| named.iter().any(|name| name == service));
        let roots = workloads.filter(|(_, object)| named.is_empty() || is_named(object)).map(|(position, _)| position);
        let roots = Vec::from_iter(roots.chain(named.iter().filter_map(|name| Some(homes.get(name.as_str())?.0))));
        let fill_jobs: HashMap<&str, usize> =
            objects().filter_map(|(position, object)| Some((object.annotation(FILLS)?, position))).collect();
        let dependencies = |group: &Group<'a>| {
            let edges = group.services.iter().flat_map(|service| &service.dependencies);
            Vec::from_iter(edges.filter_map(|edge| Some((edge, *homes.get(edge.service.as_str())?))))
        };
        // A pod waits for the Job that fills its volume by itself, and only while the volume is new.
        let order = dependencies_first(roots.clone(), |workload| {
            let needed = groups.get(&workload).into_iter().flat_map(dependencies).map(|(_, (other, _))| other);
            needed
                .filter(|other| with_dependencies || roots.contains(other))
                .chain(named_claims(&release.objects[workload]).filter_map(|claim| fill_jobs.get(claim).copied()))
                .collect()
        });
        let (mut list, mut placed) = (Vec::new(), HashMap::new());
        for mut group in order.into_iter().filter_map(|workload| groups.remove(&workload)) {
            for (edge, (other, service)) in dependencies(&group) {
                let condition = match edge.condition {
                    Condition::Started if resolves_only_when_ready(release, &positions, service) => Condition::Healthy,
                    condition => condition,
                };
                // Of pods that need each other, one starts without waiting.
                group.needs.extend(placed.get(&other).map(|&group| Need {
                    group,
                    condition,
                    is_required: edge.is_required,
                    restarts: edge.restarts,
                }));
            }
            placed.insert(group.workload, list.len());
            list.push(group);
        }
        Ok(Groups { list, common })
    }

    /// The positions of all objects that are to be applied.
    pub(crate) fn objects(&self) -> BTreeSet<usize> {
        let of_groups = self.list.iter().flat_map(|group| group.objects.iter().chain([&group.workload]));
        of_groups.chain(&self.common).copied().collect()
    }
}

/// Puts each of the `workloads` after those that it depends on in `release`. Those that it does not know come last.
pub(crate) fn in_order<'a>(release: &'a Release, workloads: &[&'a Object]) -> Vec<Ordered<'a>> {
    let mut waiting: BTreeMap<&str, Vec<&Object>> = BTreeMap::new();
    workloads.iter().for_each(|workload| waiting.entry(workload.base_name()).or_default().push(workload));
    // For each group, what its dependents have to wait for.
    let (mut ordered, mut awaited) = (Vec::new(), Vec::<BTreeSet<usize>>::new());
    for group in Groups::new(release, &[]).map(|groups| groups.list).unwrap_or_default() {
        let needs = BTreeSet::from_iter(group.needs.iter().flat_map(|need| &awaited[need.group]).copied());
        let (converted, first) = (&release.objects[group.workload], ordered.len());
        for workload in waiting.remove(converted.base_name()).unwrap_or_default() {
            ordered.push(Ordered {
                workload,
                converted: Some(converted),
                services: group.services.clone(),
                needs: needs.clone(),
            });
        }
        awaited.push(if ordered.len() > first { (first..ordered.len()).collect() } else { needs });
    }
    let needs = BTreeSet::from_iter(0..ordered.len());
    let unknown = |workload| Ordered { workload, converted: None, services: Vec::new(), needs: needs.clone() };
    ordered.extend(waiting.into_values().flatten().map(unknown));
    ordered
}

/// The same graph backwards: nothing in a wave is needed by a later one.
pub(crate) fn dependents_first(ordered: Vec<Ordered<'_>>) -> Vec<Vec<Ordered<'_>>> {
    let (mut depths, mut waves) = (Vec::<usize>::new(), BTreeMap::<usize, Vec<Ordered>>::new());
    for own in ordered {
        let depth = own.needs.iter().map(|need| depths[*need] + 1).max().unwrap_or(0);
        depths.push(depth);
        waves.entry(depth).or_default().push(own);
    }
    waves.into_values().rev().collect()
}

/// Under Docker, the name of a service that has started resolves.
fn resolves_only_when_ready(release: &Release, positions: &Positions, service: &Service) -> bool {
    let spec = positions.get(&(SERVICE.name, &service.host_name)).map(|position| release.objects[*position].spec());
    spec.is_some_and(|spec| spec.get("clusterIP").text() == "None" && !spec.get("publishNotReadyAddresses").is_true())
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
