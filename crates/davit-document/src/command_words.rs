//! The one guess at which words of a command line are passwords: for messages, for `diff` and for the lock.

use std::ops::Range;

use foldhash::HashSet;

use crate::telltale::{has_login, has_password, is_secret_variable, is_telltale};
use crate::{Node, Sources, Span};

const QUOTES: [char; 2] = ['"', '\''];
/// Options of one letter that take a password in well-known programs, such as `mysql -p` and `redis-cli -a`.
const PASSWORD_OPTIONS: [&str; 8] = ["-a", "-k", "-p", "-P", "-u", "-U", "-w", "-W"];
/// Besides the telltale words, these say that a command handles a password.
const LOGIN_WORDS: [&str; 5] = ["bearer", "identified", "login", "-pw", "user"];

/// Masking too much costs little, but leaving a health check out of the lock changes the pod.
#[derive(Clone, Copy, PartialEq)]
enum Guess {
    Possible,
    Likely,
}

/// The bytes that may be a password in one of the parts of a command.
struct Found {
    part: usize,
    bytes: Range<usize>,
    guess: Guess,
}

/// The places to mask in `command`, which is one text or a list of words.
pub(crate) fn secret_words(command: &Node, passwords: &HashSet<&str>, sources: &Sources) -> Vec<Span> {
    let parts = if command.items().is_empty() { std::slice::from_ref(command) } else { command.items() };
    let span = |Found { part, bytes, .. }| {
        let (file, start) = (parts[part].span.file, parts[part].span.range().start);
        Span::new(file, start + bytes.start..start + bytes.end)
    };
    guess(&Vec::from_iter(parts.iter().map(|part| sources.written(part.span))), passwords)
        .into_iter()
        .map(span)
        .collect()
}

/// Its `parts`, with `****` for each word that may be a password.
pub fn masked_command(parts: &[&str]) -> Vec<String> {
    let mut masked = Vec::from_iter(parts.iter().copied().map(String::from));
    for Found { part, bytes, .. } in
        guess(parts, &HashSet::default()).into_iter().rev().filter(|found| !found.bytes.is_empty())
    {
        masked[part].replace_range(bytes, "****");
    }
    masked
}

/// Whether a command very likely has a password written out. One that comes from a variable is none.
pub fn command_has_password(parts: &[&str]) -> bool {
    guess(parts, &HashSet::default()).iter().any(|found| found.guess == Guess::Likely)
}

/// `passwords` are known to be such.
fn guess(parts: &[&str], passwords: &HashSet<&str>) -> Vec<Found> {
    let words = Vec::from_iter(
        parts.iter().enumerate().flat_map(|(part, text)| split(text).map(move |(start, word)| (part, start, word))),
    );
    let tells = |word: &str| is_telltale(word) || LOGIN_WORDS.iter().any(|login| word.to_lowercase().contains(login));
    // There the password could be any of the arguments.
    let handles_secrets = words.iter().any(|(.., word)| tells(word));
    let runs = |programs: &[&str]| words.iter().any(|(.., word)| programs.iter().any(|program| word.contains(program)));
    let mut found = Vec::new();
    for (position, &(part, start, word)) in words.iter().enumerate() {
        let previous = position.checked_sub(1).map(|previous| words[previous].2);
        let (name, value) = word.split_at(name_length(word));
        let is_possible = has_login(word)
            || passwords.contains(value)
            || (!name.is_empty() && !name.starts_with('-'))
            || (PASSWORD_OPTIONS.contains(&name) && !value.is_empty())
            || previous.is_some_and(|previous| {
                let is_option_value = name.is_empty() && takes_password(previous, value);
                is_option_value || looks_random(value) || (handles_secrets && !is_operator(value))
            });
        let guess = match is_likely(word, previous.unwrap_or_default(), &runs) {
            true => Guess::Likely,
            false if is_possible => Guess::Possible,
            false => continue,
        };
        found.push(Found { part, bytes: start + name.len()..start + word.len(), guess });
    }
    found
}

fn is_likely(word: &str, previous: &str, runs: &dyn Fn(&[&str]) -> bool) -> bool {
    let tells = |name: &str| is_secret_variable(name, "");
    let is_password = has_password(word)
        || word.split_once('=').is_some_and(|(name, value)| tells(name) && !value.starts_with('/'))
        || (previous.starts_with("--") && !previous.contains('=') && tells(previous) && !word.starts_with(['-', '/']))
        || (matches!(previous, "-u" | "--user") && word.contains(':'))
        || (matches!(previous, "-p" | "-P") && word.parse::<u16>().is_err() && !word.starts_with(['-', '/', '.']))
        || previous.eq_ignore_ascii_case("bearer")
        || (previous == "-a" && runs(&["redis", "valkey"]))
        || (word.len() > 2 && word.starts_with("-p") && runs(&["mysql", "mariadb"]));
    is_password && !word.contains('$')
}

/// The words without their quotes, each with its start. A quote inside a word, as in `-p"secret"`, does not end it.
fn split(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut next = 0;
    text.split(|c: char| c.is_ascii_whitespace()).filter_map(move |piece| {
        let (start, word) = (next, piece.trim_start_matches(QUOTES));
        next += piece.len() + 1;
        Some((start + piece.len() - word.len(), word.trim_end_matches(QUOTES))).filter(|(_, word)| !word.is_empty())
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
