-- Uses all that a world holds, to see whether any of it is unsound. Errors are expected, and panics are not.
local lsl, world = require "lsl", require "world"
local C, ll, here = lsl.constants, world.builtins, lsl.vector(1, 1, 1)

local function try(thing, method, ...)
  pcall(thing[method], ...)
end

local rules = { C.PRIM_TYPE, C.PRIM_TEXT, C.PRIM_OMEGA, C.PRIM_MATERIAL, C.PRIM_SIT_TARGET, C.PRIM_POSITION }
for _, rule in ipairs { C.PRIM_COLOR, C.PRIM_TEXTURE, C.PRIM_GLOW, C.PRIM_GLTF_EMISSIVE } do
  table.move({ rule, C.ALL_SIDES }, 1, 2, #rules + 1, rules)
end
local calls = {
  llGetPrimitiveParams = { rules },
  llGetLinkPrimitiveParams = { 2, rules },
  llGetColor = { C.ALL_SIDES },
  llSetAlpha = { 0.5, C.ALL_SIDES },
  llScaleTexture = { 2, 2, 1 },
  llGetPrimMediaParams = { 3, { C.PRIM_MEDIA_HOME_URL, C.PRIM_MEDIA_AUTO_PLAY } },
  llGetPhysicsMaterial = {},
  llGetOmega = {},
  llGetMass = {},
  llScaleByFactor = { 1.5 },
  llSetRegionPos = { lsl.vector(100, 100, 30) },
  llListen = { 1, "", lsl.key(), "" },
  llTarget = { here, 1 },
  llSensor = { "", lsl.key(), C.AGENT | C.ACTIVE | C.PASSIVE, 96, 4 },
  llShout = { 1, "hello" },
  llLinksetDataWrite = { "open", "10" },
  llLinksetDataDeleteFound = { ".", "secret" },
  llLinksetDataAvailable = {},
  llUpdateKeyValue = { "visits", "13", 0, "" },
  llGetNotecardLine = { "prices", 1 },
  llGetInventoryAcquireTime = { "prices" },
  llRezAtRoot = { "Pod", lsl.vector(100, 100, 30), here, lsl.rotation(0, 0, 0, 1), 1 },
  llGetNextEmail = { "", "" },
  llGetCameraPos = {},
  llGetEnvironment = { here, { C.SKY_GAMMA, C.SKY_SUN, C.ENVIRONMENT_DAYINFO } },
  llGetEnv = { "frame_number" },
  llParcelMediaQuery = { { C.PARCEL_MEDIA_COMMAND_URL } },
  llGiveMoney = { world.avatars()[2] and world.avatars()[2].key or lsl.key(), 1 },
}
local names, details = {}, {}
for detail = 1, 60 do
  details[detail] = detail
end
for name in pairs(calls) do
  names[#names + 1] = name
end
table.sort(names)
for _, script in ipairs(lsl.scripts()) do
  for _, name in ipairs(names) do
    try(ll, name, script, table.unpack(calls[name]))
  end
  pcall(function() ll.llGetObjectDetails(script, ll.llGetKey(script), details) end)
end

local has_objects, objects = pcall(world.objects)
objects = has_objects and objects or {}
for number, avatar in ipairs(world.avatars()) do
  local object = objects[number]
  for _, step in ipairs {
    { "say", "ping", 7 }, { "choose", 1 }, { "grant" }, { "control", 2 }, { "touch", object }, { "collide", object },
    { "damage", object, 1 }, { "stand" }, { "sit", object }, { "leave" }, { "arrive" },
  } do
    try(avatar, step[1], avatar, table.unpack(step, 2))
  end
end
for number, object in ipairs(objects) do
  for _, method in ipairs { "take", "rez", number % 2 == 0 and "delete" or "join", "unlink" } do
    try(object, method, object, method == "join" and objects[1] or nil)
  end
end
world.calls()
