//! The routes that a file states for a proxy, and certificates.

use serde_json::{Value, json};

use crate::support::{Objects, Project, documents, each, lines, text};

const RULE: &str = "traefik.http.routers.r.rule=Host(`shop.example.com`)";
const SOCKET: &str = "'/var/run/docker.sock:/var/run/docker.sock'";

/// The first label is on line 6.
fn labelled(labels: &[&str]) -> String {
    let labels = String::from_iter(labels.iter().map(|label| format!("\n      - {}", json!(label))));
    format!("services:\n  app:\n    image: app\n    expose: [3000]\n    labels:{labels}\n")
}

/// Each rule as `SCHEME://HOST PATH SERVICE:PORT`.
fn routes(objects: &Objects, name: &str) -> Vec<String> {
    let spec = &objects.get(&format!("Ingress/{name}"))["spec"];
    let route = |rule: &Value| {
        let (path, mut entries) = (&rule["http"]["paths"][0], spec["tls"].as_array().into_iter().flatten());
        let is_secure = entries.any(|entry| entry["hosts"].as_array().is_some_and(|own| own.contains(&rule["host"])));
        let (backend, end) = (&path["backend"]["service"], if path["pathType"] == "Exact" { "$" } else { "" });
        let address = format!("{}{}{end}", rule["host"].as_str().unwrap_or("*"), text(&path["path"]));
        format!(
            "http{}://{address} {}:{}",
            if is_secure { "s" } else { "" },
            text(&backend["name"]),
            backend["port"]["number"]
        )
    };
    spec["rules"].as_array().unwrap().iter().map(route).collect()
}

#[test]
fn labels_and_variables_for_a_proxy_give_the_objects_of_davits_own_label() {
    let own = Project::new(&labelled(&["davit.expose=shop.example.com/api"])).convert("");
    let of_traefik = labelled(&[
        "traefik.enable=true",
        "traefik.http.routers.plain.rule=Host(`shop.example.com`)",
        "traefik.http.routers.plain.entrypoints=web",
        "traefik.http.routers.plain.middlewares=secure@docker",
        "traefik.http.middlewares.secure.redirectScheme.scheme=https",
        "traefik.http.routers.r.rule=Host(`Shop.example.com`) && PathPrefix(`/api`)",
        "traefik.http.routers.r.tls.certResolver=le",
    ]);
    let of_nginx = "services: {app: {image: app, expose: [3000],
        environment: {VIRTUAL_HOST: shop.example.com, VIRTUAL_PATH: /api, LETSENCRYPT_HOST: shop.example.com}}}";
    for compose in [of_traefik.as_str(), of_nginx] {
        let objects = Project::new(compose).convert("");
        for name in ["Ingress/app", "Service/app-ingress", "NetworkPolicy/app"] {
            assert_eq!(objects.get(name), own.get(name), "{compose}");
        }
        assert_eq!(objects.warnings(), [""; 0]);
    }
}

#[test]
fn hosts_paths_ports_and_schemes_come_along_and_a_label_of_davit_wins() {
    let secure = "traefik.http.routers.r.entrypoints=websecure";
    for (labels, right) in [
        (&[RULE][..], &["http://shop.example.com/ app-ingress:3000"][..]),
        (
            &[RULE, secure, "traefik.http.services.s.loadbalancer.server.port=81"],
            &["https://shop.example.com/ app-ingress:81"],
        ),
        (
            &["traefik.http.routers.r.rule=Host(`a.example`) || Host(`b.example`) && Path(`/x`)"],
            &["http://a.example/ app-ingress:3000", "http://b.example/x$ app-ingress:3000"],
        ),
        (&[RULE, secure, "davit.expose.tls=false"], &["http://shop.example.com/ app-ingress:3000"]),
        (&[RULE, "davit.expose=other.example"], &["https://other.example/ app-ingress:3000"]),
        (
            &[RULE, "davit.expose=other.example", "traefik.http.services.s.loadbalancer.server.port=81"],
            &["https://other.example/ app-ingress:81"],
        ),
    ] {
        assert_eq!(routes(&Project::new(&labelled(labels)).convert(""), "app"), right, "{labels:?}");
    }
    for off in ["traefik.enable=false", "davit.expose=false"] {
        let objects = Project::new(&labelled(&[RULE, "traefik.http.routers.r.middlewares=auth@file", off])).convert("");
        assert!(!objects.names().contains(&"Ingress/app") && objects.warnings().is_empty(), "{off}");
    }
    let shared = "x-v: &v {image: a, environment: {VIRTUAL_HOST: a.example}}
services: {db: *v, web: {<<: *v, networks: [default, proxy]}}\nnetworks: {proxy: {external: true}}";
    let objects = Project::new(shared).convert("");
    assert!(
        routes(&objects, "web") == ["http://a.example/ web-ingress:80"] && !objects.names().contains(&"Ingress/db")
    );
}

