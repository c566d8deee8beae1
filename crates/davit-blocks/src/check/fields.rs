//! Fields and their types, by the schema.

use base64::prelude::{BASE64_STANDARD, Engine};
use davit_document::{Code, Diagnostic, Node, Value, did_you_mean, quoted_list};
use davit_object::quantity;
use davit_object::schema::{Field, Shape, Type};

use super::Checker;
use crate::render::CONTAINER_VOCABULARY;

impl Checker<'_> {
    /// `key` is the field that holds `node`.
    pub(super) fn value(&mut self, key: &str, node: &Node, of: Type) {
        let expected = match (of.shape(), &node.value) {
            (Shape::Any, _)
            | (Shape::Text, Value::Text(_))
            | (Shape::Bool, Value::Bool(_))
            | (Shape::Int64, Value::Int(_)) => return,
            (Shape::IntOrText, Value::Text(text)) if text.parse::<i64>().is_ok() => {
                return self.fail(Code::WrongType, node, format!("`{key}` takes a number without quotes"));
            }
            (Shape::IntOrText, Value::Text(_)) | (Shape::Quantity, Value::Int(_) | Value::Float(_)) => return,
            (Shape::Int32 | Shape::IntOrText, Value::Int(number)) if i32::try_from(*number).is_ok() => return,
            (Shape::Quantity, Value::Text(text)) if quantity::parse(text).is_some() => return,
            (Shape::Base64, Value::Text(text)) if BASE64_STANDARD.decode(text.replace(['\n', '\r'], "")).is_ok() => {
                return;
            }
            (Shape::Choice(choices), Value::Text(text))
                if text.is_empty() || choices.split('|').any(|choice| choice == text) =>
            {
                return;
            }
            (Shape::List(_, item), Value::List(items)) => {
                return items.iter().for_each(|node| self.value(key, node, item));
            }
            (Shape::Map(value), Value::Map(map)) => {
                return map.iter().for_each(|(key, node)| self.value(key, node, value));
            }
            (Shape::Object(fields), Value::Map(_)) => return self.fields(node, of, fields),
            (Shape::Quantity, Value::Text(_)) => {
                return self.fail(
                    Code::BadValue,
                    node,
                    format!("`{key}` must be a quantity, such as `500m`, `2` or `1Gi`"),
                );
            }
            (Shape::Base64, Value::Text(_)) => {
                return self.fail(Code::BadValue, node, format!("`{key}` must be base64"));
            }
            (Shape::Choice(choices), Value::Text(_)) => {
                let choices = quoted_list(choices.split('|').filter(|choice| !choice.is_empty()));
                return self.fail(Code::BadValue, node, format!("`{key}` must be one of {choices}"));
            }
            (Shape::Int32 | Shape::IntOrText, Value::Int(_)) => {
                return self.fail(Code::BadValue, node, format!("`{key}` must be below 2³¹"));
            }
            (Shape::Text | Shape::Choice(_) | Shape::Base64, _) => "text",
            (Shape::Int32 | Shape::Int64, _) => "a whole number",
            (Shape::IntOrText, _) => "a whole number or text",
            (Shape::Quantity, _) => "a quantity",
            (Shape::Bool, _) => "`true` or `false`",
            (Shape::List(..), _) => "a list",
            (Shape::Map(_) | Shape::Object(_), _) => "a map",
        };
        let error = Diagnostic::error(
            Code::WrongType,
            format!("`{}` takes {expected}, but this is {}", key.trim_matches('`'), node.describe()),
        );
        let is_scalar = matches!(node.value, Value::Bool(_) | Value::Int(_) | Value::Float(_));
        self.report.add(
            self.located(error, node.span)
                .maybe_help((expected == "text" && is_scalar).then(|| "put it in quotes".into())),
        );
    }

    fn fields(&mut self, node: &Node, of: Type, fields: &[Field]) {
        for (key, child) in node.entries() {
            match fields.iter().find(|field| field.name == key) {
                Some(field) => self.value(key, child, field.value),
                None => self.unknown(key, child, of, fields),
            }
        }
        for field in fields.iter().filter(|field| field.required && node.get(field.name).is_null()) {
            self.fail(Code::MissingKey, node, format!("a {} needs `{}`", of.name(), field.name));
        }
    }

    fn unknown(&mut self, key: &str, node: &Node, of: Type, fields: &[Field]) {
        let message = format!("a {} has no field `{key}`", of.name());
        let vocabulary = CONTAINER_VOCABULARY.into_iter().filter(|known| of == Type::CONTAINER && *known != key);
        let hint = did_you_mean(key, fields.iter().map(|field| field.name).chain(vocabulary));
        let diagnostic = match self.allow_unknown_fields {
            true => Diagnostic::note(Code::UnknownField, message).maybe_help(hint),
            false => Diagnostic::error(Code::UnknownField, message)
                .help(hint.unwrap_or("if the cluster is newer than davit, pass `--allow-unknown-fields`".into())),
        };
        self.report.add(self.located(diagnostic, node.key_span));
    }
}
