//! The variables that a project sees, and their use in YAML values and env files.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use davit_document::{Code, Diagnostic, FileId, Map, Node, Report, Span, Tag, Text, Value, limits};

use crate::Unset;
use crate::refused::Refused;
use crate::syntax::dotenv::{self, Assigned};
use crate::syntax::interpolation::{InterpolationError, Interpolator};

#[derive(Clone, Default)]
pub(crate) struct Variables(pub(crate) HashMap<Text, Text>);

impl Variables {
    pub(crate) fn get(&self, name: &str) -> Option<&Text> {
        self.find(name, cfg!(windows))
    }

    fn find(&self, name: &str, ignores_case: bool) -> Option<&Text> {
        let in_any_case = || self.0.iter().filter(|(other, _)| other.eq_ignore_ascii_case(name)).min();
        self.0.get(name).or_else(|| Some(ignores_case.then(in_any_case)??.1))
    }
}

/// Expands variables within the project's budget, and reports what goes wrong.
#[derive(Default)]
pub(crate) struct Expander {
    expanded: usize,
    fallbacks: Vec<(&'static str, Text)>,
    pub(crate) unset: Vec<Unset>,
    /// By name, the variables of env files whose values lack a piece.
    incomplete: HashMap<Text, Vec<Unset>>,
}

impl Expander {
    pub(crate) fn new(fallbacks: Vec<(&'static str, Text)>) -> Self {
        Expander { fallbacks, ..Expander::default() }
    }

    /// Expands every value in a tree. Keys stay as they are.
    pub(crate) fn tree(&mut self, node: &mut Node, variables: &Variables, refused: &mut Refused, report: &mut Report) {
        match &mut node.value {
            _ if node.tag == Some(Tag::Reset) => {}
            Value::Text(text) if text.contains('$') => {
                match self.text(text, node.span, &|name| variables.get(name).map(Text::as_str), report) {
                    Some(expanded) => *text = expanded,
                    None => refused.discard(node),
                }
            }
            _ => node.for_each_child(|child| self.tree(child, variables, refused, report)),
        }
    }

    /// Adds the assignments of an env file to `values`. References see `outer` first, then `values`.
    pub(crate) fn env_file<'v>(
        &mut self,
        file: FileId,
        raw: bool,
        outer: &dyn Fn(&str) -> Option<&'v str>,
        values: &mut Map,
        report: &mut Report,
    ) {
        let text = report.sources.text(file).to_owned();
        for line in if raw { dotenv::parse_raw(&text) } else { dotenv::parse(&text) } {
            let assignment = match line {
                Ok(assignment) => assignment,
                Err((error, at)) => {
                    let span = Span::new(file, at..text.ceil_char_boundary(at + 1));
                    report
                        .add(Diagnostic::error(Code::EnvFileSyntax, error.to_string()).at(span, "").help(error.help()));
                    continue;
                }
            };
            let span = Span::new(file, assignment.name_range);
            let lookup = |name: &str| outer(name).or_else(|| values.get(name)?.as_str());
            let value = match assignment.value {
                Assigned::Inherited => outer(assignment.name).map(Text::from),
                Assigned::Literal(value) => Some(value.into()),
                Assigned::Template(template) => {
                    report.sources.secrets.note_flow(assignment.name, &template);
                    let known = self.unset.len();
                    let value = self.text(&template, span, &lookup, report);
                    self.incomplete.insert(assignment.name.into(), self.unset[known..].to_vec());
                    value
                }
            };
            report.sources.secrets.note(assignment.name, value.as_deref().unwrap_or_default());
            values.set(assignment.name, Node::from(value).at(span));
        }
    }

    fn text<'v>(
        &mut self,
        template: &str,
        span: Span,
        lookup: &dyn Fn(&str) -> Option<&'v str>,
        report: &mut Report,
    ) -> Option<Text> {
        if self.expanded > limits::EXPANSION_BYTES {
            return None;
        }
        let used = RefCell::new(HashSet::new());
        let lookup = &|name: &str| {
            used.borrow_mut()
                .extend(self.incomplete.get(name).into_iter().flatten().map(|unset| (unset.span, &unset.label)));
            lookup(name)
        };
        let mut interpolator =
            Interpolator { lookup, fallbacks: &self.fallbacks, expanded: &mut self.expanded, unset: Vec::new() };
        let outcome = interpolator.run(template);
        let inherited =
            used.take().into_iter().map(|(cause, label)| Unset { label: label.clone(), span: cause, used_at: span });
        self.unset.extend(inherited);
        for name in interpolator.unset {
            // The `$word` in `pa$word` is a piece of a password, so only a name that was meant as one is told.
            let is_whole = template.strip_prefix('$') == Some(&name) && !name.contains(char::is_lowercase);
            let meant = is_whole || template.contains(&format!("${{{name}}}"));
            let label: String =
                if meant { format!("`{name}` is not set") } else { "the name after a `$` here is not set".into() };
            let warning = Diagnostic::warning(Code::VariableUnset, "a variable that is not set becomes empty text");
            self.unset.push(Unset { label: label.clone(), span, used_at: span });
            report.add(warning.at(span, label).help(
                "set it in the environment or in `.env`, give it a default with `${NAME:-default}`, or write `$$` for a `$`",
            ));
        }
        let error = match outcome {
            Ok(text) => return Some(text.into()),
            Err(error) => error,
        };
        let (code, help) = match error {
            InterpolationError::Malformed => {
                (Code::BadInterpolation, "write `${NAME}` or `${NAME:-default}`, or `$$` for a `$`")
            }
            InterpolationError::Required { .. } => (Code::VariableRequired, "set it in the environment or in `.env`"),
            InterpolationError::TooDeep => (Code::LimitExceeded, "move the inner defaults to `.env`"),
            InterpolationError::TooLarge => (Code::LimitExceeded, "keep large values in files"),
        };
        report.add(Diagnostic::error(code, error.to_string()).at(span, "").help(help));
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn on_windows_a_name_is_found_in_any_case_but_its_own_comes_first() {
        let variables =
            Variables([("Path", "one"), ("path", "two")].map(|(name, value)| (name.into(), value.into())).into());
        let find = |name, ignores_case| variables.find(name, ignores_case).map(Text::as_str);
        assert_eq!([find("PATH", true), find("path", true), find("PATH", false)], [Some("one"), Some("two"), None]);
    }
}
