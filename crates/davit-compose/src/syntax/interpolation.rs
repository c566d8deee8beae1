//! `$NAME`, `${NAME}`, and `${NAME:-…}` with its five relatives.

use davit_document::{Text, limits};

#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum InterpolationError {
    #[error("a `${{` here is not followed by a valid variable name and `}}`")]
    Malformed,
    #[error("the variable `{name}` is required{}{reason}", if reason.is_empty() { "" } else { ": " })]
    Required { name: String, reason: String },
    #[error("variables nest deeper than the limit of {} levels", limits::NESTING)]
    TooDeep,
    #[error("variables expand to more than the limit of {} MiB", limits::EXPANSION_BYTES >> 20)]
    TooLarge,
}

pub(crate) struct Interpolator<'a, 'v> {
    pub(crate) lookup: &'a dyn Fn(&str) -> Option<&'v str>,
    /// For variables that have no value. They win over a default.
    pub(crate) fallbacks: &'a [(&'static str, Text)],
    /// Bytes that variables have added to the project so far.
    pub(crate) expanded: &'a mut usize,
    /// Variables that had neither a value nor a default.
    pub(crate) unset: Vec<String>,
}

impl<'a, 'v: 'a> Interpolator<'a, 'v> {
    pub(crate) fn run(&mut self, template: &str) -> Result<String, InterpolationError> {
        let mut out = String::with_capacity(template.len());
        self.append(template, &mut out, 0)?;
        Ok(out)
    }

    fn append(&mut self, mut rest: &str, out: &mut String, depth: usize) -> Result<(), InterpolationError> {
        if depth > limits::NESTING {
            return Err(InterpolationError::TooDeep);
        }
        while let Some((before, after)) = rest.split_once('$') {
            out.push_str(before);
            let (name, after_name) = split_name(after);
            rest = if let Some(braced) = after.strip_prefix('{') {
                let end = closing_brace(braced).ok_or(InterpolationError::Malformed)?;
                self.braced(&braced[..end], out, depth)?;
                &braced[end + 1..]
            } else if name.is_empty() {
                out.push('$');
                after.strip_prefix('$').unwrap_or(after)
            } else {
                self.variable(name, out)?;
                after_name
            };
        }
        out.push_str(rest);
        Ok(())
    }

    fn braced(&mut self, body: &str, out: &mut String, depth: usize) -> Result<(), InterpolationError> {
        let (name, modifier) = split_name(body);
        if name.is_empty() {
            return Err(InterpolationError::Malformed);
        }
        if modifier.is_empty() {
            return self.variable(name, out);
        }
        let without_colon = modifier.strip_prefix(':');
        let is_set = self.value(name).is_some_and(|value| without_colon.is_none() || !value.is_empty());
        match (without_colon.unwrap_or(modifier).split_at_checked(1), is_set) {
            (Some(("-" | "?", _)), true) => self.variable(name, out),
            (Some(("-", operand)), false) | (Some(("+", operand)), true) => self.append(operand, out, depth + 1),
            (Some(("+", _)), false) => Ok(()),
            // The reason is not expanded, so that no variable's value reaches a message.
            (Some(("?", reason)), false) => {
                Err(InterpolationError::Required { name: name.into(), reason: reason.into() })
            }
            _ => Err(InterpolationError::Malformed),
        }
    }

    fn value(&self, name: &str) -> Option<&'a str> {
        let fallback = self.fallbacks.iter().find(|(known, _)| *known == name).map(|(_, value)| value.as_str());
        (self.lookup)(name).or(fallback)
    }

    fn variable(&mut self, name: &str, out: &mut String) -> Result<(), InterpolationError> {
        let Some(value) = self.value(name) else {
            self.unset.push(name.into());
            return Ok(());
        };
        *self.expanded += value.len();
        if *self.expanded > limits::EXPANSION_BYTES {
            return Err(InterpolationError::TooLarge);
        }
        out.push_str(value);
        Ok(())
    }
}

fn split_name(text: &str) -> (&str, &str) {
    if text.starts_with(|c: char| c.is_ascii_digit()) {
        return ("", text);
    }
    text.split_at(text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(text.len()))
}

/// The matching brace on this line or, if braces do not balance, the last one.
fn closing_brace(text: &str) -> Option<usize> {
    let (mut depth, mut last) = (1, None);
    // Compose does not count the character after an opening brace, so `${A:-{{b}}}` closes one early.
    let mut skipped = false;
    for (at, byte) in text.bytes().enumerate().take_while(|(_, byte)| *byte != b'\n') {
        match (byte, std::mem::take(&mut skipped)) {
            (b'{', false) => (depth, skipped) = (depth + 1, true),
            (b'}', false) if depth == 1 => return Some(at),
            (b'}', false) => (depth, last) = (depth - 1, Some(at)),
            (b'}', true) => last = Some(at),
            _ => {}
        }
    }
    last
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(template: &str) -> Result<String, InterpolationError> {
        let lookup = |name: &str| (name == "EMPTY").then_some("");
        Interpolator { lookup: &lookup, fallbacks: &[], expanded: &mut 0, unset: Vec::new() }.run(template)
    }

    #[test]
    fn refuses_malformed_references() {
        for template in ["${}", "${A", "${1}", "${A:}", "${A/b}", "${A:-a\nb}", "${ A}", "${Aé}"] {
            assert_eq!(run(template), Err(InterpolationError::Malformed), "{template}");
        }
        assert_eq!(run(&("${A:-".repeat(99) + &"}".repeat(99))), Err(InterpolationError::TooDeep));
    }

    #[test]
    fn an_empty_variable_is_missing_only_after_a_colon() {
        assert_eq!(run("${EMPTY?no}"), Ok(String::new()));
        assert_eq!(
            run("${EMPTY:?no}"),
            Err(InterpolationError::Required { name: "EMPTY".into(), reason: "no".into() })
        );
    }
}
