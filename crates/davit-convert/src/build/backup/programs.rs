//! Recognises the services that run a database which davit can dump.

use std::path::Path;

use davit_document::Text;
use davit_object::backup::Program;
use davit_object::names::image_program;

use crate::labels::ServiceLabel as Label;
use crate::plan::{Mount, Plan, Service, Volume};

struct Known {
    /// The last parts of the images' names.
    images: &'static [&'static str],
    /// One of these is in a command that starts the server.
    servers: &'static [&'static str],
    /// The option that moves the first of its folders.
    option: &'static str,
    folders: &'static [&'static str],
}

fn known(program: Program) -> Known {
    match program {
        Program::Postgres => Known {
            images: &["postgres", "postgis", "pgvector", "pgautoupgrade"],
            servers: &["postgres"],
            option: "-D",
            folders: &["/var/lib/postgresql/data"],
        },
        Program::Mysql => Known {
            images: &["mysql", "mariadb", "percona", "percona-server"],
            servers: &["mysqld", "mariadbd"],
            option: "--datadir",
            folders: &["/var/lib/mysql"],
        },
        Program::Mongodb => Known {
            images: &["mongo"],
            servers: &["mongod"],
            option: "--dbpath",
            folders: &["/data/db", "/data/configdb"],
        },
        Program::Redis => Known {
            images: &["redis", "valkey", "redis-stack", "redis-stack-server"],
            servers: &["redis-server", "valkey-server"],
            option: "--dir",
            folders: &["/data"],
        },
    }
}

fn words<'a>(service: &Service<'a>) -> Vec<&'a str> {
    service
        .command_line()
        .flat_map(|word| word.value.split([' ', '\n', '=', ';', '"', '\'']))
        .filter(|word| !word.is_empty())
        .collect()
}

/// The image of a database also serves for its client, as in a service that only migrates or dumps.
pub(super) fn of(plan: &Plan, service: &Service) -> Option<Program> {
    if let Some(name) = service.labels.text(Label::BackupDatabase) {
        return Program::ALL.into_iter().find(|program| program.name() == name);
    }
    let program = Program::ALL
        .into_iter()
        .find(|program| known(*program).images.contains(&image_program(&service.image.name)))?;
    let words = words(service);
    let is_server = |position: usize| {
        let is_value = position > 0 && words[position - 1].starts_with('-') && words[position - 1] != "-c";
        known(program).servers.contains(&words[position].rsplit('/').next().unwrap_or_default()) && !is_value
    };
    let only_adds = words.first().is_none_or(|first| {
        first.starts_with('-') || first.ends_with(".conf") || first.ends_with("entrypoint.sh") && words.len() == 1
    });
    (!plan.kind(service).ends() && (only_adds || (0..words.len()).any(is_server))).then_some(program)
}

/// How a mount stands to the folders in which a database keeps its data.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Holds {
    Nothing,
    /// It has such a folder, and maybe other files beside it.
    DataAndMore,
    OnlyData,
}

pub(super) fn holds(service: &Service, program: Program, mount: &Mount, volume: &Volume) -> Holds {
    let (Known { option, folders, .. }, words) = (known(program), words(service));
    let of_option = words.windows(2).find(|pair| pair[0] == option).map(|pair| pair[1]);
    let mut variables = service.compose.environment.iter().filter(|_| program == Program::Postgres);
    let of_variable =
        variables.find(|variable| variable.name.value == "PGDATA").and_then(|variable| variable.value.as_deref());
    let first = of_option.or(of_variable).unwrap_or(folders[0]);
    let target = Path::new(mount.target.as_str());
    match [first]
        .iter()
        .chain(&folders[1..])
        .map(Path::new)
        .find(|folder| target.starts_with(folder) || folder.starts_with(target))
    {
        // PostgreSQL 18 has a folder for each version there.
        None if program == Program::Postgres
            && target.starts_with("/var/lib/postgresql")
            && target.ends_with("docker") =>
        {
            Holds::OnlyData
        }
        None => Holds::Nothing,
        // What the project binds inside it is settings or certificates.
        Some(folder) if folder != target && target.starts_with(folder) && volume.bind().is_some() => Holds::Nothing,
        Some(folder) if target.starts_with(folder) && mount.subpath.is_none() => Holds::OnlyData,
        Some(_) => Holds::DataAndMore,
    }
}

/// Whether a command talks to a server at one of these names, and not just to files.
pub(super) fn names_host(command: &str, names: &[Text]) -> bool {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
    names.iter().map(Text::as_str).chain(["localhost", "127.0.0.1", "DAVIT_HOST"]).any(|name| {
        command.match_indices(name).any(|(start, _)| {
            let (before, after) = (&command[..start], &command[start + name.len()..]);
            let is_in_url = before.ends_with("//") || before.ends_with('@');
            let is_word = (before.ends_with(" -h") || !before.ends_with(|c| is_in_name(c) || c == '/'))
                && !after.starts_with('/');
            !after.starts_with(is_in_name) && (is_in_url || is_word)
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_in_a_path_is_no_host() {
        for command in [
            "tool -h db",
            "tool -hdb dump",
            "tool --host=db",
            "curl http://db/export",
            "tool pg://me@db:5432",
            "tool localhost",
        ] {
            assert!(names_host(command, &["db".into()]), "{command}");
        }
        for command in
            ["sqlite3 /data/db .dump", "sqlite3 app.db", "cat db/state", "sqlite3 db.sqlite", "influxdb dump"]
        {
            assert!(!names_host(command, &["db".into()]), "{command}");
        }
    }
}
