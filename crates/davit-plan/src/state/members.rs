//! Finds the workload and the pods of each service.

use std::collections::{BTreeSet, HashMap};

use davit_document::{Code, Diagnostic, Node, Text, shell_word};
use davit_object::kinds::{CRON_JOB, JOB, POD, STATEFUL_SET};
use davit_object::marks::{
    FILES_CONTAINER, FILLS, INSTANCE, K8IFY_REF, K8IFY_SERVICE, NAME, ONE_OFF, ONE_OFF_OF, RELAY_CONTAINER, ROLLED_BACK,
};
use davit_object::names::{LABEL_LENGTH, legal_name};
use davit_object::release::Service;
use davit_object::{Object, Release, Role, dependencies_first};

use super::{ClusterState, not_running};
use crate::objects::identity::service_of;
use crate::objects::nodes::{LostNodes, shows_lost_node};
use crate::objects::status::{container, counts_as_removed, has_ended, owner_of, selects};
use crate::{Identity, Refused, refuse};

/// These stay the same from one Job of a service to the next.
pub const IDENTITY_LABELS: [&str; 4] = [NAME, INSTANCE, K8IFY_SERVICE, K8IFY_REF];

/// A service of the release, or another workload of the application.
#[derive(Clone)]
pub struct Member<'r> {
    /// As in the Compose file.
    pub name: Text,
    pub service: Option<&'r Service>,
    pub container: Text,
    /// The newest that the cluster has, or else the release's.
    pub workload: Object,
}

pub struct Members<'r> {
    pub state: ClusterState,
    /// Sorted by name.
    pub list: Vec<Member<'r>>,
}

impl<'r> Members<'r> {
    /// Also those that are not deployed.
    pub fn all(identity: &Identity, release: &'r Release, state: ClusterState) -> Result<Self, Refused> {
        state.check_environment_of_workloads(identity)?;
        let mut live: HashMap<&str, &Object> = state
            .own_workloads(identity, release)
            .into_iter()
            .filter(|workload| workload.annotation(ROLLED_BACK).is_none())
            .map(|workload| (workload.base_name(), workload))
            .collect();
        let converted = release.objects.iter().filter(|object| object.role == Role::Workload);
        let converted: HashMap<&str, &Object> = converted.map(|workload| (workload.name(), workload)).collect();
        let of_services = release.services.iter().filter_map(|service| {
            let Service { name, workload, container, .. } = service;
            let converted = *converted.get(workload.name.as_str())?;
            let workload = live.get(converted.base_name()).copied().unwrap_or(converted).clone();
            Some(Member { name: name.clone(), service: Some(service), container: container.clone(), workload })
        });
        let mut list = Vec::from_iter(of_services);
        // A service of an inactive profile may run in the pod of one that is active.
        for name in &release.inactive {
            let container = legal_name(name, LABEL_LENGTH);
            let part = |workload: &&Object| {
                let member = Member {
                    name: name.clone(),
                    service: None,
                    container: container.clone(),
                    workload: (*workload).clone(),
                };
                (service_of(workload) != Some(name) && member.container_in(workload).is_some()).then_some(member)
            };
            list.extend(live.values().filter(|workload| workload.containers().nth(1).is_some()).find_map(part));
        }
        for member in list.iter().filter(|member| member.service.is_some()) {
            live.remove(member.workload.base_name());
        }
        let of_workload = |workload: &Object| Member {
            name: service_of(workload).unwrap_or(workload.base_name()).into(),
            service: None,
            container: workload.containers().next().map_or("", |container| container.get("name").text()).into(),
            workload: workload.clone(),
        };
        list.extend(live.into_values().filter(|workload| workload.annotation(FILLS).is_none()).map(of_workload));
        list.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(Members { state, list })
    }

    /// The `named` ones, or else all. It fails if nothing of the application runs.
    pub fn named(self, identity: &Identity, named: &[impl AsRef<str>]) -> Result<Self, Refused> {
        let Members { state, mut list } = self;
        if list.iter().all(|member| !member.is_deployed() && member.one_offs(state.all(POD)).next().is_none()) {
            return Err(not_running(identity).into());
        }
        // The pods with these labels are then another project's.
        let taken: BTreeSet<&str> = state.workloads().map(Object::base_name).collect();
        list.retain(|member| member.is_deployed() || !taken.contains(member.workload.base_name()));
        list.retain(|member| named.is_empty() || named.iter().any(|name| member.name == name.as_ref()));
        match named.iter().find(|name| list.iter().all(|member| member.name != name.as_ref())) {
            Some(name) => Err(service_not_running(name.as_ref()).into()),
            None => Ok(Members { state, list }),
        }
    }

