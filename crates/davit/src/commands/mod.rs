//! Each command, as a chain of the other crates' stages.

mod cluster;
mod preview;
mod shell;
mod write;

use std::process::ExitCode;

use davit_blocks::Library;
use davit_blocks::names::{NAME_LENGTH, legal_name, slug};
use davit_compose::Project;
use davit_convert::{Compat, ExplainFormat, RESERVED_VARIABLES};
use davit_document::{Diagnostic, Disk, Report, Severity};
use davit_output::{Application, Destination, Origin};
use davit_pods::Holder;

use crate::args::{self, Cli, Command, Convert, Explain, Load, Render};
use crate::terminal;

pub(crate) fn run(cli: Cli) -> ExitCode {
    let mut report = Report::default();
    let mut summary = None;
    match std::env::current_dir() {
        Ok(folder) => {
            let mut run = Run { disk: Disk::new(folder), strict: cli.strict, report: &mut report, summary: None };
            match cli.command {
                Command::Convert(convert) => run.convert(convert),
                Command::Render(render) => run.render(render),
                Command::Explain(explain) => run.explain(explain),
                Command::Config(load) => run.config(load),
                Command::Preview(preview) => run.preview(preview),
                Command::Install(install) => run.install(install),
                Command::Operator(operator) => run.operator(operator),
                Command::Snapshots(snapshots) => run.snapshots(snapshots),
                Command::Completions { shell } => run.print(&shell::completions(shell)),
                Command::Man => run.print(&shell::manual_page()),
                Command::Schema { file } => run.print(&shell::schema(file)),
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
    fn convert(&mut self, mut args: Convert) -> Option<()> {
        args.output.settle("convert", true);
        let (mut project, like_k8ify) = self.project(&args.conversion.load)?;
        let options = args.options(like_k8ify);
        let conversion = davit_convert::convert(&mut project, &options, &self.disk, self.report);
        let destination = Destination {
            application: Application {
                name: legal_name(&project.name, NAME_LENGTH),
                components: conversion.components,
            },
            slug: options.reference.as_deref().map(slug),
            k8ify_slug: davit_convert::k8ify_slug(options.reference.as_deref().unwrap_or_default()),
            origin: Origin::Project,
            like_k8ify: conversion.compat.map(|compat| compat == Compat::K8ify),
            helper_image: &conversion.helper_image,
            exposes_secrets: conversion.exposes_secrets,
            ..self.destination(&args.output)
        };
        // The process ends soon, and freeing a large tree node by node would only delay that.
        std::mem::forget(project);
        self.write(conversion.objects.leak(), &destination)
    }

    fn render(&mut self, mut args: Render) -> Option<()> {
        args.output.settle("render", false);
        let mut library = Library::new(&args.blocks.inputs(), &self.disk, self.report);
        for file in &args.files {
            let documents = davit_blocks::read_file(file, &self.disk, self.report);
            documents.into_iter().for_each(|document| library.add_file(document, self.report));
        }
        // Without one of its files, the rest would only give echoes.
        self.verdict()?;
        if !library.has_objects() {
            let warning = Diagnostic::warning("no-objects", "these files list no objects");
            self.report.add(warning.help("add `objects: [{render: KIND, use: BLOCK}]`"));
        }
        let mut objects = library.objects(args.namespace.as_deref(), self.report);
        self.report.in_parallel(&objects, davit_pods::ordinals::check);
        let is_foreign = |_, holder| holder == Holder::Secret && args.output.has_external_secrets();
        davit_pods::freeze(&mut objects, is_foreign, args.freeze.into(), self.report);
        let objects = objects.leak();
        std::mem::forget(library);
        if let Some(wanted) = &args.explain {
            let text = davit_blocks::provenance(objects, wanted, self.report)?;
            return self.print(&text);
        }
        self.write(objects, &self.destination(&args.output))
    }

    fn explain(&mut self, args: Explain) -> Option<()> {
        match args.reference {
            Some(args::Page::Labels) => return self.print(&davit_convert::labels_page()),
            Some(args::Page::Keys) => return self.print(&davit_convert::keys_page()),
            None => {}
        }
        let (mut project, like_k8ify) = self.project(&args.conversion.load)?;
        let options = args.conversion.options(like_k8ify);
        let text = if let Some(wanted) = &args.object {
            let conversion = davit_convert::convert(&mut project, &options, &self.disk, self.report);
            davit_blocks::provenance(&conversion.objects, wanted, self.report)?
        } else {
            let format = match args.format {
                args::ExplainFormat::Text => ExplainFormat::Text,
                args::ExplainFormat::Mermaid => ExplainFormat::Mermaid,
            };
            davit_convert::explain(&mut project, &options, format, &self.disk, self.report)
        };
        self.print(&text)
    }

    fn print(&mut self, result: &str) -> Option<()> {
        self.verdict()?;
        terminal::print_result([result], self.report);
        Some(())
    }

    fn config(&mut self, load: Load) -> Option<()> {
        let model = davit_compose::load(&load.options(load.asks_for_k8ify()), &self.disk, self.report)?;
        self.print(&model.to_json())
    }

    /// The project, and whether it is loaded as k8ify would.
    fn project(&mut self, load: &Load) -> Option<(Project, bool)> {
        let project = self.load(load, load.asks_for_k8ify())?;
        if load.compat.is_none() && davit_convert::asks_for_k8ify(&project) {
            // That may well mean other files.
            *self.report = Report::default();
            return Some((self.load(load, true)?, true));
        }
        Some((project, load.asks_for_k8ify()))
    }

    fn load(&mut self, load: &Load, like_k8ify: bool) -> Option<Project> {
        let options = davit_compose::Options { reserved: &RESERVED_VARIABLES, ..load.options(like_k8ify) };
        Some(davit_compose::load(&options, &self.disk, self.report)?.into_project(self.report))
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
