//! The annotations that make the pods of one StatefulSet differ.

mod mount_volume;
mod number;
mod pod_block;
mod qualifier;
pub(crate) mod record;
mod replica;

use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;

use davit_document::{Code, Diagnostic, FileId, Node, Report, Severity, Text, limits};
use davit_object::Object;

use self::mount_volume::MountVolume;
use self::pod_block::PodBlock;
pub use self::qualifier::Qualifier;
pub use self::replica::POD_NAME;
use self::replica::Replica;
use crate::pins::{self, Pins};
use crate::sites::{ConfigRef, rename};

pub const POD_BLOCK: &str = "davit.dev/pod";
/// On a pod: its ordinal, once the annotations are applied.
pub const APPLIED: &str = "davit.dev/ordinal";

/// What one annotation does. Both steps put their errors in the report.
trait Handler {
    fn parse(value: Node, report: &mut Report) -> Self
    where
        Self: Sized;

    fn mutate(&self, replica: &mut Replica, report: &mut Report);
}

type Parser = fn(Node, &mut Report) -> Box<dyn Handler>;

/// Of two annotations that choose equally many pods, the earlier one here is applied first.
const HANDLERS: [(&str, Parser); 2] =
    [(POD_BLOCK, parser::<PodBlock>), ("spoditor.io/mount-volume", parser::<MountVolume>)];

fn parser<H: Handler + 'static>(value: Node, report: &mut Report) -> Box<dyn Handler> {
    Box::new(H::parse(value, report))
}

/// The annotations, without a qualifier.
pub fn annotation_names() -> impl Iterator<Item = &'static str> {
    HANDLERS.into_iter().map(|(name, _)| name)
}

/// The number of the handler for an annotation, and its qualifier if it has one.
fn split_key(key: &str) -> Option<(usize, Option<&str>)> {
    annotation_names().enumerate().find_map(|(rank, name)| match key.strip_prefix(name)? {
        "" => Some((rank, None)),
        rest => Some((rank, Some(rest.strip_prefix('_')?))),
    })
}

/// A template's annotations that are for this module.
pub fn annotations(template: &Node) -> impl Iterator<Item = (&str, &Node)> {
    template.dig(&["metadata", "annotations"]).entries().filter(|(key, _)| split_key(key).is_some())
}

/// Why an annotation cannot be applied.
#[derive(Debug)]
pub struct Refusal {
    pub annotation: Text,
    pub cause: String,
}

impl fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "annotation `{}`: {}", self.annotation, self.cause)
    }
}

impl Refusal {
    /// For a template that was read from a file.
    pub fn to_diagnostic(&self, template: &Node) -> Diagnostic {
        let place = template.dig(&["metadata", "annotations", &self.annotation]).key_span.or(template.span);
        Diagnostic::error(Code::BadOrdinals, self.to_string()).at(place, "")
    }
}

struct Edit {
    key: Text,
    file: FileId,
    qualifier: Qualifier,
    rank: usize,
    handler: Box<dyn Handler>,
    weight: usize,
}

/// The annotations of one template, the widest first.
pub struct Ordinals {
    edits: Vec<Edit>,
    pins: Pins,
    /// Holds each annotation as a file.
    report: Report,
    /// How many more bytes the edits may go through. None once that is used up.
    work: Option<usize>,
}

impl Ordinals {
    /// From a pod template, or a pod that was made from one.
    pub fn read(template: &Node) -> Result<Self, Refusal> {
        let mut ordinals = Ordinals {
            edits: Vec::new(),
            pins: record::read(template),
            report: Report::default(),
            work: Some(limits::ORDINAL_WORK_BYTES),
        };
        for (key, value) in annotations(template) {
            ordinals.add(key, value).map_err(|cause| Refusal { annotation: key.into(), cause })?;
        }
        ordinals.edits.sort_by_cached_key(|edit| (edit.qualifier.turn(), edit.rank, edit.key.clone()));
        Ok(ordinals)
    }

