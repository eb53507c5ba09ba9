-- The caveats that Second Life's reference gives for a prim's parameters, place and body.

local world, test, lsl = require "world", require "test", require "lsl"

local C, v = lsl.constants, lsl.vector
local BOX = "PRIM_TYPE, PRIM_TYPE_BOX, 0, <0, 1, 0>, 0.5, ZERO_VECTOR, <1, 1, 0>, ZERO_VECTOR"

local function pair()
  local root = world.rez { position = { 100, 100, 30 }, children = { { position = { 1, 0, 0 } } } }
  return root, root:link(2)
end

local function set(prim, rules) test.run(prim, "llSetLinkPrimitiveParamsFast(LINK_THIS, [" .. rules .. "]);") end

local function details(prim, of, wanted)
  return test.eval(prim, ('llGetObjectDetails("%s", [%s])'):format(of.key, wanted))
end

test("alpha is rounded to a 255th, however it is set", function()
  local box = world.rez {}
  test.run(box, "llSetAlpha(0.25, 0); llSetLinkAlpha(LINK_THIS, 0.001, 1);")
  set(box, "PRIM_COLOR, 2, <1, 1, 1>, 0.999")
  test.near(test.eval(box, "[llGetAlpha(0), llGetAlpha(1), llGetAlpha(2)]"), { 64 / 255, 0.0, 1.0 }, 1e-7)
end)

test("a face that does not exist has no rules' values, and each getter has its own for it", function()
  local box = world.rez {}
  test.equal(box:parameter(C.PRIM_COLOR, 6), {})
  test.equal(test.eval(box, "[llGetAlpha(6), llGetColor(6), llGetTextureScale(6), llGetTextureOffset(-2)]"),
    { 1.0, v(0, 0, 0), v(1, 1, 0), v(0, 0, 0) })
end)

test("a physical prim keeps its size", function()
  local box = world.rez {}
  test.run(box, "llSetStatus(STATUS_PHYSICS, TRUE); llSetScale(<2, 2, 2>);")
  set(box, "PRIM_SIZE, <3, 3, 3>")
  test.equal(box.size, v(0.5, 0.5, 0.5))
  set(box, "PRIM_PHYSICS, FALSE, PRIM_SIZE, <3, 3, 3>, PRIM_PHYSICS, TRUE")
  test.equal({ box.size, box.is_physical }, { v(3, 3, 3), true })
end)

test("a shape ends a slice and flexibility", function()
  local box = world.rez {}
  set(box, "PRIM_SLICE, <0.25, 0.5, 0>, PRIM_FLEXIBLE, TRUE, 2, 0, 0, 0, 0, ZERO_VECTOR, " .. BOX)
  test.equal({ box:parameter(C.PRIM_SLICE)[1], box:parameter(C.PRIM_FLEXIBLE)[1], box.faces }, { v(0, 1, 0), 0, 7 })
end)

test("one rule shapes at most ten prims", function()
  local children = {}
  for index = 1, 10 do
    children[index] = {}
  end
  local root = world.rez { children = children }
  test.run(root, "llSetLinkPrimitiveParamsFast(LINK_SET, [" .. BOX .. "]);")
  test.said "at most 10 prims"
  test.run(root, "llSetLinkPrimitiveParamsFast(LINK_ALL_CHILDREN, [" .. BOX .. "]);")
  test.equal({ root.faces, root:link(11).faces }, { 6, 7 })
end)

test("a light has a least radius and falloff, and a spin's axis is a unit", function()
  local box = world.rez {}
  set(box, "PRIM_POINT_LIGHT, TRUE, <1, 1, 1>, 1, 0, 0, PRIM_OMEGA, <0, 0, 2>, 3, 1")
  test.near(box:parameter(C.PRIM_POINT_LIGHT), { 1, v(1, 1, 1), 1.0, 0.1, 0.01 }, 1e-6)
  test.equal(box:parameter(C.PRIM_OMEGA), { v(0, 0, 1), 6.0, 1.0 })
  test.run(box, "llTargetOmega(<0, 0, 1>, 1, 0);")
  test.equal(details(box, box, "OBJECT_OMEGA"), { v(0, 0, 0) })
end)

test("a normal map has no negative offsets, and a null one has no placing", function()
  local box = world.rez {}
  set(box, "PRIM_NORMAL, 0, TEXTURE_BLANK, <2, 2, 0>, <-0.5, 0.5, 0>, -1")
  test.equal(box:parameter(C.PRIM_NORMAL, 0), { C.TEXTURE_BLANK, v(2, 2, 0), v(0, 0.5, 0), 0.0 })
  set(box, "PRIM_NORMAL, 0, NULL_KEY, <2, 2, 0>, <0.5, 0.5, 0>, 1")
  test.equal(box:parameter(C.PRIM_NORMAL, 0), { C.NULL_KEY, v(1, 1, 0), v(0, 0, 0), 0.0 })
end)

