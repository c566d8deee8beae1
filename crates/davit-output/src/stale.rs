//! How the output folder differs from what would be written, with no Secret's value in it.

use std::collections::HashSet;

use davit_document::{Node, Text, parse_single, to_yaml};

use crate::chart;
use crate::diff::unified;

/// `old` and `new` are empty for a file that is not there.
pub(crate) fn file_diff(path: &str, name: &str, [old, new]: [&str; 2], is_withheld: bool) -> String {
    let may_be_secret = name.ends_with("secret.yaml") || name.ends_with(".json") || name == chart::SECRETS;
    let [before, after] = match may_be_secret {
        true => masked(name, [old, new]),
        false => [old, new].map(String::from),
    };
    let [from, to] = [old, new].map(|text| if text.is_empty() { "/dev/null" } else { path });
    match is_withheld || before == after {
        true => format!("--- {from}\n+++ {to}\n"),
        false => unified((from, &before), (to, &after)),
    }
}

/// As YAML, in which a value shows only whether the other side has it too. What cannot be read shows as empty.
fn masked(name: &str, texts: [&str; 2]) -> [String; 2] {
    let mut sides = texts.map(|text| parse_single(text).unwrap_or_default());
    let [before, after] = sides.each_mut().map(|side| {
        let mut values = HashSet::new();
        secret_values(side, "", name == chart::SECRETS, &mut |path, value| values.extend([(path, value.to_json())]));
        values
    });
    let [old, new] = sides;
    [(old, after, "*** (before)"), (new, before, "*** (after)")].map(|(mut side, other, changed)| {
        secret_values(&mut side, "", name == chart::SECRETS, &mut |path, value| {
            *value = if other.contains(&(path, value.to_json())) { "***" } else { changed }.into();
        });
        let mut text = String::new();
        side.present().into_iter().for_each(|side| to_yaml(side, &mut text));
        text
    })
}

fn secret_values(node: &mut Node, path: &str, is_secret: bool, visit: &mut impl FnMut(Text, &mut Node)) {
    if is_secret && node.as_map().is_none() && !node.is_null() {
        return visit(path.into(), node);
    }
    let secret = (node.get("kind").text() == "Secret").then(|| Text::from(node.dig(&["metadata", "name"]).text()));
    for (key, child) in node.entries_mut() {
        let is_data = secret.is_some() && matches!(key, "data" | "stringData");
        secret_values(child, &format!("{}/{key}", secret.as_deref().unwrap_or(path)), is_secret || is_data, visit);
    }
    node.items_mut().iter_mut().for_each(|item| secret_values(item, path, is_secret, visit));
}
