//! The values of each service, and where in the objects they go.

use std::collections::{HashMap, HashSet};

use davit_blocks::{Component, Object};
use davit_document::{Map, Node, Span, Text, is_secret_variable, text};

use super::{Chart, id, secret_values, stem};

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
        let components = &self.destination.application.components;
        let mut own_containers: HashMap<Span, HashSet<&str>> = HashMap::new();
        for component in components {
            own_containers.entry(component.pod_origin).or_default().insert(&component.container);
        }
        for component in components {
            self.add_service(component, &own_containers[&component.pod_origin]);
        }
    }

    fn from(&self, origin: Span) -> impl Iterator<Item = &'a Object> {
        self.by_origin.get(&origin).into_iter().flatten().copied()
    }

    /// `own_containers` are those of the pod that are a service.
    fn add_service(&mut self, component: &Component, own_containers: &HashSet<&str>) -> Option<()> {
        let workload = self.from(component.pod_origin).find(|object| object.is_workload())?;
        let [early, main] =
            ["initContainers", "containers"].map(|list| workload.pod_template().dig(&["spec", list]).items());
        let container =
            main.iter().chain(early).find(|container| container.get("name").text() == component.container)?;
        let image = container.get("image");
        // The containers that fill its volumes or run its hooks.
        let helpers = early.iter().filter(|other| {
            ["image", "resources"].iter().all(|key| other.get(key) == container.get(key))
                && !own_containers.contains(other.get("name").text())
        });

        let is_lead = component.origin == component.pod_origin;
        let scales = is_lead && matches!(workload.kind(), "Deployment" | "StatefulSet");
        let claims = workload.spec().get("volumeClaimTemplates").items().iter().filter(|_| is_lead);
        let claims: Map = claims.map(|claim| (claim.dig(&["metadata", "name"]).text(), storage(claim))).collect();
        let routes: Vec<&Object> =
            self.from(component.origin).filter(|object| matches!(object.kind(), "Ingress" | "HTTPRoute")).collect();
        let hosts = hosts(&routes);
        let (secret, environment, keys) = self.environment(component, workload);
        let values = Map::of("image", image.clone())
            .with("replicas", scales.then(|| workload.spec().get("replicas").as_int().unwrap_or(1)))
            .with("resources", container.get("resources").clone().into_map())
            .with("environment", environment)
            .with_any("hosts", hosts.clone())
            .with_any("storage", claims);
        self.values.branch("services").set(&component.key, values);
        let places = Map::of("workload", id(workload))
            .with("container", &component.container)
            .with_any("helpers", Node::list(helpers.map(|helper| helper.get("name").clone())))
            .with("secret", secret)
            .with_any("keys", keys)
            .with_any("routes", Node::list(routes.iter().map(|route| id(route))))
            .with_any("hosts", hosts);
        self.services.set(&component.key, places);
        Some(())
    }

    /// The id of the Secret with a service's variables, those that may be committed, and the keys that differ from their
    /// variables' names.
    fn environment(&mut self, component: &Component, workload: &Object) -> (Text, Map, Map) {
        let name = text!("{}-env", component.name);
        let Some(secret) = self.from(component.origin).find(|object| object.kind() == "Secret" && stem(object) == name)
        else {
            let metadata = workload.body.get("metadata");
            let metadata = Map::of("name", text!("{}-values", component.name))
                .with("namespace", metadata.get("namespace").clone())
                .with("labels", metadata.get("labels").clone());
            let body = Map::of("apiVersion", "v1").with("kind", "Secret").with("metadata", metadata);
            let mut spare = Object::from(Node::from(body.with("data", Map::new())));
            davit_pods::make_snapshot(&mut spare, &davit_pods::content_hash(&Node::default()));
            let id = id(&spare);
            self.spares.push(spare);
            return (id, Map::new(), Map::new());
        };
        let (mut environment, mut public, mut keys) = (Map::new(), HashSet::new(), Map::new());
        let variables: HashMap<Text, &Text> =
            component.odd_variables.iter().map(|name| (davit_blocks::names::data_key(name), name)).collect();
        for (key, _, value) in secret_values(secret) {
            let variable = variables.get(key).map_or(key, |name| name.as_str());
            keys.set(variable, (variable != key).then_some(key));
            // What came from a shell or an env file was kept out of the Compose file for a reason.
            if self.sources.shows(value.span, value.text()) && !is_secret_variable(variable, value.text()) {
                public.insert(key);
                environment.set(variable, value);
            } else {
                self.secrets.branch("services").branch(&component.key).branch("environment").set(variable, value);
            }
        }
        self.public_keys.insert(id(secret), public);
        (id(secret), environment, keys)
    }
}
