//! Fits a pod's `spec` to its types.

use davit_document::{Node, Span, Value, text};

use super::{Shape, Type};

const POD_SPEC: Type = Type("core.v1.PodSpec");

/// Takes out what Kubernetes has no field for.
pub fn drop_unknown_fields(spec: &mut Node) {
    visit(spec, POD_SPEC, &|node, of| {
        if let (Shape::Object(fields), Value::Map(map)) = (of.shape(), &mut node.value) {
            map.retain(|key, child| !child.is_null() && fields.iter().any(|field| field.name == key));
        }
    });
}

/// Where Kubernetes wants text, turns the numbers that were written at the chosen places into that.
pub fn quote_numbers(spec: &mut Node, is_chosen: impl Fn(Span) -> bool) {
    visit(spec, POD_SPEC, &|node, of| {
        if let Some(number) = node.as_int().filter(|_| matches!(of.shape(), Shape::Text) && is_chosen(node.span)) {
            node.value = Value::Text(text!("{number}"));
        }
    });
}

fn visit(node: &mut Node, of: Type, fit: &impl Fn(&mut Node, Type)) {
    fit(node, of);
    match of.shape() {
        Shape::List(_, item) => node.items_mut().iter_mut().for_each(|node| visit(node, item, fit)),
        _ => node.entries_mut().for_each(|(key, child)| visit(child, of.child(key), fit)),
    }
}
