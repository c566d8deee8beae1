//! The objects that install the operator.

mod webhooks;

use davit_document::{Map, Node, Value, parse_apart};
use davit_object::Object;

use crate::kinds::{self, Kind, OTHER_USERS, SECRET};
use crate::names::TEMPLATE_KINDS;
use crate::{NAME, TemplateKind};

pub struct Installation {
    pub place: Place,
    pub has_secrets: bool,
    pub template_kinds: Vec<TemplateKind>,
    pub has_cert_manager: bool,
    /// OpenShift chooses the user, and refuses a pod that names another.
    pub is_for_openshift: bool,
    /// Whether it serves only the namespaces that have its label.
    pub needs_opt_in: bool,
    /// Each of these is None for its default.
    pub replicas: Option<u16>,
    pub webhook_port: Option<u16>,
    pub kept: Option<u16>,
    /// Each resource with its quantity, over the defaults.
    pub requests: Vec<(String, String)>,
    pub limits: Vec<(String, String)>,
}

/// Where the operator runs.
pub enum Place {
    Pods { image: String },
    Elsewhere { url: String },
}

impl Installation {
    pub fn objects(&self) -> Vec<Object> {
        let mut objects = self.definitions();
        objects.extend(documents(include_str!("runtime.yaml")).into_iter().filter_map(|body| self.adapt(body.into())));
        objects.push(webhooks::configuration(self).into());
        for object in &mut objects {
            object.body.branch("metadata").branch("labels").set("app.kubernetes.io/name", NAME);
        }
        objects
    }

    fn further_kinds(&self) -> Option<String> {
        let kinds: Vec<String> = self.template_kinds.iter().map(TemplateKind::to_string).collect();
        (!kinds.is_empty()).then(|| kinds.join(","))
    }

    fn definitions(&self) -> Vec<Object> {
        let mut definitions = documents(include_str!("definitions.yaml"));
        let common = definitions.pop().unwrap_or_default();
        for definition in &mut definitions {
            for version in definition.branch("spec").branch("versions").items_mut() {
                add_all(version.branch("schema").branch("openAPIV3Schema"), &common);
            }
            let kept = davit_object::marks::KEEP.iter().copied().collect::<Map>();
            definition.branch("metadata").set("annotations", kept.with(TEMPLATE_KINDS, self.further_kinds()));
        }
        definitions.into_iter().map(Object::from).collect()
    }

    fn adapt(&self, mut object: Object) -> Option<Object> {
        match (object.kind(), &self.place) {
            ("Issuer" | "Certificate", _) if !self.has_cert_manager => return None,
            ("Service" | "Deployment" | "PodDisruptionBudget", Place::Elsewhere { .. }) => return None,
            ("ClusterRole", _) if object.name() == NAME => {
                self.rules().for_each(|rule| object.body.push("rules", rule))
            }
            ("Deployment", Place::Pods { image }) => {
                object.body.branch("spec").set("replicas", self.replicas);
                let security = object.pod_template_mut()?.dig_mut(&["spec", "securityContext"])?.as_map_mut()?;
                security.retain(|key, _| !self.is_for_openshift || !matches!(key, "runAsUser" | "runAsGroup"));
                let container = object.pod_template_mut()?.dig_mut(&["spec", "containers"])?.items_mut().first_mut()?;
                container.set("image", image.as_str());
                container.get_mut("ports")?.items_mut().first_mut()?.set("containerPort", self.webhook_port);
                for (key, quantities) in [("requests", &self.requests), ("limits", &self.limits)] {
                    quantities.iter().for_each(|(name, quantity)| {
                        container.branch("resources").branch(key).set(name, quantity.as_str())
                    });
                }
                let settings = [
                    ("DAVIT_OPT_IN", self.needs_opt_in.then(|| "true".into())),
                    ("DAVIT_KEEP", self.kept.map(|count| count.to_string())),
                    ("DAVIT_LISTEN", self.webhook_port.map(|port| format!("[::]:{port}"))),
                    ("DAVIT_SECRETS", self.has_secrets.then(|| "true".into())),
                    ("DAVIT_POD_TEMPLATES", self.further_kinds()),
                    ("DAVIT_CERT_MANAGER", self.has_cert_manager.then(|| "true".into())),
                ];
                for (name, value) in settings.into_iter().filter(|(_, value)| value.is_some()) {
                    container.push("env", Map::of("name", name).with("value", value).into());
                }
            }
            _ => {}
        }
        Some(object)
    }

    fn rules(&self) -> impl Iterator<Item = Node> {
        let rule = |kind: Kind, verbs: &str| {
            let target = Map::of("apiGroups", vec![kind.group_and_version().0]).with("resources", vec![kind.plural]);
            Node::from(target.with("verbs", Node::list(verbs.split(' '))))
        };
        let of_workload =
            move |kind: Kind| rule(kind, if kind.is_fixed() { "get list watch" } else { "get list watch patch" });
        (kinds::workloads(&self.template_kinds).into_iter().map(of_workload))
            .chain(OTHER_USERS.map(|kind| rule(kind, "list")))
            .chain(self.has_secrets.then(|| rule(SECRET, "get list watch create patch delete")))
            .chain(self.needs_opt_in.then(|| rule(kinds::NAMESPACE, "list watch")))
    }
}

fn documents(yaml: &str) -> Vec<Node> {
    parse_apart(yaml.into()).unwrap_or_default()
}

/// Adds the entries and items of `more` to those of `base`, at every depth.
fn add_all(base: &mut Node, more: &Node) {
    for (key, child) in more.entries() {
        match &child.value {
            Value::Map(_) => add_all(base.branch(key), child),
            Value::List(items) => items.iter().for_each(|item| base.push(key, item.clone())),
            _ => base.set(key, child.clone()),
        }
    }
}
