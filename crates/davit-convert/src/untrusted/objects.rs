//! What `--untrusted` asks of the objects.

use std::collections::HashSet;

use davit_document::{Disk, Node, Report, text};
use davit_object::kinds::{self, Kind};
use davit_object::release::Origin;
use davit_object::{Object, Owner, Release, Role};

use super::{Trust, Trusted, refusal};
use crate::plan::Plan;

/// Besides the workloads.
const HARMLESS: [Kind; 10] = [
    kinds::CONFIG_MAP,
    kinds::HORIZONTAL_POD_AUTOSCALER,
    kinds::HTTP_ROUTE,
    kinds::INGRESS,
    kinds::MUTABLE_MAP,
    kinds::NETWORK_POLICY,
    kinds::PERSISTENT_VOLUME_CLAIM,
    kinds::POD_DISRUPTION_BUDGET,
    kinds::SECRET,
    kinds::SERVICE,
];
/// These are harmless only as davit makes them for a service, where no override reaches them.
const FOR_A_SERVICE: [Kind; 5] =
    [kinds::CILIUM_NETWORK_POLICY, kinds::ROLE, kinds::ROLE_BINDING, kinds::SERVICE_ACCOUNT, kinds::SERVICE_MONITOR];

pub(super) struct Check<'a> {
    pub(super) trust: &'a Trust,
    /// The release's objects by kind and name. A MutableMap counts as a ConfigMap.
    own: HashSet<(&'a str, &'a str)>,
    pub(super) report: &'a mut Report,
}

impl Trust {
    pub(crate) fn check_release(&self, plan: &Plan, release: &Release, disk: &Disk, report: &mut Report) {
        for volume in &release.volumes {
            if matches!(&volume.origin, Origin::Bind(bind) if disk.is_barred(&bind.path)) {
                report.add(refusal(
                    &format!("to read `{}`, which lies outside the project's folder", volume.name),
                    volume.span,
                ));
            }
        }
        let own = release.objects.iter().map(|object| {
            (if object.is(kinds::MUTABLE_MAP) { kinds::CONFIG_MAP.name } else { object.kind() }, object.name())
        });
        let mut check = Check { trust: self, own: own.collect(), report };
        for object in &release.objects {
            if is_harmless(object) {
                check.place(plan, object);
                check.object(object);
            } else {
                check.refuse(&format!("an object of the kind `{}`", object.kind()), &object.body, object);
            }
        }
    }
}

fn is_harmless(object: &Object) -> bool {
    let is_in = |kinds: &[Kind]| object.known_kind().is_some_and(|kind| kinds.contains(&kind));
    object.role == Role::Workload
        || object.owner == Owner::Https
        || is_in(&HARMLESS)
        || (is_in(&FOR_A_SERVICE) && matches!(object.owner, Owner::Service(_)))
}

impl Check<'_> {
    pub(super) fn refuse(&mut self, what: &str, node: &Node, object: &Object) {
        self.report.add(refusal(what, node.span.or(object.body.span)));
    }

    /// Something that the release does not make may be production's.
    pub(super) fn reference(&mut self, kind: Kind, name: &Node, object: &Object) {
        let trusted = match kind {
            kinds::SECRET => Trusted::Secret,
            kinds::CONFIG_MAP => Trusted::Config,
            kinds::SERVICE => Trusted::Service,
            kinds::SERVICE_ACCOUNT => Trusted::ServiceAccount,
            _ => Trusted::Volume,
        };
        if let Some(text) = name.as_str().filter(|text| !self.own.contains(&(kind.name, text))) {
            self.trust.require(
                trusted,
                text,
                &format!("a reference to the existing {}", kind.name),
                name.span.or(object.body.span),
                self.report,
            );
        }
    }

    /// It must not be able to take the place of an object of production.
    fn place(&mut self, plan: &Plan, object: &Object) {
        let span = object.body.span;
        if let Some(namespace) =
            object.namespace().filter(|namespace| plan.settings.namespace.as_deref() != Some(namespace))
        {
            self.report.add(refusal(&format!("an object in the other namespace `{namespace}`"), span));
        }
        let lacks_ref = plan
            .naming
            .slug(false)
            .is_some_and(|slug| !text!("{}-", object.name()).contains(text!("-{slug}-").as_str()));
        if object.is_singleton || lacks_ref {
            let name = match &object.owner {
                Owner::Service(name) | Owner::Volume(name) | Owner::Secret(name) | Owner::Config(name) => name,
                _ => object.base_name(),
            };
            self.trust.require(Trusted::Singleton, name, "an object that all refs share, for", span, self.report);
        }
    }

    fn object(&mut self, object: &Object) {
        let spec = object.spec();
        match object.known_kind() {
            Some(kinds::SECRET) if object.body.get("type").text() == "kubernetes.io/service-account-token" => {
                self.refuse("the token of a service account", object.body.get("type"), object);
            }
            Some(kinds::SERVICE) if !spec.get("externalIPs").is_blank() => {
                self.refuse("`externalIPs`", spec.get("externalIPs"), object)
            }
            Some(kinds::PERSISTENT_VOLUME_CLAIM) => self.claim(spec, object),
            Some(kinds::HORIZONTAL_POD_AUTOSCALER) => {
                let target = spec.get("scaleTargetRef");
                if !self.own.contains(&(target.get("kind").text(), target.get("name").text())) {
                    self.refuse("to scale a workload that is not the project's", target, object);
                }
            }
            Some(kinds::INGRESS | kinds::HTTP_ROUTE) => self.routes(spec, object),
            _ if object.role == Role::Workload => self.workload(object),
            _ => {}
        }
    }

    pub(super) fn claim(&mut self, spec: &Node, object: &Object) {
        for key in ["volumeName", "selector", "dataSource", "dataSourceRef"]
            .into_iter()
            .filter(|key| !spec.get(key).is_blank())
        {
            self.refuse(&format!("`{key}`, with which a PVC gets data that exists"), spec.get(key), object);
        }
    }

    /// A route must not open a Service of production, or use its certificate.
    fn routes(&mut self, node: &Node, route: &Object) {
        let backends = node
            .get("backendRefs")
            .items()
            .iter()
            .chain(node.get("backendRef").present())
            .chain(node.get("service").present());
        for backend in backends {
            self.reference(kinds::SERVICE, backend.get("name"), route);
            backend
                .get("namespace")
                .present()
                .into_iter()
                .for_each(|node| self.refuse("a route into another namespace", node, route));
        }
        if node.get("secretName").text() != text!("{}-tls", route.name()) {
            self.reference(kinds::SECRET, node.get("secretName"), route);
        }
        node.children().for_each(|child| self.routes(child, route));
    }
}
