//! `logs`, `exec`, `cp`, `restart`, `stop`, `kill`, `start`, `rm`, `wait` and `forward`.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anstream::{AutoStream, ColorChoice};
use clap::error::ErrorKind;
use davit_deploy::{Lifecycle, Stop};
use davit_document::Text;
use davit_everyday::{CopyOptions, ExecOptions, ForwardOptions, LogOptions, Running};
use davit_object::release::Command;
use davit_plan::planner::DownOptions;
use davit_plan::planner::up::UpOptions;

use super::{Outcome, Run};
use crate::args::deploy::{Rollout, Target};
use crate::args::everyday::{self as args, LogStyle, Program};
use crate::console::Terminal;

impl Run {
    pub(super) fn logs(&mut self, args: &args::Logs) -> Outcome {
        let options = LogOptions {
            follows: args.follow,
            tail: args.tail.0,
            since: args.since,
            until: args.until,
            index: args.index,
            with_one_offs: args.all,
            has_timestamps: args.timestamps,
            ..args.style.options()
        };
        let named = &args.named.services;
        self.quietly().on_deployed(&args.target, named, |running, _| running.logs(named, &options), succeed)
    }

    pub(super) fn exec(&mut self, args: &args::Exec) -> Outcome {
        if matches!(&args.words[1..], [only] if only == "--") {
            wrong_call("name the program to run after the service");
        }
        let exec = |running: Running, console: &Terminal| {
            let (service, command) = args.program.command(&args.words, &[], &mut console.run())?;
            let options = ExecOptions {
                command,
                index: args.index,
                has_terminal: args.program.has_terminal(),
                has_input: args.program.interactive && !args.program.detach,
                is_detached: args.program.detach,
            };
            running.exec(service, &options)
        };
        self.quietly().on_deployed(&args.target, &args.words[..1], exec, exit_with)
    }

    pub(super) fn cp(&mut self, args: &args::Cp) -> Outcome {
        let ((service, path), local, is_inward) = match (in_service(&args.source), in_service(&args.destination)) {
            (None, Some(remote)) => (remote, &args.source, true),
            (Some(remote), None) => (remote, &args.destination, false),
            _ => wrong_call(
                "write exactly one of the two paths as SERVICE:PATH; `./` goes before a local one with a colon",
            ),
        };
        let options = CopyOptions {
            service: service.into(),
            path: path.into(),
            local: (local != "-").then(|| local.into()),
            index: args.index,
            keeps_owners: args.archive,
            follows_link: args.follow_link,
        };
        let copy = |running: &Running| if is_inward { running.copy_in(&options) } else { running.copy_out(&options) };
        self.quietly().on_running(&args.target, &[service.into()], copy)
    }

    pub(super) fn restart(&mut self, args::Restart { no_deps, stop }: &args::Restart) -> Outcome {
        let (named, change) =
            (&stop.named.services, Lifecycle::Restart { with_dependents: !no_deps, grace: stop.timeout });
        let restart = |running: Running, _: &Terminal| {
            let services = running.with_bound_folders(named)?;
            if !services.is_empty() {
                let options = Rollout { yes: stop.yes, ..Rollout::default() }.options(running.helper_image.clone());
                running.application.update_folders(running.release.clone(), &UpOptions { services, ..options })?;
            }
            running.change(named, change, stop.yes)
        };
        self.with_files((&stop.target, named), true, restart, succeed)
    }

    pub(super) fn stop(&mut self, args: &args::Stop) -> Outcome {
        let (named, change) = (&args.named.services, Lifecycle::Stop { grace: args.timeout });
        self.on_running(&args.target, named, |running| running.change(named, change, args.yes))
    }

    pub(super) fn kill(&mut self, args: &args::Kill) -> Outcome {
        let named = &args.named.services;
        self.on_running(&args.target, named, |running| match args.signal.as_str() {
            "KILL" | "9" => running.change(named, Lifecycle::Stop { grace: Some(0) }, args.yes),
            "TERM" | "15" => running.change(named, Lifecycle::Stop { grace: None }, args.yes),
            signal => running.signal(named, signal),
        })
    }

    pub(super) fn start(&mut self, args: &args::Start) -> Outcome {
        let timeout = args.wait_timeout.filter(|seconds| *seconds > 0).map(Duration::from_secs);
        let named = &args.named.services;
        self.on_running(&args.target, named, |running| running.change(named, Lifecycle::Start { timeout }, false))
    }

