//! What a pod's container has printed.

use futures::AsyncBufRead;
use jiff::Timestamp;
use kube::api::LogParams;

use crate::api::Failure;
use crate::{Collection, Error};

#[derive(Clone, Copy)]
pub struct LogRequest<'a> {
    pub pod: &'a str,
    pub container: &'a str,
    /// The run before the present one.
    pub is_previous: bool,
    pub follows: bool,
    pub tail: Option<usize>,
    /// The kubelet takes only its whole seconds.
    pub since: Option<Timestamp>,
}

impl<R> Collection<'_, R> {
    /// The end of the output of a pod's container.
    pub async fn last_lines(&self, pod: &str, container: &str, count: i64) -> Result<String, Error> {
        let container = Some(container.into());
        let parameters =
            LogParams { container, tail_lines: Some(count), limit_bytes: Some(1 << 16), ..LogParams::default() };
        let outcome = self.api.send(&self.request.logs(pod, &parameters)).await;
        let bytes = outcome.map_err(|failure| Error::of_request("read the log of", self.path(pod), failure))?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Each line starts with its time and a space.
    pub async fn log(&self, request: LogRequest<'_>) -> Result<impl AsyncBufRead + use<R>, Error> {
        let parameters = LogParams {
            container: Some(request.container.into()),
            previous: request.is_previous,
            follow: request.follows,
            tail_lines: request.tail.map(|count| count.try_into().unwrap_or(i64::MAX)),
            since_time: request.since.and_then(|time| Timestamp::from_second(time.as_second()).ok()),
            timestamps: true,
            ..LogParams::default()
        };
        let failed = |failure| Error::of_request("read the log of", self.path(request.pod), failure);
        let built = self.request.logs(request.pod, &parameters);
        let built = built.map_err(|error| failed(Failure { status: Some(400), cause: error.to_string() }))?;
        self.api.client.request_stream(built).await.map_err(|error| failed(error.into()))
    }
}
