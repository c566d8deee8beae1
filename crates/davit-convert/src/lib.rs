//! A Compose [`Project`] to a [`Release`].
//!
//! ```text
//! Project ─ images ─ Plan ┬ Service: a Compose service with its image, labels, names and mounts
//!                         ├ Pod:     the services that run together, and their kind of workload
//!                         ├ Volume:  a PersistentVolumeClaim and how it is shared
//!                         └ Hosts:   every name that a service has under Compose
//! Plan ─ build: each pod, then each workload ─ check ─ freeze ─ Release
//! proxy: the routes that the file states for Traefik or nginx-proxy
//! auto:  what `--auto` decides from a trial of both steps
//! Style: the names and defaults, davit's or k8ify's
//! ```
//!
//! This crate is a part of the `davit` binary; its items are public for davit's other crates.

mod auto;
mod build;
mod explain;
mod host_text;
mod images;
mod json_schema;
mod key_support;
mod labels;
mod naming;
mod network_mode;
mod objects;
mod one_off;
mod options;
mod pages;
mod plan;
mod ports;
mod proxy;
mod release;
mod rollout;
mod silence;
mod start_first;
mod style;
mod untrusted;
mod value_from;
mod variables;
mod watch;

use std::ops::Range;

use davit_compose::{Key, Project};
use davit_document::{Code, Disk, Report, Text};
use davit_object::{Object, Owner, Release};
pub use explain::ExplainFormat;
pub use json_schema::json_schema;
pub use options::{Binds, Compat, Converters, HELPER_IMAGE, Home, Options, Waits, asks_for_k8ify, parse_size};
pub use pages::{keys_page, labels_page};
pub use proxy::may_have_routes;
pub use style::k8ify_slug;
pub use untrusted::{Trust, Trusted};
pub use value_from::RESERVED_VARIABLES;
pub use variables::{Variable, VariableSource, variables};

use crate::options::Settings;
use crate::plan::{Decisions, Plan};
use crate::proxy::Proxies;

pub struct Conversion {
    pub release: Release,
    /// What the command line or the project chose.
    pub compat: Option<Compat>,
    pub helper_image: Text,
    /// Whether a password is in an object that is not a Secret.
    pub exposes_secrets: bool,
}

/// The release is of no use if the report has an error.
pub fn convert(project: &mut Project, options: &Options, disk: &Disk, report: &mut Report) -> Conversion {
    from_plan(&plan(project, options, disk, report), disk, report).0
}

/// What each service, volume and key becomes, and why.
pub fn explain(
    project: &mut Project,
    options: &Options,
    format: ExplainFormat,
    disk: &Disk,
    report: &mut Report,
) -> String {
    let plan = plan(project, options, disk, report);
    let (conversion, positions) = from_plan(&plan, disk, report);
    let of_pods: Vec<_> = positions.into_iter().map(|range| &conversion.release.objects[range]).collect();
    explain::write(&plan, &of_pods, format)
}

/// Whether starting `service` may start `other` too: as its dependency, or in its pod.
pub fn goes_with(service: &davit_compose::Service, other: &davit_compose::Service, with_dependencies: bool) -> bool {
    (with_dependencies && service.dependencies.iter().any(|dependency| dependency.service.value == other.name.value))
        || joins(service, other)
        || joins(other, service)
}

/// Whether `service` asks to run in the pod of `other`, or may have to.
fn joins(service: &davit_compose::Service, other: &davit_compose::Service) -> bool {
    let name = other.name.value.as_str();
    let mut borrowed = service.keys.get(Key::VolumesFrom).items().iter();
    service.labels.iter().any(|label| label.name.value.ends_with(".partOf") && label.value.value == name)
        || service.keys.get(Key::NetworkMode).text().strip_prefix("service:") == Some(name)
        || borrowed.any(|item| item.text().split(':').next() == Some(name))
}

