//! YAML text to nodes: anchors, merge keys, tags and duplicate keys.
//!
//! `rlsp-yaml-parser` is about twice as fast as `granit-parser`, but refuses common forms such as a closing `]` at its
//! key's indentation.

use std::collections::HashMap;
use std::ops::Range;

use granit_parser::{ErrorKind, Event, Parser, ScalarStyle, ScanError, StructureStyle};

use crate::repair::Repairs;
use crate::{Code, Diagnostic, FileId, Map, Node, Report, Span, Tag, Text, Value, limits, scalar};

/// What `!!` stands for.
const STANDARD_TAGS: &str = "tag:yaml.org,2002:";

/// The documents of a file, or nothing if it has an error, which is then in the report.
pub fn parse(file: FileId, report: &mut Report) -> Option<Vec<Node>> {
    parse_within(file, limits::ALIAS_BYTES, report)
}

/// As [`parse`], where aliases may expand to only so many bytes.
pub fn parse_within(file: FileId, alias_bytes: usize, report: &mut Report) -> Option<Vec<Node>> {
    let text = report.sources.text(file);
    let mut repairs = Repairs::new(file, text);
    let (outcome, mut errors, lone_tags) = loop {
        let mut builder = Builder { file, alias_bytes, ..Builder::default() };
        let outcome = builder.run(&repairs);
        if matches!(&outcome, Err(Failure::Syntax(error)) if repairs.mend(error)) {
            continue;
        }
        let outcome = match (repairs.first_unjustified(&builder.free_indentation), outcome) {
            (Some(error), _) => Err(error),
            (None, Err(Failure::Limit(error))) => Err(*error),
            (None, Err(Failure::Syntax(error))) => Err(repairs.explain(&error)),
            (None, Ok(())) => Ok(builder.documents),
        };
        break (outcome, builder.errors, builder.lone_tags);
    };
    let documents = outcome.map_err(|error| errors.push(error)).ok().filter(|_| errors.is_empty());
    report.diagnostics.append(&mut errors);
    for span in lone_tags {
        report.sources.conceal(span);
        let warning = Diagnostic::warning(Code::ValueIsTag, "YAML reads this as a tag, so the value is empty");
        report.add(warning.at(span, "").help("put a value that starts with `!` in quotes"));
    }
    documents
}

/// The documents of a text that no message may quote or point into, or nothing if it is not valid.
pub fn parse_apart(text: String) -> Option<Vec<Node>> {
    let mut report = Report::default();
    let mut documents = parse(report.sources.add(String::new(), text), &mut report)?;
    documents.iter_mut().for_each(Node::forget_places);
    Some(documents)
}

/// As [`parse_apart`], for a text that must hold exactly one document.
pub fn parse_single(text: &str) -> Option<Node> {
    let [document] = parse_apart(text.into())?.try_into().ok()?;
    Some(document)
}

enum Failure {
    Syntax(ScanError),
    Limit(Box<Diagnostic>),
}

/// What a node costs when an alias copies it.
#[derive(Clone, Copy, Default)]
struct Weight {
    bytes: usize,
    depth: usize,
}

/// A list or map whose end is still to come.
struct Open {
    node: Node,
    anchor: usize,
    weight: Weight,
    /// Its entry in `Builder::free_indentation`, if it is in brackets.
    flow: Option<usize>,
    key: Option<(Text, Span)>,
    merged: Option<Node>,
}

#[derive(Default)]
struct Builder {
    file: FileId,
    open: Vec<Open>,
    anchors: HashMap<usize, (Node, Weight)>,
    copied_bytes: usize,
    alias_bytes: usize,
    /// Brackets and quotes, inside which indentation means nothing.
    free_indentation: Vec<Range<usize>>,
    /// Unknown tags without a value, such as a password that starts with `!`.
    lone_tags: Vec<Span>,
    documents: Vec<Node>,
    errors: Vec<Diagnostic>,
}

