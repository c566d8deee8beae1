//! The copies of projects that `up` has made, from their workloads, their claims and the marks of previews.

use std::collections::BTreeMap;

use davit_document::{Code, Diagnostic, Text};
use davit_object::kinds::{CRON_JOB, DAEMON_SET, JOB};
use davit_object::marks::{ENVIRONMENT, FILLS, PREVIEW, PROJECT, REF};
use davit_object::{Object, Role};
use jiff::Timestamp;

use crate::Identity;
use crate::objects::identity::is_singleton;
use crate::objects::records::PreviewMark;
use crate::objects::scale;
use crate::objects::status::{has_ended, has_failed, owner_of};

/// One project under one ref in one namespace.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Installation {
    pub project: Text,
    pub namespace: Text,
    pub slug: Option<Text>,
    /// Empty for none.
    pub environment: Text,
    /// How many of its workloads are in each state. It is empty after `down`.
    pub states: BTreeMap<&'static str, usize>,
    pub mark: PreviewMark,
}

pub struct Installations {
    /// Sorted by project, namespace and ref.
    pub list: Vec<Installation>,
    /// The namespaces that were looked into. None for all.
    pub namespaces: Option<Vec<Text>>,
}

impl Installation {
    pub fn all(mut objects: Vec<Object>) -> Vec<Self> {
        // A singleton that only a ref has made is no sign of a main copy.
        objects.retain(|object| !is_singleton(object) || object.annotation(ENVIRONMENT).is_some());
        // The last one says which environment runs.
        objects.sort_by_cached_key(|own| {
            (own.role == Role::Workload, !own.has_hashed_name(), Text::from(own.metadata("creationTimestamp")))
        });
        let mut found = BTreeMap::<_, (Installation, BTreeMap<&str, &Object>)>::new();
        for object in &objects {
            let Some(project) = object.label(PROJECT).or(object.label(PREVIEW)) else { continue };
            let (own, workloads) = found.entry((project, object.namespace(), object.label(REF))).or_default();
            own.environment = object.annotation(ENVIRONMENT).map_or(own.environment.clone(), Text::from);
            if object.label(PREVIEW).is_some() {
                own.mark = PreviewMark::read(Some(object));
            } else if object.role == Role::Workload && owner_of(object).or(object.annotation(FILLS)).is_none() {
                workloads.insert(object.base_name(), object);
            }
        }
        let mut list = Vec::new();
        for ((project, namespace, slug), (mut own, workloads)) in found {
            workloads.into_values().for_each(|workload| *own.states.entry(state(workload)).or_default() += 1);
            let namespace = namespace.unwrap_or_default().into();
            list.push(Installation { project: project.into(), namespace, slug: slug.map(Text::from), ..own });
        }
        list
    }

    /// Whether it has a service that is meant to run.
    pub fn is_running(&self) -> bool {
        self.states.keys().any(|state| *state != "exited")
    }

    pub fn is_expired(&self, now: Timestamp) -> bool {
        self.mark.expires.is_some_and(|end| end <= now)
    }

    pub fn identity(&self) -> Identity {
        let Installation { project, namespace, slug, environment, .. } = self.clone();
        Identity { project, namespace, k8ify_slug: slug.clone().unwrap_or_default(), slug, environment }
    }

    fn describe(&self) -> String {
        let what = match (&self.slug, self.environment.as_str()) {
            (Some(slug), _) => format!("the ref `{slug}`"),
            (None, "") => "a copy with no environment".into(),
            (None, environment) => format!("the environment `{environment}`"),
        };
        format!("{what} runs in the namespace `{}`: pass `{}`", self.namespace, self.identity().flags())
    }
}

fn state(workload: &Object) -> &'static str {
    let (wanted, ready) = match workload.is(DAEMON_SET) {
        true => (workload.status().get("desiredNumberScheduled"), "numberReady"),
        false => (workload.spec().get("replicas"), "readyReplicas"),
    };
    match () {
        () if has_failed(workload) => "failed",
        () if has_ended(workload) || scale::is_stopped(workload) => "exited",
        () if workload.is(CRON_JOB) => "scheduled",
        () if workload.is(JOB) || workload.status().get(ready).as_int().max(Some(0)) >= wanted.as_int() => "running",
        () => "not ready",
    }
}

/// For a command that has found nothing of `identity`. None if there are no `others` and no further `hints`.
pub fn runs_elsewhere(identity: &Identity, others: &[Installation], hints: Vec<String>) -> Option<Diagnostic> {
    let mut others = Vec::from_iter(others.iter().filter(|other| !other.states.is_empty()));
    others.sort_by_key(|other| other.slug.is_some());
    let hints = Vec::from_iter(others.into_iter().take(5).map(Installation::describe).chain(hints));
    let message = format!("{identity} is not running in the namespace `{}`", identity.namespace);
    (!hints.is_empty()).then(|| hints.into_iter().fold(Diagnostic::error(Code::NotRunning, message), Diagnostic::help))
}
