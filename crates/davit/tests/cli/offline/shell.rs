//! Help, completions, the manual page, colours and the schemas.

use crate::support::{Project, Run, assert_current};

#[test]
fn bash_completes_commands_flags_choices_and_services() {
    let project = Project::new("services: {my_db: {image: a}, my_tool: {image: a, profiles: [tools]}}")
        .with("other.yaml", "services: {mail: {image: a}}");
    project.write("davit.bash", project.davit("completions bash").succeeds().stdout);
    let folder = std::path::Path::new(env!("CARGO_BIN_EXE_davit")).parent().unwrap().display();
    for (words, expected) in [
        ("conv", "convert"),
        ("convert --fre", "--freeze"),
        ("convert --format k", "kustomize"),
        ("logs -f m", "my_db my_tool"),
        ("exec my_d", "my_db"),
        ("-f other.yaml up m", "mail"),
    ] {
        let script = format!(
            "PATH={folder}:$PATH; . ./davit.bash; COMP_WORDS=(davit {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); COMP_TYPE=9
             _clap_complete_davit davit \"${{COMP_WORDS[-1]}}\" \"${{COMP_WORDS[-2]}}\"; echo ${{COMPREPLY[@]}}"
        );
        assert_eq!(Run::of(project.command("bash").args(["-c", &script]), "").succeeds().stdout.trim(), expected);
    }
    for shell in ["zsh", "fish", "powershell", "elvish"] {
        assert!(project.davit(&format!("completions {shell}")).succeeds().stdout.contains("DAVIT_COMPLETE"));
    }
}

#[test]
fn the_help_has_every_command_in_a_group_and_leads_with_up() {
    let (help, page) = ["--help", "man"].map(|call| Project::empty().davit(call).succeeds().stdout).into();
    assert!(help.contains("Run a project:\n  up  "), "{help}");
    for command in
        page.split(".SH \"DAVIT ").skip(1).map(|section| section.split([' ', '"']).next().unwrap().to_lowercase())
    {
        assert!(help.contains(&format!("\n  {command}  ")), "{command}");
    }
}

#[test]
fn the_help_of_up_and_convert_starts_with_the_everyday_flags() {
    for (command, everyday) in [("up", "--detach"), ("convert", "--output")] {
        let help = Project::empty().davit(&format!("{command} -h")).succeeds().stdout;
        let first = help.split_once("Options:\n").unwrap().1.split("\n\n").next().unwrap();
        assert!([everyday, "--environment", "--namespace"].iter().all(|flag| first.contains(flag)), "{first}");
        assert!(first.lines().filter(|line| line.trim_start().starts_with('-')).count() <= 13, "{first}");
    }
}

#[test]
fn a_flag_or_command_of_compose_that_cannot_be_honoured_is_refused_with_the_reason() {
    for (call, reason) in [
        ("exec -u root web sh", "`-u`: Kubernetes runs it as the container's own user"),
        ("-p shop run --volume=a:b web", "starts with `/`"),
        ("up --no-recreate", "`davit start` only starts"),
        ("up --dry-run", "davit diff"),
        ("down --rmi local", "`--rmi`: davit deletes no images"),
        ("build --build-arg A=1", "`build.args`"),
        ("-p shop create web", "`create`: Kubernetes starts each container"),
        ("rm -fsv web", "`-v`: only `davit down -v SERVICE`"),
        ("ps --format {{.Mounts}}", "those are ID, Name"),
        ("run -u app web", "only as numbers"),
        ("--parallel 1 up", "start together"),
        ("config --resolve-image-digests", "`davit lock`"),
        ("-p shop volumes -q", "`--format json`"),
        ("cp a b", "SERVICE:PATH"),
    ] {
        let run = Project::empty().davit(call);
        assert!(run.status == Some(2) && run.stderr.contains(reason), "{run:?}");
    }
}

#[test]
fn the_manual_page_has_every_command_and_flag_of_the_help() {
    let project = Project::empty();
    let page = project.davit("man").succeeds().stdout.replace("\\-", "-");
    assert!(page.contains(".TH davit 1"));
    for command in ["convert", "render", "explain", "config", "preview", "install", "operator", "snapshots prune"] {
        let section = page.split_once(&format!(".SH \"DAVIT {}\"", command.to_uppercase())).unwrap().1;
        let help = project.davit(&format!("{command} --help")).succeeds().stdout;
        for flag in help.split_whitespace().filter(|word| word.starts_with("--") && word.ends_with(char::is_alphabetic))
        {
            assert!(section.split("\n.SH ").next().unwrap().contains(flag), "{command} {flag}");
        }
    }
}

#[test]
fn the_help_of_a_command_has_its_summary_and_examples() {
    let overview = Project::empty().davit("--help").succeeds().stdout;
    let commands = "up diff down history rollback volumes lock build convert render explain config preview install snapshots completions man schema ps logs exec run cp restart stop start forward watch";
    for command in commands.split(' ') {
        let help = Project::empty().davit(&format!("{command} --help")).succeeds().stdout;
        let examples = help.split_once("\nExamples:\n").map_or("", |(_, examples)| examples);
        assert!(examples.contains(&format!("davit {command} ")), "{help}");
        assert!(overview.contains(&format!("  {command:13}{}\n", help.lines().next().unwrap())), "{help}");
    }
}

#[test]
fn no_color_turns_colours_off_and_a_summary_counts_the_files() {
    let project = Project::new("services: {a: {image: a, stop_signal: SIGINT}, b: {image: b}}")
        .with_variable("CLICOLOR_FORCE", "1");
    let first = project.davit("convert --no-network-policies").succeeds().stderr;
    assert!(first.contains('\x1b') && first.ends_with("4 objects in manifests: 4 files written\n"), "{first}");
    let project =
        project.with_variable("NO_COLOR", "1").with("compose.yaml", "services: {a: {image: b, stop_signal: SIGINT}}");
    let second = project.davit("convert --no-network-policies").succeeds().stderr;
    assert!(
        !second.contains('\x1b') && second.ends_with("2 objects in manifests: 1 file written, 2 removed\n"),
        "{second}"
    );
}

#[test]
fn the_schemas_in_the_repository_are_current() {
    for name in ["blocks", "compose"] {
        assert_current(&format!("schemas/{name}.json"), &format!("schema {name}"));
    }
}