    fn add(&mut self, key: &str, value: &Node) -> Result<(), String> {
        let Some((rank, qualifier)) = split_key(key) else { return Ok(()) };
        if self.edits.len() == limits::ORDINAL_ANNOTATIONS {
            return Err(format!("there are more than the limit of {} such annotations", limits::ORDINAL_ANNOTATIONS));
        }
        let qualifier = qualifier.map_or(Ok(Qualifier::ALL), Qualifier::parse)?;
        let report = &mut self.report;
        let file = report.sources.add(key.into(), record::split(value.as_str().ok_or("it must be text")?).0.into());
        let room = limits::ORDINAL_BYTES - self.edits.iter().map(|edit| edit.weight).sum::<usize>();
        let documents = davit_document::parse_within(file, room, report);
        first_error(report)?;
        let [value]: [Node; 1] =
            documents.unwrap_or_default().try_into().map_err(|_| "it must hold one JSON or YAML value")?;
        let weight = Some(value.weight()).filter(|weight| *weight <= room).ok_or_else(too_large)?;
        let handler = HANDLERS[rank].1(value, report);
        self.edits.push(Edit { key: key.into(), file, qualifier, rank, handler, weight });
        first_error(report)
    }

    /// Gives a new pod of a StatefulSet what its ordinal asks for. A second call changes nothing.
    pub fn apply(&mut self, pod: &mut Object) -> Result<(), Refusal> {
        let ordinal = pod.name().rsplit_once('-').and_then(|(_, end)| end.parse().ok());
        match ordinal.filter(|ordinal: &u32| pins::annotation(&pod.body, APPLIED) != ordinal.to_string()) {
            Some(ordinal) => self.edit(pod, ordinal, &Node::default()),
            None => Ok(()),
        }
    }

    fn edit(&mut self, pod: &mut Object, ordinal: u32, selector: &Node) -> Result<(), Refusal> {
        let mut chosen = self.edits.iter().filter(|edit| edit.qualifier.contains(ordinal)).peekable();
        if chosen.peek().is_none() {
            return Ok(());
        }
        let original_size = pod.body.weight();
        let mut replica = Replica::new(pod, ordinal, selector);
        for edit in chosen {
            let size = replica.pod.body.weight();
            // A port's `range` makes a pod grow by more than the annotation weighs.
            let has_grown_too_much = size > original_size + 2 * limits::ORDINAL_BYTES;
            self.work = self.work.and_then(|work| work.checked_sub(size + edit.weight)).filter(|_| !has_grown_too_much);
            self.work.ok_or_else(|| too_much_work(edit))?;
            edit.handler.mutate(&mut replica, &mut self.report);
            (first_error(&mut self.report).and_then(|()| replica.check_identity()))
                .map_err(|cause| Refusal { annotation: edit.key.clone(), cause })?;
        }
        rename(&mut pod.body, |config| self.pins.get(config).cloned());
        pins::annotate(&mut pod.body, APPLIED, &ordinal.to_string());
        Ok(())
    }

    /// The pod that the cluster would get for one ordinal of `set`.
    pub fn pod(&mut self, set: &Object, ordinal: u32) -> Result<Object, Refusal> {
        let mut pod = replica::stamp(set, ordinal);
        self.work = self.work.and_then(|work| work.checked_sub(pod.body.weight()));
        if let Some(edit) = self.edits.first().filter(|_| self.work.is_none()) {
            return Err(too_much_work(edit));
        }
        self.edit(&mut pod, ordinal, set.spec().get("selector"))?;
        Ok(pod)
    }

