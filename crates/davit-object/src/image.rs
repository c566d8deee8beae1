//! What conversion needs to know of an image.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use davit_document::Text;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ImageFacts {
    /// Of its index, if it is for several platforms. None for an image that is in no registry.
    pub digest: Option<Text>,
    /// The one that the other facts are of, as `linux/amd64`.
    pub platform: Text,
    /// Its `USER`, which is empty for root.
    pub user: Text,
    /// The users that were asked for by name. None if the image has no such user.
    pub users: BTreeMap<Text, Option<Account>>,
    /// Likewise the groups.
    pub groups: BTreeMap<Text, Option<i64>>,
    pub volumes: BTreeSet<Text>,
    /// Its `EXPOSE`, as `80/tcp`.
    pub ports: BTreeSet<Text>,
    pub healthcheck: Option<Healthcheck>,
    /// Only the variables that may hold the name of a service.
    pub variables: BTreeMap<Text, Text>,
    /// Empty unless it may hold the name of a service.
    pub entrypoint: Vec<Text>,
    /// Likewise.
    pub command: Vec<Text>,
    /// Each variable, `ENTRYPOINT`, `CMD` or `HEALTHCHECK` that is left out because it may hold a password,
    /// with the host names in it.
    pub withheld: BTreeMap<Text, Vec<Text>>,
    /// The program, if it is a proxy that looks a host name up only once.
    pub proxy: Option<Text>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Account {
    pub uid: i64,
    pub gid: i64,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Healthcheck {
    /// With the shell, if it uses one.
    pub command: Vec<Text>,
    pub interval: Option<Duration>,
    pub timeout: Option<Duration>,
    pub start_period: Option<Duration>,
    pub start_interval: Option<Duration>,
    pub retries: Option<i64>,
}

/// The id that a part of `USER:GROUP` stands for, if that takes no look into the image.
pub fn plain_id(text: &str) -> Option<i64> {
    if text == "root" { Some(0) } else { text.parse::<i32>().ok().filter(|id| *id >= 0).map(i64::from) }
}
