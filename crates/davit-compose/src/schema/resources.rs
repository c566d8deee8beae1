//! The top-level keys, and what services refer to.

use super::Printed::{Always, IfSet, Never};
use super::Shape::{self, *};
use super::Short::Key;
use super::{DRIVER_OPTIONS, Identity, SERVICE, TEXTS, field};

pub(crate) const FILE: Shape = Object(&[
    field("configs", Named(&CONFIG)),
    field("include", Any).printed(Never),
    field("models", Named(&MODEL)).printed(Never),
    field("name", Text),
    field("networks", Named(&Nullable(&NETWORK))),
    field("secrets", Named(&SECRET)),
    field("services", Named(&SERVICE)).printed(Always),
    field("version", Text).printed(Never),
    field("volumes", Named(&Nullable(&VOLUME))),
]);

pub(crate) const INCLUDE: Shape = List(
    &Short(
        Key("path"),
        &Object(&[
            field("env_file", Several(&Path, Identity::Never)),
            field("path", Several(&Path, Identity::Never)).required(),
            field("project_directory", Path),
        ]),
    ),
    Identity::Never,
);

pub(crate) const EXTERNAL: Shape = Object(&[field("name", Text)]);

const NETWORK: Shape = Object(&[
    field("attachable", Flag),
    field("driver", Text),
    field("driver_opts", DRIVER_OPTIONS),
    field("enable_ipv4", Flag).printed(IfSet),
    field("enable_ipv6", Flag).printed(IfSet),
    field("external", Flag),
    field("internal", Flag),
    field("ipam", IPAM).printed(Always),
    field("labels", Pairs),
    field("name", Text),
]);

const IPAM: Shape = Object(&[
    field(
        "config",
        List(
            &Object(&[
                field("aux_addresses", Pairs),
                field("gateway", Text),
                field("ip_range", Text),
                field("subnet", Text),
            ]),
            Identity::Subnet,
        ),
    ),
    field("driver", Text),
    field("options", Pairs),
]);

const VOLUME: Shape = Object(&[
    field("driver", Text),
    field("driver_opts", DRIVER_OPTIONS),
    field("external", Flag),
    field("labels", Pairs),
    field("name", Text),
]);

const SECRET: Shape = Object(&[
    field("driver", Text),
    field("driver_opts", DRIVER_OPTIONS),
    field("environment", Text),
    field("external", Flag),
    field("file", Path),
    field("labels", Pairs),
    field("name", Text),
    field("template_driver", Text),
]);

const CONFIG: Shape = Object(&[
    field("content", Text),
    field("environment", Text),
    field("external", Flag),
    field("file", Path),
    field("labels", Pairs),
    field("name", Text),
    field("template_driver", Text),
]);

const MODEL: Shape = Object(&[
    field("context_size", Int),
    field("model", Text).required(),
    field("name", Text),
    field("runtime_flags", TEXTS),
]);
