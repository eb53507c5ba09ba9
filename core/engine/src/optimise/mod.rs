//! Makes a function's IR faster, for both tiers.
//!
//! No pass changes what a script prints, or its globals at a safepoint. They may lower the memory that it
//! counts, as a constant or a value that is never built counts nothing. Each takes time in proportion to
//! the function.

mod branches;
mod dead;
mod fold;
mod fuse;
mod globals;
mod precision;
mod simplify;
mod switches;

use crate::ir::Function;
use crate::module::Module;

/// Each round sees through one more level of nested loops; real code settles in three or four.
const MOST_ROUNDS: usize = 8;
/// Each round of selects absorbs one more level of nested `if`s.
const SELECT_ROUNDS: usize = 3;

pub(crate) fn optimise(function: &mut Function, module: &Module) {
    settle(function, module);
    switches::form_switches(function);
    for _ in 0..SELECT_ROUNDS {
        if !branches::convert_to_selects(function) {
            break;
        }
        settle(function, module);
    }
    branches::merge_blocks(function);
    fuse::fuse(function, module);
    dead::remove_dead_code(function);
    globals::give_up_before_changing(function);
    dead::remove_dead_code(function);
    globals::borrow(function);
}

fn settle(function: &mut Function, module: &Module) {
    branches::merge_blocks(function);
    for _ in 0..MOST_ROUNDS {
        let has_changed = precision::narrow(function) | simplify::simplify(function, module);
        dead::remove_dead_code(function);
        branches::merge_blocks(function);
        if !has_changed {
            break;
        }
    }
}