    /// Tries the first and last pod of each annotation, whether or not `set` has so many replicas yet.
    pub fn validate(&mut self, set: &Object) -> Result<(), Refusal> {
        let range = range(set);
        if let Some(edit) = self.edits.first().filter(|_| range.len() > limits::REPLICAS as usize) {
            let cause = format!("there are more than the limit of {} replicas", limits::REPLICAS);
            return Err(Refusal { annotation: edit.key.clone(), cause });
        }
        if let Some(edit) = self.edits.first().filter(|_| self.least_work(set) > limits::ORDINAL_WORK_BYTES / 2) {
            return Err(too_much_work(edit));
        }
        for ordinal in self.samples(range) {
            let pod = self.pod(set, ordinal)?;
            davit_blocks::check(&pod, false, &mut self.report);
            // What is amiss in the template itself is for the API server to judge.
            for error in self.report.diagnostics.drain(..).filter(|diagnostic| diagnostic.severity == Severity::Error) {
                if let Some(edit) = error.files().find_map(|file| self.edits.iter().find(|edit| edit.file == file)) {
                    let cause = format!("in pod {ordinal}, {}", error.to_line());
                    return Err(Refusal { annotation: edit.key.clone(), cause });
                }
            }
        }
        Ok(())
    }

    /// What [`names`] will take, if no pod grows.
    fn least_work(&self, set: &Object) -> usize {
        let (pod, ordinals) = (replica::stamp(set, 0).body.weight(), &self.samples(range(set)) | &range(set).collect());
        let of_pod = |ordinal: &u32| {
            let chosen = self.edits.iter().filter(|edit| edit.qualifier.contains(*ordinal));
            pod + chosen.map(|edit| pod + edit.weight).sum::<usize>()
        };
        ordinals.iter().map(of_pod).sum()
    }

    /// The annotations that are for none of the pods that `set` has.
    pub fn idle(&self, set: &Object) -> Vec<Refusal> {
        let range = range(set);
        let is_idle = |edit: &&Edit| !range.is_empty() && !edit.qualifier.meets(&range);
        let cause = format!(
            "it has no effect, since the pods have the ordinals {} to {}",
            range.start,
            range.end.saturating_sub(1)
        );
        self.edits
            .iter()
            .filter(is_idle)
            .map(|edit| Refusal { annotation: edit.key.clone(), cause: cause.clone() })
            .collect()
    }

    /// Whether the limit on work has cut an answer short.
    pub fn is_exhausted(&self) -> bool {
        self.work.is_none()
    }

    /// One ordinal, at least, for each combination of annotations.
    fn samples(&self, range: Range<u32>) -> BTreeSet<u32> {
        let ends = [range.start, range.end.saturating_sub(1).max(range.start)];
        let borders = self.edits.iter().flat_map(|edit| edit.qualifier.borders());
        borders.filter(|ordinal| *ordinal >= range.start).chain(ends).collect()
    }

    /// The ConfigMaps and Secrets that the annotations give these pods, as pinned so far.
    pub fn names(&mut self, set: &Object, ordinals: impl IntoIterator<Item = u32>) -> BTreeSet<ConfigRef> {
        let mut names = BTreeSet::new();
        for ordinal in ordinals.into_iter().take(limits::REPLICAS as usize) {
            if self.is_exhausted() || names.len() > limits::PINNED_NAMES {
                self.work = None;
                break;
            }
            names.extend(self.pod(set, ordinal).iter().flat_map(|pod| pins::named(&pod.body)));
        }
        &names - &pins::named(set.pod_template())
    }
}

fn first_error(report: &mut Report) -> Result<(), String> {
    let error = report.diagnostics.drain(..).find(|diagnostic| diagnostic.severity == Severity::Error);
    error.map_or(Ok(()), |error| Err(if error.code == Code::LimitExceeded { too_large() } else { error.to_line() }))
}

fn too_large() -> String {
    let (size, depth) = (limits::ORDINAL_BYTES >> 20, limits::NESTING);
    format!(
        "the annotations for ordinals are over the limit of {size} MiB with their aliases and ranges spelled out, or of {depth} levels"
    )
}

fn too_much_work(edit: &Edit) -> Refusal {
    let cause = "trying the annotations on all pods is over the limit of work; use fewer replicas, or fewer annotations for each pod";
    Refusal { annotation: edit.key.clone(), cause: cause.into() }
}