    /// The first one's container, and the pods in which it runs: that of `index`, or else all, or else one from `run`.
    pub fn running_pods(&self, index: Option<usize>) -> Result<(Text, Vec<Object>), Refused> {
        let member = &self.list[0];
        let (name, mut replicas) = (&member.name, member.replicas(self.state.all(POD)));
        let count = replicas.len();
        replicas.retain(|(number, _)| index.is_none_or(|index| index == *number));
        if let Some(index) = index.filter(|_| replicas.is_empty() && count > 0) {
            return Err(no_such_replica(name, index).into());
        }
        let all = replicas.iter().map(|(_, pod)| *pod);
        match Vec::from_iter(all.clone().filter(|pod| member.runs_in(pod)).cloned()) {
            pods if pods.is_empty() => {
                refuse(LostNodes::of(all.clone()).errors(all))?;
                let one_off = member.one_offs(self.state.all(POD)).find(|pod| index.is_none() && member.runs_in(pod));
                match one_off {
                    Some(pod) => Ok((member.container.clone(), vec![pod.clone()])),
                    None if has_ended(&member.workload) => Err(job_has_ended(name).into()),
                    None => Err(service_not_running(name).into()),
                }
            }
            pods => Ok((member.container.clone(), pods)),
        }
    }

    /// The `named` ones and all that they depend on.
    pub fn with_dependencies(&self, named: &[impl AsRef<str>]) -> Vec<&Member<'r>> {
        let dependencies = |name: &str| {
            let service = self.list.iter().find(|member| member.name == name).and_then(|member| member.service);
            service.into_iter().flat_map(|service| &service.dependencies).map(|edge| edge.service.as_str()).collect()
        };
        let found = BTreeSet::from_iter(dependencies_first(named.iter().map(AsRef::as_ref), dependencies));
        self.list.iter().filter(|member| found.contains(member.name.as_str())).collect()
    }
}

pub fn service_not_running(name: &str) -> Diagnostic {
    Diagnostic::error(Code::NotRunning, format!("service `{name}` is not running")).help(
        "`davit ps -a` says why; `davit start` starts a stopped service, and `davit up -d` one that is not deployed",
    )
}

fn job_has_ended(name: &str) -> Diagnostic {
    let message = format!("service `{name}` has ended, and Kubernetes gives no access to a container that has ended");
    Diagnostic::error(Code::NotRunning, message).help(format!(
        "have it write to a bound folder, which `davit run --rm {}` brings back, or to a volume, which `davit volumes export` reads",
        shell_word(name)
    ))
}

pub fn no_such_replica(name: &str, index: usize) -> Diagnostic {
    Diagnostic::error(Code::NoSuchReplica, format!("service `{name}` has no replica {index}"))
        .help("replicas are counted from 1")
}

impl Member<'_> {
    pub fn is_deployed(&self) -> bool {
        self.workload.is_from_server()
    }

    /// Its own container in `workload`, which is the deployed or the converted one.
    pub fn container_in<'w>(&self, workload: &'w Object) -> Option<&'w Node> {
        workload.containers().find(|container| container.get("name").text() == self.container)
    }

    pub fn is_job(&self) -> bool {
        self.workload.is(JOB) || self.workload.is(CRON_JOB)
    }

    /// Whether these labels, of a pod or a Service's selector, are those of its pods.
    pub fn has_labels(&self, labels: &Node) -> bool {
        let own = self.workload.pod_template().dig(&["metadata", "labels"]);
        IDENTITY_LABELS.iter().all(|key| own.get(key) == labels.get(key))
    }

    pub fn owns(&self, pod: &Object) -> bool {
        let own = self.workload.pod_template().dig(&["metadata", "labels"]);
        match own.get(INSTANCE).is_null() && own.get(K8IFY_SERVICE).is_null()
            || self.service.is_none() && !self.is_job()
        {
            true => selects(&self.workload, pod),
            false => pod.label(ONE_OFF).is_none() && self.has_labels(pod.body.dig(&["metadata", "labels"])),
        }
    }

    pub fn runs_in(&self, pod: &Object) -> bool {
        !pod.is_deleted()
            && !shows_lost_node(pod)
            && container(pod, &self.container).is_some_and(|container| container.is_running())
    }

    /// Each with its number, counted from 1 as in Compose. Of Jobs that have ended, only the last one counts.
    pub fn replicas<'p>(&self, pods: impl IntoIterator<Item = &'p Object>) -> Vec<(usize, &'p Object)> {
        let mut pods = Vec::from_iter(pods.into_iter().filter(|pod| self.owns(pod)));
        pods.sort_by_key(|pod| (pod.metadata("creationTimestamp"), pod.name()));
        let last_job = pods.last().and_then(|pod| owner_of(pod));
        pods.retain(|pod| !has_ended(pod) || (self.is_job() && owner_of(pod) == last_job));
        pods.sort_by_key(|pod| pod.is_deleted());
        let ordinal = |pod: &Object| {
            pod.name().rsplit('-').next()?.parse::<usize>().ok().filter(|_| self.workload.is(STATEFUL_SET))
        };
        let numbered = pods.into_iter().enumerate().map(|(position, pod)| (ordinal(pod).unwrap_or(position) + 1, pod));
        let mut replicas = Vec::from_iter(numbered);
        replicas.sort_by_key(|(number, _)| *number);
        replicas
    }

    /// Its pods from `davit run`.
    pub fn one_offs<'p>(&self, pods: impl IntoIterator<Item = &'p Object>) -> impl Iterator<Item = &'p Object> {
        pods.into_iter().filter(|pod| {
            let mut names = pod.containers().map(|container| container.get("name").text());
            pod.annotation(ONE_OFF_OF) == Some(self.workload.base_name())
                && !counts_as_removed(pod)
                && names.find(|name| ![RELAY_CONTAINER, FILES_CONTAINER].contains(name)) == Some(&self.container)
        })
    }
}
