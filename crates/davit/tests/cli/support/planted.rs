//! A project with a secret that comes from a random source, passes through random variables, and ends in a random place.

use super::{Dice, Project};

/// Every planted secret starts with this.
pub const MARKER: &str = "zq7marker";

/// In each, `VALUE` stands for the secret's text. Those without a `true` end outside a Secret.
const SINKS: [(&str, bool); 12] = [
    ("environment: {SETTING: 'VALUE'}", true),
    ("secrets: [inline]", true),
    ("command: \"serve --login 'VALUE'\"", false),
    ("entrypoint: [sh, -c, 'run VALUE']", false),
    ("healthcheck: {test: [CMD, ping, 'VALUE']}", false),
    ("labels: {davit.annotations.note: 'VALUE'}", false),
    ("working_dir: '/VALUE'", false),
    ("post_start: [{command: [greet, 'VALUE']}]", false),
    ("configs: [inline]", false),
    ("configs: [variable]", false),
    ("x-davit: {workload: {containers: [{env_literal: {SETTING: 'VALUE'}}]}}", false),
    ("x-davit: {workload: {pod_annotations: {note: 'see $$(stash.text)'}}}", false),
];

pub struct Planted {
    pub project: Project,
    pub stays_in_secrets: bool,
    seed: u64,
}

impl Planted {
    pub fn new(seed: u64, image: &str) -> Self {
        let (sink, stays_in_secrets) = SINKS[seed as usize % SINKS.len()];
        let planted = Planted { project: Project::empty(), stays_in_secrets, seed };
        planted.write(image, sink, 1);
        planted
    }

    /// Gives the secret another value. Without `is_used`, nothing uses it any more.
    pub fn rotate(&self, image: &str, generation: usize, is_used: bool) {
        self.write(image, if is_used { SINKS[self.seed as usize % SINKS.len()].0 } else { "init: true" }, generation);
    }

    fn write(&self, image: &str, sink: &str, generation: usize) {
        let mut dice = Dice::new(self.seed);
        let secret = format!("{MARKER}{generation}{}", dice.pick(&["", "-x", " two", "+/="]));
        let (mut name, line) = match dice.roll(4) {
            0 => ("SOURCE_URL".to_owned(), format!("SOURCE_URL='pg://app:{}@db/shop'", secret.replace([' ', '/'], ""))),
            // Only its use as a secret tells.
            1 => ("PLAIN".to_owned(), format!("PLAIN='{secret}'")),
            _ => {
                let name = dice.pick(&["DB_PASSWORD", "API_TOKEN", "SIGNING_KEY", "smtp_pass"]);
                (name.to_owned(), format!("{name}='{secret}'"))
            }
        };
        let mut lines = vec![line];
        for step in 0..dice.roll(3) {
            let made = dice.pick(&["${NAME}", "a=$NAME;b", "${UNSET:-${NAME}}", "${NAME:?}"]).replace("NAME", &name);
            name = format!("STEP_{step}");
            lines.push(format!("{name}=\"{made}\""));
        }
        self.project.write(".env", lines.join("\n"));
        let compose = format!(
            "x-davit: {{stash: {{text: 'VALUE'}}}}
services:
  app: {{image: '{image}', {sink}}}
  other: {{image: '{image}', secrets: [plain], profiles: [PROFILE]}}
secrets: {{inline: {{environment: {name}}}, plain: {{environment: PLAIN}}}}
configs: {{inline: {{content: 'login VALUE'}}, variable: {{environment: {name}}}}}"
        );
        let profile = if lines[0].starts_with("PLAIN") { "''" } else { "off" };
        self.project
            .write("compose.yaml", compose.replace("VALUE", &format!("${{{name}}}")).replace("PROFILE", profile));
    }
}
