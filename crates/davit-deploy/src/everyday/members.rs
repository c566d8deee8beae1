//! Finds the workload and the pods of each service.

use std::collections::{BTreeSet, HashMap};

use davit_document::{Code, Diagnostic, Node, Text};
use davit_object::kinds::{CRON_JOB, JOB, STATEFUL_SET};
use davit_object::marks::{FILLS, INSTANCE, K8IFY_REF, K8IFY_SERVICE, NAME, ONE_OFF_OF};
use davit_object::release::Service;
use davit_object::{Object, Role};

use super::Running;
use super::run::RELAY_CONTAINER;
use crate::Stop;
use crate::deployed::{Deployed, selects};
use crate::health::{self, has_ended};
use crate::identity::service_of;

/// These stay the same from one Job of a service to the next.
pub(super) const IDENTITY_LABELS: [&str; 4] = [NAME, INSTANCE, K8IFY_SERVICE, K8IFY_REF];

/// A service of the release, or another workload of the application.
#[derive(Clone)]
pub(super) struct Member<'r> {
    /// As in the Compose file.
    pub(super) name: Text,
    pub(super) service: Option<&'r Service>,
    pub(super) container: Text,
    /// The newest that the cluster has, or else the release's.
    pub(super) workload: Object,
}

pub(super) struct Members<'r> {
    pub(super) deployed: Deployed,
    /// Sorted by name.
    pub(super) list: Vec<Member<'r>>,
}

impl Running<'_> {
    /// Also those that are not deployed.
    pub(super) async fn all_members(&self) -> Result<Members<'_>, Stop> {
        let deployed = Deployed::read_checked(self.scope(), &self.release).await?;
        let mut live: HashMap<&str, &Object> =
            deployed.workloads.iter().map(|workload| (workload.base_name(), workload)).collect();
        let converted = self.release.objects.iter().filter(|object| object.role == Role::Workload);
        let converted: HashMap<&str, &Object> = converted.map(|workload| (workload.name(), workload)).collect();
        let of_services = self.release.services.iter().filter_map(|service| {
            let Service { name, workload, container, .. } = service;
            let converted = *converted.get(workload.name.as_str())?;
            let workload = live.get(converted.base_name()).copied().unwrap_or(converted).clone();
            Some(Member { name: name.clone(), service: Some(service), container: container.clone(), workload })
        });
        let mut list = Vec::from_iter(of_services);
        for member in &list {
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
        Ok(Members { deployed, list })
    }

    /// The `named` ones, or else all. It fails if nothing of the application runs.
    pub(super) async fn members(&self, named: &[impl AsRef<str>]) -> Result<Members<'_>, Stop> {
        let Members { deployed, mut list } = self.all_members().await?;
        if deployed.workloads.is_empty() && !list.iter().any(|member| member.one_offs(&deployed.pods).next().is_some())
        {
            return Err(Deployed::not_running(self.scope()).into());
        }
        // The pods with these labels are then another project's.
        let taken: BTreeSet<&str> = deployed.foreign.iter().map(Object::base_name).collect();
        list.retain(|member| member.is_deployed() || !taken.contains(member.workload.base_name()));
        list.retain(|member| named.is_empty() || named.iter().any(|name| member.name == name.as_ref()));
        match named.iter().find(|name| list.iter().all(|member| member.name != name.as_ref())) {
            Some(name) => Err(not_running(name.as_ref()).into()),
            None => Ok(Members { deployed, list }),
        }
    }

    /// The service's container, and the pods in which it runs: that of `index`, or else all.
    pub(super) async fn running_pods(&self, name: &str, index: Option<usize>) -> Result<(Text, Vec<Object>), Stop> {
        let Members { deployed, list } = self.members(&[name]).await?;
        let (member, mut replicas) = (&list[0], list[0].replicas(&deployed.pods));
        let count = replicas.len();
        replicas.retain(|(number, _)| index.is_none_or(|index| index == *number));
        if let Some(index) = index.filter(|_| replicas.is_empty() && count > 0) {
            return Err(no_such_replica(name, index).into());
        }
        match Vec::from_iter(replicas.into_iter().map(|(_, pod)| pod).filter(|pod| member.runs_in(pod)).cloned()) {
            pods if pods.is_empty() => Err(not_running(name).into()),
            pods => Ok((member.container.clone(), pods)),
        }
    }
}

