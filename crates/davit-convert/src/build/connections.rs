//! What the settings of a pod connect to.

use std::collections::{BTreeMap, BTreeSet};

use davit_document::{Span, Text};

use crate::host_text::Certainty;
use crate::plan::{Plan, Service};

#[derive(Clone, Default)]
pub(crate) struct Connections {
    /// The services that are named, and how surely as a host.
    services: BTreeMap<usize, Certainty>,
    /// Each name that is likely used as a host, after its service.
    names: BTreeSet<(usize, Text)>,
    /// Each service and port, and a place that names them.
    pub(crate) ports: BTreeMap<(usize, u16), Span>,
}

impl Connections {
    pub(crate) fn add(&mut self, service: usize, name: &str, certainty: Certainty) {
        self.raise(service, certainty);
        self.names.extend((certainty >= Certainty::Likely).then(|| (service, name.into())));
    }

    fn raise(&mut self, service: usize, certainty: Certainty) {
        let known = self.services.entry(service).or_insert(certainty);
        *known = certainty.max(*known);
    }

    pub(crate) fn include(&mut self, other: &Connections) {
        other.services.iter().for_each(|(service, certainty)| self.raise(*service, *certainty));
        self.names.extend(other.names.iter().cloned());
        self.ports.extend(&other.ports);
    }

    pub(crate) fn mentions(&self, service: usize) -> bool {
        self.services.contains_key(&service)
    }

    /// Those that are named at least so surely.
    pub(crate) fn services(&self, least: Certainty) -> impl Iterator<Item = usize> {
        self.services.iter().filter(move |(_, certainty)| **certainty >= least).map(|(service, _)| *service)
    }

    /// The servers in other pods that `client`, whose connections these are, depends on or connects to.
    pub(crate) fn backends<'p>(&self, plan: &'p Plan, client: &Service) -> Vec<&'p Service<'p>> {
        let dependencies =
            client.compose.dependencies.iter().filter_map(|edge| Some(plan.service(&edge.service.value)?.id));
        let ids = BTreeSet::from_iter(dependencies.chain(self.services(Certainty::WithPort)));
        let services = ids.into_iter().map(|id| &plan.services[id]);
        services.filter(|backend| backend.pod != client.pod && !plan.kind(backend).ends()).collect()
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = (usize, &Text)> {
        self.names.iter().map(|(service, name)| (*service, name))
    }
}
