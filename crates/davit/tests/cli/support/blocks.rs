//! Block files, and the cases in `tests/blocks`.

use serde_json::{Value, json};

use super::{Objects, Project, documents, repository};

pub struct BlockCase {
    pub name: String,
    pub project: Project,
    pub expected: Value,
}

pub fn block_cases() -> Vec<BlockCase> {
    let entries = std::fs::read_dir(repository().join("crates/davit/tests/blocks")).unwrap();
    let case = |folder: std::path::PathBuf| {
        let read = |name: &str| std::fs::read_to_string(folder.join(name)).unwrap();
        let text = read("case.yaml");
        let head = documents(&text).remove(0);
        // The blocks stay as they were typed.
        let blocks = &text[text.find("blocks:").unwrap()..];
        let file = format!("objects: {}\n{blocks}", json!([{"render": head["render"], "use": head["use"]}]));
        let name = folder.file_name().unwrap().to_str().unwrap().into();
        BlockCase { name, project: Project::blocks(&file), expected: documents(&read("expected.yaml")).remove(0) }
    };
    let cases: Vec<BlockCase> =
        entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()).map(case).collect();
    assert_eq!(cases.len(), 49);
    cases
}

impl Project {
    pub fn blocks(file: &str) -> Self {
        Project::empty().with("blocks.yaml", file)
    }

    #[track_caller]
    pub fn render(&self, arguments: &str) -> Objects {
        Objects::of(self.davit_json(&format!("render blocks.yaml {arguments}")).succeeds())
    }

    #[track_caller]
    pub fn render_refused(&self, arguments: &str, code: &str) -> Value {
        self.davit_json(&format!("render blocks.yaml {arguments}")).refuses(code)
    }
}
