//! `ps --format`. Of Go's templates, it takes what scripts use: fields, `json .`, and a leading `table`.

use serde_json::Value;

use crate::terminal;

const FIELDS: [&str; 12] = [
    "ID",
    "Name",
    "Service",
    "Image",
    "State",
    "Status",
    "Health",
    "ExitCode",
    "CreatedAt",
    "Ports",
    "Restarts",
    "Reason",
];

#[derive(Clone)]
pub(crate) enum PsFormat {
    Table,
    Json,
    Template(Template),
}

#[derive(Clone)]
pub(crate) struct Template {
    is_table: bool,
    /// Each field with the text before it. The empty name stands for the whole row.
    fields: Vec<(String, &'static str)>,
    end: String,
}

impl PsFormat {
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        match text {
            "table" => Ok(PsFormat::Table),
            "json" => Ok(PsFormat::Json),
            _ => Template::parse(text).map(PsFormat::Template).ok_or_else(|| {
                format!(
                    "write `table`, `json`, or a template with fields such as {{{{.Name}}}}; those are {}",
                    FIELDS.join(", ")
                )
            }),
        }
    }
}

impl Template {
    fn parse(text: &str) -> Option<Self> {
        let (is_table, text) = text.strip_prefix("table").map_or((false, text), |rest| (true, rest.trim_start()));
        let (text, mut fields) = (text.replace("\\t", "\t").replace("\\n", "\n"), Vec::new());
        let mut rest = text.as_str();
        while let Some((before, action)) = rest.split_once("{{") {
            let (action, after) = action.split_once("}}")?;
            let field = match action.trim() {
                "json ." => "",
                action => FIELDS.into_iter().find(|field| action.strip_prefix('.') == Some(field))?,
            };
            fields.push((before.to_owned(), field));
            rest = after;
        }
        (!fields.is_empty()).then(|| Template { is_table, fields, end: rest.to_owned() })
    }

    /// `rows` are those of `--format json`.
    pub(crate) fn fill(&self, rows: impl Iterator<Item = Value>) -> String {
        let line = |value_of: &dyn Fn(&str) -> String| {
            String::from_iter(self.fields.iter().map(|(before, field)| format!("{before}{}", value_of(field))))
                + &self.end
        };
        let lines = rows.map(|row| {
            line(&|field| match if field.is_empty() { &row } else { &row[field] } {
                Value::String(text) => text.clone(),
                Value::Null => String::new(),
                other => other.to_string(),
            })
        });
        if !self.is_table {
            return lines.map(|line| line + "\n").collect();
        }
        let cells = |line: String| Vec::from_iter(line.split('\t').map(String::from));
        terminal::table(&Vec::from_iter([line(&str::to_uppercase)].into_iter().chain(lines).map(cells)))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_template_gives_a_line_for_each_row() {
        let fill =
            |text| Template::parse(text).map(|own| own.fill([json!({"Name": "{{.ID}}", "ExitCode": 3})].into_iter()));
        assert_eq!(fill("<{{ .Name }}:{{.ExitCode}}{{.Health}}>").unwrap(), "<{{.ID}}:3>\n");
        assert_eq!(fill("{{json .}}").unwrap().trim().parse::<Value>().unwrap()["ExitCode"], 3);
        let table = fill(r"table {{.Name}}\t{{.ExitCode}}").unwrap();
        assert_eq!(Vec::from_iter(table.split_whitespace()), ["NAME", "EXITCODE", "{{.ID}}", "3"]);
        assert_eq!(["yaml", "{{.Nme}}", "{{.Name", "{{range .}}"].map(fill), [None, None, None, None]);
    }
}
