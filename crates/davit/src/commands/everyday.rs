//! `logs`, `exec`, `cp`, `restart`, `stop`, `start` and `forward`.

use std::io::{self, IsTerminal};
use std::process::ExitCode;
use std::time::Duration;

use anstream::{AutoStream, ColorChoice};
use clap::error::ErrorKind;
use davit_deploy::{Lifecycle, Stop};
use davit_document::Text;
use davit_everyday::{CopyOptions, ExecOptions, ForwardOptions, LogOptions, Running};
use davit_object::release::Command;

use super::{Outcome, Run};
use crate::args::deploy::Target;
use crate::args::everyday::{self as args, LogStyle, Program};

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
        self.quietly()
            .on_running(&args.target, &args.named.services, |running| running.logs(&args.named.services, &options))
    }

    pub(super) fn exec(&mut self, args: &args::Exec) -> Outcome {
        let (service, command) = args.program.command(&args.words);
        if command.words.is_empty() {
            wrong_call("name the program to run after the service");
        }
        let options = ExecOptions {
            command,
            index: args.index,
            has_terminal: args.program.has_terminal(),
            has_input: args.program.interactive && !args.program.detach,
            is_detached: args.program.detach,
        };
        self.quietly().on_deployed(
            &args.target,
            &args.words[..1],
            |running, _| running.exec(service, &options),
            exit_with,
        )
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
        self.lifecycle(
            &stop.target,
            &stop.named.services,
            Lifecycle::Restart { with_dependents: !no_deps, grace: stop.timeout },
        )
    }

    pub(super) fn stop(&mut self, args: &args::Stop) -> Outcome {
        self.lifecycle(&args.target, &args.named.services, Lifecycle::Stop { grace: args.timeout })
    }

    pub(super) fn start(&mut self, args: &args::Start) -> Outcome {
        let timeout = args.wait_timeout.filter(|seconds| *seconds > 0).map(Duration::from_secs);
        self.lifecycle(&args.target, &args.named.services, Lifecycle::Start { timeout })
    }

    fn lifecycle(&mut self, target: &Target, named: &[String], change: Lifecycle) -> Outcome {
        self.on_running(target, named, |running| {
            running.application.lifecycle(&running.release, &running.helper_image, named, change)
        })
    }

    pub(super) fn forward(&mut self, args: &args::Forward) -> Outcome {
        if !args.publish.is_empty() && args.named.services.len() > 1 {
            wrong_call("`--publish` is for one service");
        }
        let options = ForwardOptions { addresses: args.addresses.clone(), ports: args.publish.clone() };
        self.quietly()
            .on_running(&args.target, &args.named.services, |running| running.forward(&args.named.services, &options))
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
        self.on_deployed(target, named, |running, _| work(&running), |_, ()| Ok(ExitCode::SUCCESS))
    }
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
        !self.no_tty && !self.detach && self.interactive && io::stdin().is_terminal() && io::stdout().is_terminal()
    }

    /// `words` start with the service.
    pub(super) fn command<'w>(&self, words: &'w [String]) -> (&'w str, Command) {
        let (service, words) = words.split_first().map_or(("", words), |(service, rest)| (service, rest));
        let variable = |text: &String| match text.split_once('=') {
            Some((name, value)) => Some((name.into(), value.into())),
            None => Some((text.into(), std::env::var(text).ok()?.into())),
        };
        let command = Command {
            words: words.strip_prefix(&["--".to_owned()]).unwrap_or(words).iter().map(Text::from).collect(),
            environment: self.environment_variables.iter().filter_map(variable).collect(),
            working_dir: self.workdir.as_deref().map(Text::from),
        };
        (service, command)
    }
}
