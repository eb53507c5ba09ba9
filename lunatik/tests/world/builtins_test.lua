local world, test, lsl = require "world", require "test", require "lsl"

local KINDS = { modelled = true, described = true, recorded = true }

test("every builtin is the engine's or has one kind in the world", function()
  local without = {}
  for _, name in ipairs(lsl.builtins()) do
    local signature = lsl.signature(name)
    local needs_world = signature.class == "object" or signature.class == "world"
    without[#without + 1] = not KINDS[world.kinds[name]] and (needs_world or not signature.native) and name or nil
  end
  test.equal(without, {})
  for name in pairs(world.kinds) do
    test.equal(lsl.signature(name).name, name)
  end
end)

local ODD = {
  integer = { "0", "1", "2", "-1", "-4", "3", "7", "255", "0x7fffffff", "0x80000000", "(integer)llFrand(70)" },
  float = { "0.0", "1.0", "-1.0", "0.001", "3e38", "-3e38", "nan", "inf", "-inf" },
  string = { '""', '" "', '"."', '"card"', '"Standing"', '"Ann"', '"%s%"', '"é[("', "long", "(string)llGetKey()" },
  key = { "NULL_KEY", '""', '"x"', "llGetKey()", "llGetOwner()", "ann", "llGetLinkKey(2)", "llGenerateKey()" },
  vector = { "ZERO_VECTOR", "<128,128,21>", "<128,128,0>", "<-1,-1,-1>", "<nan,nan,nan>", "<inf,-inf,3e38>" },
  rotation = { "ZERO_ROTATION", "<0,0,0,0>", "<1,2,3,4>", "<nan,0,inf,1>" },
}
local TYPES = { "integer", "integer", "integer", "float", "string", "key", "vector", "rotation" }

local function odd(of)
  if of ~= "list" then
    return ("(%s)(%s)"):format(of, ODD[of][math.random(#ODD[of])])
  end
  local items = {}
  for index = 1, math.random(0, 6) do
    -- A rule's number first, so that what follows it is read.
    items[index] = index == 1 and math.random(4) > 1 and math.random(0, 56) or odd(TYPES[math.random(#TYPES)])
  end
  return "[" .. table.concat(items, ", ") .. "]"
end

local SOURCE = [[
  float nan; float inf; string long = "ab"; key ann; integer runs;
  default {
    state_entry() {
      nan = (float)"nan"; inf = (float)"inf"; ann = llName2Key("Ann");
      while (llStringLength(long) < 2000) long += long;
      llRequestPermissions(llGetOwner(), -1);
    }
    run_time_permissions(integer mask) { if (runs++) return; %s }
  }]]

-- llHTTPRequest faults for a bad URL, by design.
local names = {}
for name in pairs(world.kinds) do
  names[#names + 1] = name ~= "llHTTPRequest" and name or nil
end
require "world.ossl"
-- A plus marks those that take more arguments than their signatures have.
local OSSL = [[
  MessageObject GetNotecard GetNotecardLine GetNumberOfNotecardLines MakeNotecard+ AvatarPlayAnimation
  AvatarStopAnimation TeleportAgent+ TeleportOwner+ GetAvatarList Key2Name AvatarName2Key IsNpc NpcCreate+ NpcRemove
  NpcGetOwner NpcMoveTo NpcGetPos NpcSetRot NpcSit NpcStand NpcTouch NpcSay+ NpcPlayAnimation NpcStopAnimation
  DrawImage DrawLine+ SetDynamicTextureData StringReplace ReplaceString RegexIsMatch IsUUID Min]]
local takes_more = {}
for name, plus in OSSL:gmatch "(%w+)(%+?)" do
  names[#names + 1], takes_more["os" .. name] = "os" .. name, plus == "+"
end
table.sort(names)

local GROUPS, CALLS = 8, 12
for group = 1, GROUPS do
  test(("odd arguments fault no builtin, part %d"):format(group), function()
    world.owner.grants, world.region.flags = true, lsl.constants.REGION_FLAG_ALLOW_DAMAGE
    for index = group, #names, GROUPS do
      local name, calls = names[index], {}
      for number = 1, CALLS do
        local arguments = {}
        for place, of in ipairs(lsl.signature(name).parameters) do
          arguments[place] = odd(of)
        end
        for _ = 1, takes_more[name] and math.random(0, 4) or 0 do
          arguments[#arguments + 1] = odd(TYPES[math.random(#TYPES)])
        end
        calls[number] = ("%s(%s);"):format(name, table.concat(arguments, ", "))
      end
      local scripts = { [name] = SOURCE:format(table.concat(calls, "\n")) }
      local box = world.rez { scripts = scripts, notecards = { card = "a\nb" }, children = { {} } }
      local script = box:script(name)
      world.avatar("Ann"):sit(box)
      test.wait(1 + CALLS * (lsl.signature(name).delay + 0.1))
      test.equal(script.loaded and script.fault or nil, nil)
      if box.exists then
        box:delete()
      end
    end
  end)
end
