//! `stats`, `top`, `events` and `images`.

use davit_document::Text;
use davit_everyday::{Happening, ImageRow, ProcessRow, Running, StatsRow};
use davit_plan::health::fullness::DiskUse;
use indicatif::HumanBytes;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::{Value, json};

use super::everyday::succeed;
use super::{Outcome, Run};
use crate::args::deploy::ListFormat;
use crate::args::on_call::{Events, Images, Rows, Stats};
use crate::console::Terminal;
use crate::terminal;

const UNKNOWN: &str = "-";

impl Run {
    pub(super) fn stats(&mut self, args: &Stats) -> Outcome {
        let Rows { named, format, target } = &args.rows;
        let heading = ["NAME", "SERVICE", "CPU %", "MEM USAGE / LIMIT", "MEM %", "VOLUMES"];
        let show = |rows: &[StatsRow]| {
            let text = terminal::list(rows, *format, heading, stats_cells, stats_fields);
            terminal::print_more(&text, !args.no_stream && matches!(format, ListFormat::Table)) && !args.no_stream
        };
        let stats = |running: Running, _: &Terminal| running.stats(&named.services, show);
        self.quietly().on_deployed(target, &named.services, stats, succeed)
    }

    pub(super) fn top(&mut self, Rows { named, format, target }: &Rows) -> Outcome {
        let cells = |row: &ProcessRow| {
            let (seconds, memory) = (row.processor_time.as_secs(), HumanBytes(row.memory).to_string());
            let time = format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
            let [user, id, parent] = [row.user, row.id, row.parent].map(|number| number.to_string());
            [row.service.to_string(), row.number.to_string(), user, id, parent, time, memory, row.command.clone()]
        };
        let fields = |row: &ProcessRow| {
            json!({
                "Service": row.service, "Index": row.number, "UID": row.user, "PID": row.id, "PPID": row.parent,
                "CPUSeconds": row.processor_time.as_secs_f64(), "MemoryBytes": row.memory, "Command": row.command,
            })
        };
        let heading = ["SERVICE", "#", "UID", "PID", "PPID", "TIME", "MEMORY", "CMD"];
        let print =
            |run: &mut Run, rows: Vec<_>| run.print_masked(&terminal::list(&rows, *format, heading, cells, fields));
        self.quietly().on_deployed(target, &named.services, |running, _| running.top(&named.services), print)
    }

    pub(super) fn events(&mut self, args: &Events) -> Outcome {
        let Rows { named, format, target } = &args.rows;
        let is_json = args.json || matches!(format, ListFormat::Json);
        let since = args.since.or((args.no_stream || args.until.is_some()).then_some(Timestamp::MIN));
        let events = |running: Running, console: &Terminal| {
            let show = |event: &Happening| {
                let line = if is_json { event_fields(event).to_string() } else { event_line(event) };
                terminal::print_more(&console.run().masked(&(line + "\n")), false)
            };
            running.events(&named.services, (since, args.until.or(args.no_stream.then(Timestamp::now))), show)
        };
        self.quietly().on_deployed(target, &named.services, events, succeed)
    }

    pub(super) fn images(&mut self, Images { quiet, rows: Rows { named, format, target } }: &Images) -> Outcome {
        let cells = |row: &ImageRow| {
            [&row.name, &row.service, &row.repository, &row.tag, &short_digest(&row.digest)].map(Text::to_string)
        };
        let fields = |row: &ImageRow| json!({"ContainerName": row.name, "Service": row.service, "Repository": row.repository, "Tag": row.tag, "ID": row.digest});
        let print = |run: &mut Run, rows: Vec<ImageRow>| {
            let digests = rows.iter().filter(|row| !row.digest.is_empty()).map(|row| format!("{}\n", row.digest));
            run.print_masked(&match quiet {
                true => std::collections::BTreeSet::from_iter(digests).into_iter().collect(),
                false => {
                    terminal::list(&rows, *format, ["NAME", "SERVICE", "REPOSITORY", "TAG", "DIGEST"], cells, fields)
                }
            })
        };
        self.quietly().on_deployed(target, &named.services, |running, _| running.images(&named.services), print)
    }
}

/// As Docker shortens the id of an image.
pub(super) fn short_digest(digest: &str) -> Text {
    digest.trim_start_matches("sha256:").chars().take(12).collect()
}

fn stats_cells(row: &StatsRow) -> [String; 6] {
    let percent = |share: Option<f64>| share.map_or(UNKNOWN.into(), |share| format!("{:.1}%", share * 100.0));
    let (memory, limit) = (row.usage.map(|usage| usage.memory), row.memory_limit);
    let bytes = |bytes: Option<u64>, otherwise: &str| bytes.map_or(otherwise.into(), |own| HumanBytes(own).to_string());
    let volume = |(name, disk): &(Text, Option<DiskUse>)| match disk {
        Some(DiskUse { size, used, percent }) => {
            format!("{name} {} / {} ({percent}%)", HumanBytes(*used), HumanBytes(*size))
        }
        None => format!("{name} {UNKNOWN}"),
    };
    [
        row.name.to_string(),
        row.service.to_string(),
        percent(row.usage.map(|usage| usage.cores)),
        format!("{} / {}", bytes(memory, UNKNOWN), bytes(limit, "no limit")),
        percent(memory.zip(limit).map(|(memory, limit)| memory as f64 / limit as f64)),
        Vec::from_iter(row.volumes.iter().map(volume)).join(", "),
    ]
}

/// With Docker's keys, whose values are text, and the same as numbers.
fn stats_fields(row: &StatsRow) -> Value {
    let [name, service, cpu, memory, memory_share, _] = stats_cells(row);
    let volume = |(name, disk): &(Text, Option<DiskUse>)| json!({"Name": name, "UsedBytes": disk.map(|disk| disk.used), "SizeBytes": disk.map(|disk| disk.size), "Percent": disk.map(|disk| disk.percent)});
    json!({
        "Name": name, "Service": service, "CPUPerc": cpu, "MemUsage": memory, "MemPerc": memory_share,
        "CPUCores": row.usage.map(|usage| usage.cores), "MemoryBytes": row.usage.map(|usage| usage.memory),
        "MemoryLimitBytes": row.memory_limit, "Volumes": Vec::from_iter(row.volumes.iter().map(volume)),
    })
}

fn event_line(Happening { time, service, name, action, exit_code, detail, .. }: &Happening) -> String {
    let parts = exit_code.map(|code| format!("exit code {code}")).into_iter().chain([detail.clone()]);
    let said = Vec::from_iter(parts.filter(|part| !part.is_empty())).join(", ");
    let (time, colon) = (time.to_zoned(TimeZone::system()), if said.is_empty() { "" } else { ": " });
    format!("{} {service} {action} ({name}){colon}{said}", time.strftime("%F %T"))
}

/// With Compose's keys.
fn event_fields(Happening { time, service, name, action, exit_code, detail, .. }: &Happening) -> Value {
    let mut attributes = json!({"name": name, "message": detail});
    exit_code.iter().for_each(|code| attributes["exitCode"] = code.to_string().into());
    json!({"time": time.to_string(), "type": "container", "service": service, "id": name, "action": action, "attributes": attributes})
}
