//! As in Compose, the flags for the project and the cluster may stand before the command.

use std::cell::LazyCell;
use std::ffi::OsString;

use clap::{Arg, Args, Command};

use super::deploy::Target;

/// Moves them behind the command, in their long form, since a command may have another use for the letter.
/// Also gives the command.
pub(super) fn move_behind_command(mut words: Vec<OsString>) -> (Vec<OsString>, String) {
    let word = |words: &[OsString], position| {
        words.get(position).map(|word: &OsString| word.to_string_lossy().into_owned()).unwrap_or_default()
    };
    let flags = LazyCell::new(|| {
        let mut flags = Target::augment_args(Command::new("davit"));
        flags.build();
        flags
    });
    let (mut moved, mut position) = (Vec::new(), 1);
    while let Some(word) = words.get(position).and_then(|word| word.to_str()).filter(|word| word.starts_with('-')) {
        let Some((flag, attached)) = find(&flags, word) else {
            position += if ["--message-format", "--ansi", "--progress"].contains(&word) { 2 } else { 1 };
            continue;
        };
        let mut long = OsString::from(format!("--{}", flag.get_long().unwrap_or_default()));
        let takes_next = attached.is_none() && flag.get_action().takes_values() && position + 1 < words.len();
        if let Some(value) = attached.map(OsString::from).or_else(|| takes_next.then(|| words.remove(position + 1))) {
            long.extend(["=".into(), value]);
        }
        words.remove(position);
        moved.push(long);
    }
    let (command, next) = (word(&words, position), word(&words, position + 1));
    // Compose's `volumes` only lists.
    if command == "volumes" && (next.is_empty() || next.starts_with('-')) && !["-h", "--help"].contains(&next.as_str())
    {
        words.insert(position + 1, "list".into());
    }
    let behind = words.len().min(position + 1 + usize::from(["volumes", "backup"].contains(&command.as_str())));
    words.splice(behind..behind, moved);
    (words, command)
}

/// The flag that `word` names, and the value that is written in the same word.
fn find<'a>(flags: &'a Command, word: &'a str) -> Option<(&'a Arg, Option<&'a str>)> {
    let mut arguments = flags.get_arguments().filter(|flag| flag.get_id() != "help");
    if let Some(long) = word.strip_prefix("--") {
        let (name, value) = long.split_once('=').map_or((long, None), |(name, value)| (name, Some(value)));
        return Some((arguments.find(|flag| flag.get_long() == Some(name))?, value));
    }
    arguments.find_map(|flag| {
        let rest = word[1..].strip_prefix(flag.get_short()?)?;
        Some((flag, Some(rest.strip_prefix('=').unwrap_or(rest)).filter(|_| !rest.is_empty())))
    })
}
