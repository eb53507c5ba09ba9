-- The events that follow from moving: `moving_start` and `moving_end`, and those of targets.
--
-- Second Life reports on targets in every frame. Here that is done in the frame after one is set and after each
-- move, so an object at rest costs nothing.

local lsl = require "lsl"
local agenda, inventory, library = require "world.agenda", require "world.inventory", require "world.library"
local model, space = require "world.model", require "world.space"

local MOST_TARGETS = 8
---What a target takes, with its waiting events, and how many of them a script has for nothing.
local TARGET_BYTES, FREE_TARGETS = 2048, 2
---After so many targets of one prim, its other scripts wait for the next frame.
local TARGETS_PER_FRAME = 256
---An object that has not moved for so long has stopped.
local REST_SECONDS = 3 * model.TICK

---@class world.Target
---@field handle integer
---@field goal lsl.Vector|lsl.Rotation
---@field leeway number

local KINDS = {
  { field = "targets", hit = "at_target", miss = "not_at_target", read = space.position, gap = space.distance },
  {
    field = "rot_targets", hit = "at_rot_target", miss = "not_at_rot_target", read = space.rotation,
    gap = function(a, b) return lsl.pure("llAngleBetween", a, b) end,
  },
}

---@param script lsl.Script
---@param root world.PrimData
---@return integer count of its targets
local function report(script, root)
  local own, count = script.store.world, 0
  for _, kind in ipairs(KINDS) do
    local targets, is_at_one = own[kind.field], false
    if targets and targets[1] then
      local now = kind.read(root)
      for _, target in ipairs(targets) do
        if kind.gap(now, target.goal) <= target.leeway then
          is_at_one = true
          model.post(script, kind.hit, target.handle, target.goal, now)
        end
      end
      if not is_at_one then
        model.post(script, kind.miss)
      end
      count = count + #targets
    end
  end
  return count
end

---@param prim world.PrimData
local function check_soon(prim)
  prim.are_targets_stale = true
  prim.target_check = prim.target_check or agenda.after(model.TICK, "targets", prim.key)
end

-- A round that goes on from an earlier frame gives the script to begin with, and how many there were.
agenda.define("targets", function(key, first, total)
  local prim, count = model.data.prims[key], 0
  if not prim then
    return
  elseif not first then
    prim.has_targets, prim.are_targets_stale = nil, nil
  elseif total ~= #prim.scripts then
    prim.are_targets_stale = true
  end
  prim.target_check = nil
  for index = first or 1, #prim.scripts do
    local script = prim.scripts[index]
    if not script then -- A listener for dropped events may have unloaded it.
      break
    elseif count >= TARGETS_PER_FRAME then
      prim.target_check = agenda.after(model.TICK, "targets", key, index, #prim.scripts)
      return
    end
    count = count + report(script, prim.object.prims[1])
    prim.has_targets = count > 0 or prim.has_targets
  end
  if prim.are_targets_stale then
    check_soon(prim)
  end
end)

agenda.define("rest", function(key)
  local root = model.data.prims[key]
  if root then
    root.coming_to_rest = nil
    model.post_object(root.object, "moving_end")
  end
end)

-- Coming into the region, or onto or off an avatar, is no movement.
model.on("move", function(object)
  local root = object.prims[1]
  local position = root and not object.is_taken and space.position(root) or nil
  local is_worn = object.wearer and true
  if position and object.seen_at and position ~= object.seen_at and is_worn == object.seen_worn then
    if not root.coming_to_rest then
      model.post_object(object, "moving_start")
    end
    agenda.cancel(root.coming_to_rest)
    root.coming_to_rest = agenda.after(REST_SECONDS, "rest", root.key)
  end
  object.seen_at, object.seen_worn = position, is_worn
  for _, prim in ipairs(object.prims) do
    if position and prim.has_targets then
      check_soon(prim)
    end
  end
end)

model.on("clear", function(_, own)
  own.targets, own.rot_targets = nil, nil
end)

model.on("arrive", function(script, own)
  if own.targets or own.rot_targets then
    check_soon((model.place(script)))
  end
end)

---One more than the most pushes out the oldest.
---@param field string
---@return function
local function adding(field)
  return function(script, goal, leeway)
    local prim, own = model.place(script)
    local targets = own[field] or {}
    local count = #(own.targets or {}) + #(own.rot_targets or {}) + (#targets < MOST_TARGETS and 1 or 0)
    inventory.charge_peak(prim, own.name, "target_bytes", (count - FREE_TARGETS) * TARGET_BYTES)
    own[field], own.last_target = targets, (own.last_target or 0) % 0x7fffffff + 1
    if #targets == MOST_TARGETS then
      table.remove(targets, 1)
    end
    targets[#targets + 1] = { handle = own.last_target, goal = goal, leeway = leeway }
    check_soon(prim)
    return own.last_target
  end
end

---@param field string
---@return function
local function removing(field)
  return function(script, handle)
    local own = model.own(script)
    for index, target in ipairs(own[field] or {}) do
      if target.handle == handle then
        table.remove(own[field], index)
        return
      end
    end
  end
end

library.define("modelled", {
  llTarget = adding "targets",
  llTargetRemove = removing "targets",
  llRotTarget = adding "rot_targets",
  llRotTargetRemove = removing "rot_targets",
})
