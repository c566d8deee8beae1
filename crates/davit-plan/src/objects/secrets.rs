//! Keeps the values of Secrets out of what a container or the API server says.

use std::collections::HashSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use davit_document::{is_secret_variable, password_in};
use davit_object::Object;
use davit_object::kinds::SECRET;

pub(crate) const MASK: &str = "****";
/// A shorter value would be found in ordinary words, and so be given away.
const SHORTEST: usize = 4;
const LINE_LENGTH: usize = 400;

#[derive(Default)]
pub struct Secrets {
    /// The longest first, since one may hold another.
    values: Vec<String>,
}

impl Secrets {
    /// All variables are in Secrets, so of those only the ones that look secret count.
    pub fn of<'a>(objects: impl Iterator<Item = &'a Object> + Clone) -> Self {
        let sources =
            objects.clone().flat_map(Object::containers).flat_map(|container| container.get("envFrom").items());
        let of_variables: HashSet<&str> = sources.map(|source| source.dig(&["secretRef", "name"]).text()).collect();
        let mut values = Vec::new();
        for secret in objects.filter(|object| object.is(SECRET)) {
            for (key, encoded) in secret.body.get("data").entries() {
                let value =
                    String::from_utf8_lossy(&BASE64_STANDARD.decode(encoded.text()).unwrap_or_default()).into_owned();
                if !of_variables.contains(secret.name()) || is_secret_variable(key, &value) {
                    values.extend(
                        value
                            .lines()
                            .map(str::trim)
                            .chain(password_in(&value))
                            .chain([encoded.text()])
                            .map(String::from),
                    );
                }
            }
        }
        values.retain(|value| value.len() >= SHORTEST);
        values.sort_by_key(|value| std::cmp::Reverse(value.len()));
        Secrets { values }
    }

    pub fn mask(&self, text: &str) -> String {
        self.values.iter().fold(text.to_owned(), |text, value| text.replace(value, MASK))
    }

    /// The lines of `text`, masked and fit for a terminal.
    pub fn quote(&self, text: &str) -> Vec<String> {
        let printable = |line: &str| {
            let characters =
                line.trim_end().chars().map(|character| if character.is_control() { ' ' } else { character });
            let mut characters = Vec::from_iter(characters);
            // Errors name their cause last, so a long line loses its middle.
            if characters.len() > LINE_LENGTH {
                characters.splice(LINE_LENGTH / 2..=characters.len() - LINE_LENGTH / 2, ['…']);
            }
            String::from_iter(characters)
        };
        self.mask(text).lines().filter(|line| !line.trim().is_empty()).map(printable).collect()
    }
}
