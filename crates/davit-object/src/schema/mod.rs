//! The fields of Kubernetes' built-in kinds.
//!
//! A line of `kubernetes.txt` is `API-VERSION/KIND TYPE`, or a type and its fields as `name:TYPE`, with `!` after a
//! required name. `[a+b]T` is a list whose items are told apart by `a` and `b`, `{}T` a map, and `=A|B` a choice.

mod fit;

use std::collections::HashMap;
use std::sync::{LazyLock, OnceLock};

pub use self::fit::{drop_unknown_fields, quote_numbers};
use crate::kinds::group_of;

/// The OpenAPI calls these required, but the server fills them in.
const DEFAULTED: [(&str, &str); 2] =
    [("rbac.v1.RoleRef", "apiGroup"), ("batch.v1.PodFailurePolicyOnPodConditionsPattern", "status")];

#[derive(Clone, Copy, PartialEq)]
pub struct Type(pub &'static str);

pub enum Shape {
    Any,
    Text,
    /// The choices, between `|`.
    Choice(&'static str),
    Int32,
    Int64,
    Bool,
    Quantity,
    IntOrText,
    Base64,
    /// The keys that tell items apart, between `+`, and the items' type.
    List(&'static str, Type),
    Map(Type),
    Object(&'static [Field]),
}

pub struct Field {
    pub name: &'static str,
    pub required: bool,
    pub value: Type,
}

struct Row {
    text: &'static str,
    fields: OnceLock<Vec<Field>>,
}

static ROWS: LazyLock<HashMap<&str, Row>> = LazyLock::new(|| {
    let rows = include_str!("kubernetes.txt").lines().filter_map(|line| line.split_once(' '));
    rows.map(|(name, text)| (name, Row { text, fields: OnceLock::new() })).collect()
});

impl Type {
    pub const ANY: Type = Type("any");
    pub const CONTAINER: Type = Type("core.v1.Container");

    /// [`Type::ANY`] for a kind that is not built in.
    pub fn of_kind(api_version: &str, kind: &str) -> Type {
        ROWS.get(format!("{api_version}/{kind}").as_str()).map_or(Type::ANY, |row| Type(row.text))
    }

    pub fn shape(self) -> Shape {
        match self.0 {
            "any" => Shape::Any,
            "text" => Shape::Text,
            "int32" => Shape::Int32,
            "int64" => Shape::Int64,
            "bool" => Shape::Bool,
            "quantity" => Shape::Quantity,
            "int-or-text" => Shape::IntOrText,
            "base64" => Shape::Base64,
            text => (text.strip_prefix('=').map(Shape::Choice))
                .or_else(|| Some(Shape::Map(Type(text.strip_prefix("{}")?))))
                .or_else(|| text.strip_prefix('[')?.split_once(']').map(|(keys, item)| Shape::List(keys, Type(item))))
                .or_else(|| {
                    ROWS.get(text).map(|row| Shape::Object(row.fields.get_or_init(|| parse_fields(text, row.text))))
                })
                .unwrap_or(Shape::Any),
        }
    }

    pub fn fields(self) -> &'static [Field] {
        if let Shape::Object(fields) = self.shape() { fields } else { &[] }
    }

    pub fn child(self, key: &str) -> Type {
        match self.shape() {
            Shape::Map(value) => value,
            Shape::Object(fields) => {
                fields.iter().find(|field| field.name == key).map_or(Type::ANY, |field| field.value)
            }
            _ => Type::ANY,
        }
    }

    /// `Container` for `core.v1.Container`.
    pub fn name(self) -> &'static str {
        self.0.rsplit('.').next().unwrap_or_default()
    }
}

/// Each built-in kind, with its API version.
pub fn kinds() -> impl Iterator<Item = (&'static str, &'static str)> {
    ROWS.keys().filter_map(|name| name.rsplit_once('/'))
}

pub(crate) fn is_built_in(group: &str, kind: &str) -> bool {
    kinds().any(|(api_version, known)| known == kind && group_of(api_version) == group)
}

fn parse_fields(owner: &str, text: &'static str) -> Vec<Field> {
    let field = |(name, value): (&'static str, &'static str)| {
        let bare = name.trim_end_matches('!');
        Field { name: bare, required: bare != name && !DEFAULTED.contains(&(owner, bare)), value: Type(value) }
    };
    text.split(' ').filter_map(|field| field.split_once(':')).map(field).collect()
}
