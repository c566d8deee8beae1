//! The means of running a program, with bounds on its time and output.

use std::io::{self, Read};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::limits;

pub struct Output {
    pub stdout: String,
    pub stderr: String,
    /// What went wrong, in words that follow the program's name.
    pub failure: Option<String>,
}

/// Reads a pipe in a thread, which is left behind if a child of the program keeps the pipe open.
struct Drain {
    bytes: Arc<Mutex<Vec<u8>>>,
    thread: JoinHandle<()>,
}

impl Drain {
    fn start(pipe: Option<impl Read + Send + 'static>) -> Self {
        let bytes = Arc::new(Mutex::new(Vec::new()));
        let shared = Arc::clone(&bytes);
        let read = move || {
            let Some(mut pipe) = pipe.map(|pipe| pipe.take(limits::FILE_BYTES as u64 + 1)) else { return };
            let mut buffer = [0; 8192];
            while let Ok(count @ 1..) = pipe.read(&mut buffer) {
                shared.lock().unwrap_or_else(PoisonError::into_inner).extend(&buffer[..count]);
            }
        };
        Drain { bytes, thread: thread::spawn(read) }
    }

    fn take(&self) -> Vec<u8> {
        std::mem::take(&mut self.bytes.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

pub fn run_program(mut command: Command, limit: Duration) -> io::Result<Output> {
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let drains = [Drain::start(child.stdout.take()), Drain::start(child.stderr.take())];
    let start = Instant::now();
    let mut failure = loop {
        match child.try_wait()? {
            Some(status) if drains.iter().all(|drain| drain.thread.is_finished()) => {
                break (!status.success()).then(|| format!("failed ({status})"));
            }
            _ if start.elapsed() > limit => {
                child.kill()?;
                child.wait()?;
                break Some(format!("did not end within the limit of {} s", limit.as_secs()));
            }
            _ => thread::sleep(Duration::from_millis(5)),
        }
    };
    let [stdout, stderr] = drains.map(|drain| drain.take());
    if stdout.len().max(stderr.len()) > limits::FILE_BYTES {
        failure = Some(format!("printed more than the limit of {} MiB", limits::FILE_BYTES >> 20));
    }
    let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    Ok(Output { stdout, stderr, failure })
}
