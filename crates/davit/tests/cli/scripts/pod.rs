//! A folder that stands for a pod's file system, in which busybox runs davit's scripts as a user without privileges.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use tempfile::TempDir;

use crate::support::given;

const FAULTS: &str = include_str!("faults.sh");
/// The places that the scripts name.
const MOUNTS: [(&str, &str); 6] = [
    ("/davit-project", "project"),
    ("/dev/termination-log", "message"),
    ("/davit-volume", "volume"),
    ("/dev/shm", "shm"),
    ("/old", "old"),
    ("/new", "new"),
];
/// Makes the folder `$1`, with files that all hold `$2`.
const FILL: &str = r#"mkdir -p "$1/closed" "$1/data" "$1/only $2"; cd "$1"
for name in a .hidden ./-dash closed/b data/c "only $2/d"; do yes "$2" | head -n 600 >"$name"; done
ln -s a link; chmod 555 closed"#;

/// One call of a program that goes wrong.
#[derive(Clone, Debug, Default)]
pub struct Fault {
    pub how: &'static str,
    pub program: String,
    pub number: usize,
}

pub struct Outcome {
    pub succeeded: bool,
    pub stdout: Vec<u8>,
    /// Each way in which one of its calls could have gone wrong.
    pub faults: Vec<Fault>,
}

pub type Files = BTreeMap<String, Vec<u8>>;

pub struct Pod(TempDir);

impl Pod {
    /// `filled` has folders, each with the word that its files hold.
    pub fn with(filled: &[(&str, &str)]) -> Self {
        let pod = Pod(tempfile::tempdir().unwrap());
        fs::set_permissions(pod.0.path(), fs::Permissions::from_mode(0o777)).unwrap();
        pod.sh("mkdir shm; mkdir -p volume/lost+found old/lost+found new/lost+found", &[]);
        filled.iter().for_each(|(folder, word)| pod.sh(FILL, &[folder, word]));
        pod
    }

    pub fn path(&self, inside: &str) -> String {
        self.0.path().join(inside).to_str().unwrap().into()
    }

    #[track_caller]
    pub fn sh(&self, script: &str, arguments: &[&str]) {
        let output = self.command(&format!("set -e; {script}"), arguments).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }

    fn command(&self, script: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(given("DAVIT_TEST_BUSYBOX"));
        if self.0.path().metadata().unwrap().uid() == 0 {
            command.args(["nsenter", "-S", "65534", "-G", "65534"]);
        }
        command.args(["sh", "-c", script, "sh"]).args(arguments).current_dir(&self.0).env_clear().process_group(0);
        // With no PATH, only busybox's own programs are found.
        command.env("PATH", "/nowhere").env("HOSTNAME", "pod");
        command
    }

    /// The script reads the file `input`, if there is one.
    pub fn run(&self, script: &str, arguments: &[&str], fault: &Fault) -> Outcome {
        let moved =
            MOUNTS.iter().fold(script.to_owned(), |script, (path, name)| script.replace(path, &format!("\0{name}")));
        let mut command = self.command(&format!("{FAULTS}{}", moved.replace('\0', &self.path(""))), arguments);
        command
            .env("CALLS", self.path("calls"))
            .env("HOW", fault.how)
            .env("PROGRAM", &fault.program)
            .env("NUMBER", fault.number.to_string());
        command
            .stdin(fs::File::open(self.path("input")).map_or(Stdio::null(), Stdio::from))
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let (script, (done, ended)) = (command.spawn().unwrap(), mpsc::channel());
        let group = format!("-{}", script.id());
        std::thread::spawn(move || done.send(script.wait_with_output().unwrap()));
        let output = ended.recv_timeout(Duration::from_secs(60)).unwrap_or_else(|_| {
            self.sh("kill -9 $1", &[&group]);
            panic!("{arguments:?} hangs with {fault:?}")
        });
        assert!(output.status.success() || !fault.how.is_empty(), "{arguments:?}: {output:?}");
        let (calls, mut counts) = (fs::read_to_string(self.path("calls")).unwrap_or_default(), HashMap::new());
        drop(fs::remove_file(self.path("calls")));
        let faults = calls.lines().flat_map(|program| {
            let number = *counts.entry(program).and_modify(|count| *count += 1).or_insert(1);
            ["fails", "halfway", "kills"].map(|how| Fault { how, program: program.into(), number })
        });
        Outcome { succeeded: output.status.success(), stdout: output.stdout, faults: faults.collect() }
    }

    /// By path, the content of each file and the target of each link.
    pub fn files(&self, folder: &str) -> Files {
        fn add(top: &Path, folder: &Path, files: &mut Files) {
            for path in fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path()) {
                match fs::read_link(&path)
                    .map(|target| target.into_os_string().into_encoded_bytes())
                    .or_else(|_| fs::read(&path))
                {
                    Ok(content) => {
                        drop(files.insert(path.strip_prefix(top).unwrap().to_str().unwrap().into(), content))
                    }
                    Err(_) => add(top, &path, files),
                }
            }
        }
        let (top, mut files) = (self.0.path().join(folder), Files::new());
        add(&top, &top, &mut files);
        // These only say which way the data was last moved.
        files.retain(|path, _| ![".davit-moved", ".davit-at-root"].contains(&path.as_str()));
        files
    }
}

impl Drop for Pod {
    fn drop(&mut self) {
        drop(self.command("chmod -R u+rwx ./*", &[]).output());
    }
}
