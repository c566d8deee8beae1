//! The backups in a repository, from the tags of restic's snapshots. `docs/identity.md` describes this layout.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use davit_document::{Code, Diagnostic, Node, Text, text};
use jiff::Timestamp;

const LAYOUT: &str = "1";
/// As restic shortens the id of a snapshot.
const ID_LENGTH: usize = 8;

#[derive(Default)]
pub struct Catalog {
    /// What [`Saved::source`] is for the installation that has asked.
    pub own_source: Text,
    /// The oldest first.
    pub backups: Vec<Saved>,
    /// Whether a later davit has written backups that this one cannot read.
    pub has_other_layouts: bool,
}

/// A backup that has all of its parts.
#[derive(Clone)]
pub struct Saved {
    /// The id of the snapshot that names the parts.
    pub snapshot: Text,
    pub time: Timestamp,
    /// The installation that has made it.
    pub source: Text,
    pub project: Text,
    pub environment: Text,
    pub namespace: Text,
    pub revision: Option<u32>,
    pub parts: Vec<Part>,
    /// Whether it has values that davit has generated for the project.
    pub has_generated: bool,
    /// That of a second snapshot for the same backup.
    further_ids: Vec<Text>,
}

#[derive(Clone)]
pub struct Part {
    pub snapshot: Text,
    /// That of a [`Disk`](davit_object::backup::Disk) or a [`Dump`](davit_object::backup::Dump).
    pub name: Text,
    /// In the snapshot.
    pub path: Text,
    pub content: Content,
    pub bytes: u64,
    pub files: u64,
}

#[derive(Clone)]
pub enum Content {
    /// `folder` holds the data, and `top` has its owner and mode. Without those, the claim had no such folder yet.
    Files {
        folder: Text,
        top: Option<(Text, Text)>,
    },
    Dump {
        program: Text,
        fills: Vec<Text>,
    },
}

/// Which backup a command is to take.
pub struct Wanted<'a> {
    /// Without one, the newest of this project and environment.
    pub snapshot: Option<&'a str>,
    pub project: &'a str,
    pub environment: &'a str,
    pub namespace: &'a str,
}

fn tags<'n>(snapshot: &'n Node, key: &'n str) -> impl Iterator<Item = &'n str> {
    snapshot.get("tags").items().iter().filter_map(move |tag| tag.text().strip_prefix(key)?.strip_prefix('='))
}

fn tag(snapshot: &Node, key: &str) -> Option<Text> {
    tags(snapshot, key).next().map(Text::from)
}

fn short_id(snapshot: &Node) -> &str {
    snapshot.get("id").text().get(..ID_LENGTH).unwrap_or_default()
}

impl Part {
    fn of(snapshot: &Node) -> Option<Self> {
        let (name, content) = match tag(snapshot, "dump") {
            Some(name) => (
                name,
                Content::Dump {
                    program: tag(snapshot, "program")?,
                    fills: tags(snapshot, "fills").map(Text::from).collect(),
                },
            ),
            None => {
                let top = tag(snapshot, "top")?.rsplit_once(':').map(|(owner, mode)| (owner.into(), mode.into()));
                (tag(snapshot, "files")?, Content::Files { folder: tag(snapshot, "folder")?, top })
            }
        };
        let count = |key: &str| snapshot.dig(&["summary", key]).as_int().unwrap_or_default().unsigned_abs();
        Some(Part {
            snapshot: snapshot.get("id").text().into(),
            name,
            path: snapshot.get("paths").items().first()?.text().into(),
            content,
            bytes: count("total_bytes_processed"),
            files: count("total_files_processed"),
        })
    }

    /// The names of the disks that it has data for.
    pub fn disks(&self) -> &[Text] {
        if let Content::Dump { fills, .. } = &self.content { fills } else { std::slice::from_ref(&self.name) }
    }
}

impl Saved {
    /// None if somebody has removed one of its parts.
    fn of(index: &Node, by_id: &HashMap<&str, &Node>) -> Option<Self> {
        let mut parts = tags(index, "saved").map(|id| Part::of(by_id.get(id)?)).collect::<Option<Vec<_>>>()?;
        parts.sort_by(|one, other| one.name.cmp(&other.name));
        Some(Saved {
            snapshot: short_id(index).into(),
            time: index.get("time").text().parse().ok()?,
            source: index.get("hostname").text().into(),
            project: tag(index, "project")?,
            environment: tag(index, "environment")?,
            namespace: tag(index, "namespace")?,
            revision: tag(index, "revision")?.parse().ok(),
            parts,
            has_generated: tag(index, "generated").is_some(),
            further_ids: Vec::new(),
        })
    }

    pub fn bytes(&self) -> u64 {
        self.parts.iter().map(|part| part.bytes).sum()
    }

    pub fn disks(&self) -> BTreeSet<&Text> {
        self.parts.iter().flat_map(Part::disks).collect()
    }

    pub fn files_of(&self, disk: &str) -> Option<&Part> {
        self.parts.iter().find(|part| part.name == disk && matches!(part.content, Content::Files { .. }))
    }

    /// `shop (prod) in the namespace shop`
    pub fn origin(&self) -> String {
        let environment = if self.environment.is_empty() { Text::default() } else { text!(" ({})", self.environment) };
        format!("{}{environment} in the namespace {}", self.project, self.namespace)
    }

    pub fn date(&self) -> String {
        self.time.strftime("%F %T UTC").to_string()
    }

    pub fn describe(&self) -> String {
        format!("{} from {}, of {}", self.snapshot, self.date(), self.origin())
    }
}

