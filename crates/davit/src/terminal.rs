//! Results to standard output, messages to standard error.

use std::io::{self, Write};

use anstream::adapter::strip_str;
use anstream::{AutoStream, ColorChoice};
use davit_document::{Diagnostic, Report};

use crate::args::MessageFormat;

/// A reader that has seen enough, such as `head`, is no failure.
pub(crate) fn print_result<'a>(pieces: impl IntoIterator<Item = &'a str>, report: &mut Report) {
    let mut out = io::BufWriter::with_capacity(1 << 16, io::stdout().lock());
    if let Err(error) =
        pieces.into_iter().try_for_each(|piece| out.write_all(piece.as_bytes())).and_then(|()| out.flush())
        && error.kind() != io::ErrorKind::BrokenPipe
    {
        report.add(Diagnostic::error("output-unwritable", format!("cannot write to standard output: {error}")));
    }
}

pub(crate) fn print_messages(report: &Report, summary: Option<String>, format: MessageFormat) {
    let text = match format {
        MessageFormat::Human => report.to_human() + &summary.map(|line| line + "\n").unwrap_or_default(),
        MessageFormat::Json => report.to_json_lines(),
    };
    // There is nowhere left to report a failure of this.
    let _ = match AutoStream::choice(&io::stderr()) {
        // Stripped as it is written, each piece between two colours would be a system call.
        ColorChoice::Never => io::stderr().write_all(strip_str(&text).to_string().as_bytes()),
        _ => anstream::stderr().write_all(text.as_bytes()),
    };
}
