//! The routes that a Compose file states for a proxy which would ask Docker for them.
//!
//! ```text
//! no such proxy in the project:  Traefik's labels, nginx-proxy's variables ─ StatedRoute ─ an Ingress
//! Traefik is a service:          its labels ─ OwnTraefik ─ a file for its file provider
//! ```

mod dynamic;
mod files;
mod nginx;
mod outside;
mod own;
mod route;
mod rule;
mod startup;
mod tree;

use std::collections::{BTreeMap, BTreeSet};

use davit_compose::{Project, Service};
use davit_document::{Disk, Report, Text};
use davit_object::names::image_program;

pub(crate) use self::dynamic::Server;
pub(crate) use self::own::{OwnTraefik, TRANSPORT};
pub(crate) use self::route::{Schemes, StatedRoute};
pub(crate) use self::tree::{field, place, yaml};
use crate::images::Image;

#[derive(Default)]
pub(crate) struct Proxies {
    /// By the service that they lead to.
    routes: BTreeMap<Text, Vec<StatedRoute>>,
    /// By service, the port that `davit.expose` leads to since it is named for a proxy, and whether that speaks TLS.
    named_ports: BTreeMap<Text, (u16, bool)>,
    pub(crate) own: Vec<OwnTraefik>,
    /// The services whose Traefik labels are carried over, or have a message of their own.
    handled: BTreeSet<Text>,
}

impl Proxies {
    /// It changes a Traefik of the project, so that it reads a file in place of Docker's socket.
    pub(crate) fn read(
        project: &mut Project,
        images: &BTreeMap<Text, Image>,
        disk: &Disk,
        report: &mut Report,
    ) -> Self {
        let mut proxies = Proxies::default();
        for position in 0..project.services.len() {
            let own = own::convert(project, position, images, &mut proxies.handled, disk, report);
            proxies.own.extend(own);
        }
        // One that is not active, or whose settings are in its image, may have restrictions that davit does not see.
        let is_traefik = |service: &Service| {
            image_program(&images[&service.name.value].name) == "traefik"
                || (service.name.value.contains("traefik") && service.mounts.iter().any(own::is_socket))
        };
        if proxies.own.is_empty() && !project.services.iter().chain(&project.inactive).any(is_traefik) {
            outside::read(project, images, &mut proxies, report);
            nginx::read(project, images, &mut proxies, report);
        }
        route::check_clashes(&proxies.routes, report);
        proxies
    }

    pub(crate) fn routes_to(&self, service: &str) -> &[StatedRoute] {
        self.routes.get(service).map_or(&[], Vec::as_slice)
    }

    /// Those to which the cluster's controller leads in place of a proxy, each with whether it speaks TLS.
    pub(crate) fn routed_ports(&self, service: &str) -> impl Iterator<Item = (u16, bool)> {
        let of_routes = self.routes_to(service).iter().map(|route| (route.port, route.is_port_secure));
        self.named_ports.get(service).copied().into_iter().chain(of_routes)
    }

    /// The first port of `service` to which a proxy sends requests.
    pub(crate) fn port_of(&self, service: &str) -> Option<u16> {
        let mut servers = self.own.iter().flat_map(|traefik| &traefik.servers);
        let of_own = servers.find(|server| server.is_stated && server.service == service && server.protocol != "udp");
        self.routed_ports(service).next().map(|(port, _)| port).or(of_own.map(|server| server.port))
    }

    pub(crate) fn has_handled(&self, service: &str) -> bool {
        self.handled.contains(service)
    }
}

/// Whether it may have routes, so that it matters which ingress controller the cluster has.
pub fn may_have_routes(project: &Project) -> bool {
    project.services.iter().any(|service| {
        service.labels.iter().any(|label| label.name.value.contains(".expose"))
            || !tree::of_labels(service, true).is_null()
            || service.environment.iter().any(|variable| variable.name.value == "VIRTUAL_HOST")
    })
}
