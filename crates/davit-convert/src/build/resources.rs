//! CPU, memory and GPUs.

use davit_compose::{Key, Resources};
use davit_document::{Code, Diagnostic, Located, Map, Node, Report};
use davit_object::quantity;

use crate::plan::Service;

pub(super) fn build(service: &Service, report: &mut Report) -> Map {
    let (requests, limits) = (&service.compose.reservations, &service.compose.limits);
    let limits = Resources { cpus: limits.cpus.clone().or_else(|| quota(service)), memory: limits.memory.clone() };
    check_order(&requests.cpus, &limits.cpus, report);
    check_order(&requests.memory, &limits.memory, report);
    Map::new()
        .with_any("requests", amounts(requests))
        .with_any("limits", amounts(&limits).with_all(gpus(service, report)))
}

fn check_order<T: PartialOrd>(request: &Option<Located<T>>, limit: &Option<Located<T>>, report: &mut Report) {
    if let (Some(request), Some(limit)) = (request, limit)
        && request.value > limit.value
    {
        let error = Diagnostic::error(Code::ConflictingKeys, "the reservation is larger than the limit");
        report.add(error.at(request.span, "the reservation").also(limit.span, "the limit").help("raise the limit"));
    }
}

fn gpus(service: &Service, report: &mut Report) -> Map {
    let mut limits = Map::new();
    let reserved = service.deploy(Key::Resources).dig(&[Key::Reservations, Key::Devices]).items();
    let wants_gpu = |request: &&Node| {
        request.get(Key::Driver).text() == "nvidia"
            || request.get(Key::Capabilities).items().iter().any(|name| name.text() == "gpu")
    };
    for other in reserved.iter().filter(|request| !wants_gpu(request)) {
        report.add(service.not_carried(other, "a device other than a GPU", "it needs a device plugin in the cluster"));
    }
    for request in service.get(Key::Gpus).items().iter().chain(reserved.iter().filter(wants_gpu)) {
        let count = request.get(Key::Count).as_int().filter(|count| *count >= 0).unwrap_or_else(|| {
            report.add(service.approximated(
                request,
                "Kubernetes takes only a number of GPUs: `all` becomes one GPU, and an id becomes any free GPU",
            ));
            request.get(Key::DeviceIds).items().len().max(1) as i64
        });
        let resource = if request.get(Key::Driver).text() == "amd" { "amd.com/gpu" } else { "nvidia.com/gpu" };
        let earlier = limits.get(resource).and_then(Node::as_int).unwrap_or(0);
        limits.set(resource, Node::from(earlier.saturating_add(count)).at(request.span));
    }
    limits
}

fn amounts(resources: &Resources) -> Map {
    Map::new()
        .with("cpu", resources.cpus.as_ref().map(|cpus| Node::from(quantity::from_cores(cpus.value)).at(cpus.span)))
        .with(
            "memory",
            resources.memory.as_ref().map(|bytes| Node::from(quantity::from_bytes(bytes.value)).at(bytes.span)),
        )
}

fn quota(service: &Service) -> Option<Located<f64>> {
    let positive = |key: Key| service.get(key).as_int().filter(|number| *number > 0);
    let value = positive(Key::CpuQuota)? as f64 / positive(Key::CpuPeriod).unwrap_or(100_000) as f64;
    Some(Located { value, span: service.get(Key::CpuQuota).span })
}
