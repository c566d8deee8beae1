//! The flags and commands of Compose that davit cannot honour, each with the reason.

use clap::error::{ContextKind, ErrorKind};

const NO_IMAGES: &str = "davit deletes no images; use `docker image prune`";
const NEEDS_NO_CLUSTER: &str = "that needs no cluster, so use `docker compose` for it";

/// The command, or none for all, the flag's spellings, and the reason.
const FLAGS: &[(&str, &[&str], &str)] = &[
    (
        "",
        &["--dry-run"],
        "`davit diff` shows what `up` would change; `down`, `rollback` and `volumes import` take this flag after their name",
    ),
    ("", &["--all-resources"], "davit leaves out the volumes and networks that no service uses"),
    ("", &["--compatibility"], "davit always reads `deploy`, and Kubernetes allows no `_` in names"),
    ("", &["--parallel"], "all services whose dependencies are ready start together"),
    ("build", &["--build-arg"], "`up` would build without it; put it under the service's `build.args`"),
    ("build", &["--ssh"], "`up` would build without it; put it under the service's `build.ssh`"),
    ("build", &["--provenance", "--sbom"], "an attestation gives each build a new digest, which restarts the pods"),
    ("build", &["--builder"], "set the variable `BUILDX_BUILDER`"),
    ("build", &["--check", "--print"], NEEDS_NO_CLUSTER),
    ("build", &["-m", "--memory"], "BuildKit has no such limit"),
    ("build", &["-q", "--quiet"], "redirect the output"),
    ("build", &["--with-dependencies"], "name those services too, or name none"),
    (
        "config",
        &["--hash", "--models", "--variables", "--no-consistency", "--no-env-resolution", "--no-interpolate"],
        NEEDS_NO_CLUSTER,
    ),
    ("config", &["--no-normalize", "--no-path-resolution"], NEEDS_NO_CLUSTER),
    ("config", &["--lock-image-digests", "--resolve-image-digests"], "`davit lock` records the digests"),
    ("config", &["-o", "--output"], "redirect the output"),
    ("cp", &["--all"], "it copies only to and from a service's own pods"),
    ("down", &["--rmi"], NO_IMAGES),
    (
        "exec",
        &["-u", "--user"],
        "Kubernetes runs it as the container's own user; `davit run --user` starts a pod as another",
    ),
    ("exec", &["--privileged"], "Kubernetes gives it only the container's own privileges"),
    ("rm", &["-v", "--volumes"], "only `davit down -v SERVICE` deletes volumes"),
    ("run", &["-q", "--quiet"], "redirect the output"),
    ("stats", &["-a", "--all"], "only a container that runs uses anything; `davit ps -a` lists the others"),
    (
        "up",
        &["--no-recreate", "--no-start"],
        "`up` always brings a service up to date and starts it; `davit start` only starts",
    ),
    ("up", &["--pull"], "images run by digest; `davit lock --update` moves their tags"),
    ("up", &["-t", "--timeout"], "set the service's `stop_grace_period`"),
    ("volumes", &["-q", "--quiet"], "use `--format json`"),
    ("watch", &["--prune"], NO_IMAGES),
    ("watch", &["--quiet"], "redirect the output"),
];

const COMMANDS: &[(&[&str], &str)] = &[
    (&["attach"], "`davit logs -f` shows the output"),
    (&["bridge"], "`davit convert` writes manifests"),
    (&["commit", "export", "pause", "unpause"], "Kubernetes cannot do that with a container"),
    (&["create"], "Kubernetes starts each container that it creates; use `davit up -d`"),
    (&["port"], "`davit forward` opens the published ports on this machine"),
    (&["publish"], NEEDS_NO_CLUSTER),
    (&["pull"], "the nodes pull the images; `davit lock --update` moves their tags"),
    (&["push"], "use `davit build --push`"),
    (&["version"], "use `davit --version`"),
];

/// Gives the reason in place of clap's "unexpected argument" or "unrecognized subcommand", if there is one.
pub(super) fn explain(error: clap::Error, command: &str) -> clap::Error {
    let flag = error.get(ContextKind::InvalidArg).map(ToString::to_string).unwrap_or_default();
    let found = match error.kind() {
        ErrorKind::UnknownArgument => FLAGS
            .iter()
            .find(|(own, spellings, _)| (own.is_empty() || *own == command) && spellings.contains(&flag.as_str()))
            .map(|(_, _, reason)| (flag.as_str(), reason)),
        ErrorKind::InvalidSubcommand => {
            COMMANDS.iter().find(|(names, _)| names.contains(&command)).map(|(_, reason)| (command, reason))
        }
        _ => None,
    };
    match found {
        Some((word, reason)) => {
            clap::Error::raw(error.kind(), format!("davit cannot honour Compose's `{word}`: {reason}\n"))
        }
        None => error,
    }
}
