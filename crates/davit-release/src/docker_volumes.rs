//! Which of Docker's volumes `volumes import --from-docker` takes.

use davit_document::{Code, Diagnostic, Report, Text, did_you_mean};
use davit_image::{EngineVolume, EngineVolumes};
use davit_object::Release;

/// Each with the name of its volume: the `named` one, or else all that Docker has data for.
pub fn docker_volumes(
    project: &str,
    release: &Release,
    named: Option<&str>,
    report: &mut Report,
) -> Vec<(Text, EngineVolume)> {
    let Ok(engine) = EngineVolumes::of(project).map_err(|error| report.add(*error)) else { return Vec::new() };
    let chosen =
        Vec::from_iter(release.volumes.iter().filter(|volume| named.is_none_or(|name| volume.is_called(name))));
    let mut found = Vec::new();
    for volume in &chosen {
        match engine.find(volume) {
            Ok(Some(data)) => found.push((volume.name.clone(), data)),
            Ok(None) => {
                let warning =
                    Diagnostic::warning(Code::NotInDocker, format!("Docker has no data for volume `{}`", volume.name));
                report.add(warning.at(volume.span, ""));
            }
            Err(error) => report.add(*error),
        }
    }
    if let Some(name) = named.filter(|_| chosen.is_empty()) {
        let hint = did_you_mean(name, release.volumes.iter().map(|volume| volume.name.as_str()));
        report.add(Diagnostic::error(Code::UndefinedVolume, format!("there is no volume `{name}`")).maybe_help(hint));
    } else if found.is_empty() && !report.has_errors() {
        let error = Diagnostic::error(
            Code::NotInDocker,
            format!("there is nothing to import from Docker's project `{project}`"),
        );
        report.add(error.help("if the project has another name there, pass `-p NAME`"));
    }
    found
}
