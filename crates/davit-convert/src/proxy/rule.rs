//! Traefik's rules and constraints: calls such as ``Host(`a`)``, joined by `&&`, `||`, `!` and brackets.

use davit_document::{Code, Diagnostic, Node, Text};

const DEEPEST: usize = 64;
const MOST_ALTERNATIVES: usize = 1000;
const MATCHERS: [&str; 19] = [
    "alpn",
    "clientip",
    "header",
    "headerregexp",
    "headers",
    "headersregexp",
    "host",
    "hostheader",
    "hostregexp",
    "hostsni",
    "hostsniregexp",
    "label",
    "labelregex",
    "method",
    "path",
    "pathprefix",
    "pathregexp",
    "query",
    "queryregexp",
];

pub(super) enum Rule {
    /// Its name is in lower case.
    Call(Text, Vec<Text>),
    Not(Box<Rule>),
    All(Vec<Rule>),
    Any(Vec<Rule>),
}

/// One kind of request that a rule matches, as an Ingress can state it.
#[derive(Clone, Default)]
pub(super) struct Match {
    pub(super) host: Option<Text>,
    pub(super) path: Option<Text>,
    pub(super) is_exact: bool,
}

struct Parser<'t>(&'t str);

impl Rule {
    pub(super) fn parse(node: &Node) -> Result<Self, Box<Diagnostic>> {
        let mut parser = Parser(node.text());
        let rule = parser.any(0).and_then(|rule| match parser.0.trim() {
            "" => Ok(rule),
            _ => Err("`&&`, `||` or its end"),
        });
        rule.map_err(|expected| {
            let position = node.text()[..node.text().len() - parser.0.len()].chars().count() + 1;
            let error = Diagnostic::error(Code::BadLabel, "Traefik could not read this rule");
            let error = error.at(node.span.or(node.key_span), format!("at character {position}, it needs {expected}"));
            Box::new(error.help("write it as in Host(`shop.example.com`) && PathPrefix(`/api`)"))
        })
    }

    pub(super) fn calls(&self, matcher: &str) -> bool {
        match self {
            Rule::Call(name, _) => name == matcher,
            Rule::Not(rule) => rule.calls(matcher),
            Rule::All(rules) | Rule::Any(rules) => rules.iter().any(|rule| rule.calls(matcher)),
        }
    }

    pub(super) fn holds(&self, call: &impl Fn(&[Text]) -> bool) -> bool {
        match self {
            Rule::Call(_, arguments) => call(arguments),
            Rule::Not(rule) => !rule.holds(call),
            Rule::All(rules) => rules.iter().all(|rule| rule.holds(call)),
            Rule::Any(rules) => rules.iter().any(|rule| rule.holds(call)),
        }
    }

    /// None if it asks for more than one host and one path at a time.
    pub(super) fn matches(&self) -> Option<Vec<Match>> {
        let found = match self {
            Rule::Call(name, arguments) => {
                let of = |argument: &Text| match name.as_str() {
                    "host" | "hostheader" => Some(Match { host: Some(argument.to_lowercase()), ..Match::default() }),
                    "path" | "pathprefix" => {
                        Some(Match { host: None, path: Some(argument.clone()), is_exact: name == "path" })
                    }
                    _ => None,
                };
                arguments.iter().map(of).collect::<Option<_>>()?
            }
            Rule::Not(_) => return None,
            Rule::Any(rules) => rules.iter().map(Rule::matches).collect::<Option<Vec<_>>>()?.concat(),
            Rule::All(rules) => rules.iter().try_fold(vec![Match::default()], |so_far, rule| {
                let next = rule.matches().filter(|next| next.len() * so_far.len() <= MOST_ALTERNATIVES)?;
                so_far.iter().flat_map(|one| next.iter().map(|other| one.and(other))).collect::<Option<Vec<_>>>()
            })?,
        };
        Some(found).filter(|found| found.len() <= MOST_ALTERNATIVES)
    }
}

