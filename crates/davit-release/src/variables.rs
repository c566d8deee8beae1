//! Finds the values of `x-davit.variables`.

use std::process::Command;
use std::time::Duration;

use davit_compose::Project;
use davit_convert::{Converters, Trust, Trusted, Variable, VariableSource};
use davit_document::{Code, Diagnostic, Map, Report, Text, run_program};
use davit_object::release::{Generated, ValueOrigin};

const ALPHABET: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
const LINES_SHOWN: usize = 8;

/// The generated values that there are already, each by its name.
#[derive(Default)]
pub struct KnownValues {
    pub stored: Map,
    /// For a ref, those of the main copy in its namespace.
    pub of_main_copy: Option<Map>,
    /// Those of the backup or the copy whose data this one gets.
    pub with_data: Map,
    /// Whether that data takes the place of all that there is.
    pub replaces_data: bool,
    /// Whether the application runs or has volumes, and so may have used a value from `.env`.
    pub has_past: bool,
}

/// The variables of a project that has been loaded with their placeholders.
pub struct Variables<'a> {
    pub project: &'a Project,
    pub declared: &'a [Variable],
    /// None unless the project is a stranger's.
    pub trust: Option<Trust>,
}

impl Variables<'_> {
    /// Runs the commands, up to the first that fails. A value in `shell` takes the place of its command.
    pub fn of_commands(
        &self,
        consent: Converters,
        shell: &[(String, String)],
        report: &mut Report,
    ) -> Vec<(Text, Text)> {
        let mut values = Vec::new();
        for variable @ Variable { name, span, source, .. } in self.declared {
            let VariableSource::Command(words) = source else { continue };
            let set = shell.iter().find(|(own, value)| own == name && !value.is_empty());
            let outcome = match (set, consent) {
                (Some((_, value)), _) => Ok(value.into()),
                _ if self.trust.is_some() => Err(Diagnostic::error(
                    Code::Untrusted,
                    format!("`--untrusted` refuses to run the command of the variable `{name}`"),
                )
                .help(format!("set the variable yourself, and pass `--trust variable={name}`"))
                .into()),
                (_, Converters::Run { limit }) => self.run(variable, words, limit, report),
                _ => Err(Diagnostic::error(
                    Code::ExecNotAllowed,
                    format!("the variable `{name}` comes from a command, and davit runs programs only if you allow it"),
                )
                .help("if you trust this Compose file, pass `--allow-exec`; or set the variable in your shell")
                .into()),
            };
            match outcome {
                Ok(value) => values.push((name.clone(), value)),
                Err(error) => {
                    report.add(error.at(*span, ""));
                    break;
                }
            }
        }
        values
    }

    fn run(
        &self,
        variable: &Variable,
        words: &[Text],
        limit: Duration,
        report: &mut Report,
    ) -> Result<Text, Box<Diagnostic>> {
        let (folder, program) = (&self.project.folder, words[0].as_str());
        let failure = |cause: &str| {
            let message = format!("the command of the variable `{}` {cause}", variable.name);
            Diagnostic::error(Code::VariableCommandFailed, message)
        };
        let mut command =
            if program.contains('/') { Command::new(folder.join(program)) } else { Command::new(program) };
        command.current_dir(folder).args(words[1..].iter().map(Text::as_str));
        let output = run_program(command, limit).map_err(|error| failure(&format!("cannot be run: {error}")))?;
        let value = output.stdout.trim_end_matches(['\r', '\n']);
        report.sources.secrets.mark(&variable.name, value);
        let cause = match output.failure {
            Some(cause) => cause,
            None if value.trim().is_empty() => "has printed nothing".into(),
            None if value.contains(['\0', char::REPLACEMENT_CHARACTER]) => {
                "has printed something that is not text".into()
            }
            None => return Ok(value.into()),
        };
        let printed = value.lines().map(str::trim).filter(|line| !line.is_empty());
        let said = printed.fold(output.stderr, |said, line| said.replace(line, "****"));
        let lines =
            Vec::from_iter(said.lines().map(|line| line.chars().filter(|c| !c.is_control()).take(400).collect()));
        let lines = lines[lines.len().saturating_sub(LINES_SHOWN)..].to_vec();
        Err(failure(&cause).output(lines).help("nothing has been changed").into())
    }

    pub fn generated(&self, known: &KnownValues, report: &mut Report) -> Vec<Generated> {
        let mut values = Vec::new();
        for variable @ Variable { name, span, source, given } in self.declared {
            let VariableSource::Generate { length } = *source else { continue };
            self.check(variable, report);
            let of_main_copy = known.of_main_copy.as_ref().filter(|_| variable.is_read_by_singleton(self.project));
            if of_main_copy.is_some() && self.trust.as_ref().is_some_and(|trust| !trust.has(Trusted::Variable, name)) {
                let error =
                    Diagnostic::error(Code::Untrusted, format!("`--untrusted` refuses the main copy's `{name}`"));
                report.add(
                    error
                        .at(*span, "a singleton reads it")
                        .help(format!("if a stranger's code may use it, pass `--trust variable={name}`")),
                );
                continue;
            }
            let value_in = |values: &Map| values.get(name).map(|value| Text::from(value.text()));
            let (stored, with_data) = (value_in(of_main_copy.unwrap_or(&known.stored)), value_in(&known.with_data));
            let (value, origin) = match (stored, with_data, given) {
                (Some(stored), with_data, _)
                    if !known.replaces_data
                        || of_main_copy.is_some()
                        || with_data.as_ref().is_none_or(|own| *own == stored) =>
                {
                    (stored, ValueOrigin::Stored)
                }
                (_, Some(value), _) => (value, ValueOrigin::WithData),
                (_, _, Some(given)) if known.has_past => {
                    let message = format!(
                        "`{name}` keeps the value that it has here, since the application's data may need that"
                    );
                    let help = "from now on the value lives in the cluster, and the environment and `.env` no longer change it";
                    report.add(Diagnostic::note(Code::VariableGenerated, message).at(*span, "").help(help));
                    (given.clone(), ValueOrigin::WithData)
                }
                _ => match generate(length) {
                    Ok(value) => (value, ValueOrigin::New),
                    Err(error) => {
                        report.add(Diagnostic::error(
                            Code::VariableGenerated,
                            format!("cannot generate `{name}`: {error}"),
                        ));
                        continue;
                    }
                },
            };
            values.push(Generated {
                name: name.clone(),
                value,
                span: *span,
                is_shared: of_main_copy.is_some(),
                origin,
            });
        }
        values
    }

    /// For a command that has no cluster to keep a value in, and so takes only those that are given.
    pub fn given(&self, is_needed: impl Fn(&Variable) -> bool, report: &mut Report) -> Vec<Generated> {
        let mut values = Vec::new();
        for variable @ Variable { name, span, source, given } in self.declared {
            let VariableSource::Generate { .. } = source else { continue };
            self.check(variable, report);
            if given.is_none() && is_needed(variable) {
                let message =
                    format!("only `davit up` generates `{name}`, since the value has to be kept in the cluster");
                let help = "set it in the environment or in `.env`; `convert --secrets omit` needs no value";
                report.add(Diagnostic::error(Code::VariableGenerated, message).at(*span, "").help(help));
            }
            let value = given.clone().unwrap_or_else(|| variable.placeholder());
            values.push(Generated {
                name: name.clone(),
                value,
                span: *span,
                is_shared: false,
                origin: ValueOrigin::Stored,
            });
        }
        values
    }

    fn check(&self, variable: &Variable, report: &mut Report) {
        if variable.opens_backups(self.project) {
            let message = format!("`{}` cannot be generated, since `x-davit.backup` uses it", variable.name);
            let help = "it would be lost with the cluster, and the backups with it; take it from a `command` or the environment";
            report.add(Diagnostic::error(Code::VariableGenerated, message).at(variable.span, "").help(help));
        }
    }
}

/// Letters and digits need no quoting in a URL, a shell or SQL. Some databases ask for each kind of them.
fn generate(length: usize) -> Result<Text, getrandom::Error> {
    loop {
        let letter = |_| Ok(char::from(ALPHABET[getrandom::u32()? as usize % ALPHABET.len()]));
        let value: Text = (0..length).map(letter).collect::<Result<_, getrandom::Error>>()?;
        let has_each = value.contains(char::is_numeric) && value.contains(char::is_lowercase);
        if has_each && value.starts_with(char::is_uppercase) {
            return Ok(value);
        }
    }
}
