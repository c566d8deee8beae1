//! `top`.

use std::time::Duration;

use davit_deploy::Stop;
use davit_document::{Text, masked_command};
use davit_plan::objects::secrets::Secrets;

use crate::Running;

/// Linux counts processor time in hundredths of a second.
const TICK: Duration = Duration::from_millis(10);

#[derive(Debug, Default, PartialEq)]
pub struct ProcessRow {
    pub service: Text,
    /// The replica, counted from 1.
    pub number: usize,
    pub user: u64,
    /// As the container sees them.
    pub id: u64,
    pub parent: u64,
    pub processor_time: Duration,
    /// In bytes.
    pub memory: u64,
    /// With its passwords masked.
    pub command: String,
}

impl Running<'_> {
    pub fn top(&self, named: &[String]) -> Result<Vec<ProcessRow>, Stop> {
        self.block_on(async {
            let (members, secrets, mut rows) = (self.members(named).await?, self.secrets(), Vec::new());
            let replicas = self.replicas(&members);
            let answers = self.look_inside(&replicas, include_str!("top.sh"), "the processes").await;
            for (replica, printed) in replicas.iter().zip(answers) {
                let printed = printed.unwrap_or_default();
                let mut processes = Vec::from_iter(printed.split('\x1e').filter_map(|text| read(text, &secrets)));
                processes.sort_by_key(|process| process.id);
                let (service, number) = (&replica.member.name, replica.number);
                rows.extend(processes.into_iter().map(|own| ProcessRow { service: service.clone(), number, ..own }));
            }
            Ok(rows)
        })
    }
}

/// None for a process that has ended while it was read.
fn read(text: &str, secrets: &Secrets) -> Option<ProcessRow> {
    let (files, arguments) = text.split_once('\x1f')?;
    let field = |name: &str| files.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(":\t"));
    let number = |name: &str| field(name)?.split_whitespace().next()?.parse::<u64>().ok();
    // The program's name stands in brackets before the numbers, and may hold anything.
    let times = files.lines().next()?.rsplit_once(") ")?.1.split(' ').skip(11).take(2);
    let words = Vec::from_iter(arguments.trim_end_matches('\0').split('\0'));
    let command = if arguments.is_empty() { format!("[{}]", field("Name")?) } else { masked_command(&words).join(" ") };
    Some(ProcessRow {
        user: number("Uid")?,
        id: number("Pid")?,
        parent: number("PPid")?,
        processor_time: times.filter_map(|ticks| TICK.checked_mul(ticks.parse().ok()?)).sum(),
        memory: number("VmRSS").unwrap_or_default() << 10,
        command: secrets.quote(&command).join(" "),
        ..ProcessRow::default()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_is_read_whatever_its_name_and_shows_no_password() {
        let files = "7 (a) 1 b) S 1 7 7 0 -1 4194560 1 0 0 0 150 25 0 0 20\nName:\ta) 1 b\nPid:\t7\nPPid:\t1\nUid:\t70\t70\t70\t70\nVmRSS:\t     4 kB\n";
        let process = |arguments: &str| read(&format!("{files}\x1f{arguments}"), &Secrets::default()).unwrap();
        let (command, processor_time) = ("serve two lines".into(), Duration::from_millis(1750));
        assert_eq!(
            process("serve\0two\nlines\0"),
            ProcessRow { user: 70, id: 7, parent: 1, processor_time, memory: 4096, command, ..ProcessRow::default() }
        );
        assert_eq!(process("serve\0--password=hunter22\0").command, "serve --password=****");
        assert_eq!(process("").command, "[a) 1 b]");
        assert_eq!(read("\x1f", &Secrets::default()), None);
    }
}
