//! The pod that orders and renews certificates with lego. It makes its Secrets itself, so no `down` or rollback touches them.

use std::collections::BTreeSet;

use davit_document::{Code, Diagnostic, Map, Node, Report, Text, text};
use davit_object::Object;
use davit_object::helper::{INSTALL_TOOLS, Load, TOOLS, kubelet_escaped, with_lent_shell};
use davit_object::kinds::{ROLE, ROLE_BINDING, SERVICE_ACCOUNT};
use davit_object::marks::{ACME_ACCOUNT, ACME_SETTINGS, HTTPS};
use davit_object::names::{label_value, short_hash, slug};

use super::redirect::PRIORITY;
use super::settings::Acme;
use super::{ByClass, Site, ordered_secret};
use crate::plan::Plan;

const SCRIPT: &str = include_str!("lego.sh");

pub(super) fn objects(
    plan: &Plan,
    acme: &Acme,
    by_class: &ByClass<BTreeSet<&str>>,
    report: &mut Report,
) -> Vec<Object> {
    let (site, account) = (Site::new(plan, "acme", acme.span), text!("acme.{}", slug(&plan.project.name)));
    let hosts = Vec::from_iter(BTreeSet::from_iter(by_class.values().flatten().copied()).into_iter().map(Text::from));
    let mut objects = match acme.service_account {
        Some(_) => Vec::new(),
        None => permissions(&site, hosts.iter().map(|host| ordered_secret(host)).chain([account.clone()]), report),
    };
    let spec = pod(&site, acme, &account, &hosts);
    // Two pods would order twice.
    let mut server = site.server(spec, Some(Map::of("type", "Recreate")));
    server[0]
        .body
        .branch("metadata")
        .set("annotations", Map::of(ACME_ACCOUNT, account).with(ACME_SETTINGS, settings_hash(acme)));
    objects.extend(server);
    for (class, hosts) in by_class {
        // ingress-nginx allows a dot only in this type of path.
        let path = Map::of("path", "/.well-known/acme-challenge/").with("pathType", "ImplementationSpecific");
        let annotations = Map::of(PRIORITY.0, text!("{}", 2 * PRIORITY.1));
        objects.push(site.ingress(class, hosts.iter().map(|host| (*host, path.clone())), annotations));
    }
    objects
}

/// After a failure, other settings are tried at once.
fn settings_hash(acme: &Acme) -> Text {
    short_hash([&acme.server, &acme.email, &acme.image, acme.ca.as_deref().unwrap_or_default()].join("\n"))
}

fn pod(site: &Site, acme: &Acme, account: &str, hosts: &[Text]) -> Map {
    let plan = site.plan;
    let mount = |name: &str| Map::of("name", name).with("mountPath", text!("/{name}"));
    let copying = |purpose: &str, image: &str, script: &str| {
        site.container(purpose, image, script, &[])
            .with("resources", Load::Copying.resources())
            .with("volumeMounts", vec![mount(&TOOLS[1..])])
    };
    let copies = vec![
        copying("tools", &plan.settings.helper_image, INSTALL_TOOLS),
        copying("lego", &acme.image, &text!("cp /lego {TOOLS}/")),
    ];
    let labels = Node::from(plan.naming.labels(false).with(HTTPS, label_value(&plan.project.name))).to_json();
    let variables = [
        ("DAVIT_SERVER", acme.server.as_str()),
        ("DAVIT_EMAIL", &acme.email),
        ("DAVIT_CA", acme.ca.as_deref().unwrap_or_default()),
        ("DAVIT_ACCOUNT", account),
        ("DAVIT_SETTINGS", &settings_hash(acme)),
        ("DAVIT_LABELS", &labels),
    ]
    .map(|(name, value)| Map::of("name", name).with_any("value", kubelet_escaped(value)));
    let container = with_lent_shell(site.container("acme", &acme.curl_image, SCRIPT, hosts))
        .with("env", Node::list(variables))
        .with("resources", Load::Copying.resources())
        .with("volumeMounts", vec![mount(&TOOLS[1..]), mount("davit-work")])
        .with("terminationMessagePolicy", "FallbackToLogsOnError");
    let volume = |name: &str, medium: Option<&str>| Map::of("name", name).with("emptyDir", Map::of("medium", medium));
    Map::of("serviceAccountName", acme.service_account.as_ref().unwrap_or(&site.identity.name))
        .with("automountServiceAccountToken", true)
        .with("initContainers", copies)
        .with("containers", vec![container])
        .with("volumes", vec![volume(&TOOLS[1..], None), volume("davit-work", Some("Memory"))])
}

fn permissions(site: &Site, secrets: impl Iterator<Item = Text>, report: &mut Report) -> Vec<Object> {
    let (name, cluster) = (&site.identity.name, &site.plan.options.cluster);
    let need = "lego's pod needs a Role that lets it create Secrets, and read and change its own";
    let message = match cluster.forbids_roles {
        true => Diagnostic::error(Code::AcmePermission, format!("{need}, and you may not create Roles")),
        false => Diagnostic::note(Code::AcmePermission, format!("{need}; the role `edit` may not create one")),
    };
    let kubectl = text!("kubectl -n {} create", cluster.namespace);
    let steps = [
        format!("{kubectl} serviceaccount acme"),
        format!("{kubectl} role acme --verb get,create,patch --resource secrets"),
        format!("{kubectl} rolebinding acme --role acme --serviceaccount {}:acme", cluster.namespace),
    ];
    let help = match cluster.forbids_roles {
        true => {
            "have an administrator run these commands once, and then add `serviceAccountName: acme` to `x-davit.acme`"
        }
        false => "`x-davit.acme.serviceAccountName` names an account that has these permissions already",
    };
    report
        .add(message.at(site.identity.span, "").help(help).steps(steps.into_iter().filter(|_| cluster.forbids_roles)));

    let rule =
        |verbs: Vec<&str>| Map::of("apiGroups", vec![""]).with("resources", vec!["secrets"]).with("verbs", verbs);
    // RBAC cannot limit `create` to names.
    let rules = vec![rule(vec!["create"]), rule(vec!["get", "patch"]).with("resourceNames", Node::list(secrets))];
    let role = Map::of("apiGroup", ROLE.group()).with("kind", ROLE.name).with("name", name);
    let account = Map::of("kind", SERVICE_ACCOUNT.name).with("name", name);
    vec![
        site.object(SERVICE_ACCOUNT, Map::of("automountServiceAccountToken", false)),
        site.object(ROLE, Map::of("rules", rules)),
        site.object(ROLE_BINDING, Map::of("subjects", vec![account]).with("roleRef", role)),
    ]
}
