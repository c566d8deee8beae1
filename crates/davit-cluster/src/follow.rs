//! All objects of a kind, and then each change. It holds one object at a time, however large a page of the list is.

use std::time::Duration;

use davit_document::Node;
use davit_object::Object;
use futures::{AsyncBufRead, AsyncBufReadExt};
use kube::api::{ListParams, WatchParams};
use tokio::time::timeout;

use crate::api::{Built, Failure};
use crate::{Collection, Error};

const PAGE_SIZE: u32 = 500;
/// The API server ends a watch before that.
const SILENCE: Duration = Duration::from_secs(320);

pub enum Change {
    Listed(Object),
    /// All that were there have been listed.
    ListEnded,
    Applied(Object),
    Deleted(Object),
}

/// Cuts the items out of a list's JSON as it arrives.
#[derive(Default)]
struct Splitter {
    /// The list without its items.
    rest: Vec<u8>,
    item: Vec<u8>,
    depth: usize,
    is_in_items: bool,
    is_in_text: bool,
    is_escaped: bool,
}

impl Splitter {
    /// Gives an item once this is its last byte.
    fn push(&mut self, byte: u8) -> Option<Vec<u8>> {
        let (was_in_items, depth_before) = (self.is_in_items, self.depth);
        match byte {
            _ if std::mem::take(&mut self.is_escaped) => {}
            b'\\' => self.is_escaped = true,
            b'"' => self.is_in_text = !self.is_in_text,
            b'{' | b'[' if !self.is_in_text => {
                self.is_in_items |= byte == b'[' && self.depth == 1;
                self.depth += 1;
            }
            b'}' | b']' if !self.is_in_text => {
                self.depth = self.depth.saturating_sub(1);
                self.is_in_items &= self.depth > 1;
            }
            _ => {}
        }
        if !(was_in_items && self.is_in_items) {
            self.rest.push(byte);
        } else if depth_before.max(self.depth) > 2 {
            self.item.push(byte);
        }
        (self.depth == 2 && !self.item.is_empty()).then(|| std::mem::take(&mut self.item))
    }
}

impl<R> Collection<'_, R> {
    /// It returns only with the failure after which the objects have to be listed again.
    pub async fn follow(&self, labels: &str, is_metadata_enough: bool, mut take: impl FnMut(Change)) -> Error {
        let outcome = async {
            let mut version = self.list_one_by_one(labels, is_metadata_enough, &mut take).await?;
            take(Change::ListEnded);
            loop {
                let parameters = WatchParams::default().labels(labels);
                let watch =
                    if is_metadata_enough { kube::core::Request::watch_metadata } else { kube::core::Request::watch };
                let (mut events, mut line) =
                    (self.open(watch(&self.request, &parameters, &version)).await?, Vec::new());
                while matches!(timeout(SILENCE, events.read_until(b'\n', &mut line)).await, Ok(Ok(_)))
                    && line.ends_with(b"\n")
                {
                    let mut event = self.parse(&std::mem::take(&mut line))?;
                    let body = event.remove("object").unwrap_or_default();
                    version = body.dig(&["metadata", "resourceVersion"]).text().into();
                    match event.get("type").text() {
                        "ADDED" | "MODIFIED" => take(Change::Applied(self.resource.object(body))),
                        "DELETED" => take(Change::Deleted(self.resource.object(body))),
                        "BOOKMARK" => {}
                        _ => return Err::<std::convert::Infallible, _>(broken(body.get("message").text())),
                    }
                    tokio::task::yield_now().await;
                }
            }
        };
        let Err(failure) = outcome.await;
        Error::of_request("watch", self.path(""), failure)
    }

    /// Returns the list's version.
    async fn list_one_by_one(
        &self,
        labels: &str,
        is_metadata_enough: bool,
        take: &mut impl FnMut(Change),
    ) -> Result<String, Failure> {
        let mut parameters = ListParams::default().labels(labels).limit(PAGE_SIZE);
        loop {
            let list = if is_metadata_enough { kube::core::Request::list_metadata } else { kube::core::Request::list };
            let (mut page, mut splitter) = (self.open(list(&self.request, &parameters)).await?, Splitter::default());
            while let chunk @ [_, ..] = timeout(SILENCE, page.fill_buf()).await.map_err(broken)?.map_err(broken)? {
                let count = chunk.len();
                for item in chunk.iter().filter_map(|byte| splitter.push(*byte)) {
                    take(Change::Listed(self.resource.object(self.parse(&item)?)));
                }
                page.consume_unpin(count);
                tokio::task::yield_now().await;
            }
            let rest = self.parse(&splitter.rest)?;
            match rest.dig(&["metadata", "continue"]).text() {
                "" => return Ok(rest.dig(&["metadata", "resourceVersion"]).text().into()),
                token => parameters = parameters.continue_token(token),
            }
        }
    }

    async fn open(&self, request: Built) -> Result<impl AsyncBufRead + Unpin + use<R>, Failure> {
        let answer = timeout(SILENCE, self.api.client.request_stream(request.map_err(broken)?)).await;
        Ok(Box::pin(answer.map_err(broken)??))
    }

    fn parse(&self, json: &[u8]) -> Result<Node, Failure> {
        Node::from_json_without(json, self.api.skipped, usize::MAX).map_err(|_| broken("the answer is not JSON"))
    }
}

fn broken(cause: impl ToString) -> Failure {
    Failure { status: None, cause: cause.to_string() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_are_cut_out_whatever_their_texts_hold() {
        let items = [r#"{"a":"}]\"\\","b":[{"c":[]}]}"#, "{}"];
        let (json, mut splitter) = (
            format!(r#"{{"x":{{"y":"["}},"items":[{} , {}],"metadata":{{}}}}"#, items[0], items[1]),
            Splitter::default(),
        );
        assert_eq!(Vec::from_iter(json.bytes().filter_map(|byte| splitter.push(byte))), items.map(str::as_bytes));
        assert_eq!(splitter.rest, br#"{"x":{"y":"["},"items":[],"metadata":{}}"#);
    }
}
