//! Help, completions, the manual page, colours and the schemas.

use crate::support::{Project, Run, repository};

#[test]
fn bash_completes_commands_flags_and_choices() {
    let project = Project::empty();
    project.write("davit.bash", project.davit("completions bash").succeeds().stdout);
    for (words, expected) in [("conv", "convert"), ("convert --fre", "--freeze"), ("convert --format k", "kustomize")] {
        let script = format!(
            ". ./davit.bash; COMP_WORDS=(davit {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
             _davit davit \"${{COMP_WORDS[-1]}}\" \"${{COMP_WORDS[-2]}}\"; echo ${{COMPREPLY[@]}}"
        );
        assert_eq!(Run::of(project.command("bash").args(["-c", &script]), "").succeeds().stdout.trim(), expected);
    }
    for shell in ["zsh", "fish", "powershell", "elvish"] {
        assert!(project.davit(&format!("completions {shell}")).succeeds().stdout.contains("accept-changes"));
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
fn no_color_turns_colours_off_and_a_summary_counts_the_files() {
    let project = Project::new("services: {a: {image: a, stop_signal: SIGINT}, b: {image: b}}")
        .with_variable("CLICOLOR_FORCE", "1");
    let first = project.davit("convert").succeeds().stderr;
    assert!(first.contains('\x1b') && first.ends_with("4 objects in manifests: 4 files written\n"), "{first}");
    let project =
        project.with_variable("NO_COLOR", "1").with("compose.yaml", "services: {a: {image: b, stop_signal: SIGINT}}");
    let second = project.davit("convert").succeeds().stderr;
    assert!(
        !second.contains('\x1b') && second.ends_with("2 objects in manifests: 1 file written, 2 removed\n"),
        "{second}"
    );
}

#[test]
fn the_schemas_in_the_repository_are_current() {
    for name in ["blocks", "compose"] {
        let shipped = std::fs::read_to_string(repository().join(format!("schemas/{name}.json"))).unwrap();
        let printed = Project::empty().davit(&format!("schema {name}")).succeeds().stdout;
        assert!(shipped == printed, "run: cargo run -- schema {name} > schemas/{name}.json");
    }
}