/// The names of the PersistentVolumeClaims that the project marks as `external`.
pub fn external_claims(project: &Project) -> Vec<Text> {
    let external = project.volumes.values().filter_map(|volume| volume.external.as_ref());
    external.map(|name| plan::existing_name(&name.value)).collect()
}

fn plan<'a>(project: &'a mut Project, options: &'a Options, disk: &Disk, report: &mut Report) -> Plan<'a> {
    let settings = Settings::new(project, options, report);
    options.scale(project);
    let style = style::choose(&settings);
    (style.prepare)(project, &settings, report);
    network_mode::resolve_containers(project, report);
    value_from::check_placement(project, report);
    key_support::report_left_out(project, report);
    let images = images::resolve(project, options, &style);
    images::add_healthchecks(project, &images);
    let proxies =
        if style.has_safe_defaults { Proxies::read(project, &images, disk, report) } else { Proxies::default() };
    let mut decisions = Decisions { proxies: proxies.into(), ..Decisions::default() };
    if settings.is_auto {
        let unseen = &mut Report::default();
        let trial = Plan::new(project, &images, options, settings.clone(), decisions, disk, unseen);
        decisions = auto::decide(&trial, &build::connections(&trial, disk));
        decisions.expose_ports(project);
    }
    let plan = Plan::new(project, &images, options, settings, decisions, disk, report);
    plan.decisions.report(&plan, report);
    plan
}

/// Also gives the positions of the objects that each pod was the first to need.
fn from_plan(plan: &Plan, disk: &Disk, report: &mut Report) -> (Conversion, Vec<Range<usize>>) {
    let build::Built { objects, workloads, positions, connections, freezer, backup, copied } =
        build::all(plan, disk, report);
    objects.check_against_base(&plan.naming, report);
    objects.check_unwritten_files(plan.project, report);
    let mut objects = objects.into_list();
    (plan.style.finish)(&mut objects);
    objects.iter().for_each(|object| davit_pods::ordinals::check(object, report));
    // `convert --compat k8ify` writes nothing that k8ify would not.
    let annotates = plan.settings.compat != Some(Compat::K8ify) || plan.options.is_for_cluster;
    // The user has written each field of a block, and chosen its kind.
    let has_failed = report.has_errors();
    let is_allowed = |object: &Object| match &object.owner {
        _ if !plan.style.has_safe_defaults || has_failed => true,
        Owner::Service(name) => plan.service(name).is_some_and(|service| plan.allows(service, Code::SecretInManifest)),
        _ => true,
    };
    let exposes_secrets = davit_object::check_plain_secrets(&mut objects, annotates, is_allowed, report);
    freezer.freeze(&mut objects, report);
    disk.name_outside(&plan.project.folder, report);
    silence::silence(plan, report);
    let service =
        |service: &plan::Service| release::service(plan, service, &workloads[service.pod], &connections[service.pod]);
    let services = plan.services.iter().map(service).collect();
    let Settings { compat, helper_image, .. } = &plan.settings;
    let inactive = plan.project.inactive.iter().map(|service| service.name.value.clone()).collect();
    let (volumes, generated) = (release::volumes(plan), plan.options.generated.clone());
    let release = Release { objects, services, volumes, backup, copied, generated, inactive, ..Release::default() };
    if let Some(trust) = &plan.options.trust {
        trust.check_release(plan, &release, disk, report);
    }
    (Conversion { release, compat: *compat, helper_image: helper_image.clone(), exposes_secrets }, positions)
}

/// Has the next [`Disk::name_outside`] name what these services' builds read.
pub fn note_builds(project: &Project, is_built: impl Fn(&str) -> bool, disk: &Disk) {
    for service in project.services.iter().filter(|service| is_built(&service.name.value)) {
        untrusted::read_by_build(project, service.keys.get(Key::Build))
            .iter()
            .for_each(|(path, span)| disk.note_read(path, *span));
    }
}
