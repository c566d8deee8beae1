//! The numbers behind the names of an image's users and groups.

use std::io::{self, Read};

use davit_object::image::{Account, ImageFacts, plain_id};

use crate::wanted::Names;

const FILE_BYTES: u64 = 4 << 20;

/// An image's `/etc/passwd` and `/etc/group`, each None until a layer has had it or has removed it.
#[derive(Default)]
pub(crate) struct Accounts {
    pub(crate) files: [Option<String>; 2],
}

pub(crate) const FILE_NAMES: [&str; 2] = ["passwd", "group"];

impl Accounts {
    pub(crate) fn is_complete(&self) -> bool {
        self.files.iter().all(Option::is_some)
    }

    /// Takes what is still missing from a tar archive that has the files in `folder`. The top layer comes first.
    pub(crate) fn read_layer(&mut self, archive: impl Read, folder: &str) -> io::Result<()> {
        let mut hides_lower_layers = false;
        // Raw, since the crate would keep a long name in memory, however long.
        for entry in tar::Archive::new(archive).entries()?.raw(true) {
            let mut entry = entry?;
            let path = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
            let Some(name) = path.trim_start_matches(['.', '/']).strip_prefix(folder) else { continue };
            hides_lower_layers |= name == ".wh..wh..opq";
            let Some(position) = FILE_NAMES.iter().position(|own| name.trim_start_matches(".wh.") == *own) else {
                continue;
            };
            if self.files[position].is_none() {
                let mut bytes = Vec::new();
                entry.by_ref().take(FILE_BYTES).read_to_end(&mut bytes)?;
                self.files[position] = Some(String::from_utf8_lossy(&bytes).into_owned());
            }
        }
        for file in self.files.iter_mut().filter(|_| hides_lower_layers) {
            file.get_or_insert_default();
        }
        Ok(())
    }

    /// Adds the numbers of the `names` that `facts` lack.
    pub(crate) fn answer(&self, names: &Names, facts: &mut ImageFacts) {
        let [users, groups] = self.files.each_ref().map(|file| file.as_deref().unwrap_or_default());
        let ids = |file: &str, name: &str| {
            let line = file.lines().find(|line| line.split(':').next() == Some(name))?;
            let mut fields = line.split(':').skip(2).map(plain_id);
            Some((fields.next()??, fields.next().flatten()))
        };
        let (missing_users, missing_groups) = names.missing_in(facts);
        for name in missing_users {
            let account = ids(users, &name).and_then(|(uid, gid)| Some(Account { uid, gid: gid? }));
            facts.users.insert(name, account);
        }
        for name in missing_groups {
            let gid = ids(groups, &name).map(|(gid, _)| gid);
            facts.groups.insert(name, gid);
        }
    }
}
