//! Each command, as a chain of the other crates' stages.

use std::process::ExitCode;

use davit_compose::Model;
use davit_document::{Diagnostic, Disk, Report, Severity};

use crate::args::{Cli, Command, Load};
use crate::terminal;

pub(crate) fn run(cli: Cli) -> ExitCode {
    let mut report = Report::default();
    match std::env::current_dir() {
        Ok(folder) => {
            let mut run = Run { disk: Disk::new(folder), strict: cli.strict, report: &mut report };
            match cli.command {
                Command::Config(load) => run.config(load),
            };
        }
        Err(error) => {
            report.add(Diagnostic::error("file-unreadable", format!("cannot find the working folder: {error}")));
        }
    }
    terminal::print_messages(&report, cli.message_format);
    ExitCode::from(u8::from(report.has_errors()))
}

/// A stage that gives `None` has reported why.
struct Run<'a> {
    disk: Disk,
    strict: bool,
    report: &'a mut Report,
}

impl Run<'_> {
    fn config(&mut self, load: Load) -> Option<()> {
        let model = self.load(load)?;
        self.verdict()?;
        terminal::print_result(&model.to_json(), self.report);
        Some(())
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
