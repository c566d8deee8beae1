//! Results to standard output, messages to standard error.

use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use anstream::adapter::strip_str;
use anstream::{AutoStream, ColorChoice};
use davit_document::{Code, Diagnostic, Report};
use jiff::Timestamp;

use crate::args::MessageFormat;
use crate::args::deploy::ListFormat;

static SHOWS_PROGRESS: AtomicBool = AtomicBool::new(false);

/// One line for a person who waits. It gives way to whatever is printed next.
pub(crate) fn show_progress(activity: &str) {
    if io::stderr().is_terminal() {
        let _ = write!(io::stderr(), "\r\x1b[K{activity} …");
        SHOWS_PROGRESS.store(true, Ordering::Relaxed);
    }
}

fn clear_progress() {
    if SHOWS_PROGRESS.swap(false, Ordering::Relaxed) {
        let _ = write!(io::stderr(), "\r\x1b[K");
    }
}

/// A reader that has seen enough, such as `head`, is no failure.
pub(crate) fn print_result<'a>(pieces: impl IntoIterator<Item = &'a str>) -> Result<(), Box<Diagnostic>> {
    clear_progress();
    let mut out = io::BufWriter::with_capacity(1 << 16, io::stdout().lock());
    match pieces.into_iter().try_for_each(|piece| out.write_all(piece.as_bytes())).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Diagnostic::error(Code::OutputUnwritable, format!("cannot write to standard output: {error}")).into())
        }
        _ => Ok(()),
    }
}

/// The messages that have come up since the last call.
pub(crate) fn print_messages(report: &mut Report, format: MessageFormat) {
    print_to_stderr(&if format == MessageFormat::Human { report.to_human() } else { report.to_json_lines() });
    report.mark_printed();
}

pub(crate) fn print_to_stderr(text: &str) {
    clear_progress();
    // There is nowhere left to report a failure of this.
    let _ = match AutoStream::choice(&io::stderr()) {
        // Stripped as it is written, each piece between two colours would be a system call.
        ColorChoice::Never => io::stderr().write_all(strip_str(text).to_string().as_bytes()),
        _ => anstream::stderr().write_all(text.as_bytes()),
    };
}

/// Rows in columns that are as wide as their widest cell.
pub(crate) fn table(rows: &[impl AsRef<[String]>]) -> String {
    let width = |column: usize| {
        rows.iter().filter_map(|row| row.as_ref().get(column)).map(|cell| cell.chars().count()).max().unwrap_or(0)
    };
    let widths = Vec::from_iter((0..rows.first().map_or(0, |row| row.as_ref().len())).map(width));
    let line = |row: &[String]| {
        let cells: String = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}   ")).collect();
        format!("{}\n", cells.trim_end())
    };
    rows.iter().map(|row| line(row.as_ref())).collect()
}

/// As a table, or as one JSON object a line.
pub(crate) fn list<Row, const COLUMNS: usize>(
    rows: &[Row],
    format: ListFormat,
    heading: [&str; COLUMNS],
    cells: impl Fn(&Row) -> [String; COLUMNS],
    fields: impl Fn(&Row) -> serde_json::Value,
) -> String {
    match format {
        ListFormat::Table => {
            table(&Vec::from_iter([heading.map(String::from)].into_iter().chain(rows.iter().map(cells))))
        }
        ListFormat::Json => rows.iter().map(|row| format!("{}\n", fields(row))).collect(),
    }
}

/// How far a time is from now, such as `5m`.
pub(crate) fn distance(time: Timestamp) -> String {
    match Timestamp::now().duration_since(time).as_secs().abs() {
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..7200 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

/// For a command that goes on printing. False once nobody reads it. With `clears`, it takes the place of all on a terminal.
pub(crate) fn print_more(text: &str, clears: bool) -> bool {
    let mut out = io::stdout().lock();
    let start = if clears && out.is_terminal() { "\x1b[H\x1b[2J" } else { "" };
    write!(out, "{start}{text}").and_then(|()| out.flush()).is_ok()
}
