//! The revisions of an application. Each is a Secret, with further ones if it is too large for one.

pub(crate) mod format;
mod store;
mod whole;

use std::collections::HashSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use davit_cluster::Resource;
use davit_document::{Code, Diagnostic, Text, text};
use davit_object::kinds::SECRET;
use davit_object::marks::{ENVIRONMENT, HOME_NAMESPACE, PROJECT, REF, REVISION};
use davit_object::{Object, Release};

pub(crate) use self::store::Draft;
use crate::application::Scope;
use crate::live::Place;
use crate::{Identity, Stop};

/// How many revisions stay. The last one that succeeded stays too.
const KEPT: usize = 10;

const TYPE: &str = "davit.dev/revision";
/// The annotations of a revision's first Secret.
const FORMAT: &str = "davit.dev/format";
const STATUS: &str = "davit.dev/status";
const DESCRIPTION: &str = "davit.dev/description";
const CONTENT_HASH: &str = "davit.dev/content-hash";
const ROLLBACK_TO: &str = "davit.dev/rollback-to";
const PARTS: &str = "davit.dev/parts";
/// The keys of its data. Only `CONTENT` goes on in the further Secrets.
const CONTENT: &str = "release.json.gz";
/// A line for each Job and snapshot.
const HASHED_OBJECTS: &str = "hashed-objects";
/// A line for each kind and namespace: `API-VERSION KIND PLURAL NAMESPACE`.
const PLACES: &str = "places";

#[derive(Clone, Copy, PartialEq)]
pub enum Status {
    /// Its run has not ended, or was cut short.
    Pending,
    /// Its run did not wait.
    Applied,
    Succeeded,
    Failed,
}

/// A revision, for a person to choose from.
pub struct Summary {
    pub number: u32,
    pub created: Text,
    pub status: Status,
    pub description: Text,
}

pub(crate) struct Revision {
    pub(crate) number: u32,
    secret: Object,
}

#[derive(Default)]
pub(crate) struct History {
    /// The oldest first.
    revisions: Vec<Revision>,
    /// The further Secrets, among them those of a revision that was never finished.
    parts: Vec<Object>,
    /// The Jobs and snapshots that the revisions of other refs use.
    used_by_others: HashSet<String>,
    pub(crate) has_other_refs: bool,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Status::Pending => "pending",
            Status::Applied => "applied",
            Status::Succeeded => "succeeded",
            Status::Failed => "failed",
        }
    }
}

fn data(secret: &Object, key: &str) -> Vec<u8> {
    BASE64_STANDARD.decode(secret.body.dig(&["data", key]).text()).unwrap_or_default()
}

fn lines(secret: &Object, key: &str) -> Vec<String> {
    String::from_utf8_lossy(&data(secret, key)).lines().map(String::from).collect()
}

impl Revision {
    pub(crate) fn status(&self) -> Status {
        let is_it = |status: &Status| self.secret.annotation(STATUS) == Some(status.name());
        [Status::Applied, Status::Succeeded, Status::Failed].into_iter().find(is_it).unwrap_or(Status::Pending)
    }

    /// Whether all of it was applied, and none of it is known to have failed.
    pub(crate) fn has_run(&self) -> bool {
        matches!(self.status(), Status::Applied | Status::Succeeded)
    }

    pub(crate) fn environment(&self) -> &str {
        self.secret.annotation(ENVIRONMENT).unwrap_or_default()
    }

    pub(crate) fn created(&self) -> &str {
        self.secret.metadata("creationTimestamp")
    }

    /// Its Jobs and snapshots, as `KIND/NAME`.
    pub(crate) fn hashed_objects(&self) -> Vec<String> {
        lines(&self.secret, HASHED_OBJECTS)
    }

    pub(crate) fn holds(&self, draft: &Draft) -> bool {
        self.secret.annotation(CONTENT_HASH) == Some(&draft.hash)
    }
}

impl History {
    pub(crate) async fn read(scope: &Scope<'_>) -> Result<Self, Stop> {
        let (identity, mut history) = (&scope.identity, History::default());
        let sort = |secret: Object| match secret.label(REVISION).and_then(|number| number.parse().ok()) {
            None => {}
            Some(_) if secret.label(REF) != identity.slug.as_deref() => {
                history.has_other_refs = true;
                history.used_by_others.extend(lines(&secret, HASHED_OBJECTS));
            }
            Some(number) if secret.annotation(FORMAT).is_some() => history.revisions.push(Revision { number, secret }),
            Some(_) => history.parts.push(secret),
        };
        let labels = text!("{PROJECT}={},{REVISION}", identity.project);
        scope.api.of(SECRET, scope.namespace()).each(&labels, sort).await?;
        history.revisions.sort_by_key(|revision| revision.number);
        Ok(history)
    }

    pub(crate) fn latest(&self) -> Option<&Revision> {
        self.revisions.last()
    }

    /// The newest that `is_it`.
    pub(crate) fn last(&self, is_it: impl Fn(&Revision) -> bool) -> Option<&Revision> {
        self.revisions.iter().rfind(|revision| is_it(revision))
    }

