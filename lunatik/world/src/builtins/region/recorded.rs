//! The builtins that act only on what this world lacks.

use std::time::Duration;

use lunatik_base::Result;
use lunatik_lso::lsl::{PARCEL_SALE_OK, REMOTE_DATA_CHANNEL};
use lunatik_lso::{Event, Value};
use lunatik_world_model::Key;

use crate::rules::{recording, replies};
use crate::simulator::{FRAME, Me, Simulator};
use crate::table::{Kind, Table};

const SOUNDS: &str = "\
    llAdjustSoundVolume llCollisionSound llLinkAdjustSoundVolume llLinkPlaySound llLinkSetSoundQueueing \
    llLinkSetSoundRadius llLinkStopSound llLoopSound llLoopSoundMaster llLoopSoundSlave llPlaySound llPlaySoundSlave \
    llPreloadSound llSetSoundQueueing llSetSoundRadius llSound llSoundPreload llStopSound llTriggerSound \
    llTriggerSoundLimited";

/// What only a viewer shows.
const SIGHTS: &str = "\
    llCollisionSprite llForceMouselook llLinkParticleSystem llMakeExplosion llMakeFire llMakeFountain llMakeSmoke \
    llParticleSystem llPointAt llReleaseCamera llStopPointAt llTakeCamera";

/// What does nothing in Second Life either, or only for its staff.
const OBSOLETE: &str = "\
    llClearExperience llClearExperiencePermissions llCloseRemoteDataChannel llGodLikeRezObject llRefreshPrimURL \
    llRemoteDataReply llRemoteDataSetRegion llRemoteLoadScript llSetInventoryPermMask llSetObjectPermMask llSetPrimURL";

/// What only prepares a motion, or ends one.
const ADJUSTMENTS: &str = "\
    llCreateCharacter llDeleteCharacter llRemoveVehicleFlags llSetVehicleFlags llSetVehicleFloatParam \
    llSetVehicleRotationParam llStopHover llStopLookAt llStopMoveToTarget llUpdateCharacter";

/// What would move something, so that a script could wait for it to arrive.
const MOTIONS: &str = "\
    llApplyImpulse llApplyRotationalImpulse llEvade llExecCharacterCmd llFleeFrom llGroundRepel llModifyLand \
    llMoveToTarget llNavigateTo llPatrolPoints llPursue llPushObject llSetBuoyancy llSetHoverHeight \
    llSetKeyframedMotion llSetVehicleType llSetVehicleVectorParam llWanderWithin";

/// What llOpenFloater gives to any script that is not of Linden Lab's own experiences.
const NOT_PRIVILEGED: i32 = -1;
/// That of llOpenRemoteDataChannel.
const FORCED_DELAY: Duration = Duration::from_secs(1);

pub(super) fn define(table: &mut Table) {
    for name in [SOUNDS, SIGHTS, OBSOLETE, ADJUSTMENTS].into_iter().flat_map(|names| names.split(' ')) {
        table.recorded(name, None);
    }
    MOTIONS.split(' ').for_each(|name| table.awaited(name, None));
    for (name, result) in [
        ("llOpenFloater", NOT_PRIVILEGED),
        ("llSetExperienceKey", 0),
        ("llSetGroundTexture", 0),
        ("llSetParcelForSale", PARCEL_SALE_OK),
    ] {
        table.recorded(name, Some(Value::Integer(result)));
    }
    table.recording(Kind::Recorded, "llOpenRemoteDataChannel", open_channel);
    table.awaited("llSendRemoteData", Some(Key::NULL.into()));
}

/// A prim always gets the same channel. No request ever comes on it.
fn open_channel(simulator: &mut Simulator, me: Me) -> Result<()> {
    recording::warn_once(simulator, me, "llOpenRemoteDataChannel");
    let channel = Key::for_name(&format!("channel {}", simulator[me.prim].key));
    let arguments =
        [REMOTE_DATA_CHANNEL.into(), channel.into(), Key::NULL.into(), "".into(), 0.into(), "".into()];
    replies::post_later(simulator, me, FORCED_DELAY + FRAME, Event::REMOTE_DATA, arguments)
}
