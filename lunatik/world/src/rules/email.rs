//! The mail that waits in a prim for llGetNextEmail.

use lunatik_world_model::{Mail, ObjectId, PrimId, Text, cut};

use super::quota;
use crate::simulator::Simulator;

const MOST_WAITING: usize = 100;
/// Of the subject and the body together.
const MAIL_BYTES: usize = 4096;

/// An object that sends it pays while it waits. It is dropped if that cannot, or if the prim has too much.
pub fn deliver(
    simulator: &mut Simulator,
    sender: Option<ObjectId>,
    prim: PrimId,
    address: &str,
    subject: &str,
    body: &str,
) {
    if simulator[prim].extras.mail.len() >= MOST_WAITING
        || sender.is_some_and(|it| quota::is_spent(simulator, it))
    {
        return;
    }
    let subject = cut(subject, MAIL_BYTES);
    let texts = [address, subject, cut(body, MAIL_BYTES - subject.len())].map(Text::from);
    let bytes = size_of::<Mail>() + texts.iter().map(Text::heap_bytes).sum::<usize>();
    let charge = sender.map(|sender| simulator.charge_elsewhere(sender, bytes));
    let (time, [address, subject, body]) = (simulator.unix_time().as_secs(), texts);
    simulator[prim].extras.mail.push(Mail { time, address, subject, body, charge });
}
