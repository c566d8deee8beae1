//! `up --data-from`, `up --expires` and `down --expired`.

use std::process::ExitCode;

use davit_deploy::{Application, Destination, Stop};
use davit_document::{Code, Diagnostic, Text};
use davit_object::Release;
use davit_object::names::slug;
use davit_plan::planner::DownOptions;
use davit_plan::planner::preview::{choose_source, require};
use davit_plan::state::Installation;
use davit_release::Purpose;
use jiff::Timestamp;

use super::address::Address;
use super::{Outcome, Run};
use crate::args::deploy::{Down, PreviewFlags, Services};
use crate::console::Terminal;

/// The copy whose data a preview gets.
pub(super) struct DataSource<'a> {
    pub(super) application: Application<'a>,
    /// Today's files, converted with its names.
    pub(super) release: Release,
}

impl PreviewFlags {
    /// Refuses the flags for a main copy. It gives None unless there is data to copy.
    pub(super) fn check<'a>(
        &self,
        address: &Address,
        application: &Application,
        console: &'a Terminal,
    ) -> Result<Option<DataSource<'a>>, Stop> {
        let Some(flag) = self.data_from.as_ref().map(|_| "--data-from").or(self.expires.map(|_| "--expires")) else {
            return Ok(None);
        };
        if self.data_from.is_some() && address.target.conversion.selection.load.untrusted {
            let error = Diagnostic::error(Code::Untrusted, "`--untrusted` refuses `--data-from`");
            return Err(error.help("a stranger's code would get that data, and its generated passwords").into());
        }
        let (identity, homes) = (&application.scope().identity, console.run().homes(address));
        let of_context = application.scope().api.context.namespace.as_deref().map(Text::from);
        let homes =
            Vec::from_iter(homes.iter().chain([address]).flat_map(Address::likely_namespaces).chain(of_context));
        require(identity, address.destination.namespace.is_some(), &homes, flag)?;
        let Some(name) = self.data_from.as_deref() else { return Ok(None) };
        if application.keeps_own_data()? {
            return Ok(None);
        }
        let likely = || {
            homes.iter().cloned().chain([name].into_iter().chain(self.data_namespace.as_deref()).map(slug)).collect()
        };
        let found = application.installations(likely)?.list;
        let wanted = Some(name).filter(|name| *name != "main").map(slug);
        let other = choose_source(identity, (wanted.as_deref(), self.data_namespace.as_deref()), &homes, &found)?;

        let mut target = address.target.clone();
        let selection = &mut target.conversion.selection;
        selection.git_ref = Some(other.slug.as_deref().unwrap_or_default().into());
        selection.namespace = Some(other.namespace.to_string());
        let application = Application::connect(address.of(other).destination, other.identity(), console)?;
        let services = Services::default();
        let (mut source, _) = console.run().quiet_source(&target, &services)?;
        source.copies_data = true;
        let release = source.prepare(Purpose::Names, &application, console)?.release;
        Ok(Some(DataSource { application, release }))
    }
}

impl Address {
    fn of(&self, other: &Installation) -> Address {
        let destination = Destination { namespace: Some(other.namespace.clone()), ..self.destination.clone() };
        Address { identity: other.identity(), destination, ..self.clone() }
    }
}

impl Run {
    /// One that cannot be removed does not keep the others.
    pub(super) fn down_expired(&mut self, args: &Down) -> Outcome {
        let (address, now, mut due) = (self.address_alone(&args.target)?, Timestamp::now(), Vec::new());
        let list = |application: &Application, console: &Terminal| address.installations(application, console);
        let code = self.quietly().in_cluster(address.clone(), list, |_, found| {
            due.extend(found.into_iter().filter(|own| own.project == address.identity.project && own.is_expired(now)));
            Ok(ExitCode::SUCCESS)
        })?;
        due.retain(|own| address.identity.slug.is_none() || own.slug == address.identity.slug);
        if due.is_empty() {
            self.say("No preview has expired");
        }
        let (external_claims, helper_image) = (address.external_claims.clone(), address.helper_image.clone());
        let options = DownOptions {
            removes_volumes: true,
            external_claims,
            helper_image,
            if_expired_by: Some(now),
            grace: args.timeout,
            services: Vec::new(),
        };
        let mut outcome = Ok(code);
        for preview in &due {
            let mut run = Run::new(self.disk.working_dir().into(), self.format, self.is_strict);
            let removed =
                run.change(address.of(preview), args.dry_run, |application, _| application.down(&options, true));
            run.print_messages();
            match removed {
                Ok(code) if code != ExitCode::SUCCESS => return Ok(code),
                removed => outcome = outcome.and(removed),
            }
        }
        outcome
    }
}
