//! The top-level keys, and what services refer to.

use super::Printed::{Always, IfSet, Never};
use super::Shape::{self, *};
use super::Short::OneKey;
use super::{DRIVER_OPTIONS, Identity, SERVICE, TEXTS, field};
use crate::Key;

pub(crate) const FILE: Shape = Object(&[
    field(Key::Configs, Named(&CONFIG)),
    field(Key::Include, Any).printed(Never),
    field(Key::Models, Named(&MODEL)).printed(Never),
    field(Key::Name, Text),
    field(Key::Networks, Named(&Nullable(&NETWORK))),
    field(Key::Secrets, Named(&SECRET)),
    field(Key::Services, Named(&SERVICE)).printed(Always),
    field(Key::Version, Text).printed(Never),
    field(Key::Volumes, Named(&Nullable(&VOLUME))),
]);

pub(crate) const INCLUDE: Shape = List(
    &Short(
        OneKey(Key::Path),
        &Object(&[
            field(Key::EnvFile, Several(&Path, Identity::Never)),
            field(Key::Path, Several(&Path, Identity::Never)).required(),
            field(Key::ProjectDirectory, Path),
        ]),
    ),
    Identity::Never,
);

pub(crate) const EXTERNAL: Shape = Object(&[field(Key::Name, Text)]);

const NETWORK: Shape = Object(&[
    field(Key::Attachable, Flag),
    field(Key::Driver, Text),
    field(Key::DriverOpts, DRIVER_OPTIONS),
    field(Key::EnableIpv4, Flag).printed(IfSet),
    field(Key::EnableIpv6, Flag).printed(IfSet),
    field(Key::External, Flag),
    field(Key::Internal, Flag),
    field(Key::Ipam, IPAM).printed(Always),
    field(Key::Labels, Pairs),
    field(Key::Name, Text),
]);

const IPAM: Shape = Object(&[
    field(
        Key::Config,
        List(
            &Object(&[
                field(Key::AuxAddresses, Pairs),
                field(Key::Gateway, Text),
                field(Key::IpRange, Text),
                field(Key::Subnet, Text),
            ]),
            Identity::Subnet,
        ),
    ),
    field(Key::Driver, Text),
    field(Key::Options, Pairs),
]);

const VOLUME: Shape = Object(&[
    field(Key::Driver, Text),
    field(Key::DriverOpts, DRIVER_OPTIONS),
    field(Key::External, Flag),
    field(Key::Labels, Pairs),
    field(Key::Name, Text),
]);

const SECRET: Shape = Object(&[
    field(Key::Driver, Text),
    field(Key::DriverOpts, DRIVER_OPTIONS),
    field(Key::Environment, Text),
    field(Key::External, Flag),
    field(Key::File, Path),
    field(Key::Labels, Pairs),
    field(Key::Name, Text),
    field(Key::TemplateDriver, Text),
]);

const CONFIG: Shape = Object(&[
    field(Key::Content, Text),
    field(Key::Environment, Text),
    field(Key::External, Flag),
    field(Key::File, Path),
    field(Key::Labels, Pairs),
    field(Key::Name, Text),
    field(Key::TemplateDriver, Text),
]);

const MODEL: Shape = Object(&[
    field(Key::ContextSize, Int),
    field(Key::Model, Text).required(),
    field(Key::Name, Text),
    field(Key::RuntimeFlags, TEXTS),
]);