impl Catalog {
    /// From what `list.sh` has printed. None if that is cut short.
    pub fn read(output: &str) -> Option<Self> {
        let mut lines = output.lines().rev();
        let snapshots: Node =
            lines.find(|line| line.starts_with('[')).and_then(|line| serde_json::from_str(line).ok())?;
        let own_source = lines.find(|line| !line.contains(' '))?.into();
        let (known, others): (Vec<_>, Vec<_>) =
            snapshots.items().iter().partition(|snapshot| tags(snapshot, "layout").eq([LAYOUT]));
        let by_id = known.iter().map(|snapshot| (short_id(snapshot), *snapshot)).collect();
        let is_index = |snapshot: &&Node| snapshot.get("tags").items().iter().any(|tag| tag.text() == "complete");
        let mut backups = BTreeMap::<_, Saved>::new();
        for saved in known.into_iter().filter(is_index).filter_map(|index| Saved::of(index, &by_id)) {
            let (key, id) = ((saved.time, saved.source.clone()), saved.snapshot.clone());
            backups.entry(key).and_modify(|first| first.further_ids.push(id)).or_insert(saved);
        }
        Some(Catalog { own_source, backups: backups.into_values().collect(), has_other_layouts: !others.is_empty() })
    }

    /// The newest backup of each installation, and of each environment that it has had.
    pub fn newest(&self) -> Vec<&Saved> {
        BTreeMap::from_iter(self.backups.iter().map(|saved| ((&saved.source, &saved.environment), saved)))
            .into_values()
            .collect()
    }

    pub fn choose(&self, wanted: &Wanted) -> Result<&Saved, Box<Diagnostic>> {
        let newest = self.newest();
        let refusal = |code, message: String| {
            let error = Diagnostic::error(code, message).output(newest.iter().map(|saved| saved.describe()));
            let newer = self
                .has_other_layouts
                .then(|| "a newer davit has written backups there, and only that can read them".into());
            Box::new(error.help("`davit backup list` shows all backups; name one by its snapshot").maybe_help(newer))
        };
        if let Some(id) = wanted.snapshot {
            let is_it = |saved: &&Saved| {
                saved.further_ids.iter().chain([&saved.snapshot]).any(|own| id.starts_with(own.as_str()))
            };
            let found = self.backups.iter().find(is_it);
            return found
                .ok_or_else(|| refusal(Code::NoSuchBackup, format!("the repository has no complete backup `{id}`")));
        }
        let mut candidates = newest.clone();
        candidates.retain(|saved| saved.project == wanted.project && saved.environment == wanted.environment);
        let preferences: [&dyn Fn(&Saved) -> bool; 2] =
            [&|saved| saved.source == self.own_source, &|saved| saved.namespace == wanted.namespace];
        for is_preferred in preferences {
            if candidates.iter().any(|saved| is_preferred(saved)) {
                candidates.retain(|saved| is_preferred(saved));
            }
        }
        match candidates[..] {
            [only] => Ok(only),
            [] => Err(refusal(
                Code::NoSuchBackup,
                "the repository has no complete backup of this project and environment".into(),
            )),
            _ => Err(refusal(
                Code::BackupAmbiguous,
                "several installations of this project have made backups, and this one has made none".into(),
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Each backup is `PROJECT ENVIRONMENT NAMESPACE ACCOUNT`, and a day newer than the one before.
    fn catalog(backups: &[&str]) -> Catalog {
        let snapshots = backups.iter().zip(10..).flat_map(|(backup, day)| {
            let [project, environment, namespace, account] = backup.split(' ').collect::<Vec<_>>()[..] else { unreachable!() };
            let index = format!("layout=1 complete project={project} environment={environment} namespace={namespace} revision= saved=aaaaaa{day}");
            let (host, time) = (format!("{project}.{namespace}.{account}"), format!("2026-01-{day}T03:00:00Z"));
            [("aaaaaa", "layout=1 files=data folder=data top=0:0:755"), ("cccccc", &index)].map(|(id, tags)| {
                json!({"id": format!("{id}{day}ff"), "time": time, "hostname": host, "paths": ["/volumes/data"], "tags": Vec::from_iter(tags.split(' '))})
            })
        });
        Catalog::read(&format!("a warning of restic\nshop.shop.own\n{}", json!(Vec::from_iter(snapshots)))).unwrap()
    }

    #[test]
    fn only_a_backup_that_is_clearly_meant_is_chosen() {
        for (backups, right) in [
            (&["shop prod shop own", "shop prod shop own"][..], "cccccc11"),
            (&["shop prod shop own", "shop prod shop new", "shop prod copy new"], "cccccc10"),
            (&["shop prod shop lost", "shop prod copy other", "shop test shop own", "blog prod shop own"], "cccccc10"),
            (&["shop prod elsewhere lost"], "cccccc10"),
            (&["shop prod shop lost", "shop prod shop other"], "backup-ambiguous"),
            (&["shop test shop own", "blog prod shop own"], "no-such-backup"),
            (&[], "no-such-backup"),
        ] {
            let (catalog, wanted) =
                (catalog(backups), Wanted { snapshot: None, project: "shop", environment: "prod", namespace: "shop" });
            assert_eq!(
                catalog.choose(&wanted).map_or_else(|error| error.code.name(), |saved| &saved.snapshot),
                right,
                "{backups:?}"
            );
        }
    }

    #[test]
    fn a_named_backup_may_be_of_any_project_but_must_be_a_whole_one() {
        let catalog = catalog(&["blog test blog other"]);
        let choose =
            |id| catalog.choose(&Wanted { snapshot: Some(id), project: "shop", environment: "", namespace: "shop" });
        assert_eq!(choose("cccccc10").unwrap().project, "blog");
        assert_eq!(choose("aaaaaa10").err().unwrap().code, Code::NoSuchBackup);
    }
}
