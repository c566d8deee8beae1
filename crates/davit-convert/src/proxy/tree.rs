//! Traefik's settings as a tree. Its labels, flags and variables spell a path of keys, in any case.

use std::collections::BTreeMap;

use davit_compose::{Key, Service};
use davit_document::{Map, Node, Text, Value};

const DEEPEST: usize = 16;
/// The keys whose values a label separates by commas, and a file has to list.
const LISTS: [&str; 24] = [
    "accesscontrolallowheaders",
    "accesscontrolallowmethods",
    "accesscontrolalloworiginlist",
    "accesscontrolalloworiginlistregex",
    "accesscontrolexposeheaders",
    "addauthcookiestoresponse",
    "allowedhosts",
    "alloworigins",
    "authrequestheaders",
    "authresponseheaders",
    "encodings",
    "endpoints",
    "entrypoints",
    "excludedcontenttypes",
    "excludedips",
    "hostsproxyheaders",
    "includedcontenttypes",
    "middlewares",
    "parentrefs",
    "prefixes",
    "rootcas",
    "sans",
    "sourcerange",
    "users",
];

pub(crate) fn field<'n>(node: &'n Node, path: &[&str]) -> &'n Node {
    path.iter().fold(node, |node, wanted| node.get(spelling(node, wanted)))
}

/// As [`field`], but it makes the maps that are missing.
pub(crate) fn place<'n>(node: &'n mut Node, path: &[&str]) -> &'n mut Node {
    path.iter().fold(node, |node, wanted| {
        let key = spelling(node, wanted);
        if node.as_map().is_none() {
            node.value = Value::Map(Map::new());
        }
        node.branch(key)
    })
}

pub(super) fn take(node: &mut Node, key: &str) -> Node {
    node.remove(spelling(node, key)).unwrap_or_default()
}

fn spelling(node: &Node, wanted: &str) -> Text {
    node.entries().map(|(key, _)| key).find(|key| key.eq_ignore_ascii_case(wanted)).unwrap_or(wanted).into()
}

/// As Go reads a boolean. None for any other value.
pub(super) fn flag(node: &Node) -> Option<bool> {
    match (&node.value, node.text().trim().to_ascii_lowercase().as_str()) {
        (Value::Bool(flag), _) => Some(*flag),
        (_, "true" | "t" | "1") => Some(true),
        (_, "false" | "f" | "0") => Some(false),
        _ => None,
    }
}

/// Of a section that is there or not, such as `tls`.
pub(super) fn is_on(node: &Node) -> bool {
    flag(node).unwrap_or(!node.is_null())
}

/// Each setting is a name with dots, and its value.
pub(super) fn of<'s>(settings: impl Iterator<Item = (&'s str, Node)>) -> Node {
    // `tls=true` goes before the keys below it, and `tls=false` overrules them.
    let mut settings = Vec::from_iter(settings);
    settings.sort_by_key(|(name, value)| (flag(value) == Some(false), name.matches('.').count()));
    let mut root = Node::default();
    for (name, value) in settings {
        let mut node = &mut root;
        for key in name.splitn(DEEPEST, '.') {
            node = place(node, &[key]);
            (node.span, node.key_span) = (node.span.or(value.span), node.key_span.or(value.key_span));
        }
        *node = value;
    }
    make_lists(&mut root, "");
    root
}

/// What stands below `traefik.`. A swarm reads the labels under `deploy`.
pub(super) fn of_labels(service: &Service, with_deploy: bool) -> Node {
    let own = service
        .labels
        .iter()
        .map(|label| (label.name.value.as_str(), Node { key_span: label.name.span, ..Node::from(&label.value) }));
    let of_deploy = service.keys.dig(&[Key::Deploy, Key::Labels]).entries().filter(|_| with_deploy);
    let all = own.chain(of_deploy.map(|(name, value)| (name, value.clone())));
    of(all.filter_map(|(name, value)| Some((name.strip_prefix("traefik.")?, value))))
}

fn make_lists(node: &mut Node, parent: &str) {
    let Some(map) = node.as_map_mut() else { return };
    let mut indexed = BTreeMap::<Text, BTreeMap<u32, Node>>::new();
    for (key, child) in map.iter_mut() {
        let key = key.to_ascii_lowercase();
        let is_list = LISTS.contains(&key.as_str())
            || matches!((parent, key.as_str()), ("errors", "status") | ("stripprefixregex", "regex"));
        // The names of headers are the user's own.
        if let Some(text) = child.as_str().filter(|_| is_list && !parent.starts_with("custom")) {
            let items = text.split(',').map(str::trim).filter(|item| !item.is_empty());
            child.value = Node::list(items.map(|item| Node::from(item).at(child.span))).value;
        }
        make_lists(child, &key);
    }
    map.retain(|key, child| {
        let item = key.strip_suffix(']').and_then(|start| start.split_once('['));
        let item = item.and_then(|(name, index)| Some((name, index.parse().ok()?)));
        item.map(|(name, index)| indexed.entry(name.into()).or_default().insert(index, child.clone())).is_none()
    });
    indexed.into_iter().for_each(|(name, items)| map.set(name, Node::list(items.into_values())));
}

pub(crate) fn yaml(node: &Node) -> String {
    let mut text = String::new();
    davit_document::to_yaml(node, &mut text);
    text
}

/// Visits each text, with the key above it in lower case.
pub(super) fn each_text(node: &mut Node, key: &str, visit: &mut impl FnMut(&str, &mut Text)) {
    match &mut node.value {
        Value::Text(text) => visit(key, text),
        Value::List(items) => items.iter_mut().for_each(|item| each_text(item, key, visit)),
        Value::Map(map) => map.iter_mut().for_each(|(key, child)| each_text(child, &key.to_ascii_lowercase(), visit)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_become_what_the_file_provider_takes() {
        let labels = [
            ("r.tls.domains[1].main", "b"),
            ("r.TLS.domains[0].sans", "a, c"),
            ("r.tls", "true"),
            ("r.entryPoints", "web,websecure"),
            ("off.tls", "false"),
            ("off.tls.certresolver", "le"),
            ("m.customRequestHeaders.Users", "a,b"),
        ];
        assert_eq!(
            of(labels.into_iter().map(|(name, value)| (name, value.into()))).to_json(),
            r#"{"r":{"tls":{"domains":[{"sans":["a","c"]},{"main":"b"}]},"entryPoints":["web","websecure"]},"off":{"tls":"false"},"m":{"customRequestHeaders":{"Users":"a,b"}}}"#
        );
    }
}
