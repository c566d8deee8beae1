//! Loads the project. With `x-davit.variables`, it does so again once their values are known.

use davit_compose::Project;
use davit_convert::{RESERVED_VARIABLES, Trusted, Variable};
use davit_document::{Code, Report, Text};
use davit_object::names::slug;
use davit_object::release::Generated;
use davit_release::{KnownValues, Variables};

use super::{Failed, Outcome, Run};
use crate::args::deploy::Target;
use crate::args::project::{Conversion, Programs, Selection};

/// The services whose profiles are active, and whether the project is loaded as k8ify would.
type Loading<'a> = (&'a [String], bool);

impl Run {
    /// The project, and whether it is loaded as k8ify would. The profiles of `services` are active.
    /// `target` is None for a command that chooses neither a cluster nor a registry.
    pub(super) fn project(
        &mut self,
        conversion: &Conversion,
        target: Option<&Target>,
        services: &[String],
    ) -> Outcome<(Project, bool)> {
        let (args, load, known) = (&conversion.selection, &conversion.selection.load, self.report.diagnostics.len());
        load.confine(&conversion.blocks.value_files, &mut self.disk);
        let mut like_k8ify = load.asks_for_k8ify();
        let mut project = self.load(args, (services, like_k8ify), Vec::new())?;
        if load.compat.is_none() && davit_convert::asks_for_k8ify(&project) {
            // That may well mean other files.
            self.report.diagnostics.truncate(known);
            (project, like_k8ify) = (self.load(args, (services, true), Vec::new())?, true);
        }
        self.declared = davit_convert::variables(&project, &mut Report::default());
        if !self.declared.is_empty() {
            self.report.diagnostics.truncate(known);
            project = self.load(args, (services, like_k8ify), self.placeholders())?;
        }
        davit_convert::variables(&project, &mut self.report);
        if let Some(trust) = load.trust() {
            let is_given = |kind| match kind {
                Trusted::Namespace => {
                    args.namespace.is_some()
                        || (target.is_none() && project.extensions.dig(&["x-davit", "namespace"]).is_null())
                }
                Trusted::Context => target.is_none_or(|target| target.access.context.is_some()),
                _ => target
                    .is_none_or(|target| target.registries.registry.as_ref().is_some_and(|prefix| !prefix.is_empty())),
            };
            trust.check_project(&project, is_given, &self.disk, &mut self.report);
            if self.has_said(Code::Untrusted) {
                return Err(Failed);
            }
        }
        Ok((project, like_k8ify))
    }

    /// For a command without a cluster. A value that is not `needed` keeps its placeholder.
    pub(super) fn give_values(
        &mut self,
        project: &mut Project,
        flags: (&Selection, &Programs),
        loading: Loading,
        is_needed: impl Fn(&Variable, &Project) -> bool,
    ) -> Outcome<Vec<Generated>> {
        let (all, trust) = (self.declared.clone(), flags.0.load.trust());
        let given = Variables { project, declared: &all, trust }.given(|own| is_needed(own, project), &mut self.report);
        let needed = Vec::from_iter(all.into_iter().filter(|own| is_needed(own, project)));
        self.load_with_values(project, &needed, &given, flags, loading).map(|()| given)
    }

    /// For a command that keeps the generated values in the cluster.
    pub(super) fn generate_values(
        &mut self,
        project: &mut Project,
        flags: (&Selection, &Programs),
        loading: Loading,
        known: &KnownValues,
    ) -> Outcome<Vec<Generated>> {
        let (all, trust) = (self.declared.clone(), flags.0.load.trust());
        let generated = Variables { project, declared: &all, trust }.generated(known, &mut self.report);
        self.load_with_values(project, &all, &generated, flags, loading).map(|()| generated)
    }

    fn load_with_values(
        &mut self,
        project: &mut Project,
        needed: &[Variable],
        generated: &[Generated],
        (args, programs): (&Selection, &Programs),
        loading: Loading,
    ) -> Outcome<()> {
        if needed.is_empty() {
            return Ok(());
        }
        if self.printed.is_none() && !self.report.has_errors() {
            let (variables, shell) =
                (Variables { project, declared: needed, trust: args.load.trust() }, args.load.options(false).variables);
            self.printed = Some(variables.of_commands(programs.consent(&args.load), &shell, &mut self.report));
        }
        if self.report.has_errors() {
            return Err(Failed);
        }
        self.report.retain_unprinted(|message| message.code == Code::VariableGenerated);
        let generated = generated.iter().map(|own| (own.name.clone(), own.value.clone()));
        let values = self.placeholders().into_iter().chain(generated).chain(self.printed.clone().unwrap_or_default());
        *project = self.load(args, loading, values.collect())?;
        Ok(())
    }

    fn placeholders(&self) -> Vec<(Text, Text)> {
        self.declared.iter().map(|variable| (variable.name.clone(), variable.placeholder())).collect()
    }

    fn load(
        &mut self,
        args: &Selection,
        (services, like_k8ify): Loading,
        supplied: Vec<(Text, Text)>,
    ) -> Outcome<Project> {
        let git_ref = args.git_ref().filter(|_| !like_k8ify);
        let fallbacks = Vec::from_iter(git_ref.map(|git_ref| ("REF", slug(&git_ref))));
        let options = davit_compose::Options {
            reserved: &RESERVED_VARIABLES,
            fallbacks,
            supplied,
            services: services.to_vec(),
            ..args.load.options(like_k8ify)
        };
        let model = davit_compose::load(&options, &self.disk, &mut self.report).ok_or(Failed)?;
        Ok(model.into_project(&mut self.report))
    }
}
