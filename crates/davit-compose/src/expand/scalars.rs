//! Single values, and the maps and lists of text made of them.

use davit_document::{Code, Diagnostic, Map, Node, Tag, Text, Value, did_you_mean, quoted_list};

use super::{Expansion, Fault};
use crate::Key;
use crate::schema::{Identity, Shape, UNIQUE_TEXTS};
use crate::syntax::{command, duration, retype, size};

const WORDS: Shape = Shape::List(&Shape::Text, Identity::Never);

impl Expansion<'_> {
    pub(super) fn scalar(&mut self, node: &mut Node, shape: &Shape) -> Result<(), Fault> {
        let invalid = |expected: &str| Fault::Invalid(format!("expected {expected}"));
        node.value = match (shape, &node.value) {
            (Shape::Text, Value::Text(text))
                if retype::is_timestamp(text) && self.report.sources.written(node.span) == text =>
            {
                return Err(Fault::Expected("text"));
            }
            (Shape::Text | Shape::Scalar | Shape::Numeral, Value::Text(_))
            | (Shape::Flag, Value::Bool(_))
            | (Shape::Float, Value::Float(_))
            | (Shape::Int | Shape::Count | Shape::Ulimit | Shape::Size | Shape::Mode, Value::Int(_)) => return Ok(()),
            (Shape::Numeral, Value::Bool(_)) => return Err(Fault::Expected("text or a number")),
            (Shape::Checked(passes, _), Value::Text(text)) if passes(text) => return Ok(()),
            (Shape::Checked(_, expected), Value::Text(_)) => return Err(invalid(expected)),
            (Shape::Within(least, most), _) => {
                self.scalar(node, &Shape::Int)?;
                let fits = node.as_int().is_some_and(|number| (*least..=*most).contains(&number));
                return if fits { Ok(()) } else { Err(invalid(&format!("a number from {least} to {most}"))) };
            }
            (Shape::Scalar | Shape::Numeral, _) => {
                Value::Text(retype::to_text(node, "").ok_or(Fault::Expected("text or a number"))?)
            }
            (Shape::Choice(choices), Value::Text(text)) if choices.contains(&text.as_str()) => return Ok(()),
            (Shape::Choice(choices), _) => {
                let hint = did_you_mean(node.text(), choices.iter().copied());
                return Err(hint.map_or_else(|| invalid(&format!("one of {}", quoted_list(*choices))), Fault::Invalid));
            }
            (Shape::Path, Value::Text(path)) => Value::Text(self.absolute(path)),
            (Shape::Context, Value::Text(context)) => Value::Text(self.context(context)),
            (Shape::Flag, Value::Text(text)) => Value::Bool(flag(text).ok_or_else(|| invalid("`true` or `false`"))?),
            (Shape::Count, Value::Text(text)) if text.eq_ignore_ascii_case("all") => Value::Int(-1),
            (Shape::Int | Shape::Count | Shape::Ulimit, Value::Text(text)) => {
                Value::Int(text.parse().map_err(|_| invalid("a whole number"))?)
            }
            (Shape::Int | Shape::Size, Value::Float(number)) if number.fract() == 0.0 => Value::Int(*number as i64),
            (Shape::Float, Value::Int(number)) => Value::Float(*number as f64),
            (Shape::Float, Value::Text(text)) => Value::Float(
                text.parse().ok().filter(|number: &f64| number.is_finite()).ok_or_else(|| invalid("a number"))?,
            ),
            (Shape::Size | Shape::SizeText, Value::Text(text)) => {
                Value::Int(size::parse(text).ok_or_else(|| invalid("a size such as `512m` or `2gb`"))?)
            }
            (Shape::Duration, _) => {
                Value::Int(duration::parse(node.text()).ok_or_else(|| invalid("a duration such as `30s` or `1m30s`"))?)
            }
            (Shape::Mode, Value::Text(text)) => {
                Value::Int(i64::from_str_radix(text, 8).map_err(|_| invalid("an octal mode such as `0440`"))?)
            }
            (Shape::Text | Shape::Checked(..) | Shape::Path | Shape::Context | Shape::SizeText, _) => {
                return Err(Fault::Expected("text"));
            }
            (Shape::Flag, _) => return Err(Fault::Expected("`true` or `false`")),
            (Shape::Float, _) => return Err(Fault::Expected("a number")),
            _ => return Err(Fault::Expected("a whole number")),
        };
        Ok(())
    }

    pub(super) fn command(&mut self, key: &str, node: &mut Node) -> Result<(), Fault> {
        let Value::Text(text) = &node.value else { return self.value(key, node, &WORDS) };
        let split = command::split(text).map_err(|error| Fault::Invalid(error.to_string()))?;
        if let Some(operator) = split.cut_at {
            let warning = Diagnostic::warning(
                Code::CommandCut,
                "Compose does not run this command in a shell, and drops everything after a shell operator",
            );
            let help = "to use a shell, write the list `[sh, -c, \"…\"]`; to pass the character on, quote it";
            self.report.add(warning.at(node.key_span, format!("cut at the first unquoted `{operator}`")).help(help));
        }
        if let Some(space) = split.false_space {
            let note = Diagnostic::note(Code::CommandNotSplit, "Compose splits a command at plain spaces only");
            let label = format!("has U+{:04X}, which looks like one", u32::from(space));
            self.report
                .add(note.at(node.key_span, label).help("type a plain space there, or quote the word to keep it"));
        }
        node.value = Node::list(split.words).at(node.span).value;
        Ok(())
    }

    pub(super) fn health_test(&mut self, node: &mut Node) -> Result<(), Fault> {
        if let Some(command) = node.as_str() {
            node.value = Node::list(["CMD-SHELL", command]).at(node.span).value;
        }
        self.value("test", node, &WORDS)?;
        match node.items().first().map(Node::text) {
            None | Some("CMD" | "CMD-SHELL" | "NONE") => Ok(()),
            Some(_) => Err(Fault::Invalid("the list must start with `CMD`, `CMD-SHELL` or `NONE`".into())),
        }
    }

    /// `missing` is the value of a name that has none.
    pub(super) fn pairs(&mut self, key: &str, node: &mut Node, missing: Value) -> Result<(), Fault> {
        if matches!(node.value, Value::List(_)) {
            self.value(key, node, &WORDS)?;
            for item in node.items().iter().filter(|item| missing == Value::Null && has_space_after_name(item.text())) {
                self.refuse(key, item, Fault::Invalid("write `NAME=value` without spaces around the `=`".into()));
            }
            let pair = |item: &Node| {
                let (name, value) =
                    item.text().split_once('=').map_or((item.text(), None), |(name, value)| (name, Some(value)));
                (Text::from(name), Node::from(value).at(item.span))
            };
            node.value = Value::Map(node.items().iter().map(pair).collect());
        } else if let Some(nameless) = node.as_map().and_then(|map| map.get("")) {
            self.refuse(key, nameless, Fault::Invalid("give it a name".into()));
        }
        for (name, child) in node.as_map_mut().ok_or(Fault::Expected("a map, or a list of `NAME=value`"))?.iter_mut() {
            if child.is_null() {
                child.value = missing.clone();
            } else if child.tag != Some(Tag::Reset) {
                self.pair_value(key, name, child);
            }
        }
        Ok(())
    }

    fn pair_value(&mut self, key: &str, name: &str, node: &mut Node) {
        if node.as_str().is_some_and(|text| !retype::is_timestamp(text)) {
            return;
        }
        let written = self.report.sources.written(node.span);
        let Some(text) = retype::to_text(node, written) else { return self.node(name, node, &Shape::Text) };
        if key == Key::Environment && text != written && text != node.text() {
            let warning = Diagnostic::warning(
                Code::ValueRetyped,
                "Compose reads this unquoted value as a number, boolean or date, so the container gets it spelled differently",
            );
            self.report.add(
                warning.at(node.key_span, format!("`{name}` changes")).help("quote the value to keep it as typed"),
            );
        }
        node.value = Value::Text(text);
    }

    /// Gives a map from each host name to its addresses.
    pub(super) fn hosts(&mut self, key: &str, node: &mut Node) -> Result<(), Fault> {
        if matches!(node.value, Value::List(_)) {
            self.value(key, node, &UNIQUE_TEXTS)?;
            let mut hosts = Map::new();
            for item in node.items() {
                let (host, addresses) = (item.text().split_once('=').or_else(|| item.text().split_once(':')))
                    .ok_or_else(|| Fault::Invalid("expected `HOST=ADDRESS`".into()))?;
                let known = hosts.get(host).map(Node::items).unwrap_or_default().iter().map(Node::text);
                hosts.set(host, Node::list(known.chain(addresses.split(','))).at(item.span));
            }
            node.value = Value::Map(hosts);
        }
        self.value(key, node, &Shape::Named(&Shape::Several(&Shape::Text, Identity::Never)))?;
        if node.entries().any(|(host, addresses)| host.is_empty() || host.contains([':', '=']) || addresses.is_null()) {
            return Err(Fault::Invalid("expected a host name and its address".into()));
        }
        for address in node.entries_mut().flat_map(|(_, addresses)| addresses.items_mut()) {
            address.value = Value::Text(address.text().trim_start_matches('[').trim_end_matches(']').into());
        }
        Ok(())
    }
}

fn has_space_after_name(assignment: &str) -> bool {
    assignment.split('=').next().is_some_and(|name| name.ends_with(' '))
}

fn flag(text: &str) -> Option<bool> {
    match text.to_lowercase().as_str() {
        "true" | "y" | "yes" | "on" => Some(true),
        "false" | "n" | "no" | "off" => Some(false),
        _ => None,
    }
}
