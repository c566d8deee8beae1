//! The objects with which cert-manager orders the certificates. It leaves its Secrets when they are deleted.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use davit_document::{Map, Node, text};
use davit_object::kinds::{CERTIFICATE, ISSUER};
use davit_object::marks::HTTPS;
use davit_object::names::{label_value, short_hash, slug};
use davit_object::{Object, Role};

use super::settings::Acme;
use super::{ByClass, Site, ordered_secret};
use crate::plan::Plan;

pub(super) fn objects(plan: &Plan, acme: &Acme, hosts: &ByClass<BTreeSet<&str>>) -> Vec<Object> {
    let site = Site::new(plan, "acme", acme.span);
    let (kind, name) = acme.issuer.clone().unwrap_or((ISSUER.name, site.identity.name.clone()));
    let certificate = |host: &&str| {
        let labels = plan.naming.labels(false).with(HTTPS, label_value(&plan.project.name));
        let spec = Map::of("secretName", ordered_secret(host))
            .with("secretTemplate", Map::of("labels", labels))
            .with("dnsNames", vec![*host])
            .with("issuerRef", Map::of("group", ISSUER.group()).with("kind", kind).with("name", &name));
        site.identity.object(CERTIFICATE, &ordered_secret(host), Role::Https, Map::of("spec", spec))
    };
    let issuer = acme
        .issuer
        .is_none()
        .then(|| site.object(ISSUER, Map::of("spec", Map::of("acme", account(plan, acme, hosts)))));
    issuer.into_iter().chain(BTreeSet::from_iter(hosts.values().flatten()).into_iter().map(certificate)).collect()
}

fn account(plan: &Plan, acme: &Acme, hosts: &ByClass<BTreeSet<&str>>) -> Map {
    let solver = |(class, hosts): (&davit_document::Text, &BTreeSet<&str>)| {
        Map::of("selector", Map::of("dnsNames", Node::list(hosts.iter().copied())))
            .with("http01", Map::of("ingress", Map::new().with_any("ingressClassName", class)))
    };
    let key = text!("acme.{}.{}", slug(&plan.project.name), short_hash(&acme.server));
    Map::of("server", &acme.server)
        .with("email", &acme.email)
        .with("caBundle", acme.ca.as_ref().map(|pem| BASE64_STANDARD.encode(pem)))
        .with("privateKeySecretRef", Map::of("name", key))
        .with("solvers", Node::list(hosts.iter().map(solver)))
}
