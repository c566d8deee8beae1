//! The manual's main example, from Docker to a cluster.

use super::{project, restarts, within};
use crate::support::{Namespace, Project, real_image, registry, repository};

const MIGRATION: &str = "from django.db import migrations
class Migration(migrations.Migration):
    dependencies = [('notes', '0001_initial')]
    operations = [migrations.RunSQL(\"UPDATE notes_note SET text = upper(text)\")]";

#[test]
#[ignore = "needs a node; run tools/test"]
fn a_real_application_moves_with_its_data_and_is_released_rolled_back_and_restored() {
    let namespace = Namespace::create();
    ["postgres", "redis", "nginx", "python"].into_iter().for_each(|program| drop(real_image(program)));
    let project = Project::copy_of(&repository().join("examples/notes"))
        .with(".env", format!("COMPOSE_PROJECT_NAME={}\nPORT=18017", namespace.name));
    let docker = |arguments: &str| namespace.docker(&project.folder, arguments).succeeds();
    let davit = |arguments: &str| namespace.locking(&project, &format!("{arguments} --registry {}", registry()));
    let curl = |address: &str| format!("curl -fsS --max-time 30 --noproxy '*' {address}");
    let in_cluster = |path: &str| {
        curl(&format!(
            "$(kubectl get pods -l app.kubernetes.io/name=proxy -o jsonpath='{{.items[0].status.podIP}}'){path}"
        ))
    };

    docker("compose up -d");
    namespace.eventually(&format!("{} -d first", curl("localhost:18017")));
    namespace.eventually(&format!("{} | grep first", curl("localhost:18017")));
    assert_eq!(davit("up -d").succeeds().codes("warning"), [""; 0]);
    assert_eq!((namespace.sh(&in_cluster("/")), restarts(&namespace)), (String::new(), 0));

    davit("volumes import --from-docker --replace").refuses("claim-in-use");
    docker("compose stop -t 2");
    davit("volumes import --from-docker").refuses("volume-not-empty");
    let run = davit("volumes import --from-docker --replace").succeeds();
    assert!(run.stderr.contains("Imported cache:/data, data, static"), "{run:?}");
    docker("compose down -v -t 0");
    assert_eq!(namespace.sh(&in_cluster("/")), "first\n");
    assert!(namespace.sh(&in_cluster("/static/style.css")).starts_with("body"));
    namespace.sh(&format!("{} -d second", in_cluster("/")));
    namespace.eventually(&format!("{} | grep second", in_cluster("/")));
    assert_eq!(restarts(&namespace), 0);

    davit("volumes export data -o backup.tar").succeeds();
    let proxy = namespace.names("pods -l app.kubernetes.io/name=proxy");
    project.write("app/notes/migrations/0002_upper.py", MIGRATION);
    project.write("app/notes/static/new.css", "new");
    davit("up -d").succeeds();
    assert_eq!(
        namespace.eventually(&in_cluster("/")) + &namespace.sh(&in_cluster("/static/new.css")),
        "FIRST\nSECOND\nnew"
    );
    assert_eq!(namespace.names("pods -l app.kubernetes.io/name=proxy"), proxy);
    davit("rollback").succeeds();
    assert_eq!(within(&namespace, "deploy/web", "ls notes/static"), "style.css\n");
    davit("volumes import data backup.tar --replace").succeeds();
    assert_eq!((namespace.eventually(&in_cluster("/")), restarts(&namespace)), ("first\nsecond\n".into(), 0));
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn a_bound_folder_comes_from_docker_before_the_first_up() {
    let (namespace, outside) = (Namespace::create(), Project::empty());
    let project = project(&format!(
        "name: {}\nservices: {{app: {{<<: *box, volumes: ['{}/a,b:/data', './big:/big']}}}}",
        namespace.name,
        outside.folder.display()
    ));
    namespace
        .docker(&project.folder, "compose run --rm app sh -c 'echo own >/data/f; chown 70:71 /data/f; chmod 700 /data'")
        .succeeds();
    namespace.docker(&project.folder, "compose down").succeeds();
    namespace.davit(&project, "volumes import --from-docker").succeeds().message("not-in-docker");
    namespace.up(&project, "");
    assert_eq!(
        within(&namespace, "app-0", "cat /data/f; stat -c '%u:%g %a' /data /data/f"),
        "own\n0:0 700\n70:71 644\n"
    );
}
