//! Keeps a program's connection open until its output has arrived.
//!
//! Kubernetes closes the connection when the program ends. What is still on its way to a slow reader, which can be megabytes,
//! may then be lost although the program counts as a success. So a shell prints a mark behind the output, and waits for davit.

use std::io;

use davit_cluster::{Input, Output};
use futures::StreamExt;
use futures::future::ready;
use futures::stream::{self, LocalBoxStream};
use tokio::sync::SetOnce;

/// It is on standard error, since holding back a part of standard output could stall a protocol. So it can overtake the rest,
/// but only by what the container's pipes hold, and that fits into the emptied connection.
const MARK: &[u8] = b"\x1edavit-ended\x1e";

#[derive(Default)]
pub struct EndMark {
    arrival: SetOnce<()>,
}

impl EndMark {
    /// The `input`, which ends at the latest when the mark arrives.
    pub fn ending<'a>(&'a self, input: LocalBoxStream<'a, Input>) -> LocalBoxStream<'a, Input> {
        let bytes = input.take_while(|input| ready(!matches!(input, Input::End)));
        bytes.take_until(self.arrival.wait()).chain(stream::iter([Input::End])).boxed_local()
    }

    /// Looks for the mark, and gives `take` all other output.
    pub fn watching(
        &self,
        mut take: impl AsyncFnMut(Output) -> io::Result<()>,
    ) -> impl AsyncFnMut(Output) -> io::Result<()> {
        let mut held = Vec::new();
        async move |output| match output {
            Output::Error(bytes) => take(Output::Error(self.without_mark(&mut held, &bytes).into())).await,
            output => take(output).await,
        }
    }

    /// What may be the mark's start is `held` until the next `bytes` come.
    fn without_mark(&self, held: &mut Vec<u8>, bytes: &[u8]) -> Vec<u8> {
        let mut bytes = [&std::mem::take(held), bytes].concat();
        if remove_mark(&mut bytes) {
            self.arrival.set(()).ok();
        } else if let Some(length) = (1..MARK.len()).rev().find(|length| bytes.ends_with(&MARK[..*length])) {
            *held = bytes.split_off(bytes.len() - length);
        }
        bytes
    }
}

/// Returns whether it was there.
pub fn remove_mark(bytes: &mut Vec<u8>) -> bool {
    let found = bytes.windows(MARK.len()).position(|window| window == MARK);
    found.map(|at| bytes.drain(at..at + MARK.len())).is_some()
}