impl Builder {
    fn run(&mut self, repairs: &Repairs) -> Result<(), Failure> {
        let (file, text) = (self.file, repairs.text());
        let options = granit_parser::options! { block_scalar_eof_without_line_feed: true, emit_comments: false };
        Parser::new_from_str_with_options(text, options).try_for_each(|outcome| match outcome {
            Ok((event, place)) => self.event(event, Span::new(file, place.byte_range().unwrap_or_default()), repairs),
            // Inside brackets, the scanner runs ahead and meets its own limit first.
            Err(error) if matches!(error.kind(), ErrorKind::RecursionLimitExceeded) => {
                let at = error.marker().byte_offset().unwrap_or_default();
                self.check_depth(limits::NESTING + 1, Span::new(file, at..at))
            }
            Err(error) => Err(Failure::Syntax(error)),
        })
    }

    fn event(&mut self, event: Event, span: Span, repairs: &Repairs) -> Result<(), Failure> {
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                if matches!(style, ScalarStyle::SingleQuoted { .. } | ScalarStyle::DoubleQuoted { .. }) {
                    self.free_indentation.push(span.range());
                }
                let value = repairs.restore(&value, span);
                let is_unknown = |tag: &&granit_parser::Tag| tag.parts().0 == "!" && merge_tag(Some(tag)).is_none();
                if value.is_empty() && tag.as_deref().filter(is_unknown).is_some() {
                    self.lone_tags.extend(last_tag(span, repairs.text()));
                }
                let span = if tag.as_deref().is_some_and(is_text_tag) { with_tag(span, repairs.text()) } else { span };
                self.scalar(&value, style, tag.as_deref(), span, anchor_id)?;
            }
            Event::SequenceStart { style, anchor_id, tag, .. } => {
                self.start(Value::List(Vec::new()), style, tag.as_deref(), span, anchor_id)?;
            }
            Event::MappingStart { style, anchor_id, tag, .. } => {
                self.start(Value::Map(Map::new()), style, tag.as_deref(), span, anchor_id)?;
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => self.end(span)?,
            Event::Alias { anchor_id, .. } => self.alias(anchor_id, span)?,
            _ => {}
        }
        Ok(())
    }

    fn scalar(
        &mut self,
        text: &str,
        style: ScalarStyle,
        tag: Option<&granit_parser::Tag>,
        span: Span,
        anchor: usize,
    ) -> Result<(), Failure> {
        let is_key = self.open.last().is_some_and(|open| open.node.as_map().is_some() && open.key.is_none());
        let value = match tag {
            _ if is_key => Value::Text(text.into()),
            Some(tag) => scalar::tagged(text, tag.suffix_in_namespace(STANDARD_TAGS).as_deref()).unwrap_or_else(|| {
                let error = Diagnostic::error(Code::YamlSyntax, "davit cannot read this value as its tag says");
                self.errors
                    .push(error.at(span, "").help("remove the tag; in place of `!!binary`, write the text itself"));
                Value::Null
            }),
            None if matches!(style, ScalarStyle::Plain { .. }) => scalar::resolve(text),
            None => Value::Text(text.into()),
        };
        let node = Node { value, span, key_span: span, tag: merge_tag(tag) };
        self.finish(node, anchor, Weight { bytes: 2 * size_of::<Node>() + text.len(), depth: 0 })
    }

    fn start(
        &mut self,
        value: Value,
        style: StructureStyle,
        tag: Option<&granit_parser::Tag>,
        span: Span,
        anchor: usize,
    ) -> Result<(), Failure> {
        self.check_depth(1, span)?;
        let flow = (style == StructureStyle::Flow).then(|| {
            self.free_indentation.push(span.range().start..usize::MAX);
            self.free_indentation.len() - 1
        });
        let node = Node { value, span, key_span: span, tag: merge_tag(tag) };
        let weight = Weight { bytes: 2 * size_of::<Node>(), depth: 1 };
        self.open.push(Open { node, anchor, weight, flow, key: None, merged: None });
        Ok(())
    }

    fn end(&mut self, closing: Span) -> Result<(), Failure> {
        let Some(Open { mut node, anchor, weight, flow, merged, .. }) = self.open.pop() else { return Ok(()) };
        if let Some(flow) = flow {
            self.free_indentation[flow].end = closing.range().end;
        }
        let end = if flow.is_some() { closing.range().end } else { closing.range().start };
        node.span = Span::new(self.file, node.span.range().start..end);
        node.key_span = node.span;
        if let (Some(merged), Some(map)) = (merged, node.as_map_mut()) {
            self.merge_keys(map, merged);
        }
        self.finish(node, anchor, weight)
    }

    /// Applies `<<`: the map's own keys win, then the earlier of several merged maps.
    fn merge_keys(&mut self, map: &mut Map, merged: Node) {
        let key_span = merged.key_span;
        let parents = if let Value::List(parents) = merged.value { parents } else { vec![merged] };
        for parent in parents {
            let Value::Map(parent) = parent.value else {
                let message = format!("`<<` takes a map or a list of maps, but this is {}", parent.describe());
                self.errors.push(
                    Diagnostic::error(Code::YamlSyntax, message)
                        .at(key_span, "")
                        .help("write `<<: *name` or `<<: [*a, *b]`"),
                );
                continue;
            };
            for (key, node) in parent {
                if !map.contains(&key) {
                    map.insert(key, node);
                }
            }
        }
    }

    fn alias(&mut self, anchor: usize, span: Span) -> Result<(), Failure> {
        let Some(weight) = self.anchors.get(&anchor).map(|(_, weight)| *weight) else {
            let error = Diagnostic::error(Code::YamlSyntax, "this alias is inside the anchor that it refers to");
            return Err(Failure::Limit(error.at(span, "").help("move it out of the anchor").into()));
        };
        self.check_depth(weight.depth, span)?;
        self.charge(weight, span)?;
        self.finish(self.anchors[&anchor].0.clone(), 0, weight)
    }

    fn check_depth(&self, more: usize, span: Span) -> Result<(), Failure> {
        if self.open.len() + more <= limits::NESTING {
            return Ok(());
        }
        let message = format!("the file nests deeper than the limit of {} levels", limits::NESTING);
        Err(Failure::Limit(Diagnostic::error(Code::LimitExceeded, message).at(span, "").help("flatten it").into()))
    }

    fn charge(&mut self, weight: Weight, span: Span) -> Result<(), Failure> {
        self.copied_bytes += weight.bytes;
        if self.copied_bytes <= self.alias_bytes {
            return Ok(());
        }
        let message = format!("aliases expand to more than the limit of {} MiB", self.alias_bytes >> 20);
        let error = Diagnostic::error(Code::LimitExceeded, message).at(span, "");
        Err(Failure::Limit(error.help("use fewer aliases inside anchors").into()))
    }

    /// Hands a complete node to the list or map that it is in.
    fn finish(&mut self, mut node: Node, anchor: usize, weight: Weight) -> Result<(), Failure> {
        if anchor != 0 {
            self.charge(weight, node.span)?;

            self.anchors.insert(anchor, (node.clone(), weight));
        }
        let Some(parent) = self.open.last_mut() else {
            self.documents.push(node);
            return Ok(());
        };
        parent.weight =
            Weight { bytes: parent.weight.bytes + weight.bytes, depth: parent.weight.depth.max(weight.depth + 1) };
        match (&mut parent.node.value, parent.key.take()) {
            (Value::List(items), _) => items.push(node),
            (Value::Map(map), Some((key, key_span))) => {
                node.key_span = key_span;
                let is_bare_merge = key == "<<" && key_span.range().len() == key.len();
                let earlier = if is_bare_merge { parent.merged.replace(node) } else { map.insert(key.clone(), node) };
                self.errors.extend(earlier.map(|earlier| duplicate_key(&key, earlier.key_span, key_span)));
            }
            _ => {
                if node.as_str().is_none() {
                    let error =
                        Diagnostic::error(Code::YamlSyntax, format!("a key must be text, not {}", node.describe()));
                    self.errors.push(error.at(node.span, "").help("quote a value that starts with `{` or `[`"));
                }
                parent.key = Some((node.text().into(), node.span));
            }
        }
        Ok(())
    }
}

