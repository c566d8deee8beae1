//! `images`.

use davit_deploy::Stop;
use davit_document::Text;
use davit_object::kinds::POD;
use davit_plan::objects::status;

use crate::Running;

/// The image of one container, or of a service that has none.
pub struct ImageRow {
    /// That of its pod, or else of its workload.
    pub name: Text,
    pub service: Text,
    pub repository: Text,
    /// Empty for an image that is named by its digest alone.
    pub tag: Text,
    /// Empty if the image is named by its tag alone, and no node has started it.
    pub digest: Text,
}

impl Running<'_> {
    pub fn images(&self, named: &[String]) -> Result<Vec<ImageRow>, Stop> {
        let (members, mut rows) = (self.block_on(self.members(named))?, Vec::new());
        for member in members.list.iter().filter(|member| member.is_deployed()) {
            let pods = Vec::from_iter(member.replicas(members.state.all(POD)).into_iter().map(|(_, pod)| pod));
            for object in pods.iter().copied().chain(pods.is_empty().then_some(&member.workload)) {
                let Some(fields) = member.container_in(object) else { continue };
                let started =
                    status::container(object, &member.container).map_or("", |own| own.status.get("imageID").text());
                let [repository, tag, digest] = parts(fields.get("image").text(), started).map(Text::from);
                rows.push(ImageRow {
                    name: object.name().into(),
                    service: member.name.clone(),
                    repository,
                    tag,
                    digest,
                });
            }
        }
        Ok(rows)
    }
}

/// The repository, the tag and the digest. `started` is what the node calls the image.
fn parts<'a>(image: &'a str, started: &'a str) -> [&'a str; 3] {
    let (name, digest) = image.split_once('@').map_or((image, None), |(name, digest)| (name, Some(digest)));
    let usual = if digest.is_some() { "" } else { "latest" };
    let (repository, tag) = name.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).unwrap_or((name, usual));
    [repository, tag, digest.or(started.find("sha256:").map(|start| &started[start..])).unwrap_or_default()]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_registrys_port_is_no_tag() {
        assert_eq!(parts("host:5000/app", "host:5000/app@sha256:b"), ["host:5000/app", "latest", "sha256:b"]);
        assert_eq!(parts("host:5000/app:1@sha256:a", "sha256:b"), ["host:5000/app", "1", "sha256:a"]);
        assert_eq!(parts("app@sha256:a", ""), ["app", "", "sha256:a"]);
    }
}
