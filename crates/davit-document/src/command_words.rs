//! Finds the words of a command line that may be secret, so that a message can quote the rest.

use foldhash::HashSet;

use crate::telltale::{has_login, is_telltale};
use crate::{Node, Sources, Span};

/// Options of one letter that take a password in well-known programs, such as `mysql -p` and `redis-cli -a`.
const PASSWORD_OPTIONS: [&str; 8] = ["-a", "-k", "-p", "-P", "-u", "-U", "-w", "-W"];
/// Besides the telltale words, these say that a command handles a password.
const LOGIN_WORDS: [&str; 5] = ["bearer", "identified", "login", "-pw", "user"];

/// The places to mask in `command`, which is one text or a list of words.
pub(crate) fn secret_words(command: &Node, passwords: &HashSet<&str>, sources: &Sources) -> Vec<Span> {
    let parts = if command.items().is_empty() { std::slice::from_ref(command) } else { command.items() };
    let words: Vec<(&str, Span)> = parts.iter().flat_map(|part| split(part.span, sources)).collect();
    let tells = |word: &str| is_telltale(word) || LOGIN_WORDS.iter().any(|login| word.to_lowercase().contains(login));
    // There the password could be any of the arguments.
    let handles_secrets = words.iter().any(|(word, _)| tells(word));
    let mut found = Vec::new();
    for (position, (word, span)) in words.iter().enumerate() {
        let previous = position.checked_sub(1).map(|previous| words[previous].0);
        let (name, value) = word.split_at(name_length(word));
        let is_secret = has_login(word)
            || passwords.contains(value)
            || (!name.is_empty() && !name.starts_with('-'))
            || (PASSWORD_OPTIONS.contains(&name) && !value.is_empty())
            || previous.is_some_and(|previous| {
                let is_option_value = name.is_empty() && takes_password(previous, value);
                is_option_value || looks_random(value) || (handles_secrets && !is_operator(value))
            });
        if is_secret {
            found.push(Span::new(span.file, span.range().start + name.len()..span.range().end));
        }
    }
    found
}

/// The words as they were typed, without their quotes.
fn split(span: Span, sources: &Sources) -> impl Iterator<Item = (&str, Span)> {
    let mut start = span.range().start;
    sources.written(span).split([' ', '\t', '\n', '"', '\'']).filter_map(move |word| {
        let range = start..start + word.len();
        start = range.end + 1;
        (!word.is_empty()).then_some((word, Span::new(span.file, range)))
    })
}

/// How much of a word names an option or a variable: `--port=`, `--help`, `-p` or `NAME=`.
fn name_length(word: &str) -> usize {
    let rest = word.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "-_.".contains(c));
    let length = word.len() - rest.len();
    match word.as_bytes() {
        [b'-', letter, ..] if letter.is_ascii_alphabetic() => 2,
        // Base64 ends in `=` too.
        _ if rest.starts_with('=') && !rest.ends_with('=') => length + 1,
        [b'-', b'-', ..] => length,
        _ => 0,
    }
}

fn takes_password(option: &str, value: &str) -> bool {
    let is_port = option == "-p" && value.parse::<u16>().is_ok();
    PASSWORD_OPTIONS.contains(&option) && !is_port && !value.starts_with('/')
}

/// Letters and digits in one word that is no path, address or version.
fn looks_random(word: &str) -> bool {
    let is_structured = word.starts_with(['/', '.']) || word.contains(':');
    word.len() >= 6 && word.contains(char::is_alphabetic) && word.contains(char::is_numeric) && !is_structured
}

fn is_operator(word: &str) -> bool {
    matches!(word, "&&" | "||" | "|" | ";" | ">" | "<")
}

#[cfg(test)]
mod tests {
    use crate::{Report, conceal_secrets, parse};

    fn masked(command: &str) -> String {
        let mut report = Report::default();
        let text = format!("command: {command}\nenvironment: [ROOT_PASSWORD=minioadmin]");
        let file = report.sources.add("compose.yaml".into(), text);
        conceal_secrets(&parse(file, &mut report).unwrap()[0], &mut report.sources);
        report.sources.disclose(file);
        report.sources.masked_line(file, 1, false).replace("command: ", "")
    }

    #[test]
    fn a_harmless_command_is_quoted_whole() {
        for command in [
            "[python3, manage.py, migrate]",
            "celery -A shop worker --queues=mail",
            "[httpd, -f, -p, '80']",
            "sh -c 'mkdir -p /data && wait-for db:5432'",
        ] {
            assert_eq!(masked(command), command);
        }
    }

    #[test]
    fn what_may_be_a_password_is_masked() {
        for (command, expected) in [
            ("[redis-server, --requirepass, open]", "[redis-server, --requirepass, ****]"),
            ("app --db-password=open", "app --db-password=****"),
            ("mysql -h db -popen shop", "mysql -h db -p**** shop"),
            ("redis-cli -a 1234 ping", "redis-cli -a **** ping"),
            ("PGX=open psql", "PGX=**** psql"),
            ("curl http://me:open@db/ now", "curl ****************** now"),
            ("echo open | chpasswd", "echo **** | ********"),
            ("mc alias set s3 minioadmin", "mc alias set s3 **********"),
            ("run hunter2 now", "run ******* now"),
        ] {
            assert_eq!(masked(command), expected);
        }
    }
}
