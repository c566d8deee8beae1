//! Blocks as an override of an object that exists.

use std::collections::HashSet;

use davit_document::{Code, Diagnostic, Node, Report, Span, Text, Value, did_you_mean, quoted_list};
use davit_object::merge::{Layered, find_deletions};
use davit_object::{Kind, Object};

use crate::render::RENDERS;
use crate::{Library, check};

const CONTAINER_LISTS: [&str; 2] = ["containers", "initContainers"];

/// What some blocks state about one kind of object, without any default.
pub struct Patch {
    /// Each is shaped like the object. They are laid over it one by one, so that the lists of all merge by their keys.
    layers: Vec<Object>,
    /// Where it is asked for.
    span: Span,
    allow_unknown_fields: bool,
}

impl Library {
    /// None if `used` has an error.
    pub fn patch(&mut self, used: &Node, kind: Kind, report: &mut Report) -> Option<Patch> {
        let render = RENDERS.iter().find(|render| render.kind == kind.name).or(RENDERS.last())?;
        let parts = if let Value::List(parts) = &used.value { &parts[..] } else { std::slice::from_ref(used) };
        let layer = |part: &Node| {
            let (mut body, unused) = render.partial(self.compose(part, None, report)?, report);
            for (key, node) in unused {
                let error =
                    Diagnostic::error(Code::OverrideMisses, format!("`{key}` is not a field of a {}", kind.name));
                report.add(error.at(node.key_span, "").also(used.key_span, "").maybe_help(render.hint(&key)));
            }
            body.set("apiVersion", kind.api_version);
            body.set("kind", kind.name);
            Some(Object::from(body))
        };
        let layers = parts.iter().map(layer).collect::<Vec<_>>().into_iter().collect::<Option<_>>()?;
        Some(Patch { layers, span: used.key_span, allow_unknown_fields: self.allow_unknown_fields })
    }
}

impl Patch {
    /// What it states about one field of the pod's `spec`.
    pub fn pod_field(&self, path: &[&str]) -> Option<&Node> {
        self.layers.iter().rev().find_map(|layer| layer.pod_template().get("spec").dig(path).present())
    }

    /// Turns the user's names of containers and volumes into the pod's. A container without a name is asked for as None.
    pub fn rename(&mut self, container: impl Fn(Option<&str>) -> Option<Text>, volume: impl Fn(&str) -> Option<Text>) {
        let rename = |item: &mut Node, name: Option<Text>| {
            item.set("name", Node::from(name).at(item.get("name").span.or(item.span)))
        };
        let rename_volume =
            |item: &mut Node| volume(item.get("name").text()).into_iter().for_each(|name| rename(item, Some(name)));
        for layer in &mut self.layers {
            let templates = layer.body.get_mut("spec").and_then(|spec| spec.get_mut("volumeClaimTemplates"));
            items(templates).filter_map(|template| template.get_mut("metadata")).for_each(rename_volume);
            let Some(pod) = pod_spec(layer) else { continue };
            items(pod.get_mut("volumes")).for_each(rename_volume);
            for (_, list) in pod.entries_mut().filter(|(key, _)| CONTAINER_LISTS.contains(key)) {
                for item in items(Some(list)) {
                    rename(item, container(item.get("name").as_str()));
                    items(item.get_mut("volumeMounts")).for_each(rename_volume);
                }
            }
        }
    }

    pub fn apply(self, object: &mut Object, report: &mut Report) {
        let (errors, allow_unknown_fields) = (report.diagnostics.len(), self.allow_unknown_fields);
        self.lay_over(object, report);
        if report.diagnostics.len() == errors {
            check::check(object, allow_unknown_fields, report);
        }
    }

    /// Leaves it to the caller to check the result.
    pub fn lay_over(self, object: &mut Object, report: &mut Report) {
        let original = object.clone();
        let (mut layered, mut deletions) = (Layered::new(object), HashSet::new());
        for mut layer in self.layers {
            aim(&mut layer, layered.object);
            let (before, stated) = (identity(layered.object), identity(&layer));
            let mut own_deletions = Vec::new();
            find_deletions(&layer.body, &mut own_deletions);
            let misses = layered.add(layer.body);
            let object = &*layered.object;
            // A block that comes twice, as its own and as a parent, has deleted already.
            for span in misses.into_iter().filter(|span| *span != Span::NOWHERE && !deletions.contains(span)) {
                let message =
                    format!("this deletes something that the {} `{}` does not have", object.kind(), object.name());
                let error = Diagnostic::error(Code::OverrideMisses, message).at(span, "");
                report.add(error.help("`davit explain --object KIND/NAME` lists its fields; a variable of `environment` is not one of them"));
            }
            deletions.extend(own_deletions);
            for (((what, before), (_, after)), (_, stated)) in before.into_iter().zip(identity(object)).zip(stated) {
                if before != after {
                    let message = format!("an override cannot change the {what} of a {}", object.kind());
                    let help = if what == "selector" {
                        "for further labels, use `labels` or `pod_labels`"
                    } else {
                        "remove the key from this block"
                    };
                    report.add(
                        Diagnostic::error(Code::OverrideAltersIdentity, message)
                            .at(stated.key_span.or(self.span), "")
                            .help(help),
                    );
                }
            }
        }
        report_strays(&original, object, report);
    }
}