test("overrides of colour and alpha come together, and any material drops them", function()
  local box = world.rez {}
  test.run(box, "llSetLinkGLTFOverrides(LINK_THIS, 0, [OVERRIDE_GLTF_BASE_ALPHA, 0.5]);")
  test.equal(box:parameter(C.PRIM_GLTF_BASE_COLOR, 0), { "", "", "", "", v(1, 1, 1), 0.5, "", "", "" })
  set(box, 'PRIM_GLTF_NORMAL, 0, TEXTURE_BLANK, <2, 2, 0>, "", ""')
  test.run(box, "llSetRenderMaterial(NULL_KEY, 0);")
  test.equal({ box:parameter(C.PRIM_GLTF_BASE_COLOR, 0)[6], box:parameter(C.PRIM_GLTF_NORMAL, 0) },
    { "", { "", v(2, 2, 0), "", "" } })
end)

test("one who sits is of flesh, and has no faces and no spin", function()
  local seat = world.rez {}
  world.owner:sit(seat)
  test.equal(test.eval(seat, "llGetLinkPrimitiveParams(2, [PRIM_MATERIAL, PRIM_COLOR, 0])"), { C.PRIM_MATERIAL_FLESH })
  test.said "texture info cannot be accessed for avatars"
  set(seat, "PRIM_LINK_TARGET, 2, PRIM_OMEGA, <0, 0, 1>, 1, 1")
  test.said "PRIM_OMEGA disallowed on agent"
end)

test("only a child can be without a physical shape, and then it is outside the bounding box", function()
  local root = pair()
  test.run(root, "llSetLinkPrimitiveParamsFast(LINK_SET, [PRIM_PHYSICS_SHAPE_TYPE, PRIM_PHYSICS_SHAPE_NONE]);")
  test.equal(root:parameter(C.PRIM_PHYSICS_SHAPE_TYPE), { C.PRIM_PHYSICS_SHAPE_PRIM })
  test.equal(test.eval(root, "llGetBoundingBox(llGetKey())"), { v(-0.25, -0.25, -0.25), v(0.25, 0.25, 0.25) })
end)

test("a material resets friction and restitution, and what is worn keeps its physics", function()
  local box, hat = world.rez {}, world.rez { worn = true }
  local code = "llSetPhysicsMaterial(DENSITY | FRICTION | RESTITUTION, 0, 1, 9, 500);"
  test.run(box, code)
  test.run(hat, code)
  set(box, "PRIM_MATERIAL, PRIM_MATERIAL_GLASS")
  test.near(test.eval(box, "llGetPhysicsMaterial()"), { 1.0, 0.7, 0.2, 500.0 }, 1e-6)
  test.near(test.eval(hat, "llGetPhysicsMaterial()"), { 1.0, 0.5, 0.6, 1000.0 }, 1e-6)
end)

test("a child has its own mass, a sitter adds to the object's, and what is worn has its wearer's", function()
  local root, child = pair()
  local hat = world.rez { worn = true }
  local body = details(root, world.owner, "OBJECT_MASS")[1]
  test.equal({ test.eval(root, "llGetMassMKS()"), test.eval(child, "llGetMassMKS()") }, { 250.0, 125.0 })
  test.equal(details(root, hat, "OBJECT_MASS"), { body })
  world.owner:sit(root)
  test.near(test.eval(child, "llGetObjectMass(llGetKey())"), (250 + body) / 100, 1e-4)
  test.near(details(root, hat, "OBJECT_MASS"), { 250 + body }, 1e-3)
end)

test("the centre of mass is worked out only while the object is physical", function()
  local root = pair()
  test.equal(test.eval(root, "llGetCenterOfMass()"), v(100, 100, 30))
  test.run(root, "llSetStatus(STATUS_PHYSICS, TRUE); llGetCenterOfMass(); llSetStatus(STATUS_PHYSICS, FALSE);")
  root.position = { 10, 10, 30 }
  test.equal(test.eval(root, "llGetCenterOfMass()"), v(100.5, 100, 30))
end)

test("of several status flags one is read, shadows never, and a blocked grab is one prim's", function()
  local root, child = pair()
  test.run(child, "llSetStatus(STATUS_PHANTOM | STATUS_CAST_SHADOWS | STATUS_BLOCK_GRAB, TRUE);")
  for flags, is_on in pairs {
    ["STATUS_PHANTOM | STATUS_PHYSICS"] = 1, ["STATUS_PHANTOM | STATUS_SANDBOX"] = 0,
    STATUS_CAST_SHADOWS = 0, STATUS_BLOCK_GRAB = 0, STATUS_DIE_AT_EDGE = 1,
  } do
    test.equal({ flags, test.eval(root, "llGetStatus(" .. flags .. ")") }, { flags, is_on })
  end
  test.equal(test.eval(child, "llGetStatus(STATUS_BLOCK_GRAB)"), 1)
end)

