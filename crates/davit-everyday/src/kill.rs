//! `kill`, with a signal after which the program may go on.

use davit_deploy::Stop;
use davit_document::{Code, Diagnostic};
use davit_object::kinds::POD;
use davit_plan::state::service_not_running;
use davit_volume::Script;

use crate::Running;

impl Running<'_> {
    /// To the first process of each container of the `named` services, or else of all. Kubernetes itself sends no such signal.
    pub fn signal(&self, named: &[String], signal: &str) -> Result<(), Stop> {
        self.block_on(async {
            let members = self.members(named).await?;
            for member in &members.list {
                let pods = members.state.all(POD).filter(|pod| member.owns(pod) && member.runs_in(pod));
                if pods.clone().next().is_none() && !named.is_empty() {
                    return Err(service_not_running(&member.name).into());
                }
                for pod in pods {
                    let failure = |cause: &str| {
                        let message = format!("cannot send the signal to service `{}`, since {cause}", member.name);
                        Err(Diagnostic::error(Code::CannotStart, message)
                            .help("`davit restart` replaces its pods")
                            .into())
                    };
                    if self.scope().identity.shares(&member.workload) {
                        return failure("it is a singleton, which a command with `--ref` never changes");
                    } else if ["shareProcessNamespace", "hostPID"].iter().any(|key| pod.spec().get(key).is_true()) {
                        return failure("its program is not the first process that it sees");
                    }
                    let (container, text) = (&member.container, r#"kill -"$1" 1"#);
                    let script = Script { pod: pod.name(), container, start: &[], text, arguments: &[signal] };
                    match script.run(&self.pods(), None, async |_| Ok(())).await? {
                        // A container that ends at the signal takes the shell along.
                        Some(0 | crate::ends::KILLED) => {}
                        Some(_) => return failure("its shell does not know the signal, or may not send it"),
                        None => return failure("its image has no `sh`"),
                    }
                }
            }
            Ok(())
        })
    }
}
