//! One TCP connection to a port of a pod.

use std::cell::Cell;
use std::time::Duration;

use bytes::Bytes;
use futures::{SinkExt, StreamExt};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};
use tokio_tungstenite::tungstenite::Message;

use crate::api::Failure;
use crate::process::PING_EVERY;
use crate::{Collection, Error};

/// The first byte of a message names its channel.
const DATA: u8 = 0;
const ERROR: u8 = 1;
/// The protocol cannot say that one side has ended. So after the client's end, the pod may answer until it is silent for this long.
const LINGER: Duration = Duration::from_secs(10);

impl<R> Collection<'_, R> {
    /// Returns when either side has closed it, with what the node says if it could not be made or has broken.
    /// After an error, nothing has been read from `client`.
    pub async fn tunnel(&self, pod: &str, port: u16, client: &mut TcpStream) -> Result<Option<String>, Error> {
        let failed = |failure: Failure| Error::of_request("forward a port of", self.path(pod), failure);
        let connection = self.connect(self.request.portforward(pod, &[port])).await.map_err(failed)?;
        let (mut sender, mut receiver) = connection.into_stream().split();
        let ((mut reader, mut writer), is_receiving) = (client.split(), Cell::new(false));
        let send = async {
            let mut buffer = vec![DATA; 32 << 10];
            loop {
                let message = match timeout(PING_EVERY, reader.read(&mut buffer[1..])).await {
                    Ok(Ok(0)) => break,
                    Ok(Ok(count)) => Message::binary(buffer[..=count].to_vec()),
                    Ok(Err(_)) => return,
                    // The node may have closed its side, and a ping would then make it drop what is still on its way.
                    Err(_) if is_receiving.take() => continue,
                    Err(_) => Message::Ping(Bytes::new()),
                };
                if sender.send(message).await.is_err() {
                    return std::future::pending().await;
                }
            }
            is_receiving.set(true);
            while is_receiving.take() {
                sleep(LINGER).await;
            }
        };
        let receive = async {
            // Each channel starts with a message that only holds the port's number.
            let mut has_begun = [false; 2];
            while let Some(Ok(message)) = receiver.next().await {
                let Message::Binary(bytes) = message else { continue };
                match bytes[..] {
                    [channel @ (DATA | ERROR), ..]
                        if !std::mem::replace(&mut has_begun[usize::from(channel)], true) => {}
                    [DATA, ref data @ ..] => {
                        let mut writing = std::pin::pin!(writer.write_all(data));
                        // A client that is slow to read has not gone.
                        loop {
                            is_receiving.set(true);
                            if let Ok(outcome) = timeout(LINGER / 2, &mut writing).await {
                                break outcome.ok()?;
                            }
                        }
                    }
                    [ERROR, ref said @ ..] => return Some(String::from_utf8_lossy(said).into_owned()),
                    _ => {}
                }
            }
            None
        };
        Ok(tokio::select! {
            said = receive => said,
            () = send => None,
        })
    }
}
