//! What shells, `man` and editors need.

use std::io;

use clap::{Command, CommandFactory};
use clap_mangen::Man;

use crate::args::{COMPLETING, Cli, SchemaOf};

pub(super) fn completions(shell: clap_complete::Shell) -> String {
    let mut script = Vec::new();
    // The script asks davit for each completion. Writing to memory cannot fail.
    let shells = clap_complete::env::Shells::builtins();
    let completer = shells.completer(&shell.to_string());
    completer
        .into_iter()
        .for_each(|shell| drop(shell.write_registration(COMPLETING, "davit", "davit", "davit", &mut script)));
    String::from_utf8_lossy(&script).into_owned()
}

/// One page, with a section for each command.
pub(super) fn manual_page() -> String {
    let mut root = Cli::command().disable_help_subcommand(true);
    root.build();
    let man = Man::new(root.clone());
    let mut page = roff(&man, &[Man::render_title, Man::render_name_section, Man::render_synopsis_section]);
    page += &roff(&man, &[Man::render_options_section]);
    add_commands(&root, &mut page);
    page + ".SH \"EXIT STATUS\"\n0 for success, 1 for failure, 2 for a wrong call, and 130 after Ctrl-C. exec and run exit as their program did.\n\
            .SH ENVIRONMENT\n.TP\nNO_COLOR\nTurns colours off.\n.TP\nDAVIT_ENVIRONMENT, DAVIT_REF\nAs --environment and --ref.\n.TP\nKUBECONFIG\nAs for kubectl.\n\
            .TP\nCOMPOSE_FILE, COMPOSE_PROFILES, COMPOSE_PROJECT_NAME\nAs for Docker Compose.\n"
}

fn add_commands(parent: &Command, page: &mut String) {
    for command in parent.get_subcommands() {
        let sections = [Man::render_synopsis_section, Man::render_description_section, Man::render_options_section];
        *page += &format!(".SH \"{}\"\n", command.get_bin_name().unwrap_or_default().to_uppercase());
        *page += &roff(&Man::new(command.clone()), &sections).replace(".SH ", ".SS ");
        if let Some(examples) = command.get_after_help() {
            *page += &format!(".PP\n.nf\n{}\n.fi\n", examples.to_string().replace('-', "\\-"));
        }
        add_commands(command, page);
    }
}

type Section = fn(&Man, &mut dyn io::Write) -> io::Result<()>;

fn roff(man: &Man, sections: &[Section]) -> String {
    let mut text = Vec::new();
    // Writing to memory cannot fail.
    sections.iter().for_each(|section| drop(section(man, &mut text)));
    String::from_utf8_lossy(&text).into_owned()
}

pub(super) fn schema(file: SchemaOf) -> String {
    let schema = match file {
        SchemaOf::Compose => davit_convert::json_schema(),
        SchemaOf::Blocks => davit_blocks::json_schema(),
    };
    format!("{:#}\n", serde_json::json!(schema))
}
