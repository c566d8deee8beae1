//! The keys of a container.

use davit_document::{Code, Diagnostic, Map, Node, Tag, Value, limits};

use super::block::{Block, default_field, key_is_name, shaped};

pub(crate) const VOCABULARY: [&str; 8] = [
    "env_dict",
    "env_from_field_ref",
    "env_from_resource_ref",
    "env_literal",
    "env_values_configmap",
    "env_values_secret",
    "ports_dict",
    "volumeMounts_dict",
];

pub(super) fn container(block: &mut Block, item: Node) -> [Node; 1] {
    [block.within("a container", item, |container| {
        let mut first = Map::new().with("name", container.text("name"));
        first.extend(container.keys.remove("image").map(|image| ("image", image)));
        first.extend(std::mem::take(&mut container.keys));
        container.keys = first;
        for key in ["command", "args"] {
            let words = container.text_list(key);
            container.set(key, words);
        }
        let ports = container.list_or_dict("ports", |key, entry| key_is_port(key, entry, ["pod", "containerPort"]));
        let ports = container.each(ports, port);
        let (env, env_from) = (environment(container), sources(container));
        let mounts = container.list_or_dict("volumeMounts", |key, entry| {
            default_field(entry, if key.starts_with('/') { "mountPath" } else { "name" }, key)
        });
        [("ports", ports), ("env", env), ("envFrom", env_from), ("volumeMounts", mounts)]
            .into_iter()
            .for_each(|(key, node)| container.set(key, node));
    })]
}

/// `http: 80` and `80: {…}` are ports too. `fields` are the two spellings of the number.
pub(super) fn key_is_port(key: &str, entry: &mut Node, fields: [&str; 2]) {
    if entry.as_map().is_none() {
        *entry = shaped(entry, Map::of(fields[1], entry.clone()));
    }
    match key.parse::<i64>() {
        Ok(number) if entry.get(fields[0]).is_null() => default_field(entry, fields[1], number),
        Ok(_) => {}
        Err(_) => key_is_name(key, entry),
    }
}

fn port(block: &mut Block, item: Node) -> Vec<Node> {
    let mut count = None;
    let port = block.within("a port", item, |port| {
        port.rename("pod", "containerPort");
        count = range(port, "range");
        // One list of ports may serve a container and its Service.
        port.keys.retain(|key, _| !matches!(key, "service" | "nodePort" | "range_service"));
        if count.is_some() {
            port.take("name");
        }
    });
    (0..count.unwrap_or(1)).map(|step| counted_up(&port, &["containerPort", "hostPort"], step)).collect()
}

pub(super) fn range(port: &mut Block, key: &str) -> Option<i64> {
    let written = port.take(key);
    let count = written.present()?.as_int().filter(|count| (1..=limits::SERVICE_PORTS as i64).contains(count));
    if count.is_none() {
        let message = format!("`{key}` must be a whole number from 1 to the limit of {}", limits::SERVICE_PORTS);
        port.report.add(Diagnostic::error(Code::BadValue, message).at(written.span, ""));
    }
    count
}

/// What the ports of a block will weigh once their ranges are spelled out.
pub(crate) fn weight_of_ranges(node: &Node) -> usize {
    let of_port = |port: &Node| {
        let count = port.get("range").as_int().max(port.get("range_service").as_int());
        count.map_or(0, |count| count.clamp(0, limits::SERVICE_PORTS as i64) as usize * port.weight())
    };
    let of_entry = |(key, child): (&str, &Node)| match key {
        "ports" | "ports_dict" => child.items().iter().chain(child.entries().map(|(_, port)| port)).map(of_port).sum(),
        _ => weight_of_ranges(child),
    };
    node.entries().map(of_entry).chain(node.items().iter().map(weight_of_ranges)).sum()
}

pub(super) fn counted_up(port: &Node, fields: &[&str], step: i64) -> Node {
    let mut port = port.clone();
    for (_, field) in port.entries_mut().filter(|(key, _)| fields.contains(key)) {
        if let Value::Int(number) = &mut field.value {
            *number = number.saturating_add(step);
        }
    }
    port
}

