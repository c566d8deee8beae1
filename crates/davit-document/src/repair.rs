//! YAML that Compose takes and the parser does not. Each repair keeps every byte's offset, so places stay right.

use std::borrow::Cow;
use std::ops::Range;

use granit_parser::{ErrorKind, ScanError};

use crate::{Code, Diagnostic, FileId, Span};

/// Each repair parses the file again. Past this many bytes, the user is shown the edit instead.
const REPARSE_BYTES: usize = 16 << 20;
/// Stands for `\'` while parsing: as long as that, and not assigned by Unicode.
const APOSTROPHE: &str = "\u{7fb}";

pub(crate) struct Repairs<'a> {
    file: FileId,
    text: Cow<'a, str>,
    reparsed: usize,
    dashes: Vec<usize>,
    apostrophes: Vec<usize>,
    tabs: Vec<usize>,
}

enum Fault {
    /// `[cat, -, x]`
    BareDash(usize),
    /// `"it\'s"`
    EscapedApostrophe(usize),
    TabIndentation(Range<usize>),
    /// `"text"#comment`
    TouchingComment(Range<usize>),
}

impl<'a> Repairs<'a> {
    pub(crate) fn new(file: FileId, text: &'a str) -> Self {
        Repairs { file, text: text.into(), reparsed: 0, dashes: Vec::new(), apostrophes: Vec::new(), tabs: Vec::new() }
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    /// Changes the text so that the parser gets past `error`, if it is one of the known kinds.
    pub(crate) fn mend(&mut self, error: &ScanError) -> bool {
        self.reparsed += offset(error);
        let (range, filler) = match self.fault(error).filter(|_| self.reparsed <= REPARSE_BYTES) {
            Some(Fault::BareDash(at)) => {
                self.dashes.push(at);
                (at..at + 1, "_")
            }
            Some(Fault::EscapedApostrophe(at)) => {
                self.apostrophes.push(at);
                (at..at + 2, APOSTROPHE)
            }
            Some(Fault::TabIndentation(range)) => {
                self.tabs.push(range.start);
                (range, " ")
            }
            Some(Fault::TouchingComment(range)) => (range, " "),
            None => return false,
        };
        self.text.to_mut().replace_range(range.clone(), &filler.repeat(range.len() / filler.len()));
        true
    }

    /// The scalar at `span` as the user wrote it.
    pub(crate) fn restore<'t>(&self, scalar: &'t str, span: Span) -> Cow<'t, str> {
        if scalar == "_" && self.dashes.contains(&span.range().start) {
            "-".into()
        } else if self.apostrophes.iter().any(|at| span.range().contains(at)) {
            scalar.replace(APOSTROPHE, "'").into()
        } else {
            scalar.into()
        }
    }

    /// The error for a tab that turned out to indent a block, where its width would be a guess.
    pub(crate) fn first_unjustified(&self, free_indentation: &[Range<usize>]) -> Option<Diagnostic> {
        let tab = self.tabs.iter().find(|tab| !free_indentation.iter().any(|range| range.contains(tab)))?;
        let error = Diagnostic::error(Code::YamlSyntax, "this line is indented with a tab");
        Some(error.at(Span::new(self.file, *tab..tab + 1), "").help("indent with spaces"))
    }

    pub(crate) fn explain(&self, error: &ScanError) -> Diagnostic {
        let help = match (self.fault(error), error.kind()) {
            (Some(Fault::BareDash(_)), _) => "quote the dash: `\"-\"`",
            (Some(Fault::EscapedApostrophe(_)), _) => "remove the backslash before the `'`",
            (Some(Fault::TabIndentation(_)), _) => "indent with spaces",
            (Some(Fault::TouchingComment(_)), _) => "put a space before the `#`",
            (None, ErrorKind::UnknownAnchor) => {
                "define `&name` above its `*name` in the same document, write `*name :` for a key, \
                 or quote a value that starts with `*`"
            }
            (None, ErrorKind::UnknownQuotedScalarEscape) => "double the backslash, or use single quotes",
            (None, _) if self.text.contains(":\u{a0}") => "replace the no-break space after a `:` by a plain space",
            (None, _) if self.text.starts_with("```") => "remove the Markdown fence around the file",
            (None, _) => "check the indentation, quotes and brackets here and above; quote a value that holds `: `",
        };
        // Only the kind of error is told, as the offending character may be part of a password.
        let cause = match error.kind() {
            ErrorKind::UnexpectedCharacter { .. } => "unexpected character".into(),
            _ => error.info(),
        };
        let at = offset(error).min(self.text.len());
        let end = self.text.ceil_char_boundary(at + 1);
        Diagnostic::error(Code::YamlSyntax, format!("this is not valid YAML: {cause}"))
            .at(Span::new(self.file, at..end), "")
            .help(help)
    }

    fn fault(&self, error: &ScanError) -> Option<Fault> {
        let at = offset(error);
        let (before, rest) = self.text.split_at_checked(at)?;
        if matches!(rest.as_bytes(), [b'-', b',' | b']' | b'}', ..]) {
            return Some(Fault::BareDash(at));
        }
        if matches!(error.kind(), ErrorKind::CommentNotSeparated) && rest.starts_with('#') {
            return Some(Fault::TouchingComment(at..at + rest.find('\n').unwrap_or(rest.len())));
        }
        if matches!(error.kind(), ErrorKind::UnknownQuotedScalarEscape) {
            return escaped_apostrophe(rest).map(|within| Fault::EscapedApostrophe(at + within));
        }
        // An error inside a scalar of several lines is placed at the scalar's start.
        let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
        let about_tabs = matches!(
            error.kind(),
            ErrorKind::TabInBlockIndentation
                | ErrorKind::TabInIndentation
                | ErrorKind::TabInPlainScalar
                | ErrorKind::TabNotAllowed
        );
        let mut start = line_start;
        for line in self.text[line_start..].split_inclusive('\n').take(if about_tabs { usize::MAX } else { 0 }) {
            let indentation = &line[..line.len() - line.trim_start_matches([' ', '\t']).len()];
            if indentation.contains('\t') {
                return Some(Fault::TabIndentation(start..start + indentation.len()));
            }
            start += line.len();
        }
        None
    }
}

/// Where the first `\'` is in the double-quoted scalar that `text` starts with.
fn escaped_apostrophe(text: &str) -> Option<usize> {
    let mut bytes = text.bytes().enumerate().skip(1);
    loop {
        match bytes.next()? {
            (_, b'"') => return None,
            (at, b'\\') if bytes.next()?.1 == b'\'' => return Some(at),
            _ => {}
        }
    }
}

fn offset(error: &ScanError) -> usize {
    error.marker().byte_offset().unwrap_or_default()
}