fn duplicate_key(key: &str, first: Span, second: Span) -> Diagnostic {
    Diagnostic::error(Code::DuplicateKey, format!("`{key}` is set twice in one map"))
        .also(first, "first here")
        .at(second, "and again here")
        .help(if key == "<<" { "merge several maps with one list: `<<: [*a, *b]`" } else { "remove one of them" })
}

fn is_text_tag(tag: &granit_parser::Tag) -> bool {
    tag.core_suffix() == Some("str")
}

/// Widens a scalar's place over its tag, so that the source no longer looks like a bare number or date.
fn with_tag(span: Span, text: &str) -> Span {
    let range = span.range();
    let before = text.get(..range.start).unwrap_or_default().trim_end();
    Span::new(span.file, before.strip_suffix("!!str").map_or(range.start, str::len)..range.end)
}

/// The tag that ends at or before an empty scalar.
fn last_tag(span: Span, text: &str) -> Option<Span> {
    let before = text.get(..span.range().end)?.trim_end();
    let word = before.rsplit(char::is_whitespace).next()?;
    Some(Span::new(span.file, before.len() - word.len() + word.find('!')?..before.len()))
}

fn merge_tag(tag: Option<&granit_parser::Tag>) -> Option<Tag> {
    match tag?.parts() {
        ("!", "reset") => Some(Tag::Reset),
        ("!", "override") => Some(Tag::Override),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn json(text: &str) -> Result<String, Vec<&'static str>> {
        let mut report = Report::default();
        let file = report.sources.add("test.yaml".into(), text.into());
        let documents = parse(file, &mut report);
        let codes = report.diagnostics.iter().map(|diagnostic| diagnostic.code.name()).collect();
        documents.map(|documents| serde_json::to_string(&documents[0]).unwrap()).ok_or(codes)
    }

    #[test]
    fn loads_the_forms_that_only_compose_takes() {
        assert_eq!(json("a: [cat, -, x, -]").unwrap(), r#"{"a":["cat","-","x","-"]}"#);
        assert_eq!(json("a:\n  b: [\n\tx,\n\t\t\"y\"\n\t]\n").unwrap(), r#"{"a":{"b":["x","y"]}}"#);
        assert_eq!(json("a:\n  b: \"x\n\ty\"\n").unwrap(), r#"{"a":{"b":"x y"}}"#);
        assert_eq!(json("a: \"x\"#é\nb: 1").unwrap(), r#"{"a":"x","b":1}"#);
        assert_eq!(json(r#"a: "\\' it\'s \'""#).unwrap(), r#"{"a":"\\' it's '"}"#);
    }

    #[test]
    fn a_tab_does_not_indent_a_block() {
        assert_eq!(json("a:\n\tb: 1\n"), Err(vec!["yaml-syntax"]));
        assert_eq!(json("a:\n  b: 1\n\tc: 1\n"), Err(vec!["yaml-syntax"]));
    }

    #[test]
    fn refuses_each_duplicate_key() {
        assert_eq!(json("a: 1\na: 2\nb: {c: 1, c: 1}"), Err(vec!["duplicate-key"; 2]));
    }

    #[test]
    fn refuses_an_alias_bomb_a_loop_and_deep_nesting() {
        let levels: String = (1..30).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1)).collect();
        assert_eq!(json(&format!("a0: &a0 x\n{levels}")), Err(vec!["limit-exceeded"]));
        assert_eq!(json(&("[".repeat(100) + &"]".repeat(100))), Err(vec!["limit-exceeded"]));
        assert_eq!(json(&"[".repeat(1 << 16)), Err(vec!["limit-exceeded"]));
        assert_eq!(json("a: &a [*a]"), Err(vec!["yaml-syntax"]));
    }
}
