//! Nodes from JSON that a program wrote. They have no places.

use std::cell::Cell;

use serde::de::{Deserialize, DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};

use crate::{Map, Node, Text, Value};

/// As to Kubernetes, an entry that is null is no entry.
impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        AnyValue { skipped: &[], room: &Cell::new(usize::MAX) }.deserialize(deserializer)
    }
}

impl Node {
    /// Leaves out the entries with the `skipped` keys, at any depth. It fails with a data error past `most` values.
    pub fn from_json_without(json: &[u8], skipped: &[&str], most: usize) -> Result<Node, serde_json::Error> {
        let mut deserializer = serde_json::Deserializer::from_slice(json);
        let node = AnyValue { skipped, room: &Cell::new(most) }.deserialize(&mut deserializer)?;
        deserializer.end().map(|()| node)
    }
}

#[derive(Clone, Copy)]
struct AnyValue<'a> {
    skipped: &'a [&'a str],
    /// For how many more values.
    room: &'a Cell<usize>,
}

impl<'de> DeserializeSeed<'de> for AnyValue<'_> {
    type Value = Node;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Node, D::Error> {
        self.room.set(self.room.get().checked_sub(1).ok_or_else(|| Error::custom("there are too many values"))?);
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for AnyValue<'_> {
    type Value = Node;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("any value")
    }

    fn visit_unit<E>(self) -> Result<Node, E> {
        Ok(Node::default())
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Node, E> {
        Ok(flag.into())
    }

    fn visit_i64<E>(self, number: i64) -> Result<Node, E> {
        Ok(number.into())
    }

    fn visit_u64<E>(self, number: u64) -> Result<Node, E> {
        Ok(number.try_into().map_or(Value::Float(number as f64), Value::Int).into())
    }

    fn visit_f64<E>(self, number: f64) -> Result<Node, E> {
        Ok(Value::Float(number).into())
    }

    fn visit_str<E>(self, text: &str) -> Result<Node, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Node, A::Error> {
        let mut items: Vec<Node> =
            std::iter::from_fn(|| access.next_element_seed(self).transpose()).collect::<Result<_, _>>()?;
        items.shrink_to_fit();
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Node, A::Error> {
        let mut map = Map::new();
        while let Some(key) = access.next_key::<Text>()? {
            match self.skipped.contains(&key.as_str()) {
                true => access.next_value::<IgnoredAny>().map(drop)?,
                false => map.set(&key, access.next_value_seed(self)?),
            }
        }
        // Most maps of an object have one entry or two, and a new list has room for four.
        map.shrink_to_fit();
        Ok(map.into())
    }
}
