local world, test, lsl = require "world", require "test", require "lsl"

local C, v = lsl.constants, lsl.vector
local QUARTER = "llEuler2Rot(<0, 0, PI_BY_TWO>)"
local REPORTS_CHANGES = "default { changed(integer bits) { llOwnerSay(llGetObjectName() + (string)bits); } }"

local function pair(scripts)
  local child = { name = "Child", position = { 1, 0, 0 }, scripts = scripts }
  local root = world.rez { name = "Root", position = { 100, 100, 30 }, scripts = scripts, children = { child } }
  return root, root:link(2)
end

local function set(prim, rules) test.run(prim, "llSetLinkPrimitiveParamsFast(LINK_THIS, [" .. rules .. "]);") end
local function get(prim, rules) return test.eval(prim, "llGetPrimitiveParams([" .. rules .. "])") end

test("each rule reads back what was set", function()
  local box, texture = world.rez {}, "TEXTURE_BLANK, <2, 3, 0>, <0.5, 0.25, 0>, 1.5"
  for _, case in ipairs {
    { "PRIM_NAME", '"a"' }, { "PRIM_DESC", '"b"' }, { "PRIM_SIZE", "<1, 2, 3>" }, { "PRIM_MATERIAL", "2" },
    { "PRIM_TEXT", '"é", <1, 0, 0>, 0.5' }, { "PRIM_POINT_LIGHT", "1, <0, 1, 0>, 0.5, 3.0, 1.0" },
    { "PRIM_FLEXIBLE", "1, 2, 0.5, 1.0, 2.0, 3.0, <1, 2, 3>" }, { "PRIM_OMEGA", "<0, 0, 1>, 2.0, 1.0" },
    { "PRIM_SLICE", "<0.25, 0.5, 0>" }, { "PRIM_PHYSICS_SHAPE_TYPE", "2" }, { "PRIM_CLICK_ACTION", "1" },
    { "PRIM_SIT_TARGET", "1, ZERO_VECTOR, <0, 0, 1, 0>" }, { "PRIM_ALLOW_UNSIT", "0" },
    { "PRIM_SCRIPTED_SIT_ONLY", "1" }, { "PRIM_SIT_FLAGS", "SIT_FLAG_SIT_TARGET | SIT_FLAG_NO_COLLIDE" },
    { "PRIM_DAMAGE", "5.0, 2" }, { "PRIM_HEALTH", "7.0" }, { "PRIM_REFLECTION_PROBE", "1, 2.0, 3.0, 1" },
    { "PRIM_PROJECTOR", "TEXTURE_BLANK, 1.0, 2.0, 0.5" }, { "PRIM_COLLISION_SOUND", "TEXTURE_BLANK, 0.5" },
    { "PRIM_POSITION", "<129, 128, 22>" }, { "PRIM_ROT_LOCAL", "<1, 0, 0, 0>" }, { "PRIM_CAST_SHADOWS", "0" },
    { "PRIM_PHANTOM", "1" }, { "PRIM_PHYSICS", "1" }, { "PRIM_TEMP_ON_REZ", "1" },
    { "PRIM_COLOR, 1", "<1, 0, 0>, 0.2" }, { "PRIM_TEXTURE, 1", texture }, { "PRIM_NORMAL, 1", texture },
    { "PRIM_SPECULAR, 1", texture .. ", <0, 1, 0>, 3, 4" }, { "PRIM_BUMP_SHINY, 1", "2, 5" },
    { "PRIM_FULLBRIGHT, 1", "1" }, { "PRIM_TEXGEN, 1", "1" }, { "PRIM_GLOW, 1", "0.25" },
    { "PRIM_ALPHA_MODE, 1", "2, 9" }, { "PRIM_RENDER_MATERIAL, 1", "TEXTURE_BLANK" },
    { "PRIM_GLTF_NORMAL, 1", texture },
    { "PRIM_GLTF_BASE_COLOR, 1", texture .. ', <1, 0, 0>, "", 1, 0.5, 1' },
    { "PRIM_GLTF_EMISSIVE, 1", '"", "", "", "", <0, 0, 1>' },
    { "PRIM_GLTF_METALLIC_ROUGHNESS, 1", texture .. ", 0.5, 0.25" },
    { "PRIM_TYPE", "PRIM_TYPE_SCULPT, TEXTURE_BLANK, 1" },
  } do
    local rule, values = table.unpack(case)
    set(box, rule .. ", " .. values)
    test.equal({ rule, get(box, rule) }, { rule, test.eval(box, "[" .. values .. "]") })
  end
  test.equal(test.chat(), {})
end)

test("values are brought within their ranges", function()
  local box = world.rez {}
  set(box, 'PRIM_SIZE, <0, 100, (float)"nan">, PRIM_COLOR, 0, <2, -1, 0>, 9, PRIM_NAME, "a|b"')
  test.equal(get(box, "PRIM_SIZE, PRIM_COLOR, 0, PRIM_NAME"), { v(0.01, 64, 0.01), v(1, 0, 0), 1.0, "a?b" })
end)

