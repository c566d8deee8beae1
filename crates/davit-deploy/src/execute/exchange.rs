//! Takes data out of a Job's pod, or gives it some.

use davit_backup::copy::Exchange;
use davit_document::Text;
use davit_object::Object;
use davit_plan::operation::BackupJob;
use davit_volume::{Error, Script, Spool};

use super::Run;
use super::progress::Progress;
use crate::Stop;
use crate::stop::of_volume;

/// A database among the files may have changed while they were read, and be at rest the next time.
const ATTEMPTS: usize = 3;

impl Run<'_> {
    pub(super) async fn exchange(&self, job: &BackupJob, exchange: &Exchange, pod: &Object) -> Result<(), Stop> {
        let (pods, arguments) = (self.executor.pods(), Vec::from_iter(exchange.arguments.iter().map(Text::as_str)));
        let Exchange { container, script: text, input, .. } = exchange;
        let script = Script { pod: pod.name(), container, start: &[], text, arguments: &arguments };
        let failure = |error| match error {
            Error::Script(said) => job.failure(None, &said, &self.plan.secrets).into(),
            error => of_volume(&job.subject, error),
        };
        if let Some(spool) = input.map(|position| self.data.spools.borrow()[position].clone()) {
            return spool.feed(&pods, script).await.map_err(failure);
        }
        let mut attempt = 1;
        let spool = loop {
            let progress = Progress::new(self.scope.console, &job.subject, None);
            match Spool::fill(&pods, script, |bytes| _ = progress.add(bytes)).await {
                Err(Error::Script(said)) if attempt < ATTEMPTS && BackupJob::may_pass(&said) => attempt += 1,
                outcome => break outcome.map_err(failure)?,
            }
        };
        self.data.spools.borrow_mut().push(spool);
        Ok(())
    }
}
