//! The rules for Services and Ingresses.

use std::collections::HashMap;

use davit_document::Node;
use davit_object::names::is_dns_name;

use super::Checker;

impl Checker<'_> {
    pub(super) fn service(&mut self, spec: &Node) {
        let (ports, kind) = (spec.get("ports").items(), spec.get("type").text());
        if kind == "ExternalName" {
            self.needs_one_of(spec, &["externalName"], "this type of Service needs `externalName`");
        } else if spec.get("clusterIP").text() != "None" {
            self.needs_one_of(spec, &["ports"], "a Service that is not headless needs `ports`");
        }
        self.unique("ports have the same name", ports.iter().map(|port| port.get("name")));
        let mut numbers = HashMap::new();
        for port in ports {
            ["port", "targetPort", "nodePort"].into_iter().for_each(|key| self.port(port.get(key)));
            let node_port = port.get("nodePort");
            self.require(
                node_port.is_null() || matches!(kind, "NodePort" | "LoadBalancer"),
                node_port,
                "a `nodePort` needs the type `NodePort` or `LoadBalancer`",
            );
            if ports.len() > 1 {
                self.needs_one_of(port, &["name"], "a Service with several ports needs a `name` for each");
            }
            if let Some(first) =
                numbers.insert((port.get("port").as_int(), port.get("protocol").as_str().unwrap_or("TCP")), port)
            {
                self.conflict("two ports have the same number and protocol", first, port);
            }
        }
    }

    pub(super) fn ingress(&mut self, spec: &Node) {
        self.needs_one_of(
            spec,
            &["rules", "defaultBackend"],
            "an Ingress needs `rules_path`, `hosts` or `defaultBackend`",
        );
        for rule in spec.get("rules").items() {
            let is_host = |host: &str| host.is_empty() || is_dns_name(host.strip_prefix("*.").unwrap_or(host));
            self.require(
                is_host(rule.get("host").text()),
                rule.get("host"),
                "a host must be a name in lower case, such as `shop.example.com`",
            );
            for path in rule.dig(&["http", "paths"]).items() {
                let is_free = path.get("pathType").text() == "ImplementationSpecific" && path.get("path").is_blank();
                self.require(is_free || path.get("path").text().starts_with('/'), path, "a path must start with `/`");
                if let Some(service) = path.dig(&["backend", "service"]).present() {
                    self.require(
                        service.get("port").entries().count() == 1,
                        path,
                        "a path must give either the number or the name of a port",
                    );
                }
            }
        }
    }
}
