//! `environment` and `env_file` to a Secret.

use base64::prelude::{BASE64_STANDARD, Engine};
use davit_blocks::names::{data_key, is_data_key};
use davit_document::{Diagnostic, Map, Node, Text, text};

use super::Builder;
use super::host_names::Site;
use crate::plan::Member;

impl Builder<'_> {
    pub(super) fn environment(&mut self, member: &Member, container: &mut Map) {
        let variables = &member.service.environment;
        let mut data = Vec::with_capacity(variables.len());
        for variable in variables {
            let (name, span) = (&variable.name.value, variable.name.span);
            let Some(value) = &variable.value else {
                let note = member.note("variable-left-out", "a variable without a value is left out, as in Compose");
                self.report.add(note.at(span, "").help("set it in the shell or in `.env` when you convert"));
                continue;
            };
            if name.is_empty() || name.contains(|c: char| c == '=' || !(' '..='~').contains(&c)) {
                let error = Diagnostic::error("bad-value", "Kubernetes does not allow this name for a variable");
                self.report.add(error.at(span, "").help("use printable ASCII without `=`"));
                continue;
            }
            let translated = self.translate(&member.into(), value, Site::Variable, name, span);
            let value = translated.as_deref().unwrap_or(value);
            self.draft.depends_on_content(name);
            self.draft.depends_on_content(value);
            // Not `stringData`, from which a removed key would live on in the cluster.
            data.push((name, Node::from(BASE64_STANDARD.encode(value)).at(span)));
        }
        if data.is_empty() {
            return;
        }
        let secret = text!("{}-env", member.identity.name);
        if data.iter().all(|(name, _)| is_data_key(name)) {
            container.set("envFrom", vec![Map::of("secretRef", Map::of("name", &secret))]);
        } else {
            container.set("env", Node::list(data.iter().map(|(name, _)| from_secret(name, &secret, &data_key(name)))));
        }
        let data: Map = data.into_iter().map(|(name, value)| (data_key(name), value)).collect();
        self.add("Secret", &secret, &member.identity, Map::of("data", data));
    }
}

fn from_secret(variable: &Text, secret: &str, key: &str) -> Map {
    Map::of("name", variable).with("valueFrom", Map::of("secretKeyRef", Map::of("name", secret).with("key", key)))
}
