//! A Compose [`Project`] to Kubernetes objects.
//!
//! ```text
//! Project ─ Plan ┬ Member: a service with its labels, names and mounts
//!                ├ Pod:    the members that run together, and their kind
//!                ├ Volume: a claim and how it is shared
//!                └ Hosts:  every name that a service answered to
//! Plan ─ for each Pod: Draft (a module per subject) ─ Objects
//! ```
//!
//! This crate is a part of the `davit` binary; its items are public for davit's other crates.

mod build;
mod explain;
mod fates;
mod host_text;
mod labels;
mod naming;
mod objects;
mod options;
mod plan;

use davit_blocks::Object;
use davit_compose::Project;
use davit_document::{Disk, Report, Text};

pub use explain::{ExplainFormat, reference_page};
pub use options::{Binds, Options};

use crate::objects::Objects;
use crate::plan::Plan;

pub struct Conversion {
    pub objects: Vec<Object>,
    /// The suffix of the ref.
    pub slug: Option<Text>,
    pub helper_image: Text,
}

/// The objects of a project. They are of no use if the report has an error.
pub fn convert(project: &Project, options: &Options, disk: &Disk, report: &mut Report) -> Conversion {
    let (plan, objects) = run(project, options, disk, report);
    let slug = plan.naming.slug(false).cloned();
    Conversion { objects: objects.into_list(), slug, helper_image: plan.settings.helper_image }
}

/// What each service, volume and key becomes, and why.
pub fn explain(
    project: &Project,
    options: &Options,
    format: ExplainFormat,
    disk: &Disk,
    report: &mut Report,
) -> String {
    let (plan, objects) = run(project, options, disk, report);
    explain::write(&plan, &objects, format)
}

fn run<'a>(project: &'a Project, options: &Options, disk: &Disk, report: &mut Report) -> (Plan<'a>, Objects) {
    let plan = Plan::new(project, options, disk, report);
    fates::report_left_out(&plan, report);
    let objects = build::objects(&plan, disk, report);
    objects.check_against_base(&plan.naming, report);
    labels::silence(&plan, report);
    (plan, objects)
}
