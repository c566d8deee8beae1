//! The revisions of an application. Each is a Secret, with further ones if it is too large for one.

use std::collections::{HashMap, HashSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use davit_document::{Code, Diagnostic, Map, Text, text};
use davit_object::marks::{AUTHOR, COMMIT, ENVIRONMENT, HOME_NAMESPACE, LOGIN, REF, REVISION};
use davit_object::{Object, Release, Resource};

use super::catalog::Place;
use super::{check_environments, revision_format as format};
use crate::{Identity, Refused};

/// How many revisions stay. The last one that succeeded stays too.
const KEPT: usize = 10;

pub(super) const TYPE: &str = "davit.dev/revision";
/// The annotations of a revision's first Secret.
pub(super) const FORMAT: &str = "davit.dev/format";
pub(super) const STATUS: &str = "davit.dev/status";
pub(super) const DESCRIPTION: &str = "davit.dev/description";
pub(super) const CONTENT_HASH: &str = "davit.dev/content-hash";
pub(super) const ROLLBACK_TO: &str = "davit.dev/rollback-to";
pub(super) const PARTS: &str = "davit.dev/parts";
/// The keys of its data. Only `CONTENT` goes on in the further Secrets.
pub(super) const CONTENT: &str = "release.json.gz";
/// A line for each Job and snapshot.
pub(super) const HASHED_OBJECTS: &str = "hashed-objects";
/// A line for each kind and namespace: `API-VERSION KIND PLURAL NAMESPACE`.
pub(super) const PLACES: &str = "places";
pub(super) const SALT: &str = "salt";
/// A line for each warning and note, with its hash.
pub(super) const MESSAGES: &str = "messages";

#[derive(Clone, Copy, Debug, PartialEq)]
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
    /// Each is empty if it is not known.
    pub author: Text,
    pub login: Text,
    pub commit: Text,
}

pub struct Revision {
    pub number: u32,
    pub(crate) secret: Object,
}

#[derive(Default)]
pub struct History {
    /// The oldest first.
    revisions: Vec<Revision>,
    /// The further Secrets, among them those of a revision that was never finished.
    parts: Vec<Object>,
    /// The Jobs and snapshots that the revisions of other refs use.
    used_by_others: HashSet<String>,
    pub has_other_refs: bool,
    /// By ref, the number and the salt of its newest revision that has one.
    salts: HashMap<Option<Text>, (u32, Text)>,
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

    /// As a patch of the `metadata` of a revision's first Secret.
    pub(crate) fn to_metadata(self) -> Map {
        Map::of("annotations", Map::of(STATUS, self.name()))
    }
}

fn data(secret: &Object, key: &str) -> Vec<u8> {
    BASE64_STANDARD.decode(secret.body.dig(&["data", key]).text()).unwrap_or_default()
}

fn lines(secret: &Object, key: &str) -> Vec<String> {
    String::from_utf8_lossy(&data(secret, key)).lines().map(String::from).collect()
}

impl Revision {
    pub fn status(&self) -> Status {
        let is_it = |status: &Status| self.secret.annotation(STATUS) == Some(status.name());
        [Status::Applied, Status::Succeeded, Status::Failed].into_iter().find(is_it).unwrap_or(Status::Pending)
    }

    /// Whether all of it was applied, and none of it is known to have failed.
    pub fn has_run(&self) -> bool {
        matches!(self.status(), Status::Applied | Status::Succeeded)
    }

    pub fn environment(&self) -> &str {
        self.secret.annotation(ENVIRONMENT).unwrap_or_default()
    }

    pub fn created(&self) -> &str {
        self.secret.metadata("creationTimestamp")
    }

    /// Its Jobs and snapshots, as `KIND/NAME`.
    pub(crate) fn hashed_objects(&self) -> Vec<String> {
        lines(&self.secret, HASHED_OBJECTS)
    }

    pub fn holds(&self, hash: &str) -> bool {
        self.secret.annotation(CONTENT_HASH) == Some(hash)
    }
}

impl History {
    /// `secrets` are those of all revisions of the project, under any ref.
    pub fn new(identity: &Identity, secrets: impl IntoIterator<Item = Object>) -> Self {
        let (mut history, secrets) = (History::default(), Vec::from_iter(secrets));
        for secret in &secrets {
            let number = secret.label(REVISION).and_then(|number| number.parse().ok());
            let Some(found) = number.zip(lines(secret, SALT).pop().map(Text::from)) else { continue };
            let newest = history.salts.entry(secret.label(REF).map(Text::from)).or_default();
            *newest = found.max(newest.clone());
        }
        let sort = |secret: Object| match secret.label(REVISION).and_then(|number| number.parse().ok()) {
            None => {}
            Some(_) if secret.label(REF) != identity.slug.as_deref() => {
                history.has_other_refs = true;
                history.used_by_others.extend(lines(&secret, HASHED_OBJECTS));
            }
            Some(number) if secret.annotation(FORMAT).is_some() => history.revisions.push(Revision { number, secret }),
            Some(_) => history.parts.push(secret),
        };
        secrets.into_iter().for_each(sort);
        history.revisions.sort_by_key(|revision| revision.number);
        history
    }

