//! A release as a revision stores it: JSON, compressed with gzip. Later versions of davit must read each format.

use std::io::{self, Write};
use std::time::Duration;

use davit_document::{Map, Node, Span, Text};
use davit_object::release::{Condition, Dependency, Service};
use davit_object::{Object, ObjectId, Release};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;

pub(super) const VERSION: &str = "1";
/// Bounds the memory that a damaged revision can take.
const UNPACKED_BYTES: u64 = 1 << 29;
const CONDITIONS: [(Condition, &str); 3] = [
    (Condition::Started, "service_started"),
    (Condition::Healthy, "service_healthy"),
    (Condition::Completed, "service_completed_successfully"),
];

/// Equal releases give equal text, whatever the order of their objects.
pub(crate) fn to_json(release: &Release) -> String {
    let mut objects = Vec::from_iter(&release.objects);
    objects.sort_by_cached_key(|object| object.id());
    let objects = Vec::from_iter(objects.into_iter().map(|object| object.body.to_json())).join(",");
    let mut services = Vec::from_iter(&release.services);
    services.sort_by_key(|service| &service.name);
    let services = Node::list(services.into_iter().map(write_service)).to_json();
    let lock = release.lock.to_json();
    let inactive = Node::list(&release.inactive).to_json();
    format!(r#"{{"services":{services},"inactive":{inactive},"lock":{lock},"objects":[{objects}]}}"#)
}

pub(crate) fn compress(json: &str) -> io::Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(json.as_bytes())?;
    encoder.finish()
}

pub(crate) fn read(compressed: &[u8]) -> Option<Release> {
    let json = io::read_to_string(io::Read::take(GzDecoder::new(compressed), UNPACKED_BYTES)).ok()?;
    let mut stored: Node = serde_json::from_str(&json).ok()?;
    Some(Release {
        lock: stored.remove("lock").unwrap_or_default(),
        services: stored.get("services").items().iter().map(read_service).collect::<Option<_>>()?,
        inactive: stored.get("inactive").items().iter().map(|name| name.text().into()).collect(),
        objects: stored
            .get_mut("objects")?
            .items_mut()
            .iter_mut()
            .map(|body| Object::from(std::mem::take(body)))
            .collect(),
        ..Release::default()
    })
}

fn write_service(service: &Service) -> Map {
    let dependency = |dependency: &Dependency| {
        let condition = CONDITIONS.iter().find(|(known, _)| *known == dependency.condition).map(|(_, name)| *name);
        Map::of("service", &dependency.service)
            .with("condition", condition)
            .with("required", dependency.is_required)
            .with_any("restart", dependency.restarts)
    };
    let ObjectId { group, kind, name, .. } = &service.workload;
    Map::of("name", &service.name)
        .with("hostName", &service.host_name)
        .with("workload", Map::of("group", group).with("kind", kind).with("name", name))
        .with("container", &service.container)
        .with("parent", service.is_parent)
        .with("dependsOn", Node::list(service.dependencies.iter().map(dependency)))
        .with("unhealthyAfterSeconds", service.unhealthy_after.map(|time| time.as_secs() as i64))
}

fn read_service(fields: &Node) -> Option<Service> {
    let text = |path: &[&str]| fields.dig(path).as_str().map(Text::from);
    let dependency = |fields: &Node| {
        let (condition, _) = CONDITIONS.into_iter().find(|(_, name)| *name == fields.get("condition").text())?;
        Some(Dependency {
            service: fields.get("service").text().into(),
            condition,
            is_required: fields.get("required").is_true(),
            restarts: fields.get("restart").is_true(),
        })
    };
    let [group, kind, name] = ["group", "kind", "name"].map(|key| text(&["workload", key]));
    Some(Service {
        name: text(&["name"])?,
        host_name: text(&["hostName"])?,
        workload: ObjectId { namespace: None, group: group?, kind: kind?, name: name? },
        container: text(&["container"])?,
        is_parent: fields.get("parent").is_true(),
        ports: Vec::new(),
        connects_to: Vec::new(),
        dependencies: fields.get("dependsOn").items().iter().map(dependency).collect::<Option<_>>()?,
        unhealthy_after: fields
            .get("unhealthyAfterSeconds")
            .as_int()
            .map(|seconds| Duration::from_secs(seconds.unsigned_abs())),
        odd_variables: Vec::new(),
        source_code: Vec::new(),
        network_of: None,
        watch: Vec::new(),
        span: Span::NOWHERE,
    })
}
