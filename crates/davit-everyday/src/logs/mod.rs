//! `logs`.

mod cursor;
mod reader;

use std::collections::HashMap;
use std::time::Duration;

use davit_cluster::{Error, Mirror, Output};
use davit_document::Text;
use davit_object::Object;
use davit_object::kinds::POD;
use davit_object::marks::STOPPED;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use jiff::Timestamp;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

pub(crate) use self::reader::Reader;
use crate::{Running, is_closed_output, until_signal};
use davit_deploy::Stop;
use davit_plan::health::StateIndex;
use davit_plan::objects::status::{self, has_ended};
use davit_plan::state::{Member, no_such_replica};

/// Cyan, yellow, green, magenta and blue, and then their bright forms.
const COLOURS: [&str; 10] = ["36", "33", "32", "35", "34", "96", "93", "92", "95", "94"];
const BATCH: Duration = Duration::from_millis(100);
const TICK: Duration = Duration::from_secs(1);
/// A pod that waits is asked for its reason this often.
const REASON_EVERY: Duration = Duration::from_secs(2);
/// `up` may delete a workload to create it again.
const GAP: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct LogOptions {
    pub follows: bool,
    /// How many of each container's last lines are shown. None for all.
    pub tail: Option<usize>,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    pub index: Option<usize>,
    pub with_one_offs: bool,
    pub has_timestamps: bool,
    pub has_prefix: bool,
    pub has_colours: bool,
    /// Whether a last line without a line break stays so.
    pub is_verbatim: bool,
}

/// One container whose log is shown.
struct Source<'a> {
    /// A position among the members.
    member: usize,
    /// None for a pod from `davit run`.
    number: Option<usize>,
    pod: &'a Object,
}

struct Followed {
    pod: watch::Sender<Object>,
    number: Option<usize>,
    name: String,
    reason: Option<String>,
    asked: Instant,
}

struct Logs<'a> {
    running: &'a Running<'a>,
    members: &'a [Member<'a>],
    options: &'a LogOptions,
}

impl Running<'_> {
    pub fn logs(&self, named: &[String], options: &LogOptions) -> Result<(), Stop> {
        self.block_on(until_signal(false, async { self.show_logs(&self.members(named).await?.list, options).await }))
    }

    pub(crate) async fn show_logs(&self, members: &[Member<'_>], options: &LogOptions) -> Result<(), Stop> {
        let (logs, mut mirror) = (Logs { running: self, members, options }, self.mirror().await?);
        if let Some((index, member)) = options.index.zip(members.first()).filter(|_| logs.sources(&mirror).is_empty()) {
            return Err(no_such_replica(&member.name, index).into());
        }
        match if options.follows { logs.follow(&mut mirror).await } else { logs.print(&mirror).await } {
            Err(error) if !is_closed_output(&error) => Err(error.into()),
            _ => Ok(()),
        }
    }
}

