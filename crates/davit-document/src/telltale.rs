//! Guesses from names and values what may be secret.

use crate::Text;

/// Words that make a key or label sensitive.
const TELLTALES: [&str; 9] = ["secret", "pass", "pwd", "token", "auth", "key", "credential", "converter", "env"];

/// Whether it has a URL with a user in it.
pub(crate) fn has_login(text: &str) -> bool {
    text.contains('@') && text.split_once("://").is_some_and(|(_, rest)| rest.contains('@'))
}

/// `user:password@host` or `user/password@host`, in a URL or not.
pub fn has_password(text: &str) -> bool {
    let rest = text.split_once("://").map_or(text, |(_, rest)| rest);
    rest.rsplit_once('@')
        .is_some_and(|(login, _)| login.contains(':') || (login.contains('/') && !login.starts_with('/')))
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

/// Narrower than the rest, since it leads to warnings, and `KEYCLOAK_VERSION` must not get one.
pub(crate) fn is_password(name: &str, value: &str) -> bool {
    let (name, value) = (Text::from(name).to_ascii_uppercase(), value.trim());
    let last = name.rsplit(['_', '-', '.']).next().unwrap_or_default();
    let is_named = ["PASSWORD", "PASSPHRASE", "SECRET", "TOKEN", "APIKEY"].iter().any(|end| last.ends_with(end))
        || ["PASS", "PASSWD", "PW"].contains(&last)
        || (last == "KEY" && name != last && !name.contains("PUBLIC"));
    let is_flag = ["", "0", "1", "true", "false", "yes", "no"].iter().any(|flag| value.eq_ignore_ascii_case(flag));
    let is_path = value.starts_with(['/', '.']) && value.contains('/') && !value.contains(char::is_uppercase);
    is_named && !is_flag && !is_path
}

/// Of `postgres://user:password@db`.
pub fn password_in(url: &str) -> Option<&str> {
    let login = url.split_once("://")?.1.split(char::is_whitespace).next()?.rsplit_once('@')?.0;
    Some(login.split_once(':')?.1)
        .filter(|password| !password.is_empty() && !login.split(':').next().unwrap_or_default().contains('/'))
}

/// Whether a file seems to hold a key or a password, by its name or its content.
pub fn is_secret_file(path: &str, content: &[u8]) -> bool {
    const NAMES: [&str; 6] = [".netrc", ".npmrc", ".pgpass", "acme.json", "credentials", "secrets.yaml"];
    const ENDS: [&str; 8] = [".env", ".jks", ".key", ".keystore", ".keytab", ".p12", ".pfx", "htpasswd"];
    let name = path.rsplit('/').next().unwrap_or(path);
    let sets_password = |line: &str| {
        let (key, value) = line.trim().split_once(['=', ':', ' ']).unwrap_or_default();
        let value = value.trim_start_matches([' ', '=']);
        // In `password = read("…")` or `password: $FROM_ELSEWHERE`, no password is written.
        let first = value.split(' ').next().unwrap_or_default();
        let is_written = first.starts_with(['"', '\'']) || !first.contains(['(', '{', '[', '$']);
        let [key, value] = [key, first].map(|text| text.trim_matches(['"', '\'', ',', ';']));
        password_in(line).is_some() || (is_written && (is_password(key, value) || key == "requirepass"))
    };
    let text = String::from_utf8_lossy(content);
    NAMES.contains(&name)
        || name.starts_with(".env.")
        || ENDS.iter().any(|end| name.ends_with(end))
        || text.contains("PRIVATE KEY-----")
        || text.lines().any(sets_password)
}
