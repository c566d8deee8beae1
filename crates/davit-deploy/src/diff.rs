//! `diff`: what `up` would do, as text. It writes nothing, and shows no value of a Secret.

use std::collections::{HashMap, HashSet};

use davit_changes::{Cascade, Remedy, Step, is_within};
use davit_document::{Code, Diagnostic, Node, Severity, is_secret_variable, is_telltale};
use davit_object::kinds::{CONFIG_MAP, CRON_JOB, JOB, SECRET};
use davit_object::marks::{APPLIED_HASH, HASH_OF, HOLDS_SECRET};
use davit_object::{Object, Release, Role, leaves};
use davit_output::data_diff;
use davit_pods::config_refs;
use davit_pods::marks::USES_MAPS;

use crate::application::Scope;
use crate::apply::with_scaled_replicas;
use crate::live::Live;
use crate::managed_fields::stray_values;
use crate::plan::{Action, Entry, Plan, Request, deleted_by};
use crate::revision::Draft;
use crate::secrets::Secrets;
use crate::stop::refuse;
use crate::volumes::Folders;
use crate::{Stop, UpOptions, claims, consent, namespace, transfer, up};

const VALUE_LENGTH: usize = 120;

/// A field whose value is not the same before and after.
struct Change {
    path: String,
    before: Option<Node>,
    after: Option<Node>,
}

struct Diff<'a> {
    plan: &'a Plan<'a>,
    live: &'a Live,
    secrets: Secrets,
    /// The snapshots that the workloads read now.
    read_now: HashSet<String>,
}

pub(crate) async fn diff(scope: &Scope<'_>, release: Release, options: &UpOptions) -> Result<String, Stop> {
    let (mut release, catalog) = up::prepare(scope, release, options).await?;
    let (live, mut text) = match namespace::exists(scope).await? {
        true => (Live::read(scope, &release.objects, catalog).await?, String::new()),
        false => {
            namespace::check_elsewhere(scope, &release).await?;
            (Live::empty(catalog), format!("+ namespace/{}\n", scope.namespace()))
        }
    };
    refuse(live.environment_mismatch(&scope.identity))?;
    let folders = Folders::read(&mut release, &live, options).await;
    let outlines = claims::outlines(&scope.identity, &live, &release.objects);
    let request = Request { release: &release, services: &options.services, rollback_to: None };
    let plan = Plan::new(&scope.identity, request, &live, &outlines)?;
    let questions = consent::questions(&plan)
        .into_iter()
        .map(|(code, message, _)| Diagnostic::warning(code, message).help("`up` asks first, unless it gets `--yes`"));
    for mut message in
        plan.obstacles(&scope.identity, &live).into_iter().chain(plan.unsafe_change(false)).chain(questions)
    {
        message.severity = Severity::Warning;
        scope.console.message(message);
    }
    consent::advise(scope, &plan);

    let read_now = plan
        .sides
        .current
        .iter()
        .flat_map(|object| config_refs(object.pod_template()))
        .map(|(config, _)| config.to_string());
    let secrets =
        Secrets::of(release.objects.iter().chain(plan.sides.current.iter().chain(&plan.sides.earlier).copied()));
    let diff = Diff { plan: &plan, live: &live, secrets, read_now: read_now.collect() };
    text += &(diff.preparation() + &folders.describe(&live, &plan));
    let mut entries = Vec::from_iter(plan.entries.values());
    entries.sort_by_cached_key(|entry| (entry.object.base_name().to_owned(), entry.object.id()));
    text += &crate::all(entries.into_iter().map(|entry| diff.entry(scope, entry))).await?.concat();
    for id in plan.pruning(&live, &Draft::of(&plan, &live), [].iter()).iter().filter_map(deleted_by) {
        text += &format!("- {id}: pruned\n");
    }
    Ok(text)
}

