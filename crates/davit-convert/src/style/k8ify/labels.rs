//! Gives the labels that are spelled `k8ify.` the effect that they have in k8ify, and no other.

use davit_compose::Label as Written;
use davit_document::{Code, Diagnostic, Located, Report, Text};

use crate::labels::{Label, ServiceLabel, Topic, VolumeLabel, find, own_key, parse_flag};

pub(super) trait InK8ify: Label {
    fn is_read_by_k8ify(self) -> bool;

    /// Whether k8ify turns it on whatever its value.
    fn is_always_on(self) -> bool {
        false
    }
}

impl InK8ify for ServiceLabel {
    fn is_read_by_k8ify(self) -> bool {
        use ServiceLabel::*;
        match self.spec().topic {
            Topic::General => matches!(
                self,
                Singleton
                    | PartOf
                    | ServiceAccountName
                    | EnableServiceLinks
                    | ImagePullSecret
                    | Annotation
                    | KindAnnotation
                    | Converter
                    | ConverterArgument
            ),
            Topic::Bind | Topic::Volumes => false,
            Topic::Route => matches!(self, ExposeHost | ExposePortHost),
            Topic::Plain => {
                matches!(self, PlainPort | PlainPortType | PlainPortTrafficPolicy | PlainPortHealthCheckNodePort)
            }
            Topic::Monitor => true,
            Topic::Probe => self != ProbePort,
        }
    }

    fn is_always_on(self) -> bool {
        self == ServiceLabel::PlainPort
    }
}

impl InK8ify for VolumeLabel {
    fn is_read_by_k8ify(self) -> bool {
        matches!(self, VolumeLabel::Size | VolumeLabel::Shared | VolumeLabel::Singleton | VolumeLabel::StorageClass)
    }
}

pub(super) fn as_k8ify_reads<L: InK8ify>(labels: &mut Vec<Written>, name: &str, report: &mut Report) {
    let mut implied = Vec::new();
    labels.retain(|label| {
        let Some(key) = label.name.value.strip_prefix("k8ify.") else { return true };
        // Whatever stands below these turns them on.
        let switch = match key.split('.').collect::<Vec<_>>()[..] {
            ["exposePlain", port, _, ..] if port.parse::<u16>().is_ok() => Some(format!("k8ify.exposePlain.{port}")),
            ["readiness", _, ..] => Some("k8ify.readiness".into()),
            _ => None,
        };
        let known = find::<L>(key).map(|(label, _)| label);
        if known.is_some_and(L::is_always_on) && parse_flag(&label.value.value) == Some(false) {
            let error = Diagnostic::error(Code::BadLabel, "k8ify opens this port although the label says `false`");
            report.add(
                error.at(label.name.span, "").help("write `true` to keep it open, or remove the label to close it"),
            );
        }
        let is_davits = known.is_some_and(|label| !label.is_read_by_k8ify());
        if is_davits {
            let warning = Diagnostic::warning(
                Code::K8ifyDefect,
                "k8ify does not read the value of this label, so davit does not either",
            );
            report.add(
                warning.at(label.name.span, "").help("to make it count, start its name with `davit.`").about(name),
            );
        }
        implied.extend(
            switch.filter(|_| is_davits || known.is_none()).map(|switch| (Text::from(switch), label.name.span)),
        );
        !is_davits
    });
    for (switch, span) in implied {
        let key = own_key(&switch).unwrap_or_default();
        let turns_it_on =
            |other: &str| (other == key || other.starts_with(&format!("{key}."))) && find::<L>(other).is_some();
        if !labels.iter().filter_map(|label| own_key(&label.name.value)).any(turns_it_on) {
            labels.push(Written {
                name: Located { value: switch, span },
                value: Located { value: Text::default(), span },
            });
        }
    }
}
