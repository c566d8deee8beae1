//! CPU, memory and GPUs.

use davit_blocks::quantity;
use davit_compose::Resources;
use davit_document::{Diagnostic, Located, Map, Node};

use super::Builder;
use crate::plan::Member;

impl Builder<'_> {
    pub(super) fn resources(&mut self, member: &Member) -> Map {
        let (requests, limits) = (&member.service.reservations, &member.service.limits);
        let limits = Resources { cpus: limits.cpus.clone().or_else(|| quota(member)), memory: limits.memory.clone() };
        self.check_order(&requests.cpus, &limits.cpus);
        self.check_order(&requests.memory, &limits.memory);
        let mut limited = amounts(&limits);
        self.gpus(member, &mut limited);
        Map::new().with_any("requests", amounts(requests)).with_any("limits", limited)
    }

    fn check_order<T: PartialOrd>(&mut self, request: &Option<Located<T>>, limit: &Option<Located<T>>) {
        if let (Some(request), Some(limit)) = (request, limit)
            && request.value > limit.value
        {
            let error = Diagnostic::error("conflicting-keys", "more is reserved than the limit allows");
            self.report
                .add(error.at(request.span, "the reservation").also(limit.span, "the limit").help("raise the limit"));
        }
    }

    fn gpus(&mut self, member: &Member, limits: &mut Map) {
        let reserved = member.deploy("resources").dig(&["reservations", "devices"]).items();
        let wants_gpu = |request: &&Node| {
            request.get("driver").text() == "nvidia"
                || request.get("capabilities").items().iter().any(|name| name.text() == "gpu")
        };
        for other in reserved.iter().filter(|request| !wants_gpu(request)) {
            self.report.add(member.not_carried(
                other,
                "a device other than a GPU",
                "it needs a device plugin in the cluster",
            ));
        }
        for request in member.get("gpus").items().iter().chain(reserved.iter().filter(wants_gpu)) {
            let count = request.get("count").as_int().filter(|count| *count >= 0).unwrap_or_else(|| {
                self.report.add(
                    member.approximated(request, "Kubernetes hands out GPUs by number: `all` is one, and an id is any"),
                );
                request.get("device_ids").items().len().max(1) as i64
            });
            let resource = if request.get("driver").text() == "amd" { "amd.com/gpu" } else { "nvidia.com/gpu" };
            let earlier = limits.get(resource).and_then(Node::as_int).unwrap_or(0);
            limits.set(resource, Node::from(earlier.saturating_add(count)).at(request.span));
        }
    }
}

fn amounts(resources: &Resources) -> Map {
    Map::new()
        .with("cpu", resources.cpus.as_ref().map(|cpus| Node::from(quantity::from_cores(cpus.value)).at(cpus.span)))
        .with(
            "memory",
            resources.memory.as_ref().map(|bytes| Node::from(quantity::from_bytes(bytes.value)).at(bytes.span)),
        )
}

fn quota(member: &Member) -> Option<Located<f64>> {
    let positive = |key: &str| member.get(key).as_int().filter(|number| *number > 0);
    let value = positive("cpu_quota")? as f64 / positive("cpu_period").unwrap_or(100_000) as f64;
    Some(Located { value, span: member.get("cpu_quota").span })
}
