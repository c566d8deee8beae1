//! `run`: brings up what is lacking, and then runs one pod.

use davit_deploy::Stop;
use davit_document::{Code, Text};
use davit_everyday::{LentFolders, RunOptions, Running};
use davit_object::release::ValueOrigin;
use davit_release::Purpose;

use super::attach::{look_up, up_services};
use super::everyday::exit_with;
use super::release::Prepared;
use super::{Outcome, Run};
use crate::args::deploy::{Rollout, Services};
use crate::args::everyday::{Pull, RunOnce};
use crate::console::Terminal;

impl Run {
    pub(super) fn run_once(&mut self, args: &RunOnce) -> Outcome {
        let once = |running: Running, console: &Terminal| run(running, console, args);
        self.quietly().with_files((&args.target, &args.words[..1]), false, once, exit_with)
    }
}

fn run(mut running: Running, console: &Terminal, args: &RunOnce) -> Result<i32, Stop> {
    let (target, application) = (&args.target, running.application);
    let (service, command) = args.program.command(&args.words, &args.env_from_file, &mut console.run())?;
    let (lacking, rollout) = (running.lacking(service)?, Rollout { yes: args.yes, ..Rollout::default() });
    if !args.no_deps {
        if !lacking.dependencies.is_empty() {
            up_services(
                application,
                console,
                target,
                &Services { no_deps: true, ..Services::named(&lacking.dependencies) },
                &rollout,
            )?;
        }
        running.await_dependencies(service)?;
    }
    let uses_todays_files = lacking.service || args.build || !(args.as_deployed || lacking.is_managed_elsewhere);
    let todays_files = uses_todays_files.then(|| load_todays_files(&mut running, console, args)).transpose()?;
    console.leave_rows();

    let own = running.release.services.iter().filter(|own| own.name == service && args.service_ports);
    let label = |text: &String| {
        text.split_once('=').map_or((text.into(), Text::default()), |(key, value)| (key.into(), value.into()))
    };
    let options = RunOptions {
        command,
        entrypoint: args.entrypoint.clone().map(|words| words.0),
        user: args.user,
        name: args.name.as_deref().map(Text::from),
        labels: args.labels.iter().map(label).collect(),
        added_capabilities: args.cap_add.clone(),
        dropped_capabilities: args.cap_drop.clone(),
        pull_policy: args.pull.map(|pull| match pull {
            Pull::Always => "Always",
            Pull::Missing => "IfNotPresent",
            Pull::Never => "Never",
        }),
        ports: own.flat_map(|own| &own.ports).chain(&args.publish).cloned().collect(),
        has_terminal: args.program.has_terminal(),
        has_input: args.program.interactive,
        is_detached: args.program.detach,
        removes: args.removes,
        mounts: args.volumes.clone(),
        uses_aliases: args.use_aliases,
        is_untrusted: target.conversion.selection.load.untrusted,
        todays_files,
    };
    running.run(service, &options, &look_up(&running, target))
}

/// Converts them for `running`, and provides what the pod mounts.
fn load_todays_files(running: &mut Running, console: &Terminal, args: &RunOnce) -> Result<LentFolders, Stop> {
    let (service, services) = (&args.words[0], Services { no_deps: true, ..Services::named(&args.words[..1]) });
    let (source, _) = console.run().source(&args.target, &services)?;
    console.run().report.retain_unprinted(|message| message.code == Code::VariableUnset);
    console.run().print_messages();
    // Under Docker, the container would see the source code of this machine.
    let binds_source = running.release.services.iter().any(|own| own.name == service && !own.source_code.is_empty());
    let purpose = if args.build || binds_source { Purpose::OneOff } else { Purpose::OneOffWithoutBuild };
    Prepared { release: running.release, helper_image: running.helper_image, .. } =
        source.prepare(purpose, running.application, console)?;
    // Nothing would bring the files of a detached program back.
    let lent = if args.program.detach { LentFolders::default() } else { running.lend_folders(service)? };
    if running.release.generated.iter().any(|own| own.origin != ValueOrigin::Stored)
        || running.needs_storage(service)?
    {
        let options = Rollout { yes: args.yes, ..Rollout::default() }.options(running.helper_image.clone());
        running.application.provide_storage(running.release.clone(), &services.options(options))?;
    }
    Ok(lent)
}
