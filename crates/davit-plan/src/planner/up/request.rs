//! What `up`, `diff` and `rollback` are asked for.

use std::collections::HashMap;

use davit_document::Text;
use davit_object::Release;

use crate::operation::{Consent, Tag, Waiting};
use crate::planner::preview::Expiry;

#[derive(Clone, Default)]
pub struct UpOptions {
    /// Empty for all.
    pub services: Vec<String>,
    /// Whether the services that they depend on are left alone.
    pub skips_dependencies: bool,
    pub recreation: Recreation,
    pub waiting: Waiting,
    pub consent: Consent,
    pub rolls_back_on_failure: bool,
    /// Whether the content of bound folders is kept out of their volumes.
    pub skips_uploads: bool,
    /// Whether the hosts of the routes may be looked up.
    pub asks_dns: bool,
    /// For the pods that copy data.
    pub helper_image: Text,
    /// The names that the Compose file has for the built images.
    pub tags: Vec<Tag>,
    /// The namespace that the Compose file names.
    pub home: Option<Text>,
    pub expiry: Expiry,
}

/// What gets new pods although it has not changed.
#[derive(Clone, Copy, Default)]
pub struct Recreation {
    /// The named services, or else all.
    pub of_named: bool,
    pub of_dependencies: bool,
    pub of_ended_jobs: bool,
    /// Whether the named services also get new anonymous volumes.
    pub renews_anonymous_volumes: bool,
}

/// What a bound folder holds on this machine.
#[derive(Clone, Default)]
pub struct Folder {
    pub fingerprint: Text,
    pub bytes: u64,
    /// Why it cannot be read.
    pub error: Option<String>,
}

#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// Its objects are marked.
    pub release: &'a Release,
    pub options: &'a UpOptions,
    /// By the name of its volume, each folder that may have to be uploaded.
    pub folders: &'a HashMap<Text, Folder>,
    /// The revision that it brings back.
    pub rollback_to: Option<u32>,
}

impl Request<'_> {
    pub(super) fn has_all_services(&self) -> bool {
        self.options.services.is_empty()
    }
}
