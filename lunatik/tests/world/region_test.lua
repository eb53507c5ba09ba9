local world, test, lsl = require "world", require "test", require "lsl"

local C, vector = lsl.constants, lsl.vector

test("the region reads as a test describes it", function()
  local box, region = world.rez {}, world.region
  region.name, region.ground, region.wind, region.sun = "Dune", 5, { 1, 2, 0 }, { 0, 0, 2 }
  region.parcel.name, region.env.estate_name, region.neighbours.east = "Camp", "Sands", true
  test.equal(
    test.eval(box, "[llGetRegionName(), llGround(ZERO_VECTOR), llWind(ZERO_VECTOR), llGetSunDirection()]"),
    { "Dune", 5.0, vector(1, 2, 0), vector(0, 0, 1) }
  )
  test.equal(test.eval(box, '[llGetEnv("estate_name"), llGetEnv("nothing")]'), { "Sands", "" })
  test.equal(test.eval(box, "[llEdgeOfWorld(<9,9,0>, <1,0,0>), llEdgeOfWorld(<9,9,0>, <0,1,0>)]"), { 0, 1 })
  test.equal(
    test.eval(box, "llGetParcelDetails(ZERO_VECTOR, [PARCEL_DETAILS_NAME, PARCEL_DETAILS_OWNER])"),
    { "Camp", world.owner.key }
  )
end)

test("only the land's owner changes its lists and music", function()
  local ann = world.avatar "Ann"
  local change = ('llAddToLandBanList("%s", 0); llSetParcelMusicURL("tune");'):format(ann.key)
  test.run(world.rez({}, { owner = ann }), change)
  test.equal({ world.region.parcel.bans, world.region.parcel.music }, { {}, "" })
  local box = world.rez {}
  test.run(box, change)
  test.equal(world.region.parcel.bans[ann.key], math.huge)
  test.equal(test.eval(box, "llGetParcelMusicURL()"), "tune")
  test.equal(test.eval(box, "llGetParcelPrimOwners(ZERO_VECTOR)"), { ann.key, 1, world.owner.key, 1 })
end)

test("media and the environment read back", function()
  local box = world.rez {}
  test.run(box, 'llParcelMediaCommandList([PARCEL_MEDIA_COMMAND_PLAY, PARCEL_MEDIA_COMMAND_URL, "film"]);')
  test.equal(test.eval(box, "llParcelMediaQuery([PARCEL_MEDIA_COMMAND_URL])"), { "film" })
  test.equal(test.eval(box, "llSetEnvironment(ZERO_VECTOR, [SKY_GAMMA, 2])"), C.ENV_OK)
  test.equal(test.eval(box, 'llSetEnvironment(ZERO_VECTOR, [SKY_GAMMA, 3, SKY_GLOW, "x"])'), C.ENV_VALIDATION_FAIL)
  test.equal(test.eval(box, "llGetEnvironment(ZERO_VECTOR, [SKY_GAMMA])"), { 2.0 })
end)

test("a ray hits boxes and then the ground, nearest first", function()
  local low = world.rez { position = { 50, 50, 25 }, size = { 4, 1, 1 }, rotation = { 0, 90, 0 } }
  local ann = world.avatar("Ann", { position = { 50, 50, 30 }, size = { 1, 1, 2 } })
  local hits = test.eval(low, "llCastRay(<50,50,40>, <50,50,0>, [RC_MAX_HITS, 9])")
  test.equal({ hits[1], hits[3], hits[5], hits[7] }, { ann.key, low.key, lsl.key(), 3 })
  test.near({ hits[2], hits[4], hits[6] }, { vector(50, 50, 31), vector(50, 50, 27), vector(50, 50, 20) }, 0.001)
  hits = test.eval(low, "llCastRay(<50,50,40>, <50,50,0>, [RC_REJECT_TYPES, RC_REJECT_AGENTS, RC_DATA_FLAGS, 1])")
  test.near(hits[3], vector(0, 0, 1), 0.001)
  test.equal({ hits[1], hits[4] }, { low.key, 1 })
  test.equal(test.eval(low, "llCastRay(<52,50,40>, <52,50,21>, [])"), { 0 })
end)

test("sounds are recorded, and forces also read back", function()
  local box = world.rez { rotation = { 0, 0, 90 } }
  test.run(box, 'llPlaySound("ding", 0.5); llSetForce(<1,0,0>, TRUE); llSetVelocity(<0,0,2>, FALSE);')
  local call = test.calls("llPlaySound")[1]
  test.equal({ call[1], call[2], call.prim }, { "ding", 0.5, box.key })
  test.near(test.eval(box, "[llGetForce(), llGetVel()]"), { vector(0, 1, 0), vector(0, 0, 2) }, 0.001)
end)

test("a prim turns at once to face a point", function()
  local box = world.rez {}
  test.run(box, "llLookAt(llGetPos() + <5, 0, 0>, 1, 1); llTargetOmega(<0, 0, 1>, 2, 1);")
  test.near(test.eval(box, "[llRot2Up(llGetRot()), llGetOmega()]"), { vector(1, 0, 0), vector(0, 0, 2) }, 0.001)
end)
