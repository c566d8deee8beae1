//! YAML in and out, with the place that each value came from.
//!
//! ```text
//! Disk ─ text ─ Sources ─ parse ─ Node ─ to_yaml ─ text
//!                  │               └ Span ┐
//!                  └───── Report ─ Diagnostic ─ human or JSON message
//! ```
//!
//! This crate is a part of the `davit` binary; its items are public for davit's other crates.

mod code;
mod command_words;
mod conceal;
mod diagnostic;
mod disk;
mod emit;
mod from_json;
pub mod limits;
mod map;
mod message;
mod node;
mod parse;
mod program;
mod repair;
mod scalar;
mod secret_values;
mod shell;
mod source;
mod telltale;

pub use code::Code;
pub use command_words::{command_has_password, masked_command};
pub use compact_str::{CompactString as Text, format_compact as text};
pub use conceal::{conceal_secrets, conceal_values};
pub use diagnostic::{Diagnostic, Report, Severity, did_you_mean, key_hint, nearest, quoted_list};
pub use disk::{Disk, ReadError, clean_path};
pub use emit::to_yaml;
pub use map::Map;
pub use node::{Located, Node, Tag, Value};
pub use parse::{parse, parse_apart, parse_single, parse_within};
pub use program::{Output, run_program};
pub use secret_values::SecretValues;
pub use shell::shell_word;
pub use source::{FileId, Sources, Span};
pub use telltale::{has_password, is_secret_file, is_secret_variable, is_telltale, password_in};