impl Match {
    fn and(&self, other: &Match) -> Option<Match> {
        let is_twice = (self.host.is_some() && other.host.is_some()) || (self.path.is_some() && other.path.is_some());
        (!is_twice).then(|| Match {
            host: self.host.clone().or(other.host.clone()),
            path: self.path.clone().or(other.path.clone()),
            is_exact: self.is_exact || other.is_exact,
        })
    }
}

/// `Err` says what should have come next.
type Parsed<T> = Result<T, &'static str>;

impl Parser<'_> {
    fn skip(&mut self, token: &str) -> bool {
        self.0 = self.0.trim_start();
        self.0.strip_prefix(token).map(|rest| self.0 = rest).is_some()
    }

    fn list<T>(&mut self, separator: &str, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.skip(separator) {
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn any(&mut self, depth: usize) -> Parsed<Rule> {
        self.list("||", |parser| parser.list("&&", |parser| parser.one(depth)).map(Rule::All)).map(Rule::Any)
    }

    fn one(&mut self, depth: usize) -> Parsed<Rule> {
        let rule = if depth > DEEPEST {
            return Err("fewer than 64 levels of brackets");
        } else if self.skip("!") {
            return Ok(Rule::Not(Box::new(self.one(depth + 1)?)));
        } else if self.skip("(") {
            self.any(depth + 1)?
        } else {
            let (name, rest) = self.0.split_at(self.0.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(self.0.len()));
            let name = Some(name.to_ascii_lowercase()).filter(|name| MATCHERS.contains(&name.as_str()));
            let name = name.ok_or("a matcher such as `Host`")?;
            self.0 = rest;
            self.skip("(").then_some(()).ok_or("`(`")?;
            Rule::Call(name.into(), self.list(",", Self::text)?)
        };
        self.skip(")").then_some(rule).ok_or("`)`")
    }

    fn text(&mut self) -> Parsed<Text> {
        const NEEDED: &str = "a value in backticks";
        if self.skip("`") {
            let (text, rest) = self.0.split_once('`').ok_or("a closing backtick")?;
            self.0 = rest;
            return Ok(text.into());
        }
        let mut values = serde_json::Deserializer::from_str(self.0).into_iter::<String>();
        let text = values.next().and_then(Result::ok).ok_or(NEEDED)?;
        self.0 = &self.0[values.byte_offset()..];
        Ok(text.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(rule: &str) -> String {
        let show = |Match { host, path, is_exact }: Match| {
            format!("{}{}{}", host.unwrap_or("*".into()), path.unwrap_or_default(), if is_exact { "$" } else { "" })
        };
        match Rule::parse(&rule.into()).map(|rule| rule.matches()) {
            Ok(Some(matches)) => Vec::from_iter(matches.into_iter().map(show)).join(" "),
            Ok(None) => "more".into(),
            Err(_) => "error".into(),
        }
    }

    #[test]
    fn a_rule_gives_hosts_and_paths_only_if_it_asks_for_nothing_else() {
        for (rule, right) in [
            ("Host(`A.example`, \"b.example\")", "a.example b.example"),
            (" (Host(`a`) || Host(`b`))\n&& PathPrefix(`/x`) || Path(`/y`)", "a/x b/x */y$"),
            ("Host(`a`) && !PathPrefix(`/admin`)", "more"),
            ("Host(`a`) || Host(`b`) && ClientIP(`10.0.0.0/8`)", "more"),
            ("PathPrefix(`/a`) && Path(`/a/b`)", "more"),
            ("Host('a')", "error"),
            ("Host(`a`", "error"),
            ("Host(`a`) Host(`b`)", "error"),
            ("Hots(`a`)", "error"),
            ("", "error"),
            (&"(".repeat(100_000), "error"),
        ] {
            assert_eq!(read(rule), right, "{rule:.80}");
        }
    }
}
