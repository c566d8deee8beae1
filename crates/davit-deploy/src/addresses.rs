//! Reads what decides whether the application's addresses work.

use std::collections::BTreeSet;
use std::time::Duration;

use davit_cluster::Error;
use davit_document::{Map, Text, text};
use davit_object::kinds::{CERTIFICATE, DEPLOYMENT, GATEWAY, HTTP_ROUTE, INGRESS, INGRESS_CLASS, POD, ROLE, SECRET};
use davit_object::marks::{ACME_ACCOUNT, HTTPS, REF};
use davit_object::release::ClusterFacts;
use davit_object::{Kind, Object, Role};
use davit_plan::ClusterState;
use davit_plan::health::addresses::{Survey, gateway_of};
use davit_plan::objects::status::is_accepted;

use crate::read::if_allowed;
use crate::{Scope, Stop, all};

const LOOKUP: Duration = Duration::from_secs(5);
const DEFAULT_CLASS: &str = "ingressclass.kubernetes.io/is-default-class";

impl Scope<'_> {
    async fn list_if_allowed(&self, kind: Kind, labels: &str) -> Result<Option<Vec<Object>>, Error> {
        let (mut found, namespace) = (Vec::new(), if kind.is_namespaced { self.namespace() } else { "" });
        let outcome = self.api.of(kind, namespace).each(labels, |object| found.push(object)).await;
        if_allowed(outcome.map(|()| found))
    }

    /// The role `edit` may list no IngressClasses, but a dry run fills in the default one.
    pub(crate) async fn read_facts(&self) -> Result<ClusterFacts, Stop> {
        let trying = async |kind: Kind, fields: Map| {
            self.api.of(kind, self.namespace()).dry_run().create(Map::of("generateName", "davit-check-"), fields).await
        };
        let ingress_class = match self.list_if_allowed(INGRESS_CLASS, "").await? {
            Some(classes) => {
                let defaults = classes.iter().filter(|class| class.annotation(DEFAULT_CLASS) == Some("true"));
                defaults.max_by_key(|class| class.metadata("creationTimestamp")).map(|class| class.name().into())
            }
            None => {
                let spec = Map::of("rules", vec![Map::of("host", "davit-check.invalid")]);
                let ingress = trying(INGRESS, Map::of("spec", spec)).await.ok();
                ingress.map(|ingress| ingress.spec().get("ingressClassName").text().into())
            }
        };
        Ok(ClusterFacts {
            namespace: self.namespace().into(),
            ingress_class: ingress_class.unwrap_or_default(),
            has_cert_manager: !self.api.kinds_of(CERTIFICATE.api_version).await?.is_empty(),
            forbids_roles: self.has_namespace().await?
                && trying(ROLE, Map::new()).await.is_err_and(|error| error.has_status(403)),
        })
    }

    /// Of the routes that are `wanted`, as far as the user may read it.
    pub async fn survey(&self, is_wanted: impl Fn(&Object) -> bool) -> Result<Survey, Stop> {
        let list = async |kind, labels: &str| self.list_if_allowed(kind, labels).await.map(Option::unwrap_or_default);
        let mut objects = all([INGRESS, HTTP_ROUTE].map(|kind| list(kind, ""))).await?.concat();
        objects.retain(|route| route.role == Role::Route && is_wanted(route));
        let entries = objects.iter().flat_map(|route| route.spec().get("tls").items());
        let mut secrets =
            BTreeSet::from_iter(entries.filter_map(|entry| entry.get("secretName").as_str().map(Text::from)));
        let gateways = BTreeSet::from_iter(objects.iter().filter_map(|route| Some(gateway_of(route)?.0)));
        let classes = match objects.iter().all(is_accepted) {
            true => None,
            false => self.list_if_allowed(INGRESS_CLASS, "").await?,
        };
        if !secrets.is_empty() {
            let of_ref = self.identity.slug.as_ref().map_or(text!("!{REF}"), |slug| text!("{REF}={slug}"));
            let own = text!("{HTTPS}={},{of_ref}", self.identity.project);
            objects.extend(all([list(CERTIFICATE, ""), list(DEPLOYMENT, &own), list(POD, &own)]).await?.concat());
            secrets.extend(objects.iter().filter_map(|object| object.annotation(ACME_ACCOUNT)).map(Text::from));
        }
        let get =
            async |kind: Kind, namespace: &str, name: &str| if_allowed(self.api.of(kind, namespace).get(name).await);
        let secrets = all(secrets.iter().map(|name| get(SECRET, self.namespace(), name))).await?;
        let gateways =
            all(gateways.iter().map(|id| get(GATEWAY, id.namespace.as_deref().unwrap_or_default(), &id.name))).await?;
        let (may_read_secrets, may_read_classes) = (secrets.iter().all(Option::is_some), classes.is_some());
        objects.extend(secrets.into_iter().chain(gateways).flatten().flatten().chain(classes.into_iter().flatten()));
        Ok(Survey { state: ClusterState::of(objects), may_read_secrets, may_read_classes, ..Survey::default() })
    }
}

/// Asks this machine's resolver for those of the survey's names that it has no answer for.
pub(crate) async fn look_up(survey: &mut Survey) {
    let resolve = async |name: Text| {
        let found = tokio::time::timeout(LOOKUP, tokio::net::lookup_host((name.as_str(), 0))).await;
        let addresses = Vec::from_iter(found.into_iter().flatten().flatten().map(|address| address.ip()));
        (name, addresses)
    };
    let names = survey.names().into_iter().filter(|name| !survey.resolved.contains_key(name));
    let found = futures::future::join_all(names.map(resolve)).await;
    survey.resolved.extend(found);
}
