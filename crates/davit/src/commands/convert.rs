//! `convert`, `render`, `explain` and `config`: the commands that only read and write files.

use davit_blocks::Library;
use davit_compose::Key;
use davit_convert::{Compat, ExplainFormat};
use davit_document::{Code, Diagnostic, Disk};
use davit_object::names::{NAME_LENGTH, legal_name, slug};
use davit_object::provenance;
use davit_output::{Application, Destination, Origin};
use davit_pods::Freezer;

use super::{Failed, Outcome, Run};
use crate::args::{self, Config, ConfigList, Convert, Explain, Render};

impl Run {
    pub(super) fn convert(&mut self, mut args: Convert) -> Outcome {
        args.output.settle("convert", true);
        args.positional.settle(&mut args.conversion.selection);
        let (mut project, like_k8ify) = self.project(&args.conversion, None, &[])?;
        let (is_needed, selection) = (!args.output.has_external_secrets(), &args.conversion.selection);
        let generated =
            self.give_values(&mut project, (selection, &args.programs), (&[], like_k8ify), |_, _| is_needed)?;
        let options = davit_convert::Options { generated, ..args.options(like_k8ify) };
        let options = davit_release::with_lock(options, self.read_lock(&project, &args.conversion)?);
        let conversion = davit_convert::convert(&mut project, &options, &self.disk, &mut self.report);
        let destination = Destination {
            application: Application {
                name: legal_name(&project.name, NAME_LENGTH),
                services: conversion.release.services,
            },
            slug: options.git_ref.as_deref().map(slug),
            k8ify_slug: davit_convert::k8ify_slug(options.git_ref.as_deref().unwrap_or_default()),
            origin: Origin::Project,
            like_k8ify: conversion.compat.map(|compat| compat == Compat::K8ify),
            helper_image: &conversion.helper_image,
            exposes_secrets: conversion.exposes_secrets,
            salt: options.salt.as_deref(),
            ..self.destination(&args.output)
        };
        if destination.folder.starts_with(&project.folder) && self.disk.is_barred(&destination.folder) {
            let message = "`--untrusted` refuses an output folder that is a link out of the project's folder";
            self.report.add(Diagnostic::error(Code::Untrusted, message));
        }
        // The previous output is the caller's.
        self.disk = Disk::new(self.disk.working_dir().into());
        drop(project);
        self.write(&conversion.release.objects, &destination)
    }

    pub(super) fn render(&mut self, mut args: Render) -> Outcome {
        args.output.settle("render", false);
        let mut library = Library::new(&args.blocks.inputs(), &self.disk, &mut self.report);
        for file in &args.files {
            let documents = davit_blocks::read_file(file, &self.disk, &mut self.report);
            documents.into_iter().for_each(|document| library.add_file(document, &mut self.report));
        }
        // Without one of its files, the rest would only give more errors with the same cause.
        self.stop_on_errors()?;
        if !library.has_objects() {
            let warning = Diagnostic::warning(Code::NoObjects, "these files list no objects");
            self.report.add(warning.help("add `objects: [{render: KIND, use: BLOCK}]`"));
        }
        let mut objects = library.objects(args.namespace.as_deref(), &mut self.report);
        objects.iter().for_each(|object| davit_pods::ordinals::check(object, &mut self.report));
        let (exposes_secrets, salt) =
            (davit_object::check_plain_secrets(&mut objects, true, |_| true, &mut self.report), args.blocks.salt());
        Freezer::new(&objects, args.freeze.into(), args.output.has_external_secrets(), salt)
            .freeze(&mut objects, &mut self.report);
        if let Some(wanted) = &args.explain {
            let text = provenance(&objects, wanted, &mut self.report).ok_or(Failed)?;
            return self.print_masked(&text);
        }
        self.write(&objects, &Destination { exposes_secrets, salt, ..self.destination(&args.output) })
    }

    pub(super) fn explain(&mut self, mut args: Explain) -> Outcome {
        args.positional.settle(&mut args.conversion.selection);
        match args.page {
            Some(args::Page::Labels) => return self.print([davit_convert::labels_page().as_str()]),
            Some(args::Page::Keys) => return self.print([davit_convert::keys_page().as_str()]),
            None => {}
        }
        let (mut project, like_k8ify) = self.project(&args.conversion, None, &[])?;
        let options =
            davit_release::with_lock(args.conversion.options(like_k8ify), self.read_lock(&project, &args.conversion)?);
        let text = if let Some(wanted) = &args.object {
            let conversion = davit_convert::convert(&mut project, &options, &self.disk, &mut self.report);
            provenance(&conversion.release.objects, wanted, &mut self.report).ok_or(Failed)?
        } else {
            let format = match args.format {
                args::ExplainFormat::Text => ExplainFormat::Text,
                args::ExplainFormat::Mermaid => ExplainFormat::Mermaid,
            };
            davit_convert::explain(&mut project, &options, format, &self.disk, &mut self.report)
        };
        self.print_masked(&text)
    }

    pub(super) fn config(&mut self, Config { environment, mut load, only, .. }: Config) -> Outcome {
        environment.settle(&mut load);
        load.confine(&[], &mut self.disk);
        let model = davit_compose::load(&load.options(load.asks_for_k8ify()), &self.disk, &mut self.report);
        let model = model.ok_or(Failed)?;
        let names = match only {
            ConfigList { quiet: true, .. } => Vec::new(),
            ConfigList { services: true, .. } => model.names(Key::Services),
            ConfigList { volumes: true, .. } => model.names(Key::Volumes),
            ConfigList { networks: true, .. } => model.names(Key::Networks),
            ConfigList { profiles: true, .. } => model.profiles(),
            ConfigList { images: true, .. } => model.images(),
            _ => return self.print([model.to_json().as_str()]),
        };
        self.print(names.iter().flat_map(|name| [name.as_str(), "\n"]))
    }
}
