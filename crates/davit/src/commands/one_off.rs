//! `run`: brings up what is lacking, and then runs one pod.

use davit_deploy::Stop;
use davit_document::Text;
use davit_everyday::{RunOptions, Running};
use davit_plan::planner::up::UpOptions;
use davit_release::Purpose;

use super::attach::up_services;
use super::everyday::exit_with;
use super::release::Prepared;
use super::{Outcome, Run};
use crate::args::deploy::{Rollout, Services};
use crate::args::everyday::{Pull, RunOnce};
use crate::console::Terminal;

impl Run {
    pub(super) fn run_once(&mut self, args: &RunOnce) -> Outcome {
        self.quietly().on_deployed(
            &args.target,
            &args.words[..1],
            |running, console| run(running, console, args),
            exit_with,
        )
    }
}

fn run(mut running: Running, console: &Terminal, args: &RunOnce) -> Result<i32, Stop> {
    let ((service, command), target, application) =
        (args.program.command(&args.words), &args.target, running.application);
    let (lacking, rollout) = (running.lacking(service)?, Rollout { yes: args.yes, ..Rollout::default() });
    if !args.no_deps {
        if !lacking.dependencies.is_empty() {
            up_services(
                application,
                console,
                target,
                &Services { names: lacking.dependencies, scales: Vec::new() },
                &rollout,
            )?;
        }
        running.await_dependencies(service)?;
    }
    let uses_release = lacking.service || args.build;
    if uses_release {
        let services = Services { names: vec![service.into()], scales: Vec::new() };
        let (source, _) = console.run().quiet_source(target, &services)?;
        Prepared { release: running.release, helper_image: running.helper_image, .. } =
            source.prepare(Purpose::OneOff, application, console)?;
        application.provide_storage(
            running.release.clone(),
            &UpOptions { services: services.names, ..rollout.options(running.helper_image.clone()) },
        )?;
    }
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
        uses_release,
    };
    let look_up = |image: &str| {
        davit_release::entrypoint(&running.release, image, &target.image_options(), &|| application.platform())
    };
    running.run(service, &options, &look_up)
}
