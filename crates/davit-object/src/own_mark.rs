//! How davit knows its own output: chiefly by the first line of each file, which says whose it is.

const WORDS: &str = "Written by davit, which replaces it. Scope: ";
/// Within the output folder, it holds the new files until all of them are whole.
pub const STAGING_FOLDER: &str = ".davit-staging";

#[derive(Clone, Copy)]
pub enum OwnMark {
    Yaml,
    Json,
    Template,
}

impl OwnMark {
    fn brackets(self) -> (&'static str, &'static str) {
        match self {
            OwnMark::Yaml => ("# ", ""),
            OwnMark::Json => (r#"{"$comment": ""#, r#"","#),
            OwnMark::Template => ("{{- /* ", " */ -}}"),
        }
    }

    pub fn line(self, scope: impl std::fmt::Display) -> String {
        let (start, end) = self.brackets();
        format!("{start}{WORDS}{scope}{end}")
    }

    /// None if davit did not write this text.
    pub fn scope(text: &str) -> Option<&str> {
        let line = text.trim_start_matches('\u{feff}').lines().next()?.trim_end();
        [OwnMark::Yaml, OwnMark::Json, OwnMark::Template]
            .map(OwnMark::brackets)
            .into_iter()
            .find_map(|(start, end)| line.strip_prefix(start)?.strip_prefix(WORDS)?.strip_suffix(end))
    }
}
