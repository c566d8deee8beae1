//! `environment` and `env_file` to a Secret, and references to `valueFrom`.

use davit_blocks::names::{data_key, is_data_key};
use davit_document::{Diagnostic, Map, Node, Text, text};
use davit_pods::Freeze;

use super::Builder;
use super::freezing::holder_identity;
use super::host_names::Site;
use super::metadata::labelled_annotations;
use crate::plan::Member;
use crate::references::value_from;

impl Builder<'_> {
    pub(super) fn environment(&mut self, member: &Member, container: &mut Map) {
        let is_plain = member.labels.flag("freeze") == Some(false);
        // A Job is named after its hash, so there it must cover all that can change.
        let is_hashed = !self.plan.options.has_external_secrets
            && (is_plain || self.plan.settings.freeze == Freeze::Off)
            && (self.plan.style.hashes_variables || self.plan.pods[member.pod].kind.ends());
        let variables = &member.service.environment;
        let (mut texts, mut env) = (Vec::with_capacity(variables.len()), Vec::new());
        for variable in variables {
            let (name, span) = (&variable.name.value, variable.name.span);
            if name.contains(|c: char| c == '=' || !(' '..='~').contains(&c)) {
                let error = Diagnostic::error("bad-value", "Kubernetes does not allow this name for a variable");
                self.report.add(error.at(span, "").help("use printable ASCII without `=`"));
                continue;
            }
            let Some(value) = &variable.value else {
                let note = member.note("variable-left-out", "a variable without a value is left out, as in Compose");
                self.report.add(note.at(span, "").help("set it in the shell or in `.env` when you convert"));
                continue;
            };
            match value_from(value, span) {
                Some(Ok(source)) => env.push(Node::from(Map::of("name", name).with("valueFrom", source)).at(span)),
                Some(Err(diagnostic)) => self.report.add(diagnostic.about(member.key())),
                None => {
                    let translated = self.translate(&member.into(), value, Site::Variable, name, span);
                    let value = translated.map_or_else(|| value.clone(), Text::from);
                    if is_hashed {
                        self.draft.depends_on_content(name);
                        self.draft.depends_on_content(&value);
                    }
                    texts.push((name, Node::from(value).at(span)));
                }
            }
        }
        let secret = text!("{}-env", member.identity.name);
        if !texts.iter().all(|(name, _)| is_data_key(name)) {
            env.extend(texts.iter().map(|(name, _)| from_secret(name, &secret, &data_key(name))));
        } else if !texts.is_empty() {
            container.set("envFrom", vec![Map::of("secretRef", Map::of("name", &secret))]);
        }
        container.set("env", (!env.is_empty()).then_some(env));
        if !texts.is_empty() {
            let texts: Map = texts.into_iter().map(|(name, value)| (data_key(name), value)).collect();
            self.add_secret(&secret, member, true, (self.plan.style.secret)(texts));
        }
    }

    fn add_secret(&mut self, name: &str, member: &Member, is_annotated: bool, fields: Map) {
        let annotations = if is_annotated { labelled_annotations(&member.labels, "Secret") } else { Map::new() };
        let owner = holder_identity(&member.identity, member.labels.flag("freeze") == Some(false));
        self.objects.add(self.plan.naming.object("Secret", name, &owner, annotations, fields), self.report);
    }

    pub(super) fn pull_secrets(&mut self, pod: usize) {
        let mut names = Vec::new();
        for member in self.plan.lead_first(pod) {
            if let Some(login) = member.labels.get("imagePullSecret") {
                let name = text!("{}-image-pull-secret", member.identity.name);
                let fields = (self.plan.style.secret)(Map::of(".dockerconfigjson", &login.value))
                    .with("type", "kubernetes.io/dockerconfigjson");
                self.add_secret(&name, member, self.plan.style.annotates_all, fields);
                names.push(name);
            }
            names.extend(
                member
                    .labels
                    .text("imagePullSecretName")
                    .filter(|name| !name.is_empty() && !names.contains(name))
                    .cloned(),
            );
        }
        self.draft.spec.set(
            "imagePullSecrets",
            (!names.is_empty()).then(|| Node::list(names.into_iter().map(|name| Map::of("name", name)))),
        );
    }
}

fn from_secret(variable: &Text, secret: &str, key: &str) -> Node {
    Map::of("name", variable)
        .with("valueFrom", Map::of("secretKeyRef", Map::of("name", secret).with("key", key)))
        .into()
}
