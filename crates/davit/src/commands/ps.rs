//! `ps`.

use davit_everyday::{ContainerRow, Exit};
use davit_object::release::Port;
use serde_json::{Value, json};

use super::{Outcome, Run};
use crate::args::everyday::Ps;
use crate::args::template::PsFormat;
use crate::terminal;

const HEADING: [&str; 10] =
    ["NAME", "SERVICE", "STATE", "HEALTH", "RESTARTS", "AGE", "PORTS", "URLS", "LAST EXIT", "NOT READY"];
/// From this column on, one that is empty is left out.
const OPTIONAL: usize = 7;

impl Run {
    pub(super) fn ps(&mut self, args: &Ps) -> Outcome {
        let named = &args.named.services;
        self.quietly().on_deployed(
            &args.target,
            named,
            |running, _| running.ps(named),
            |run, rows| run.list(rows, args),
        )
    }

    fn list(&mut self, rows: Vec<ContainerRow>, args: &Ps) -> Outcome {
        let states = Vec::from_iter(args.status.iter().chain(&args.filter));
        let is_shown = |row: &ContainerRow| match states.is_empty() {
            true => args.all || !row.is_hidden,
            false => states.iter().any(|state| *state == row.state),
        };
        let (rows, hidden): (Vec<_>, Vec<_>) = rows.into_iter().partition(is_shown);
        let lines = |mut names: Vec<&str>| {
            names.dedup();
            names.iter().map(|name| format!("{name}\n")).collect()
        };
        let text: String = match &args.format {
            _ if args.quiet => lines(rows.iter().map(|row| row.name.as_str()).collect()),
            _ if args.only_services => lines(rows.iter().map(|row| row.service.as_str()).collect()),
            PsFormat::Json => rows.iter().map(|row| format!("{}\n", to_json(row))).collect(),
            PsFormat::Table => table(&rows),
            PsFormat::Template(template) => template.fill(rows.iter().map(to_json)),
        };
        let printed = self.print_masked(&text)?;
        let has_failed = |row: &&ContainerRow| row.exit_code.is_some_and(|code| code != 0) && !row.is_one_off;
        for row in hidden.iter().filter(has_failed).filter(|_| states.is_empty()) {
            self.say(&format!("{0} has failed: see `davit ps -a` and `davit logs {0}`", row.service));
        }
        if rows.is_empty()
            && states.is_empty()
            && !hidden.is_empty()
            && matches!(args.format, PsFormat::Table)
            && !args.quiet
            && !args.only_services
        {
            self.say("No container runs; `-a` shows those that are stopped or have ended");
        }
        Ok(printed)
    }
}

fn table(rows: &[ContainerRow]) -> String {
    let cells = |row: &ContainerRow| {
        let state = row.exit_code.map_or(row.state.into(), |code| format!("{} ({code})", row.state));
        let reason = row.reason.clone().unwrap_or_default();
        vec![
            row.name.to_string(),
            row.service.to_string(),
            state,
            row.health.into(),
            row.restarts.to_string(),
            row.created.map(terminal::distance).unwrap_or_default(),
            ports(row),
            Vec::from_iter(
                row.urls.iter().map(|(url, flaw)| flaw.map_or(url.to_string(), |flaw| format!("{url} ({flaw})"))),
            )
            .join(", "),
            row.last_exit.as_ref().map(describe).unwrap_or_default(),
            reason,
        ]
    };
    let mut lines = Vec::from_iter([HEADING.map(String::from).into()].into_iter().chain(rows.iter().map(cells)));
    for column in (OPTIONAL..HEADING.len()).rev() {
        if lines[1..].iter().all(|line: &Vec<String>| line[column].is_empty()) {
            lines.iter_mut().for_each(|line| drop(line.remove(column)));
        }
    }
    terminal::table(&lines)
}

/// `code 137, killed for lack of memory, 5m ago`
fn describe(Exit { code, reason, time }: &Exit) -> String {
    let parts =
        [Some(format!("code {code}")), Some(reason.clone()), time.map(|time| terminal::distance(time) + " ago")];
    Vec::from_iter(parts.into_iter().flatten().filter(|part| !part.is_empty())).join(", ")
}

fn ports(row: &ContainerRow) -> String {
    let port = |port: &Port| {
        let published = port.published.map(|number| format!("{number}->")).unwrap_or_default();
        format!("{published}{}/{}", port.target, port.protocol.to_lowercase())
    };
    Vec::from_iter(row.ports.iter().map(port)).join(", ")
}

/// In Docker's words, which scripts search for: `Up (healthy)` or `Exited (1)`.
fn status(row: &ContainerRow) -> String {
    let word = if row.state == "running" { "Up".into() } else { row.state[..1].to_uppercase() + &row.state[1..] };
    match (row.exit_code, row.health) {
        (Some(code), _) => format!("{word} ({code})"),
        (None, "") => word,
        (None, "starting") => format!("{word} (health: starting)"),
        (None, health) => format!("{word} ({health})"),
    }
}

/// With Compose's keys, and four more.
fn to_json(row: &ContainerRow) -> Value {
    let publisher = |port: &Port| json!({"TargetPort": port.target, "PublishedPort": port.published.unwrap_or_default(), "Protocol": port.protocol.to_lowercase()});
    let urls = Vec::from_iter(row.urls.iter().filter(|(_, flaw)| flaw.is_none()).map(|(url, _)| url));
    let exit =
        |exit: &Exit| json!({"Code": exit.code, "Reason": exit.reason, "Time": exit.time.map(|time| time.to_string())});
    json!({
        "ID": row.name, "Status": status(row), "Name": row.name, "Service": row.service, "Image": row.image, "State": row.state, "Health": row.health,
        "ExitCode": row.exit_code.unwrap_or_default(), "CreatedAt": row.created.map(|time| time.to_string()),
        "Ports": ports(row), "Publishers": Vec::from_iter(row.ports.iter().map(publisher)),
        "Restarts": row.restarts, "URLs": urls, "Reason": row.reason.as_deref().unwrap_or_default(),
        "LastExit": row.last_exit.as_ref().map(exit),
    })
}