    pub(super) fn rm(&mut self, args: &args::Rm) -> Outcome {
        self.on_running(&args.target, &args.named.services, |running| {
            let services = running.removable(&args.named.services, args.stop)?;
            if services.is_empty() {
                running.application.scope().step("There is no stopped service to remove");
                return Ok(());
            }
            let options =
                DownOptions { services, helper_image: running.helper_image.clone(), ..DownOptions::default() };
            // The other services in a stopped pod are stopped too.
            running.application.down(&options, args.yes || !args.stop)
        })
    }

    pub(super) fn wait(&mut self, args: &args::Wait) -> Outcome {
        let wait = |running: Running, _: &Terminal| {
            let code = running.wait(&args.services)?;
            if args.down_project {
                let options = DownOptions { helper_image: running.helper_image, ..DownOptions::default() };
                running.application.down(&options, false)?;
            }
            Ok(code)
        };
        self.quietly().on_deployed(&args.target, &args.services, wait, exit_with)
    }

    pub(super) fn forward(&mut self, args: &args::Forward) -> Outcome {
        if !args.publish.is_empty() && args.named.services.len() > 1 {
            wrong_call("`--publish` is for one service");
        }
        let options = ForwardOptions { addresses: args.addresses.clone(), ports: args.publish.clone() };
        let (named, is_name_enough) = (&args.named.services, !args.publish.is_empty());
        let forward = |running: Running, _: &Terminal| running.forward(named, &options);
        self.quietly().with_files((&args.target, named), is_name_enough, forward, succeed)
    }

    pub(super) fn quietly(&mut self) -> &mut Self {
        self.is_quiet = true;
        self
    }

    fn on_running(
        &mut self,
        target: &Target,
        named: &[String],
        work: impl FnOnce(&Running) -> Result<(), Stop>,
    ) -> Outcome {
        self.on_deployed(target, named, |running, _| work(&running), succeed)
    }
}

pub(super) fn succeed(_: &mut Run, (): ()) -> Outcome {
    Ok(ExitCode::SUCCESS)
}

pub(super) fn exit_with(_: &mut Run, code: i32) -> Outcome {
    Ok(u8::try_from(code).unwrap_or(u8::MAX).into())
}

fn wrong_call(message: &str) -> ! {
    clap::Error::raw(ErrorKind::InvalidValue, format!("{message}\n")).exit()
}

/// The service and the path of `SERVICE:PATH`.
fn in_service(text: &str) -> Option<(&str, &str)> {
    let is_local = text.starts_with('.') || std::path::Path::new(text).is_absolute();
    text.split_once(':')
        .filter(|(service, _)| !is_local && !service.is_empty() && !service.contains(std::path::is_separator))
}

impl LogStyle {
    pub(super) fn options(&self) -> LogOptions {
        let has_colours = !self.no_color && AutoStream::choice(&io::stdout()) != ColorChoice::Never;
        LogOptions { has_prefix: !self.no_log_prefix, has_colours, ..LogOptions::default() }
    }
}

impl Program {
    pub(super) fn has_terminal(&self) -> bool {
        self.tty
            && !self.no_tty
            && !self.detach
            && self.interactive
            && io::stdin().is_terminal()
            && io::stdout().is_terminal()
    }

    /// `words` start with the service. `-e` wins over the `env_files`.
    pub(super) fn command<'w>(
        &self,
        words: &'w [String],
        env_files: &[PathBuf],
        run: &mut Run,
    ) -> Outcome<(&'w str, Command)> {
        let (service, words) = words.split_first().map_or(("", words), |(service, rest)| (service, rest));
        let inherited = |name: &str| run.variables.get(name).cloned().or(std::env::var(name).ok().map(Text::from));
        let given =
            BTreeMap::from_iter(self.environment_variables.iter().filter_map(|text| match text.split_once('=') {
                Some((name, value)) => Some((name.into(), value.into())),
                None => Some((text.into(), inherited(text)?)),
            }));
        let read =
            |file: &PathBuf| davit_compose::read_env_file(&run.disk.absolute(file), &given, &run.disk, &mut run.report);
        let mut environment = BTreeMap::from_iter(env_files.iter().flat_map(read));
        environment.extend(given);
        run.stop_on_errors()?;
        let command = Command {
            words: words.strip_prefix(&["--".to_owned()]).unwrap_or(words).iter().map(Text::from).collect(),
            environment: environment.into_iter().collect(),
            working_dir: self.workdir.as_deref().map(Text::from),
        };
        Ok((service, command))
    }
}
