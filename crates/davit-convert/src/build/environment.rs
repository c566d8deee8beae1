//! `environment` and `env_file` to a Secret, and an image's login to another.

use davit_document::{Code, Diagnostic, Map, Node, Report, Text, text};
use davit_object::kinds::SECRET;
use davit_object::names::{data_key, is_data_key};
use davit_object::{Object, Role};
use davit_pods::Freeze;

use super::files::live_if;
use super::host_names::Rewriter;
use super::image_hosts;
use super::inputs::PodInputs;
use super::metadata::labelled_annotations;
use crate::labels::ServiceLabel as Label;
use crate::plan::{Plan, Service};
use crate::value_from::value_from;

/// The fields `envFrom` and `env`.
pub(super) fn fields(
    plan: &Plan,
    service: &Service,
    inputs: &mut PodInputs,
    rewriter: &mut Rewriter,
    report: &mut Report,
) -> Map {
    // A Job is named after its hash, so there it must cover all that can change.
    let is_hashed = !plan.options.has_external_secrets
        && (service.labels.is_off(Label::Freeze) || plan.freeze() == Freeze::Off)
        && (plan.style.hashes_variables || plan.kind(service).ends());
    let (mut texts, mut env) = (Vec::new(), Vec::new());
    for variable in &service.compose.environment {
        let (name, span) = (&variable.name.value, variable.name.span);
        if name.contains(|c: char| c == '=' || !(' '..='~').contains(&c)) {
            let error = Diagnostic::error(Code::BadValue, "Kubernetes does not allow this name for a variable");
            report.add(error.at(span, "").help("use printable ASCII without `=`"));
            continue;
        }
        let Some(value) = &variable.value else {
            let note = service.note(Code::VariableLeftOut, "a variable without a value is left out, as in Compose");
            let of_image = "if the image sets it, Docker removes that value, and Kubernetes keeps it; write `\"\"` to make it empty";
            report.add(note.at(span, "").help("set it in the shell or in `.env` when you convert").help(of_image));
            continue;
        };
        match value_from(value, span) {
            Some(Ok(source)) => env.push(Node::from(Map::of("name", name).with("valueFrom", source)).at(span)),
            Some(Err(diagnostic)) => report.add(diagnostic.about(service.name())),
            None => {
                let value = rewriter.variable(service, name, value, span, report);
                if is_hashed {
                    inputs.config_hash.add(name);
                    inputs.config_hash.add(&value);
                }
                texts.push((name, Node::from(value).at(span)));
            }
        }
    }
    for (name, value) in image_hosts::variables(service, rewriter, report) {
        texts.push((name, Node::from(value).at(service.identity.span)));
    }
    let name = text!("{}-env", service.identity.name);
    let mut fields = Map::new();
    if !texts.iter().all(|(variable, _)| is_data_key(variable)) {
        env.extend(texts.iter().map(|(variable, _)| from_secret(variable, &name, &data_key(variable))));
    } else if !texts.is_empty() {
        fields.set("envFrom", vec![Map::of("secretRef", Map::of("name", &name))]);
    }
    if !texts.is_empty() {
        let texts: Map = texts.into_iter().map(|(variable, value)| (data_key(variable), value)).collect();
        let is_live = service.labels.is_off(Label::Freeze);
        inputs.objects.push(secret(service, (&name, Role::Environment), true, is_live, (plan.style.secret)(texts)));
    }
    fields.with_any("env", env)
}

/// The pod's `imagePullSecrets`, and those of them that davit makes.
pub(super) fn pull_secrets(plan: &Plan, pod: usize) -> (Node, Vec<Object>) {
    let (mut names, mut secrets) = (Vec::<Text>::new(), Vec::new());
    for service in plan.parent_first(pod) {
        let given = plan.options.logins.get(service.name()).map(Text::as_str);
        if let Some(login) = service.labels.text(Label::ImagePullSecret).or(given) {
            let name = text!("{}-image-pull-secret", service.identity.name);
            let fields =
                (plan.style.secret)(Map::of(".dockerconfigjson", login)).with("type", "kubernetes.io/dockerconfigjson");
            // No pod reads it, so a new token must restart none.
            let is_live = plan.freeze() != Freeze::Off || service.labels.is_off(Label::Freeze);
            secrets.push(secret(service, (&name, Role::Other), plan.style.annotates_all, is_live, fields));
            names.push(name);
        }
        let existing = service.labels.text(Label::ImagePullSecretName).map(Text::from);
        names.extend(existing.filter(|name| !name.is_empty() && !names.contains(name)));
    }
    (Node::list(names.into_iter().map(|name| Map::of("name", name))), secrets)
}

pub(super) fn secret(
    service: &Service,
    (name, role): (&str, Role),
    is_annotated: bool,
    is_live: bool,
    fields: Map,
) -> Object {
    let annotations = if is_annotated { labelled_annotations(service, SECRET.name) } else { Map::new() };
    live_if(&service.identity, is_live).annotated_object(SECRET, name, role, annotations, fields)
}

fn from_secret(variable: &Text, secret: &str, key: &str) -> Node {
    Map::of("name", variable).with("valueFrom", secret_key(secret, key)).into()
}

/// A variable's `valueFrom`.
pub(super) fn secret_key(secret: &str, key: &str) -> Map {
    Map::of("secretKeyRef", Map::of("name", secret).with("key", key))
}
