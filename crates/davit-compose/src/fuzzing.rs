//! The rules that the small grammars keep for any text, for the targets in `fuzz/`.

use crate::Key;
use crate::syntax::interpolation::Interpolator;
use crate::syntax::{command, dotenv, duration, mount, port, size};

pub fn interpolation(text: &str) {
    let lookup =
        |name: &str| [("A", "$B}"), ("E", "")].into_iter().find(|(known, _)| *known == name).map(|(_, value)| value);
    let run = |template: &str| {
        Interpolator { lookup: &lookup, fallbacks: &[], expanded: &mut 0, unset: Vec::new() }.run(template)
    };
    drop(run(text));
    assert_eq!(run(&text.replace('$', "$$")).as_deref(), Ok(text));
}

pub fn dotenv(text: &str) {
    for line in dotenv::parse(text).into_iter().chain(dotenv::parse_raw(text)) {
        match line {
            Ok(assignment) => assert_eq!(text.get(assignment.name_range), Some(assignment.name)),
            Err((_, at)) => assert!(text.is_char_boundary(at)),
        }
    }
}

pub fn command(text: &str) {
    if let Ok(split) = command::split(text) {
        let quoted: Vec<String> = split.words.iter().map(|word| format!("'{}'", word.replace('\'', r"'\''"))).collect();
        assert_eq!(command::split(&quoted.join(" ")).map(|again| again.words), Ok(split.words));
    }
}

/// And the other short forms.
pub fn port(text: &str) {
    for long in port::parse(text).into_iter().flatten() {
        assert!(
            long.get(Key::Target)
                .and_then(|target| target.as_int())
                .is_some_and(|target| (1..=65535).contains(&target))
        );
    }
    drop((mount::parse(text), size::parse(text)));
    if let Some(nanoseconds) = duration::parse(text) {
        assert_eq!(duration::parse(&duration::format(nanoseconds)), Some(nanoseconds));
    }
}
