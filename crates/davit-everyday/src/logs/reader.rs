//! Reads the log of one container of one pod, over all its runs.

use std::borrow::Cow;
use std::io;
use std::pin::pin;
use std::time::Duration;

use davit_cluster::{Error, LogRequest, Output};
use davit_document::Text;
use davit_object::Object;
use davit_object::marks::ONE_OFF;
use futures::{AsyncBufRead, AsyncBufReadExt};
use jiff::Timestamp;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::LogOptions;
use super::cursor::Cursor;
use crate::Running;
use davit_object::marks::RELAY_CONTAINER;
use davit_plan::objects::status::{self, exit_code, has_ended};
use davit_volume::remove_mark;

const PAUSE: Duration = Duration::from_millis(500);
/// A connection can die without a word, so one that has been silent for this long is made again.
const SILENCE: Duration = Duration::from_secs(120);
const NO_ANSWER: &str = "the API server does not answer";
/// Unless the log is followed.
const ATTEMPTS: usize = 6;

pub(crate) struct Reader<'a> {
    running: &'a Running<'a>,
    options: &'a LogOptions,
    pod: Text,
    container: Text,
    /// Whether its output is in the log of [`RELAY_CONTAINER`].
    is_relayed: bool,
    prefix: String,
    /// Until the first lines have been read.
    tail: Option<usize>,
    cursor: Cursor,
}

/// What is to be read of a container.
#[derive(Clone, Copy)]
struct Part {
    is_previous: bool,
    follows: bool,
    tail: Option<usize>,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(
        running: &'a Running<'a>,
        options: &'a LogOptions,
        (pod, container): (&Object, &str),
        prefix: String,
        tail: Option<usize>,
    ) -> Self {
        Reader {
            running,
            options,
            pod: pod.name().into(),
            container: container.into(),
            is_relayed: pod.label(ONE_OFF).is_some() && status::container(pod, RELAY_CONTAINER).is_some(),
            prefix,
            tail,
            cursor: Cursor::default(),
        }
    }

    /// Prints what is there, or with `follows` all until this run of the container ends.
    pub(crate) async fn print(&mut self, pod: &Object, follows: bool) -> Result<(), Error> {
        for _ in 1..ATTEMPTS {
            match self.catch_up(pod, follows).await {
                Err(error) if is_passing(&error) => sleep(PAUSE).await,
                outcome => return outcome,
            }
        }
        self.catch_up(pod, follows).await
    }

    /// Returns when the pod has ended or is gone. It calls `on_exit` with the exit code of each run that it sees end.
    pub(crate) async fn follow(
        mut self,
        mut changes: watch::Receiver<Object>,
        on_exit: impl AsyncFn(i64),
    ) -> Result<(), Error> {
        let (mut followed, mut finished) = (Text::default(), Text::default());
        loop {
            let pod = changes.borrow_and_update().clone();
            let container = status::container(&pod, &self.container);
            let is_running = container.is_some_and(|container| container.is_running());
            // Between two looks, a run can end and the next one start.
            let new_end = container.and_then(|container| container.last_end()).filter(|end| {
                let run = end.get("containerID").text();
                run != finished && (!is_running || run == followed)
            });
            let follows = is_running && new_end.is_none();
            if let Some(container) = container.filter(|_| follows) {
                followed = container.status.get("containerID").text().into();
            }
            let mut is_up_to_date = !is_running;
            if is_running || new_end.is_some() {
                let successor = successor(changes.clone(), self.container.clone(), followed.clone());
                let mut reading = pin!(self.catch_up(&pod, follows));
                // If `pod` is out of date, the reading is of a later run, and lasts as long as that does.
                let outcome = tokio::select! {
                    outcome = &mut reading => outcome,
                    Some((run, code)) = successor, if follows => {
                        finished = std::mem::replace(&mut followed, run);
                        tokio::join!(reading, on_exit(code)).0
                    }
                };
                match (outcome, new_end) {
                    (Err(error), _) if is_passing(&error) => is_up_to_date = false,
                    (Err(error), _) => return Err(error),
                    (Ok(()), Some(end)) => {
                        finished = end.get("containerID").text().into();
                        on_exit(exit_code(end)).await;
                    }
                    (Ok(()), None) => {}
                }
            }
            let is_gone = match is_up_to_date {
                true => has_ended(&pod) || changes.changed().await.is_err(),
                false => matches!(timeout(PAUSE, changes.changed()).await, Ok(Err(_))),
            };
            if is_gone {
                return Ok(());
            }
        }
    }

    /// The kubelet keeps the run before the present one too.
    async fn catch_up(&mut self, pod: &Object, follows: bool) -> Result<(), Error> {
        let Some(status) = status::container(pod, &self.container).map(|container| container.status) else {
            return Ok(());
        };
        let has_restarted = status.get("restartCount").as_int() > Some(0);
        let (whole, has_begun) =
            (Part { is_previous: false, follows: false, tail: None }, self.cursor.resume().is_some());
        let mut tail = self.tail.filter(|_| !has_begun);
        let mut tail_of_previous = tail;
        if let Some(count) = tail.filter(|count| has_restarted || *count == 0) {
            let (lines, last) = self.look(Part { tail: Some(count.max(1)), ..whole }).await?;
            tail_of_previous = Some(count.saturating_sub(lines));
            if count == 0 {
                last.into_iter().for_each(|time| self.cursor.skip_to(time));
                (tail, self.tail) = (None, None);
            }
        }
        let since = self.cursor.resume().or(self.options.since);
        // Opened first, so that a restart between the two requests gives one run twice, and leaves none out.
        let has_run = |key: &&str| ["running", "terminated"].iter().any(|state| !status.dig(&[*key, *state]).is_null());
        let present = match ["state", "lastState"].iter().any(has_run) {
            true => self.open(Part { follows, tail, ..whole }, since).await?,
            false => None,
        };
        // While a container waits to be started again, both are the same run. Since the last look it may have restarted.
        let has_two_runs = has_restarted && (tail.is_none() || status.dig(&["state", "waiting"]).is_null());
        if (has_two_runs || has_begun) && tail_of_previous != Some(0) {
            let previous = self.open(Part { is_previous: true, tail: tail_of_previous, ..whole }, since).await?;
            self.copy(previous, false).await?;
        }
        self.copy(present, follows).await?;
        self.tail = None;
        Ok(())
    }