    /// All refs need the same one, since they share singletons. If two have started at once, they agree on the smaller.
    pub fn salt(&self) -> Option<&Text> {
        self.salts.values().map(|(_, salt)| salt).min()
    }

    /// The hashes of the messages that the revision that runs has had.
    pub fn known_messages(&self) -> HashSet<String> {
        self.last(Revision::has_run).into_iter().flat_map(|revision| lines(&revision.secret, MESSAGES)).collect()
    }

    pub fn latest(&self) -> Option<&Revision> {
        self.revisions.last()
    }

    /// The newest that `is_it`.
    pub fn last(&self, is_it: impl Fn(&Revision) -> bool) -> Option<&Revision> {
        self.revisions.iter().rfind(|revision| is_it(revision))
    }

    /// Where a rollback leads.
    pub fn choose(&self, identity: &Identity, number: Option<u32>) -> Result<&Revision, Refused> {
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

    pub fn none_recorded(identity: &Identity) -> Diagnostic {
        let message = format!("{identity} has no revisions in the namespace `{}`", identity.namespace);
        Diagnostic::error(Code::RevisionMissing, message).help("`davit up` records them, and `davit down` removes them")
    }

    /// Refuses a command for another environment than that of the latest revision.
    pub fn check_environment(&self, identity: &Identity) -> Result<(), Refused> {
        check_environments(identity, self.latest().map(Revision::environment))
    }

    pub fn summaries(&self, identity: &Identity) -> Result<Vec<Summary>, Refused> {
        self.latest().ok_or_else(|| History::none_recorded(identity))?;
        self.check_environment(identity)?;
        let summary = |revision: &Revision| {
            let [description, author, login, commit] = [DESCRIPTION, AUTHOR, LOGIN, COMMIT]
                .map(|key| revision.secret.annotation(key).unwrap_or_default().into());
            let (number, created, status) = (revision.number, revision.created().into(), revision.status());
            Summary { number, created, status, description, author, login, commit }
        };
        Ok(self.revisions.iter().map(summary).collect())
    }

    pub fn open(&self, revision: &Revision) -> Result<Release, Refused> {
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
    pub fn places(&self) -> HashSet<Place> {
        let place = |line: String| {
            let [api_version, kind, plural, namespace] =
                <[Text; 4]>::try_from(Vec::from_iter(line.split(' ').map(Text::from))).ok()?;
            Some(Place { resource: Resource { api_version, kind, plural }, namespace })
        };
        self.revisions.iter().flat_map(|revision| lines(&revision.secret, PLACES)).filter_map(place).collect()
    }

    /// The revisions that stay once the content of this `hash` is recorded and has succeeded, but for a new one.
    fn kept(&self, hash: &str) -> impl Iterator<Item = &Revision> {
        let is_new = !self.latest().is_some_and(|latest| latest.holds(hash));
        let first = self.revisions.len().saturating_sub(KEPT - usize::from(is_new));
        let earlier = &self.revisions[..self.revisions.len() - usize::from(!is_new)];
        let fallback = earlier.iter().rposition(|revision| revision.status() == Status::Succeeded);
        let all = self.revisions.iter().enumerate();
        all.filter(move |(position, _)| *position >= first || Some(*position) == fallback).map(|(_, revision)| revision)
    }

    /// The Secrets that go once the content of this hash is the revision of this number. Without one, all.
    pub(crate) fn outdated(&self, current: Option<(&str, u32)>) -> impl Iterator<Item = &Object> {
        let kept = current.into_iter().flat_map(|(hash, number)| self.kept(hash).map(|own| own.number).chain([number]));
        let kept: HashSet<String> = kept.map(|number| number.to_string()).collect();
        let secrets = self.revisions.iter().map(|revision| &revision.secret).chain(&self.parts);
        secrets.filter(move |secret| !kept.contains(secret.label(REVISION).unwrap_or_default()))
    }

    /// That of the revision that runs. A damaged one must not stand in the way of the next, and so is empty.
    pub fn running(&self) -> Release {
        self.last(Revision::has_run).or(self.latest()).and_then(|revision| self.open(revision).ok()).unwrap_or_default()
    }

    /// The Jobs and snapshots that a rollback could need after the content of this `hash`, as `KIND/NAME`.
    pub(crate) fn hashed_objects(&self, hash: &str) -> HashSet<String> {
        self.kept(hash).flat_map(Revision::hashed_objects).chain(self.used_by_others.iter().cloned()).collect()
    }
}

pub(super) fn part_name(first: &str, index: usize) -> Text {
    text!("{first}-{index}")
}
