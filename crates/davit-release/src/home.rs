//! What the command line and the project say together about where it runs.

use davit_compose::Project;
use davit_convert::Home;
use davit_document::{Code, Diagnostic, Report, Text};

/// The kubeconfig's context. It is an error if the project pins another than the `given` one.
pub fn context(home: &Home, given: Option<&str>, report: &mut Report) -> Option<String> {
    let Some(pinned) = &home.context else { return given.map(String::from) };
    if let Some(given) = given.filter(|given| pinned.value != *given) {
        let message =
            format!("this project runs only in the context `{}`, but `--context` names `{given}`", pinned.value);
        let error = Diagnostic::error(Code::WrongContext, message).at(pinned.span, "");
        report.add(error.help("leave out `--context`, or choose another environment with `-E`"));
    }
    Some(pinned.value.to_string())
}

/// For a command that converts nothing.
pub fn helper_image(project: Option<&Project>, given: Option<&str>) -> Text {
    let of_project = project.and_then(|project| project.extensions.dig(&["x-davit", "helperImage"]).as_str());
    given.or(of_project).unwrap_or(davit_convert::HELPER_IMAGE).into()
}
