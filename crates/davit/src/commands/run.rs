//! What every command has: the disk, the messages so far, and the way to show them.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::process::ExitCode;

use davit_convert::Variable;
use davit_document::{Code, Diagnostic, Disk, Report, Severity, Text};
use davit_object::names::short_hash;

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
    pub(crate) known: KnownMessages,
    /// Those of the project that was loaded last: the environment, and `.env`.
    pub(crate) variables: BTreeMap<Text, Text>,
    /// Those of its `x-davit.variables`.
    pub(crate) declared: Vec<Variable>,
    /// What their commands have printed. None until those have run.
    pub(crate) printed: Option<Vec<(Text, Text)>>,
}

/// Those that the last release has had too.
#[derive(Default)]
pub(crate) struct KnownMessages {
    pub(crate) hashes: HashSet<String>,
    passed_over: usize,
}

fn hash(report: &Report, message: &Diagnostic) -> Text {
    short_hash(report.gist(message))
}

impl Run {
    pub(crate) fn new(folder: PathBuf, format: MessageFormat, is_strict: bool) -> Self {
        Run {
            disk: Disk::new(folder),
            report: Report::default(),
            format,
            is_strict,
            is_quiet: false,
            known: KnownMessages::default(),
            variables: BTreeMap::new(),
            declared: Vec::new(),
            printed: None,
        }
    }

    /// Shows the messages that have come up since the last call.
    pub(crate) fn print_messages(&mut self) {
        // A program gets each of them, and so does whoever has to fix them.
        if self.format == MessageFormat::Human && !self.is_strict && !self.known.hashes.is_empty() {
            let is_known = |report: &Report, message: &Diagnostic| {
                message.severity != Severity::Error && self.known.hashes.contains(hash(report, message).as_str())
            };
            self.known.passed_over += self.report.pass_over(is_known);
        }
        terminal::print_messages(&mut self.report, self.format);
    }

    /// Shows the messages so far, and one line for all that were `known`. Returns the hashes of both.
    pub(crate) fn print_messages_of_release(&mut self) -> Vec<Text> {
        self.print_messages();
        match std::mem::take(&mut self.known).passed_over {
            0 => {}
            1 => self.say("1 message is the same as in the last release; `davit explain` shows it"),
            count => {
                self.say(&format!("{count} messages are the same as in the last release; `davit explain` shows them"))
            }
        }
        self.report.diagnostics.iter().map(|message| hash(&self.report, message)).collect()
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
