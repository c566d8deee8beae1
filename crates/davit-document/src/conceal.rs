//! Marks the parts of a Compose or block file that a message must not quote.

use foldhash::HashSet;

use crate::command_words::secret_words;
use crate::telltale::{has_login, is_telltale};
use crate::{Node, Sources, Span, Value};

/// Keys under which people keep passwords.
const SENSITIVE: [&str; 12] = [
    "binaryData",
    "content",
    "data",
    "dockerfile_inline",
    "driver_opts",
    "environment",
    "headers",
    "options",
    "slots",
    "stash",
    "stringData",
    "value",
];
/// Keys that hold a command line, in which only some words may be secret.
const COMMANDS: [&str; 4] = ["args", "command", "entrypoint", "test"];
const SECTIONS: [&str; 6] = ["blocks", "services", "volumes", "networks", "secrets", "configs"];

pub fn conceal_secrets(document: &Node, sources: &mut Sources) {
    let mut search = Search::new(sources);
    for (key, node) in document.entries() {
        if SECTIONS.contains(&key) {
            // A service may well be called `auth`.
            node.entries().for_each(|(_, entry)| search.node(entry));
        } else {
            search.under(key, node);
        }
    }
    search.finish().into_iter().for_each(|span| sources.conceal(span));
}

/// Conceals every value in `node`, but not its keys, nor the `NAME=` of an assignment.
pub fn conceal_values(node: &Node, sources: &mut Sources) {
    let mut search = Search::new(sources);
    search.values(node);
    search.finish().into_iter().for_each(|span| sources.conceal(span));
}

struct Search<'a> {
    sources: &'a Sources,
    found: Vec<Span>,
    /// The values that stand under a name such as `DB_PASSWORD`. A command may repeat them.
    passwords: HashSet<&'a str>,
    commands: Vec<&'a Node>,
}

impl<'a> Search<'a> {
    fn new(sources: &'a Sources) -> Self {
        Search { sources, found: Vec::new(), passwords: HashSet::default(), commands: Vec::new() }
    }

    fn finish(mut self) -> Vec<Span> {
        let words = self.commands.iter().flat_map(|command| secret_words(command, &self.passwords, self.sources));
        self.found.extend(words);
        self.found
    }

    fn node(&mut self, node: &'a Node) {
        let text = node.text();
        let has_secret_default = text.contains('$')
            && text.split("${").skip(1).any(|rest| rest.split_once('-').is_some_and(|(name, _)| is_telltale(name)));
        if has_login(text) || has_secret_default {
            self.found.push(node.span);
        }
        for item in node.items() {
            match item.text().split_once('=').or_else(|| item.text().split_once(": ")) {
                Some((key, _)) if is_telltale(key) => self.values(item),
                _ => self.node(item),
            }
        }
        node.entries().for_each(|(key, child)| self.under(key, child));
    }

    fn under(&mut self, key: &str, node: &'a Node) {
        // The `args` of a build are variables.
        let is_word = |item: &Node| item.children().next().is_none() && !(key == "args" && is_assignment(item.text()));
        if COMMANDS.contains(&key) && node.as_map().is_none() && node.items().iter().all(is_word) {
            self.commands.push(node);
        } else if COMMANDS.contains(&key)
            || SENSITIVE.contains(&key)
            || (key != "secrets" && key != "env_file" && is_telltale(key))
        {
            self.values(node);
        } else {
            self.node(node);
        }
    }

    fn values(&mut self, node: &'a Node) {
        match &node.value {
            Value::List(items) => items.iter().for_each(|item| self.values(item)),
            Value::Map(map) => {
                for (key, child) in map.iter().filter(|(key, child)| *key != "generate" || !child.is_true()) {
                    // `NAME=value:` and `{name:value}` are slips that put a value in a key.
                    if key.contains('=') || (key.contains(':') && child.is_null()) {
                        self.found.push(child.key_span);
                    }
                    self.passwords.extend(child.as_str().filter(|_| is_telltale(key)));
                    self.values(child);
                }
            }
            Value::Null => {}
            Value::Text(text) if is_reference(text) => {}
            _ => {
                let assignment = node.text().split_once('=').filter(|(name, _)| is_telltale(name));
                self.passwords.extend(assignment.map(|(_, value)| value));
                let item = (node.key_span == node.span).then(|| self.sources.written(node.span));
                let name = item.and_then(|item| item.split_once('=')).map(|(name, _)| name);
                let is_name = |name: &&str| name.chars().all(|c| c.is_ascii_alphanumeric() || "_.\"'".contains(c));
                let shown =
                    name.filter(is_name).filter(|_| !node.text().ends_with('=')).map_or(0, |name| name.len() + 1);
                let range = node.span.range();
                self.found.push(Span::new(node.span.file, range.start + shown..range.end));
            }
        }
    }
}

fn is_assignment(text: &str) -> bool {
    text.contains('=') && !text.starts_with('-')
}

/// `$(values.a)` only says where the secret is.
fn is_reference(text: &str) -> bool {
    let path =
        ["$(values.", "$(stash.", "$(slot."].into_iter().find_map(|start| text.strip_prefix(start)?.strip_suffix(')'));
    path.is_some_and(|path| !path.contains(')'))
}
