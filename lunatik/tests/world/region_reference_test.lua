-- The fields of `world.region`, and the caveats of Linden Lab's reference on the builtins that read the region.

local world, test, lsl = require "world", require "test", require "lsl"

local C, vector = lsl.constants, lsl.vector

test("the region's fields read back, nested ones too", function()
  local region = world.region
  region.parcel, region.env, region.stats[C.SIM_STAT_NET_MS] = { name = "Camp" }, { Estate_ID = 7 }, 3
  region.experience = nil
  test.equal({ region.parcel.name, region.parcel.area, region.env.estate_id }, { "Camp", 65536, "7" })
  test.equal(test.eval(world.rez {}, "[llGetSimStats(SIM_STAT_NET_MS)] + llGetExperienceDetails(NULL_KEY)"), { 3.0 })
  local copy = {}
  for field, value in pairs(region) do
    copy[field] = value
  end
  test.equal({ copy.name, copy.corner }, { "Lunatik", vector(256000, 256000, 0) })
end)

test("a bad value names its field, and changes nothing", function()
  local region = world.region
  for message, set in pairs {
    ["world.region.ground: number expected, got string"] = function() region.ground = "low" end,
    ["world.region.parcel.flags: a 32-bit integer expected"] = function() region.parcel.flags = {} end,
    ["world.region.max_prims: 0 or more expected"] = function() region.max_prims = -1 end,
    ["world.region has no field parcel.nmae"] = function() region.parcel.nmae = "" end,
    ["world.region.parcel: table expected"] = function() region.parcel = 1 end,
  } do
    test.contains(tostring(select(2, pcall(set))), message)
  end
  test.equal(region.ground, 20)
end)

test("llGetEnv writes whole numbers as the grid does", function()
  test.equal(test.eval(world.rez {}, '[llGetEnv("chat_range"), llGetEnv("damage_limit")]'), { "20", "0" })
end)

test("a pass lasts at most 144 hours, and a very short ban for ever", function()
  local key = world.avatar("Ann").key
  test.run(world.rez {}, ('llAddToLandPassList("%s", 1000); llAddToLandBanList("%s", 0.005);'):format(key, key))
  test.near(world.region.parcel.passes[key], 144 * 3600, 5)
  test.equal(world.region.parcel.bans[key], math.huge)
end)

test("only the estate's owner manages it, 30 times in 30 s", function()
  local call = "llManageEstateAccess(ESTATE_ACCESS_BANNED_AGENT_ADD, llGenerateKey())"
  test.equal(test.eval(world.rez({}, { owner = world.avatar "Ann" }), call), 0)
  test.said "object owner must manage estate"
  test.run(world.rez {}, ("integer n; while (%s) ++n; llSay(0, (string)n);"):format(call))
  test.equal(test.chat()[2], "30")
end)

test("the owners of prims are listed only while the land's owner is there", function()
  local box = world.rez {}
  world.rez({}, { owner = world.avatar "Ann" })
  test.equal(test.eval(box, "llGetParcelPrimCount(ZERO_VECTOR, PARCEL_COUNT_OTHER, FALSE)"), 1)
  world.owner:leave()
  test.equal(test.eval(box, "llGetParcelPrimOwners(ZERO_VECTOR) != []"), 0)
end)

test("of the land owner's objects, only the caller can be returned", function()
  world.owner.grants = true
  local other = world.rez {}
  local box = world.rez { scripts = { main = ([[default {
    state_entry() { llRequestPermissions(llGetOwner(), PERMISSION_RETURN_OBJECTS); }
    run_time_permissions(integer mask) {
      llSay(0, (string)llReturnObjectsByOwner(llGetOwner(), 99)); llReturnObjectsByID(["%s", llGetKey()]); }
  }]]):format(other.key) } }
  test.wait(1)
  test.equal({ test.chat(), box.is_taken, other.is_taken }, { { tostring(C.ERR_MALFORMED_PARAMS) }, true, false })
end)

test("land on which not everyone may build is dangerous", function()
  world.region.parcel.flags = C.PARCEL_FLAG_ALLOW_SCRIPTS
  test.equal(test.eval(world.rez {}, "llScriptDanger(llGetPos())"), 1)
end)

test("a new environment must exist, and keeps what scripts have set", function()
  local box = world.rez { inventory = { { name = "dusk", type = "setting" } } }
  test.run(box, "llSetEnvironment(ZERO_VECTOR, [SKY_GAMMA, 2]);")
  local function replace(name, track)
    return test.eval(box, ('llReplaceEnvironment(ZERO_VECTOR, "%s", %d, -1, -1)'):format(name, track))
  end
  test.equal({ replace("dawn", -1), replace("", 1), replace("dusk", -1) },
    { C.ENV_NO_ENVIRONMENT, C.ENV_NO_PERMISSIONS, C.ENV_OK })
  test.equal(test.eval(box, "llGetEnvironment(ZERO_VECTOR, [SKY_GAMMA])"), { 2.0 })
end)

test("an avatar's own environment needs the experience", function()
  local box, call = world.rez {}, "llSetAgentEnvironment(llGetOwner(), 1, [SKY_GAMMA, 2])"
  test.equal(test.eval(box, call), C.ENV_NO_EXPERIENCE_PERMISSION)
  world.owner.experience = true
  test.equal(test.eval(box, call), C.ENV_OK)
end)

test("a ray sees phantoms whatever it rejects, and no prim without a shape", function()
  local box = world.rez { position = { 50, 50, 25 }, children = { { position = { 0, 0, 2 } } } }
  test.run(box, "llSetLinkPrimitiveParamsFast(2, [PRIM_PHYSICS_SHAPE_TYPE, PRIM_PHYSICS_SHAPE_NONE]);")
  test.run(box, "llSetStatus(STATUS_PHANTOM, TRUE);")
  local call = "llCastRay(<50, 50, 40>, <50, 50, 21>, [RC_REJECT_TYPES, %s, RC_DETECT_PHANTOM, %s])"
  test.equal(test.eval(box, call:format("RC_REJECT_NONPHYSICAL", "TRUE"))[1], box.key)
  test.equal(test.eval(box, call:format(15, "FALSE")), { C.RCERR_UNKNOWN })
  test.said "rejects everything"
end)

test("a force with no torque clears both", function()
  local box = world.rez {}
  test.run(box, "llSetForce(<1, 0, 0>, FALSE); llSetForceAndTorque(<2, 0, 0>, ZERO_VECTOR, FALSE);")
  test.equal(box.force, vector(0, 0, 0))
end)

test("looking at a point keeps the y axis level, and takes some strength", function()
  local box = world.rez {}
  test.run(box, "llLookAt(llGetPos() + <0, 3, 3>, 1, 1); llRotLookAt(ZERO_ROTATION, 0, 1);")
  local half = math.sqrt(0.5)
  test.near(test.eval(box, "[llRot2Up(llGetRot()), llRot2Fwd(llGetRot())]"),
    { vector(0, half, half), vector(0, half, -half) }, 0.001)
end)

test("an XML-RPC channel opens, and is the same each time", function()
  world.rez { scripts = { main = [[key first; default {
    state_entry() { llOpenRemoteDataChannel(); llOpenRemoteDataChannel(); }
    remote_data(integer type, key channel, key id, string sender, integer number, string text) {
      if (first) llSay(0, (string)type + (string)(first == channel));
      first = channel;
    } }]] } }
  test.said "11"
end)
