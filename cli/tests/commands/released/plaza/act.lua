-- What lasts.
local lsl, lunatik, world = require "lsl", require "lunatik", require "world"
local C, ll, vector, NULL = lsl.constants, world.builtins, lsl.vector, lsl.key()
local till, seat, hat, lone = lsl.script "till", lsl.script "seat", lsl.script "hat", lsl.script "lone"
local ann, bob, cy = world.avatar "Ann", world.avatar "Bob", world.avatar "Cy"
local region = world.region

region.name, region.wind, region.ground, region.env.grid, region.stats[1] = "Plaza", { 1, 2, 0 }, 5, "test", 2.5
region.parcel.name, region.neighbours.east, region.max_prims = "Square", true, 500
region.flags = region.flags | C.REGION_FLAG_ALLOW_DAMAGE
ll.llSetParcelMusicURL(till, "http://example.com/music")
ll.llAddToLandBanList(till, cy.key, 0)
ll.llSetEnvironment(till, vector(1, 1, 1), { C.SKY_GAMMA, 2.5 })
ll.llParcelMediaCommandList(till, { C.PARCEL_MEDIA_COMMAND_URL, "http://example.com/film" })

ann.display_name, ann.language, ann.balance, ann.size, ann.is_friend = "Annie", "pt", 77, { 0.5, 0.5, 2 }, true
bob.experience, bob.health, bob.motion, bob.position = true, 60, "Walking", { 131, 130, 22 }
bob.visual_params = { height = 0.5 }
cy:leave()

ll.llListen(till, 1, "Ann Resident", NULL, "")
ll.llListen(till, 2, "", bob.key, "open")
ll.llListenControl(till, ll.llListen(till, 3, "", NULL, ""), 0)
ll.llListen(till, 4, "", NULL, "")
ll.llDialog(till, bob.key, "Tea?", { "Yes", "No" }, 4)
ll.llTextBox(seat, ann.key, "Name?", 4)
ll.llCollisionFilter(seat, "Bob Resident", NULL, 1)

ll.llSitTarget(seat, vector(0, 0, 1), lsl.rotation(0, 0, 0, 1))
ann:sit(world.prim_of(seat))
world.avatar("Dee"):sit(world.prim_of(seat))
ll.llRequestPermissions(seat, ann.key, C.PERMISSION_TAKE_CONTROLS | C.PERMISSION_TRIGGER_ANIMATION)
ll.llTakeControls(seat, C.CONTROL_FWD | C.CONTROL_BACK, 1, 0)
ll.llStartAnimation(seat, "dance1")
ann:control(C.CONTROL_FWD)
ll.llRequestPermissions(hat, ann.key, C.PERMISSION_OVERRIDE_ANIMATIONS | C.PERMISSION_CONTROL_CAMERA)
ll.llSetAnimationOverride(hat, "Walking", "run")
ll.llSetCameraParams(hat, { C.CAMERA_ACTIVE, 1, C.CAMERA_POSITION, vector(9, 8, 7) })
ll.llRequestPermissions(till, world.owner.key, C.PERMISSION_DEBIT)
world.owner:grant()
ll.llRequestPermissions(lsl.script "probe.2", bob.key, C.PERMISSION_TRIGGER_ANIMATION)
ll.llRequestPermissions(lsl.script "probe.1", bob.key, C.PERMISSION_TRACK_CAMERA)

ll.llLinksetDataWrite(till, "open", "9")
ll.llLinksetDataWriteProtected(till, "takings", "500", "secret")
ll.llCreateKeyValue(till, "visits", "12")
ll.llSetLinkPrimitiveParamsFast(till, C.LINK_THIS, {
  C.PRIM_TEXT, "Tea", vector(1, 0, 0), 0.5, C.PRIM_DESC, "A till", C.PRIM_PHANTOM, 1, C.PRIM_MATERIAL, 1,
  C.PRIM_COLOR, 2, vector(0, 1, 0), 0.2, C.PRIM_TEXTURE, 1, "oak", vector(2, 2, 0), vector(0.5, 0, 0), 1.0,
  C.PRIM_GLOW, C.ALL_SIDES, 0.5, C.PRIM_POINT_LIGHT, 1, vector(1, 1, 0), 0.5, 10.0, 1.0, C.PRIM_CLICK_ACTION, 3,
  C.PRIM_GLTF_EMISSIVE, 0, "", "", "", "", vector(1, 0, 1), C.PRIM_OMEGA, vector(0, 0, 1), 2.0, 1.0,
  C.PRIM_LINK_TARGET, 2, C.PRIM_TYPE, C.PRIM_TYPE_CYLINDER, 0, vector(0, 0.5, 0), 0.5, vector(0, 0, 0), vector(1, 1, 0),
  vector(0, 0, 0),
})
ll.llSetPrimMediaParams(till, 3, { C.PRIM_MEDIA_HOME_URL, "http://example.com/", C.PRIM_MEDIA_AUTO_PLAY, 1 })
ll.llSetPayPrice(till, 5, { 1, 2, 3, 4 })
ll.llSetPhysicsMaterial(till, C.DENSITY, 0, 0, 0, 500)
ll.llSetStatus(till, C.STATUS_BLOCK_GRAB, 1)
ll.llSetForce(till, vector(1, 2, 3), 0)
ll.llStartObjectAnimation(till, "wave")
ll.llSetTextureAnim(till, C.ANIM_ON, 1, 2, 2, 0, 4, 1)
ll.llSetTouchText(till, "Buy")
ll.llTriggerSound(till, "a0a0a0a0-0000-0000-0000-000000000001", 0.5)
world.prim_of(till):email("ann@example.com", "Order", "Two teas")

lunatik.store.card, lunatik.store.dialog = ll.llGetInventoryKey(till, "prices"), bob.dialog
ll.llGiveInventoryList(till, bob.key, "Shopping", { "prices", "Pod", "till" })
ll.llGiveInventory(till, world.find("Twin").key, "prices")
ll.llRezObjectWithParams(till, "Pod", { C.REZ_FLAGS, C.REZ_FLAG_TEMP })
world.find("Box"):take()
world.find("Twin"):add { name = "maker", type = "script", source = [[default { state_entry() {
  osNpcCreate("Robo", "Waiter", <20, 20, 21>, "");
  osMakeNotecard("diary", ["Dear diary"]);
  llRemoveInventory("maker");
} }]] }

ll.llSensorRepeat(lone, "Bob Resident", NULL, C.AGENT, 20, 3.2, 0.2)
ll.llListen(lone, 7, "", NULL, "ping")
ll.llRequestPermissions(lone, ann.key, C.PERMISSION_TRIGGER_ANIMATION)
ann:grant()
lone.store.note = "mine"
ll.llTarget(lone, vector(100, 100, 30), 1)
ll.llTarget(till, vector(100, 100, 30), 1)
bob:touch(world.prim_of(lsl.script "probe.2"), { face = 3, st = vector(0.25, 0.75, 0) })
