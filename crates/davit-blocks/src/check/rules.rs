//! What the schema cannot say: legal names, and fields that must agree.

use std::collections::HashMap;

use davit_document::{Diagnostic, Node, did_you_mean};

use super::Checker;
use crate::names::{is_data_key, is_dns_label, is_dns_name, is_image, is_label_value, is_metadata_key};
use crate::{quantity, schedule};

const LOWER_CASE: &str = "lower-case letters, digits and `-`";

impl Checker<'_> {
    pub(super) fn rules(&mut self, is_built_in: bool) {
        let object = self.object;
        self.name();
        self.metadata(object.body.get("metadata"));
        self.metadata(object.pod_template().get("metadata"));
        let spec = object.spec();
        match object.kind() {
            _ if !is_built_in => {}
            "Pod" => self.pod(spec, &["Always", "OnFailure", "Never"]),
            "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet" => {
                self.selector();
                self.pod(object.pod_template().get("spec"), &["Always"]);
                spec.get("volumeClaimTemplates").items().iter().for_each(|claim| self.claim(claim));
            }
            "Job" => self.pod(object.pod_template().get("spec"), &["OnFailure", "Never"]),
            "CronJob" => {
                self.require(
                    schedule::is_schedule(spec.get("schedule").text()),
                    spec.get("schedule"),
                    "this is no cron schedule such as `0 3 * * *`",
                );
                let zone = spec.get("timeZone");
                self.require(
                    zone.as_str().is_none_or(|name| schedule::time_zone(name) == Some(name)),
                    zone,
                    "there is no such time zone",
                );
                self.pod(object.pod_template().get("spec"), &["OnFailure", "Never"]);
            }
            "Service" => self.service(spec),
            "Ingress" => self.needs_one_of(
                spec,
                &["rules", "defaultBackend"],
                "an Ingress needs `rules_path`, `hosts` or `defaultBackend`",
            ),
            "IngressClass" => self.needs_one_of(spec, &["controller"], "an IngressClass needs `ingressController`"),
            "PersistentVolumeClaim" => self.claim(&object.body),
            "ConfigMap" | "Secret" => self.data(),
            _ => {}
        }
    }

    fn require(&mut self, holds: bool, node: &Node, message: &str) {
        if !holds {
            self.fail("bad-value", node, message);
        }
    }

    fn needs_one_of(&mut self, node: &Node, keys: &[&str], message: &str) {
        if keys.iter().all(|key| node.get(key).is_blank()) {
            self.fail("missing-key", node, message);
        }
    }

    fn unique<'n>(&mut self, what: &str, nodes: impl Iterator<Item = &'n Node>) {
        let mut seen = HashMap::new();
        for node in nodes.filter(|node| !node.is_null()) {
            if let Some(first) = seen.insert(node.text(), node.span) {
                let error = Diagnostic::error("conflicting-keys", format!("two {what}")).also(first, "");
                self.report.add(self.located(error, node.span));
            }
        }
    }

    fn name(&mut self) {
        let (kind, name) = (self.object.kind(), self.object.body.dig(&["metadata", "name"]));
        let text = name.text();
        let (is_legal, rule) = match kind {
            _ if text.is_empty() => {
                return self.fail("missing-key", &self.object.body, format!("a {kind} needs a `name`"));
            }
            "Service" => (
                is_dns_label(text) && text.starts_with(char::is_alphabetic),
                "at most 63 lower-case letters, digits and `-`, from a letter on",
            ),
            "CronJob" | "StatefulSet" => {
                (is_dns_name(text) && text.len() <= 52, "at most 52 lower-case letters, digits and `-`")
            }
            "Job" => (is_dns_name(text) && text.len() <= 63, "at most 63 lower-case letters, digits and `-`"),
            _ if kind.ends_with("Role") || kind.ends_with("RoleBinding") => {
                (is_dns_name(&text.to_lowercase().replace([':', '_'], "-")), "letters, digits, `-`, `_`, `.` and `:`")
            }
            _ => (is_dns_name(text), "lower-case letters, digits, `-` and `.`"),
        };
        self.require(is_legal, name, &format!("the name of a {kind} has {rule}"));
    }

    fn metadata(&mut self, metadata: &Node) {
        let namespace = metadata.get("namespace");
        self.require(
            namespace.as_str().is_none_or(is_dns_label),
            namespace,
            "a namespace has at most 63 lower-case letters, digits and `-`",
        );
        for (key, value) in metadata.get("labels").entries().chain(metadata.get("annotations").entries()) {
            if !is_metadata_key(key) {
                self.report.add(
                    self.located(Diagnostic::error("bad-value", "Kubernetes does not allow this key"), value.key_span),
                );
            }
        }
        for (_, value) in metadata.get("labels").entries() {
            self.require(
                is_label_value(value.text()),
                value,
                "a label's value has at most 63 letters, digits, `-`, `_` and `.`",
            );
        }
    }

    fn selector(&mut self) {
        let (spec, labels) = (self.object.spec(), self.object.pod_template().dig(&["metadata", "labels"]));
        let selector = spec.get("selector");
        self.needs_one_of(
            selector,
            &["matchLabels", "matchExpressions"],
            "a workload needs a `selector` with at least one label",
        );
        for (key, wanted) in selector.get("matchLabels").entries().filter(|(key, wanted)| labels.get(key) != *wanted) {
            let error =
                Diagnostic::error("conflicting-keys", format!("the pods' label `{key}` must be the selector's"))
                    .also(wanted.span, "");
            self.report.add(self.located(error, labels.get(key).span.or(labels.span)));
        }
        self.require(
            spec.get("replicas").as_int().is_none_or(|count| count >= 0),
            spec.get("replicas"),
            "`replicas` cannot be negative",
        );
    }

    fn pod(&mut self, pod: &Node, restart_policies: &[&str]) {
        self.needs_one_of(pod, &["containers"], "a pod needs a container");
        let policy = pod.get("restartPolicy");
        if !restart_policies.contains(&policy.as_str().unwrap_or("Always")) {
            self.fail(
                "bad-value",
                policy,
                format!("the `restartPolicy` of a {} is {}", self.object.kind(), restart_policies.join(" or ")),
            );
        }
        let containers = || pod.get("initContainers").items().iter().chain(pod.get("containers").items());
        let own = pod.get("volumes").items().iter().map(|volume| volume.get("name"));
        let claims =
            self.object.spec().get("volumeClaimTemplates").items().iter().map(|claim| claim.dig(&["metadata", "name"]));
        let volumes: Vec<&Node> = own.clone().chain(claims).collect();
        self.unique("containers have one name", containers().map(|container| container.get("name")));
        self.unique("volumes have one name", own);
        for name in containers().map(|container| container.get("name")).chain(volumes.iter().copied()) {
            if !is_dns_label(name.text()) {
                self.fail("bad-value", name, format!("the name of a container or volume has at most 63 {LOWER_CASE}"));
            }
        }
        containers().for_each(|container| self.container(container, &volumes));
    }

    fn container(&mut self, container: &Node, volumes: &[&Node]) {
        match container.get("image").as_str() {
            None | Some("") => self.fail(
                "missing-key",
                container,
                format!("the container `{}` needs an `image`", container.get("name").text()),
            ),
            Some(image) => self.require(is_image(image), container.get("image"), "this is not the name of an image"),
        }
        let mounts = container.get("volumeMounts").items();
        self.unique("mounts have one path", mounts.iter().map(|mount| mount.get("mountPath")));
        for name in mounts.iter().map(|mount| mount.get("name")).filter(|name| !volumes.contains(name)) {
            let error = Diagnostic::error("undefined-volume", format!("the pod has no volume `{}`", name.text()));
            let hint = did_you_mean(name.text(), volumes.iter().map(|volume| volume.text()))
                .unwrap_or("add it under `volumes_dict`".into());
            self.report.add(self.located(error, name.span).help(hint));
        }
        for port in container.get("ports").items() {
            self.port(port.get("containerPort"));
            let is_name = |name: &str| {
                is_dns_label(name) && name.len() <= 15 && name.contains(char::is_alphabetic) && !name.contains("--")
            };
            self.require(
                port.get("name").as_str().is_none_or(is_name),
                port.get("name"),
                "a port's name has at most 15 lower-case letters, digits and `-`",
            );
        }
        self.unique("ports have one name", container.get("ports").items().iter().map(|port| port.get("name")));
        for variable in container.get("env").items().iter().filter(|variable| !variable.get("value").is_blank()) {
            self.require(
                variable.get("valueFrom").is_null(),
                variable,
                "a variable has `value` or `valueFrom`, not both",
            );
        }
        for probe in ["livenessProbe", "readinessProbe", "startupProbe"]
            .into_iter()
            .filter_map(|key| container.get(key).present())
        {
            let actions = ["exec", "httpGet", "tcpSocket", "grpc"].into_iter().filter(|key| !probe.get(key).is_null());
            self.require(actions.count() == 1, probe, "a probe has one of `exec`, `httpGet`, `tcpSocket` and `grpc`");
        }
        let resources = container.get("resources");
        let amount = |node: &Node| quantity::parse(node.as_str().unwrap_or(&node.to_json()));
        for (name, request) in resources.get("requests").entries() {
            let limit = resources.dig(&["limits", name]);
            if limit.present().is_some_and(|limit| amount(request) > amount(limit)) {
                let error = Diagnostic::error("conflicting-keys", "more is requested than the limit allows")
                    .also(limit.span, "the limit");
                self.report.add(self.located(error, request.span));
            }
        }
    }

    fn port(&mut self, number: &Node) {
        self.require(
            number.as_int().is_none_or(|number| (1..=65535).contains(&number)),
            number,
            "a port is from 1 to 65535",
        );
    }

    fn service(&mut self, spec: &Node) {
        let ports = spec.get("ports").items();
        if spec.get("clusterIP").text() != "None" && spec.get("type").text() != "ExternalName" {
            self.needs_one_of(spec, &["ports"], "a Service with an address needs `ports`");
        }
        self.unique("ports have one name", ports.iter().map(|port| port.get("name")));
        for port in ports {
            ["port", "targetPort", "nodePort"].into_iter().for_each(|key| self.port(port.get(key)));
            if ports.len() > 1 {
                self.needs_one_of(port, &["name"], "each of several ports needs a `name`");
            }
        }
    }

    fn claim(&mut self, claim: &Node) {
        let spec = claim.get("spec");
        if spec.get("accessModes").is_blank() || spec.dig(&["resources", "requests", "storage"]).is_null() {
            self.fail(
                "missing-key",
                spec.present().unwrap_or(claim),
                "a claim needs `accessModes` and `resources.requests.storage`",
            );
        }
    }

    fn data(&mut self) {
        let body = &self.object.body;
        let entries = || ["data", "binaryData", "stringData"].into_iter().flat_map(|field| body.get(field).entries());
        for (_, value) in entries().filter(|(key, _)| !is_data_key(key)) {
            let error = Diagnostic::error("bad-value", "a key of data has only letters, digits, `-`, `_` and `.`");
            self.report.add(self.located(error, value.key_span));
        }
        if body.get("type").text() == "kubernetes.io/tls"
            && !["tls.crt", "tls.key"].iter().all(|wanted| entries().any(|(key, _)| key == *wanted))
        {
            self.fail("missing-key", body.get("data"), "a TLS Secret needs the keys `tls.crt` and `tls.key`");
        }
    }
}
