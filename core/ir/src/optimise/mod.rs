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
mod literals;
mod precision;
mod reads;
mod recurrences;
mod simplify;
mod switches;

use crate::function::Function;
use crate::module::Module;
use crate::verify::{self, Stage};

/// Each round sees through one more level of nested loops; real code settles in three or four.
const MOST_ROUNDS: usize = 8;
/// Each round of selects absorbs one more level of nested `if`s.
const SELECT_ROUNDS: usize = 3;

/// Runs a pass, and then the verifier.
macro_rules! run {
    ($pass:path, $function:ident, $module:ident $(, $more:ident)?) => {{
        let outcome = $pass($function $(, $more)?);
        verify::after(stringify!($pass), $function, $module, Stage::Lifted);
        outcome
    }};
}

pub(crate) fn optimise(function: &mut Function, module: &Module) {
    settle(function, module);
    run!(switches::form_switches, function, module);
    for _ in 0..SELECT_ROUNDS {
        if !run!(branches::convert_to_selects, function, module) {
            break;
        }
        settle(function, module);
    }
    run!(branches::merge_blocks, function, module);
    run!(fuse::fuse, function, module, module);
    run!(dead::remove_dead_code, function, module);
    run!(literals::reserve_room, function, module);
    run!(literals::pool_constant_items, function, module, module);
    run!(dead::remove_dead_code, function, module);
    run!(recurrences::advance, function, module);
    run!(reads::hoist_reads, function, module);
    run!(globals::give_up_before_changing, function, module);
    run!(dead::remove_dead_code, function, module);
    run!(globals::borrow, function, module);
}

fn settle(function: &mut Function, module: &Module) {
    run!(branches::merge_blocks, function, module);
    for _ in 0..MOST_ROUNDS {
        let has_changed =
            run!(precision::narrow, function, module) | run!(simplify::simplify, function, module, module);
        run!(dead::remove_dead_code, function, module);
        run!(branches::merge_blocks, function, module);
        if !has_changed {
            break;
        }
    }
}
