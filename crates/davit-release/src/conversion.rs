//! Converts a project with the images that it is to run.

use davit_compose::Project;
use davit_convert::{Converters, Options};
use davit_document::{Code, Disk, Report, Severity, Span, Text};
use davit_image::Lock;
use davit_object::Release;
use davit_object::release::UnsetVariable;

use crate::{ImageOptions, Purpose};

/// Also gives the helper image. `report` keeps only the messages that matter for the `purpose`.
pub fn convert(
    project: &mut Project,
    mut options: Options,
    (images, image_options): (&Lock, &ImageOptions),
    purpose: Purpose,
    disk: &Disk,
    report: &mut Report,
) -> (Release, Text) {
    options.facts = images.images.clone();
    options.built = images.built.keys().cloned().collect();
    options.images.extend(images.built.iter().map(|(service, image)| (service.to_string(), image.to_string())));
    for image in davit_image::wanted(project, &options.images).into_iter().filter(|_| image_options.shares_logins) {
        if let Some(login) = davit_image::pull_secret(&image.name) {
            options.logins.extend(image.services.into_iter().map(|service| (service, login.clone())));
        }
    }
    let (unset, mut checks) = (unset_variables(project, report), Report::default());
    let converted = if matches!(purpose, Purpose::Import | Purpose::Names) {
        // What runs may have been converted with other flags, so that a fault here is none there.
        options.converters = Converters::Skip;
        report.retain_unprinted(|message| message.code == Code::ImageUnknown);
        davit_convert::convert(project, &options, disk, &mut checks)
    } else {
        let converted = davit_convert::convert(project, &options, disk, report);
        // Its warnings are about kubectl, but an object that is too large is so for anyone.
        davit_output::manifests(&converted.release.objects, &mut checks);
        report.diagnostics.extend(checks.diagnostics.into_iter().filter(|message| message.severity == Severity::Error));
        // What has no image yet is said in other words, or is not part of this run. Volumes are filled later.
        report.retain_unprinted(|message| !matches!(message.code, Code::ImageNotPushed | Code::VolumeNotFilled));
        report.retain_unprinted(|message| purpose != Purpose::OneOff || message.severity == Severity::Error);
        converted
    };
    (Release { lock: images.to_node(), unset, ..converted.release }, converted.helper_image)
}

fn unset_variables(project: &Project, report: &Report) -> Vec<UnsetVariable> {
    let with_key = |span: Span| {
        let before = report.sources.text(span.file).get(..span.range().start).unwrap_or_default();
        Span::new(span.file, before.rfind('\n').map_or(0, |end| end + 1)..span.range().end)
    };
    let in_values = project.unset.iter().map(|unset| UnsetVariable {
        label: unset.label.clone(),
        span: unset.span,
        with_key: with_key(unset.used_at),
        left_out: None,
    });
    let passed_on = project.services.iter().flat_map(|service| {
        service.environment.iter().filter(|variable| variable.value.is_none()).map(|variable| UnsetVariable {
            label: format!("`{}` is not set", variable.name.value),
            span: variable.name.span,
            with_key: variable.name.span,
            left_out: Some((service.name.value.clone(), variable.name.value.clone())),
        })
    });
    in_values.chain(passed_on).collect()
}