test("a bad rule is reported, and ends its list", function()
  local box = world.rez {}
  set(box, 'PRIM_NAME, "a", PRIM_SIZE, 1, PRIM_NAME, "b"')
  test.said "rule #2 (PRIM_SIZE): value #1 must be a vector"
  test.equal(box.name, "a")
end)

test("no list of rules faults a script", function()
  local root = pair()
  local child = root:link(2)
  world.owner:sit(root)
  test.run(child, [[
    list odd = [-1, 0, 1, 3, 7, 0x7fffffff, 0x80000000, 0.5, (float)"nan", (float)"inf", "", "x", llGetKey(),
      <1, 1, 1>, <(float)"nan", 1e38, -1e38>, <0, 0, 0, 0>, <(float)"inf", 0, 0, 1>];
    integer rule;
    for (rule = 0; rule < 58; ++rule) {
      integer first;
      for (first = 0; first < 17; ++first) {
        list one = llList2List(odd, first, first);
        list rules = [rule] + one + llListRandomize(odd, 1);
        llSetLinkPrimitiveParamsFast(LINK_SET, rules);
        llGetLinkPrimitiveParams(first % 4, rules);
        llSetLinkMedia(LINK_SET, ALL_SIDES, rules);
        llSetLinkGLTFOverrides(LINK_SET, ALL_SIDES, rules);
        llGetObjectDetails(llGetLinkKey(first % 4), rules);
      }
    }]])
  test.equal(child.link_number, 2)
end)

test("faces follow the shape", function()
  local box, tail = world.rez {}, ", ZERO_VECTOR, <1, 1, 0>, ZERO_VECTOR"
  for shape, faces in pairs {
    ["PRIM_TYPE_BOX, 0, <0.25, 1, 0>, 0.5" .. tail] = 9,
    ["PRIM_TYPE_CYLINDER, 0, <0, 1, 0>, 0" .. tail] = 3,
    ["PRIM_TYPE_SPHERE, 0, <0, 1, 0>, 0, ZERO_VECTOR, <0, 1, 0>"] = 1,
    ["PRIM_TYPE_TUBE, 0, <0, 1, 0>, 0.5" .. tail .. ", <0, 0.5, 0>, ZERO_VECTOR, 1, 0, 0"] = 7,
  } do
    set(box, "PRIM_TYPE, " .. shape)
    test.equal({ test.eval(box, "llGetNumberOfSides()"), #get(box, "PRIM_GLOW, ALL_SIDES") }, { faces, faces })
  end
end)

test("a shorthand changes only its own value", function()
  local box = world.rez { inventory = { { name = "Oak", type = "texture" } } }
  test.run(box, [[llSetAlpha(0.0, ALL_SIDES); llSetAlpha(1.0, 0); llSetAlpha(1.0, 1); llSetColor(<1, 0, 0>, 2);
    llScaleTexture(2, 3, 2); llSetTexture("Oak", 2); llSetTexture("Elm", 2); llSetText("hi", <1, 1, 1>, 1);]])
  test.said "Could not find texture 'Elm'"
  test.equal(box:face(2), { color = v(1, 0, 0), alpha = 0.0, texture = "Oak", glow = 0.0, is_fullbright = false })
  test.equal(test.eval(box, "[llGetAlpha(ALL_SIDES), llGetTextureScale(2), llGetTexture(9)]"),
    { 2.0, v(2, 3, 0), C.NULL_KEY })
  test.equal(box.text, "hi")
end)

test("the changes of a frame raise one event, and scale goes to the root", function()
  local _, child = pair { main = REPORTS_CHANGES }
  local rules = "PRIM_COLOR, ALL_SIDES, <1, 0, 0>, 1, PRIM_TEXTURE, 0, TEXTURE_BLANK, <1, 1, 0>, ZERO_VECTOR, 0"
    .. ", PRIM_SIZE, <1, 1, 1>"
  for _, heard in ipairs { { "Child" .. (C.CHANGED_COLOR | C.CHANGED_TEXTURE), "Root" .. C.CHANGED_SCALE }, {} } do
    set(child, rules)
    test.wait(1)
    test.equal(test.chat(), heard)
  end
end)

test("a link target reaches a child and one who sits", function()
  local root, child = pair()
  world.owner:sit(root)
  set(root, 'PRIM_LINK_TARGET, 3, PRIM_POS_LOCAL, <0, 0, 2>, PRIM_NAME, "no", PRIM_LINK_TARGET, 2, PRIM_NAME, "yes"')
  test.equal({ world.owner.position, world.owner.name, child.name }, { v(100, 100, 32), "Owner Resident", "yes" })
end)

test("a root moves 10 m at a time, and stays in the region", function()
  local root = pair()
  test.run(root, "llSetPos(<100, 100, 90>);")
  test.near(root.position, v(100, 100, 40), 1e-4)
  test.equal(test.eval(root, "llSetRegionPos(<300, 1, 30>)"), 0)
  test.equal(test.eval(root, "llSetRegionPos(<1, 2, 3000>)"), 1)
  test.equal(root.position, v(1, 2, 3000))
end)

test("a child is placed by its root, and a worn root by its wearer", function()
  local root, child = pair()
  test.run(root, "llSetRot(" .. QUARTER .. ");")
  test.run(child, "llSetPos(<2, 0, 0>); llSetRot(ZERO_ROTATION / llGetRootRotation());")
  test.near(test.eval(child, "[llGetPos(), llGetLocalPos(), llGetLocalRot()]"),
    { v(100, 102, 30), v(2, 0, 0), C.ZERO_ROTATION }, 1e-4)
  local hat = world.rez({}, { worn = true })
  test.run(hat, "llSetPos(<0, 0, 1>);")
  test.equal(test.eval(hat, "[llGetPos(), llGetLocalPos()]"), { world.owner.position, v(0, 0, 1) })
end)

test("a move is announced, and targets are reported until the state changes", function()
  local box = world.rez { position = { 100, 100, 30 }, scripts = { main = [[
    default {
      state_entry() { llTarget(<100, 100, 50>, 1); }
      not_at_target() { llOwnerSay("far"); llSetPos(<100, 100, 50>); }
      at_target(integer handle, vector goal, vector here) { llOwnerSay("there"); state done; }
    }
    state done {
      not_at_target() { llOwnerSay("still looking"); }
      moving_start() { llOwnerSay("start"); }
      moving_end() { llOwnerSay("end"); }
    }]] } }
  test.wait(5)
  test.equal(test.chat(), { "far", "far", "there" })
  box.position = { 10, 10, 30 }
  test.wait(5)
  test.equal(test.chat(), { "start", "end" })
end)

test("a rotation target is met", function()
  local box = world.rez { scripts = { main = "default { state_entry() { llRotTarget(" .. QUARTER .. [[, 0.1); }
    at_rot_target(integer handle, rotation goal, rotation now) { llOwnerSay("turned"); } }]] } }
  test.wait(1)
  test.equal(test.chat(), {})
  box.rotation = { 0, 0, 88 }
  test.said "turned"