    /// Where a rollback leads.
    pub(crate) fn choose(&self, identity: &Identity, number: Option<u32>) -> Result<&Revision, Stop> {
        let current = self.latest().ok_or_else(|| History::none_recorded(identity))?;
        // Repeating a rollback that has not ended well must not lead back to what it was to undo.
        let unfinished = current.secret.annotation(ROLLBACK_TO).filter(|_| !current.has_run());
        let fits = |revision: &Revision| revision.environment() == identity.environment;
        let (found, message) = match number {
            None if unfinished.is_some() => return Ok(current),
            Some(number) => (
                self.last(|revision| revision.number == number && fits(revision)),
                format!("there is no revision {number} of this environment"),
            ),
            None => (
                self.last(|revision| {
                    revision.number < current.number && revision.status() == Status::Succeeded && fits(revision)
                }),
                format!("no revision before the current one, {}, has succeeded", current.number),
            ),
        };
        let help = "`davit history` lists the revisions, and `davit rollback NUMBER` takes any of them";
        Ok(found.ok_or_else(|| Diagnostic::error(Code::RevisionMissing, message).help(help))?)
    }

    pub(crate) fn none_recorded(identity: &Identity) -> Diagnostic {
        let message = format!("{identity} has no revisions in the namespace `{}`", identity.namespace);
        Diagnostic::error(Code::RevisionMissing, message).help("`davit up` records them, and `davit down` removes them")
    }

    pub(crate) fn summaries(&self, identity: &Identity) -> Result<Vec<Summary>, Stop> {
        let environment = self.latest().ok_or_else(|| History::none_recorded(identity))?.environment();
        if environment != identity.environment {
            return Err(identity.wrong_environment(environment).into());
        }
        let summary = |revision: &Revision| Summary {
            number: revision.number,
            created: revision.created().into(),
            status: revision.status(),
            description: revision.secret.annotation(DESCRIPTION).unwrap_or_default().into(),
        };
        Ok(self.revisions.iter().map(summary).collect())
    }

    pub(crate) fn open(&self, revision: &Revision) -> Result<Release, Stop> {
        let unreadable = |cause: &str| {
            Diagnostic::error(Code::RevisionUnreadable, format!("revision {} cannot be read: {cause}", revision.number))
        };
        if revision.secret.annotation(FORMAT) != Some(format::VERSION) {
            return Err(unreadable("a newer davit has recorded it").help("upgrade davit").into());
        }
        let count = revision.secret.annotation(PARTS).and_then(|count| count.parse().ok()).unwrap_or(1);
        let part = |index| self.parts.iter().find(|part| part.name() == part_name(revision.secret.name(), index));
        let secrets = [&revision.secret].into_iter().chain((1..count).map_while(part));
        let release = format::read(&Vec::from_iter(secrets.flat_map(|secret| data(secret, CONTENT))));
        let damaged = || unreadable("one of its Secrets is missing or damaged").help("choose another revision");
        let mut release = release.ok_or_else(damaged)?;
        // A backup may have been restored into another namespace, and must not reach back into the first.
        for object in release.objects.iter_mut().filter(|object| object.annotation(HOME_NAMESPACE).is_none()) {
            object.body.branch("metadata").set("namespace", revision.secret.namespace());
        }
        Ok(release)
    }

    /// Where its revisions have put objects.
    pub(crate) fn places(&self) -> HashSet<Place> {
        let place = |line: String| {
            let [api_version, kind, plural, namespace] =
                <[Text; 4]>::try_from(Vec::from_iter(line.split(' ').map(Text::from))).ok()?;
            Some(Place { resource: Resource { api_version, kind, plural }, namespace })
        };
        self.revisions.iter().flat_map(|revision| lines(&revision.secret, PLACES)).filter_map(place).collect()
    }

    /// The revisions that stay once `draft` is recorded and has succeeded, but for a new one.
    fn kept(&self, draft: &Draft) -> impl Iterator<Item = &Revision> {
        let is_new = !self.latest().is_some_and(|latest| latest.holds(draft));
        let first = self.revisions.len().saturating_sub(KEPT - usize::from(is_new));
        let earlier = &self.revisions[..self.revisions.len() - usize::from(!is_new)];
        let fallback = earlier.iter().rposition(|revision| revision.status() == Status::Succeeded);
        let all = self.revisions.iter().enumerate();
        all.filter(move |(position, _)| *position >= first || Some(*position) == fallback).map(|(_, revision)| revision)
    }

    /// The Jobs and snapshots that a rollback could need after `draft`, as `KIND/NAME`.
    pub(crate) fn hashed_objects(&self, draft: &Draft) -> HashSet<String> {
        self.kept(draft).flat_map(Revision::hashed_objects).chain(self.used_by_others.iter().cloned()).collect()
    }
}

fn part_name(first: &str, index: usize) -> Text {
    text!("{first}-{index}")
}
