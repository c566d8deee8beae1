//! What davit has to tell the user.

use crate::{Code, FileId, Sources, Span, Text};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Severity {
    /// Says what davit did; never fails a run.
    Note,
    /// Something will not behave as it did under Compose.
    Warning,
    Error,
}

/// One message. Those that differ only in their places are printed as one, so keep particulars in the labels.
#[derive(Clone, Debug)]
#[must_use]
pub struct Diagnostic {
    pub severity: Severity,

    pub code: Code,
    /// The service that this is about, which may silence it.
    pub service: Option<Text>,
    pub(crate) message: String,
    pub(crate) labels: Vec<Label>,
    pub(crate) output: Vec<String>,
    pub(crate) help: Vec<String>,
    pub(crate) steps: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Label {
    pub(crate) span: Span,
    pub(crate) text: String,
    pub(crate) primary: bool,
}

impl Diagnostic {
    pub fn error(code: Code, message: impl Into<String>) -> Self {
        Self::new(Severity::Error, code, message.into())
    }

    pub fn warning(code: Code, message: impl Into<String>) -> Self {
        Self::new(Severity::Warning, code, message.into())
    }

    pub fn note(code: Code, message: impl Into<String>) -> Self {
        Self::new(Severity::Note, code, message.into())
    }

    fn new(severity: Severity, code: Code, message: String) -> Self {
        let [output, help, steps] = Default::default();
        Diagnostic { severity, code, service: None, message, labels: Vec::new(), output, help, steps }
    }

    pub fn with_severity(self, severity: Severity) -> Self {
        Diagnostic { severity, ..self }
    }

    /// Points at the cause.
    pub fn at(self, span: Span, text: impl Into<String>) -> Self {
        self.label(span, text.into(), true)
    }

    /// Points at another place that is involved.
    pub fn also(self, span: Span, text: impl Into<String>) -> Self {
        self.label(span, text.into(), false)
    }

    fn label(mut self, span: Span, text: String, primary: bool) -> Self {
        if span != Span::NOWHERE {
            self.labels.push(Label { span, text, primary });
        }
        self
    }

    /// What a container or the cluster has said.
    pub fn output(mut self, lines: impl IntoIterator<Item = String>) -> Self {
        self.output.extend(lines);
        self
    }

    pub fn help(self, text: impl Into<String>) -> Self {
        self.maybe_help(Some(text.into()))
    }

    pub fn maybe_help(mut self, text: Option<String>) -> Self {
        self.help.extend(text);
        self
    }

    /// Shell commands to run in order. They are printed bare, ready to paste.
    pub fn steps(mut self, commands: impl IntoIterator<Item = String>) -> Self {
        self.steps.extend(commands);
        self
    }

    pub fn about(mut self, service: &str) -> Self {
        self.service = Some(service.into());
        self
    }

    /// The files that it points into, that of the cause first.
    pub fn files(&self) -> impl Iterator<Item = FileId> {
        let of = |primary| self.labels.iter().filter(move |label| label.primary == primary);
        of(true).chain(of(false)).map(|label| label.span.file)
    }

    /// Without its places, for where there is no file to quote.
    pub fn to_line(&self) -> String {
        let join = |line: String, help| format!("{line}{} {help}", if line.ends_with('?') { "" } else { ";" });
        self.help.iter().fold(self.message.clone(), join)
    }

    pub fn points_into(&self, span: Span) -> bool {
        let inside = |label: &Label| label.span.file == span.file && span.range().contains(&label.span.range().start);
        self.labels.iter().any(inside)
    }
}

/// The messages of one run, and the files that they point into.
#[derive(Default)]
pub struct Report {
    pub sources: Sources,
    pub diagnostics: Vec<Diagnostic>,
    /// How many of them the user has seen.
    printed: usize,
}

impl Report {
    pub fn add(&mut self, diagnostic: Diagnostic) {
        self.diagnostics.push(diagnostic);
    }

    /// From now on, only later messages are turned into text.
    pub fn mark_printed(&mut self) {
        self.printed = self.diagnostics.len();
    }

    /// Of the messages that the user has not seen yet, takes back those that are not to be kept.
    pub fn retain_unprinted(&mut self, keep: impl Fn(&Diagnostic) -> bool) {
        let first = self.printed.min(self.diagnostics.len());
        self.diagnostics.extract_if(first.., |diagnostic| !keep(diagnostic)).for_each(drop);
    }

    /// All that a message says and quotes, but not in which lines.
    pub fn gist(&self, message: &Diagnostic) -> String {
        let first_line = |label: &Label| self.sources.written(label.span).lines().next().unwrap_or_default();
        let labels = message.labels.iter().map(|label| format!("\n{} {}", first_line(label), label.text));
        format!("{} {}{}", message.service.as_deref().unwrap_or_default(), message.message, String::from_iter(labels))
    }

    /// Counts the messages that the user `knows` as printed.
    pub fn pass_over(&mut self, knows: impl Fn(&Report, &Diagnostic) -> bool) -> usize {
        let unprinted = self.diagnostics.split_off(self.printed.min(self.diagnostics.len()));
        let (known, new): (Vec<_>, Vec<_>) = unprinted.into_iter().partition(|message| knows(self, message));
        let count = known.len();
        self.diagnostics.extend(known);
        self.mark_printed();
        self.diagnostics.extend(new);
        count
    }

    pub(crate) fn unprinted(&self) -> &[Diagnostic] {
        self.diagnostics.get(self.printed..).unwrap_or_default()
    }

    pub fn count(&self, severity: Severity) -> usize {
        self.diagnostics.iter().filter(|diagnostic| diagnostic.severity == severity).count()
    }

    pub fn has_errors(&self) -> bool {
        self.count(Severity::Error) > 0
    }
}

/// The candidate that `word` most likely is a slip for.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let allowed = (word.len() / 3).clamp(1, 3);
    candidates
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(word.len()) <= allowed)
        .map(|candidate| (strsim::osa_distance(&word, &candidate.to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= allowed)
        .min()
        .map(|(_, candidate)| candidate)
}

pub fn did_you_mean<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<String> {
    nearest(word, candidates).map(|candidate| format!("did you mean `{candidate}`?"))
}

/// The help for `key`, which is none of `keys`.
pub fn key_hint(key: &str, keys: &[&str]) -> String {
    did_you_mean(key, keys.iter().copied()).unwrap_or_else(|| format!("its keys are {}", quoted_list(keys)))
}

/// `` `a`, `b`, `c` ``
pub fn quoted_list(words: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    words.into_iter().map(|word| format!("`{word}`")).collect::<Vec<_>>().join(", ")
}
