//! `install`, `operator` and `snapshots`.

use std::process::ExitCode;
use std::time::Duration;

use davit_cluster::Access;
use davit_document::{Code, Diagnostic, Span, Text};
use davit_object::kinds::DEPLOYMENT;
use davit_object::{ObjectId, release};
use davit_operator::{Addresses, Error, Installation, Listed, NAME, NAMESPACE, Place, Settings, Snapshots};
use davit_output::{Application, Destination, Origin};

use super::{Failed, Outcome, Run};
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

impl Run {
    pub(super) fn install(&mut self, args: args::Install) -> Outcome {
        let folder = args.output.or(args.format.needs_folder().then(|| NAME.into()));
        let mut output =
            Output { folder, format: args.format, secrets: Secrets::Include, check: false, accept_changes: false };
        output.settle("install", false);
        let place = args
            .webhook_url
            .map(|url| Place::Elsewhere { url })
            .or(args.image.map(|image| Place::Pods { image }))
            .ok_or(Failed)?;
        let installation = Installation {
            place,
            has_secrets: args.secrets,
            template_kinds: args.kinds.templates,
            has_cert_manager: args.cert_manager,
            is_for_openshift: args.openshift,
            needs_opt_in: args.opt_in,
            replicas: args.replicas,
            webhook_port: args.webhook_port,
            kept: args.keep,
            requests: args.requests,
            limits: args.limits,
        };
        let operator = release::Service {
            name: "operator".into(),
            host_name: NAME.into(),
            workload: ObjectId::new(DEPLOYMENT, Some(NAMESPACE), NAME),
            container: "operator".into(),
            is_parent: true,
            ports: Vec::new(),
            dependencies: Vec::new(),
            connects_to: Vec::new(),
            unhealthy_after: None,
            watch: Vec::new(),
            odd_variables: Vec::new(),
            source_code: Vec::new(),
            network_of: None,
            span: Span::NOWHERE,
        };
        let objects = installation.objects();
        let application = Application { name: NAME.into(), services: vec![operator] };
        self.write(&objects, &Destination { application, origin: Origin::Operator, ..self.destination(&output) })
    }

    pub(super) fn operator(&mut self, args: args::Operator) -> Outcome {
        let settings = Settings {
            access: args.access.into(),
            namespace: args.namespace,
            needs_opt_in: args.opt_in,
            kept: args.keep.into(),
            has_secrets: args.secrets,
            template_kinds: args.kinds.templates,
            rotation: (!args.cert_manager).then(|| Duration::from_secs(args.rotate_after)),
        };
        self.checked(davit_operator::run(settings, Addresses { webhooks: args.listen, probes: args.metrics_listen }))?;
        Ok(ExitCode::SUCCESS)
    }

    pub(super) fn snapshots(&mut self, args: args::Snapshots) -> Outcome {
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
                if listed.is_empty() {
                    self.say(&format!("there are no snapshots{}", cluster.scope(&selection.sources)));
                }
                self.print([table(&listed, is_everywhere).as_str()])
            }
            SnapshotAction::Diff { old, new } => {
                let (old, new) = (self.checked(cluster.get(&old))?, self.checked(cluster.get(&new))?);
                self.print([davit_output::data_diff(&old, &new).as_str()])
            }
            SnapshotAction::Prune { selection, keep, dry_run } => self.prune(&mut cluster, &selection, keep, dry_run),
        }
    }

    fn select(&mut self, cluster: &mut Snapshots, selection: &Selection) -> Outcome<Vec<Listed>> {
        let listed = cluster.list(&selection.sources, &selection.kinds.templates, |namespace| {
            terminal::show_progress(&format!("looking for the users of snapshots in {namespace}"));
        });
        let listed = self.checked(listed)?;
        if cluster.lacks_secrets {
            self.report.add(Diagnostic::warning(
                Code::SecretsForbidden,
                "you may not list Secrets, so their snapshots are left out",
            ));
        }
        Ok(listed)
    }

    fn prune(&mut self, cluster: &mut Snapshots, selection: &Selection, keep: usize, dry_run: bool) -> Outcome {
        let listed = self.select(cluster, selection)?;
        let (total, scope) = (listed.len(), cluster.scope(&selection.sources));
        let old = self.checked(cluster.collectable(listed, keep))?;
        let verb = if dry_run { "would be deleted" } else { "deleted" };
        self.stop_on_errors()?;
        self.print_messages();
        for snapshot in &old {
            if !dry_run {
                self.checked(cluster.remove(snapshot))?;
            }
            let namespace =
                if selection.all_namespaces { format!(" in {}", snapshot.namespace) } else { String::new() };
            self.print([format!("{}{namespace} {verb}\n", snapshot.config).as_str()])?;
        }
        self.say(&format!(
            "{} of {total} snapshots{scope} {verb}; those in use, a map's current one and the newest {keep} of each name stay",
            old.len()
        ));
        Ok(ExitCode::SUCCESS)
    }

    fn checked<T>(&mut self, outcome: Result<T, Error>) -> Outcome<T> {
        let diagnostic = |error: Error| match error {
            Error::NoSnapshot(_) => Diagnostic::error(Code::UndefinedObject, error.to_string()),
            Error::Cluster(davit_cluster::Error::Connect(_)) => {
                Diagnostic::error(Code::ClusterFailed, error.to_string())
                    .help("name one with `--kubeconfig` or `--context`")
            }
            _ => Diagnostic::error(Code::ClusterFailed, error.to_string()),
        };
        outcome.map_err(|error| self.fail(diagnostic(error)))
    }
}

fn table(listed: &[Listed], shows_namespaces: bool) -> String {
    let users = |users: &[Text]| match users.len() {
        0 => "-".into(),
        1..=USERS_SHOWN => users.join(", "),
        count => format!("{} and {} more", users[..USERS_SHOWN].join(", "), count - USERS_SHOWN),
    };
    let row = |found: &Listed| {
        [found.namespace.to_string(), found.config.to_string(), found.created.to_string(), users(&found.users)]
    };
    let heading = (!listed.is_empty()).then(|| ["NAMESPACE", "SNAPSHOT", "CREATED", "USED BY"].map(String::from));
    let rows: Vec<[String; 4]> = heading.into_iter().chain(listed.iter().map(row)).collect();
    let rows = rows.iter().map(|row| &row[usize::from(!shows_namespaces)..]);
    terminal::table(&Vec::from_iter(rows))
}