impl Diff<'_> {
    fn preparation(&self) -> String {
        let findings = self
            .plan
            .changes
            .findings
            .iter()
            .filter(|finding| finding.remedy > Remedy::Recreate && self.plan.is_unsafe());
        let wanted: HashSet<_> = self.plan.entries.values().map(|entry| entry.object.id()).collect();
        let line = |step: &Step| match step {
            Step::Transfer(transfer) => Some(format!("! brings {}\n", transfer::describe(transfer))),
            Step::Grow { claim, size } => Some(format!("~ {claim}: grows to {size}\n")),
            Step::Delete { object, .. } if !wanted.contains(object) && self.live.objects.contains_key(object) => {
                Some(format!("- {object}: replaced\n"))
            }
            _ => None,
        };
        findings
            .map(|finding| format!("! unsafe: {}\n", finding.change))
            .chain(self.plan.removals().filter_map(line))
            .collect()
    }

    async fn entry(&self, scope: &Scope<'_>, entry: &Entry<'_>) -> Result<String, Stop> {
        let (object, id) = (&entry.object, entry.object.id());
        if let Some(before) = self.earlier_snapshot(entry) {
            return Ok(format!(
                "~ {id}: takes the place of {}\n{}",
                before.name(),
                indented(&self.secrets.mask(&data_diff(before, object)))
            ));
        }
        let live = match (entry.action, entry.live) {
            (Action::Keep | Action::Share | Action::Skip, _) => return Ok(String::new()),
            (Action::Recreate, _) if object.is(JOB) => return Ok(format!("+ {id}: runs again\n")),
            (_, None) if object.is(JOB) => return Ok(format!("+ {id}: runs\n")),
            (_, None) => return Ok(format!("+ {id}\n")),
            (_, Some(live)) => live,
        };
        let changes = self.changes(scope, entry, live).await?;
        let stops =
            |step: &Step| matches!(step, Step::Delete { object, cascade: Cascade::Foreground } if *object == id);
        let rolls =
            changes.iter().any(|change| change.path.starts_with("spec.template.") || change.path.ends_with(USES_MAPS));
        let restarts = object.role == Role::Workload
            && !object.is(JOB)
            && !object.is(CRON_JOB)
            && (rolls || self.plan.removals().any(stops));
        let effects = [
            (self.plan.takeover.objects.contains_key(&id), "taken over"),
            (entry.action == Action::Recreate, "deleted and created again"),
            (restarts, "its pods restart"),
        ];
        let effects = Vec::from_iter(effects.into_iter().filter(|(holds, _)| *holds).map(|(_, text)| text)).join("; ");
        let data = if object.is(SECRET) || object.is(CONFIG_MAP) { data_diff(live, object) } else { String::new() };
        let lines: String = changes.iter().map(|change| self.line(change, [live, object])).collect();
        Ok(format!(
            "~ {id}{}{effects}\n{}",
            if effects.is_empty() { "" } else { ": " },
            indented(&(lines + &self.secrets.mask(&data)))
        ))
    }

    /// The snapshot of the same ConfigMap or Secret that the workloads read now.
    fn earlier_snapshot(&self, entry: &Entry) -> Option<&Object> {
        let wanted = Some(&entry.object).filter(|wanted| !self.read_now.contains(&wanted.id().to_string()))?;
        let source = wanted.label(HASH_OF)?;
        let is_it = |found: &&Object| {
            found.kind() == wanted.kind()
                && found.label(HASH_OF) == Some(source)
                && self.read_now.contains(&found.id().to_string())
        };
        self.plan.sides.earlier.iter().copied().find(is_it)
    }

    /// The API server says best what an apply would do, but it cannot for an object that has to be made again.
    async fn changes(&self, scope: &Scope<'_>, entry: &Entry<'_>, live: &Object) -> Result<Vec<Change>, Stop> {
        let (wanted, collection) =
            (with_scaled_replicas(entry, live), self.live.catalog.collection(&scope.api, live).dry_run());
        let after = match entry.action {
            Action::Update => match collection.apply(&wanted).await {
                Err(error) if !error.has_status(401) && !self.plan.is_unsafe() => {
                    let message = format!(
                        "{} is compared without the API server, which says: {}",
                        live.id(),
                        self.secrets.mask(&error.to_string())
                    );
                    scope.console.message(Diagnostic::warning(Code::NotValidated, message).at(wanted.body.span, ""));
                    None
                }
                outcome => outcome.ok(),
            },
            _ => None,
        };
        let (before, asked, strays) = (fields(&live.body), fields(&wanted.body), stray_values(live));
        let old: HashMap<&str, &Node> = before.iter().map(|(path, value)| (path.as_str(), *value)).collect();
        let answered = after.as_ref().map(|after| fields(&after.body));
        let new = answered.as_ref().unwrap_or(&asked);
        let change = |path: &str, after: Option<&Node>| Change {
            path: path.into(),
            before: old.get(path).copied().cloned(),
            after: after.cloned(),
        };
        let differs = |(path, value): &&(String, &Node)| {
            old.get(path.as_str()).map_or(!value.is_blank(), |old| !is_within(value, old))
        };
        let mut changes = Vec::from_iter(new.iter().filter(differs).map(|(path, value)| change(path, Some(value))));
        let paths =
            |fields: &[(String, &Node)]| HashSet::<String>::from_iter(fields.iter().map(|(path, _)| path.clone()));
        let (asked, answered) = (paths(&asked), answered.as_deref().map(paths));
        let set_by_kubectl: HashSet<String> = strays.iter().flat_map(|stray| paths(&fields(stray))).collect();
        let goes = |path: &String| {
            answered.as_ref().is_some_and(|paths| !paths.contains(path))
                || (set_by_kubectl.contains(path) && !asked.contains(path))
        };
        changes.extend(
            before.iter().filter(|(path, value)| goes(path) && !value.is_blank()).map(|(path, _)| change(path, None)),
        );
        Ok(changes)
    }

    fn line(&self, Change { path, before, after }: &Change, sides: [&Object; 2]) -> String {
        let show = |value: &Node| match sides.iter().any(|side| side.annotation(HOLDS_SECRET).is_some())
            || may_be_secret(path, value, sides)
        {
            true => "****".into(),
            false => self.secrets.mask(&value.to_json()).chars().take(VALUE_LENGTH).collect::<String>(),
        };
        match (before.as_ref().map(show), after.as_ref().map(show)) {
            (Some(before), Some(after)) => format!("{path}: {before} -> {after}\n"),
            (None, Some(after)) => format!("{path}: added {after}\n"),
            _ => format!("{path}: removed\n"),
        }
    }
}