fn pod_spec(layer: &mut Object) -> Option<&mut Node> {
    layer.pod_template_mut()?.get_mut("spec")
}

fn items(list: Option<&mut Node>) -> impl Iterator<Item = &mut Node> {
    list.into_iter().flat_map(Node::items_mut).filter(|item| item.as_map().is_some())
}

fn identity(object: &Object) -> [(&'static str, Node); 3] {
    let metadata = object.body.get("metadata");
    let parts = [
        ("selector", object.spec().get("selector")),
        ("name", metadata.get("name")),
        ("namespace", metadata.get("namespace")),
    ];
    parts.map(|(what, node)| (what, node.clone()))
}

/// A container is meant by its name, whether or not it starts early, and a rule without a host is for the first.
fn aim(layer: &mut Object, object: &Object) {
    let rules = layer.body.get_mut("spec").and_then(|spec| spec.get_mut("rules")).filter(|rules| rules.tag.is_none());
    if let Some(first) = object.spec().get("rules").items().first().filter(|_| object.kind() == "Ingress") {
        items(rules)
            .filter(|rule| rule.get("host").is_null())
            .for_each(|rule| rule.set("host", first.get("host").clone()));
    }
    let starts_early = |item: &mut Node| {
        object
            .pod_template()
            .dig(&["spec", "initContainers"])
            .items()
            .iter()
            .any(|early| early.get("name") == item.get("name"))
    };
    let Some(pod) = pod_spec(layer) else { return };
    if let Some(Value::List(items)) =
        pod.get_mut("containers").filter(|list| list.tag.is_none()).map(|list| &mut list.value)
    {
        let early: Vec<Node> = items.extract_if(.., starts_early).collect();
        let all = Node::list(pod.get("initContainers").items().iter().cloned().chain(early));
        pod.set(
            "initContainers",
            Some(all).filter(|all| !all.is_blank()).map(|all| Node { tag: pod.get("initContainers").tag, ..all }),
        );
    }
}

/// What was added, but can only have been meant for something that is not there.
fn report_strays(original: &Object, result: &Object, report: &mut Report) {
    let containers = |object| {
        CONTAINER_LISTS.into_iter().flat_map(move |list| Object::pod_template(object).dig(&["spec", list]).items())
    };
    let known = || containers(original).map(|container| container.get("name").text());
    for container in containers(result).filter(|container| container.get("image").is_null()) {
        let name = container.get("name");
        let error =
            Diagnostic::error(Code::OverrideMisses, format!("`{}` has no container `{}`", result.name(), name.text()));
        let hint = did_you_mean(name.text(), known()).unwrap_or(format!("it has {}", quoted_list(known())));
        report.add(error.at(name.span.or(container.span), "").help(hint).help("to add one, give it an `image`"));
    }
    let is_claim = |volume: &&Node| {
        result
            .spec()
            .get("volumeClaimTemplates")
            .items()
            .iter()
            .any(|claim| claim.dig(&["metadata", "name"]) == volume.get("name"))
    };
    for volume in result.pod_template().dig(&["spec", "volumes"]).items().iter().filter(is_claim) {
        let error = Diagnostic::error(
            Code::OverrideMisses,
            "this has no effect, because the StatefulSet has a `volumeClaimTemplate` of the same name",
        );
        report.add(error.at(volume.span, "").help("change it under `volumeClaimTemplates`, or in the Compose file"));
    }
    for rule in result
        .spec()
        .get("rules")
        .items()
        .iter()
        .filter(|rule| result.kind() == "Ingress" && rule.get("http").is_null())
    {
        let error = Diagnostic::error(Code::OverrideMisses, "the Ingress has no rule for this host")
            .at(rule.get("host").span, "");
        report.add(error.help("to change the host, change the label `davit.expose`; to add one, give it `rules_path`"));
    }
}
