//! `ls`.

use davit_deploy::{Application, Stop};
use davit_document::{Code, Diagnostic, quoted_list};
use davit_plan::state::{Installation, Installations};
use jiff::Timestamp;
use serde_json::json;

use super::address::Address;
use super::{Outcome, Run};
use crate::args::on_call::Ls;
use crate::console::Terminal;
use crate::terminal;

impl Run {
    pub(super) fn ls(&mut self, args: &Ls) -> Outcome {
        // The project of this folder only says where else to look.
        let address = self.quietly().address_alone(&args.target).or_else(|_| {
            self.report.diagnostics.clear();
            self.address(&args.target, "default", None, false)
        })?;
        let list = |application: &Application, console: &Terminal| address.installations(application, console);
        self.in_cluster(address.clone(), list, |run, mut rows| {
            let project = args.target.conversion.selection.load.project_name.as_ref();
            rows.retain(|row| {
                let is_named = args.filter.is_empty() || args.filter.iter().any(|text| row.project.contains(text));
                is_named && project.is_none_or(|name| row.project == name) && (args.all || row.is_running())
            });
            if args.quiet {
                rows.dedup_by(|one, other| one.project == other.project);
                return run.print(rows.iter().flat_map(|row| [row.project.as_str(), "\n"]));
            }
            let heading = ["NAME", "ENVIRONMENT", "REF", "NAMESPACE", "STATUS", "EXPIRES"];
            let fields = |row: &Installation| {
                json!({
                    "Name": row.project, "Environment": row.environment, "Ref": row.slug, "Namespace": row.namespace,
                    "Status": status(row), "Expires": row.mark.expires.map(|time| time.to_string()), "DataFrom": row.mark.data_from,
                })
            };
            run.print([terminal::list(&rows, args.format, heading, cells, fields).as_str()])
        })
    }
}

impl Address {
    /// Those in the namespace that the command line names, or else all that the user may see.
    pub(super) fn installations(
        &self,
        application: &Application,
        console: &Terminal,
    ) -> Result<Vec<Installation>, Stop> {
        if self.destination.namespace.is_some() {
            return application.installations_here();
        }
        let likely = || Vec::from_iter(console.run().homes(self).iter().flat_map(Address::likely_namespaces));
        let Installations { list, namespaces } = application.installations(likely)?;
        if let Some(namespaces) = namespaces {
            let seen = if namespaces.is_empty() { "none".into() } else { quoted_list(namespaces) };
            let note = Diagnostic::note(
                Code::NamespacesHidden,
                format!("you may not look into all namespaces; davit has looked into {seen}"),
            );
            application.scope().console.message(note.help("name another one with `-n`"));
        }
        Ok(list)
    }
}

/// As in Compose: `exited(1), running(3)`.
fn status(row: &Installation) -> String {
    let states = Vec::from_iter(row.states.iter().map(|(state, count)| format!("{state}({count})")));
    if states.is_empty() { "down".into() } else { states.join(", ") }
}

fn cells(row: &Installation) -> [String; 6] {
    let expires = match row.mark.expires {
        _ if row.is_expired(Timestamp::now()) => "expired".into(),
        end => end.map(|end| format!("in {}", terminal::distance(end))).unwrap_or_default(),
    };
    let slug = row.slug.as_deref().unwrap_or_default().into();
    [row.project.to_string(), row.environment.to_string(), slug, row.namespace.to_string(), status(row), expires]
}
