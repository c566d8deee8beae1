//! `davit.lock`: each image's digest and facts. Later versions of davit must read each version of it.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::Path;
use std::time::Duration;

use davit_document::{Code, Diagnostic, Disk, Map, Node, Report, Span, Text, text, to_yaml};
use davit_object::image::{Account, Healthcheck, ImageFacts, plain_id};

use crate::Wanted;

pub const LOCK_FILE: &str = "davit.lock";
const VERSION: i64 = 1;
const HEADING: &str = "# Written by davit. Commit it, and move its tags with `davit lock --update`.\n";

#[derive(Clone, Default, PartialEq)]
pub struct Lock {
    /// By the name in the Compose file.
    pub images: BTreeMap<Text, ImageFacts>,
    /// For each image its services, as `SERVICE` or `ENVIRONMENT/SERVICE`. An image that has none left goes.
    used_by: BTreeMap<Text, BTreeSet<Text>>,
    /// Only in the file: what `convert` adds to the hash of each Secret.
    pub salt: Option<Text>,
    /// Only in a revision: the image that was built for each service.
    pub built: BTreeMap<Text, Text>,
    /// Never stored: the images that their registries have just said they do not have.
    pub missing: Vec<Text>,
}

impl Lock {
    /// Empty if there is no such file. None if the report has why it cannot be read.
    pub fn read(path: &Path, disk: &Disk, report: &mut Report) -> Option<Lock> {
        if disk.metadata(path).is_err() {
            return Some(Lock::default());
        }
        let file = disk.open(path, Span::NOWHERE, report)?;
        report.sources.disclose(file);
        let has_conflict = report.sources.text(file).lines().any(|line| line.starts_with("<<<<<<<"));
        let root =
            if has_conflict { Node::default() } else { davit_document::parse(file, report)?.pop().unwrap_or_default() };
        let unreadable = |(span, cause): (Span, &str)| {
            let cause = if has_conflict { "it has a merge conflict" } else { cause };
            let error =
                Diagnostic::error(Code::LockUnreadable, format!("`{}` cannot be read: {cause}", disk.name(path)));
            report.add(
                error
                    .at(span, "")
                    .help("restore the file, or delete it and run `davit lock`, which looks every tag up anew"),
            );
        };
        Lock::from_node(&root).map_err(unreadable).ok()
    }

    /// An error has its place and its cause.
    pub fn from_node(root: &Node) -> Result<Lock, (Span, &'static str)> {
        match root.get("version").as_int() {
            Some(VERSION) => {}
            Some(_) => return Err((root.get("version").span, "a newer davit has written it")),
            None => return Err((root.span, "it has no `version`")),
        }
        let mut lock = Lock {
            built: texts(root.get("built")),
            salt: root.get("salt").as_str().map(Text::from),
            ..Lock::default()
        };
        for (name, entry) in root.get("images").entries() {
            lock.images.insert(name.into(), read_facts(entry).ok_or((entry.key_span, "this entry is damaged"))?);
            lock.used_by.insert(name.into(), words(entry.get("usedBy")).collect());
        }
        Ok(lock)
    }

    pub fn to_node(&self) -> Node {
        let entry = |(name, facts): (&Text, &ImageFacts)| {
            (
                name.clone(),
                write_facts(facts).with_any("usedBy", Node::list(self.used_by.get(name).into_iter().flatten())),
            )
        };
        let images: Map = self.images.iter().map(entry).collect();
        Map::of("version", VERSION)
            .with("salt", self.salt.as_ref())
            .with("images", images)
            .with_any("built", Map::from_iter(self.built.clone()))
            .into()
    }

    /// A reader never sees half of it.
    pub fn write(&self, path: &Path) -> std::io::Result<()> {
        let mut text = HEADING.to_owned();
        to_yaml(&self.to_node(), &mut text);
        #[cfg_attr(not(unix), expect(unused_mut))]
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
        let mut file = builder.tempfile_in(path.parent().unwrap_or(Path::new(".")))?;
        file.write_all(text.as_bytes())?;
        Ok(file.persist(path).map(drop)?)
    }

    /// Takes in the facts of the `wanted` images, and forgets those that the services of `scope` no longer use.
    /// The services that `keep` their images are not among `wanted`.
    pub fn note(
        &mut self,
        scope: Option<&str>,
        wanted: &[&Wanted],
        facts: &BTreeMap<Text, ImageFacts>,
        keep: &BTreeSet<&str>,
    ) {
        let prefix = scope.map(|scope| text!("{scope}/")).unwrap_or_default();
        let stays = |user: &Text| {
            user.strip_prefix(prefix.as_str()).is_none_or(|service| service.contains('/') || keep.contains(service))
        };
        self.used_by.values_mut().for_each(|users| users.retain(stays));
        for image in wanted {
            self.images.extend(facts.get(&image.name).map(|facts| (image.name.clone(), facts.clone())));
            self.used_by
                .entry(image.name.clone())
                .or_default()
                .extend(image.services.iter().map(|service| text!("{prefix}{service}")));
        }
        self.used_by.retain(|name, users| !users.is_empty() && self.images.contains_key(name));
        self.images.retain(|name, _| self.used_by.contains_key(name));
    }

