//! `[SOURCE:]TARGET[:OPTIONS]`

use davit_document::{Map, Text, text};

#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum MountError {
    #[error("fill in the empty part of `[SOURCE:]TARGET[:OPTIONS]`; is a variable not set?")]
    EmptyPart,
    #[error("write `[SOURCE:]TARGET[:OPTIONS]`, with commas between options")]
    Colons,
}

/// The long form of a mount.
pub(crate) fn parse(text: &str) -> Result<Map, MountError> {
    let (source, target, options) = match parts(text)[..] {
        ref parts if parts.contains(&"") => return Err(MountError::EmptyPart),
        // Compose gives these shortest of paths no `volume` key.
        [target] if target.len() <= 2 => return Ok(Map::of("type", "volume").with("target", target)),
        [target] => ("", target, ""),
        [source, target] => (source, target, ""),
        [source, target, options] => (source, target, options),
        _ => return Err(MountError::Colons),
    };
    let (mut read_only, mut bind, mut volume) = (false, Map::new(), Map::new());
    for option in options.split(',') {
        match option {
            "ro" | "rw" => read_only = option == "ro",
            "nocopy" => volume.set("nocopy", true),
            "z" | "Z" => bind.set("selinux", option),
            "private" | "rprivate" | "shared" | "rshared" | "slave" | "rslave" => bind.set("propagation", option),
            _ => {}
        }
    }
    let mount = Map::of("target", target).with_any("source", source).with_any("read_only", read_only);
    Ok(if source.starts_with(['.', '/', '~']) || is_windows_path(source) {
        mount.with("type", "bind").with("bind", bind).with_any("volume", volume)
    } else {
        mount.with("type", "volume").with("volume", volume).with_any("bind", bind)
    })
}

pub(crate) fn is_windows_path(path: &str) -> bool {
    matches!(path.as_bytes(), [b'\\', b'\\', ..] | [b'a'..=b'z' | b'A'..=b'Z', b':', ..])
}

/// Splits at colons, but for the one after a drive letter.
fn parts(text: &str) -> Vec<&str> {
    let (mut parts, mut start) = (Vec::new(), 0);
    for (colon, _) in text.match_indices(':') {
        if !text[start..colon].parse().is_ok_and(char::is_alphabetic) {
            parts.push(&text[start..colon]);
            start = colon + 1;
        }
    }
    parts.push(&text[start..]);
    parts
}

/// The source of a mount from its text in the file: each variable as `$NAME`, but `~` for `$HOME` and `.` for `$PWD`.
/// None for a relative path without variables. Names of stored data come from this, so its results never change.
pub(crate) fn unexpanded_source(written: &str) -> Option<Text> {
    let (mut source, mut depth, mut is_in_name) = (Text::default(), 0, false);
    for character in written.trim_matches(['"', '\'']).chars() {
        is_in_name &= character.is_ascii_alphanumeric() || character == '_';
        match character {
            '{' if depth > 0 || source.ends_with('$') => (depth, is_in_name) = (depth + 1, depth == 0),
            '}' if depth > 0 => depth -= 1,
            _ if depth > 0 && !is_in_name => {}
            ':' if !source.parse().is_ok_and(char::is_alphabetic) => break,
            _ => source.push(character),
        }
    }
    let is_relative = !source.contains('$') && !source.starts_with(['/', '~']) && !is_windows_path(&source);
    let (first, rest) = source.split_at(source.find('/').unwrap_or(source.len()));
    let first = match first {
        "$HOME" => "~",
        "$PWD" => ".",
        other => other,
    };
    let parts = rest.split('/').filter(|part| !matches!(*part, "" | "."));
    (!is_relative).then(|| parts.fold(first.into(), |path: Text, part| text!("{path}/{part}")))
}
