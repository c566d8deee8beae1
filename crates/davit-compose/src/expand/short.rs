//! Short syntax to long.

use davit_document::{Code, Diagnostic, Map, Node, Tag, Text, Value, limits};

use super::{Expansion, Fault};
use crate::Key;
use crate::schema::{EXTERNAL, Shape, Short, UNIQUE_TEXTS};
use crate::syntax::{mount, port};

impl Expansion<'_> {
    pub(super) fn short(&mut self, key: &str, node: &mut Node, short: Short, long: &Shape) -> Result<(), Fault> {
        let expanded: Option<Node> = match (short, &node.value) {
            (Short::OneKey(name), Value::Text(text)) => Some(Map::of(name, text).into()),
            (Short::Mount, Value::Text(text)) => {
                Some(mount::parse(text).map_err(|error| Fault::Invalid(error.to_string()))?.into())
            }
            (Short::Device, Value::Text(text)) => Some(device(text)?.into()),
            (Short::Gpus, Value::Text(text)) if text == "all" => Some(Node::list([Map::new()])),
            (Short::Names, Value::List(_)) => Some(self.names(key, node, &Node::default())?),
            (Short::DependsOn, Value::List(_)) => Some(self.names(
                key,
                node,
                &Map::of(Key::Condition, "service_started").with(Key::Required, true).into(),
            )?),
            (Short::Ports, Value::List(items)) => Some(self.ports(items)),
            _ => None,
        };
        if let Some(expanded) = expanded {
            node.value = expanded.at(node.span).value;
        }
        self.value(key, node, long)?;
        if let Short::Mount = short {
            self.mount_paths(node);
        }
        Ok(())
    }

    /// `external: {name: x}` is an old way to say `external: true` and `name: x`.
    pub(super) fn legacy_external(&mut self, resource: &mut Map) {
        let Some(external) = resource.get_mut(Key::External).filter(|external| external.as_map().is_some()) else {
            return;
        };
        self.node("external", external, &EXTERNAL);
        let name = external.get(Key::Name).clone();
        external.value = Value::Bool(true);
        if let Some(other) = resource.get(Key::Name).filter(|other| !name.is_null() && **other != name) {
            let error = Diagnostic::error(Code::ConflictingKeys, "`name` and `external.name` differ");
            self.report
                .add(error.also(other.key_span, "").at(name.key_span, "").help("keep `name`, with `external: true`"));
        }
        resource.set(Key::Name, name);
    }

    fn names(&mut self, key: &str, node: &mut Node, value: &Node) -> Result<Node, Fault> {
        self.value(key, node, &UNIQUE_TEXTS)?;
        Ok(node.items().iter().map(|name| (name.text(), value.clone().at(name.span))).collect::<Map>().into())
    }

    fn ports(&mut self, items: &[Node]) -> Node {
        let mut ports = Vec::with_capacity(items.len());
        for item in items.iter().filter(|item| item.tag != Some(Tag::Reset)) {
            let text = match &item.value {
                Value::Int(number) => davit_document::text!("{number}"),
                Value::Text(text) => text.clone(),
                _ => {
                    ports.push(item.clone());
                    continue;
                }
            };
            match self.port_range(&text) {
                Ok(parsed) => ports.extend(parsed.into_iter().map(|port| Node::from(port).at(item.span))),
                Err(fault) => self.refuse("ports", item, fault),
            }
        }
        ports.into()
    }

    fn port_range(&mut self, text: &Text) -> Result<Vec<Map>, Fault> {
        if *self.range_ports > limits::RANGE_PORTS {
            return Ok(Vec::new());
        }
        let ports = port::parse(text).map_err(|error| Fault::Invalid(error.to_string()))?;
        *self.range_ports += ports.len() - 1;
        if *self.range_ports > limits::RANGE_PORTS {
            return Err(Fault::TooManyPorts);
        }
        Ok(ports)
    }
}

fn device(text: &str) -> Result<Map, Fault> {
    let (source, target, permissions) = match text.split(':').collect::<Vec<_>>()[..] {
        [source] => (source, source, "rwm"),
        [source, target] => (source, target, "rwm"),
        [source, target, permissions] => (source, target, permissions),
        _ => return Err(Fault::Invalid("expected `SOURCE[:TARGET[:PERMISSIONS]]`".into())),
    };
    let target = if target.is_empty() { source } else { target };
    Ok(Map::of(Key::Source, source).with(Key::Target, target).with(Key::Permissions, permissions))
}
