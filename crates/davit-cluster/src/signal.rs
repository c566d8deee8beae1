//! The request to stop.

use std::io;

#[cfg(unix)]
use tokio::signal::unix::{SignalKind, signal};

/// Ends on Ctrl-C or SIGTERM, which from now on no longer end the process by themselves.
pub fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    cfg_select! {
        unix => either_of(SignalKind::terminate(), SignalKind::interrupt()),
        _ => Ok(async { tokio::signal::ctrl_c().await.unwrap_or_default() }),
    }
}

/// Likewise for SIGHUP and SIGQUIT. It is only for a command that has a terminal, since it would undo `nohup`.
pub fn terminal_signal() -> io::Result<impl Future<Output = ()>> {
    cfg_select! {
        unix => either_of(SignalKind::hangup(), SignalKind::quit()),
        _ => Ok(std::future::pending()),
    }
}

#[cfg(unix)]
fn either_of(one: SignalKind, other: SignalKind) -> io::Result<impl Future<Output = ()>> {
    let (mut one, mut other) = (signal(one)?, signal(other)?);
    Ok(async move {
        tokio::select! {
            _ = one.recv() => {}
            _ = other.recv() => {}
        }
    })
}
