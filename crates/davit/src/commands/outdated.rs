//! `outdated`.

use std::process::ExitCode;

use davit_deploy::Application;
use davit_image::Lock;
use davit_image::outdated::{Comparison, Pinned, compare};
use davit_plan::state::History;
use davit_release::{LockFile, pinned_by_project, pinned_by_revision};
use serde_json::json;

use super::deploy::WOULD_CHANGE;
use super::images::progress;
use super::on_call::short_digest;
use super::{Outcome, Run};
use crate::args::deploy::Services;
use crate::args::on_call::Outdated;
use crate::console::Terminal;
use crate::terminal;

impl Run {
    pub(super) fn outdated(&mut self, args: &Outdated) -> Outcome {
        let (target, services) = (&args.rows.target, Services::named(&args.rows.named.services));
        let ((source, address), options) = (self.quietly().source_if_any(target, &services)?, target.image_options());
        let Some(source) = source else {
            let read = |application: &Application, _: &Terminal| {
                let history = application.revisions(true)?;
                history.latest().ok_or_else(|| History::none_recorded(&application.scope().identity))?;
                Ok(pinned_by_revision(&history.running()))
            };
            return self.in_cluster(address, read, |run, images| run.compare_images(images, args));
        };
        let (file, lock) = (
            LockFile { project: &source.project, options: &options },
            self.read_lock(&source.project, &target.conversion)?,
        );
        // With a lock file, it needs no cluster.
        if !lock.images.is_empty() {
            return self.compare_images(pinned_by_project(file, &lock, &Lock::default()), args);
        }
        let read = |application: &Application, _: &Terminal| {
            let running = Lock::from_node(&application.revisions(true)?.running().lock).unwrap_or_default();
            Ok(pinned_by_project(file, &lock, &running))
        };
        self.in_cluster(address, read, |run, images| run.compare_images(images, args))
    }

    fn compare_images(&mut self, mut images: Vec<Pinned>, args: &Outdated) -> Outcome {
        let (named, mirror) = (&args.rows.named.services, args.rows.target.image_options().mirror);
        images
            .retain(|image| named.is_empty() || named.iter().any(|name| image.services.iter().any(|own| own == name)));
        let (mut rows, mut errors) = (Vec::new(), Vec::new());
        for (image, outcome) in images.iter().zip(compare(&images, mirror.as_deref(), &progress(self.format))) {
            match outcome {
                Ok(found) => rows.push((image, found)),
                Err(error) => errors.push(error),
            }
        }
        let cells = |(image, found): &(&Pinned, Comparison)| {
            let state = match &image.digest {
                Some(old) if found.has_moved => {
                    format!("moved from {} to {}", short_digest(old), short_digest(&found.digest))
                }
                Some(_) => "up to date".into(),
                None => "not locked yet".into(),
            };
            [image.services.join(", "), image.name.to_string(), state, found.newer.join(", ")]
        };
        let fields = |(image, found): &(&Pinned, Comparison)| {
            json!({
                "services": image.services, "image": image.name, "lockedDigest": image.digest, "digest": found.digest,
                "moved": found.has_moved, "newerTags": found.newer,
            })
        };
        self.print_masked(&terminal::list(
            &rows,
            args.rows.format,
            ["SERVICES", "IMAGE", "TAG", "NEWER TAGS"],
            cells,
            fields,
        ))?;
        let has_moved = rows.iter().any(|(_, found)| found.has_moved);
        if has_moved {
            self.say("To run what the tags stand for now: `davit lock --update`, and then `davit up -d`");
        }
        self.report.diagnostics.extend(errors);
        self.stop_on_errors()?;
        Ok(if has_moved && args.exit_code { WOULD_CHANGE.into() } else { ExitCode::SUCCESS })
    }
}
