//! The kinds that the operator reads and writes.

use std::fmt;
use std::str::FromStr;

use davit_object::Resource;
use davit_object::kinds as table;
use davit_object::names::{is_dns_label, is_dns_name};
use davit_pods::ConfigKind;

/// One from the table of kinds, or one that is added by configuration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Kind {
    pub(crate) api_version: &'static str,
    /// Empty for one that is added by configuration.
    pub(crate) name: &'static str,
    pub(crate) plural: &'static str,
    /// The way to its pod template.
    pub(crate) template: &'static [&'static str],
}

const fn known(kind: davit_object::Kind) -> Kind {
    let template = match kind.pod_template {
        Some(path) => path,
        None => table::USUAL_TEMPLATE,
    };
    Kind { api_version: kind.api_version, name: kind.name, plural: kind.plural, template }
}

pub(crate) const MUTABLE_MAP: Kind = known(table::MUTABLE_MAP);
pub(crate) const IMMUTABLE_MAP: Kind = known(table::IMMUTABLE_MAP);
pub(crate) const CONFIG_MAP: Kind = known(table::CONFIG_MAP);
pub(crate) const SECRET: Kind = known(table::SECRET);
pub(crate) const NAMESPACE: Kind = known(table::NAMESPACE);
pub(crate) const EVENT: Kind = known(table::EVENT);
pub(crate) const DEFINITION: Kind = known(table::CUSTOM_RESOURCE_DEFINITION);
pub(crate) const WEBHOOKS: Kind = known(table::MUTATING_WEBHOOK_CONFIGURATION);
pub(crate) const STATEFUL_SET: Kind = known(table::STATEFUL_SET);
pub(crate) const REPLICA_SET: Kind = known(table::REPLICA_SET);
pub(crate) const JOB: Kind = known(table::JOB);
pub(crate) const POD: Kind = known(table::POD);

/// Each comes before those that are made from it.
const WORKLOADS: [Kind; 7] =
    [known(table::DEPLOYMENT), STATEFUL_SET, known(table::DAEMON_SET), known(table::CRON_JOB), REPLICA_SET, JOB, POD];

/// These are never pinned, but keep the snapshots that they name.
pub(crate) const OTHER_USERS: [Kind; 3] =
    [known(table::POD_TEMPLATE), known(table::REPLICATION_CONTROLLER), known(table::CONTROLLER_REVISION)];

impl From<Kind> for Resource {
    fn from(kind: Kind) -> Self {
        Resource { api_version: kind.api_version.into(), kind: kind.name.into(), plural: kind.plural.into() }
    }
}

pub(crate) fn workloads(further: &[TemplateKind]) -> Vec<Kind> {
    further.iter().map(|kind| kind.0).chain(WORKLOADS).collect()
}

impl Kind {
    pub(crate) fn of(config_kind: ConfigKind) -> Kind {
        if config_kind == ConfigKind::Secret { SECRET } else { CONFIG_MAP }
    }

    pub(crate) fn group_and_version(self) -> (&'static str, &'static str) {
        self.api_version.split_once('/').unwrap_or(("", self.api_version))
    }

    /// Whether Kubernetes refuses a change of its pods' references.
    pub(crate) fn is_fixed(self) -> bool {
        self == JOB || self == POD
    }
}

/// A further kind with a pod template, written `GROUP/VERSION/PLURAL[=PATH]`.
#[derive(Clone, Copy, Debug)]
pub struct TemplateKind(Kind);

impl FromStr for TemplateKind {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        // A kind from the command line is needed for as long as the process runs.
        let text: &'static str = text.to_owned().leak();
        let (resource, path) = text.split_once('=').unwrap_or((text, "spec.template"));
        let template: &[&str] = path.split('.').collect::<Vec<_>>().leak();
        let is_field = |key: &&str| !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric());
        let is_legal = |(api_version, plural): &(&str, &str)| {
            api_version.split_once('/').is_some_and(|(group, version)| is_dns_name(group) && is_dns_label(version))
                && is_dns_label(plural)
                && template[0] == "spec"
                && template.iter().all(is_field)
        };
        let (api_version, plural) = (resource.rsplit_once('/').filter(is_legal))
            .ok_or("write it as GROUP/VERSION/PLURAL, and add =spec.PATH if its pod template is not spec.template")?;
        Ok(TemplateKind(Kind { api_version, name: "", plural, template }))
    }
}

impl fmt::Display for TemplateKind {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}/{}={}", self.0.api_version, self.0.plural, self.0.template.join("."))
    }
}