/// The fields that a user cares about. Data is compared apart, key by key.
fn fields(body: &Node) -> Vec<(String, &Node)> {
    let is_data = matches!(body.get("kind").text(), "Secret" | "ConfigMap");
    let is_shown = |path: &str| match path.split(['.', '[']).next() {
        Some("metadata") => {
            let is_noise = path.ends_with(APPLIED_HASH)
                || path.ends_with(HOLDS_SECRET)
                || path.ends_with("last-applied-configuration");
            (path.starts_with("metadata.labels.") || path.starts_with("metadata.annotations.")) && !is_noise
        }
        Some("data" | "binaryData" | "stringData") => !is_data,
        first => !matches!(first, Some("status" | "apiVersion" | "kind")),
    };
    leaves(body).into_iter().filter(|(path, _)| is_shown(path)).collect()
}

/// In a command that speaks of a password, any word may be it.
fn may_be_secret(path: &str, value: &Node, sides: [&Object; 2]) -> bool {
    let (list, _) = path.rsplit_once('[').unwrap_or_default();
    let tells =
        |word: &Node| is_telltale(word.text()) || is_secret_variable("", word.text()) || word.text().starts_with("-p");
    if list.ends_with(".args") || list.ends_with(".command") {
        let words = sides.into_iter().flat_map(|side| leaves(&side.body));
        return words.filter(|(other, _)| other.starts_with(list)).any(|(_, word)| tells(word));
    }
    let name = match path.strip_suffix("].value") {
        Some(variable) => variable.rsplit('[').next(),
        None => path.rsplit('.').next().filter(|name| !matches!(*name, "secretName" | "key")),
    };
    value.as_str().is_some_and(|text| is_secret_variable(name.unwrap_or_default(), text))
}

fn indented(text: &str) -> String {
    text.lines().map(|line| format!("    {line}\n")).collect()
}
