//! Finds offline what the API server would refuse, or a pod would hang on. No message holds a value, which may be secret.

mod fields;
mod network;
mod pod;
mod rules;

use davit_document::{Code, Diagnostic, Node, Report, Span, did_you_mean};
use davit_object::Object;
use davit_object::schema::{Type, kinds};

struct Checker<'a> {
    object: &'a Object,
    allow_unknown_fields: bool,
    report: &'a mut Report,
}

pub fn check(object: &Object, allow_unknown_fields: bool, report: &mut Report) {
    let errors = report.diagnostics.len();
    let mut checker = Checker { object, allow_unknown_fields, report };
    let of = checker.head();
    checker.value("the object", &object.body, of);
    if of == Type::ANY {
        checker.value("`metadata`", object.body.get("metadata"), Type("meta.v1.ObjectMeta"));
    }
    // The rules would only echo a field of the wrong shape.
    if checker.report.diagnostics[errors..]
        .iter()
        .all(|diagnostic| diagnostic.severity != davit_document::Severity::Error)
    {
        checker.rules(of != Type::ANY);
    }
}

impl Checker<'_> {
    fn head(&mut self) -> Type {
        let body = &self.object.body;
        let (api_version, kind) = (body.get("apiVersion").text(), self.object.kind());
        if api_version.is_empty() || kind.is_empty() || !kind.chars().all(|c| c.is_ascii_alphanumeric()) {
            self.fail(Code::MissingKey, body, "an object needs an `apiVersion` and a `kind`");
            return Type::ANY;
        }
        let of = Type::of_kind(api_version, kind);
        let of_version = || kinds().filter(|(version, _)| *version == api_version).map(|(_, kind)| kind);
        if of == Type::ANY && of_version().next().is_some() && !self.allow_unknown_fields {
            let elsewhere =
                kinds().filter(|(_, known)| *known == kind).map(|(version, _)| format!("it is in `{version}`")).max();
            let error = Diagnostic::error(Code::UnknownField, format!("`{api_version}` has no kind `{kind}`"));
            self.report
                .add(error.at(body.get("kind").span, "").maybe_help(elsewhere.or(did_you_mean(kind, of_version()))));
        }
        of
    }

    /// A block may serve several objects, so the message also says which one this is.
    fn located(&self, diagnostic: Diagnostic, span: Span) -> Diagnostic {
        let (span, object) = (span.or(self.object.body.span), self.object.body.span);
        let label = format!("in this {}", self.object.kind());
        if span == object { diagnostic.at(span, "") } else { diagnostic.at(span, "").also(object, label) }
    }

    fn fail(&mut self, code: Code, node: &Node, message: impl Into<String>) {
        self.report.add(self.located(Diagnostic::error(code, message), node.span));
    }
}
