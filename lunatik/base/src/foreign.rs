//! How the parts of an error that are other crates' types cross the socket, for `#[serde(with)]`.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// An I/O error is sent as its message.
pub mod io_error {
    use super::*;

    pub fn serialize<S: Serializer>(error: &std::io::Error, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(error)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<std::io::Error, D::Error> {
        String::deserialize(input).map(std::io::Error::other)
    }
}

/// A fault is sent with all its fields. The engine does not depend on serde.
pub mod fault {
    use lunatik_engine::{Fault, FaultKind, Location};
    use lunatik_lso::Builtin;
    use serde::de::Error;

    use super::*;

    #[derive(Serialize, Deserialize)]
    enum Kind {
        Math,
        Memory,
        Budget,
        Unsupplied(String),
        Host(String),
    }

    pub fn serialize<S: Serializer>(fault: &Fault, out: S) -> Result<S::Ok, S::Error> {
        let kind = match &fault.kind {
            FaultKind::Math => Kind::Math,
            FaultKind::Memory => Kind::Memory,
            FaultKind::Budget => Kind::Budget,
            FaultKind::Unsupplied(builtin) => Kind::Unsupplied(builtin.name().into()),
            FaultKind::Host(reason) => Kind::Host(reason.clone()),
        };
        let backtrace: Vec<_> = fault.backtrace.iter().map(|it| (&it.body, it.offset, &it.source)).collect();
        (kind, backtrace, fault.omitted_calls).serialize(out)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Box<Fault>, D::Error> {
        let (kind, backtrace, omitted_calls): (_, Vec<_>, _) = Deserialize::deserialize(input)?;
        let kind = match kind {
            Kind::Math => FaultKind::Math,
            Kind::Memory => FaultKind::Memory,
            Kind::Budget => FaultKind::Budget,
            Kind::Unsupplied(name) => FaultKind::Unsupplied(
                Builtin::by_name(&name).ok_or_else(|| D::Error::custom("no such builtin"))?,
            ),
            Kind::Host(reason) => FaultKind::Host(reason),
        };
        let backtrace = backtrace.into_iter().map(|(body, offset, source)| Location { body, offset, source });
        Ok(Box::new(Fault { kind, backtrace: backtrace.collect(), omitted_calls }))
    }
}
