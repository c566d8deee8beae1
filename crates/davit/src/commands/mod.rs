//! Each command, as a chain of the other crates' stages.

mod address;
mod attach;
mod backup;
mod convert;
mod copies;
mod deploy;
mod everyday;
mod images;
mod ls;
mod on_call;
mod one_off;
mod operator;
mod outdated;
mod preview;
mod project;
mod ps;
mod release;
mod run;
mod shell;
mod volumes;
mod write;

use std::process::ExitCode;

use davit_document::{Code, Diagnostic};

pub(crate) use self::run::Run;
use self::run::{Failed, Outcome};
use crate::args::{Cli, Command};

pub(crate) fn run(cli: Cli) -> ExitCode {
    match cli.ansi {
        clap::ColorChoice::Never => anstream::ColorChoice::Never.write_global(),
        clap::ColorChoice::Always => anstream::ColorChoice::Always.write_global(),
        clap::ColorChoice::Auto => {}
    }
    let folder = std::env::current_dir();
    let mut run = Run::new(folder.as_ref().cloned().unwrap_or_default(), cli.message_format, cli.strict);
    let outcome = match folder {
        Ok(_) => dispatch(&mut run, cli.command),
        Err(error) => {
            Err(run.fail(Diagnostic::error(Code::FileUnreadable, format!("cannot find the working folder: {error}"))))
        }
    };
    run.print_messages();
    outcome.unwrap_or(ExitCode::FAILURE)
}

fn dispatch(run: &mut Run, command: Command) -> Outcome {
    match command {
        Command::Up(up) => run.up(up),
        Command::Diff(diff) => run.diff(diff),
        Command::Scale(scale) => run.scale(scale),
        Command::Down(down) => run.down(down),
        Command::History(history) => run.history(history),
        Command::Rollback(rollback) => run.rollback(rollback),
        Command::Ps(ps) => run.ps(&ps),
        Command::Logs(logs) => run.logs(&logs),
        Command::Stats(stats) => run.stats(&stats),
        Command::Top(rows) => run.top(&rows),
        Command::Events(events) => run.events(&events),
        Command::Images(images) => run.images(&images),
        Command::Ls(ls) => run.ls(&ls),
        Command::Outdated(outdated) => run.outdated(&outdated),
        Command::Exec(exec) => run.exec(&exec),
        Command::Run(once) => run.run_once(&once),
        Command::Cp(cp) => run.cp(&cp),
        Command::Restart(restart) => run.restart(&restart),
        Command::Stop(stop) => run.stop(&stop),
        Command::Kill(kill) => run.kill(&kill),
        Command::Rm(rm) => run.rm(&rm),
        Command::Wait(wait) => run.wait(&wait),
        Command::Start(start) => run.start(&start),
        Command::Forward(forward) => run.forward(&forward),
        Command::Watch(watch) => run.watch(&watch),
        Command::Volumes(volumes) => run.volumes(volumes),
        Command::Backup(backup) => run.backup(backup),
        Command::Lock(lock) => run.lock(lock),
        Command::Build(build) => run.build(build),
        Command::Convert(convert) => run.convert(convert),
        Command::Render(render) => run.render(render),
        Command::Explain(explain) => run.explain(explain),
        Command::Config(config) => run.config(config),
        Command::Preview(preview) => run.preview(preview),
        Command::Install(install) => run.install(install),
        Command::Operator(operator) => run.operator(operator),
        Command::Snapshots(snapshots) => run.snapshots(snapshots),
        Command::Completions { shell } => run.print([shell::completions(shell).as_str()]),
        Command::Man => run.print([shell::manual_page().as_str()]),
        Command::Schema { file } => run.print([shell::schema(file).as_str()]),
    }
}
