//! What the schema cannot say: legal names, and fields that must agree.

use std::collections::HashMap;

use davit_document::{Code, Diagnostic, Node};
use davit_object::names::{NAME_LENGTH, is_data_key, is_dns_label, is_dns_name, is_label_value, is_metadata_key};
use davit_object::schedule;

use super::Checker;

impl Checker<'_> {
    pub(super) fn rules(&mut self, is_built_in: bool) {
        let object = self.object;
        self.name();
        self.metadata(object.body.get("metadata"));
        if object.kind() != "Pod" {
            self.metadata(object.pod_template().get("metadata"));
        }
        let spec = object.spec();
        match object.kind() {
            _ if !is_built_in => {}
            "Pod" => self.pod(spec, &["Always", "OnFailure", "Never"]),
            "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet" => {
                self.selector();
                self.pod(object.pod_template().get("spec"), &["Always"]);
                spec.get("volumeClaimTemplates").items().iter().for_each(|claim| self.claim(claim));
            }
            "Job" => self.job(spec),
            "CronJob" => {
                self.require(
                    schedule::is_schedule(spec.get("schedule").text()),
                    spec.get("schedule"),
                    "this is not a cron schedule such as `0 3 * * *`",
                );
                let zone = spec.get("timeZone");
                self.require(
                    zone.as_str().is_none_or(|name| schedule::time_zone(name) == Some(name)),
                    zone,
                    "there is no such time zone",
                );
                self.job(spec.dig(&["jobTemplate", "spec"]));
            }
            "Service" => self.service(spec),
            "Ingress" => self.ingress(spec),
            "IngressClass" => self.needs_one_of(spec, &["controller"], "an IngressClass needs `ingressController`"),
            "PersistentVolumeClaim" => self.claim(&object.body),
            "ConfigMap" | "Secret" => self.data(),
            "HorizontalPodAutoscaler" if spec.get("minReplicas").as_int() > spec.get("maxReplicas").as_int() => {
                self.conflict(
                    "`minReplicas` is larger than `maxReplicas`",
                    spec.get("maxReplicas"),
                    spec.get("minReplicas"),
                );
            }
            "PodDisruptionBudget" if !spec.get("minAvailable").is_null() && !spec.get("maxUnavailable").is_null() => {
                self.conflict(
                    "a PodDisruptionBudget may have only one of these",
                    spec.get("minAvailable"),
                    spec.get("maxUnavailable"),
                );
            }
            "Role" | "ClusterRole" | "ClusterRoleBinding" => self.access(),
            _ => {}
        }
    }

    pub(super) fn require(&mut self, holds: bool, node: &Node, message: &str) {
        if !holds {
            self.fail(Code::BadValue, node, message);
        }
    }

    pub(super) fn needs_one_of(&mut self, node: &Node, keys: &[&str], message: &str) {
        if keys.iter().all(|key| node.get(key).is_blank()) {
            self.fail(Code::MissingKey, node, message);
        }
    }

    pub(super) fn conflict(&mut self, message: &str, first: &Node, second: &Node) {
        self.report
            .add(self.located(Diagnostic::error(Code::ConflictingKeys, message).also(first.span, ""), second.span));
    }

    pub(super) fn unique<'n>(&mut self, what: &str, nodes: impl Iterator<Item = &'n Node>) {
        let mut seen = HashMap::new();
        for node in nodes.filter(|node| !node.is_null()) {
            if let Some(first) = seen.insert(node.text(), node.span) {
                let error = Diagnostic::error(Code::ConflictingKeys, format!("two {what}")).also(first, "");
                self.report.add(self.located(error, node.span));
            }
        }
    }

    fn name(&mut self) {
        let (kind, name) = (self.object.kind(), self.object.body.dig(&["metadata", "name"]));
        let text = name.text();
        let (is_legal, rule) = match kind {
            _ if text.is_empty() => {
                return self.fail(Code::MissingKey, &self.object.body, format!("a {kind} needs a `name`"));
            }
            "Service" => (
                is_dns_label(text) && text.starts_with(char::is_alphabetic),
                "at most 63 lower-case letters, digits and `-`, and must start with a letter",
            ),
            "CronJob" | "StatefulSet" => {
                (is_dns_name(text) && text.len() <= NAME_LENGTH, "at most 52 lower-case letters, digits and `-`")
            }
            "Job" => (is_dns_name(text) && text.len() <= 63, "at most 63 lower-case letters, digits and `-`"),
            _ if kind.ends_with("Role") || kind.ends_with("RoleBinding") => {
                (is_dns_name(&text.to_lowercase().replace([':', '_'], "-")), "letters, digits, `-`, `_`, `.` and `:`")
            }
            _ => (is_dns_name(text), "lower-case letters, digits, `-` and `.`"),
        };
        self.require(is_legal, name, &format!("the name of a {kind} may have {rule}"));
    }

    fn metadata(&mut self, metadata: &Node) {
        let namespace = metadata.get("namespace");
        self.require(
            namespace.as_str().is_none_or(is_dns_label),
            namespace,
            "the name of a namespace may have at most 63 lower-case letters, digits and `-`",
        );
        for (key, value) in metadata.get("labels").entries().chain(metadata.get("annotations").entries()) {
            if !is_metadata_key(key) {
                self.report.add(
                    self.located(
                        Diagnostic::error(Code::BadValue, "Kubernetes does not allow this key"),
                        value.key_span,
                    ),
                );
            }
        }
        for (_, value) in metadata.get("labels").entries() {
            self.require(
                is_label_value(value.text()),
                value,
                "a label's value may have at most 63 letters, digits, `-`, `_` and `.`",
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
            let error = Diagnostic::error(
                Code::ConflictingKeys,
                format!("the pods' label `{key}` must have the same value as in the selector"),
            )
            .also(wanted.span, "");
            self.report.add(self.located(error, labels.get(key).span.or(labels.span)));
        }
        self.require(
            spec.get("replicas").as_int().is_none_or(|count| count >= 0),
            spec.get("replicas"),
            "`replicas` cannot be negative",
        );
    }

    pub(super) fn port(&mut self, number: &Node) {
        self.require(
            number.as_int().is_none_or(|number| (1..=65535).contains(&number)),
            number,
            "a port must be a number from 1 to 65535",
        );
    }

    fn job(&mut self, spec: &Node) {
        if spec.get("completionMode").text() == "Indexed" && !spec.get("parallelism").is_null() {
            self.needs_one_of(spec, &["completions"], "an indexed Job needs `completions`");
        }
        self.pod(spec.dig(&["template", "spec"]), &["OnFailure", "Never"]);
    }

    fn access(&mut self) {
        let body = &self.object.body;
        for rule in body.get("rules").items().iter().filter(|rule| rule.get("nonResourceURLs").is_blank()) {
            self.needs_one_of(rule, &["apiGroups"], "a rule needs `apiGroups`; the core group is `\"\"`");
            self.needs_one_of(rule, &["resources"], "a rule needs `resources`");
        }
        for account in
            body.get("subjects").items().iter().filter(|subject| subject.get("kind").text() == "ServiceAccount")
        {
            self.needs_one_of(account, &["namespace"], "here a ServiceAccount needs its `namespace`");
        }
    }

    fn claim(&mut self, claim: &Node) {
        let spec = claim.get("spec");
        if spec.get("accessModes").is_blank() || spec.dig(&["resources", "requests", "storage"]).is_null() {
            self.fail(
                Code::MissingKey,
                spec.present().unwrap_or(claim),
                "a PersistentVolumeClaim needs `accessModes` and `resources.requests.storage`",
            );
        }
    }

    fn data(&mut self) {
        let body = &self.object.body;
        let entries = || ["data", "binaryData", "stringData"].into_iter().flat_map(|field| body.get(field).entries());
        for (_, value) in entries().filter(|(key, _)| !is_data_key(key)) {
            let error =
                Diagnostic::error(Code::BadValue, "a key under `data` may have only letters, digits, `-`, `_` and `.`");
            self.report.add(self.located(error, value.key_span));
        }
        let needed: &[&str] = match body.get("type").text() {
            "kubernetes.io/tls" => &["tls.crt", "tls.key"],
            "kubernetes.io/dockerconfigjson" => &[".dockerconfigjson"],
            _ => &[],
        };
        for wanted in needed.iter().filter(|wanted| entries().all(|(key, _)| key != **wanted)) {
            self.fail(Code::MissingKey, body.get("data"), format!("a Secret of this type needs the key `{wanted}`"));
        }
    }
}
