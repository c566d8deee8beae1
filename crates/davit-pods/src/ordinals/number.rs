//! `$(ordinal)` and `$(ordinal + N)`.

use davit_document::{Node, Text, Value, text};

const START: &str = "$(ordinal";

/// Puts `ordinal` into all texts and keys. A placeholder that is a whole value becomes a number.
pub(super) fn fill_in(node: &mut Node, ordinal: u32) -> Result<(), String> {
    replace_texts(node, ordinal, &|text| match next(text, ordinal)? {
        Some(("", number, "")) => Ok(Value::Int(number)),
        _ => in_text(text, ordinal).map(Value::Text),
    })
}

/// Likewise, but text stays text.
pub(super) fn fill_in_texts(node: &mut Node, ordinal: u32) -> Result<(), String> {
    replace_texts(node, ordinal, &|text| in_text(text, ordinal).map(Value::Text))
}

fn replace_texts(node: &mut Node, ordinal: u32, new: &impl Fn(&str) -> Result<Value, String>) -> Result<(), String> {
    match &mut node.value {
        Value::Text(text) if text.contains(START) => node.value = new(text)?,
        Value::List(items) => items.iter_mut().try_for_each(|item| replace_texts(item, ordinal, new))?,
        Value::Map(map) => {
            for (key, mut child) in std::mem::take(map) {
                replace_texts(&mut child, ordinal, new)?;
                map.insert(in_text(&key, ordinal)?, child);
            }
        }
        _ => {}
    }
    Ok(())
}

pub(super) fn is_in(text: &str) -> bool {
    matches!(next(text, 0), Ok(Some(_)))
}

fn in_text(mut rest: &str, ordinal: u32) -> Result<Text, String> {
    let mut result = Text::default();
    while let Some((before, number, after)) = next(rest, ordinal)? {
        match before.ends_with('$') {
            true => result.extend([before, &rest[before.len() + 1..rest.len() - after.len()]]),
            false => result += &text!("{before}{number}"),
        }
        rest = after;
    }
    Ok(result + rest)
}

/// The text before the first placeholder, its value, and the text after it.
fn next(text: &str, ordinal: u32) -> Result<Option<(&str, i64, &str)>, String> {
    // `$(ordinals)` and `$(ordinal_base)` are somebody's variables.
    let is_whole_word = |at: &usize| !text[at + START.len()..].starts_with(|c: char| c.is_alphanumeric() || c == '_');
    let Some(at) = text.match_indices(START).map(|(at, _)| at).find(is_whole_word) else { return Ok(None) };
    let placeholder = text[at + START.len()..].split_once(')').and_then(|(rest, after)| {
        let amount = |digits: &str| digits.trim().parse::<u32>().ok().map(i64::from);
        let offset = match rest.trim().split_at_checked(1) {
            None if rest.trim().is_empty() => 0,
            Some(("+", digits)) => amount(digits)?,
            Some(("-", digits)) => -amount(digits)?,
            _ => return None,
        };
        Some((&text[..at], i64::from(ordinal) + offset, after))
    });
    placeholder.map(Some).ok_or("write the ordinal as `$(ordinal)`, `$(ordinal + N)` or `$(ordinal - N)`".into())
}
