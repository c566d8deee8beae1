//! A rollback also brings back the old passwords, which a database or another system may no longer take.

use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use davit_document::{Code, Diagnostic, is_secret_variable, quoted_list};
use davit_object::Object;
use davit_object::kinds::SECRET;

use super::comparison::Comparison;
use crate::operation::Question;

pub(super) fn changed(comparison: &Comparison) -> Option<Question> {
    let updated = comparison.entries.values().filter(|entry| entry.is_applied());
    let pairs = updated.filter_map(|entry| Some((entry.live?, &entry.object))).chain(comparison.replaced_snapshots());
    let mut keys = BTreeMap::<&str, BTreeSet<&str>>::new();
    for (now, then) in pairs.filter(|(now, _)| now.is(SECRET)) {
        keys.entry(then.base_name()).or_default().extend(differing_keys(now, then));
    }
    keys.retain(|_, keys| !keys.is_empty());
    let lines = keys.iter().map(|(secret, keys)| format!("{} of the Secret `{secret}`", quoted_list(keys)));
    let subject =
        Diagnostic::warning(Code::SecretsChange, "this rollback brings back earlier secret values").output(lines);
    (!keys.is_empty()).then(|| Question {
        subject,
        prompt: "Roll back?",
        help: "nothing has been changed. If those values still work, pass `--yes`.\n\
               If not, take the earlier images into today's Compose file, and run `davit up`"
            .into(),
    })
}

/// All variables are in a Secret, so of those only the ones that look secret count.
fn differing_keys<'o>(now: &'o Object, then: &'o Object) -> impl Iterator<Item = &'o str> {
    let is_secret = |key: &str, encoded: &str| {
        let value = BASE64_STANDARD.decode(encoded).unwrap_or_default();
        !then.base_name().ends_with("-env") || is_secret_variable(key, &String::from_utf8_lossy(&value))
    };
    let present = now.body.get("data").entries().filter(move |(key, value)| is_secret(key, value.text()));
    present
        .filter(|(key, value)| then.body.dig(&["data", key]).present().is_some_and(|old| old != *value))
        .map(|(key, _)| key)
}
