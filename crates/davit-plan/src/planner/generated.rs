//! Keeps the values that davit has generated for `x-davit.variables`, before anything uses them.

use base64::prelude::{BASE64_STANDARD, Engine};
use davit_document::{Code, Diagnostic, quoted_list};
use davit_object::kinds::SECRET;
use davit_object::release::{Generated, ValueOrigin};
use davit_object::{Object, Release, Role};

use crate::objects::claims::is_unbound;
use crate::objects::configs::{configs_read_by, is_among};
use crate::objects::identity::service_of;
use crate::objects::records::{variables_id, variables_in, variables_secret};
use crate::operation::{Risk, Task};
use crate::{ClusterState, Identity, Operation, Plan};

/// With `replaces_data`, the values of a backup may take the place of the stored ones. It comes first in the plan.
pub(super) fn keep(identity: &Identity, release: &Release, state: &ClusterState, replaces_data: bool, plan: &mut Plan) {
    let mut tasks = Vec::new();
    for (owner, is_shared) in [(identity.clone(), false), (identity.main_copy(), true)] {
        let mut stored = variables_in(state.objects.get(&variables_id(&owner)));
        let differs = |own: &&Generated| stored.get(&own.name).is_none_or(|value| value.text() != own.value);
        let changed = Vec::from_iter(release.generated.iter().filter(|own| own.is_shared == is_shared).filter(differs));
        let replaced = quoted_list(changed.iter().map(|own| &own.name).filter(|name| stored.contains(name)));
        if !replaced.is_empty() {
            plan.obstacles.extend(obstacle(
                identity,
                &replaced,
                replaces_data,
                !state.own_workloads(identity, release).is_empty(),
            ));
        }
        if !changed.is_empty() {
            stored.extend(changed.iter().map(|own| (own.name.clone(), &own.value)));
            let secret = variables_secret(&owner, &stored);
            let text =
                format!("Keeping {} in the Secret {}", quoted_list(changed.iter().map(|own| &own.name)), secret.name());
            tasks.push(Task::from(Operation::Record(vec![secret])).announced(text));
        }
    }
    plan.before.0.splice(..0, (!tasks.is_empty()).then_some(tasks));
    let new = release.generated.iter().filter(|own| own.origin == ValueOrigin::New && !replaces_data);
    plan.risks.extend(new.filter_map(|variable| unknown_to_data(release, state, variable)));
}

fn obstacle(identity: &Identity, names: &str, replaces_data: bool, is_running: bool) -> Option<Diagnostic> {
    if !replaces_data {
        let error = Diagnostic::error(Code::VariableReplaced, format!("another run has just generated {names}"));
        return Some(error.help("nothing has been changed; run the same command again"));
    }
    let message = format!("the backup's data needs other values for {names} than the services run with");
    let down = identity.command("down");
    let help = format!("run `{down}`, which keeps the volumes. Then restore the backup, and run `davit up -d`");
    is_running.then(|| Diagnostic::error(Code::VariableReplaced, message).help(help))
}

/// A database takes its password only when it is first started.
fn unknown_to_data(release: &Release, state: &ClusterState, variable: &Generated) -> Option<Risk> {
    let holds_it = |secret: &&Object| {
        let mut values =
            secret.body.get("data").children().filter_map(|value| BASE64_STANDARD.decode(value.text()).ok());
        secret.is(SECRET) && values.any(|value| String::from_utf8_lossy(&value).contains(variable.value.as_str()))
    };
    let (secrets, claims) = (Vec::from_iter(release.objects.iter().filter(holds_it)), state.claims());
    let is_concerned = |workload: &&Object| {
        workload.role == Role::Workload
            && claims.mounted_by(workload).any(|claim| !is_unbound(claim))
            && secrets.iter().any(|secret| is_among(secret, &configs_read_by(workload).collect()))
    };
    let services = quoted_list(release.objects.iter().filter(is_concerned).filter_map(service_of));
    let change = format!("`{}` gets a new value, but {services} has data that may need an earlier one", variable.name);
    let message = |severity: fn(Code, String) -> Diagnostic| {
        severity(Code::VariableReplaced, change.clone()).at(variable.span, "")
    };
    let help =
        "to keep the earlier value, set it in your shell for this one run. If there was none, pass `--accept-changes`";
    (!services.is_empty()).then(|| Risk {
        refusal: message(Diagnostic::error).help(help),
        accepted: Some(message(Diagnostic::note)),
        changes: vec![change.clone()],
        is_certain: true,
    })
}