pub(super) fn not_running(name: &str) -> Diagnostic {
    Diagnostic::error(Code::NotRunning, format!("service `{name}` is not running")).help(
        "`davit ps -a` says why; `davit start` starts a stopped service, and `davit up -d` one that is not deployed",
    )
}

pub(super) fn no_such_replica(name: &str, index: usize) -> Diagnostic {
    Diagnostic::error(Code::NoSuchReplica, format!("service `{name}` has no replica {index}"))
        .help("replicas are counted from 1")
}

impl Member<'_> {
    pub(super) fn is_deployed(&self) -> bool {
        self.workload.is_from_server()
    }

    pub(super) fn is_job(&self) -> bool {
        self.workload.is(JOB) || self.workload.is(CRON_JOB)
    }

    /// Whether these labels, of a pod or a Service's selector, are those of its pods.
    pub(super) fn has_labels(&self, labels: &Node) -> bool {
        let own = self.workload.pod_template().dig(&["metadata", "labels"]);
        IDENTITY_LABELS.iter().all(|key| own.get(key) == labels.get(key))
    }

    pub(super) fn owns(&self, pod: &Object) -> bool {
        let own = self.workload.pod_template().dig(&["metadata", "labels"]);
        match own.get(INSTANCE).is_null() && own.get(K8IFY_SERVICE).is_null()
            || self.service.is_none() && !self.is_job()
        {
            true => selects(&self.workload, pod),
            false => self.has_labels(pod.body.dig(&["metadata", "labels"])),
        }
    }

    pub(super) fn runs_in(&self, pod: &Object) -> bool {
        !pod.is_deleted() && health::container(pod, &self.container).is_some_and(|container| container.is_running())
    }

    /// Each with its number, counted from 1 as in Compose. Of Jobs that have ended, only the last one counts.
    pub(super) fn replicas<'p>(&self, pods: impl IntoIterator<Item = &'p Object>) -> Vec<(usize, &'p Object)> {
        let mut pods = Vec::from_iter(pods.into_iter().filter(|pod| self.owns(pod)));
        pods.sort_by_key(|pod| (pod.metadata("creationTimestamp"), pod.name()));
        let last_job = pods.last().and_then(|pod| health::owner_of(pod));
        pods.retain(|pod| !has_ended(pod) || (self.is_job() && health::owner_of(pod) == last_job));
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
    pub(super) fn one_offs<'p>(&self, pods: impl IntoIterator<Item = &'p Object>) -> impl Iterator<Item = &'p Object> {
        pods.into_iter().filter(|pod| {
            let mut names = pod.containers().map(|container| container.get("name").text());
            pod.annotation(ONE_OFF_OF) == Some(self.workload.base_name())
                && names.find(|name| *name != RELAY_CONTAINER) == Some(&self.container)
        })
    }
}

impl<'r> Members<'r> {
    /// The `named` ones and all that they depend on.
    pub(super) fn with_dependencies(&self, named: &[impl AsRef<str>]) -> Vec<&Member<'r>> {
        let (mut found, mut waiting) = (BTreeSet::new(), Vec::from_iter(named.iter().map(AsRef::as_ref)));
        while let Some(name) = waiting.pop() {
            let service = self.list.iter().find(|member| member.name == name).and_then(|member| member.service);
            if found.insert(name) {
                waiting
                    .extend(service.iter().flat_map(|service| &service.dependencies).map(|edge| edge.service.as_str()));
            }
        }
        self.list.iter().filter(|member| found.contains(member.name.as_str())).collect()
    }
}
