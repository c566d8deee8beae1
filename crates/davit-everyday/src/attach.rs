//! What `up` does without `-d`, and what `watch` does: stay with the application until Ctrl-C.

use std::time::Duration;

use davit_cluster::{Error, Output};
use davit_deploy::{Lifecycle, Stop};
use davit_document::Diagnostic;
use davit_object::release::Condition;
use davit_plan::state::{Member, service_not_running};
use futures::future::OptionFuture;

use crate::ends::{End, code_after_stop, has_container};
use crate::{ForwardOptions, LogOptions, LookUp, Rebuild, Running, until_signal};

pub struct Attachment<'a> {
    /// Those that were brought up. Empty for all.
    pub services: &'a [String],
    pub skips_dependencies: bool,
    pub logs: Option<LogOptions>,
    /// Whether a service's log is shown.
    pub is_shown: &'a dyn Fn(&str) -> bool,
    pub forwards: bool,
    /// None unless files are watched.
    pub watch: Option<(&'a Rebuild, &'a LookUp<'a>)>,
    pub abort: Option<Abort<'a>>,
}

/// The end of one container stops all.
#[derive(Clone, Copy)]
pub struct Abort<'a> {
    pub is_only_for_failure: bool,
    /// The service whose exit code is the result, in place of that container's.
    pub exit_code_from: Option<&'a str>,
}

impl Abort<'_> {
    /// As in Compose, the dependencies of `named` services neither count nor stop.
    fn covers(&self, named: &[String], member: &Member) -> bool {
        let is_named = named.is_empty()
            || named.iter().map(String::as_str).chain(self.exit_code_from).any(|name| member.name == name);
        // One without a service is from an earlier run, with another profile.
        is_named && member.service.is_some()
    }
}

/// After their containers have stopped, the last lines of the logs have this long to arrive.
const LAST_LINES: Duration = Duration::from_secs(10);

impl Running<'_> {
    /// Returns at Ctrl-C, or once all containers whose logs it shows have ended. It gives the exit code.
    pub fn attach(&self, attachment: &Attachment) -> Result<i32, Stop> {
        let attached = async {
            let members = self.members(&[""; 0]).await?;
            let chosen = match attachment.services {
                [] => members.list.clone(),
                named if attachment.skips_dependencies => members.named(&self.scope().identity, named)?.list,
                named => members.with_dependencies(named).into_iter().cloned().collect(),
            };
            let forwarded = if attachment.forwards { &chosen[..] } else { &[] };
            let (listeners, lines, warnings) =
                self.listen(forwarded, &ForwardOptions::default(), Diagnostic::warning).await;
            warnings.into_iter().for_each(|warning| self.scope().console.message(warning));
            self.streams.write(Output::Standard(lines.into())).await.map_err(Error::Output)?;
            self.scope().step("Ctrl-C detaches, and leaves the application running");
            let mut shown = Vec::from_iter(chosen.iter().filter(|member| (attachment.is_shown)(&member.name)).cloned());
            // The log of a service that goes on running would never end.
            shown.retain(|member| attachment.abort.is_none_or(|abort| abort.covers(attachment.services, member)));
            let logs =
                attachment.logs.as_ref().filter(|_| !shown.is_empty()).map(|options| self.show_logs(&shown, options));
            let watch = attachment.watch.map(|(rebuild, look_up)| self.watch(&chosen, rebuild, look_up));
            let abort = attachment.abort.map(|abort| self.abort(&chosen, attachment.services, abort));
            let (mut logs, mut watch) =
                (std::pin::pin!(OptionFuture::from(logs)), std::pin::pin!(OptionFuture::from(watch)));
            let (mut abort, mut has_logs) = (std::pin::pin!(OptionFuture::from(abort)), true);
            let mut serve = std::pin::pin!(self.serve(forwarded, &listeners));
            loop {
                tokio::select! {
                    Some(outcome) = &mut logs, if has_logs => match outcome {
                        Ok(()) if attachment.abort.is_some() => has_logs = false,
                        outcome => return outcome.map(|()| 0),
                    },
                    Some(code) = &mut abort => {
                        if has_logs && code.is_ok() {
                            drop(tokio::time::timeout(LAST_LINES, logs).await);
                        }
                        return code;
                    }
                    Some(outcome) = &mut watch => return outcome.map(|()| 0),
                    outcome = &mut serve => return outcome.map(|()| 0),
                }
            }
        };
        match self.block_on(until_signal(false, attached)) {
            // A pipeline must not take that for success.
            Err(Stop::Interrupted) if attachment.abort.is_none() => {
                let stop = self.scope().identity.command("stop");
                self.scope().step(format!("Detached. The application still runs; `{stop}` stops it"));
                Ok(0)
            }
            outcome => outcome,
        }
    }

    async fn abort(&self, chosen: &[Member<'_>], named: &[String], abort: Abort<'_>) -> Result<i32, Stop> {
        let edges = || self.release.services.iter().flat_map(|service| &service.dependencies);
        // The others start only after the end of such a service.
        let is_awaited = |end: &End| {
            abort.exit_code_from != Some(&end.service)
                && edges().any(|edge| edge.service == end.service && edge.condition == Condition::Completed)
        };
        let aborts = |end: &&End| end.code != 0 || !(abort.is_only_for_failure || is_awaited(end));
        let is_own = |member: &&Member| has_container(member) && !self.scope().identity.shares(&member.workload);
        let own = Vec::from_iter(chosen.iter().filter(is_own).filter(|member| abort.covers(named, member)).cloned());
        let mirror = &mut self.mirror().await?;
        let ends = self
            .await_ends(mirror, &own, |ends| ends.len() == own.len() || ends.iter().any(|end| aborts(&end)))
            .await?;
        let Some(first) = ends.iter().find(aborts) else { return Ok(0) };
        self.scope().step(format!("Stopping, since {} has exited with code {}", first.service, first.code));
        let ended = own.iter().filter(|member| ends.iter().any(|end| end.service == member.name));
        self.await_jobs(&Vec::from_iter(ended)).await?;
        let names = Vec::from_iter(own.iter().map(|member| member.name.to_string()));
        let stop = Lifecycle::Stop { grace: None };
        self.application.lifecycle((&self.release, &self.helper_image), &names, stop, true).await?;
        let Some(service) = abort.exit_code_from else { return Ok(first.code) };
        match (ends.iter().find(|end| end.service == service), own.iter().find(|member| member.name == service)) {
            (Some(end), _) => Ok(end.code),
            (None, Some(member)) => code_after_stop(mirror, member).await,
            (None, None) => Err(service_not_running(service).into()),
        }
    }
}
