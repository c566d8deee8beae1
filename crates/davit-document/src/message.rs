//! Diagnostics as text for people, and as JSON for programs.

use std::collections::BTreeMap;

use annotate_snippets::{Annotation, AnnotationKind, Group, Level, Renderer, Snippet};
use foldhash::{HashMap, HashSet};
use serde_json::json;

use crate::diagnostic::Label;
use crate::source::Position;
use crate::{Diagnostic, FileId, Report, Severity, Sources};

/// Places shown under one warning or note. An error shows ten times as many.
const PLACES_SHOWN: usize = 20;
/// A longer line is not quoted, since that takes time for each place in it.
const QUOTED_BYTES: usize = 2000;

impl Report {
    /// The messages that are still to be printed, with ANSI colours and the gravest last, where a terminal leaves it in view.
    pub fn to_human(&self) -> String {
        let mut grouped = group_repeats(&self.masked());
        grouped.sort_by_key(|diagnostic| diagnostic.severity);
        grouped.iter().map(|diagnostic| render(diagnostic, &self.sources)).collect()
    }

    /// The messages that are still to be printed, without any value that is known to be secret.
    fn masked(&self) -> Vec<Diagnostic> {
        let (mut masked, secrets) = (self.unprinted().to_vec(), &self.sources.secrets);
        for Diagnostic { message, labels, output, help, steps, .. } in &mut masked {
            let written = labels.first().map_or("", |label| self.sources.written(label.span));
            let texts =
                [message].into_iter().chain(labels.iter_mut().map(|label| &mut label.text)).chain(output).chain(help);
            texts.for_each(|text| *text = secrets.mask(text, written));
            steps.iter_mut().for_each(|text| *text = secrets.mask(text, ""));
        }
        masked
    }

    /// One JSON object a line.
    pub fn to_json_lines(&self) -> String {
        let line = |diagnostic: &Diagnostic| {
            let mut labels: Vec<&Label> = diagnostic.labels.iter().collect();
            labels.sort_by_key(|label| !label.primary);
            let places: Vec<_> = labels
                .into_iter()
                .filter_map(|label| {
                    let Position { file, line, column, .. } = self.sources.position(label.span)?;
                    Some(json!({"file": file, "line": line, "column": column, "label": label.text}))
                })
                .collect();
            let mut message = json!({
                "severity": format!("{:?}", diagnostic.severity).to_lowercase(),
                "code": diagnostic.code.name(),
                "message": diagnostic.message,
                "service": diagnostic.service.as_deref(),
                "places": places,
                "help": diagnostic.help,
                "steps": diagnostic.steps,
            });
            if !diagnostic.output.is_empty() {
                message["output"] = json!(diagnostic.output);
            }
            format!("{message}\n")
        };
        self.masked().iter().map(line).collect()
    }
}

fn group_repeats(diagnostics: &[Diagnostic]) -> Vec<Diagnostic> {
    let mut grouped: Vec<Diagnostic> = Vec::new();
    let mut positions = HashMap::default();
    let mut seen = HashSet::default();
    for diagnostic in diagnostics {
        let Diagnostic { severity, code, message, output, help, steps, .. } = diagnostic;
        let position = *positions.entry((severity, code, message, output, help, steps)).or_insert_with(|| {
            grouped.push(Diagnostic { labels: Vec::new(), ..diagnostic.clone() });
            grouped.len() - 1
        });
        grouped[position]
            .labels
            .extend(diagnostic.labels.iter().filter(|&label| seen.insert((position, label))).cloned());
    }
    grouped
}

fn render(diagnostic: &Diagnostic, sources: &Sources) -> String {
    let (level, limit) = match diagnostic.severity {
        Severity::Error => (Level::ERROR, 10 * PLACES_SHOWN),
        Severity::Warning => (Level::WARNING, PLACES_SHOWN),
        Severity::Note => (Level::NOTE, PLACES_SHOWN),
    };
    let mut by_file: BTreeMap<FileId, Vec<(Position, &Label)>> = BTreeMap::new();
    let mut unquoted = String::new();
    for label in diagnostic.labels.iter().take(limit) {
        match sources.position(label.span) {
            Some(Position { file, line, column, line_bytes, .. }) if line_bytes > QUOTED_BYTES => {
                unquoted += format!(" --> {file}:{line}:{column} {}", label.text).trim_end();
                unquoted.push('\n');
            }
            position => by_file.entry(label.span.file).or_default().extend(position.map(|at| (at, label))),
        }
    }
    let title = level.primary_title(&diagnostic.message).id(diagnostic.code.name());
    let snippets = by_file.iter().filter_map(|(file, labels)| snippet(sources, *file, labels));
    let mut text = Renderer::styled().render(&[Group::with_title(title).elements(snippets)]);
    text.extend(["\n", &unquoted]);
    if let Some(more) = diagnostic.labels.len().checked_sub(limit).filter(|more| *more > 0) {
        text += &format!("… and {more} more; `--message-format json` lists them all\n");
    }
    for line in &diagnostic.output {
        text += &format!("  > {line}\n");
    }
    for help in &diagnostic.help {
        text += &format!("help: {}\n", help.replace('\n', "\n      "));
    }
    for step in &diagnostic.steps {
        text += &format!("    {step}\n");
    }
    text + "\n"
}

fn snippet<'a>(
    sources: &'a Sources,
    file: FileId,
    labels: &[(Position<'a>, &'a Label)],
) -> Option<Snippet<'a, Annotation<'a>>> {
    let lines: HashSet<usize> = labels.iter().map(|(position, _)| position.line).collect();
    let (first, last) = (*lines.iter().min()?, *lines.iter().max()?);
    let mut text = String::new();
    let mut starts = HashMap::default();
    for line in first..=last {
        if lines.contains(&line) {
            starts.insert(line, text.len());
            text += &sources.masked_line(file, line, false);
        } else if lines.contains(&(line - 1)) && lines.contains(&(line + 1)) {
            // The renderer prints a lone line between two labels, and nobody vouches for that one.
            text += &sources.masked_line(file, line, true);
        }
        text.push('\n');
    }
    let annotations: Vec<_> = labels
        .iter()
        .map(|(position, label)| {
            let start = starts[&position.line];
            let offset = |skip: usize| text[start..].char_indices().nth(skip).map_or(text.len(), |(at, _)| start + at);
            let range = offset(position.column - 1)..offset(position.column - 1 + position.characters);
            let kind = if label.primary { AnnotationKind::Primary } else { AnnotationKind::Context };
            kind.span(range).label(Some(label.text.as_str()).filter(|text| !text.is_empty()))
        })
        .collect();
    Some(Snippet::source(text).path(labels.first()?.0.file).line_start(first).annotations(annotations))
}
