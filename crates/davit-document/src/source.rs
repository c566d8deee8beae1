//! The text of the files that were read, kept so that messages can quote it.

use std::ops::Range;
use std::sync::OnceLock;

use crate::SecretValues;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FileId([u8; 3]);

/// A range of bytes in a file. Packed, since every node has two.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[repr(Rust, packed)]
pub struct Span {
    pub file: FileId,
    start: u32,
    end: u32,
}

impl FileId {
    /// Counts from 1. The limit on files keeps the number within three bytes.
    fn new(number: usize) -> Self {
        let [.., high, middle, low] = number.to_be_bytes();
        FileId([high, middle, low])
    }

    fn position(self) -> Option<usize> {
        let [high, middle, low] = self.0;
        (u32::from_be_bytes([0, high, middle, low]) as usize).checked_sub(1)
    }
}

impl Span {
    /// The place of what davit made up itself.
    pub const NOWHERE: Span = Span { file: FileId([0; 3]), start: 0, end: 0 };

    pub fn new(file: FileId, range: Range<usize>) -> Self {
        // The file size limit keeps offsets within 32 bits.
        Span { file, start: range.start as u32, end: range.end.max(range.start) as u32 }
    }

    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    pub fn or(self, other: Span) -> Span {
        if self == Span::NOWHERE { other } else { self }
    }
}

#[derive(Default)]
pub struct Sources {
    files: Vec<File>,
    pub secrets: SecretValues,
}

struct File {
    name: String,
    text: String,
    line_starts: OnceLock<Vec<usize>>,
    /// Until someone has said where its secrets are, only a file's keys may be quoted.
    disclosed: bool,
    concealed: Vec<Range<usize>>,
    /// The same ranges in order and without overlaps; made when the first line is quoted.
    mask: OnceLock<Vec<Range<usize>>>,
}

/// Where a span starts, counted from 1, and the part of that line which it covers.
pub(crate) struct Position<'a> {
    pub(crate) file: &'a str,
    pub(crate) line: usize,
    pub(crate) column: usize,
    pub(crate) characters: usize,
    pub(crate) line_bytes: usize,
}

impl Sources {
    pub fn add(&mut self, name: String, text: String) -> FileId {
        self.files.push(File {
            name,
            text,
            line_starts: OnceLock::new(),
            disclosed: false,
            concealed: Vec::new(),
            mask: OnceLock::new(),
        });
        FileId::new(self.files.len())
    }

    pub fn count(&self) -> usize {
        self.files.len()
    }

    /// Whether any file holds `word`.
    pub fn mention(&self, word: &str) -> bool {
        self.files.iter().any(|file| file.text.contains(word))
    }

    pub fn text(&self, file: FileId) -> &str {
        self.file(file).map_or("", |file| &file.text)
    }

    /// The text at `span`, exactly as it was typed.
    pub fn written(&self, span: Span) -> &str {
        self.text(span.file).get(span.range()).unwrap_or_default()
    }

    /// Whether `text` is written out on the line of `span`, in a Compose or block file.
    pub fn shows(&self, span: Span, text: &str) -> bool {
        let rest =
            self.file(span.file).filter(|file| file.disclosed).and_then(|file| file.text.get(span.range().start..));
        rest.and_then(|rest| rest.lines().next()).is_some_and(|line| line.contains(text))
    }

    /// Lets messages quote the file, but for what is concealed.
    pub fn disclose(&mut self, file: FileId) {
        if let Some(file) = self.file_mut(file) {
            file.disclosed = true;
        }
    }

    /// Keeps the text at `span` out of every message.
    pub fn conceal(&mut self, span: Span) {
        if let Some(file) = self.file_mut(span.file) {
            file.concealed.push(span.range());
            file.mask.take();
        }
    }

    /// `file:line`, or nothing for a span that is nowhere.
    pub fn place(&self, span: Span) -> Option<String> {
        self.position(span).map(|position| format!("{}:{}", position.file, position.line))
    }