#[test]
fn what_no_outside_proxy_has_served_is_not_published() {
    for compose in [
        labelled(&[RULE, "traefik.enable="]),
        labelled(&[RULE]) + "    networks: [back]\nnetworks: {back: {internal: true}}",
        "services: {app: {image: pihole/pihole, environment: {VIRTUAL_HOST: a.example}}}".into(),
        "services: {app: {image: a, environment: {VIRTUAL_HOST: a.example}}, proxy: {image: traefik}}".into(),
        labelled(&[RULE]) + "  proxy: {image: traefik, profiles: [other]}",
    ] {
        assert!(!Project::new(&compose).convert("").names().contains(&"Ingress/app"), "{compose}");
    }
}

#[test]
fn a_route_with_a_restriction_is_refused_at_its_line() {
    let router = |key: &str| format!("traefik.http.routers.r.{key}");
    for (key, words) in [
        ("middlewares=auth@file", "the middleware `auth@file`"),
        ("entrypoints=web,vpn", "the entry point `vpn`"),
        ("tls.options=mutual@file", "TLS options"),
        ("service=api@internal", "exactly one service"),
    ] {
        let error = Project::new(&labelled(&[RULE, &router(key)])).refused("", "route-not-carried");
        assert!(text(&error["message"]).contains(words) && lines(&error) == [7], "{error}");
    }
    for (rule, code, words) in [
        ("Host(`a.example`) && ClientIP(`10.0.0.0/8`)", "route-not-carried", "davit.Ingress.annotations"),
        ("Host(`a.example`) && !PathPrefix(`/admin`)", "route-not-carried", "conditions"),
        ("Host(`app.localhost`)", "route-not-carried", "loopback"),
        ("Host(`127.0.0.1`)", "route-not-carried", "loopback"),
        ("PathPrefix(\"/a`)||Host(`other.example\")", "route-not-carried", "plain path"),
        ("Host(`a.example`", "bad-label", "at character 17"),
    ] {
        let error = Project::new(&labelled(&[&router(&format!("rule={rule}"))])).refused("", code);
        assert!(error.to_string().contains(words) && lines(&error) == [6], "{error}");
    }
    let hidden =
        [RULE, &router("priority=900"), "traefik.http.routers.s.rule=Host(`shop.example.com`) && PathPrefix(`/admin`)"];
    assert!(Project::new(&labelled(&hidden)).refused("", "route-not-carried").to_string().contains("priority"));
    let internal = "services: {app: {image: a, environment: {VIRTUAL_HOST: a.example, NETWORK_ACCESS: internal}}}";
    assert!(Project::new(internal).refused("", "route-not-carried").to_string().contains("NETWORK_ACCESS"));

    let stated = [RULE, &router("middlewares=auth@file"), "davit.expose=shop.example.com"];
    let unrelated = [&stated[..], &["davit.Ingress.annotations.team=shop"]].concat();
    assert_eq!(Project::new(&labelled(&unrelated)).convert("").warnings(), ["route-not-carried"]);
    let tcp = ["traefik.tcp.routers.r.middlewares=lan@file", "davit.exposePlain.3000=true"];
    assert_eq!(Project::new(&labelled(&tcp)).convert("").warnings(), ["route-not-carried"]);
    let annotation = "davit.Ingress.annotations.traefik.ingress.kubernetes.io/router.middlewares=auth@file";
    assert_eq!(Project::new(&labelled(&[&stated[..], &[annotation]].concat())).convert("").warnings(), [""; 0]);
}

fn with_traefik(keys: &str, labels: &[&str]) -> Project {
    Project::new(&format!("{}  proxy: {{image: 'traefik:v3.5', {keys}}}", labelled(labels)))
}

/// The content of the file that Traefik sees at a path which ends so.
fn file_at(objects: &Objects, workload: &str, end: &str) -> String {
    let find = |list: &Value, key: &str, end: &str| {
        list.as_array().unwrap().iter().find(|own| text(&own[key]).ends_with(end)).unwrap().clone()
    };
    let mount = find(&objects.container(workload)["volumeMounts"], "mountPath", end);
    let volume = find(&objects.pod(workload)["volumes"], "name", text(&mount["name"]));
    match volume["configMap"]["name"].as_str() {
        Some(name) => text(&objects.get(&format!("ConfigMap/{name}"))["data"][text(&mount["subPath"])]).into(),
        None => objects.secret(text(&volume["secret"]["secretName"]), text(&mount["subPath"])),
    }
}

