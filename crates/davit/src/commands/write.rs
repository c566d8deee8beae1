//! Objects to standard output or a folder.

use std::path::PathBuf;
use std::process::ExitCode;

use davit_document::{Code, Diagnostic, Text};
use davit_object::Object;
use davit_object::names::{NAME_LENGTH, legal_name};
use davit_output::{Application, Destination, Format, Origin, Secrets, Update};

use super::{Failed, Outcome, Run};
use crate::args::output::{self as args, Output};
use crate::terminal;

fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

impl Run {
    /// For objects that come from no project. Its folder is empty for standard output.
    pub(super) fn destination(&self, output: &Output) -> Destination<'static> {
        let folder = output.folder.as_ref().map_or_else(PathBuf::new, |folder| self.disk.absolute(folder));
        let name = legal_name(&folder.file_name().unwrap_or_default().to_string_lossy(), NAME_LENGTH);
        Destination {
            folder,
            format: match output.format {
                args::Format::Yaml => Format::Yaml,
                args::Format::Json => Format::Json,
                args::Format::Helm => Format::Helm,
                args::Format::Kustomize => Format::Kustomize,
            },
            secrets: match output.secrets {
                args::Secrets::Include => Secrets::Include,
                args::Secrets::Omit => Secrets::Omit,
                args::Secrets::Only => Secrets::Only,
            },
            application: Application { name, services: Vec::new() },
            is_check: output.check,
            exposes_secrets: false,
            salt: None,
            slug: None,
            k8ify_slug: Text::default(),
            origin: Origin::Blocks,
            like_k8ify: None,
            accept_changes: output.accept_changes,
            helper_image: davit_convert::HELPER_IMAGE,
        }
    }

    pub(super) fn write(&mut self, objects: &[Object], destination: &Destination) -> Outcome {
        let manifests = &davit_output::manifests(objects, &mut self.report);
        self.stop_on_errors()?;
        if destination.folder.as_os_str().is_empty() {
            let selected = destination.secrets.select(manifests, &mut self.report);
            return match destination.format {
                Format::Json => self.print([davit_output::to_json_list(&selected).as_str()]),
                _ => self.print(davit_output::to_stream(&selected)),
            };
        }
        let (update, folder) = (
            Update::prepare(manifests, destination, &self.disk, &mut self.report).ok_or(Failed)?,
            self.disk.name(&destination.folder),
        );
        let changes = match update.counts() {
            _ if destination.is_check => return self.check(&update, &folder),
            (0, 0) => "nothing changed".into(),
            (written, 0) => format!("{} written", count(written, "file")),
            (written, removed) => format!("{} written, {removed} removed", count(written, "file")),
        };
        let summary = format!("{} in {folder}: {changes}", count(update.objects, "object"));
        self.stop_on_errors()?;
        update.commit(&self.disk, &mut self.report).ok_or(Failed)?;
        self.say(&summary);
        Ok(ExitCode::SUCCESS)
    }

    fn check(&mut self, update: &Update, folder: &str) -> Outcome {
        let diff = update.diff(&self.disk, &self.report.sources.secrets);
        if !diff.is_empty() {
            terminal::print_result([diff.as_str()]).map_err(|error| self.fail(*error))?;
            let error = Diagnostic::error(Code::OutputStale, format!("`{folder}` is out of date"));
            self.report.add(error.help("run the same command without `--check`"));
        }
        self.stop_on_errors()?;
        self.say(&format!("{folder} is up to date"));
        Ok(ExitCode::SUCCESS)
    }
}
