//! `volumes list`, `export` and `import`.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use davit_archive::read_tar;
use davit_deploy::{Application, Import, Stop};
use davit_document::{Code, Diagnostic, Text};
use davit_image::EngineVolume;
use davit_object::Release;
use davit_plan::planner::VolumeRow;
use davit_release::Purpose;
use davit_volume::{Archive, Content};
use serde_json::json;

use super::release::Prepared;
use super::{Failed, Outcome, Run};
use crate::args::deploy::{ListFormat, Services};
use crate::args::volumes::{self as args, Volumes};
use crate::console::Terminal;
use crate::terminal;

impl Run {
    pub(super) fn volumes(&mut self, command: Volumes) -> Outcome {
        match command {
            Volumes::List(args) => self.quietly().on_deployed(
                &args.target,
                &[],
                |running, _| running.application.list_volumes(&running.release),
                |run, rows| run.print([list(&rows, args.format).as_str()]),
            ),
            Volumes::Export(args) => self.export(&args),
            Volumes::Import(args) => self.import(&args),
        }
    }

    fn export(&mut self, args: &args::Export) -> Outcome {
        let path = args.output.clone();
        let archive = match path.to_string_lossy() {
            name if name == "-" && io::stdout().is_terminal() => {
                let error = Diagnostic::error(Code::OutputUnwritable, "an archive is not written to a terminal");
                return Err(self.fail(error.help("name a file, or send the output into a pipe")));
            }
            name if name == "-" => Archive::StandardOutput,
            name if name.ends_with(std::path::is_separator) || path.is_dir() => Archive::Folder(args.output.clone()),
            _ if path.metadata().is_ok_and(|found| !found.is_file()) => {
                let error =
                    Diagnostic::error(Code::OutputUnwritable, format!("`{}` is a device or a pipe", path.display()));
                return Err(self.fail(error.help("write to it with `-o - >PATH`")));
            }
            _ => Archive::File(args.output.clone()),
        };
        self.on_deployed(
            &args.target,
            &[],
            |running, _| {
                running.application.export(
                    &running.release,
                    (&args.volume, args.index),
                    args.live,
                    archive,
                    &running.helper_image,
                )
            },
            |_, ()| Ok(ExitCode::SUCCESS),
        )
    }

    fn import(&mut self, args: &args::Import) -> Outcome {
        let given = args.source.as_deref().map(|source| self.content(source)).transpose()?;
        let services = Services::default();
        let (source, address) = self.source(&args.target, &services)?;
        let project = source.project.name.clone();
        let import = |application: &Application, console: &Terminal| {
            let Prepared { release, helper_image, .. } = source.prepare(Purpose::Import, application, console)?;
            let imports = match args.volume.clone().zip(given) {
                Some((volume, content)) => vec![Import { volume, index: args.index, content }],
                None => from_docker(&project, &release, args, console)?,
            };
            application.import(&release, &imports, args.replace, &helper_image)
        };
        self.change(address, args.dry_run, import)
    }

    fn content(&mut self, source: &Path) -> Outcome<Content> {
        if source == Path::new("-") {
            return Ok(Content::new(false, |sink| read_tar(io::stdin().lock(), sink)));
        }
        let path: PathBuf = self.disk.absolute(source);
        match path.metadata() {
            Ok(found) if found.is_dir() => Ok(Content::of_folder(path)),
            Ok(found) => Ok(Content::new(found.is_file(), move |sink| read_tar(File::open(&path)?, sink))),
            Err(error) => Err(self.fail(self.disk.unreadable(&path, &error.into()))),
        }
    }
}

fn from_docker(project: &str, release: &Release, args: &args::Import, console: &Terminal) -> Result<Vec<Import>, Stop> {
    let run = &mut **console.run();
    let found = davit_release::docker_volumes(project, release, args.volume.as_deref(), &mut run.report);
    if run.report.has_errors() {
        return Err(Failed.into());
    }
    run.print_messages();
    let import = |(volume, data): (Text, EngineVolume)| Import {
        volume: volume.into(),
        index: args.index,
        content: Content::new(true, move |sink| data.read(sink)),
    };
    Ok(found.into_iter().map(import).collect())
}

fn list(rows: &[VolumeRow], format: ListFormat) -> String {
    let row = |VolumeRow { volume, claim, size, percent_used, users }: &VolumeRow| {
        let users = match size {
            _ if !users.is_empty() => users.join(", "),
            Some(_) => "(unused)".into(),
            None => "(not created yet)".into(),
        };
        let used = percent_used.map_or("-".into(), |percent| format!("{percent}%"));
        [volume.as_deref().unwrap_or("-").into(), claim.to_string(), size.as_deref().unwrap_or("-").into(), used, users]
    };
    let fields = |VolumeRow { volume, claim, size, percent_used, users }: &VolumeRow| json!({"volume": volume, "claim": claim, "size": size, "percentUsed": percent_used, "mountedBy": users});
    terminal::list(rows, format, ["VOLUME", "CLAIM", "SIZE", "USED", "MOUNTED BY"], row, fields)
}
