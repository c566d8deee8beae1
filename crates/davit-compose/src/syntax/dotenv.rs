//! The lines of a `.env`, `env_file` or `label_file`.

use std::ops::Range;

#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum DotenvError {
    #[error("this line does not start with a variable's name")]
    Name,
    #[error("this quote is never closed")]
    Unclosed,
}

impl DotenvError {
    pub(crate) fn help(&self) -> &'static str {
        match self {
            DotenvError::Name => "write `NAME=value`, with no space in the name; quote a value of several lines",
            DotenvError::Unclosed => "close it, or wrap the value in the other kind of quote",
        }
    }
}

#[derive(Debug, PartialEq)]
pub(crate) enum Assigned {
    /// A name alone, which takes its value from the environment.
    Inherited,
    Literal(String),
    /// Text that is still to be interpolated.
    Template(String),
}

#[derive(Debug, PartialEq)]
pub(crate) struct Assignment<'a> {
    pub(crate) name: &'a str,
    pub(crate) name_range: Range<usize>,
    pub(crate) value: Assigned,
}

/// An assignment, or an error and its offset.
pub(crate) type Line<'a> = Result<Assignment<'a>, (DotenvError, usize)>;

pub(crate) fn parse(text: &str) -> Vec<Line<'_>> {
    let mut lines = Vec::new();
    let mut rest = text.trim_start();
    while !rest.is_empty() {
        let (line, next_line) = rest.split_once('\n').unwrap_or((rest, ""));
        rest = if line.starts_with('#') {
            next_line
        } else {
            match assignment(text, rest) {
                Ok((assignment, after)) => {
                    lines.push(Ok(assignment));
                    after
                }
                Err((error, at)) => {
                    // After an open quote, the lines that follow may be parts of its value.
                    let after = if error == DotenvError::Unclosed { "" } else { next_line };
                    lines.push(Err((error, at)));
                    after
                }
            }
        }
        .trim_start();
    }
    lines
}

/// `format: raw`, in which a value is the rest of its line.
pub(crate) fn parse_raw(text: &str) -> Vec<Line<'_>> {
    let mut lines = Vec::new();
    let mut end = 0;
    for line in text.split_inclusive('\n') {
        end += line.len();
        let start = end - line.trim_start().len();
        let line = line.trim_start().trim_end_matches('\n');
        let (name, value) = match line.split_once('=') {
            Some((name, value)) => (name, Assigned::Literal(value.into())),
            None => (line, Assigned::Inherited),
        };
        if line.is_empty() || line.starts_with('#') {
        } else if name.is_empty() || name.contains([' ', '\t']) {
            lines.push(Err((DotenvError::Name, start)));
        } else {
            lines.push(Ok(Assignment { name, name_range: start..start + name.len(), value }));
        }
    }
    lines
}

fn assignment<'a>(text: &'a str, rest: &'a str) -> Result<(Assignment<'a>, &'a str), (DotenvError, usize)> {
    let offset = |rest: &str| text.len() - rest.len();
    let exported = rest.strip_prefix("export").filter(|after| after.starts_with(char::is_whitespace));
    let rest = exported.map_or(rest, str::trim_start);
    let (name, after_name) = rest.split_at(rest.find(['=', ':', '\n']).unwrap_or(rest.len()));
    let name = name.trim_end();
    if !name.chars().all(|c| c.is_alphanumeric() || "_.-[]".contains(c)) {
        return Err((DotenvError::Name, offset(rest)));
    }
    let (value, after) = match after_name.strip_prefix(['=', ':']).map(|value| value.trim_start_matches(is_blank)) {
        None => (Assigned::Inherited, after_name),
        Some(value) if value.starts_with(['"', '\'']) => quoted(value).ok_or((DotenvError::Unclosed, offset(value)))?,
        Some(value) => {
            let (line, after) = value.split_once('\n').unwrap_or((value, ""));
            let uncommented = line.split_once(" #").map_or(line, |(value, _)| value);
            (Assigned::Template(uncommented.trim_end().into()), after)
        }
    };
    Ok((Assignment { name, name_range: offset(rest)..offset(rest) + name.len(), value }, after))
}

fn is_blank(character: char) -> bool {
    character != '\n' && character.is_whitespace()
}

fn quoted(text: &str) -> Option<(Assigned, &str)> {
    let mut characters = text.chars();
    let quote = characters.next()?;
    let mut value = String::new();
    loop {
        match characters.next()? {
            '\\' => match (characters.next()?, quote) {
                (escaped, _) if escaped == quote => value.push(quote),
                (escaped, '\'') => value.extend(['\\', escaped]),
                ('$', _) => value.push_str("$$"),
                ('0', _) => match characters.as_str().get(..3).and_then(|octal| u8::from_str_radix(octal, 8).ok()) {
                    Some(byte) => {
                        value.push(byte.into());
                        characters.nth(2);
                    }
                    // Compose loses the zero.
                    None => value.push('\\'),
                },
                (escaped, _) => match "abfnrtv\\".find(escaped) {
                    Some(index) => value.push(b"\x07\x08\x0c\n\r\t\x0b\\"[index].into()),
                    None => value.extend(['\\', escaped]),
                },
            },
            '\'' if quote == '\'' => return Some((Assigned::Literal(value), characters.as_str())),
            '"' if quote == '"' => return Some((Assigned::Template(value), characters.as_str())),
            character => value.push(character),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reports_every_bad_line_up_to_an_open_quote() {
        let errors: Vec<_> = parse("a b=1\nOK=1\n$x\nQ=\"open\nc d").into_iter().filter_map(Result::err).collect();
        assert_eq!(errors, [(DotenvError::Name, 0), (DotenvError::Name, 11), (DotenvError::Unclosed, 16)]);
    }

    #[test]
    fn a_last_name_needs_no_newline() {
        assert_eq!(parse("HOME"), parse("HOME\n"));
    }
}
