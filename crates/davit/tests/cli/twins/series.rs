//! A series is a folder in `tests/series`: a project, and in `steps.sh` commands with edits in between. It runs under
//! `docker compose` and under davit, and each step must print the same and have the same exit code.
//!
//! The script calls `$C`, and has the functions of `shared.sh`. A step may differ if its line `# differs: TITLE` names
//! a row of `docs/differences.md`.

use std::path::PathBuf;

use davit_document::shell_word;

use super::marks::{PAGE, listed};
use super::twin::entries;
use crate::support::{Namespace, Project, Run, real_image, registry, repository};

const STEP: &str = "step ";
const NEXT_STEP: &str = "\n> step\n";
const DIFFERS: &str = "# differs: ";

pub struct Step {
    title: String,
    /// The row of the page that says why it differs.
    pub mark: Option<String>,
}

fn root() -> PathBuf {
    repository().join("crates/davit/tests/series")
}

pub fn all_steps() -> Vec<Step> {
    entries(&root()).iter().filter(|path| path.is_dir()).flat_map(|folder| steps(folder)).collect()
}

fn steps(folder: &std::path::Path) -> Vec<Step> {
    let (text, mut steps) = (std::fs::read_to_string(folder.join("steps.sh")).unwrap(), Vec::<Step>::new());
    for line in text.lines() {
        if let Some(title) = line.strip_prefix(STEP) {
            steps.push(Step { title: title.trim_matches('"').into(), mark: None });
        } else if let Some(row) = line.strip_prefix(DIFFERS) {
            steps.last_mut().unwrap().mark = Some(row.into());
        }
    }
    steps
}

/// What each step has printed, before its exit code.
fn by_step(output: &str) -> Vec<&str> {
    output.split(NEXT_STEP).skip(1).collect()
}

fn run(name: &str) {
    let (folder, namespace) = (root().join(name), Namespace::create());
    // With COMPOSE_PROJECT_NAME, many commands of Compose would not read the file.
    let variables = format!("PROJECT={} IMAGE={} REGISTRY={}", namespace.name, real_image("busybox"), registry());
    namespace.docker(&folder, "version").succeeds();
    let side = |program: &str| {
        let project = Project::copy_of(&folder);
        let script = format!(". {}; . ./steps.sh; finish", shell_word(root().join("shared.sh").to_str().unwrap()));
        let line = format!("cd {}; export KUBECONFIG; {variables} C={program}", project.folder.display());
        namespace.try_sh(&format!("{line} timeout 1200 bash -c {}", shell_word(&script)), "")
    };
    let (docker, davit) = std::thread::scope(|scope| {
        let docker = scope.spawn(|| side("'docker compose'"));
        let davit = side(r#""$DAVIT --helper-image busybox:local""#);
        (docker.join().unwrap(), davit)
    });
    let (steps, [expected, found]) = (steps(&folder), [&docker, &davit].map(|run| by_step(&run.stdout)));
    let (said, listed, mut failures) = (by_step(&davit.stderr), listed(), Vec::new());
    let of_docker = by_step(&docker.stderr);
    assert!(docker.status == Some(0) && expected.len() == steps.len(), "{docker:?}");
    for Run { stdout, stderr, .. } in [&docker, &davit] {
        let [printed, said] = [stdout, stderr].map(|text| text.split(NEXT_STEP).next().unwrap());
        assert!(
            printed.trim_end().ends_with("exit 0"),
            "the lines before the first step have failed: {printed}\n{said}"
        );
    }
    for (position, (Step { title, mark }, expected)) in steps.iter().zip(expected).enumerate() {
        let [found, said, of_docker] =
            [&found, &said, &of_docker].map(|list| list.get(position).copied().unwrap_or("(not reached)"));
        let code = mark.as_ref().and_then(|mark| listed[mark].as_ref());
        let fault = match mark {
            // A step that is broken would fail alike on both sides.
            _ if expected.contains("never: ") || expected.lines().count() < 2 => "is no judge under Docker".into(),
            None if expected != found => "differs".into(),
            Some(_) if expected == found => "no longer differs".into(),
            _ if code.is_some_and(|code| !davit.stderr.contains(&format!("[{code}]"))) => {
                format!("lacks the message that {PAGE} names")
            }
            _ => String::new(),
        };
        let report = format!("`{title}` {fault}\nDocker: {expected:?}\ndavit:  {found:?}");
        if std::env::var_os("DAVIT_TWINS").is_some() {
            println!("{report}");
        }
        failures
            .extend((!fault.is_empty()).then(|| format!("{report}\ndavit said: {said:?}\nDocker said: {of_docker:?}")));
    }
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
    let left = namespace.names("pods,secrets,configmaps,services");
    assert!(left.iter().all(|name| !name.contains("-run-")), "{left:?}");
}

macro_rules! series {
    ($($name:ident),*) => {
        $(
            #[test]
            #[ignore = "needs a node; run tools/test"]
            fn $name() {
                run(stringify!($name));
            }
        )*

        #[test]
        fn each_folder_has_a_test() {
            let folders = entries(&root()).into_iter().filter(|path| path.is_dir());
            assert_eq!(Vec::from_iter(folders), [$(root().join(stringify!($name))),*]);
        }
    };
}

series!(calls, conditions, dependencies, endings, files, lifecycle, networks, profiles, settings, source_code, volumes);
