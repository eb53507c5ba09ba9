//! Avatars' balances, and payments between them.

use lunatik_base::{Error, Result};
use lunatik_lso::{Event, Value};
use lunatik_world_model::{Avatar, AvatarId, Key, PrimId};

use crate::signal::{Signal, Topic};
use crate::simulator::Simulator;
use crate::supervisor::Supervisor;

const FIRST_BALANCE: i64 = 1000;

pub fn balance(avatar: &Avatar) -> i64 {
    avatar.balance.unwrap_or(FIRST_BALANCE)
}

/// The caller has seen that the payer has so much.
pub fn transfer(simulator: &mut Simulator, payer: AvatarId, payee: Key, amount: i32) {
    for (avatar, change) in [(Some(payer), -i64::from(amount)), (simulator.find_avatar(payee), amount.into())]
    {
        if let Some(avatar) = avatar {
            simulator[avatar].balance = Some(balance(&simulator[avatar]).saturating_add(change));
        }
    }
    simulator.signal(Topic::Payment, |simulator| Signal::Payment {
        payer: simulator[payer].key,
        payee,
        amount,
    });
}

/// Pays an object's owner. The prim gets `money`, or its root if it has no such handler. An attachment gets no event.
pub fn pay(supervisor: &mut Supervisor, payer: AvatarId, prim: PrimId, amount: i32) -> Result<()> {
    let paid = if supervisor.handles(prim, Event::MONEY) { prim } else { prim.root() };
    let is_worn = supervisor[prim.object].wearer().is_some();
    let has_price = supervisor[prim.root()].extras.pay_price.is_some();
    let funds = balance(&supervisor[payer]);
    if amount <= 0 {
        return Err(Error::Argument("write avatar:pay(prim, amount), with a whole amount above 0".into()));
    } else if !is_worn && !has_price && !supervisor.handles(paid, Event::MONEY) {
        let name = &supervisor[paid].name;
        return Err(Error::Argument(format!(
            "{name} cannot be paid, as no running script has a money handler"
        )));
    } else if i64::from(amount) > funds {
        return Err(Error::Argument(format!("{} has only L${funds}", supervisor[payer].name)));
    }
    let (owner, key) = (supervisor[prim.object].owner, supervisor[payer].key);
    transfer(supervisor, payer, owner, amount);
    if !is_worn {
        supervisor.post_prim(paid, Event::MONEY, [key.into(), Value::Integer(amount)]);
    }
    Ok(())
}
