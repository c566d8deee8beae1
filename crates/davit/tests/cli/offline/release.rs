//! What the conversion tells the commands that run a project.

use davit_document::{Disk, Report};
use davit_object::release::{Condition, Dependency, Port};
use davit_object::{Owner, Role};

use crate::support::Project;

#[test]
fn each_service_knows_its_workload_and_each_object_its_owner() {
    let project = Project::new(
        "services:
  my_web: {image: web, ports: ['8080:80'], environment: [A=b], depends_on: {migrate: {condition: service_completed_successfully}}}
  logs: {image: logs, labels: {davit.partOf: my_web}}
  migrate: {image: web, volumes: [files:/f]}
volumes: {files: }",
    );
    let (disk, mut report) = (Disk::new(project.folder.clone()), Report::default());
    let mut loaded = davit_compose::load(&Default::default(), &disk, &mut report).unwrap().into_project(&mut report);
    let options = davit_convert::Options { namespace: Some("shop".into()), ..Default::default() };
    let release = davit_convert::convert(&mut loaded, &options, &disk, &mut report).release;

    let [logs, migrate, web] = &release.services[..] else { panic!("three services") };
    assert_eq!(
        (web.workload.to_string().as_str(), web.workload.namespace.as_deref()),
        ("deployment/my-web", Some("shop"))
    );
    assert_eq!((&logs.workload, logs.container.as_str(), logs.is_parent), (&web.workload, "logs", false));
    assert_eq!(web.ports, [Port { target: 80, published: Some(8080), protocol: "TCP" }]);
    assert_eq!(
        web.dependencies,
        [Dependency { service: "migrate".into(), condition: Condition::Completed, restarts: false, is_required: true }]
    );

    let with_role = |role: Role| {
        let objects = release.objects.iter().filter(move |object| object.role == role);
        Vec::from_iter(objects.map(|object| (object.base_name(), object.owner.clone())))
    };
    assert_eq!(with_role(Role::Environment), [("my-web-env", Owner::Service("my_web".into()))]);
    assert_eq!(with_role(Role::Claim), [("files", Owner::Volume("files".into()))]);
    let job = release.objects.iter().find(|object| object.id() == migrate.workload).unwrap();
    assert_eq!((job.base_name(), job.has_hashed_name()), ("migrate", true));
}
