//! Shows a run in a cluster: as live rows on a terminal, as plain lines elsewhere, or as JSON.

mod rows;

use std::cell::{Cell, RefCell, RefMut};
use std::collections::HashSet;
use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use davit_deploy::Console;
use davit_document::{Code, Diagnostic};
use davit_plan::{Event, State};
use futures::FutureExt;
use futures::channel::oneshot;
use futures::future::LocalBoxFuture;
use indicatif::HumanBytes;
use serde_json::{Value, json};

use self::rows::Rows;
use crate::args::MessageFormat;
use crate::commands::Run;
use crate::terminal::print_to_stderr;

/// Where no line can be redrawn.
const PROGRESS_LINE_EVERY: Duration = Duration::from_secs(2);

pub(crate) struct Terminal<'a> {
    run: RefCell<&'a mut Run>,
    format: MessageFormat,
    /// None unless a person watches.
    rows: Option<Rows>,
    /// Some messages come again for each object or replica that they hold for.
    warnings: RefCell<HashSet<String>>,
    /// In a quiet run, the target is named only before another event.
    is_quiet: bool,
    unsaid_target: Cell<Option<Event>>,
    start: Instant,
    last_progress: Cell<Instant>,
}

impl<'a> Terminal<'a> {
    pub(crate) fn new(run: &'a mut Run) -> Self {
        let (format, is_quiet) = (run.format, run.is_quiet);
        let rows = (format == MessageFormat::Human).then(Rows::on_terminal).flatten();
        Terminal {
            run: RefCell::new(run),
            format,
            rows,
            warnings: RefCell::default(),
            is_quiet,
            unsaid_target: Cell::new(None),
            start: Instant::now(),
            last_progress: Instant::now().into(),
        }
    }

    /// Give it back before the next event or message.
    pub(crate) fn run(&self) -> RefMut<'_, &'a mut Run> {
        self.run.borrow_mut()
    }

    fn above_rows(&self, print: impl FnOnce()) {
        match &self.rows {
            Some(rows) => rows.suspend(print),
            None => print(),
        }
    }

    fn show(&self, event: Event) {
        if let Event::Progress { is_done: false, .. } = event
            && self.rows.is_none()
        {
            if self.last_progress.get().elapsed() < PROGRESS_LINE_EVERY {
                return;
            }
            self.last_progress.set(Instant::now());
        }
        match (&self.rows, &event) {
            _ if self.format == MessageFormat::Json => print_to_stderr(&format!("{}\n", to_json(&event))),
            (Some(rows), Event::Service { name, state, detail }) => rows.show(name, *state, describe(*state, detail)),
            (Some(rows), Event::Progress { name, bytes, total, is_done }) => {
                rows.show(
                    &format!("volume {name}"),
                    if *is_done { State::Completed } else { State::Starting },
                    amount(*bytes, *total, *is_done),
                );
            }
            _ => {
                self.leave_rows();
                print_to_stderr(&format!("{}\n", self.to_line(&event)));
            }
        }
    }

    /// What is printed from now on comes below the rows so far.
    pub(crate) fn leave_rows(&self) {
        self.rows.iter().for_each(Rows::leave);
    }

    fn print_messages(&self) {
        self.above_rows(|| self.run().print_messages());
    }

    fn to_line(&self, event: &Event) -> String {
        let seconds = self.start.elapsed().as_secs_f32();
        match event {
            Event::Target { context: Some(context), namespace, .. } => {
                format!("Context {context}, namespace {namespace}")
            }
            Event::Target { server, namespace, .. } => format!("Cluster {server}, namespace {namespace}"),
            Event::Step(text) => text.clone(),
            Event::Service { name, state, detail } => format!("[{seconds:5.1}s] {name}: {}", describe(*state, detail)),
            Event::Progress { name, bytes, total, is_done } => {
                format!("[{seconds:5.1}s] {name}: {}", amount(*bytes, *total, *is_done))
            }
            Event::Address { service, url, flaw: None } => format!("{service}: {url}"),
            Event::Address { service, url, flaw: Some(flaw) } => format!("{service}: {url} does not work yet ({flaw})"),
            Event::Done { summary, .. } => format!("{summary} after {seconds:.1}s"),
        }
    }
}

impl Console for Terminal<'_> {
    fn message(&self, message: Diagnostic) {
        if !matches!(
            message.code,
            Code::ServerWarning | Code::OwnersNotKept | Code::FolderIsData | Code::VolumeFull | Code::NotMeasured
        ) || self.warnings.borrow_mut().insert(message.to_line())
        {
            self.run().report.add(message);
            self.print_messages();
        }
    }

    fn event(&self, mut event: Event) {
        if let Event::Step(text) | Event::Service { detail: text, .. } = &mut event {
            *text = self.run().masked(text);
        }
        if self.is_quiet && matches!(event, Event::Target { .. }) {
            return self.unsaid_target.set(Some(event));
        }
        self.unsaid_target.take().into_iter().chain([event]).for_each(|event| self.show(event));
    }

    fn confirm(&self, subject: Diagnostic, question: &'static str) -> LocalBoxFuture<'_, bool> {
        if self.format == MessageFormat::Json || !io::stdin().is_terminal() || !io::stderr().is_terminal() {
            return async { false }.boxed_local();
        }
        self.message(subject);
        print_to_stderr(&format!("{question} [y/N] "));
        // On a thread, so that the run keeps its lock and heeds Ctrl-C.
        let (sender, answer) = oneshot::channel();
        std::thread::spawn(move || sender.send(io::stdin().lines().next().and_then(Result::ok).unwrap_or_default()));
        answer.map(|line| matches!(line.unwrap_or_default().trim().to_lowercase().as_str(), "y" | "yes")).boxed_local()
    }
}

fn describe(state: State, detail: &str) -> String {
    match state {
        _ if detail.is_empty() => format!("{state:?}"),
        State::Waiting => format!("{state:?} {detail}"),
        _ => format!("{state:?} ({detail})"),
    }
}

fn amount(bytes: u64, total: Option<u64>, is_done: bool) -> String {
    let total = total.map(|total| format!(" of about {}", HumanBytes(total))).unwrap_or_default();
    format!("{} {}{total}", if is_done { "Copied" } else { "Copying" }, HumanBytes(bytes))
}

fn to_json(event: &Event) -> Value {
    match event {
        Event::Target { context, server, namespace } => {
            json!({"event": "target", "context": context, "server": server, "namespace": namespace.as_str()})
        }
        Event::Step(text) => json!({"event": "step", "message": text}),
        Event::Service { name, state, detail } => {
            json!({"event": "service", "service": name.as_str(), "state": format!("{state:?}").to_lowercase(), "detail": detail})
        }
        Event::Progress { name, bytes, total, is_done } => {
            json!({"event": "progress", "name": name.as_str(), "bytes": bytes, "total": total, "done": is_done})
        }
        Event::Address { service, url, flaw } => {
            json!({"event": "address", "service": service.as_str(), "url": url.as_str(), "problem": flaw})
        }
        Event::Done { summary, revision } => json!({"event": "done", "message": summary, "revision": revision}),
    }
}
