//! The keys of Services, Ingresses and their classes.

use davit_document::{Map, Node, Value, text};

use super::block::{Block, default_field, put, shaped};
use super::container::{counted_up, key_is_port, range, refuse_rest};
use super::pod::label_selector;

pub(super) fn service(block: &mut Block, _: &mut Node) {
    let selector = block.text_map("selector");
    block.set("selector", selector);
    let is_whole = block.is_whole;
    let ports = block.list_or_dict("ports", |key, entry| {
        key_is_port(key, entry, ["service", "port"]);
        if is_whole {
            default_field(
                entry,
                "name",
                text!("{}-{key}", entry.get("protocol").as_str().unwrap_or("tcp").to_lowercase()),
            );
        }
    });
    let ports = block.each(ports, port);
    block.set("ports", ports);
}

fn port(block: &mut Block, item: Node) -> Vec<Node> {
    let (mut both, mut outer) = (None, None);
    let port = block.within("a port", item, |port| {
        port.rename("service", "port");
        port.rename("pod", "targetPort");
        (both, outer) = (range(port, "range"), range(port, "range_service"));
        if both.or(outer).is_some() {
            let node_port = port.take("nodePort");
            port.overruled(&node_port, "range");
        }
    });
    let Some(count) = outer.or(both) else { return vec![port] };
    let prefix = port.get("name").as_str().or(port.get("protocol").as_str()).unwrap_or("tcp").to_lowercase();
    let numbered = |step| {
        let mut port = counted_up(&port, if outer.is_some() { &["port"] } else { &["port", "targetPort"] }, step);
        port.set("name", Node::from(text!("{prefix}-{}", port.get("port").as_int().unwrap_or(step))).at(port.span));
        port
    };
    (0..count).map(numbered).collect()
}

pub(super) fn ingress(block: &mut Block, _: &mut Node) {
    let (host, paths, hosts) = (block.text("host"), block.list("rules_path"), block.list("hosts"));
    let rules = if (host.is_null() && !hosts.is_null()) || (host.is_null() && paths.is_null()) {
        block.each(hosts, |block, item| {
            let mut made = Node::default();
            let rest = block.within("a host", item, |item| {
                let (host, paths) = (item.text("host"), item.list("rules_path"));
                made = rule(item, host, paths);
            });
            refuse_rest(block, &rest, &["host", "rules_path"]);
            [made.at(rest.span)]
        })
    } else {
        block.overruled(&hosts, "host");
        let place = paths.span.or(host.span);
        Node::list([rule(block, host, paths)]).at(place)
    };
    let own = block.list("rules");
    let rules = if rules.is_null() || own.is_null() {
        if own.is_null() && own.tag.is_none() { rules } else { own }
    } else {
        shaped(&own, [rules.items(), own.items()].concat())
    };
    block.set("rules", rules);
}

fn rule(block: &mut Block, host: Node, paths: Node) -> Node {
    let paths = block.each(paths, |block, item| {
        [block.within("a path", item, |path| {
            let (service, port, port_name) = (path.text("service"), path.take("port"), path.text("port_name"));
            let number = port.as_int().or(port.text().parse().ok()).map(|number| shaped(&port, number));
            let name = port_name.present().or(port.present().filter(|_| number.is_none())).cloned();
            if !service.is_null() {
                let port = Map::of("number", number).with("name", name);
                path.set(
                    "backend",
                    shaped(&service, Map::of("service", Map::of("name", service.clone()).with("port", port))),
                );
            }
            if path.keys.get("pathType").is_none_or(Node::is_null) {
                path.set("pathType", "Prefix".into());
            }
        })]
    });
    Map::of("host", host).with("http", paths.present().map(|paths| Map::of("paths", paths.clone()))).into()
}

/// `networking.k8s.io/v1beta1` has flat backends and no types of path.
pub(super) fn to_beta_ingress(node: &mut Node) {
    if let Some(backend) = node.remove("defaultBackend") {
        node.set("backend", backend);
    }
    node.for_each_child(to_beta_ingress);
    let Value::Map(map) = &mut node.value else { return };
    map.remove("pathType");
    if let Some(service) = map.get("backend").and_then(|backend| backend.get("service").present()) {
        let port = service.dig(&["port", "number"]).present().unwrap_or(service.dig(&["port", "name"]));
        map.set("backend", Map::of("serviceName", service.get("name").clone()).with("servicePort", port.clone()));
    }
}

pub(super) fn ingress_class(block: &mut Block, body: &mut Node) {
    block.rename("ingressController", "controller");
    let is_default = block.text("isDefault").present().cloned().unwrap_or("false".into());
    put(body, &["metadata", "annotations", "ingressclass.kubernetes.io/is-default-class"], is_default);
    let namespace = block.text("namespace").present().filter(|_| block.minor.is_none_or(|minor| minor >= 23)).cloned();
    let mut parameters = Map::of("kind", "IngressParameters").with("name", body.dig(&["metadata", "name"]).clone());
    parameters = parameters.with("scope", namespace.as_ref().map(|_| "Namespace")).with("namespace", namespace);
    parameters.extend(block.map("parameters").into_map());
    put(body, &["spec", "parameters"], parameters.into());
}

pub(super) fn network_policy(block: &mut Block, body: &mut Node) {
    put(body, &["spec", "podSelector"], label_selector(block, "selector"));
}

pub(super) fn budget(block: &mut Block, body: &mut Node) {
    put(body, &["spec", "selector"], label_selector(block, "selector"));
}
