//! Runs the examples of the README and of each page, in their order.
//!
//! A block whose first comment is a file's name is written to that file. A `sh` block is run, and a `text` block right
//! after it must be in its output. A Compose file that no `sh` block follows is converted and sent to the API server.
//! The commands of a `console` block need running pods, so only their flags are checked.

use crate::support::{Namespace, Operator, Project, repository};

/// Their examples are the build and the tests themselves, or are run by `helm::library`.
const APART: [&str; 2] = ["development.md", "helm-library.md"];
const CONVERT: &str = "davit convert -o - >out && kubectl apply --dry-run=server --validate=strict -f out";

fn pages() -> impl Iterator<Item = std::path::PathBuf> {
    let pages = std::fs::read_dir(repository().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    pages.chain([repository().join("README.md")])
}

/// davit looks for a file only after it has accepted the call.
fn check_flags(line: &str) {
    let (arguments, _) = line.split_once(['>', '#']).unwrap_or((line, ""));
    let run = Project::empty().davit(arguments);
    // Some need no file, and then find no kubeconfig.
    let is_accepted = ["error[no-compose-file]", "error[file-unreadable]", "error[cluster-failed]"]
        .iter()
        .any(|code| run.stderr.starts_with(code));
    assert!(is_accepted, "{line}: {run:?}");
}

fn run_page(path: &std::path::Path, namespace: &Namespace) -> usize {
    let (page, project) = (std::fs::read_to_string(path).unwrap(), Project::empty());
    let blocks = Vec::from_iter(page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap()));
    let run = |script: &str| {
        let setting = format!(
            "set -e; cd {}; PATH=${{DAVIT%/*}}:$PATH IMAGE=example.com/davit:1 DAVIT_REGISTRY_MIRROR=http://127.0.0.1:1",
            project.folder.display()
        );
        let run = namespace.try_sh(
            &format!("{setting}\n[ -d examples ] || cp -R {}/examples .\n{script}", repository().display()),
            "",
        );
        assert!(run.status == Some(0), "{}:\n{script}\n{run:?}", path.display());
        run.stdout
    };
    let mut printed = None;
    for (at, (language, code)) in blocks.iter().enumerate() {
        let first_comment = code
            .trim_start_matches("#!/bin/sh\n")
            .lines()
            .next()
            .and_then(|line| line.strip_prefix("# ").or(line.strip_prefix("-- ")));
        let file = first_comment.filter(|name| name.contains('.') && !name.contains(' '));
        match (*language, file, printed.take()) {
            (_, Some(name), _) => {
                project.write(name, code);
                let is_used = blocks[at + 1..]
                    .iter()
                    .take_while(|(_, next)| !next.starts_with("# compose.yaml"))
                    .any(|(next, _)| *next == "sh");
                run(if name == "compose.yaml" && !is_used { CONVERT } else { "chmod -R +x ." });
            }
            // A build of its own would take longer than all other tests.
            ("sh", ..) if code.starts_with("cargo ") => {}
            ("sh", ..) => printed = Some(run(code)),
            ("text", _, Some(printed)) => {
                assert!(printed.contains(code), "{}:\n{code}\nis not in:\n{printed}", path.display())
            }
            ("text", _, None) => {}
            ("console", ..) => code.lines().filter_map(|line| line.strip_prefix("$ davit ")).for_each(check_flags),
            _ => panic!("{}: nothing runs this example:\n{code}", path.display()),
        }
    }
    blocks.len()
}

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn every_example_works() {
    let operator = Operator::start("");
    let mut pages = Vec::from_iter(pages().filter(|path| !APART.iter().any(|name| path.ends_with(name))));
    // That page removes the operator.
    pages.sort_by_key(|path| path.ends_with("operator.md"));
    let examples: usize = pages.iter().map(|path| run_page(path, &operator.another_namespace())).sum();
    assert!(examples > 30, "{examples}");
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let anchor = |heading: &str| {
        heading
            .trim_start_matches(['#', ' '])
            .to_lowercase()
            .replace(' ', "-")
            .replace(|c: char| !c.is_alphanumeric() && c != '-', "")
    };
    for page in pages() {
        let text = std::fs::read_to_string(&page).unwrap();
        let links = text.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_heading = || {
                std::fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && anchor(line) == heading)
            };
            assert!(target.exists() && (heading.is_empty() || has_heading()), "{}: {link}", page.display());
        }
    }
}
