//! `davit --help`, with the commands and flags in groups.

use clap::Command;
use clap::builder::StyledStr;

// The groups of flags. The everyday flags are in none, and so come first.
pub(super) const PROJECT: &str = "Project";
pub(super) const PREVIEWS: &str = "Previews";
pub(super) const IMAGES: &str = "Images";
pub(super) const DATA: &str = "Volumes";
pub(super) const OBJECTS: &str = "Kubernetes objects";
pub(super) const K8IFY: &str = "k8ify's rules";

const GROUPS: [(&str, &[&str]); 7] = [
    ("Run a project", &["up", "diff", "scale", "down", "history", "rollback"]),
    ("See what runs", &["ls", "ps", "logs", "events", "stats", "top", "images"]),
    ("Work with it", &["exec", "run", "cp", "restart", "stop", "kill", "start", "rm", "wait", "forward", "watch"]),
    ("Data and images", &["volumes", "backup", "lock", "outdated", "build"]),
    ("Write manifests, with no cluster", &["convert", "render", "explain", "config", "preview"]),
    ("The optional operator", &["install", "operator", "snapshots"]),
    ("For shells and editors", &["completions", "man", "schema"]),
];

pub(super) fn grouped(root: Command) -> Command {
    let (header, literal) = (*root.get_styles().get_header(), *root.get_styles().get_literal());
    let mut template = String::from("{about}\n\n{usage-heading} {usage}\n");
    for (title, names) in GROUPS {
        template += &format!("\n{header}{title}:{header:#}\n");
        for name in names {
            let about = root.find_subcommand(name).and_then(Command::get_about).map(ToString::to_string);
            template += &format!("  {literal}{name:13}{literal:#}{}\n", about.unwrap_or_default());
        }
    }
    root.help_template(StyledStr::from(format!("{template}\n{header}Options:{header:#}\n{{options}}{{after-help}}")))
}