#[test]
fn a_traefik_of_the_project_gets_its_routes_in_a_file_however_it_is_configured() {
    let labels = [
        RULE,
        "traefik.http.routers.r.middlewares=gzip@docker,auth@file",
        "traefik.http.middlewares.gzip.compress=true",
    ];
    let file = |name: &str| format!("volumes: [{SOCKET}, './{name}:/etc/traefik/{name}:ro']");
    for keys in [
        format!("command: --providers.docker --providers.docker.network proxy --ping, volumes: [{SOCKET}]"),
        format!("environment: {{TRAEFIK_PROVIDERS_DOCKER: 'true', TRAEFIK_PING: 'true'}}, volumes: [{SOCKET}]"),
        file("traefik.yml"),
        file("traefik.toml"),
    ] {
        let project = with_traefik(&keys, &labels).with("traefik.toml", "[ping]\r\n[providers.docker]\r\n");
        let objects =
            project.with("traefik.yml", "\u{feff}ping: {}\nproviders:\n  docker:\n").convert("--ref pr-1 --freeze off");
        let http = &documents(&file_at(&objects, "Deployment/proxy-pr-1", "docker-routes.yaml"))[0]["http"];
        assert_eq!(http["routers"]["r"]["middlewares"], json!(["gzip", "auth@file"]), "{keys}");
        let balancer = &http["services"][text(&http["routers"]["r"]["service"])]["loadBalancer"];
        assert_eq!(balancer["servers"], json!([{"url": "http://app-pr-1:3000"}]));
        assert_eq!(objects.warnings(), [""; 0]);
        let container = objects.container("Deployment/proxy-pr-1");
        let settings = match container["args"].as_array().map(Vec::len) {
            Some(1) => file_at(&objects, "Deployment/proxy-pr-1", "/davit-traefik/traefik.yaml"),
            Some(_) => container["args"].to_string(),
            None => objects.get("Secret/proxy-pr-1-env")["data"].to_string().to_lowercase(),
        };
        assert!(
            settings.contains("ping") && settings.contains("directory") && !settings.contains("docker"),
            "{settings}"
        );
        assert!(
            !container.to_string().contains("docker.sock")
                && !objects.names().iter().any(|name| name.starts_with("Ingress/"))
        );
    }
}

#[test]
fn the_names_in_its_own_files_stay_apart_from_those_in_labels_and_passwords_stay_secret() {
    let keys = format!(
        "command: --providers.docker --providers.file.filename=/more.yml, volumes: [{SOCKET}, './more.yml:/more.yml:ro']"
    );
    let labels = [RULE, "traefik.http.routers.r.middlewares=auth", "traefik.http.middlewares.auth.basicauth.users=a:b"];
    let objects = with_traefik(&keys, &labels)
        .with("more.yml", "http: {routers: {x: {middlewares: [auth, auth@docker]}}} # me@docker.example")
        .convert("--freeze off");
    assert!(
        file_at(&objects, "Deployment/proxy", "0-more.yml").contains("[auth, auth-docker@file]}}} # me@docker.example")
    );
    assert!(!objects.get("Deployment/app").to_string().contains("a:b"));
    let [routes, middlewares] =
        ["routes", "middlewares"].map(|name| file_at(&objects, "Deployment/proxy", &format!("docker-{name}.yaml")));
    assert_eq!(documents(&routes)[0]["http"]["routers"]["r-docker"]["middlewares"], json!(["auth-docker"]));
    assert_eq!(documents(&middlewares)[0]["http"]["middlewares"]["auth-docker"]["basicauth"]["users"], json!(["a:b"]));
    assert!(
        objects.names().contains(&"ConfigMap/proxy-davit-routes")
            && objects.names().contains(&"Secret/proxy-davit-middlewares")
    );
}

#[test]
fn a_traefik_of_the_project_is_not_opened_past_its_restrictions() {
    let keys = |labels: &str| {
        format!("command: --providers.docker, ports: ['80:80', '127.0.0.1:8080:8080'], labels: {{{labels}}}")
    };
    let listed = [RULE, "traefik.http.middlewares.lan.ipallowlist.sourcerange=10.0.0.0/8"];
    for (labels, words) in
        [("davit.exposePlain: 'true'", "loopback"), ("davit.exposePlain.80.type: NodePort", "the client's")]
    {
        assert!(
            with_traefik(&keys(labels), &listed).refused("", "route-not-carried").to_string().contains(words),
            "{labels}"
        );
    }
    let in_template = keys("davit.expose.80: a.example")
        .replace("docker,", "docker --providers.file.filename=/a.yml, volumes: ['./a.yml:/a.yml:ro'],");
    let project = with_traefik(&in_template, &[RULE])
        .with("a.yml", "http: {middlewares: {lan: {ipAllowList: {{ env \"LAN\" }} }}}");
    assert!(project.refused("", "route-not-carried").to_string().contains("the client's"));
    let singleton = with_traefik(&keys("davit.singleton: 'true'"), &[RULE]);
    assert!(singleton.refused("--ref pr-1", "route-not-carried").to_string().contains("main copy"));
    with_traefik(&keys("davit.exposePlain.80: 'true'"), &listed).convert("").get("Service/proxy-lb");
    assert_eq!(lines(&with_traefik(&keys(""), &["traefik.http.routers.r.rule=Host(a)"]).refused("", "bad-label")), [6]);
}

