//! `install`, `operator` and `snapshots`.

use std::time::Duration;

use davit_blocks::Component;
use davit_document::{Diagnostic, Span, Text};
use davit_operator::{Access, Error, Installation, Listed, NAME, Place, Settings, Snapshots};
use davit_output::{Application, Destination, Origin};

use super::Run;
use crate::args::cluster::{self as args, Selection, SnapshotAction};
use crate::args::output::{Output, Secrets};
use crate::terminal;

/// More users than this are only counted.
const USERS_SHOWN: usize = 4;

impl From<args::Access> for Access {
    fn from(args::Access { kubeconfig, context }: args::Access) -> Self {
        Access { kubeconfig, context }
    }
}

impl Run<'_> {
    pub(super) fn install(&mut self, args: args::Install) -> Option<()> {
        let folder = args.output.or(args.format.needs_folder().then(|| NAME.into()));
        let mut output =
            Output { folder, format: args.format, secrets: Secrets::Include, check: false, accept_changes: false };
        output.settle("install", false);
        let place =
            args.webhook_url.map(|url| Place::Elsewhere { url }).or(args.image.map(|image| Place::Pods { image }))?;
        let installation = Installation {
            place,
            has_secrets: args.secrets,
            template_kinds: args.kinds.templates,
            has_cert_manager: args.cert_manager,
        };
        let operator = Component {
            key: "operator".into(),
            name: NAME.into(),
            container: "operator".into(),
            odd_variables: Vec::new(),
            origin: Span::NOWHERE,
            pod_origin: Span::NOWHERE,
        };
        let objects = installation.objects();
        let application = Application { name: NAME.into(), components: vec![operator] };
        self.write(&objects, &Destination { application, origin: Origin::Operator, ..self.destination(&output) })
    }

    pub(super) fn operator(&mut self, args: args::Operator) -> Option<()> {
        self.checked(davit_operator::run(Settings {
            access: args.access.into(),
            namespace: args.namespace,
            webhook_address: args.listen,
            probe_address: args.metrics_listen,
            has_secrets: args.secrets,
            template_kinds: args.kinds.templates,
            rotation: (!args.cert_manager).then(|| Duration::from_secs(args.rotate_after)),
        }))
    }

    pub(super) fn snapshots(&mut self, args: args::Snapshots) -> Option<()> {
        let is_everywhere = match &args.action {
            SnapshotAction::List(selection) | SnapshotAction::Prune { selection, .. } => selection.all_namespaces,
            SnapshotAction::Diff { .. } => false,
        };
        let namespace = is_everywhere.then(String::new).or(args.namespace);
        terminal::show_progress("asking the cluster for snapshots");
        let mut cluster = self.checked(Snapshots::connect(&args.access.into(), namespace))?;
        match args.action {
            SnapshotAction::List(selection) => {
                let listed = self.select(&mut cluster, &selection)?;
                self.summary =
                    listed.is_empty().then(|| format!("there are no snapshots{}", cluster.scope(&selection.sources)));
                self.print(&table(&listed, is_everywhere))
            }
            SnapshotAction::Diff { old, new } => {
                let (old, new) = (self.checked(cluster.get(&old))?, self.checked(cluster.get(&new))?);
                self.print(&davit_output::data_diff(&old, &new))
            }
            SnapshotAction::Prune { selection, keep, dry_run } => self.prune(&mut cluster, &selection, keep, dry_run),
        }
    }

    fn select(&mut self, cluster: &mut Snapshots, selection: &Selection) -> Option<Vec<Listed>> {
        let listed = cluster.list(&selection.sources, &selection.kinds.templates, |namespace| {
            terminal::show_progress(&format!("looking for the users of snapshots in {namespace}"));
        });
        let listed = self.checked(listed)?;
        if cluster.lacks_secrets {
            self.report.add(Diagnostic::warning(
                "secrets-forbidden",
                "you may not list Secrets, so their snapshots are left out",
            ));
        }
        Some(listed)
    }

    fn prune(&mut self, cluster: &mut Snapshots, selection: &Selection, keep: usize, dry_run: bool) -> Option<()> {
        let listed = self.select(cluster, selection)?;
        let (total, scope) = (listed.len(), cluster.scope(&selection.sources));
        let old = self.checked(cluster.collectable(listed, keep))?;
        let verb = if dry_run { "would be deleted" } else { "deleted" };
        self.verdict()?;
        for snapshot in &old {
            if !dry_run {
                self.checked(cluster.remove(snapshot))?;
            }
            let namespace =
                if selection.all_namespaces { format!(" in {}", snapshot.namespace) } else { String::new() };
            self.print(&format!("{}{namespace} {verb}\n", snapshot.reference))?;
        }
        self.summary = Some(format!(
            "{} of {total} snapshots{scope} {verb}; those in use, a map's current one and the newest {keep} of each name stay",
            old.len()
        ));
        Some(())
    }

    fn checked<T>(&mut self, outcome: Result<T, Error>) -> Option<T> {
        let diagnostic = |error: Error| match error {
            Error::NoSnapshot(_) => Diagnostic::error("undefined-object", error.to_string()),
            Error::Connect(_) => Diagnostic::error("cluster-failed", error.to_string())
                .help("name one with `--kubeconfig` or `--context`"),
            _ => Diagnostic::error("cluster-failed", error.to_string()),
        };
        outcome.map_err(|error| self.report.add(diagnostic(error))).ok()
    }
}

fn table(listed: &[Listed], shows_namespaces: bool) -> String {
    let users = |users: &[Text]| match users.len() {
        0 => "-".into(),
        1..=USERS_SHOWN => users.join(", "),
        count => format!("{} and {} more", users[..USERS_SHOWN].join(", "), count - USERS_SHOWN),
    };
    let row = |found: &Listed| {
        [found.namespace.to_string(), found.reference.to_string(), found.created.to_string(), users(&found.users)]
    };
    let heading = (!listed.is_empty()).then(|| ["NAMESPACE", "SNAPSHOT", "CREATED", "USED BY"].map(String::from));
    let rows: Vec<[String; 4]> = heading.into_iter().chain(listed.iter().map(row)).collect();
    let widths = [0, 1, 2, 3].map(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0));
    let line = |row: &[String; 4]| {
        let cells = row
            .iter()
            .zip(widths)
            .skip(usize::from(!shows_namespaces))
            .map(|(cell, width)| format!("{cell:width$}   "));
        format!("{}\n", cells.collect::<String>().trim_end())
    };
    rows.iter().map(line).collect()
}
