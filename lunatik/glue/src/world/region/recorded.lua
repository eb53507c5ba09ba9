-- The builtins that act only on what this world lacks, and the few that it has no behaviour for.

local lsl = require "lsl"
local arrays, library = require "world.arrays", require "world.library"

local C = lsl.constants

---@param names string
local function record(names)
  library.define_recorded(arrays.set_of(names))
end

-- Sounds.
record [[
  llAdjustSoundVolume llCollisionSound llLinkAdjustSoundVolume llLinkPlaySound llLinkSetSoundQueueing
  llLinkSetSoundRadius llLinkStopSound llLoopSound llLoopSoundMaster llLoopSoundSlave llPlaySound llPlaySoundSlave
  llPreloadSound llSetSoundQueueing llSetSoundRadius llSound llSoundPreload llStopSound llTriggerSound
  llTriggerSoundLimited
]]

-- What only a viewer shows.
record [[
  llCollisionSprite llForceMouselook llLinkParticleSystem llMakeExplosion llMakeFire llMakeFountain llMakeSmoke
  llParticleSystem llPointAt llReleaseCamera llStopPointAt llTakeCamera
]]

-- Physics, vehicles and keyframes.
record [[
  llApplyImpulse llApplyRotationalImpulse llGroundRepel llPushObject llRemoveVehicleFlags llSetBuoyancy
  llSetHoverHeight llSetKeyframedMotion llSetVehicleFlags llSetVehicleFloatParam llSetVehicleRotationParam
  llSetVehicleType llSetVehicleVectorParam llStopHover
]]

-- Characters.
record [[
  llCreateCharacter llDeleteCharacter llEvade llExecCharacterCmd llFleeFrom llNavigateTo llPatrolPoints llPursue
  llUpdateCharacter llWanderWithin
]]

-- What does nothing in Second Life either, or only for its staff.
record [[
  llClearExperience llClearExperiencePermissions llCloseRemoteDataChannel llGodLikeRezObject llRefreshPrimURL
  llRemoteDataReply llRemoteDataSetRegion llRemoteLoadScript llSetInventoryPermMask llSetObjectPermMask llSetPrimURL
]]

library.define_recorded {
  llModifyLand = true,
  llReplaceAgentEnvironment = C.ENV_OK,
  llSetAgentEnvironment = C.ENV_OK,
  llSetExperienceKey = 0,
  llSetGroundTexture = 0,
  llSetParcelForSale = C.PARCEL_SALE_OK,
}

-- A script would wait for ever on XML-RPC, and only Linden's own experiences may open a floater.
for _, name in ipairs { "llOpenFloater", "llOpenRemoteDataChannel", "llSendRemoteData" } do
  local advice = "the world has no behaviour for it; supply one in glue, with lsl.builtin(%q, func)"
  library.define("missing", { [name] = function() error(advice:format(name), 0) end })
end
