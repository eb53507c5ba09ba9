-- Keeps the world in step with the state's scripts, however they come, change and go.
--
-- A script that is loaded by itself joins the others that were, in one prim. Of copies, those with the same
-- number share a prim.

local lsl, lunatik = require "lsl", require "lunatik"
local arrays, inventory, model = require "world.arrays", require "world.inventory", require "world.model"
local objects, space = require "world.objects", require "world.space"

---@param script lsl.Script
---@return world.PrimData
local function home_of(script)
  local copy = script.name:match("^.+%.(%d+)$")
  if not copy or script.origin:match("([^/]*)%.%w+$") == script.name then
    copy = ""
  end
  local homes = model.part("homes")
  local prim = model.data.prims[homes[copy]] or objects.make({}, {}).prims[1]
  homes[copy], prim.object.home = prim.key, copy
  return prim
end

---@param script lsl.Script
---@param prim world.PrimData?
---@param name string?
local function adopt(script, prim, name)
  if not prim then
    prim, name = home_of(script), script.name
  end
  local old = inventory.find(prim, name)
  -- The script that it replaces is the state's to unload, and only once the load has succeeded.
  if old and old.script and old.script.name == script.name then
    arrays.delete(prim.scripts, old.script)
    old.script = nil
  elseif old then
    name = inventory.free_name(prim, name)
  end
  inventory.insert(prim, { name = name, type = lsl.constants.INVENTORY_SCRIPT, script = script })
end

---The script's prim and item, unless it is in none.
---@param script lsl.Script
---@return world.PrimData?
---@return world.Item?
local function item_of(script)
  local own = script.store.world
  local prim = own and model.data.prims[own.prim]
  local item = prim and inventory.find(prim, own.name)
  if item and item.script == script then
    return prim, item
  end
end

---Whether the scripts that were there before the world have their places.
local has_gathered = false

---This is put off until it matters, as asking for the scripts has those of a load compiled, and glue that
---requires the world may go on to declare more.
local function gather()
  if not has_gathered then
    has_gathered = true
    for _, script in ipairs(lsl.scripts()) do
      if not item_of(script) then
        adopt(script)
      end
    end
  end
end

---@param script lsl.Script
---@return world.PrimData
---@return world.Own
function model.adopt(script)
  gather()
  if not item_of(script) then
    adopt(script)
  end
  return model.data.prims[script.store.world.prim], script.store.world
end

for _, why in ipairs { "state", "reset", "fault", "unload" } do
  lunatik.on(why, function(script)
    if script.store.world then
      model.tell("clear", script, script.store.world, why)
    end
  end)
end

lunatik.on("load", function(script, replaced)
  if not inventory.loading and not script.store.world then
    local prim, item = item_of(replaced or script)
    adopt(script, prim, item and item.name)
    gather()
  end
end)

lunatik.on("unload", function(script, is_lost)
  local prim, item = item_of(script)
  if prim and item then
    inventory.remove(prim, item)
    -- A script that was lost finds its prim when it is loaded again.
    local is_vacant = not is_lost and #prim.inventory == 0 and #prim.object.prims == 1
    if is_vacant and prim.object.home and not prim.object.is_taken then
      model.part("homes")[prim.object.home] = nil
      objects.delete(prim.object)
    end
  end
end)

---Deals with the scripts that the world has in its prims, and that are no longer there. One that has been
---replaced gives its place to its successor. The `unload` hooks hear afterwards of those that kept their data.
local function reconcile()
  for _, object in ipairs(space.objects()) do
    for _, prim in ipairs(object.prims) do
      for _, item in ipairs(arrays.copy(prim.inventory)) do
        local old = item.script
        local successor = old and not old.loaded and lsl.script(old.name)
        if successor and not successor.store.world then
          successor.store.world, item.script = { prim = prim.key, name = item.name }, successor
          arrays.delete(prim.scripts, old)
          table.insert(prim.scripts, successor)
        elseif old and not old.store.world and old.loaded then
          old.store.world = { prim = prim.key, name = item.name }
        elseif old and not old.store.world then
          inventory.remove(prim, item)
        end
      end
    end
  end
  for _, avatar in ipairs(model.data.avatar_list) do
    for _, script in ipairs(arrays.copy(avatar.requests)) do
      if not script.store.world then
        arrays.delete(avatar.requests, script)
      end
    end
  end
end

lunatik.on("restore", function(script)
  model.attach()
  if not script then
    reconcile()
    model.tell("rebuild")
    has_gathered = false
    -- Scripts that the region has no room for had no place before either.
    pcall(gather)
  else
    model.adopt(script)
    model.tell("arrive", script, script.store.world)
  end
end)

-- A script that another has stopped loses its memory on the way, and only a root hears of a new region.
lunatik.on("arrive", function(script, bits)
  local prim = script.store.world and model.place(script)
  if not prim then
    return true
  elseif prim.object.is_taken then
    return false
  elseif not script.running and not script.fault and script.store.world.was_halted then
    script:reset()
  end
  return prim.index == 1 or bits ~= lsl.constants.CHANGED_REGION
end)

return { gather = gather }
