-- Damage and health. A blow raises `on_damage`, which may adjust it, and lands a frame later with `final_damage`.

local lsl = require "lsl"
local agenda, chat, detection = require "world.agenda", require "world.chat", require "world.detection"
local handles, library, model = require "world.handles", require "world.library", require "world.model"
local objects, rules, settings = require "world.objects", require "world.prim.rules", require "world.region.settings"
local slots = require "world.prim.slots"

local FULL_HEALTH = 100.0
---A blow's details are a touch's, with its number, amount, type and first amount after them.
local STRIDE = 21

---@param thing world.Thing
---@return number
local function health(thing)
  return thing.health or thing.is_avatar and FULL_HEALTH or 0.0
end
for _, class in ipairs { handles.Prim, handles.Avatar } do
  class.getters.health = health
  handles.allow(class, { health = "number" })
end

rules.define {
  PRIM_DAMAGE = {
    slots.float(), slots.integer(),
    get = function(thing) return { thing.damage or 0.0, thing.damage_type or lsl.constants.DAMAGE_TYPE_GENERIC } end,
    set = function(prim, amount, damage_type) prim.damage, prim.damage_type = amount, damage_type end,
  },
  PRIM_HEALTH = {
    slots.float(),
    get = function(thing) return { health(thing) + 0.0 } end,
    set = function(prim, value) prim.health = value end,
  },
}

---@param target world.Thing
---@param event string
---@param number integer
---@param blow table
local function announce(target, event, number, blow)
  local source, zero = model.thing(blow.source) or target, model.ZERO_VECTOR
  objects.each_prim(target, function(prim)
    local details = detection.details(
      prim, { source }, 0, zero, -1, zero, zero, zero, zero, zero, number, blow.amount, blow.type, blow.original
    )
    for _, script in ipairs(prim.scripts) do
      model.post_with(script, details, event, 1)
    end
  end)
end

agenda.define("damage", function(number)
  local blows = model.part("blows")
  local blow = blows[number]
  local target = model.thing(blow.target)
  blows[number] = nil
  if target then
    announce(target, "final_damage", number, blow)
  end
  -- An object's health is its scripts' to keep.
  if target and target.is_avatar then
    target.health = math.min(health(target) - blow.amount, FULL_HEALTH)
    if target.health <= 0 then
      target.health = nil
      objects.each_prim(target, function(prim) model.post_prim(prim, "on_death") end)
    end
  end
end)

---@param source world.Thing
---@param target world.Thing
---@param amount number
---@param damage_type integer
local function strike(source, target, amount, damage_type)
  local blows = model.part("blows")
  local number = (blows.last or 0) % 0x7fffffff + 1
  agenda.after(model.TICK, "damage", number)
  amount = amount == amount and amount + 0.0 or 0.0
  blows.last = number
  blows[number] = { source = source.key, target = target.key, amount = amount, type = damage_type, original = amount }
  announce(target, "on_damage", number, blows[number])
end

---Strikes a prim or an avatar, whatever the region allows.
---@param target world.Prim|world.Avatar
---@param amount number
---@param damage_type integer?
function handles.Avatar.methods:damage(target, amount, damage_type)
  strike(handles.data(self, true), handles.data(target), amount, damage_type or 0)
end

local ll = library.define "modelled"

function ll.llDamage(script, key, amount, damage_type)
  if not settings.allows_damage() then
    chat.complain(script, "llDamage: the region does not allow damage")
  elseif model.thing(key) then
    agenda.lend(script, 1024)
    strike(model.place(script), model.thing(key), amount, damage_type)
  end
end

---@param script lsl.Script
---@param index integer
---@return table? blow if it has not landed yet
local function pending(script, index)
  return index == 0 and script:detail(1) == STRIDE and model.part("blows")[script:detail(STRIDE - 2)] or nil
end

function ll.llDetectedDamage(script, index)
  if index ~= 0 or script:detail(1) ~= STRIDE then
    return {}
  end
  local blow = pending(script, index)
  return { blow and blow.amount or script:detail(STRIDE - 1), script:detail(STRIDE), script:detail(STRIDE + 1) }
end

function ll.llAdjustDamage(script, index, amount)
  local blow = pending(script, index)
  if blow and amount == amount then
    blow.amount = amount
  end
end

function ll.llGetHealth(_, key)
  return model.thing(key) and health(model.thing(key)) or 0
end

function ll.llSetDamage(script, amount)
  model.place(script).damage = amount
end