    pub(crate) fn position(&self, span: Span) -> Option<Position<'_>> {
        let file = self.file(span.file)?;
        let start = span.range().start.min(file.text.len());
        let line = file.line_starts().partition_point(|&line_start| line_start <= start);
        let bounds = file.line(line);
        let count = |range: Range<usize>| file.text.get(range).map_or(0, |text| text.chars().count());
        Some(Position {
            file: &file.name,
            line,
            column: count(bounds.start..start) + 1,
            characters: count(start..span.range().end.min(bounds.end)),
            line_bytes: bounds.len(),
        })
    }

    /// A line that is safe to print: one `*` for each character that may be secret.
    pub(crate) fn masked_line(&self, file: FileId, line: usize, keys_only: bool) -> String {
        let Some(file) = self.file(file) else { return String::new() };
        let bounds = file.line(line);
        let text = &file.text[bounds.clone()];
        let shown = if keys_only || !file.disclosed { leading_key_length(text) } else { text.len() };
        // People keep old passwords in comments.
        let shown = [" #", "\t#"].iter().filter_map(|mark| Some(text.find(mark)? + 2)).fold(shown, usize::min);
        let indent = text.len() - text.trim_start().len();
        let known = Vec::from_iter(self.secrets.find(text, "").map(|(range, _)| range));
        let is_hidden = |at: usize| {
            at >= indent
                && (at >= shown || known.iter().any(|range| range.contains(&at)) || file.conceals(bounds.start + at))
        };
        text.char_indices().map(|(at, character)| if is_hidden(at) { '*' } else { character }).collect()
    }

    fn file(&self, id: FileId) -> Option<&File> {
        self.files.get(id.position()?)
    }

    fn file_mut(&mut self, id: FileId) -> Option<&mut File> {
        self.files.get_mut(id.position()?)
    }
}

impl File {
    fn line_starts(&self) -> &[usize] {
        let line_ends = memchr::memchr_iter(b'\n', self.text.as_bytes());
        self.line_starts.get_or_init(|| [0].into_iter().chain(line_ends.map(|at| at + 1)).collect())
    }

    fn conceals(&self, at: usize) -> bool {
        let mask = self.mask.get_or_init(|| joined(self.concealed.clone()));
        mask.get(mask.partition_point(|range| range.end <= at)).is_some_and(|range| range.contains(&at))
    }

    fn line(&self, number: usize) -> Range<usize> {
        let starts = self.line_starts();
        starts[number - 1]..starts.get(number).map_or(self.text.len(), |next| next - 1)
    }
}

fn joined(mut ranges: Vec<Range<usize>>) -> Vec<Range<usize>> {
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|later, earlier| {
        let overlaps = later.start <= earlier.end;
        if overlaps {
            earlier.end = earlier.end.max(later.end);
        }
        overlaps
    });
    ranges
}

/// The length of a line's `- key: ` or `KEY=`; only that of its indentation if it has neither.
fn leading_key_length(line: &str) -> usize {
    let body = line.trim_start();
    let body = body.strip_prefix("- ").unwrap_or(body);
    let rest = body.trim_start_matches(|c: char| c.is_alphanumeric() || "_.-<".contains(c));
    // A line of base64 ends in `=` too, but has nothing after it.
    let assigned = rest.strip_prefix('=').filter(|value| !value.trim_start_matches('=').is_empty());
    let value = rest.strip_prefix(": ").or((rest == ":").then_some("")).or(assigned);
    line.len() - value.unwrap_or(body).len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_are_masked_in_any_order_and_however_they_overlap() {
        let mut sources = Sources::default();
        let file = sources.add("test.yaml".into(), "0123456789abcdef".into());
        sources.disclose(file);
        for range in [12..14, 2..3, 1..6, 3..4, 8..8, 11..13] {
            sources.conceal(Span::new(file, range));
        }
        assert_eq!(sources.masked_line(file, 1, false), "0*****6789a***ef");
        sources.conceal(Span::new(file, 6..7));
        assert_eq!(sources.masked_line(file, 1, false), "0******789a***ef");
    }
}
