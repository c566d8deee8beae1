//! Finds the facts of each wanted image: in the lock, in the running revision, or else in its registry.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

use davit_document::{Code, Diagnostic, Text};
use davit_object::image::ImageFacts;
use oci_client::Reference;

use crate::inspect::{Platform, fits, inspect};
use crate::login::DOCKER_HUB;
use crate::registry::{Registry, Repository};
use crate::{Error, Lock, Wanted};

const LOOKUPS_AT_ONCE: usize = 8;
pub const USUAL_PLATFORM: &str = "linux/amd64";

pub struct Resolver<'a> {
    pub file: &'a Lock,
    /// That of the revision that runs. It gives the digests that the file lacks.
    pub running: &'a Lock,
    /// Whether an image's tag is looked up although its digest is known.
    pub moves_tag: &'a dyn Fn(&Wanted) -> bool,
    /// A URL that is asked in place of Docker Hub.
    pub mirror: Option<&'a str>,
    /// From `--platform`.
    pub platform: Option<&'a str>,
    /// It is asked only if an image has to be looked up.
    pub platform_of_nodes: &'a dyn Fn() -> Option<Text>,
    pub progress: &'a (dyn Fn(&str) + Sync),
}

struct Lookup<'a> {
    image: &'a Wanted,
    known: Option<&'a ImageFacts>,
    moves_tag: bool,
    platform: Platform,
}

/// Each is set up by the first lookup that needs it.
type Registries<'a> = HashMap<&'a str, OnceLock<Result<Registry, String>>>;

impl Resolver<'_> {
    /// An image that cannot be looked up keeps what was known of it, and gets a warning.
    pub fn resolve(&self, wanted: &[&Wanted]) -> (Lock, Vec<Diagnostic>) {
        let (mut facts, mut lookups, of_nodes) = (BTreeMap::new(), Vec::new(), OnceLock::new());
        for &image in wanted {
            let moves_tag = (self.moves_tag)(image);
            let [locked, running] = [self.file, self.running]
                .map(|lock| lock.images.get(&image.name).filter(|facts| facts.digest.is_some()));
            // The file may be older than what runs, and a lookup that fails must not bring that back.
            let known = if moves_tag { running.or(locked.filter(|_| !image.is_built)) } else { locked.or(running) };
            let asked = image.platform.as_deref().or(self.platform);
            let is_enough = |facts: &ImageFacts| {
                image.names.are_known(facts) && asked.is_none_or(|asked| fits(&facts.platform, asked))
            };
            facts.extend(known.map(|known| (image.name.clone(), known.clone())));
            if moves_tag || !known.is_some_and(is_enough) {
                // The platform of a locked image stays, or the lock would change with the cluster.
                let name = asked.map(Text::from).or(known.map(|known| known.platform.clone()));
                let name = name.or_else(|| of_nodes.get_or_init(self.platform_of_nodes).clone());
                let platform = Platform { is_certain: name.is_some(), name: name.unwrap_or(USUAL_PLATFORM.into()) };
                lookups.push(Lookup { image, known, moves_tag, platform });
            }
        }
        let (mut warnings, mut found) = (Vec::new(), Lock::default());
        for (lookup, outcome) in lookups.iter().zip(self.look_up_all(&lookups)) {
            match outcome {
                Ok(new) => drop(facts.insert(lookup.image.name.clone(), with_earlier_names(new, lookup.known))),
                Err(error) => {
                    let is_missing = matches!(error, Error::NotFound) && lookup.known.is_none();
                    found.missing.extend(is_missing.then(|| lookup.image.name.clone()));
                    warnings.push(failure(lookup, &error));
                }
            }
        }
        found.images = facts;
        (found, warnings)
    }

    fn look_up_all(&self, lookups: &[Lookup]) -> Vec<Result<ImageFacts, Error>> {
        let names = Vec::from_iter(lookups.iter().map(|lookup| lookup.image.name.as_str()));
        ask_each(&names, self.mirror, self.progress, |position, repository, reference| {
            look_up(repository, reference, &lookups[position])
        })
    }
}

