//! Blocks in a form that means the same when it is written out and read again without its library.

use davit_document::{Node, Report, Sources, Text, Value, text};
use davit_object::merge::FINAL;

use crate::Library;
use crate::references::ROOTS;
use crate::written::scalar_text;

impl Library {
    /// One block for each part of `used`, with its parents and references worked in.
    pub fn standalone(&mut self, used: &Node, report: &mut Report) -> Option<Vec<Node>> {
        let parts = if let Value::List(parts) = &used.value { &parts[..] } else { std::slice::from_ref(used) };
        let blocks: Vec<Option<Node>> = parts.iter().map(|part| self.compose(part, None, report)).collect();
        let mut blocks: Vec<Node> = blocks.into_iter().collect::<Option<_>>()?;
        blocks.retain(|block| !block.is_null());
        blocks.iter_mut().for_each(|block| spell_out("", block, &report.sources));
        Some(blocks)
    }
}

fn spell_out(key: &str, node: &mut Node, sources: &Sources) {
    // Where it is taken as text, `1.10` or `007` keeps its spelling. Only a mode is meant as a number in another base.
    if matches!(node.value, Value::Int(_) | Value::Float(_))
        && !matches!(key, "mode" | "defaultMode")
        && let Some(written) = scalar_text(node, sources).filter(|written| *written != node.to_json())
    {
        node.value = Value::Text(written);
    }
    match &mut node.value {
        Value::Text(text) => *text = escaped(text),
        Value::List(items) => items.iter_mut().for_each(|item| spell_out(key, item, sources)),
        Value::Map(map) => {
            for (key, mut child) in std::mem::take(map) {
                spell_out(&key, &mut child, sources);
                let ending = child.tag.take().map_or("", |_| FINAL);
                map.insert(text!("{}{ending}", escaped(&key)), child);
            }
        }
        _ => {}
    }
}

/// What looks like a reference by now is the user's text.
fn escaped(text: &str) -> Text {
    ROOTS.iter().fold(text.into(), |text: Text, root| text.replace(&format!("$({root}"), &format!("$$({root}")).into())
}