end)

test("details describe prims and avatars", function()
  local root, child = pair()
  world.owner:sit(child)
  local asked = "[OBJECT_NAME, OBJECT_ROOT, OBJECT_LINK_NUMBER, OBJECT_PRIM_COUNT, OBJECT_SIT_COUNT, 999])"
  test.equal(test.eval(child, "llGetObjectDetails(llGetKey(), " .. asked), { "Child", root.key, 2, 2, 1, -1 })
  test.equal(test.eval(child, "llGetObjectDetails(llGetOwner(), " .. asked),
    { "Owner Resident", root.key, 3, 0, 0, -1 })
  test.equal(test.eval(child, "llGetObjectDetails(NULL_KEY, " .. asked), {})
  for number = C.OBJECT_NAME, C.OBJECT_VOLUME_DETECT do
    local count = (number == C.OBJECT_PERMS or number == C.OBJECT_PERMS_COMBINED) and 5 or 1
    local both = ("llGetObjectDetails(llGetKey(), [#]) + llGetObjectDetails(llGetOwner(), [#])"):gsub("#", number)
    test.equal({ number, #test.eval(child, both) }, { number, 2 * count })
  end
end)

test("extent and mass follow scale", function()
  local root = pair()
  test.equal(test.eval(root, "[llScaleByFactor(1000), llScaleByFactor(2)]"), { 0, 1 })
  set(root, "PRIM_PHYSICS, TRUE")
  test.near(test.eval(root, "llGetBoundingBox(llGetKey()) + [llGetMass(), llGetCenterOfMass(), llGetMaxScaleFactor()]"),
    { v(-0.5, -0.5, -0.5), v(2.5, 0.5, 0.5), 20.0, v(101, 100, 30), 27.0 }, 1e-4)
end)

test("media is kept by face, and a bad list changes nothing", function()
  local box = world.rez {}
  test.equal(test.eval(box, 'llSetPrimMediaParams(1, [PRIM_MEDIA_HOME_URL, "a"])'), C.STATUS_OK)
  test.equal(test.eval(box, 'llSetPrimMediaParams(1, [PRIM_MEDIA_HOME_URL, "b", PRIM_MEDIA_WIDTH_PIXELS, 9999])'),
    C.STATUS_BOUNDS_ERROR)
  test.equal(test.eval(box, "llGetPrimMediaParams(1, [PRIM_MEDIA_HOME_URL, PRIM_MEDIA_AUTO_PLAY])"), { "a", 0 })
  test.run(box, "llClearPrimMedia(1);")
  test.equal(test.eval(box, "llGetPrimMediaParams(1, [PRIM_MEDIA_HOME_URL])"), {})
end)
