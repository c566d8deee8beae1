//! Everything in which davit's own output and k8ify's differ, as one value that is chosen at the start.

mod davit;
mod k8ify;

use davit_blocks::Object;
use davit_compose::{Project, Service};
use davit_document::{Map, Node, Report, Text};

pub use self::k8ify::slug as k8ify_slug;
use crate::host_text::Certainty;
use crate::labels::Labels;
use crate::naming::{Identity, Scheme};
use crate::options::{Compat, Settings};
use crate::plan::{Member, Plan};

#[derive(Clone, Copy)]
pub(crate) struct Style {
    pub(crate) scheme: &'static dyn Scheme,
    /// Runs on the project before anything reads it.
    pub(crate) prepare: fn(&mut Project, &Settings, &mut Report),
    /// Runs on the objects once all are made.
    pub(crate) finish: fn(&Plan, &mut [Object], &mut Report),
    /// Adds the labels that a service has unless it says otherwise.
    pub(crate) default_labels: fn(&Service, &mut Labels),

    /// The folder of a claim that holds its data.
    pub(crate) data_folder: Option<&'static str>,
    pub(crate) claim_annotations: &'static [(&'static str, &'static str)],
    /// A claim template without its `spec`, from the volume and its service.
    pub(crate) claim_template: fn(&Identity, &Identity) -> Map,
    /// The name and the `emptyDir` of a service's tmpfs, from its path and size.
    pub(crate) tmpfs: fn(&Member, &str, Option<i64>) -> (Text, Map),

    pub(crate) services: Services,
    pub(crate) container_ports: fn(&Member) -> Node,
    pub(crate) rewrites_hosts: bool,
    /// The least sure use of a changed host name that gets a warning.
    pub(crate) reports_hosts_from: Certainty,

    /// Whether `$(NAME)` in a command is text, as in Compose, rather than a variable for the kubelet.
    pub(crate) escapes_commands: bool,
    /// The fields of a Secret that holds these texts.
    pub(crate) secret: fn(Map) -> Map,
    /// Whether variables count for `davit.dev/config-hash`.
    pub(crate) hashes_variables: bool,
    /// Whether pull Secrets get a service's annotations, and a converter's objects both its and their own.
    pub(crate) annotates_all: bool,

    /// From whether the user gave the pod a service account.
    pub(crate) pod_defaults: fn(bool) -> Map,
    /// `podAntiAffinity`, from the service and its selector.
    pub(crate) spreading: fn(&Member, Map) -> Option<Map>,
    pub(crate) strategy: fn(&Member) -> Map,
    /// The fields that only a StatefulSet has, from its name.
    pub(crate) stateful_set: fn(&str) -> Map,
    /// A PodDisruptionBudget's `spec` without its selector.
    pub(crate) budget: fn() -> Map,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Services {
    /// Each service has one for its peers. The Ingress and the monitor each have one of their own.
    ByPurpose,
    /// Each pod has one with its published ports, for all purposes.
    Published,
}

impl Style {
    pub(crate) fn new(settings: &Settings) -> Style {
        match settings.compat {
            Some(Compat::K8ify) => k8ify::style(settings),
            Some(Compat::None) | None => davit::STYLE,
        }
    }
}