    /// How many lines there are, and the time of the last.
    async fn look(&self, part: Part) -> Result<(usize, Option<Timestamp>), Error> {
        let mut found = (0, None);
        self.read(self.open(part, None).await?, false, async |lines| {
            found = lines.iter().fold(found, |(count, _), (time, _)| (count + 1, Some(*time)));
            Ok(())
        })
        .await?;
        Ok(found)
    }

    async fn copy(&mut self, log: Option<impl AsyncBufRead>, follows: bool) -> Result<(), Error> {
        let (mut cursor, options) = (std::mem::take(&mut self.cursor), self.options);
        cursor.resume();
        let print = async |lines: Vec<(Timestamp, &[u8])>| {
            let is_wanted =
                |time: Timestamp| Some(time) >= options.since && options.until.is_none_or(|until| time <= until);
            let mut text = Vec::new();
            for (time, line) in lines.into_iter().filter(|(time, _)| cursor.is_new(*time) && is_wanted(*time)) {
                let mut line = Cow::from(line);
                if self.is_relayed && remove_mark(line.to_mut()) && matches!(line[..], [] | [b'\n']) {
                    continue;
                }
                text.extend(self.prefix.as_bytes());
                if options.has_timestamps {
                    text.extend(format!("{time:.9} ").as_bytes());
                }
                text.extend_from_slice(&line);
                text.extend((!line.ends_with(b"\n") && !options.is_verbatim).then_some(b'\n'));
            }
            self.running.streams.write(Output::Standard(text.into())).await
        };
        let outcome = self.read(log, follows, print).await;
        self.cursor = cursor;
        outcome
    }

    /// None for a run that the node does not have, or no longer has.
    async fn open(
        &self,
        Part { is_previous, follows, tail }: Part,
        since: Option<Timestamp>,
    ) -> Result<Option<impl AsyncBufRead + use<>>, Error> {
        let container = if self.is_relayed { RELAY_CONTAINER } else { &self.container };
        let request = LogRequest { pod: &self.pod, container, is_previous, follows, tail, since };
        match timeout(SILENCE, self.running.pods().log(request)).await.map_err(|_| self.broken(NO_ANSWER))? {
            Err(error) if error.has_status(400) || error.has_status(404) => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    fn broken(&self, cause: impl ToString) -> Error {
        Error::Request { verb: "read the log of", object: self.pod.to_string(), status: None, cause: cause.to_string() }
    }

    /// Gives only whole lines, each with its time.
    async fn read(
        &self,
        log: Option<impl AsyncBufRead>,
        follows: bool,
        mut take: impl AsyncFnMut(Vec<(Timestamp, &[u8])>) -> io::Result<()>,
    ) -> Result<(), Error> {
        let Some(log) = log else { return Ok(()) };
        let (mut log, mut buffer) = (pin!(log), Vec::new());
        loop {
            let answer = timeout(SILENCE, log.fill_buf()).await.map_err(|_| self.broken(NO_ANSWER))?;
            let chunk = answer.map_err(|error| self.broken(error))?;
            let (count, end) =
                (chunk.len(), chunk.iter().rposition(|byte| *byte == b'\n').map(|at| buffer.len() + at + 1));
            buffer.extend(chunk);
            log.consume_unpin(count);
            // A last line without its end may yet get one, if the container still runs.
            let whole = if count == 0 && !follows { buffer.len() } else { end.unwrap_or(0) };
            take(buffer[..whole].split_inclusive(|byte| *byte == b'\n').filter_map(stamped).collect())
                .await
                .map_err(Error::Output)?;
            buffer.drain(..whole);
            if count == 0 {
                return Ok(());
            }
        }
    }
}

/// Waits until another run of the container has taken the place of `run`. Gives its id, and the exit code of `run`.
async fn successor(mut changes: watch::Receiver<Object>, container: Text, run: Text) -> Option<(Text, i64)> {
    let find = |pod: &Object| {
        let container = status::container(pod, &container).filter(|container| container.is_running())?;
        let end = container.last_end().filter(|end| end.get("containerID").text() == run)?;
        Some((container.status.get("containerID").text().into(), exit_code(end)))
    };
    find(&*changes.wait_for(|pod| find(pod).is_some()).await.ok()?)
}

/// A line without a time is the kubelet's own, about a log that it cannot read.
fn stamped(line: &[u8]) -> Option<(Timestamp, &[u8])> {
    let (time, rest) = line.split_at(line.iter().position(|byte| *byte == b' ')?);
    Some((str::from_utf8(time).ok()?.parse().ok()?, &rest[1..]))
}

fn is_passing(error: &Error) -> bool {
    matches!(error, Error::Request { status: None | Some(429 | 500..), .. })
}