test("llSetRegionPos fails without a move, except under the ground", function()
  local root = pair()
  test.equal(test.eval(root, "[llSetRegionPos(<260, 1, 30>), llSetRegionPos(<1, 1, -1>), llGetPos()]"),
    { 0, 0, v(100, 100, 30) })
  test.equal({ test.eval(root, "llSetRegionPos(<1, 1, 5>)"), root.position }, { 0, v(1, 1, 20) })
end)

test("a worn root's new labels are lost in inventory, and kept on the ground", function()
  local code = 'llSetObjectName("New"); llSetObjectDesc("new");'
  local hat, cap = world.rez { name = "Hat", worn = true }, world.rez { name = "Cap", worn = true }
  test.run(hat, code)
  test.run(cap, code)
  world.owner:detach(hat)
  world.owner:drop(cap)
  test.wait(1)
  cap:take()
  test.equal({ hat.name, hat.description, cap.name, cap.description }, { "Hat", "", "New", "new" })
end)

test("a click pays only a prim that handles money", function()
  local box, till = world.rez {}, world.rez { scripts = { main = "default { money(key id, integer amount) {} }" } }
  test.run(box, "llSetClickAction(CLICK_ACTION_PAY);")
  test.run(till, "llSetClickAction(CLICK_ACTION_PAY);")
  test.equal({ box.click_action, till.click_action }, { C.CLICK_ACTION_NONE, C.CLICK_ACTION_PAY })
end)

test("a prim plays a built-in animation, starts none twice, and stops one by its key", function()
  local box = world.rez { inventory = { { name = "nod", type = "animation" } } }
  test.run(box, 'llStartObjectAnimation("nod"); llStartObjectAnimation("clap"); llStartObjectAnimation("nod");')
  test.equal(test.eval(box, "llGetObjectAnimationNames()"), { "nod", "clap" })
  test.run(box, 'llStopObjectAnimation(llGetInventoryKey("nod"));')
  test.equal(test.eval(box, "llGetObjectAnimationNames()"), { "clap" })
end)

test("media is for one face, and has bounds", function()
  local box = world.rez {}
  test.equal(test.eval(box, "llSetPrimMediaParams(ALL_SIDES, [])"), C.STATUS_NOT_FOUND)
  local list = ('llSetPrimMediaParams(0, [PRIM_MEDIA_WHITELIST, "%sa"])')
  test.equal(test.eval(box, list:format(("a,"):rep(63))), C.STATUS_OK)
  test.equal(test.eval(box, list:format(("a,"):rep(64))), C.STATUS_BOUNDS_ERROR)
  test.run(box, "llSetPrimMediaParams(0, [PRIM_MEDIA_HEIGHT_PIXELS, 2049]);")
  test.said "from 0 to 2048 pixels"
end)

test("details count a script that has faulted as running, and nothing of another owner's prims", function()
  local box = world.rez {}
  local theirs = world.rez { owner = world.avatar "Ann", scripts = {
    idle = "default { timer() {} }", stopped = "default { timer() {} }",
    broken = "default { state_entry() { llSleep(1); integer n; n /= n; } }",
  } }
  theirs:script("stopped"):stop()
  test.faults "Math Error"
  test.equal(details(box, theirs, "OBJECT_RUNNING_SCRIPT_COUNT, OBJECT_TOTAL_SCRIPT_COUNT, OBJECT_SCRIPT_MEMORY"),
    { 2, 3, 3 * 65536 })
  test.equal(details(box, theirs, "OBJECT_PRIM_COUNT, OBJECT_TOTAL_INVENTORY_COUNT"), { 0, 0 })
end)

test("details of what is worn and of one who sits", function()
  local seat, hat = world.rez {}, world.rez { worn = true }
  world.owner.group = C.TEXTURE_BLANK
  set(hat, "PRIM_PHANTOM, TRUE")
  test.equal(details(seat, hat, "OBJECT_PHANTOM, OBJECT_GROUP"), { 0, lsl.key(C.TEXTURE_BLANK) })
  world.owner:sit(seat)
  test.equal(details(seat, world.owner, "OBJECT_REZZER_KEY"), details(seat, seat, "OBJECT_REZZER_KEY"))
  test.equal(test.eval(seat, 'llGetOwnerKey("no key")'), lsl.key(C.NULL_KEY))
end)
