//! What a namespace's LimitRanges and ResourceQuotas leave room for.

use std::collections::BTreeMap;

use davit_document::{Node, Text, text};
use davit_object::kinds::{LIMIT_RANGE, RESOURCE_QUOTA};
use davit_object::{Object, quantity};

/// Each with the least that one of davit's containers needs to get on, and how many of its smallest units make one.
const RESOURCES: [(&str, f64, f64); 2] = [("cpu", 0.2, 1000.0), ("memory", 67_108_864.0, 1.0)];

/// By the name that a ResourceQuota has for it, such as `limits.cpu`.
pub(crate) type Usage = BTreeMap<Text, f64>;

pub struct NamespaceLimits<'a> {
    /// The entries of all LimitRanges.
    ranges: Vec<&'a Node>,
    pub(crate) quotas: Vec<Quota<'a>>,
}

/// One line of a ResourceQuota.
pub(crate) struct Quota<'a> {
    pub(crate) object: &'a Object,
    pub(crate) resource: Text,
    pub(crate) hard: f64,
    pub(crate) used: f64,
}

pub(crate) fn amount(node: &Node) -> Option<f64> {
    node.as_int().map(|number| number as f64).or_else(|| quantity::parse(node.as_str()?))
}

pub(crate) fn amount_text(resource: &str, amount: f64) -> Text {
    match resource.rsplit('.').next() {
        Some("cpu") => quantity::from_cores(amount),
        Some("memory") => quantity::from_bytes(amount as i64),
        _ => text!("{amount}"),
    }
}

fn quota_lines(object: &Object) -> impl Iterator<Item = Quota<'_>> {
    object.status().get("hard").entries().filter_map(move |(name, hard)| {
        let resource = match name {
            "cpu" | "memory" => text!("requests.{name}"),
            _ => name.trim_start_matches("count/").into(),
        };
        Some(Quota { object, resource, hard: amount(hard)?, used: amount(object.status().dig(&["used", name]))? })
    })
}

impl<'a> NamespaceLimits<'a> {
    /// A quota that counts only some pods is left to the API server.
    pub fn of(objects: impl Iterator<Item = &'a Object> + Clone) -> Self {
        let counts_all =
            |quota: &&Object| ["scopes", "scopeSelector"].iter().all(|key| quota.spec().get(key).is_blank());
        let ranges = objects.clone().filter(|object| object.is(LIMIT_RANGE));
        NamespaceLimits {
            ranges: ranges.flat_map(|range| range.spec().get("limits").items()).collect(),
            quotas: objects
                .filter(|object| object.is(RESOURCE_QUOTA))
                .filter(counts_all)
                .flat_map(quota_lines)
                .collect(),
        }
    }

    fn bounds(&self, key: &str, resource: &str) -> impl Iterator<Item = f64> {
        self.ranges.iter().filter_map(move |range| amount(range.dig(&[key, resource])))
    }

    /// For pods that start later, when it is not known how much of a quota is used.
    pub(crate) fn at_any_time(mut self) -> Self {
        self.quotas.iter_mut().for_each(|quota| quota.used = quota.hard * 0.75);
        self
    }

    /// For the `spec` of one of davit's own pods.
    pub fn fit_pod(&self, spec: Option<&mut Node>) {
        let lists = spec
            .into_iter()
            .flat_map(Node::entries_mut)
            .filter(|(key, _)| matches!(*key, "containers" | "initContainers"));
        lists.flat_map(|(_, containers)| containers.items_mut()).for_each(|container| self.fit(container));
    }

    /// Brings the resources of one of davit's own containers within the rules. It leaves half of a quota's room to others.
    pub fn fit(&self, container: &mut Node) {
        for (resource, needed, units) in RESOURCES {
            let own = |kind: &str| amount(container.dig(&["resources", kind, resource]));
            let Some((request, limit)) = own("requests").zip(own("limits")) else { continue };
            let rooms = self.quotas.iter().filter(|quota| quota.resource == text!("limits.{resource}"));
            let rooms = rooms.map(|quota| quota.hard - quota.used).map(|room| (room / 2.0).max(room.min(needed)));
            let limit = rooms.chain(self.bounds("max", resource)).fold(limit, f64::min);
            let ratio = self.bounds("maxLimitRequestRatio", resource).fold(f64::INFINITY, f64::min);
            let request = self.bounds("max", resource).fold(request, f64::min).max(limit.min(needed) / ratio);
            let request = (self.bounds("min", resource).fold(request, f64::max) * units - 1e-6).ceil() / units;
            let limit = ((limit.min(request * ratio) * units + 1e-6).floor() / units).max(request);
            for (kind, amount) in [("requests", request), ("limits", limit)] {
                container.branch("resources").branch(kind).set(resource, amount_text(resource, amount));
            }
        }
    }

    /// What a pod with this `spec` counts for, with the defaults that it would get.
    pub(crate) fn usage(&self, spec: &Node) -> Usage {
        let mut usage = Usage::from([("pods".into(), 1.0)]);
        for (resource, ..) in RESOURCES {
            let own = |container: &Node, kind: &str| amount(container.dig(&["resources", kind, resource]));
            let usual = |key| self.bounds(key, resource).next();
            for kind in ["requests", "limits"] {
                let of = |container: &Node| {
                    let stated = own(container, kind).or(own(container, "limits"));
                    stated.or_else(|| usual(if kind == "limits" { "default" } else { "defaultRequest" })).unwrap_or(0.0)
                };
                let (sidecars, once): (Vec<_>, Vec<_>) =
                    spec.get("initContainers").items().iter().partition(|init| !init.get("restartPolicy").is_null());
                let lasting = spec.get("containers").items().iter().chain(sidecars).map(of).sum();
                usage.insert(text!("{kind}.{resource}"), once.into_iter().map(of).fold(lasting, f64::max));
            }
        }
        usage
    }
}

#[cfg(test)]
mod tests {
    use davit_document::{Map, parse_single};
    use davit_object::helper::Load;

    use super::*;

    #[test]
    fn a_helper_keeps_to_each_rule() {
        let range = |entry: &str| format!("{{apiVersion: v1, kind: LimitRange, spec: {{limits: [{entry}]}}}}");
        let quota = |used: &str| {
            format!(
                "{{apiVersion: v1, kind: ResourceQuota, status: {{hard: {{limits.cpu: '2'}}, used: {{limits.cpu: {used}}}}}}}"
            )
        };
        for (rule, right) in [
            (range("{}"), ["10m", "32Mi", "2", "512Mi"]),
            (range("{min: {memory: 1Gi, cpu: 50m}}"), ["50m", "1Gi", "2", "1Gi"]),
            (range("{max: {memory: 24Mi, cpu: 500m}}"), ["10m", "24Mi", "500m", "24Mi"]),
            (range("{maxLimitRequestRatio: {memory: '1', cpu: '3'}}"), ["67m", "64Mi", "201m", "64Mi"]),
            (quota("'1'"), ["10m", "32Mi", "500m", "512Mi"]),
            (quota("1900m"), ["10m", "32Mi", "100m", "512Mi"]),
        ] {
            let mut container = Node::from(Map::of("resources", Load::Copying.resources()));
            NamespaceLimits::of([&parse_single(&rule).unwrap().into()].into_iter()).fit(&mut container);
            let found = container.get("resources").children().flat_map(Node::children).map(Node::text);
            assert_eq!(Vec::from_iter(found), right, "{rule}");
        }
    }
}
