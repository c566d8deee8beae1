//! Notes on a new revision who has released which commit. Only then is it worth the time to find that out.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use davit_document::{Map, Text, run_program};
use davit_object::Object;
use davit_object::kinds::SELF_SUBJECT_REVIEW;
use davit_object::marks::{AUTHOR, COMMIT, LOGIN, REVISION};

use super::Run;
use crate::Stop;

const GIT_PATIENCE: Duration = Duration::from_secs(5);

impl Run<'_> {
    pub(super) async fn record(&self, objects: &[Object]) -> Result<(), Stop> {
        let Some((last, others)) = objects.split_last() else { return Ok(()) };
        let mut last = last.clone();
        if last.label(REVISION).is_some() {
            let (folder, login) = (self.executor.checkout.as_deref(), self.login().await);
            let author = variable(&["GITHUB_ACTOR", "GITLAB_USER_LOGIN"])
                .or_else(|| git(folder?, &["config", "user.name"]))
                .or_else(|| variable(&["USER", "USERNAME"]));
            // A rollback has the commit of the revision that it brings back.
            let commit = last.annotation(COMMIT).map(Text::from).or_else(|| {
                let of_checkout =
                    |folder| git(folder, &["describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"]);
                folder.and_then(of_checkout).or_else(|| variable(&["GITHUB_SHA", "CI_COMMIT_SHA"]))
            });
            for (key, value) in [(AUTHOR, author), (LOGIN, login), (COMMIT, commit)] {
                last.body.branch("metadata").branch("annotations").set(key, value);
            }
        }
        for object in others.iter().chain([&last]) {
            self.collection(object).apply(object).await?;
        }
        Ok(())
    }

    async fn login(&self) -> Option<Text> {
        let review = self.executor.api.of(SELF_SUBJECT_REVIEW, "").create(Map::new(), Map::new()).await.ok()?;
        review.status().dig(&["userInfo", "username"]).as_str().map(Text::from)
    }
}

fn variable(names: &[&str]) -> Option<Text> {
    names.iter().find_map(|name| one_line(&std::env::var(name).ok()?))
}

fn git(folder: &Path, arguments: &[&str]) -> Option<Text> {
    let mut command = Command::new("git");
    command.current_dir(folder).args(["--no-optional-locks", "-c", "core.fsmonitor=false"]).args(arguments);
    one_line(&run_program(command, GIT_PATIENCE).ok().filter(|output| output.failure.is_none())?.stdout)
}

fn one_line(text: &str) -> Option<Text> {
    Some(Text::from_iter(text.trim().chars().filter(|c| !c.is_control()).take(100))).filter(|line| !line.is_empty())
}
