//! Marks the parts of a Compose or block file that a message must not quote.

use crate::{Node, Sources, Span, Text, Value};

/// Keys under which people keep passwords.
const SENSITIVE: [&str; 16] = [
    "slots",
    "args",
    "binaryData",
    "command",
    "content",
    "data",
    "dockerfile_inline",
    "driver_opts",
    "entrypoint",
    "environment",
    "headers",
    "options",
    "stash",
    "stringData",
    "test",
    "value",
];
/// Words that make any other key or label sensitive.
const TELLTALES: [&str; 9] = ["secret", "pass", "pwd", "token", "auth", "key", "credential", "converter", "env"];
const SECTIONS: [&str; 6] = ["blocks", "services", "volumes", "networks", "secrets", "configs"];

pub fn conceal_secrets(document: &Node, sources: &mut Sources) {
    for (key, node) in document.entries() {
        if SECTIONS.contains(&key) {
            // A service may well be called `auth`.
            node.entries().for_each(|(_, entry)| search(entry, sources));
        } else {
            search_under(key, node, sources);
        }
    }
}

fn search(node: &Node, sources: &mut Sources) {
    let text = node.text();
    let has_secret_default = text.contains('$')
        && text.split("${").skip(1).any(|rest| rest.split_once('-').is_some_and(|(name, _)| is_telltale(name)));
    if has_login(text) || has_secret_default {
        sources.conceal(node.span);
    }
    for item in node.items() {
        match item.text().split_once('=').or_else(|| item.text().split_once(": ")) {
            Some((key, _)) if is_telltale(key) => conceal_values(item, sources),
            _ => search(item, sources),
        }
    }
    node.entries().for_each(|(key, child)| search_under(key, child, sources));
}

fn search_under(key: &str, node: &Node, sources: &mut Sources) {
    if SENSITIVE.contains(&key) || (key != "secrets" && key != "env_file" && is_telltale(key)) {
        conceal_values(node, sources);
    } else {
        search(node, sources);
    }
}

fn has_login(text: &str) -> bool {
    text.contains('@') && text.split_once("://").is_some_and(|(_, rest)| rest.contains('@'))
}

/// Whether a variable looks as if it should stay out of a repository.
pub fn is_secret_variable(name: &str, value: &str) -> bool {
    const FURTHER: [&str; 7] = ["salt", "private", "dsn", "cert", "hook", "cookie", "licen"];
    // `env` is a telltale for the keys that hold variables, not for `NODE_ENV`.
    let is_telling = |text: &str| {
        let text = text.to_ascii_lowercase().replace("env", "");
        is_telltale(&text) || FURTHER.iter().any(|word| text.contains(word)) || text.split('_').any(|word| word == "pw")
    };
    is_telling(name) || has_login(value) || (value.contains('=') && is_telling(value))
}

/// Whether something of this name tends to hold a secret.
pub fn is_telltale(key: &str) -> bool {
    let key = Text::from(key).to_ascii_lowercase();
    let mut tails = (0..key.len()).map(|at| &key.as_bytes()[at..]);
    tails.any(|tail| TELLTALES.iter().any(|word| tail.starts_with(word.as_bytes())))
}

/// Conceals every value in `node`, but not its keys, nor the `NAME=` of an assignment.
pub fn conceal_values(node: &Node, sources: &mut Sources) {
    match &node.value {
        Value::List(items) => items.iter().for_each(|item| conceal_values(item, sources)),
        Value::Map(map) => {
            for (key, child) in map.iter() {
                // `NAME=value:` and `{name:value}` are slips that put a value in a key.
                if key.contains('=') || (key.contains(':') && child.is_null()) {
                    sources.conceal(child.key_span);
                }
                conceal_values(child, sources);
            }
        }
        Value::Null => {}
        Value::Text(text) if is_reference(text) => {}
        _ => {
            let item = (node.key_span == node.span).then(|| sources.written(node.span));
            let name = item.and_then(|item| item.split_once('=')).map(|(name, _)| name);
            let is_name = |name: &&str| name.chars().all(|c| c.is_ascii_alphanumeric() || "_.\"'".contains(c));
            let shown = name.filter(is_name).filter(|_| !node.text().ends_with('=')).map_or(0, |name| name.len() + 1);
            let range = node.span.range();
            sources.conceal(Span::new(node.span.file, range.start + shown..range.end));
        }
    }
}

/// `$(values.a)` only says where the secret is.
fn is_reference(text: &str) -> bool {
    let path =
        ["$(values.", "$(stash.", "$(slot."].into_iter().find_map(|start| text.strip_prefix(start)?.strip_suffix(')'));
    path.is_some_and(|path| !path.contains(')'))
}
