//! Where each service is among the objects.

use davit_compose::Condition;
use davit_object::names::is_data_key;
use davit_object::{ObjectId, release};

use crate::build::unhealthy_after;
use crate::plan::{Plan, Service};
use crate::ports::protocol_name;

/// `workloads` has that of each pod.
pub(crate) fn service(plan: &Plan, service: &Service, workloads: &[ObjectId]) -> release::Service {
    let port = |port: &davit_compose::Port| release::Port {
        target: port.target,
        published: port.published,
        protocol: protocol_name(port.protocol),
    };
    let dependency = |(other, edge): (&Service, &davit_compose::Dependency)| release::Dependency {
        service: other.name().into(),
        condition: match edge.condition {
            Condition::Started => release::Condition::Started,
            Condition::Healthy => release::Condition::Healthy,
            Condition::Completed => release::Condition::Completed,
        },
        is_required: edge.required,
    };
    let variables = service.compose.environment.iter().map(|variable| &variable.name.value);
    release::Service {
        name: service.name().into(),
        host_name: service.identity.name.clone(),
        workload: workloads[service.pod].clone(),
        container: plan.naming.container(&service.identity),
        is_parent: plan.parent(service.pod).id == service.id,
        ports: service.compose.ports.iter().map(port).collect(),
        dependencies: plan.dependencies(service).map(dependency).collect(),
        unhealthy_after: unhealthy_after(service),
        odd_variables: variables.filter(|name| !is_data_key(name)).cloned().collect(),
        span: service.identity.span,
    }
}