/// The five groups in their order, and then Kubernetes' own `env`, which may refer to them.
fn environment(container: &mut Block) -> Node {
    let mut env = Node::default();
    let literals = container.text_map("env_literal");
    append(&mut env, &literals, variables(&literals, |value| Map::of("value", value)));
    keyed_variables(container, &mut env, "env_values_configmap", "configmap", ["configMapKeyRef", "name", "key"]);
    keyed_variables(container, &mut env, "env_values_secret", "secret", ["secretKeyRef", "name", "key"]);
    let fields = container.text_map("env_from_field_ref");
    append(
        &mut env,
        &fields,
        variables(&fields, |path| Map::of("valueFrom", Map::of("fieldRef", Map::of("fieldPath", path)))),
    );
    keyed_variables(
        container,
        &mut env,
        "env_from_resource_ref",
        "container",
        ["resourceFieldRef", "containerName", "resource"],
    );
    let own = container.list_or_dict("env", |key, entry| {
        if entry.as_map().is_none() {
            *entry = shaped(entry, Map::of("value", Node { tag: None, ..entry.clone() }));
        }
        key_is_name(key, entry);
    });
    let own = container.each(own, |block, item| {
        [block.within("a variable", item, |variable| {
            for key in ["name", "value"] {
                let text = variable.text(key);
                variable.set(key, text);
            }
        })]
    });
    append(&mut env, &own, own.items().to_vec());
    env
}

/// A group that is final makes the whole list so.
fn append(env: &mut Node, group: &Node, mut items: Vec<Node>) {
    env.tag = env.tag.or(group.tag);
    match &mut env.value {
        Value::List(known) => known.append(&mut items),
        _ if group.is_null() => env.key_span = env.key_span.or(group.key_span),
        _ => *env = Node { value: Value::List(items), tag: env.tag, span: group.span, key_span: group.key_span },
    }
}

/// One for each entry of `values`, sorted by name.
fn variables(values: &Node, source: impl Fn(Node) -> Map) -> Vec<Node> {
    let mut entries: Vec<(&str, &Node)> =
        values.entries().filter(|(_, value)| !value.is_null() || value.tag.is_some()).collect();
    entries.sort_by_key(|(name, _)| *name);
    let variable = |(name, value): (&str, &Node)| {
        let mut fields = Map::of("name", name);
        fields.extend(source(Node { tag: None, ..value.clone() }));
        Node { tag: value.is_null().then_some(Tag::Reset), ..Node::from(fields).at(value.key_span) }
    };
    entries.into_iter().map(variable).collect()
}

/// A list of `{OWNER: …, values: {VARIABLE: key}}`. `fields` are the source's field, and those for the owner and the key.
fn keyed_variables(container: &mut Block, env: &mut Node, key: &str, owner: &str, fields: [&str; 3]) {
    let groups = container.list(key);
    let groups = container.each(groups, |block, group| {
        let mut items = Vec::new();
        let rest = block.within("this item", group, |group| {
            let (name, values) = (group.text(owner), group.text_map("values"));
            items = variables(&values, |key| {
                Map::of("valueFrom", Map::of(fields[0], Map::of(fields[1], name.clone()).with(fields[2], key)))
            });
        });
        refuse_rest(block, &rest, &[owner, "values"]);
        items
    });
    append(env, &groups, groups.items().to_vec());
}

pub(super) fn refuse_rest(block: &mut Block, rest: &Node, known: &[&str]) {
    for (key, node) in rest.entries() {
        let help = davit_document::did_you_mean(key, known.iter().copied())
            .unwrap_or(format!("the keys here are {}", davit_document::quoted_list(known)));
        block.report.add(
            Diagnostic::error(Code::UnknownKey, format!("`{key}` is not allowed here"))
                .at(node.key_span, "")
                .help(help),
        );
    }
}

/// `{configmaps: […], secrets: […]}`, or Kubernetes' own list.
fn sources(container: &mut Block) -> Node {
    let written = container.take("envFrom");
    if written.as_map().is_none() {
        return written;
    }
    let mut items = Vec::new();
    let rest = container.within("`envFrom`", written, |lists| {
        for (key, field) in [("configmaps", "configMapRef"), ("secrets", "secretRef")] {
            items.extend(
                lists.name_list(key).items().iter().map(|name| Node::from(Map::of(field, name.clone())).at(name.span)),
            );
        }
    });
    refuse_rest(container, &rest, &["configmaps", "secrets"]);
    shaped(&rest, items)
}
