//! What the containers of these pods say.

use davit_object::quantity;

/// What `save.sh` says once a backup has all of its parts.
const COMPLETE: &str = "The backup is complete.";

/// The termination messages of a pod that has succeeded.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outcome {
    pub is_complete: bool,
    pub notes: Vec<String>,
    /// With what restic has said.
    pub warning: Option<String>,
    /// What a database has reported.
    pub report: String,
}

impl Outcome {
    pub fn of(said: &str) -> Self {
        let (said, warning) =
            said.split_once("warning: ").map_or((said, None), |(start, end)| (start, Some(end.trim().into())));
        let mut outcome = Outcome { warning, ..Outcome::default() };
        for line in said.lines() {
            match line.strip_prefix("note: ") {
                Some(note) => outcome.notes.push(note.into()),
                None if line == COMPLETE => outcome.is_complete = true,
                None => outcome.report += line,
            }
        }
        outcome
    }
}

/// The bytes so far and in all, if this is one of restic's lines of progress.
pub fn progress(line: &str) -> Option<(u64, Option<u64>)> {
    let words = Vec::from_iter(line.strip_prefix('[')?.split([' ', ',']).filter(|word| !word.is_empty()));
    let bytes = |pair: &[&str]| quantity::parse(&[pair[0], pair[1].strip_suffix('B')?].concat());
    let mut amounts = words.windows(2).filter_map(bytes).map(|bytes| bytes as u64);
    Some((amounts.next()?, amounts.next().filter(|total| *total > 0)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn progress_is_read_from_each_form_of_restic() {
        for (line, right) in [
            (
                "[0:05] 48.83%  3 files 500.000 MiB, total 10 files 1.000 GiB, 0 errors ETA 0:05",
                Some((500 << 20, Some(1 << 30))),
            ),
            ("[0:05] 0 files 12 B, 0 errors", Some((12, None))),
            ("[0:00] 100.00%  4 files/dirs 1.500 KiB, total 4 files/dirs 1.500 KiB", Some((1536, Some(1536)))),
            ("[0:00] 100.00%  2 / 2 index files loaded", None),
            ("Added to the repository: 1.000 KiB (700 B stored)", None),
        ] {
            assert_eq!(progress(line), right, "{line}");
        }
    }
}
