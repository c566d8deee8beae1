//! Bounds the requests that are in flight, for all namespaces together and for each.
//!
//! A costly request runs on a thread of its own, one at a time for each namespace. So one tenant's requests queue behind
//! each other, or are refused, while another's go on.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::{Bytes, HttpBody};
use axum::extract::Request;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use davit_document::{Node, Text, limits};
use davit_pods::ordinals;
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};

use super::{Hook, Unreadable};
use crate::Operator;
use crate::turns::Turns;

/// A larger request counts as costly, and a smaller one as having this size.
const SMALL_BYTES: usize = 32 << 10;
/// The API server gives up after ten seconds.
const PATIENCE: Duration = Duration::from_secs(9);
/// Before a busy namespace is refused. Else its senders could try again so fast that reading their requests takes all the CPU.
const PAUSE: Duration = Duration::from_millis(250);

pub(crate) struct Intake {
    operator: Arc<Operator>,
    /// For the large requests whose namespace is not known yet, in bytes.
    unread: Semaphore,
    /// Likewise, for the small ones.
    unread_small: Semaphore,
    /// For the requests that wait or run, in bytes.
    held: Turns,
    costly: Turns,
    cheap: Turns,
}

enum Refusal {
    Busy,
    Unreadable(Unreadable),
}

impl Intake {
    pub(crate) fn new(operator: Arc<Operator>) -> Self {
        Intake {
            operator,
            unread: Semaphore::new(limits::ADMISSION_BYTES),
            unread_small: Semaphore::new(256 * SMALL_BYTES),
            held: Turns::new(4 * limits::ADMISSION_BYTES, limits::ADMISSION_BYTES),
            costly: Turns::new(2, 1),
            cheap: Turns::new(64, 16),
        }
    }

    pub(crate) async fn admit(&self, hook: Hook, request: Request) -> Response {
        let start = Instant::now();
        let refusal = |status, text: String| (status, text + "\n").into_response();
        let (outcome, response) =
            match timeout(PATIENCE, self.answer(hook, request)).await.unwrap_or(Err(Refusal::Busy)) {
                Ok((answer, is_allowed)) => (
                    if is_allowed { "allowed" } else { "refused" },
                    ([(header::CONTENT_TYPE, "application/json")], answer).into_response(),
                ),
                Err(Refusal::Busy) => (
                    "busy",
                    refusal(
                        StatusCode::TOO_MANY_REQUESTS,
                        "too many requests of this namespace are in flight; try again".into(),
                    ),
                ),
                Err(Refusal::Unreadable(Unreadable::TooLarge)) => {
                    let (size, values) = (limits::ADMISSION_BYTES >> 20, limits::ADMISSION_VALUES);
                    (
                        "malformed",
                        refusal(
                            StatusCode::PAYLOAD_TOO_LARGE,
                            format!("the request is over the limit of {size} MiB or of {values} values"),
                        ),
                    )
                }
                Err(Refusal::Unreadable(Unreadable::Malformed)) => (
                    "malformed",
                    refusal(StatusCode::BAD_REQUEST, "this is not an AdmissionReview with an object".into()),
                ),
            };
        self.operator.metrics.count_admission(hook.path(), outcome, start.elapsed());
        response
    }

    async fn answer(&self, hook: Hook, request: Request) -> Result<(String, bool), Refusal> {
        let announced = request.body().size_hint().upper().and_then(|size| usize::try_from(size).ok());
        if announced.is_some_and(|size| size > limits::ADMISSION_BYTES) {
            return Err(Refusal::Unreadable(Unreadable::TooLarge));
        }
        let size = announced.unwrap_or(usize::MAX).clamp(SMALL_BYTES, limits::ADMISSION_BYTES);
        let room = if size > SMALL_BYTES { &self.unread } else { &self.unread_small };
        let reading = room.acquire_many(size.try_into().unwrap_or(u32::MAX)).await;
        let body = axum::body::to_bytes(request.into_body(), limits::ADMISSION_BYTES).await;
        let body = body.map_err(|_| Refusal::Unreadable(Unreadable::TooLarge))?;
        let is_large = body.len() > SMALL_BYTES;
        let namespace = if is_large {
            let copy = body.clone();
            spawn_blocking(move || namespace(&copy)).await.unwrap_or_default()
        } else {
            namespace(&body)
        };
        let held = self.held.try_take(&namespace, body.len().max(SMALL_BYTES));
        drop(reading);
        let Some(held) = held else {
            drop(body);
            sleep(PAUSE).await;
            return Err(Refusal::Busy);
        };

        let mentions = |name: &str| body.windows(name.len()).any(|window| window == name.as_bytes());
        // A pod has only its own annotations applied, but a StatefulSet those of all its pods.
        if !is_large && (hook == Hook::Replica || !ordinals::annotation_names().any(mentions)) {
            let _turn = self.cheap.take(&namespace).await;
            return super::answer(&self.operator, hook, &body).await.map_err(Refusal::Unreadable);
        }
        let (turns, operator) = ((held, self.costly.take(&namespace).await), Arc::clone(&self.operator));
        let answer = spawn_blocking(move || {
            let _turns = turns;
            Handle::current().block_on(timeout(PATIENCE, super::answer(&operator, hook, &body))).ok()
        });
        answer.await.ok().flatten().ok_or(Refusal::Busy)?.map_err(Refusal::Unreadable)
    }
}

fn namespace(body: &Bytes) -> Text {
    let review = Node::from_json_without(body, &["object", "oldObject"], limits::ADMISSION_VALUES).unwrap_or_default();
    review.dig(&["request", "namespace"]).text().into()
}
