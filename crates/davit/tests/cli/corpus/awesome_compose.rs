//! The 39 projects of docker/awesome-compose.

use std::path::PathBuf;

use crate::oracle::assert_same_config;
use crate::support::{Namespace, Project, given, text};

fn awesome_compose() -> Vec<PathBuf> {
    let entries = std::fs::read_dir(given("DAVIT_CORPUS").join("awesome-compose")).unwrap();
    let mut folders: Vec<PathBuf> = entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()).collect();
    folders.sort();
    assert_eq!(folders.len(), 39);
    folders
}

#[test]
#[ignore = "needs the corpus; run tools/test"]
fn config_equals_composes() {
    awesome_compose().iter().for_each(|folder| assert_same_config(&Project::copy_of(folder), ""));
}

#[test]
#[ignore = "needs the corpus; run tools/test"]
fn by_the_rules_of_k8ify_every_project_is_accepted() {
    let namespace = Namespace::create();
    for folder in awesome_compose() {
        println!("{}", folder.display());
        let project = Project::copy_of(&folder);
        let streams = ["--no-auto", "dev feature/x --no-auto"].map(|arguments| project.convert(arguments).run.stdout);
        namespace.dry_run(&streams.concat()).succeeds();
    }
}

#[test]
#[ignore = "needs the corpus; run tools/test"]
fn with_binds_carried_every_project_is_accepted_or_names_a_choice() {
    let namespace = Namespace::create();
    let mut accepted = 0;
    for folder in awesome_compose() {
        println!("{}", folder.display());
        let run = Project::copy_of(&folder).davit_json("convert -o - --no-auto --binds carry");
        if run.status == Some(0) {
            namespace.dry_run(&run.stdout).succeeds();
            accepted += 1;
        } else {
            assert!(text(&run.refuses("bind-ambiguous")["help"][0]).contains("davit.bind./"));
        }
    }
    // The others mount host paths, writable folders with content, or files that the corpus leaves out.
    assert_eq!(accepted, 28);
}

#[test]
#[ignore = "needs the corpus; run tools/test"]
fn every_project_is_accepted_unless_it_needs_the_host() {
    let (namespace, mut refused) = (Namespace::create(), Vec::new());
    for folder in awesome_compose() {
        println!("{}", folder.display());
        // The corpus lacks these files of the real projects.
        let files = [
            "logstash/nginx.log",
            "logstash/pipeline/logstash-nginx.config",
            "backend/package.json",
            "backend/package-lock.json",
        ];
        let project = files.into_iter().fold(Project::copy_of(&folder), |project, path| project.with(path, ""));
        let run = project.davit_json("convert -o -");
        if run.status == Some(0) {
            namespace.dry_run(&run.stdout).succeeds();
        } else {
            assert!(text(&run.message("bind-ambiguous")["message"]).ends_with("of the host"), "{run:?}");
            refused.push(folder.file_name().unwrap().to_owned());
        }
    }
    assert_eq!(refused, ["portainer", "wireguard"]);
}

#[test]
#[ignore = "needs the corpus; run tools/test"]
fn every_export_equals_the_plain_output() {
    for folder in awesome_compose() {
        println!("{}", folder.display());
        Project::copy_of(&folder).assert_exports_agree("convert --no-auto");
    }
}
