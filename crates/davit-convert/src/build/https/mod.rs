//! What the hosts of the Ingresses need for HTTPS: certificates, and the redirect from HTTP.
//!
//! lego runs in a Deployment, and not in a CronJob. So it starts at once after a plain `kubectl apply`, its route
//! exists before a challenge does, and it notices a new DNS record. Its Secrets are in no release, so no rollback or
//! prune can touch them.

mod cert_manager;
mod files;
mod lego;
mod redirect;
mod settings;

use std::collections::{BTreeMap, BTreeSet};

use davit_document::{Code, Diagnostic, Disk, Map, Node, Report, Span, Text, text};
use davit_object::helper::{Load, NOBODY, outside_mesh, script_container, unprivileged};
use davit_object::kinds::{DEPLOYMENT, INGRESS, Kind, NETWORK_POLICY, SERVICE};
use davit_object::marks::HTTPS;
use davit_object::names::{LABEL_LENGTH, label_value, legal_name, qualified_image};
use davit_object::{Object, Owner, Role};

pub(super) use self::files::own_certificate;
pub(super) use self::redirect::NO_REDIRECT;
#[cfg(test)]
pub(crate) use self::settings::KEYS;
use self::settings::{Acme, Client};
use crate::labels::ServiceLabel as Label;
use crate::naming::Identity;
use crate::plan::Plan;

const PORT: u16 = 8080;

/// By the class of their Ingress, which is empty for the default.
type ByClass<T> = BTreeMap<Text, T>;

/// `x-davit.acme`, if the project has it.
pub(super) fn acme<'p>(plan: &Plan<'p>) -> Option<&'p Node> {
    plan.project.extensions.dig(&["x-davit", "acme"]).present()
}

/// Each host has a certificate of its own, so that one without a DNS record holds up no other.
pub(super) fn ordered_secret(host: &str) -> Text {
    text!("{}-tls", host.replace('*', "wildcard"))
}

/// `made` has the Ingresses, with their overrides.
pub(super) fn objects(plan: &Plan, made: &[Object], disk: &Disk, report: &mut Report) -> Vec<Object> {
    // Those of a singleton are the main copy's.
    let is_own = |object: &&Object| plan.naming.slug(object.is_singleton) == plan.naming.slug(false);
    let ingresses = Vec::from_iter(made.iter().filter(|object| object.is(INGRESS)).filter(is_own));
    let mut objects = redirect::objects(plan, &ingresses);
    let Some(node) = acme(plan) else { return objects };
    let acme = Acme::read(plan, node, disk, report);
    let is_named =
        |secret: &str| plan.services.iter().any(|service| service.labels.text(Label::ExposeTls) == Some(secret));
    let mut hosts = ByClass::<BTreeSet<&str>>::new();
    for ingress in ingresses {
        for entry in ingress.spec().get("tls").items() {
            let ordered = entry.get("hosts").items().iter().map(Node::text);
            let ordered = ordered.filter(|host| {
                entry.get("secretName").text() == ordered_secret(host) && !is_named(&ordered_secret(host))
            });
            ordered.for_each(|host| _ = hosts.entry(class_of(ingress).into()).or_default().insert(host));
        }
    }
    let nothing = |cause: &str| {
        Diagnostic::warning(Code::KeyNotCarried, format!("no certificate is ordered, since {cause}"))
            .at(node.key_span, "")
    };
    match acme.client {
        _ if plan.options.trust.is_some() => report.add(nothing("the project is `--untrusted`")),
        _ if hosts.is_empty() => {
            let help = "label a service `davit.expose: HOST`; a Gateway, and a Traefik of the project, have their own certificates";
            report.add(nothing("no Ingress needs one").help(help));
        }
        Client::CertManager => objects.extend(cert_manager::objects(plan, &acme, &hosts)),
        Client::Lego => objects.extend(lego::objects(plan, &acme, &hosts, report)),
    }
    objects
}

fn class_of(ingress: &Object) -> &str {
    ingress.spec().get("ingressClassName").text()
}

/// The objects of one purpose. They have the project's name, since a namespace may have several.
struct Site<'p> {
    plan: &'p Plan<'p>,
    identity: Identity,
    selector: Map,
}

impl<'p> Site<'p> {
    fn new(plan: &'p Plan<'p>, purpose: &str, span: Span) -> Self {
        let key = text!("davit-{purpose}-{}", plan.project.name);
        let identity = plan.naming.identity(Owner::Https, &key, false, span);
        let selector = plan.naming.selector(&key, false);
        let labels = selector.clone().with_all(identity.labels).with(HTTPS, label_value(&plan.project.name));
        Site { plan, identity: Identity { labels, ..identity }, selector }
    }

    fn object(&self, kind: Kind, fields: Map) -> Object {
        self.identity.object(kind, &self.identity.name, Role::Https, fields)
    }

    fn name_for(&self, class: &str) -> Text {
        if class.is_empty() {
            self.identity.name.clone()
        } else {
            legal_name(&text!("{}-{class}", self.identity.name), LABEL_LENGTH)
        }
    }

    fn container(&self, purpose: &str, image: &str, script: &str, arguments: &[Text]) -> Map {
        let (settings, user) = (&self.plan.settings, Some(NOBODY).filter(|_| !self.plan.settings.openshift));
        let image = if settings.qualifies_images { qualified_image(image) } else { image.into() };
        script_container(purpose, &image, script, arguments)
            .with("resources", Load::Light.resources())
            .with("securityContext", unprivileged(user, user))
    }

    /// One pod with this `spec`, which the ingress controller can reach.
    fn server(&self, spec: Map, strategy: Option<Map>) -> Vec<Object> {
        let pod = spec.with("enableServiceLinks", false).with("terminationGracePeriodSeconds", 5_i64);
        let template =
            Map::of("metadata", outside_mesh(Map::of("labels", self.identity.labels.clone()))).with("spec", pod);
        let selector = Map::of("matchLabels", self.selector.clone());
        let deployment = Map::of("selector", selector.clone()).with("strategy", strategy).with("template", template);
        let port = || vec![Map::of("port", PORT).with("protocol", "TCP")];
        let policy = Map::of("podSelector", selector)
            .with("policyTypes", vec!["Ingress"])
            .with("ingress", vec![Map::of("ports", port())]);
        let service = Map::of("selector", self.selector.clone()).with("ports", port());
        let specs = [(DEPLOYMENT, deployment), (SERVICE, service)].into_iter();
        let specs = specs.chain(self.plan.settings.network_policies.then_some((NETWORK_POLICY, policy)));
        specs.map(|(kind, spec)| self.object(kind, Map::of("spec", spec))).collect()
    }

    /// Leads each host and path, of which the fields are given, to the server.
    fn ingress<'h>(&self, class: &str, paths: impl Iterator<Item = (&'h str, Map)>, annotations: Map) -> Object {
        let service = Map::of("name", &self.identity.name).with("port", Map::of("number", PORT));
        let rule = |(host, path): (&str, Map)| {
            Map::of("host", host)
                .with("http", Map::of("paths", vec![path.with("backend", Map::of("service", service.clone()))]))
        };
        let spec = Map::new().with_any("ingressClassName", class).with("rules", Node::list(paths.map(rule)));
        self.identity.annotated_object(INGRESS, &self.name_for(class), Role::Https, annotations, Map::of("spec", spec))
    }
}