/// Asks the registries about several images at once. `ask` gets the position of each among the `names`.
pub(crate) fn ask_each<T: Send>(
    names: &[&str],
    mirror: Option<&str>,
    progress: &(dyn Fn(&str) + Sync),
    ask: impl Fn(usize, &Repository, &Reference) -> Result<T, Error> + Sync,
) -> Vec<Result<T, Error>> {
    let runtime =
        (!names.is_empty()).then(|| tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build());
    let Some(Ok(runtime)) = runtime else {
        return names.iter().map(|_| Err(Error::Connection("no thread can be started".into()))).collect();
    };
    let references = Vec::from_iter(names.iter().map(|name| reference(name, mirror)));
    let registries: Registries =
        references.iter().flatten().map(|(reference, _)| (reference.registry(), OnceLock::new())).collect();
    let ask_one = |position: usize| {
        let (reference, is_plain) = references[position].as_ref().ok_or(Error::Name)?;
        let connect =
            || Registry::new(runtime.handle(), reference.registry(), *is_plain).map_err(|error| error.to_string());
        let registry = registries[reference.registry()].get_or_init(connect).as_ref();
        ask(position, &registry.map_err(|cause| Error::Connection(cause.clone()))?.open(reference.clone())?, reference)
    };
    let (next, outcomes) = (AtomicUsize::new(0), Mutex::new(BTreeMap::new()));
    let work = || {
        while let Some(position) = Some(next.fetch_add(1, Ordering::Relaxed)).filter(|at| *at < names.len()) {
            progress(&format!("looking up {} ({} of {})", names[position], position + 1, names.len()));
            let outcome = ask_one(position);
            outcomes.lock().unwrap_or_else(PoisonError::into_inner).insert(position, outcome);
        }
    };
    std::thread::scope(|scope| (0..names.len().min(LOOKUPS_AT_ONCE)).for_each(|_| drop(scope.spawn(work))));
    outcomes.into_inner().unwrap_or_else(PoisonError::into_inner).into_values().collect()
}

/// Where an image is asked for, and whether that is without TLS, if a mirror's URL says so.
fn reference(name: &str, mirror: Option<&str>) -> Option<(Reference, Option<bool>)> {
    let reference: Reference = name.parse().ok()?;
    let Some(mirror) = mirror.filter(|_| reference.registry() == DOCKER_HUB) else {
        return Some((reference, None));
    };
    let (scheme, rest) = mirror.split_once("://").map_or((None, mirror), |(scheme, rest)| (Some(scheme), rest));
    let path = format!("{}/{}", rest.trim_end_matches('/'), reference.repository());
    let (host, repository) = path.split_once('/').map(|(host, repository)| (host.to_owned(), repository.to_owned()))?;
    let mirrored = match reference.digest() {
        Some(digest) => Reference::with_digest(host, repository, digest.into()),
        None => Reference::with_tag(host, repository, reference.tag().unwrap_or("latest").into()),
    };
    Some((mirrored, scheme.map(|scheme| scheme == "http")))
}

/// Asks the registry of one image what its name stands for now. None if it does not say.
pub(crate) fn with_digest<T>(
    image: &str,
    mirror: Option<&str>,
    then: impl FnOnce(&Repository, Text) -> T,
) -> Option<T> {
    let (reference, is_plain) = reference(image, mirror)?;
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().ok()?;
    let registry = Registry::new(runtime.handle(), reference.registry(), is_plain).ok()?;
    let repository = registry.open(reference.clone()).ok()?;
    let digest = match reference.digest() {
        Some(digest) => digest.into(),
        None => repository.digest(reference.tag().unwrap_or("latest")).ok()?,
    };
    Some(then(&repository, digest))
}

fn look_up(repository: &Repository, reference: &Reference, lookup: &Lookup) -> Result<ImageFacts, Error> {
    let locked = lookup.known.and_then(|known| known.digest.as_deref()).filter(|_| !lookup.moves_tag);
    let digest = match reference.digest().or(locked) {
        Some(digest) => digest.into(),
        None => repository.digest(reference.tag().unwrap_or("latest"))?,
    };
    inspect(repository, &digest, &lookup.platform, &lookup.image.names)
}

/// Another environment may have asked for further users and groups of the same image.
fn with_earlier_names(mut found: ImageFacts, known: Option<&ImageFacts>) -> ImageFacts {
    if let Some(known) = known.filter(|known| (&known.digest, &known.platform) == (&found.digest, &found.platform)) {
        found.users.extend(known.users.clone());
        found.groups.extend(known.groups.clone());
    }
    found
}

fn failure(lookup: &Lookup, error: &Error) -> Diagnostic {
    let warning =
        Diagnostic::warning(Code::ImageUnknown, format!("cannot look up the image `{}`: {error}", lookup.image.name));
    let effect = match lookup.known {
        Some(_) => "the digest that was known before stays",
        None => "it runs by its tag, and davit does not know its user, volumes or health check",
    };
    warning.at(lookup.image.span, "").maybe_help(fix(error).map(String::from)).help(effect)
}

pub(crate) fn fix(error: &Error) -> Option<&'static str> {
    match error {
        Error::Denied => Some("check the name, or log in with `docker login`"),
        Error::RateLimited => Some("log in with `docker login`, or pass `--registry-mirror`"),
        Error::Platform(_) => Some("choose another with `--platform`, or the service's key `platform`"),
        Error::Connection(cause) if cause.contains("certificate") => {
            Some("put the registry's certificate authority into `~/.docker/certs.d/HOST/ca.crt`")
        }
        _ => None,
    }
}
