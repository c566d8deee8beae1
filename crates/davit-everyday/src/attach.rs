//! What `up` does without `-d`, and what `watch` does: stay with the application until Ctrl-C.

use davit_cluster::{Error, Output};
use davit_document::Diagnostic;
use futures::future::OptionFuture;

use crate::{ForwardOptions, LogOptions, Rebuild, Running, until_signal};
use davit_deploy::Stop;

pub struct Attachment<'a> {
    /// Those that were brought up. Empty for all.
    pub services: &'a [String],
    pub logs: Option<LogOptions>,
    /// Whether a service's log is shown.
    pub is_shown: &'a dyn Fn(&str) -> bool,
    pub forwards: bool,
    /// None unless files are watched.
    pub rebuild: Option<&'a Rebuild>,
}

impl Running<'_> {
    /// Returns at Ctrl-C, or once all containers whose logs it shows have ended.
    pub fn attach(&self, attachment: &Attachment) -> Result<(), Stop> {
        let attached = async {
            let members = self.members(&[""; 0]).await?;
            let chosen = match attachment.services {
                [] => members.list.clone(),
                named => members.with_dependencies(named).into_iter().cloned().collect(),
            };
            let forwarded = if attachment.forwards { &chosen[..] } else { &[] };
            let (listeners, lines, warnings) =
                self.listen(forwarded, &ForwardOptions::default(), Diagnostic::warning).await;
            warnings.into_iter().for_each(|warning| self.scope().console.message(warning));
            self.streams.write(Output::Standard(lines.into())).await.map_err(Error::Output)?;
            self.scope().step("Ctrl-C detaches, and leaves the application running");
            let shown = Vec::from_iter(chosen.iter().filter(|member| (attachment.is_shown)(&member.name)).cloned());
            let logs =
                attachment.logs.as_ref().filter(|_| !shown.is_empty()).map(|options| self.show_logs(&shown, options));
            let watch = attachment.rebuild.map(|rebuild| self.watch(&chosen, rebuild));
            let (mut logs, mut watch) =
                (std::pin::pin!(OptionFuture::from(logs)), std::pin::pin!(OptionFuture::from(watch)));
            tokio::select! {
                Some(outcome) = &mut logs => outcome,
                Some(outcome) = &mut watch => outcome,
                outcome = self.serve(forwarded, &listeners) => outcome,
            }
        };
        match self.block_on(until_signal(false, attached)) {
            Err(Stop::Interrupted) => {
                let summary =
                    "Detached. The application still runs: `davit stop` stops it, and `davit down` removes it";
                self.scope().step(summary);
                Ok(())
            }
            outcome => outcome,
        }
    }
}
