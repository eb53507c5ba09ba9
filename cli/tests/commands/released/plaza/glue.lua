-- A restore runs this again, and each rez must then find the object that it made.
local lsl, lunatik, world = require "lsl", require "lunatik", require "world"
require "world.ossl"

lsl.builtin("string greeting()", function() return "hello" end)

local seed = { name = "Seed", scripts = { sprout = "default { on_rez(integer n) { llSetObjectDesc(greeting()); } }" } }
local pod = { name = "Pod", inventory = { { name = "Seed", type = "object", object = seed } } }
local image = lsl.read_object("chair").inventory
for _, item in ipairs(image) do
  image = item.image or image
end

local function rez(name, description)
  description.name, description.inventory = name, description.inventory or {}
  table.insert(description.inventory, { name = name:lower(), type = "script", image = image })
  return world.rez(description)
end

REZZED = {
  rez("Till", {
    position = { 130, 130, 22 },
    children = { { name = "Drawer", position = { 0, 0, 1 }, rotation = { 0, 0, 90 }, size = { 1, 2, 3 } } },
    notecards = { prices = "tea 3\ncake 5" },
    inventory = {
      { name = "Pod", type = "object", object = pod },
      { name = "wave", type = "animation" },
      { name = "oak", type = "texture", description = "Grainy", masks = { [4] = 0x8000 } },
      { name = "home", type = "landmark", position = { 1, 2, 3 } },
    },
  }),
  rez("Hat", { owner = "Ann", worn = "head" }),
  rez("Scarf", { owner = "Ann", worn = "neck" }),
  rez("Coat", { owner = "Cy", worn = "chest" }),
  rez("Box", {}),
  world.rez { name = "Twin" },
  world.rez { name = "Twin" },
}
lunatik.store.keys = lunatik.store.keys or { REZZED[6].key, REZZED[7].key }
