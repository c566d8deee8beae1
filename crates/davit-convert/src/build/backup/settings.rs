//! Reads `x-davit.backup`.

use davit_document::{Code, Diagnostic, Map, Node, Report, Text, text};
use davit_object::backup::{FILE_KEY, Keep, OPTIONS_KEY, VARIABLE_KEY};
use davit_object::names::{is_data_key, is_dns_name, is_image};
use davit_object::{quantity, schedule};

use crate::options::{Section, parse_size};
use crate::value_from::value_from;

const RESTIC_IMAGE: &str = "restic/restic:0.18.1";
pub(crate) const KEYS: &[&str] = &[
    "environment",
    "files",
    "image",
    "keep",
    "memoryLimit",
    "options",
    "repository",
    "schedule",
    "serviceAccountName",
    "timeZone",
];
const PERIODS: [&str; 5] = ["hourly", "daily", "weekly", "monthly", "yearly"];
const USUAL_PERIODS: [(&str, i64); 3] = [("daily", 7), ("weekly", 4), ("monthly", 6)];
/// Any other repository would be a folder of the pod, and end with it.
const SCHEMES: [&str; 8] = ["s3:", "b2:", "azure:", "gs:", "swift:", "rest:", "sftp:", "rclone:"];

pub(super) struct Settings {
    pub(super) schedule: Text,
    pub(super) time_zone: Text,
    pub(super) keep: Keep,
    pub(super) image: Text,
    pub(super) memory_limit: Text,
    pub(super) service_account: Option<Text>,
    /// The content of the Secret.
    pub(super) values: Map,
    pub(super) sourced: Vec<Node>,
}

impl Settings {
    /// With `has_external_secrets`, the cluster has the password.
    pub(super) fn read(node: &Node, has_external_secrets: bool, report: &mut Report) -> Self {
        report.sources.note_secrets_in(node);
        let text =
            |is_valid: fn(&str) -> bool| move |node: &Node| node.as_str().filter(|text| is_valid(text)).map(Text::from);
        let mut section = Section::open(node, "backup", KEYS, Diagnostic::error, report);
        let is_remote =
            |text: &str| SCHEMES.iter().any(|scheme| text.strip_prefix(scheme).is_some_and(|rest| !rest.is_empty()));
        let repository = section.read(
            "repository",
            "the address of a restic repository outside the pod, such as `s3:https://HOST/BUCKET`",
            text(is_remote),
        );
        // Kubernetes counts `@every` from the creation of each CronJob, so the parts would not meet.
        let is_schedule = |text: &str| schedule::longest_gap(text).is_some();
        let zone = |node: &Node| schedule::time_zone(node.text()).map(Text::from);
        let size = |node: &Node| parse_size(node.text()).filter(|bytes| *bytes >= 64 << 20).map(quantity::from_bytes);
        let mut settings = Settings {
            schedule: section
                .read("schedule", "a cron schedule such as `0 3 * * *`", text(is_schedule))
                .unwrap_or("0 3 * * *".into()),
            time_zone: section
                .read("timeZone", "a time zone such as `Europe/Zurich`", zone)
                .unwrap_or("Etc/UTC".into()),
            image: section.read("image", "an image", text(is_image)).unwrap_or(RESTIC_IMAGE.into()),
            memory_limit: section.read("memoryLimit", "a size of at least `64Mi`", size).unwrap_or("1Gi".into()),
            service_account: section.read("serviceAccountName", "the name of a service account", text(is_dns_name)),
            keep: keep(node.get("keep"), report),
            values: Map::of(text!("{VARIABLE_KEY}RESTIC_REPOSITORY"), repository),
            sourced: Vec::new(),
        };
        if node.as_map().is_some() && node.get("repository").is_null() {
            let error = Diagnostic::error(Code::MissingKey, "`backup` needs a `repository`").at(node.key_span, "");
            report.add(error.help("add one such as `repository: s3:https://s3.example.com/shop`"));
        }
        settings.read_values(node, report);
        let password = node.dig(&["environment", "RESTIC_PASSWORD"]);
        let has_other = ["RESTIC_PASSWORD_FILE", "RESTIC_PASSWORD_COMMAND"]
            .iter()
            .any(|name| !node.dig(&["environment", name]).is_blank());
        if node.as_map().is_some() && password.is_blank() && !has_other && !has_external_secrets {
            let error = Diagnostic::error(Code::MissingKey, "the backups have no password")
                .at(password.key_span.or(node.key_span), "");
            report.add(error.help("set `RESTIC_PASSWORD` under `environment`, and keep a copy of it outside the cluster; without it, no backup can be read"));
        }
        report.sources.secrets.mark("RESTIC_PASSWORD", password.text());
        settings
    }

    fn read_values(&mut self, node: &Node, report: &mut Report) {
        for (name, value) in texts(node, "environment", report) {
            match value_from(value.text(), value.span) {
                _ if name == "RESTIC_REPOSITORY" || name.starts_with("DAVIT_") => {
                    report.add(
                        Diagnostic::error(Code::VariableReserved, format!("davit sets `{name}` itself"))
                            .at(value.key_span, ""),
                    );
                }
                Some(Ok(source)) => self.sourced.push(Map::of("name", name).with("valueFrom", source).into()),
                Some(Err(diagnostic)) => report.add(diagnostic),
                None => self.values.set(text!("{VARIABLE_KEY}{name}"), value.clone()),
            }
        }
        for (name, content) in texts(node, "files", report) {
            report.sources.secrets.mark(name, content.text());
            self.values.set(text!("{FILE_KEY}{name}"), content.clone());
        }
        let options = texts(node, "options", report)
            .into_iter()
            .map(|(name, value)| format!("--option={name}={}", value.text().trim()));
        self.values.set(OPTIONS_KEY, Vec::from_iter(options).join("\n"));
    }
}

/// The entries of a map whose values are text. YAML would change a password such as `0123` if it took it for a number.
fn texts<'n>(node: &'n Node, key: &str, report: &mut Report) -> Vec<(&'n str, &'n Node)> {
    let map = node.get(key);
    if !map.is_null() && map.as_map().is_none() {
        let error =
            Diagnostic::error(Code::WrongType, format!("`{key}` must be a map, but this is {}", map.describe()));
        report.add(error.at(map.span, "").help("write each entry as `NAME: VALUE`"));
    }
    let is_valid = |(name, value): &(&str, &Node)| {
        if !is_data_key(name) || name.starts_with('.') {
            let error = Diagnostic::error(
                Code::BadValue,
                "this name may have only letters, digits, `-`, `_` and `.`, and no `.` at its start",
            );
            report.add(error.at(value.key_span, ""));
        } else if value.as_str().is_none() {
            let error =
                Diagnostic::error(Code::WrongType, format!("`{name}` must be text, but this is {}", value.describe()));
            report.add(error.at(value.key_span, "").help("put the value in quotes"));
        }
        value.as_str().is_some()
    };
    map.entries().filter(is_valid).collect()
}

fn keep(node: &Node, report: &mut Report) -> Keep {
    let keys = [&PERIODS[..], &["last"]].concat();
    let mut section = Section::open(node, "keep", &keys, Diagnostic::error, report);
    let number = |node: &Node| node.as_int().or(node.text().parse().ok()).filter(|count| (0..100_000).contains(count));
    let mut count = |key| section.read(key, "a whole number from 0 to 99999", number);
    let keep = Keep {
        last: count("last"),
        periods: PERIODS.into_iter().filter_map(|period| Some((period, count(period)?))).collect(),
    };
    if node.is_blank() { Keep { last: None, periods: USUAL_PERIODS.into() } } else { keep }
}
