//! An image's configuration to the facts that conversion needs. They hold no credential, since they get committed.

use std::time::Duration;

use davit_document::{Node, Text, clean_path, command_has_password, has_password, is_secret_variable};
use davit_object::image::{Healthcheck, ImageFacts};

/// The words in the name of a variable or an option that announce a host.
const HOST_WORDS: [&str; 9] = ["addr", "broker", "endpoint", "host", "master", "node", "server", "upstream", "url"];
/// Each program, with the variable that its official image sets.
const PROXIES: [(&str, &str); 4] = [
    ("nginx", "NGINX_VERSION="),
    ("haproxy", "HAPROXY_VERSION="),
    ("openresty", "RESTY_VERSION="),
    ("varnishd", "VARNISH_SIZE="),
];

/// `config` is the part with `User`, `Env` and so on, as a registry or `docker image inspect` gives it.
pub(crate) fn of_config(config: &Node) -> ImageFacts {
    let words = |key: &str| Vec::from_iter(config.get(key).items().iter().map(|word| Text::from(word.text())));
    let (variables, entrypoint, command) = (words("Env"), words("Entrypoint"), words("Cmd"));
    let paths = config.get("Volumes").entries().map(|(path, _)| clean_path(&std::path::Path::new("/").join(path)));
    let is_proxy = |(program, variable): &(&str, &str)| {
        let mut programs = entrypoint.iter().chain(&command).flat_map(|word| word.split_whitespace());
        variables.iter().any(|own| own.starts_with(variable))
            || programs.any(|word| word.rsplit('/').next() == Some(program))
    };
    let mut facts = ImageFacts {
        user: config.get("User").text().into(),
        volumes: paths
            .map(|path| path.to_string_lossy().replace('\\', "/").into())
            .filter(|path| path != "/")
            .collect(),
        ports: config.get("ExposedPorts").entries().map(|(port, _)| port.into()).collect(),
        healthcheck: healthcheck(config),
        proxy: PROXIES.into_iter().find(is_proxy).map(|(program, _)| program.into()),
        ..ImageFacts::default()
    };
    if facts.healthcheck.take_if(|check| has_credential(&check.command)).is_some() {
        facts.withheld.insert("HEALTHCHECK".into(), Vec::new());
    }
    for (name, value) in variables.iter().filter_map(|variable| variable.split_once('=')) {
        // `admin:1234` in a variable for a password only looks like an address.
        let is_secret = is_secret_variable(name, value)
            || has_password(value)
            || ["USER", "LOGIN"].iter().any(|word| {
                name.to_uppercase().contains(word) && !name.to_uppercase().contains("HOST") && !value.contains("://")
            });
        let found = hosts(if is_secret { "" } else { name }, value, !is_secret);
        if !found.is_empty() && is_secret {
            facts.withheld.insert(name.into(), found);
        } else if !found.is_empty() {
            facts.variables.insert(name.into(), value.into());
        }
    }
    let line = [entrypoint.as_slice(), &command].concat();
    let parts = Vec::from_iter(line.iter().flat_map(|word| word.split_whitespace()));
    let is_secret = has_credential(&line) || parts.iter().any(|part| tells(part) && !part.contains(['/', '$']));
    let announced = parts
        .iter()
        .zip([""].iter().chain(&parts))
        .map(|(part, before)| part.split_once('=').unwrap_or((before, part)));
    let found =
        Vec::from_iter(announced.flat_map(|(name, value)| hosts(if is_secret { "" } else { name }, value, !is_secret)));
    if !found.is_empty() && is_secret {
        facts.withheld.insert(if command.is_empty() { "ENTRYPOINT" } else { "CMD" }.into(), found);
    } else if !found.is_empty() {
        (facts.entrypoint, facts.command) = (entrypoint, command);
    }
    facts
}

fn tells(word: &str) -> bool {
    is_secret_variable(word, "")
}