    /// Whether it has all that converting takes.
    pub fn covers(&self, image: &Wanted) -> bool {
        self.images.get(&image.name).is_some_and(|facts| image.names.are_known(facts))
    }
}

fn words(list: &Node) -> impl Iterator<Item = Text> {
    list.items().iter().map(|word| word.text().into())
}

fn texts(map: &Node) -> BTreeMap<Text, Text> {
    map.entries().map(|(key, value)| (key.into(), value.text().into())).collect()
}

pub(crate) fn is_digest(text: &str) -> bool {
    text.strip_prefix("sha256:")
        .is_some_and(|hex| hex.len() == 64 && hex.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f')))
}

/// What stands for a user or group that the image does not have.
const ABSENT: &str = "absent";

fn write_facts(facts: &ImageFacts) -> Map {
    let milliseconds = |time: Option<Duration>| time.map(|time| time.as_millis() as i64);
    let healthcheck = |check: &Healthcheck| {
        Map::of("command", Node::list(&check.command))
            .with("intervalMs", milliseconds(check.interval))
            .with("timeoutMs", milliseconds(check.timeout))
            .with("startPeriodMs", milliseconds(check.start_period))
            .with("startIntervalMs", milliseconds(check.start_interval))
            .with("retries", check.retries)
    };
    let user = |account: &Option<Account>| account.map_or(ABSENT.into(), |Account { uid, gid }| text!("{uid}:{gid}"));
    let group = |gid: &Option<i64>| gid.map_or(ABSENT.into(), Node::from);
    Map::of("digest", facts.digest.as_ref())
        .with("platform", &facts.platform)
        .with_any("user", &facts.user)
        .with_any("users", Map::from_iter(facts.users.iter().map(|(name, account)| (name.clone(), user(account)))))
        .with_any("groups", Map::from_iter(facts.groups.iter().map(|(name, gid)| (name.clone(), group(gid)))))
        .with_any("volumes", Node::list(&facts.volumes))
        .with_any("ports", Node::list(&facts.ports))
        .with("healthcheck", facts.healthcheck.as_ref().map(healthcheck))
        .with_any("environment", Map::from_iter(facts.variables.clone()))
        .with_any("entrypoint", Node::list(&facts.entrypoint))
        .with_any("command", Node::list(&facts.command))
        .with_any("withheld", Map::from_iter(facts.withheld.clone()))
        .with("proxy", facts.proxy.as_ref())
}

fn read_facts(entry: &Node) -> Option<ImageFacts> {
    let healthcheck = |fields: &Node| {
        let time =
            |key: &str| Some(Duration::from_millis(fields.get(key).as_int().filter(|time| *time > 0)?.unsigned_abs()));
        Healthcheck {
            command: words(fields.get("command")).collect(),
            interval: time("intervalMs"),
            timeout: time("timeoutMs"),
            start_period: time("startPeriodMs"),
            start_interval: time("startIntervalMs"),
            retries: fields.get("retries").as_int().filter(|count| *count > 0),
        }
    };
    let account = |ids: &Node| {
        let (uid, gid) = ids.text().split_once(':')?;
        Some(Account { uid: plain_id(uid)?, gid: plain_id(gid)? })
    };
    let digest = entry.get("digest").present();
    if digest.is_some_and(|digest| !is_digest(digest.text())) {
        return None;
    }
    Some(ImageFacts {
        digest: digest.map(|digest| digest.text().into()),
        platform: entry.get("platform").as_str()?.into(),
        user: entry.get("user").text().into(),
        users: entry.get("users").entries().map(|(name, ids)| (name.into(), account(ids))).collect(),
        groups: entry.get("groups").entries().map(|(name, gid)| (name.into(), gid.as_int())).collect(),
        volumes: words(entry.get("volumes")).collect(),
        ports: words(entry.get("ports")).collect(),
        healthcheck: entry.get("healthcheck").present().map(healthcheck),
        variables: texts(entry.get("environment")),
        entrypoint: words(entry.get("entrypoint")).collect(),
        command: words(entry.get("command")).collect(),
        withheld: entry.get("withheld").entries().map(|(name, hosts)| (name.into(), words(hosts).collect())).collect(),
        proxy: entry.get("proxy").as_str().map(Text::from),
    })
}
