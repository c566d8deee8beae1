//! Guesses from names and values what may be secret.

use crate::Text;

/// Words that make a key or label sensitive.
const TELLTALES: [&str; 9] = ["secret", "pass", "pwd", "token", "auth", "key", "credential", "converter", "env"];

/// Whether it has a URL with a user in it.
pub(crate) fn has_login(text: &str) -> bool {
    text.contains('@') && text.split_once("://").is_some_and(|(_, rest)| rest.contains('@'))
}

/// Whether a variable looks as if it should stay out of a repository.
pub fn is_secret_variable(name: &str, value: &str) -> bool {
    const FURTHER: [&str; 7] = ["salt", "private", "dsn", "cert", "hook", "cookie", "licen"];
    // `env` is a telltale for the keys that hold variables, not for `NODE_ENV`.
    let is_telling = |text: &str| {
        let text = text.to_ascii_lowercase().replace("env", "");
        is_telltale(&text) || FURTHER.iter().any(|word| text.contains(word)) || text.split('_').any(|word| word == "pw")
    };
    is_telling(name) || has_login(value) || (value.contains('=') && is_telling(value))
}

/// Whether something of this name tends to hold a secret.
pub fn is_telltale(key: &str) -> bool {
    let key = Text::from(key).to_ascii_lowercase();
    TELLTALES.iter().any(|word| key.contains(word))
}
