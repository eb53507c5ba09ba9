//! Paying from the owner's balance, and naming a price.

use std::time::Duration;

use lunatik_base::Result;
use lunatik_engine::{ListRef, ValueRef};
use lunatik_lso::Event;
use lunatik_lso::lsl::{PAY_HIDE, PERMISSION_DEBIT};
use lunatik_world_model::{Key, Rate};

use crate::outbox::Command;
use crate::rules::chat::complain;
use crate::rules::{money, quota, replies};
use crate::simulator::{FRAME, Me, Simulator};
use crate::table::Table;

/// Of the payments by all the objects of one owner.
const RATE: Rate = Rate { calls: 30, period: Duration::from_secs(30) };
const THROTTLED: &str = "THROTTLED";

pub(super) fn define(table: &mut Table) {
    table.modelled("llGiveMoney", give);
    table.modelled("llTransferLindenDollars", transfer);
    table.modelled("llSetPayPrice", set_price);
}

/// A refusal is worded as `transaction_result` has it.
fn debit(simulator: &mut Simulator, me: Me, payee: Key, amount: i32) -> Result<(), &'static str> {
    let (held, now) = (simulator[me.script].extras.permissions, simulator.now());
    let may_debit = held.mask & PERMISSION_DEBIT != 0 && held.granter == simulator[me.object()].owner;
    let payer =
        simulator.find_avatar(held.granter).filter(|_| may_debit).ok_or("MISSING_PERMISSION_DEBIT")?;
    if amount <= 0 {
        Err("INVALID_AMOUNT")
    } else if payee.is_null() {
        Err("INVALID_AGENT")
    } else if !simulator[payer].payments.admit(now, RATE) {
        complain(simulator, me, "Payments are throttled, as one owner's objects make at most 30 in 30 s");
        Err(THROTTLED)
    } else if simulator.find_avatar(payee).is_none() {
        Err("LINDENDOLLAR_ENTITYDOESNOTEXIST")
    } else if i64::from(amount) > money::balance(&simulator[payer]) {
        Err("LINDENDOLLAR_INSUFFICIENTFUNDS")
    } else {
        money::transfer(simulator, payer, payee, amount);
        Ok(())
    }
}

/// No script can tell that it has failed, so the reason goes to the output and not to the debug channel.
fn give(simulator: &mut Simulator, me: Me, payee: Key, amount: i32) -> i32 {
    if let Err(refusal) = debit(simulator, me, payee, amount)
        && refusal != THROTTLED
        && !simulator.is_quiet
    {
        simulator.command(me.script, Command::Complain(format!("llGiveMoney: {refusal}")));
    }
    0
}

fn transfer(simulator: &mut Simulator, me: Me, payee: Key, amount: i32) -> Result<Key> {
    // A script that faults for its quota must not have paid.
    quota::demand(simulator, me.object(), 0)?;
    let (outcome, transaction) = (debit(simulator, me, payee, amount), simulator.new_key());
    let text = outcome.map_or_else(Into::into, |()| format!("{payee},{amount}").as_str().into());
    let arguments = [transaction.into(), i32::from(outcome.is_ok()).into(), text];
    replies::post_later(simulator, me, FRAME, Event::TRANSACTION_RESULT, arguments).map(|()| transaction)
}

fn set_price(simulator: &mut Simulator, me: Me, price: i32, buttons: ListRef) {
    let button =
        |index| if let Some(ValueRef::Integer(amount)) = buttons.get(index) { amount } else { PAY_HIDE };
    if me.prim.is_root() {
        simulator[me.prim].extras.pay_price = Some([price, button(0), button(1), button(2), button(3)]);
    }
}