fn exposed(acme: &str, labels: &str) -> Project {
    Project::new(&format!(
        "x-davit: {{{acme}}}\nservices: {{app: {{image: a, ports: ['80'], labels: {{{labels}}}}}}}
secrets: {{chain: {{file: chain.pem}}, key: {{file: key.pem}}}}"
    ))
}

#[test]
fn each_host_gets_a_certificate_of_its_own_and_lego_may_read_only_those() {
    let labels = "davit.expose: 'a.example, b.example/x'";
    let objects = exposed("acme: {email: ops@example.com}", labels).convert("-p shop");
    assert_eq!(
        each(&objects.get("Ingress/app")["spec"]["tls"], "secretName"),
        json!(["a.example-tls", "b.example-tls"])
    );
    assert_eq!(
        objects.get("Role/davit-acme-shop")["rules"][1]["resourceNames"],
        json!(["a.example-tls", "b.example-tls", "acme.shop"])
    );
    assert_eq!(
        each(&objects.get("Ingress/davit-acme-shop")["spec"]["rules"], "host"),
        json!(["a.example", "b.example"])
    );

    let has = |acme: &str, flags: &str, start: &str| {
        exposed(acme, labels).convert(flags).names().iter().any(|name| name.starts_with(start))
    };
    assert!(!has("acme: {email: a@b.example, serviceAccountName: acme}", "", "Role"));
    assert!(
        has("acme: {issuer: public}", "", "Certificate/a.example-tls")
            && !has("acme: {issuer: public}", "", "Deployment/davit")
    );
    assert!(!has("acme: {email: a@b.example}", "--untrusted -n preview", "Deployment/davit"));
    let provided = exposed("acme: {issuer: public}", "davit.expose: a.example, davit.expose.tls: a.example-tls");
    assert!(!provided.convert("").names().contains(&"Certificate/a.example-tls"));
    for (acme, code) in [
        ("{}", "missing-key"),
        ("{email: '../x@y'}", "bad-value"),
        ("{issuer: a, server: 'https://a.example'}", "conflicting-keys"),
    ] {
        exposed(&format!("acme: {acme}"), labels).refused("", code);
    }
}

#[test]
fn only_traefik_gets_a_pod_for_the_redirect_and_only_for_hosts_of_its_own() {
    let redirects =
        |labels: &str| exposed("", labels).convert("-p shop").names().contains(&"Deployment/davit-redirect-shop");
    for (labels, right) in [
        ("davit.expose: a.example, davit.expose.class: traefik", true),
        ("davit.expose: a.example, davit.expose.class: public, davit.expose.redirect: traefik", true),
        ("davit.expose: a.example, davit.expose.class: nginx", false),
        ("davit.expose: a.example, davit.expose.class: traefik, davit.expose.redirect: 'false'", false),
        ("davit.expose: a.example, davit.expose.class: traefik, davit.expose.tls: 'false'", false),
        ("davit.expose: '*', davit.expose.class: traefik", false),
    ] {
        assert_eq!(redirects(labels), right, "{labels}");
    }
}

#[test]
fn own_certificate_files_must_fit_each_other_and_the_host() {
    let pair = |host: &str| {
        rcgen::generate_simple_self_signed([host.to_owned()])
            .map(|own| (own.cert.pem(), own.signing_key.serialize_pem()))
            .unwrap()
    };
    let ((chain, key), (other_chain, other_key)) = (pair("*.example.com"), pair("other.example"));
    let with = |chain: &str, key: &str| {
        let labels = "davit.expose: shop.example.com, davit.expose.tls.certificate: chain, davit.expose.tls.key: key";
        exposed("", labels).with("chain.pem", chain).with("key.pem", key)
    };
    let objects = with(&format!("\u{feff}{}", chain.replace('\n', "\r\n")), &key).convert("");
    assert_eq!(
        (objects.secret("app-tls", "tls.crt"), objects.secret("app-tls", "tls.key")),
        (chain.clone(), key.clone())
    );
    assert!(objects.pod("Deployment/app")["volumes"].is_null());
    for (chain, key, words) in [
        (&chain, &other_key, "does not belong"),
        (&other_chain, &other_key, "not valid for"),
        (&key, &chain, "no certificate"),
    ] {
        assert!(with(chain, key).refused("", "bad-certificate").to_string().contains(words), "{words}");
    }
}
