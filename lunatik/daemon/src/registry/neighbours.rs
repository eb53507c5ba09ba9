//! What a state's glue reaches through its daemon: other states, and other daemons.

use std::sync::{Arc, Weak};

use lunatik_base::{Error, RestoreOptions, Result};
use lunatik_glue::exchange::Message;
use lunatik_glue::{Environment, Neighbours};
use lunatik_state::{Directory, State};
use lunatik_store::Changes;
use lunatik_wire::Destination;

use super::Registry;
use crate::migration;
use crate::table::Home;

pub(super) struct Neighbourhood {
    pub glue: Arc<Environment>,
    /// A standalone state has none.
    pub registry: Option<Weak<Registry>>,
}

/// What lets a state that is in no registry move its scripts to a daemon, and remember where they went.
pub fn standalone_parts(glue: Arc<Environment>) -> (Arc<dyn Directory>, Arc<dyn Neighbours>) {
    (Arc::new(Home { ledger: Arc::default(), table: None }), Arc::new(Neighbourhood { glue, registry: None }))
}

impl Neighbours for Neighbourhood {
    fn send(&self, from: &State, to: &str, message: Message) -> Result<(), &'static str> {
        match self.registry.as_ref().and_then(|registry| registry.upgrade()?.cluster()) {
            Some(cluster) => cluster.send(from, to, message),
            None => self.glue.exchange.send(to, message),
        }
    }

    fn restore_as_new(&self, snapshot: &[u8], options: &RestoreOptions) -> Result<()> {
        let registry = self.registry.as_ref().and_then(Weak::upgrade);
        let registry =
            registry.ok_or_else(|| Error::Argument("a standalone state cannot make others".into()))?;
        registry.receive(snapshot, options, &Changes::new(), false).map(drop)
    }

    fn check_address(&self, address: &str) -> Result<()> {
        address.parse::<Destination>().map(drop)
    }

    fn migrate(
        &self,
        state: &State,
        script: Option<&str>,
        address: &str,
        options: &RestoreOptions,
    ) -> Result<()> {
        migration::migrate(state, script, &address.parse()?, options)
    }
}