/// The names in `value` that could be those of services: they stand where a host does, and have no dot.
fn hosts(name: &str, value: &str, takes_addresses: bool) -> Vec<Text> {
    let name = name.to_lowercase();
    let is_announced = name == "-h" || HOST_WORDS.iter().any(|word| name.contains(word));
    let host = |part: &str| {
        let after_login = part.rsplit_once('@').map(|(_, rest)| rest.trim_start_matches("tcp("));
        let in_url = after_login.or(part.split_once("://").map(|(_, rest)| rest));
        let address = in_url.unwrap_or(part).split(['/', '?', ')']).next()?;
        let (host, port) = address.split_once(':').unwrap_or((address, ""));
        let has_place = in_url.is_some() || (takes_addresses && (is_announced || port.parse::<u16>().is_ok()));
        let is_name = host.starts_with(|c: char| c.is_ascii_alphabetic())
            && host.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        (has_place && is_name && host != "localhost").then(|| Text::from(host))
    };
    value.split([',', ';', ' ', '"', '\'']).filter_map(host).collect()
}

fn has_credential(command: &[Text]) -> bool {
    command_has_password(&Vec::from_iter(command.iter().map(Text::as_str)))
}

fn healthcheck(config: &Node) -> Option<Healthcheck> {
    let fields = config.get("Healthcheck");
    let mut test = fields.get("Test").items().iter().map(|word| Text::from(word.text()));
    let shell = Vec::from_iter(config.get("Shell").items().iter().map(|word| Text::from(word.text())));
    let start = match test.next()?.as_str() {
        "CMD" => Vec::new(),
        "CMD-SHELL" if shell.is_empty() => vec!["/bin/sh".into(), "-c".into()],
        "CMD-SHELL" => shell,
        _ => return None,
    };
    // To the engine, zero means the default.
    let positive = |key: &str| fields.get(key).as_int().filter(|number| *number > 0);
    let duration = |key: &str| {
        positive(key).map(|nanoseconds| Duration::from_millis(nanoseconds.unsigned_abs().div_ceil(1_000_000)))
    };
    Some(Healthcheck {
        command: start.into_iter().chain(test).collect(),
        interval: duration("Interval"),
        timeout: duration("Timeout"),
        start_period: duration("StartPeriod"),
        start_interval: duration("StartInterval"),
        retries: positive("Retries"),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn facts(config: serde_json::Value) -> ImageFacts {
        of_config(&serde_json::from_value(config).unwrap_or_default())
    }

    #[test]
    fn only_variables_with_a_host_are_kept_and_no_password() {
        let found = facts(json!({"Env": [
            "PATH=/bin:/usr/bin", "MODE=production", "DOCS=https://example.com/a", "API_TOKEN=swordfish", "ADMIN_PASSWORD=swordfish:1234",
            "GO_URL=app:swordfish@tcp(db:3306)/shop", "JDBC_URL=jdbc:oracle:thin:scott/swordfish@db:1521/x", "BASIC_USERS=swordfish:12345",
            "DB_HOST=my_db", "CACHE=redis://cache:6379/0", "PEERS=a:1,b:2", "DATABASE_URL=postgres://app:swordfish@my_db/shop",
        ]}));
        assert_eq!(Vec::from_iter(found.variables.keys()), ["CACHE", "DB_HOST", "PEERS"]);
        let withheld = Vec::from_iter(found.withheld.iter().map(|(name, hosts)| format!("{name} {}", hosts.join(","))));
        assert_eq!(withheld, ["DATABASE_URL my_db", "GO_URL db", "JDBC_URL db"]);
        assert!(!format!("{found:?}").contains("swordfish"));
    }

    #[test]
    fn a_command_or_health_check_with_a_password_is_left_out() {
        for line in [
            "app --db postgres://app:swordfish@db/x",
            "app --password=swordfish http://db",
            "app --token swordfish http://db",
            "sqlcmd -S db -U sa -P swordfish",
            "mongosh --host db -u root -p swordfish",
            "curl -u admin:swordfish http://db",
            "redis-cli -h db -a swordfish ping",
            "mysqladmin -h db -pswordfish ping",
        ] {
            let found = facts(json!({"Cmd": ["sh", "-c", line], "Healthcheck": {"Test": ["CMD-SHELL", line]}}));
            assert!(
                !format!("{found:?}").contains("swordfish") && found.withheld.contains_key("HEALTHCHECK"),
                "{line}: {found:?}"
            );
        }
        for line in
            ["pg_isready -h db -p5432", "env NODE_ENV=production app --host db", "mysqladmin -h db -p$PASSWORD ping"]
        {
            let found = facts(json!({"Cmd": ["sh", "-c", line], "Healthcheck": {"Test": ["CMD-SHELL", line]}}));
            assert!(found.healthcheck.is_some() && found.command.len() == 3, "{line}: {found:?}");
        }
    }
}
