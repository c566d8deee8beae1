//! The flags of Compose that davit cannot honour, each with the reason.

use clap::error::{ContextKind, ErrorKind};

const USE_RUN: &str =
    "Kubernetes restarts a service that ends; for a program's exit code, use `davit run --rm SERVICE`";

/// The command, or none for all, the flag's spellings, and the reason.
const FLAGS: &[(&str, &[&str], &str)] = &[
    ("", &["--dry-run"], "`davit diff` shows what `up` would change"),
    ("cp", &["--all"], "it copies only to and from a service's own pods"),
    (
        "exec",
        &["-u", "--user"],
        "Kubernetes runs it as the container's own user; `davit run --user` starts a pod as another",
    ),
    ("exec", &["--privileged"], "Kubernetes gives it only the container's own privileges"),
    (
        "run",
        &["-v", "--volume"],
        "a pod cannot mount this machine's files; list the volume in the Compose file, or use `davit cp`",
    ),
    ("run", &["--use-aliases"], "a one-off pod gets no traffic"),
    ("run", &["--env-from-file"], "use `-e`, or the service's `env_file` with `--build`"),
    ("run", &["-q", "--quiet"], "redirect the output"),
    ("up", &["--abort-on-container-exit", "--abort-on-container-failure", "--exit-code-from"], USE_RUN),
    ("up", &["--force-recreate", "--always-recreate-deps"], "`davit restart` replaces the pods"),
    (
        "up",
        &["--no-deps"],
        "a service is always brought up with its dependencies; one that has not changed is left alone",
    ),
    (
        "up",
        &["--no-recreate", "--no-start"],
        "`up` always brings a service up to date and starts it; `davit start` only starts",
    ),
    ("up", &["--pull"], "images run by digest; `davit lock --update` moves their tags"),
    ("up", &["-V", "--renew-anon-volumes"], "`up` never deletes data; `davit down -v` does"),
    ("up", &["-t", "--timeout"], "set the service's `stop_grace_period`"),
    ("up", &["--menu"], "there is no menu; `--watch` watches files"),
    ("watch", &["--prune"], "davit deletes no images; use `docker image prune`"),
];

/// Gives the reason in place of clap's "unexpected argument", if there is one.
pub(super) fn explain(error: clap::Error, command: &str) -> clap::Error {
    let flag = error.get(ContextKind::InvalidArg).map(ToString::to_string).unwrap_or_default();
    let is_it = |(own, spellings, _): &&(&str, &[&str], &str)| {
        (own.is_empty() || *own == command) && spellings.contains(&flag.as_str())
    };
    match FLAGS.iter().find(is_it).filter(|_| error.kind() == ErrorKind::UnknownArgument) {
        Some((_, _, reason)) => {
            clap::Error::raw(ErrorKind::UnknownArgument, format!("davit cannot honour Compose's `{flag}`: {reason}\n"))
        }
        None => error,
    }
}
