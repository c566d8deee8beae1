//! The rules for a pod and its containers.

use std::collections::BTreeSet;

use davit_document::{Code, Diagnostic, Node, did_you_mean};
use davit_object::names::{is_dns_label, is_dns_name, is_image, is_pod_field};
use davit_object::quantity;

use super::Checker;

const PROBES: [&str; 3] = ["livenessProbe", "readinessProbe", "startupProbe"];
const RESOURCES: [&str; 3] = ["cpu", "memory", "ephemeral-storage"];

impl Checker<'_> {
    pub(super) fn pod(&mut self, pod: &Node, restart_policies: &[&str]) {
        self.needs_one_of(pod, &["containers"], "a pod needs a container");
        let policy = pod.get("restartPolicy");
        if !restart_policies.contains(&policy.as_str().unwrap_or("Always")) {
            self.fail(
                Code::BadValue,
                policy,
                format!("the `restartPolicy` of a {} must be {}", self.object.kind(), restart_policies.join(" or ")),
            );
        }
        let deadline = pod.get("activeDeadlineSeconds");
        self.require(
            deadline.is_null() || restart_policies != ["Always"],
            deadline,
            "`activeDeadlineSeconds` is allowed only in a pod that is meant to end",
        );
        let containers = || pod.get("initContainers").items().iter().chain(pod.get("containers").items());
        let own = pod.get("volumes").items().iter().map(|volume| volume.get("name"));
        let claims =
            self.object.spec().get("volumeClaimTemplates").items().iter().map(|claim| claim.dig(&["metadata", "name"]));
        let volumes: Vec<&Node> = own.clone().chain(claims).collect();
        self.unique("containers have the same name", containers().map(|container| container.get("name")));
        self.unique("volumes have the same name", own);
        for name in containers().map(|container| container.get("name")).chain(volumes.iter().copied()) {
            self.require(
                is_dns_label(name.text()),
                name,
                "the name of a container or volume may have at most 63 lower-case letters, digits and `-`",
            );
        }
        pod.get("volumes").items().iter().for_each(|volume| self.volume(volume));
        let volumes: BTreeSet<&str> = volumes.into_iter().map(Node::text).collect();
        for container in containers() {
            self.container(container);
            self.mounts(container.get("volumeMounts").items(), &volumes);
            self.resources(container.get("resources"));
            container.get("env").items().iter().for_each(|variable| self.variable(variable));
        }
        for early in pod.get("initContainers").items().iter().filter(|early| early.get("restartPolicy").is_null()) {
            for field in PROBES.into_iter().chain(["lifecycle"]).map(|key| early.get(key)) {
                self.require(
                    field.is_null(),
                    field,
                    "an init container may have probes and hooks only with `restartPolicy: Always`",
                );
            }
        }
    }

    fn volume(&mut self, volume: &Node) {
        self.require(volume.entries().count() <= 2, volume, "a volume may have only one source");
        for (source, key) in [("configMap", "name"), ("secret", "secretName")] {
            let Some(source) = volume.get(source).present() else { continue };
            self.needs_one_of(source, &[key], &format!("this source needs `{key}`"));
            for mode in
                source.get("items").items().iter().map(|item| item.get("mode")).chain([source.get("defaultMode")])
            {
                self.require(
                    mode.as_int().is_none_or(|mode| (0..=0o777).contains(&mode)),
                    mode,
                    "a mode may be at most 0777; write it with its leading zero",
                );
            }
        }
    }

    fn container(&mut self, container: &Node) {
        match container.get("image").as_str() {
            None | Some("") => self.fail(
                Code::MissingKey,
                container,
                format!("the container `{}` needs an `image`", container.get("name").text()),
            ),
            Some(image) => self.require(is_image(image), container.get("image"), "this is not the name of an image"),
        }
        let ports = container.get("ports").items();
        for port in ports {
            self.port(port.get("containerPort"));
            let is_name = |name: &str| {
                is_dns_label(name) && name.len() <= 15 && name.contains(char::is_alphabetic) && !name.contains("--")
            };
            self.require(
                port.get("name").as_str().is_none_or(is_name),
                port.get("name"),
                "a port's name may have at most 15 lower-case letters, digits and `-`",
            );
        }
        self.unique("ports have the same name", ports.iter().map(|port| port.get("name")));
        for probe in PROBES.into_iter().filter_map(|key| container.get(key).present()) {
            let actions = ["exec", "httpGet", "tcpSocket", "grpc"].into_iter().filter(|key| !probe.get(key).is_null());
            self.require(
                actions.count() == 1,
                probe,
                "a probe must have exactly one of `exec`, `httpGet`, `tcpSocket` and `grpc`",
            );
        }
        let security = container.get("securityContext");
        if security.get("privileged").is_true() && *security.get("allowPrivilegeEscalation") == false.into() {
            self.conflict(
                "a privileged container cannot forbid privilege escalation",
                security.get("privileged"),
                security.get("allowPrivilegeEscalation"),
            );
        }
    }

    fn mounts(&mut self, mounts: &[Node], volumes: &BTreeSet<&str>) {
        self.unique("mounts have the same path", mounts.iter().map(|mount| mount.get("mountPath")));
        for path in mounts.iter().map(|mount| mount.get("subPath")) {
            self.require(
                !path.text().starts_with('/') && path.text().split('/').all(|part| part != ".."),
                path,
                "a `subPath` must stay inside its volume",
            );
        }
        for name in mounts.iter().map(|mount| mount.get("name")).filter(|name| !volumes.contains(name.text())) {
            let error = Diagnostic::error(Code::UndefinedVolume, format!("the pod has no volume `{}`", name.text()));
            let hint =
                did_you_mean(name.text(), volumes.iter().copied()).unwrap_or("add it under `volumes_dict`".into());
            self.report.add(self.located(error, name.span).help(hint));
        }
    }

    fn variable(&mut self, variable: &Node) {
        let source = variable.get("valueFrom");
        self.require(
            source.is_null() || variable.get("value").is_blank(),
            variable,
            "a variable may have `value` or `valueFrom`, not both",
        );
        let path = source.dig(&["fieldRef", "fieldPath"]);
        self.require(
            path.as_str().is_none_or(is_pod_field),
            path,
            "a variable cannot take its value from this field of the pod",
        );
        for key_ref in ["secretKeyRef", "configMapKeyRef"].into_iter().filter_map(|key| source.get(key).present()) {
            self.require(
                is_dns_name(key_ref.get("name").text()),
                key_ref,
                "this needs the name of an object, in lower case",
            );
        }
    }

    fn resources(&mut self, resources: &Node) {
        let amount = |node: &Node| quantity::parse(node.as_str().unwrap_or(&node.to_json()));
        for (name, value) in resources.get("requests").entries().chain(resources.get("limits").entries()) {
            self.require(amount(value).is_some_and(|amount| amount >= 0.0), value, "an amount cannot be negative");
            if !RESOURCES.contains(&name) && !name.contains('/') && !name.starts_with("hugepages-") {
                let error = Diagnostic::error(Code::BadValue, format!("there is no resource `{name}`"));
                self.report.add(
                    self.located(error, value.key_span)
                        .help("use `cpu`, `memory`, `ephemeral-storage` or `DOMAIN/NAME`"),
                );
            }
        }
        for (name, request) in resources.get("requests").entries() {
            if let Some(limit) =
                resources.dig(&["limits", name]).present().filter(|limit| amount(request) > amount(limit))
            {
                self.conflict("the request is larger than the limit", limit, request);
            }
        }
    }
}
