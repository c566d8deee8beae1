//! `up` without `-d`, and `watch`.

use std::process::ExitCode;

use davit_deploy::{Application, Stop};
use davit_document::Text;
use davit_everyday::{Abort, Attachment, LogOptions, LookUp, Rebuild, Running};
use davit_object::Release;
use davit_plan::planner::up::UpOptions;
use davit_release::Purpose;
use futures::FutureExt;
use futures::channel::oneshot;
use jiff::Timestamp;

use super::everyday::exit_with;
use super::release::Prepared;
use super::{Outcome, Run};
use crate::args::deploy::{Attached, Rollout, Services, Target, Up};
use crate::args::everyday::Watch;
use crate::console::Terminal;
use crate::streams::StandardStreams;

impl Run {
    pub(super) fn watch(&mut self, args: &Watch) -> Outcome {
        let (target, named) = (&args.target, &args.named.services);
        let watch = |running: Running, console: &Terminal| {
            running.check_watch(named)?;
            if !args.no_up {
                up_services(
                    running.application,
                    console,
                    target,
                    &Services::named(named),
                    &Rollout { yes: args.yes, ..Rollout::default() },
                )?;
            }
            let rebuild = rebuilder(console, target, Vec::new(), args.yes);
            running.attach(&Attachment {
                services: named,
                skips_dependencies: false,
                logs: None,
                is_shown: &|_| false,
                forwards: !args.no_forward,
                watch: Some((&*rebuild, &look_up(&running, target))),
                abort: None,
            })
        };
        self.with_files((target, named), false, watch, exit_with)
    }
}

pub(super) fn up_attached(
    application: &Application,
    console: &Terminal,
    release: Release,
    options: &UpOptions,
    args: &Up,
) -> Result<i32, Stop> {
    let (attached, start, streams) = (&args.attached, Timestamp::now(), StandardStreams::new());
    let running = Running {
        application,
        release: release.clone(),
        recorded: Vec::new(),
        helper_image: options.helper_image.clone(),
        streams: &streams,
    };
    if attached.watch {
        running.check_watch(&options.services)?;
    }
    application.up(release, options)?;
    let has = |names: &[String], service: &str| names.iter().any(|name| name == service);
    let (scales, target) = (args.services.scales.clone(), &args.target);
    let watch =
        attached.watch.then(|| (rebuilder(console, target, scales, args.rollout.yes), look_up(&running, target)));
    running.attach(&Attachment {
        services: &options.services,
        skips_dependencies: options.skips_dependencies,
        logs: Some(LogOptions {
            follows: true,
            since: Some(start),
            has_timestamps: attached.timestamps,
            ..attached.style.options()
        }),
        is_shown: &|service| {
            (attached.attach.is_empty() || has(&attached.attach, service)) && !has(&attached.no_attach, service)
        },
        forwards: !attached.no_forward,
        watch: watch.as_ref().map(|(rebuild, look_up)| (&**rebuild, look_up as &LookUp)),
        abort: attached.abort(),
    })
}

impl Attached {
    pub(super) fn abort(&self) -> Option<Abort<'_>> {
        let (is_only_for_failure, exit_code_from) = (self.abort_on_container_failure, self.exit_code_from.as_deref());
        (self.abort_on_container_exit || is_only_for_failure || exit_code_from.is_some())
            .then_some(Abort { is_only_for_failure, exit_code_from })
    }
}

/// It may be called on any thread, and so cannot ask the cluster.
pub(super) fn look_up(running: &Running, target: &Target) -> impl Fn(&str) -> Option<[Vec<Text>; 2]> + Sync + use<> {
    let (lock, options, platform) =
        (running.release.lock.clone(), target.image_options(), running.application.platform());
    move |image| davit_release::entrypoint(&lock, image, &options, platform.clone())
}

/// `up -d`, from the files as they are now.
pub(super) fn up_services(
    application: &Application,
    console: &Terminal,
    target: &Target,
    services: &Services,
    rollout: &Rollout,
) -> Result<(), Stop> {
    let (source, _) = console.run().source(target, services)?;
    let Prepared { release, helper_image, tags, .. } = source.prepare(Purpose::Up, application, console)?;
    application.up(release, &UpOptions { tags, ..services.options(rollout.options(helper_image)) })
}

/// Each rebuild is a run of its own on another thread, so that logs and ports go on meanwhile.
fn rebuilder(console: &Terminal, target: &Target, scales: Vec<(String, i64)>, yes: bool) -> Box<Rebuild> {
    let (format, target) = (console.run().format, target.clone());
    Box::new(move |names| {
        let services = Services { names, scales: scales.clone(), no_deps: false };
        let (target, (done, outcome)) = (target.clone(), oneshot::channel());
        std::thread::spawn(move || {
            let mut run = Run::new(std::env::current_dir().unwrap_or_default(), format, false);
            let outcome = run.quiet_source(&target, &services).and_then(|(_, address)| {
                // A release that crashes must not hold up the change that mends it.
                let rollout = Rollout { yes, no_wait: true, ..Rollout::default() };
                let up = |application: &Application, console: &Terminal| {
                    up_services(application, console, &target, &services, &rollout)
                };
                run.in_cluster(address, up, |_, ()| Ok(ExitCode::SUCCESS))
            });
            run.print_messages();
            done.send(outcome.is_ok())
        });
        outcome.map(Result::unwrap_or_default).boxed_local()
    })
}