/// The ordinals of a StatefulSet's pods.
pub fn range(set: &Object) -> Range<u32> {
    let number = |node: &Node| u32::try_from(node.as_int()?).ok();
    let start = number(set.spec().dig(&["ordinals", "start"])).unwrap_or(0);
    start..start.saturating_add(number(set.spec().get("replicas")).unwrap_or(1))
}

pub fn is_annotated(object: &Object) -> bool {
    object.kind() == "StatefulSet" && annotations(object.pod_template()).next().is_some()
}

/// [`Ordinals::names`] for all the pods of a workload, and for those that a qualifier singles out beyond them.
pub fn names(object: &Object) -> BTreeSet<ConfigRef> {
    names_so_far(object).0
}

/// Also says whether those are all, which they are unless a limit is passed.
pub fn names_so_far(object: &Object) -> (BTreeSet<ConfigRef>, bool) {
    match is_annotated(object).then(|| Ordinals::read(object.pod_template())) {
        Some(Ok(mut ordinals)) => {
            let samples = ordinals.samples(range(object));
            let beyond = samples.into_iter().filter(|ordinal| !range(object).contains(ordinal));
            (ordinals.names(object, range(object).chain(beyond)), !ordinals.is_exhausted())
        }
        refused => {
            (BTreeSet::new(), refused.is_none_or(|read| read.is_err_and(|refusal| refusal.cause != too_large())))
        }
    }
}

/// Reports what the webhook would refuse in a StatefulSet, or else that it needs the webhook.
pub fn check(object: &Object, report: &mut Report) {
    warn_of_misspellings(object.pod_template(), report);
    let Some((_, first)) = annotations(object.pod_template()).next().filter(|_| is_annotated(object)) else { return };
    let template = object.pod_template();
    match Ordinals::read(template).and_then(|mut ordinals| ordinals.validate(object).map(|()| ordinals.idle(object))) {
        Ok(idle) => {
            let note =
                crate::operator_needed("these pods differ by ordinal only in a cluster that runs davit's operator");
            report.add(note.at(first.key_span, ""));
            for mut warning in idle.iter().map(|idle| idle.to_diagnostic(template)) {
                (warning.severity, warning.code) = (Severity::Warning, Code::OrdinalUnused);
                report.add(warning.help("ordinals count from 0; raise the replicas, or remove it"));
            }
        }
        Err(refusal) => report.add(refusal.to_diagnostic(template)),
    }
}

/// No webhook is called for these.
pub fn warn_of_misspellings(template: &Node, report: &mut Report) {
    for (key, node) in template.dig(&["metadata", "annotations"]).entries().filter(|(key, _)| split_key(key).is_none())
    {
        let name = key.split('_').next().unwrap_or(key);
        let is_near =
            |meant: &&str| name.chars().count().abs_diff(meant.len()) <= 2 && strsim::osa_distance(name, meant) <= 2;
        if let Some(meant) = annotation_names().find(is_near) {
            let warning =
                Diagnostic::warning(Code::AnnotationMisspelt, format!("the annotation `{key}` has no effect"));
            report.add(warning.at(node.key_span, "").help(format!("did you mean `{meant}`?")));
        }
    }
}

/// Kubernetes refuses a key that ends in `-`, so `_5-` becomes `_5-max`. Returns the keys as they were written.
pub fn close_open_ranges(template: &mut Node) -> Vec<Text> {
    let open: Vec<Text> =
        annotations(template).filter(|(key, _)| key.ends_with('-')).map(|(key, _)| key.into()).collect();
    for key in &open {
        let annotations = template.branch("metadata").branch("annotations");
        let value = annotations.remove(key);
        annotations.set(format!("{key}max"), value);
    }
    open
}

fn refuse(report: &mut Report, cause: impl Into<String>) {
    report.add(Diagnostic::error(Code::BadOrdinals, cause));
}
