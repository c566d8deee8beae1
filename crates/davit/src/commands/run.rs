//! What every command has: the disk, the messages so far, and the way to show them.

use std::path::PathBuf;
use std::process::ExitCode;

use davit_document::{Code, Diagnostic, Disk, Report, Severity};

use crate::args::MessageFormat;
use crate::terminal;

/// The report says why.
pub(crate) struct Failed;

/// A command chooses its own exit code. One that has failed exits with 1.
pub(crate) type Outcome<T = ExitCode> = Result<T, Failed>;

pub(crate) struct Run {
    pub(crate) disk: Disk,
    pub(crate) report: Report,
    pub(crate) format: MessageFormat,
    pub(crate) is_strict: bool,
    /// Whether standard error is kept free for a program's own, as far as possible.
    pub(crate) is_quiet: bool,
}

impl Run {
    pub(crate) fn new(folder: PathBuf, format: MessageFormat, is_strict: bool) -> Self {
        Run { disk: Disk::new(folder), report: Report::default(), format, is_strict, is_quiet: false }
    }

    /// Shows the messages that have come up since the last call.
    pub(crate) fn print_messages(&mut self) {
        terminal::print_messages(&mut self.report, self.format);
    }

    /// A line for a person to read, after the messages so far.
    pub(crate) fn say(&mut self, line: &str) {
        self.print_messages();
        if self.format == MessageFormat::Human {
            terminal::print_to_stderr(&self.masked(&format!("{line}\n")));
        }
    }

    pub(crate) fn fail(&mut self, error: Diagnostic) -> Failed {
        self.report.add(error);
        Failed
    }

    /// With `--strict`, warnings count too.
    pub(crate) fn stop_on_errors(&mut self) -> Outcome<()> {
        if self.is_strict && !self.report.has_errors() && self.report.count(Severity::Warning) > 0 {
            let error = Diagnostic::error(Code::Strict, "there are warnings, and `--strict` is on");
            self.report.add(error.help("fix them, or label a service `davit.allow: CODE` to accept one"));
        }
        if self.report.has_errors() { Err(Failed) } else { Ok(()) }
    }

    pub(crate) fn masked(&self, text: &str) -> String {
        self.report.sources.secrets.mask(text, "")
    }

    /// For a result that only describes the project.
    pub(crate) fn print_masked(&mut self, text: &str) -> Outcome {
        let text = self.masked(text);
        self.print([text.as_str()])
    }

    /// Prints a result, unless there are errors.
    pub(crate) fn print<'a>(&mut self, pieces: impl IntoIterator<Item = &'a str>) -> Outcome {
        self.stop_on_errors()?;
        terminal::print_result(pieces).map_err(|error| self.fail(*error))?;
        Ok(ExitCode::SUCCESS)
    }
}
