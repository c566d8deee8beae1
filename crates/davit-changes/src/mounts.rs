//! The containers of a set of objects, and the PersistentVolumeClaims that they mount.

use std::collections::HashMap;

use davit_document::{Map, Node, Span, limits, text};
use davit_object::kinds::PERSISTENT_VOLUME_CLAIM;
use davit_object::marks::CLAIM_ROOT;
use davit_object::names::image_program;
use davit_object::{Object, ObjectId, Role};
use davit_pods::ordinals;

use crate::sides::Sides;

pub(crate) struct Container<'a> {
    pub(crate) workload: &'a Object,
    pub(crate) fields: &'a Node,
    pub(crate) mounts: Vec<Mount<'a>>,
}

/// A claim, or a StatefulSet's row of claims, as one container mounts it.
pub(crate) struct Mount<'a> {
    pub(crate) workload: &'a Object,
    pub(crate) container: &'a Node,
    /// The pod's name for it.
    pub(crate) volume: &'a str,
    /// Of a row, the claim with the ordinal 0.
    pub(crate) claim: ObjectId,
    pub(crate) source: Source<'a>,
    pub(crate) path: &'a str,
    pub(crate) sub_path: &'a str,
    pub(crate) span: Span,
}

/// Where a claim comes from.
#[derive(Clone, Copy)]
pub(crate) enum Source<'a> {
    Template(&'a Node),
    Object(&'a Object),
    External,
}

impl<'a> Container<'a> {
    pub(crate) fn name(&self) -> &'a str {
        self.fields.get("name").text()
    }

    /// Without its registry and tag.
    pub(crate) fn image(&self) -> &'a str {
        image_program(self.fields.get("image").text())
    }

    /// Of any volume.
    pub(crate) fn has_mount_at(&self, path: &str) -> bool {
        self.fields.get("volumeMounts").items().iter().any(|mount| mount.get("mountPath").text() == path)
    }
}

impl Mount<'_> {
    pub(crate) fn is_per_replica(&self) -> bool {
        matches!(self.source, Source::Template(_))
    }

    fn prefix(&self) -> ObjectId {
        ObjectId { name: text!("{}-{}", self.volume, self.workload.name()), ..self.claim.clone() }
    }

    /// The claim that this replica mounts.
    pub(crate) fn claim_of(&self, ordinal: u32) -> ObjectId {
        match self.source {
            Source::Template(_) => ObjectId { name: text!("{}-{ordinal}", self.prefix().name), ..self.claim.clone() },
            _ => self.claim.clone(),
        }
    }

    /// One for each claim. A StatefulSet without replicas may well have had one.
    pub(crate) fn ordinals(&self) -> Vec<u32> {
        let range = ordinals::range(self.workload);
        if self.is_per_replica() {
            (range.start..range.end.max(range.start + 1)).take(limits::REPLICAS as usize).collect()
        } else {
            vec![0]
        }
    }

    /// Those whose claims exist, as far as is known.
    pub(crate) fn ordinals_with_data(&self, sides: &Sides) -> Vec<u32> {
        match (&sides.claims, sides.real_ordinals(&self.prefix())) {
            (_, Some(real)) if self.is_per_replica() => real.into_keys().collect(),
            (Some(real), _) if !real.contains_key(&self.claim) => Vec::new(),
            _ => self.ordinals(),
        }
    }

    /// The claim as Kubernetes or `kubectl apply` would make it.
    pub(crate) fn manifest(&self, ordinal: u32) -> Option<Object> {
        let mut body = match self.source {
            Source::External => return None,
            Source::Object(claim) => claim.body.clone(),
            Source::Template(template) => claim_of_template(self.workload, template, &self.claim_of(ordinal).name).body,
        };
        body.branch("metadata").set("namespace", self.claim.namespace.as_ref());
        Some(body.into())
    }
}

/// The claim of this name, as a StatefulSet makes it from one of its templates.
pub fn claim_of_template(workload: &Object, template: &Node, name: &str) -> Object {
    let selector = workload.spec().dig(&["selector", "matchLabels"]).clone().into_map();
    let labels = template.dig(&["metadata", "labels"]).clone().into_map().with_all(selector);
    let metadata = template.get("metadata").clone().into_map().with("name", name);
    let body = Map::of("apiVersion", PERSISTENT_VOLUME_CLAIM.api_version)
        .with("kind", PERSISTENT_VOLUME_CLAIM.name)
        .with("metadata", metadata.with("labels", labels))
        .with("spec", template.get("spec").clone());
    Node::from(body).into()
}

/// Each with its name.
pub(crate) fn claim_templates(workload: &Object) -> impl Iterator<Item = (&str, &Node)> {
    let templates = workload.spec().get("volumeClaimTemplates").items().iter();
    templates.map(|template| (template.dig(&["metadata", "name"]).text(), template))
}

pub(crate) fn containers<'a>(objects: impl Iterator<Item = &'a Object> + Clone, sides: &Sides) -> Vec<Container<'a>> {
    let claims = objects.clone().filter(|object| object.role == Role::Claim);
    let claims: HashMap<ObjectId, &Object> = claims.map(|claim| (sides.id(claim), claim)).collect();
    let mut containers = Vec::new();
    for workload in objects.filter(|object| object.role == Role::Workload) {
        let namespace = sides.id(workload).namespace;
        let id = |name: &str| ObjectId::new(PERSISTENT_VOLUME_CLAIM, namespace.as_deref(), name);
        let of_volumes = workload.pod_template().dig(&["spec", "volumes"]).items().iter().filter_map(|volume| {
            let claim = id(volume.dig(&["persistentVolumeClaim", "claimName"]).as_str()?);
            let source = claims.get(&claim).copied().map_or(Source::External, Source::Object);
            Some((volume.get("name").text(), (claim, source)))
        });
        let of_templates = claim_templates(workload)
            .map(|(name, template)| (name, (id(&text!("{name}-{}-0", workload.name())), Source::Template(template))));
        let volumes: HashMap<&str, (ObjectId, Source)> = of_volumes.chain(of_templates).collect();
        for container in workload.containers() {
            let mount = |fields: &'a Node| {
                let [volume, path, sub_path] = ["name", "mountPath", "subPath"].map(|key| fields.get(key).text());
                // davit's own containers mount the root of a claim, whatever its layout.
                let (claim, source) = volumes.get(volume).filter(|_| path != CLAIM_ROOT)?.clone();
                Some(Mount { workload, container, volume, claim, source, path, sub_path, span: fields.span })
            };
            let mounts = container.get("volumeMounts").items().iter().filter_map(mount).collect();
            containers.push(Container { workload, fields: container, mounts });
        }
    }
    containers
}
