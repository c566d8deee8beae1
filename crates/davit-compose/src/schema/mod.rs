//! The Compose specification as a table: each key's shape, and how it merges and prints.

use crate::Key;

mod resources;
mod service;

pub(crate) use resources::{EXTERNAL, FILE, INCLUDE};
pub(crate) use service::SERVICE;

#[derive(Clone, Copy)]
pub(crate) enum Shape {
    Text,
    /// Text, a number or a boolean, kept as text.
    Scalar,
    /// Text or a number, kept as text.
    Numeral,
    /// Text that passes a test, and what the test expects.
    Checked(fn(&str) -> bool, &'static str),
    Choice(&'static [&'static str]),
    /// Relative to the folder of the file's project.
    Path,
    /// A path, unless it is a URL.
    Context,
    Flag,
    Int,
    /// A whole number between these two.
    Within(i64, i64),
    Float,
    Size,
    /// A size that must not be a bare number.
    SizeText,
    Duration,
    /// Permission bits, octal when written as text.
    Mode,
    /// A number of devices, or `all`.
    Count,
    /// A list, or one string to split. A later file replaces it.
    Command,
    HealthTest,
    /// `KEY=value` items or a map; a missing value is empty.
    Pairs,
    /// Like `Pairs`, but a missing value stays null.
    Variables,
    Hosts,
    Ulimit,
    List(&'static Shape, Identity),
    /// A list, or its only item.
    Several(&'static Shape, Identity),
    Object(&'static [Field]),
    /// A map whose keys the user chooses.
    Named(&'static Shape),
    /// Also has a short syntax.
    Short(Short, &'static Shape),
    Nullable(&'static Shape),
    Any,
}

/// What makes two list items the same one, of which the later stays.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Identity {
    /// Items may repeat, but a later file adds only those that are new.
    Never,
    /// Like `Never`, but a repeat is an error.
    Unique,
    /// A later file's items replace the list, each laid over the earlier one of its subnet.
    Subnet,
    Value,
    Field(Key),
    Port,
    /// The target, which defaults to this folder and the source.
    Target(&'static str),
}

impl Identity {
    pub(crate) fn picks_last(self) -> bool {
        !matches!(self, Identity::Never | Identity::Unique | Identity::Subnet)
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Short {
    /// Text stands for a map with this one key.
    OneKey(Key),
    /// A list of names stands for a map of nulls.
    Names,
    DependsOn,
    Device,
    Gpus,
    Mount,
    Ports,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Printed {
    UnlessBlank,
    IfSet,
    Always,
    Never,
}

pub(crate) struct Field {
    pub(crate) key: Key,
    pub(crate) shape: Shape,
    pub(crate) required: bool,
    pub(crate) printed: Printed,
}

const fn field(key: Key, shape: Shape) -> Field {
    let printed = match shape {
        Shape::Object(_) | Shape::Nullable(_) | Shape::Short(Short::OneKey(_), _) | Shape::Duration | Shape::Mode => {
            Printed::IfSet
        }
        Shape::Command => Printed::Always,
        _ => Printed::UnlessBlank,
    };
    Field { key, shape, required: false, printed }
}

impl Field {
    const fn required(mut self) -> Self {
        self.required = true;
        self
    }

    const fn printed(mut self, printed: Printed) -> Self {
        self.printed = printed;
        self
    }
}

const TEXTS: Shape = Shape::List(&Shape::Text, Identity::Never);
const TEXT_SET: Shape = Shape::List(&Shape::Text, Identity::Value);
pub(crate) const UNIQUE_TEXTS: Shape = Shape::List(&Shape::Text, Identity::Unique);
const UNSIGNED: Shape = Shape::Within(0, u32::MAX as i64);
const DRIVER_OPTIONS: Shape = Shape::Named(&Shape::Numeral);
const ONE_OR_MORE: Shape = Shape::Several(&Shape::Text, Identity::Value);
pub(crate) const LIMITS: Shape =
    Shape::Object(&[field(Key::Hard, Shape::Int).required(), field(Key::Soft, Shape::Int).required()]);

impl Shape {
    /// The shape of the long syntax.
    pub(crate) fn long(&self) -> &Shape {
        match self {
            Shape::Short(_, inner) | Shape::Nullable(inner) => inner.long(),
            _ => self,
        }
    }

    pub(crate) fn fields(&self) -> &'static [Field] {
        match self.long() {
            Shape::Object(fields) => fields,
            Shape::Ulimit => LIMITS.fields(),
            _ => &[],
        }
    }

    /// The shape of what stands under `key`.
    pub(crate) fn child(&self, key: &str) -> &Shape {
        match self.long() {
            Shape::Named(shape) => shape,
            Shape::Variables => &Shape::Nullable(&Shape::Text),
            Shape::Hosts => &TEXTS,
            Shape::Ulimit => LIMITS.child(key),
            Shape::Object(fields) => {
                fields.iter().find(|field| key == field.key).map_or(&Shape::Any, |field| &field.shape)
            }
            _ => &Shape::Any,
        }
    }
}

/// Every key that the specification allows in an entry of `section`, such as `services` or `volumes`.
pub fn keys(section: Key) -> impl Iterator<Item = Key> {
    FILE.child(section.name()).child("").fields().iter().map(|field| field.key)
}
