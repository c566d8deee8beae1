//! Waits for something, up to a deadline.

use std::ops::ControlFlow;
use std::time::Duration;

use davit_document::{Code, Diagnostic};
use tokio::time::{Instant, sleep, timeout};

use crate::Stop;

/// The result, or else what to report if it never comes.
pub(crate) type Look<T> = Result<ControlFlow<T, Diagnostic>, Stop>;

/// For a `look` that ends only once something may have changed.
pub(crate) async fn wait<T>(limit: Duration, mut look: impl AsyncFnMut() -> Look<T>) -> Result<T, Stop> {
    let mut cause = Diagnostic::error(Code::WaitTimeout, "the cluster does not answer in time");
    let looking = async {
        loop {
            match look().await? {
                ControlFlow::Break(result) => return Ok(result),
                ControlFlow::Continue(latest) => cause = latest,
            }
        }
    };
    let outcome = timeout(limit, looking).await;
    outcome.unwrap_or_else(|_| Err(cause.into()))
}

/// For a `look` that asks at once. The pauses between two grow with the time that has passed.
pub(crate) async fn poll<T>(limit: Duration, mut look: impl AsyncFnMut() -> Look<T>) -> Result<T, Stop> {
    let mut start = None::<Instant>;
    wait(limit, async || {
        if let Some(start) = start {
            sleep((start.elapsed() / 10).clamp(Duration::from_millis(50), Duration::from_secs(1))).await;
        }
        start.get_or_insert_with(Instant::now);
        look().await
    })
    .await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_wait_ends_at_its_deadline_with_the_last_cause_even_if_a_look_hangs() {
        let (start, mut looks) = (Instant::now(), 0);
        let outcome = poll::<()>(Duration::from_secs(60), async || {
            looks += 1;
            if looks == 3 {
                std::future::pending::<()>().await;
            }
            Ok(ControlFlow::Continue(Diagnostic::error(Code::WaitTimeout, format!("look {looks}"))))
        });
        let Err(Stop::Failed(errors)) = outcome.await else { panic!("it has not failed") };
        assert!(errors[0].to_line().contains("look 2"));
        assert_eq!(start.elapsed().as_secs(), 60);
    }
}
