//! A project with a secret that comes from a random source, passes through random variables, and ends in a random place.

use super::{Dice, Project};

/// Every planted secret starts with this.
pub const MARKER: &str = "zq7marker";

/// In each, `VALUE` stands for the secret's text. Those without a `true` can only end outside a Secret.
const SINKS: [(&str, bool); 18] = [
    ("environment: {SETTING: 'VALUE'}", true),
    ("secrets: [inline]", true),
    ("command: \"serve --login 'VALUE'\"", true),
    ("entrypoint: [sh, -c, 'run VALUE']", true),
    ("healthcheck: {test: [CMD, ping, 'VALUE']}", true),
    ("healthcheck: {test: \"ping 'VALUE'\"}", true),
    ("pre_start: [{command: [prepare, 'VALUE'], environment: {SETTING: 'VALUE'}}]", true),
    ("pre_stop: [{command: [flush], environment: {SETTING: 'VALUE'}}]", true),
    ("volumes: ['./.env:/app/.env:ro']", true),
    ("volumes: ['./.env:/app/settings']", true),
    ("labels: {login: 'VALUE'}, environment: {SETTING: 'VALUE'}", true),
    ("labels: {davit.annotations.note: 'VALUE'}", false),
    ("working_dir: '/VALUE'", false),
    ("post_start: [{command: [greet, 'VALUE']}]", true),
    ("configs: [inline]", true),
    ("configs: [variable]", true),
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
        if !stays_in_secrets {
            planted
                .project
                .write("compose.override.yaml", "services: {app: {labels: {davit.allow: secret-in-manifest}}}");
        }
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
