//! Each command, as a chain of the other crates' stages.

use std::path::Path;
use std::process::ExitCode;

use davit_compose::{Model, Project};
use davit_convert::{Binds, ExplainFormat};
use davit_document::{Diagnostic, Disk, Report, Severity};
use davit_output::{Destination, Update};

use crate::args::{self, Cli, Command, Conversion, Convert, Explain, Load};
use crate::terminal;

pub(crate) fn run(cli: Cli) -> ExitCode {
    let mut report = Report::default();
    let mut summary = None;
    match std::env::current_dir() {
        Ok(folder) => {
            let mut run = Run { disk: Disk::new(folder), strict: cli.strict, report: &mut report, summary: None };
            match cli.command {
                Command::Convert(convert) => run.convert(convert),
                Command::Explain(explain) => run.explain(explain),
                Command::Config(load) => run.config(load),
            };
            summary = run.summary;
        }
        Err(error) => {
            report.add(Diagnostic::error("file-unreadable", format!("cannot find the working folder: {error}")));
        }
    }
    terminal::print_messages(&report, summary, cli.message_format);
    ExitCode::from(u8::from(report.has_errors()))
}

/// A stage that gives `None` has reported why.
struct Run<'a> {
    disk: Disk,
    strict: bool,
    report: &'a mut Report,
    /// The last line for a person to read.
    summary: Option<String>,
}

impl Run<'_> {
    fn convert(&mut self, args: Convert) -> Option<()> {
        let (project, options) = self.project(args.conversion)?;
        let conversion = davit_convert::convert(&project, &options, &self.disk, self.report);
        let manifests = davit_output::manifests(&conversion.objects, self.report);
        self.verdict()?;
        if args.output == Path::new("-") {
            terminal::print_result(davit_output::to_stream(&manifests), self.report);
        } else {
            let destination = Destination {
                folder: self.disk.absolute(&args.output),
                slug: conversion.slug,
                accept_changes: args.accept_changes,
                helper_image: &conversion.helper_image,
            };
            let update = Update::prepare(&manifests, &destination, &self.disk, self.report)?;
            self.verdict()?;
            update.commit(&self.disk, self.report)?;
            let (count, folder) = (conversion.objects.len(), self.disk.name(&destination.folder));
            self.summary = Some(format!("{count} manifests are in {folder}"));
        }
        // The process ends here, and freeing these node by node would only delay that.
        std::mem::forget((project, conversion.objects));
        Some(())
    }

    fn explain(&mut self, args: Explain) -> Option<()> {
        let text = if args.reference {
            davit_convert::reference_page()
        } else {
            let (project, options) = self.project(args.conversion)?;
            let format = match args.format {
                args::ExplainFormat::Text => ExplainFormat::Text,
                args::ExplainFormat::Mermaid => ExplainFormat::Mermaid,
            };
            davit_convert::explain(&project, &options, format, &self.disk, self.report)
        };
        self.verdict()?;
        terminal::print_result([text.as_str()], self.report);
        Some(())
    }

    fn config(&mut self, load: Load) -> Option<()> {
        let model = self.load(load)?;
        self.verdict()?;
        terminal::print_result([model.to_json().as_str()], self.report);
        Some(())
    }

    fn project(&mut self, args: Conversion) -> Option<(Project, davit_convert::Options)> {
        let options = davit_convert::Options {
            reference: args.git_ref.filter(|name| !name.is_empty()),
            namespace: args.namespace,
            images: args.images.into_iter().collect(),
            helper_image: args.helper_image,
            binds: args.binds.map(|binds| match binds {
                args::Binds::Ignore => Binds::Ignore,
                args::Binds::Carry => Binds::Carry,
            }),
            rewrite_hosts: args.keep_hosts.then_some(false),
            network_policies: args.network_policies.then_some(true),
        };
        Some((self.load(args.load)?.into_project(self.report), options))
    }

    fn load(&mut self, load: Load) -> Option<Model> {
        let variables = std::env::vars_os()
            .map(|(name, value)| (name.to_string_lossy().into_owned(), value.to_string_lossy().into_owned()));
        let options = davit_compose::Options {
            files: load.files,
            env_files: load.env_files,
            profiles: load.profiles,
            project_name: load.project_name,
            environment: load.environment.filter(|name| !name.is_empty()),
            variables: variables.collect(),
        };
        davit_compose::load(&options, &self.disk, self.report)
    }

    /// Whether a result may be given.
    fn verdict(&mut self) -> Option<()> {
        if self.strict && !self.report.has_errors() && self.report.count(Severity::Warning) > 0 {
            self.report.add(
                Diagnostic::error("strict", "there are warnings, and `--strict` is on")
                    .help("fix them, or label a service `davit.allow: CODE` to accept one"),
            );
        }
        (!self.report.has_errors()).then_some(())
    }
}
