//! The whole way from a body of bytecode to a prepared function.

use lunatik_lso::BodyId;

use crate::coverage::copy_prices;
use crate::lift::{Recipe, Start, lift};
use crate::optimise::optimise;
use crate::prepare::{Prepared, prepare};
use crate::verify::{self, Stage};

impl Recipe<'_> {
    /// The function for a verified body. The same recipe always gives the same registers and sites.
    pub fn build(self, body: BodyId, start: Start) -> Prepared {
        let mut function = lift(self, body, start);
        verify::after("lifting", &function, self.module, Stage::Lifted);
        if self.optimise {
            optimise(&mut function, self.module);
        }
        let mut prepared = prepare(function, self.module);
        if self.coverage.is_some() {
            copy_prices(&mut Self { coverage: None, ..self }.build(body, start).ir, &mut prepared.ir);
        }
        prepared
    }
}
