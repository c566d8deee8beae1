//! The values of each service, and where in the objects they go.

use std::collections::{HashMap, HashSet};

use davit_document::{Map, Node, Text, is_secret_variable, text};
use davit_object::kinds::SECRET;
use davit_object::release::Service;
use davit_object::{Object, ObjectId, Owner, Role};

use super::{Chart, id, secret_values};

pub(super) fn storage(claim: &Node) -> Map {
    Map::of("size", claim.dig(&["spec", "resources", "requests", "storage"]).clone())
        .with("storageClass", claim.dig(&["spec", "storageClassName"]).clone())
}

fn hosts(routes: &[&Object]) -> Vec<Node> {
    let mut seen = HashSet::new();
    let named = routes.iter().flat_map(|route| {
        let of_rules = route.spec().get("rules").items().iter().map(|rule| rule.get("host"));
        of_rules.chain(route.spec().get("hostnames").items())
    });
    named.filter(|host| !host.is_null() && seen.insert(host.text())).cloned().collect()
}

impl<'a> Chart<'a, '_> {
    pub(super) fn add_services(&mut self) {
        let services = &self.destination.application.services;
        let mut own_containers: HashMap<&ObjectId, HashSet<&str>> = HashMap::new();
        for service in services {
            own_containers.entry(&service.workload).or_default().insert(&service.container);
        }
        for service in services {
            self.add_service(service, &own_containers[&service.workload]);
        }
    }

    fn objects_of(&self, service: &Service, role: Role) -> Vec<&'a Object> {
        self.by_purpose.get(&(&Owner::Service(service.name.clone()), role)).cloned().unwrap_or_default()
    }

    /// `own_containers` are those of the pod that are a service.
    fn add_service(&mut self, service: &Service, own_containers: &HashSet<&str>) -> Option<()> {
        let workload = *self.by_id.get(&service.workload)?;
        let [early, main] =
            ["initContainers", "containers"].map(|list| workload.pod_template().dig(&["spec", list]).items());
        let container = main.iter().chain(early).find(|container| container.get("name").text() == service.container)?;
        let image = container.get("image");
        // The containers that fill its volumes or run its hooks.
        let helpers = early.iter().filter(|other| {
            ["image", "resources"].iter().all(|key| other.get(key) == container.get(key))
                && !own_containers.contains(other.get("name").text())
        });

        let scales = service.is_parent && matches!(workload.kind(), "Deployment" | "StatefulSet");
        let claims = workload.spec().get("volumeClaimTemplates").items().iter().filter(|_| service.is_parent);
        let claims: Map = claims.map(|claim| (claim.dig(&["metadata", "name"]).text(), storage(claim))).collect();
        let routes = self.objects_of(service, Role::Route);
        let hosts = hosts(&routes);
        let (secret, environment, keys) = self.environment(service, workload);
        let values = Map::of("image", image.clone())
            .with("replicas", scales.then(|| workload.spec().get("replicas").as_int().unwrap_or(1)))
            .with("resources", container.get("resources").clone().into_map())
            .with("environment", environment)
            .with_any("hosts", hosts.clone())
            .with_any("storage", claims);
        self.values.branch("services").set(&service.name, values);
        let places = Map::of("workload", id(workload))
            .with("container", &service.container)
            .with_any("helpers", Node::list(helpers.map(|helper| helper.get("name").clone())))
            .with("secret", secret)
            .with_any("keys", keys)
            .with_any("routes", Node::list(routes.iter().map(|route| id(route))))
            .with_any("hosts", hosts);
        self.services.set(&service.name, places);
        Some(())
    }

    /// The id of the Secret with a service's variables, those that may be committed, and the keys that differ from their
    /// variables' names.
    fn environment(&mut self, service: &Service, workload: &Object) -> (Text, Map, Map) {
        let Some(&secret) = self.objects_of(service, Role::Environment).first() else {
            let metadata = workload.body.get("metadata");
            let metadata = Map::of("name", text!("{}-values", service.host_name))
                .with("namespace", metadata.get("namespace").clone())
                .with("labels", metadata.get("labels").clone());
            let body = Map::of("apiVersion", SECRET.api_version).with("kind", SECRET.name).with("metadata", metadata);
            let mut spare = Object::from(Node::from(body.with("data", Map::new())));
            davit_pods::make_snapshot(
                &mut spare,
                &davit_pods::salted_hash(&Map::of("kind", "Secret").into(), self.destination.salt),
            );
            let id = id(&spare);
            self.spares.push(spare);
            return (id, Map::new(), Map::new());
        };
        let (mut environment, mut public, mut keys) = (Map::new(), HashSet::new(), Map::new());
        let variables: HashMap<Text, &Text> =
            service.odd_variables.iter().map(|name| (davit_object::names::data_key(name), name)).collect();
        for (key, _, value) in secret_values(secret) {
            let variable = variables.get(key).map_or(key, |name| name.as_str());
            keys.set(variable, (variable != key).then_some(key));
            // What came from a shell or an env file was kept out of the Compose file for a reason.
            if self.sources.shows(value.span, value.text())
                && !is_secret_variable(variable, value.text())
                && self.sources.secrets.find(value.text(), "").next().is_none()
            {
                public.insert(key);
                environment.set(variable, value);
            } else {
                self.secrets.branch("services").branch(&service.name).branch("environment").set(variable, value);
            }
        }
        self.public_keys.insert(id(secret), public);
        (id(secret), environment, keys)
    }
}
