//! Converts a project with the images that it is to run.

use std::collections::{BTreeMap, BTreeSet};

use davit_compose::Project;
use davit_convert::{Compat, Converters, Options};
use davit_document::{Code, Diagnostic, Disk, Report, Severity, Span, Text};
use davit_image::{Lock, Login};
use davit_object::Release;
use davit_object::release::{Origin, UnsetVariable};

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
    if image_options.shares_logins {
        options.logins = logins(project, &options, report);
    }
    let (unset, mut checks) = (unset_variables(project, report), Report::default());
    let converted = if matches!(purpose, Purpose::Import | Purpose::Names) {
        // What runs may have been converted with other flags, so that a fault here is none there.
        options.converters = Converters::Skip;
        report.retain_unprinted(|message| message.code == Code::ImageUnknown);
        let mut converted = davit_convert::convert(project, &options, disk, &mut checks);
        if purpose == Purpose::Names && checks.has_errors() {
            forget_files(&mut converted.release);
        }
        converted
    } else {
        let converted = davit_convert::convert(project, &options, disk, report);
        // Its warnings are about kubectl, but an object that is too large is so for anyone.
        davit_output::manifests(&converted.release.objects, &mut checks);
        report.diagnostics.extend(checks.diagnostics.into_iter().filter(|message| message.severity == Severity::Error));
        // What has no image yet is said in other words, or is not part of this run. Volumes are filled later.
        report.retain_unprinted(|message| !matches!(message.code, Code::ImageNotPushed | Code::VolumeNotFilled));
        report.retain_unprinted(|message| !purpose.shows_only_errors() || message.severity == Severity::Error);
        converted
    };
    let missing_images = images.missing.clone();
    (Release { lock: images.to_node(), unset, missing_images, ..converted.release }, converted.helper_image)
}

/// `restart` must not bring files to the cluster that `up` would refuse, as it does a link to `.git` with `--untrusted`.
fn forget_files(release: &mut Release) {
    release.objects.iter_mut().for_each(|object| object.is_from_files = false);
    for volume in &mut release.volumes {
        if let Origin::Bind(bind) = &mut volume.origin {
            bind.has_content = false;
        }
    }
}

/// For `convert`, which has no cluster to keep a salt in. With `--compat k8ify`, no name has a hash.
pub fn with_lock(options: Options, lock: Lock) -> Options {
    let of_lock = lock.salt.filter(|_| options.compat != Some(Compat::K8ify));
    Options { facts: lock.images, salt: options.salt.or(of_lock.map(String::from)), ..options }
}

/// By service, the logins for its image and for the helper image, which its pod may run too.
fn logins(project: &Project, options: &Options, report: &mut Report) -> BTreeMap<Text, Text> {
    let of_helper = Login::for_image(&crate::helper_image(Some(project), options.helper_image.as_deref()));
    let (mut logins, mut expiring) = (BTreeMap::new(), BTreeSet::new());
    for image in davit_image::wanted(project, &options.images) {
        let own = Login::for_image(&image.name);
        let all = Vec::from_iter(own.iter().chain(&of_helper));
        expiring.extend(all.iter().filter(|login| login.expires()).map(|login| login.host.clone()));
        let secret = (!all.is_empty()).then(|| davit_image::pull_secret(all));
        logins.extend(image.services.into_iter().filter_map(|service| Some((service, secret.clone()?))));
    }
    if logins.is_empty() {
        let message = "`--with-registry-auth` has found no login for any of the project's images";
        report.add(Diagnostic::warning(Code::NoLogin, message).help("log in with `docker login REGISTRY`"));
    }
    for host in expiring {
        let message = format!(
            "the login for `{host}` expires within hours; after that, a pod cannot start on a node that lacks its image"
        );
        let help = "give the nodes their own access to that registry, and leave out `--with-registry-auth`";
        report.add(Diagnostic::warning(Code::LoginExpires, message).help(help));
    }
    logins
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
