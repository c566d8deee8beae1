//! Whether a command is plainly one that ends.
//!
//! A wrong yes would make a worker a Job, which does not come back after a drain if it stops with exit code 0. So every
//! program of the command must be known to end.

use davit_compose::{Service, split_command};

const SHELLS: [&str; 4] = ["ash", "bash", "dash", "sh"];
/// With any arguments.
const PROGRAMS: [&str; 36] = [
    ":",
    "[",
    "cd",
    "chgrp",
    "chmod",
    "chown",
    "cp",
    "createdb",
    "curl",
    "date",
    "echo",
    "exit",
    "export",
    "false",
    "gzip",
    "hostname",
    "id",
    "install",
    "ln",
    "ls",
    "mkdir",
    "mv",
    "mysqldump",
    "pg_dump",
    "pg_restore",
    "printenv",
    "printf",
    "pwd",
    "pytest",
    "rm",
    "set",
    "tar",
    "test",
    "touch",
    "true",
    "wget",
];
/// Each takes one of the subcommands below as its next word.
const RUNNERS: [&str; 7] = ["artisan", "django-admin", "manage.py", "rails", "rake", "run", "yarn"];
const SUBCOMMANDS: [&str; 7] = ["collectstatic", "db:migrate", "db:prepare", "db:seed", "db:setup", "migrate", "seed"];

pub(crate) fn ends_by_itself(service: &Service) -> bool {
    let words = [&service.entrypoint, &service.command].into_iter().flatten().flatten();
    let is_greeting = service.image.as_ref().is_some_and(|image| image.value.split(':').next() == Some("hello-world"));
    is_greeting || ends(&Vec::from_iter(words.map(|word| word.value.as_str())))
}

fn ends(words: &[&str]) -> bool {
    let [program, arguments @ ..] = words else { return false };
    match (program.rsplit('/').next().unwrap_or_default(), arguments) {
        (shell, [flags, script, ..]) if SHELLS.contains(&shell) && flags.starts_with('-') && flags.ends_with('c') => {
            script_ends(script)
        }
        ("sleep", [seconds]) => seconds.parse::<f64>().is_ok_and(|seconds| seconds <= 60.0),
        ("cat", [file, ..]) => file.starts_with('/') && !file.starts_with("/dev/"),
        ("alembic", ["upgrade", ..]) => true,
        (program, _) => PROGRAMS.contains(&program) || is_task(words),
    }
}

/// As `npm run migrate` or `python manage.py collectstatic --noinput`. A further word could be a further task.
fn is_task(words: &[&str]) -> bool {
    let is_flag = |word: &&str| word.starts_with('-') && !word.contains("watch");
    match words[..words.len() - words.iter().copied().rev().take_while(is_flag).count()] {
        [runner, task] | [_, runner, task] => {
            RUNNERS.contains(&runner.rsplit('/').next().unwrap_or_default()) && SUBCOMMANDS.contains(&task)
        }
        _ => false,
    }
}

/// It splits inside quotes too. That leaves a quote open, which is a no.
fn script_ends(script: &str) -> bool {
    let script = script.replace(">&", ">").replace("&&", ";").replace(['<', '>'], " ");
    let part_ends = |part: &str| {
        split_command(&part.replace(['(', ')'], "_"))
            .is_some_and(|words| words.is_empty() || ends(&Vec::from_iter(words.iter().map(String::as_str))))
    };
    !script.contains('&') && script.split([';', '|', '\n']).all(part_ends)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_ends_only_if_each_of_its_programs_does() {
        let ending = [
            "echo hello",
            "/bin/chown -R 1000 /data",
            "python manage.py migrate --noinput",
            "npm run seed",
            "alembic upgrade head",
            "sh -c 'mkdir -p /d && echo $(date) >>/d/log 2>&1; sleep 2; cat /d/log | gzip; exit 0'",
        ];
        let lasting = [
            "",
            "celery worker",
            "sleep infinity",
            "sleep 3600",
            "cat",
            "worker --queue migrate",
            "npm run seed --watch",
            "rake db:migrate jobs:work",
            "rq worker seed",
            "sh -c 'python manage.py migrate && gunicorn app'",
            "sh -c 'celery worker; echo done'",
            "sh -c 'while true; do echo a; sleep 1; done'",
            "sh -c 'echo a & wait'",
            "sh run.sh",
        ];
        for (commands, expected) in [(&ending[..], true), (&lasting, false)] {
            for command in commands {
                let words = split_command(command).unwrap_or_default();
                assert_eq!(ends(&Vec::from_iter(words.iter().map(String::as_str))), expected, "{command}");
            }
        }
    }
}