impl Logs<'_> {
    fn sources<'m>(&self, mirror: &'m Mirror) -> Vec<Source<'m>> {
        let mut sources = Vec::new();
        for (position, member) in self.members.iter().enumerate() {
            let replicas = member.replicas(mirror.all(POD)).into_iter().map(|(number, pod)| (Some(number), pod));
            let one_offs =
                member.one_offs(mirror.all(POD).filter(|_| self.options.with_one_offs)).map(|pod| (None, pod));
            let chosen = replicas
                .chain(one_offs)
                .filter(|(number, _)| self.options.index.is_none_or(|index| Some(index) == *number));
            sources.extend(chosen.map(|(number, pod)| Source { member: position, number, pod }));
        }
        sources
    }

    /// As Compose calls the container, without the project's name.
    fn name(&self, source: &Source) -> String {
        source
            .number
            .map_or(source.pod.name().into(), |number| format!("{}-{number}", self.members[source.member].name))
    }

    fn reader(&self, source: &Source, tail: Option<usize>) -> Reader<'_> {
        let width = self.members.iter().map(|member| member.name.len() + "-1".len()).max().unwrap_or_default();
        let plain = format!("{:width$}  | ", self.name(source));
        let prefix = match (self.options.has_prefix, self.options.has_colours) {
            (false, _) => String::new(),
            (true, false) => plain,
            (true, true) => format!("\x1b[{}m{plain}\x1b[0m", COLOURS[source.member % COLOURS.len()]),
        };
        Reader::new(self.running, self.options, (source.pod, &self.members[source.member].container), prefix, tail)
    }

    async fn say(&self, line: String) {
        // The logs themselves may still have a reader.
        drop(self.running.streams.write(Output::Error(format!("{line}\n").into())).await);
    }

    /// None while the container runs, or once it has ended for good.
    async fn reason(&self, source: &Source<'_>, view: &StateIndex<'_>) -> Option<String> {
        let name = &self.members[source.member].container;
        let container = status::container(source.pod, name);
        let is_well = |container: status::Container| {
            container.is_running() || (has_ended(source.pod) && container.last_end().is_some())
        };
        if container.is_some_and(is_well) && !view.lost_nodes.has(source.pod) {
            return None;
        }
        self.running.why_not_ready(source.pod, name, view, &self.running.secrets()).await
    }

    async fn print(&self, mirror: &Mirror) -> Result<(), Error> {
        let view = self.running.view(mirror, self.members).await;
        for source in self.sources(mirror).into_iter().filter(|source| !view.lost_nodes.has(source.pod)) {
            self.reader(&source, self.options.tail).print(source.pod, false).await?;
            if let Some(reason) = self.reason(&source, &view).await {
                self.say(format!("{} {reason}", self.name(&source))).await;
            }
        }
        Ok(())
    }

    /// Returns once all have ended, and no further pod is to come.
    async fn follow(&self, mirror: &mut Mirror) -> Result<(), Error> {
        let (mut followed, mut readers) = (HashMap::<(usize, Text), Followed>::new(), FuturesUnordered::new());
        let (mut tail, mut last_busy) = (self.options.tail, Instant::now());
        loop {
            let (sources, view) = (self.sources(mirror), StateIndex::new(mirror.objects()));
            let key = |source: &Source| (source.member, Text::from(source.pod.metadata("uid")));
            let present: HashMap<_, _> = sources.iter().map(|source| (key(source), source.pod)).collect();
            followed.retain(|key, _| present.contains_key(key));
            for mut source in sources {
                if !followed.contains_key(&key(&source)) {
                    source.number = source.number.map(|number| free_number(&followed, source.member, number));
                    let ((pod, changes), name) = (watch::channel(source.pod.clone()), self.name(&source));
                    let (reader, own_name) = (self.reader(&source, tail), name.clone());
                    let on_exit = async move |code| self.say(format!("{own_name} exited with code {code}")).await;
                    readers.push(reader.follow(changes, on_exit));
                    followed.insert(
                        key(&source),
                        Followed {
                            pod,
                            number: source.number,
                            name,
                            reason: None,
                            asked: Instant::now() - REASON_EVERY,
                        },
                    );
                }
                let Some(entry) = followed.get_mut(&key(&source)) else { continue };
                if entry.pod.borrow().metadata("resourceVersion") != source.pod.metadata("resourceVersion") {
                    entry.pod.send_replace(source.pod.clone());
                }
                if entry.asked.elapsed() >= REASON_EVERY {
                    let (reason, said) = (self.reason(&source, &view).await, entry.reason.take());
                    if let Some(reason) = reason.as_ref().filter(|_| reason != said) {
                        self.say(format!("{} {reason}", entry.name)).await;
                    }
                    (entry.reason, entry.asked) = (reason, Instant::now());
                }
            }
            // A pod that comes later is shown from its start.
            tail = None;
            if !readers.is_empty() || self.expects_pods(mirror) {
                last_busy = Instant::now();
            } else if last_busy.elapsed() > GAP {
                return Ok(());
            }
            let mut until = Instant::now() + TICK;
            loop {
                tokio::select! {
                    Some(outcome) = readers.next() => outcome?,
                    change = mirror.change() => until = change.map(|()| until.min(Instant::now() + BATCH))?,
                    () = sleep_until(until) => break,
                }
            }
        }
    }

    fn expects_pods(&self, mirror: &Mirror) -> bool {
        let mut workloads = davit_object::kinds::WORKLOADS.into_iter().flat_map(|kind| mirror.all(kind));
        workloads.any(|workload| {
            !has_ended(workload)
                && workload.annotation(STOPPED).is_none()
                && self.members.iter().any(|member| member.workload.base_name() == workload.base_name())
        })
    }
}

/// A Deployment's pods have no numbers of their own, so each keeps the one that it got first.
fn free_number(followed: &HashMap<(usize, Text), Followed>, member: usize, usual: usize) -> usize {
    let is_taken = |number: &usize| {
        followed.iter().any(|((own, _), entry)| {
            *own == member
                && entry.number == Some(*number)
                && !entry.pod.borrow().is_deleted()
                && !entry.pod.is_closed()
        })
    };
    [usual].into_iter().chain(1..).find(|number| !is_taken(number)).unwrap_or(usual)
}
