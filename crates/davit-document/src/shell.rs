//! Text for a shell.

use crate::{Text, text};

/// `text` as one word for a POSIX shell.
pub fn shell_word(text: &str) -> Text {
    let is_plain = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:=,@".contains(c));
    if is_plain { text.into() } else { text!("'{}'", text.replace('\'', r"'\''")) }
}
