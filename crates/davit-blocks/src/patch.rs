//! Blocks as an override of an object that exists.

use davit_document::{Diagnostic, Node, Report, Span, Tag, Text, Value, did_you_mean, quoted_list};

use crate::merge::{merge, settle};
use crate::render::RENDERS;
use crate::schema::Type;
use crate::{Library, Object, check};

const CONTAINER_LISTS: [&str; 2] = ["containers", "initContainers"];

/// What some blocks state about one kind of object, without any default.
#[derive(Clone)]
pub struct Patch {
    /// Shaped like the object.
    partial: Object,
    /// Where it is asked for.
    span: Span,
    allow_unknown_fields: bool,
}

impl Library {
    /// None if `used` has an error, or no render makes this kind.
    pub fn patch(&mut self, used: &Node, kind: &str, report: &mut Report) -> Option<Patch> {
        let render = RENDERS.iter().find(|render| render.kind == kind).or(RENDERS.last())?;
        let (mut body, unused) = render.partial(self.compose(used, None, report)?, report);
        for (key, node) in unused {
            let error = Diagnostic::error("override-misses", format!("a {kind} has no use for `{key}`"));
            report.add(error.at(node.key_span, "").also(used.key_span, "").maybe_help(render.hint(&key)));
        }
        body.set("kind", kind);
        Some(Patch {
            partial: Object { body, singleton: false },
            span: used.key_span,
            allow_unknown_fields: self.allow_unknown_fields,
        })
    }
}

impl Patch {
    /// What it states about the pod.
    pub fn pod(&self) -> &Node {
        self.partial.pod_template().get("spec")
    }

    /// Gives the names of containers, volumes and mounts to `rename`. One that is None means the default container.
    pub fn rename(&mut self, container: impl Fn(Option<&str>) -> Option<Text>, volume: impl Fn(&str) -> Option<Text>) {
        let rename = |item: &mut Node, name: Option<Text>| {
            item.set("name", Node::from(name).at(item.get("name").span.or(item.span)))
        };
        let rename_volumes = |list: Option<&mut Node>| {
            list.into_iter().flat_map(Node::items_mut).for_each(|item| rename(item, volume(item.get("name").text())));
        };
        let Some(pod) = self.partial.pod_spec_mut() else { return };
        rename_volumes(pod.get_mut("volumes"));
        for (_, list) in pod.entries_mut().filter(|(key, _)| CONTAINER_LISTS.contains(key)) {
            for item in list.items_mut().iter_mut().filter(|item| item.as_map().is_some()) {
                rename(item, container(item.get("name").as_str()));
                rename_volumes(item.get_mut("volumeMounts"));
            }
        }
    }

    pub fn apply(mut self, object: &mut Object, report: &mut Report) {
        let errors = report.diagnostics.len();
        self.aim_at_containers(object, report);
        let identity = |object: &Object| {
            let metadata = object.body.get("metadata");
            [
                ("selector", object.spec().get("selector")),
                ("name", metadata.get("name")),
                ("namespace", metadata.get("namespace")),
            ]
            .map(|(what, node)| (what, node.clone()))
        };
        let (before, mut misses) = (identity(object), Vec::new());
        let stated = identity(&self.partial);
        let of = Type::of_kind(object.body.get("apiVersion").text(), object.kind());
        merge(&mut object.body, self.partial.body, of, &mut misses);
        settle(&mut object.body);
        for span in misses {
            let error = Diagnostic::error(
                "override-misses",
                format!("the {} `{}` has no such thing to delete", object.kind(), object.name()),
            );
            report.add(error.at(span.or(self.span), ""));
        }
        for (((what, before), (_, after)), (_, stated)) in before.into_iter().zip(identity(object)).zip(stated) {
            if before != after {
                let error = Diagnostic::error(
                    "override-alters-identity",
                    format!("an override cannot change the {what} of a {}", object.kind()),
                );
                let help = if what == "selector" {
                    "for further labels, use `labels` or `pod_labels`"
                } else {
                    "remove the key from this block"
                };
                report.add(error.at(stated.key_span.or(self.span), "").help(help));
            }
        }
        if report.diagnostics.len() == errors {
            check::check(object, self.allow_unknown_fields, report);
        }
    }

    /// A container is meant by its name, whether or not it starts early. One that the pod lacks needs an image.
    fn aim_at_containers(&mut self, object: &Object, report: &mut Report) {
        let existing = object.pod_template().get("spec");
        let names = |list: &str| existing.get(list).items().iter().map(|container| container.get("name").text());
        let Some(pod) = self.partial.pod_spec_mut() else { return };
        let mut early = Vec::new();
        if let Some(Value::List(items)) =
            pod.get_mut("containers").filter(|list| list.tag.is_none()).map(|list| &mut list.value)
        {
            early.extend(
                items.extract_if(.., |item| names("initContainers").any(|name| name == item.get("name").text())),
            );
        }
        if !early.is_empty() {
            pod.set("initContainers", Node::list(pod.get("initContainers").items().iter().cloned().chain(early)));
        }
        for list in CONTAINER_LISTS {
            for item in
                pod.get(list).items().iter().filter(|item| item.get("image").is_null() && item.tag != Some(Tag::Reset))
            {
                let name = item.get("name").text();
                if !names(list).any(|known| known == name) {
                    let all = || CONTAINER_LISTS.into_iter().flat_map(names);
                    let error =
                        Diagnostic::error("override-misses", format!("`{}` has no container `{name}`", object.name()));
                    let hint = did_you_mean(name, all().filter(|known| *known != name))
                        .unwrap_or(format!("it has {}", quoted_list(all())));
                    report.add(
                        error
                            .at(item.get("name").span.or(item.span), "")
                            .help(hint)
                            .help("to add one, give it an `image`"),
                    );
                }
            }
        }
    }
}
