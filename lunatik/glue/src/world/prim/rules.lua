-- Reads and writes a prim's parameters by rule, and runs the lists of rules that scripts give.
--
-- Other modules fill the table. Unless a rule keeps its values elsewhere, they are an array in `prim.params[rule]`,
-- or in `prim.params[rule][face]`. Such an array is shared, and so is never changed in place.

local lsl = require "lsl"
local agenda, chat, library = require "world.agenda", require "world.chat", require "world.library"
local model, objects, quota = require "world.model", require "world.objects", require "world.quota"
local space = require "world.space"

local C = lsl.constants
---How many prims and faces the rules of one list may touch, each counted as often as it is.
local MOST_WORK = 30000
---Towards that, a move counts at least so much, and each value that a rule is given so much.
local WORK_OF_MOVE, WORK_OF_VALUE = 12, 3
local MOST_VALUES_READ = 32768
---What the values of one rule take, for a prim or a face.
local VALUES_BYTES = 400
local NONE = {}

---@class world.Rule
---@field [integer] world.Slot the values that it takes
---@field variants table<integer, world.Slot[]>? in place of those, by the first value
---@field default lsl.Value[]?
---@field per_face boolean? whether a face's number comes first
---@field change integer? the CHANGED_ bit that it raises
---@field moves_avatars boolean? whether it can be set on one who sits
---@field get (fun(thing: world.Thing): lsl.Value[])? for values that are kept elsewhere
---@field set fun(thing: world.Thing, ...: lsl.Value)? likewise
---@field after fun(prim: world.PrimData, values: lsl.Value[], face: integer?)? called when they have changed
---@field name string?
---@field number integer?

local rules = {}

---@type table<integer, world.Rule>
local by_number = {}

---@param named table<string, world.Rule> by the name of the constant
function rules.define(named)
  for name, rule in pairs(named) do
    rule.name, rule.number, by_number[C[name]] = name, C[name], rule
  end
end

---@param number any
---@return boolean
function rules.is_defined(number)
  return by_number[number] ~= nil
end

agenda.define("changed", function(key)
  local prim = model.data.prims[key]
  if prim then
    local bits = prim.changes
    prim.changes = nil
    model.post_prim(prim, "changed", bits)
  end
end)

---Raises `changed` in a prim at the next frame, once for all that has changed by then.
---@param prim world.PrimData
---@param bits integer
function rules.changed(prim, bits)
  if prim.scripts[1] then
    if not prim.changes then
      agenda.after(model.TICK, "changed", prim.key)
    end
    prim.changes = (prim.changes or 0) | bits
  end
end

---@param thing world.Thing
---@return integer
function rules.face_count(thing)
  return thing.is_avatar and 0 or thing.faces or 6
end

---The faces that a number names, which may be none.
---@param thing world.Thing
---@param face integer
---@return integer first
---@return integer last
function rules.faces(thing, face)
  local last = rules.face_count(thing) - 1
  if face == C.ALL_SIDES then
    return 0, last
  end
  return math.max(face, 0), math.min(face, last)
end

---The values as they are kept.
---@param thing world.Thing
---@param number integer
---@param face integer?
---@return lsl.Value[]
function rules.read(thing, number, face)
  local rule = by_number[number]
  if rule.get then
    return rule.get(thing)
  end
  local kept = (thing.params or NONE)[number]
  if kept and rule.per_face then
    kept = kept[face]
  end
  return kept or rule.default
end

---@param rule world.Rule
---@param first lsl.Value?
---@return world.Slot[]
local function slots_of(rule, first)
  return rule.variants and rule.variants[first] or rule
end

---Adds to `found` what a script reads for a rule.
---@param thing world.Thing
---@param number integer
---@param face integer?
---@param found lsl.Value[]
---@return lsl.Value[] found
function rules.show(thing, number, face, found)
  local rule, first, last = by_number[number], 0, 0
  if rule.per_face then
    first, last = rules.faces(thing, face)
  end
  for each = first, last do
    local values = rules.read(thing, number, each)
    for index, slot in ipairs(slots_of(rule, values[1])) do
      found[#found + 1] = slot.show and slot.show(values[index], thing) or values[index]
    end
  end
  for _, slot in ipairs(first > last and rule or NONE) do
    found[#found + 1] = slot.zero
  end
  return found
end

---@param rule world.Rule
---@param old lsl.Value[]
---@param given lsl.Value[] with holes where the old values stay
---@return lsl.Value[]? new unless it is the same
local function merged(rule, old, given)
  local new, differs = {}, false
  for index, slot in ipairs(slots_of(rule, given[1])) do
    new[index] = given[index] or slot.fits(old[index]) and old[index] or slot.zero
    differs = differs or new[index] ~= old[index]
  end
  return differs and new or nil
end

---@param prim world.PrimData
---@param rule world.Rule
---@param face integer?
---@param old lsl.Value[]
---@param new lsl.Value[]
local function keep(prim, rule, face, old, new)
  if old == rule.default then
    quota.demand(prim, prim, VALUES_BYTES)
  end
  local params = prim.params or {}
  prim.params = params
  if face then
    params[rule.number] = params[rule.number] or {}
    params[rule.number][face] = new
  else
    params[rule.number] = new
  end
  if rule.after then
    rule.after(prim, new, face)
  end
  if rule.change then
    rules.changed(prim, rule.change)
  end
end

---@param things world.Thing[]
---@param rule world.Rule
---@param face integer?
---@param values lsl.Value[] which are clean
local function apply(things, rule, face, values)
  local last_old, new
  -- Faces that had one array of values share the new one too.
  local function change(prim, each)
    local old = rules.read(prim, rule.number, each)
    if old ~= last_old then
      last_old, new = old, merged(rule, old, values)
    end
    if new then
      keep(prim, rule, each, old, new)
    end
  end
  for _, thing in ipairs(things) do
    if rule.moves_avatars or not thing.is_avatar then
      if rule.set then
        rule.set(thing, table.unpack(values, 1, #rule))
      elseif rule.per_face then
        local first, last = rules.faces(thing, face)
        for each = first, last do
          change(thing, each)
        end
      else
        change(thing, nil)
      end
    end
  end
end

---Sets one rule, for a builtin that is shorthand for it.
---@param script lsl.Script
---@param link integer
---@param number integer
---@param face integer?
---@param values lsl.Value[] of the right types, with holes where the old ones stay
function rules.write(script, link, number, face, values)
  local rule = by_number[number]
  for index, slot in ipairs(rule) do
    values[index] = values[index] and slot.clean(values[index], script)
  end
  apply(space.links(model.place(script), link), rule, face, values)
end

---@param script lsl.Script
---@param builtin string
---@param count integer the rule's place in its list, from 1
---@param name string
---@param problem string
local function refuse(script, builtin, count, name, problem)
  chat.complain(script, ("%s error running rule #%d (%s): %s."):format(builtin, count, name, problem))
end

---What it costs to move a root or an avatar. Listens move with it, and so do sitters and what they wear.
---@param thing world.Thing
---@return integer
local function work_of_moving(thing)
  local parts = 0
  objects.each_prim(thing, function(prim)
    parts = parts + 1
    for _, script in ipairs(prim.scripts) do
      parts = parts + 1 + 8 * #(script.store.world.listens or NONE)
    end
  end)
  local work = 1 + parts // 16 + #(thing.attachments or NONE)
  for _, sitter in ipairs(thing.object and thing.object.sitters or NONE) do
    work = work + work_of_moving(sitter)
  end
  return work
end

---Gives a function that counts the work of each rule of a list, and names the problem when there is too much.
---@return fun(things: world.Thing[], rule: world.Rule, face: integer?, values: lsl.Value[]): string?
local function work_counter()
  local work, moving = 0, {}
  return function(things, rule, face, values)
    work = work + WORK_OF_VALUE * #values
    for _, thing in ipairs(things) do
      if rule.moves_avatars then
        moving[thing] = moving[thing] or (thing.is_avatar or thing.index == 1) and work_of_moving(thing) or 0
        work = work + math.max(WORK_OF_MOVE, moving[thing])
      else
        work = work + (face == C.ALL_SIDES and math.max(1, rules.face_count(thing)) or 1)
      end
    end
    return work > MOST_WORK and ("one list may touch at most %d prims and faces"):format(MOST_WORK) or nil
  end
end

---Calls `visit` for each rule of a list. A bad rule is reported and ends the list; those before it have had effect.
---@param script lsl.Script
---@param builtin string
---@param link integer
---@param list lsl.Value[]
---@param visit fun(link: integer, rule: world.Rule, face: integer?, index: integer): integer?, string? how many
---values it took from that index on, or else the problem
local function walk(script, builtin, link, list, visit)
  local index, count = 1, 0
  while index <= #list do
    local number, next_value = list[index], list[index + 1]
    local rule = math.type(number) == "integer" and by_number[number]
    count = count + 1
    if not rule then
      return refuse(script, builtin, count, tostring(number), "unknown rule")
    end
    local is_target = number == C.PRIM_LINK_TARGET
    if (is_target or rule.per_face) and math.type(next_value) ~= "integer" then
      return refuse(script, builtin, count, rule.name, "it needs the number of a " .. (is_target and "link" or "face"))
    elseif is_target then
      link, index = next_value, index + 2
    else
      index = index + (rule.per_face and 2 or 1)
      local taken, problem = visit(link, rule, rule.per_face and next_value or nil, index)
      if not taken then
        return refuse(script, builtin, count, rule.name, problem)
      end
      index = index + taken
    end
  end
end

---@param builtin string
---@return fun(script: lsl.Script, link: integer, list: lsl.Value[])
local function setting(builtin)
  return function(script, first_link, list)
    local prim, count = model.place(script), work_counter()
    walk(script, builtin, first_link, list, function(link, rule, face, start)
      if rule.variants and not rule.variants[list[start]] then
        return nil, "unknown type"
      end
      local wanted, values = slots_of(rule, list[start]), {}
      for index, slot in ipairs(wanted) do
        local value = list[start + index - 1]
        if not slot.fits(value) then
          return nil, ("value #%d must be %s%s"):format(index, slot.type, value and "" or ", but the list ends")
        end
        values[index] = slot.clean(value, script)
      end
      local things = space.links(prim, link)
      local problem = count(things, rule, face, values)
      if problem then
        return nil, problem
      end
      apply(things, rule, face, values)
      return #wanted
    end)
  end
end

---@param builtin string
---@return fun(script: lsl.Script, link: integer, list: lsl.Value[]): lsl.Value[]
local function getting(builtin)
  return function(script, first_link, list)
    local prim, found = model.place(script), {}
    walk(script, builtin, first_link, list, function(link, rule, face)
      local thing = space.link(prim, link)
      if #found >= MOST_VALUES_READ then
        return nil, ("one list may read at most %d values"):format(MOST_VALUES_READ)
      elseif thing then
        rules.show(thing, rule.number, face, found)
      end
      return 0
    end)
    return found
  end
end

---The form of a builtin that takes no link number, as it concerns the script's own prim.
---@param builtin fun(script: lsl.Script, link: integer, ...: any): lsl.Value?
---@return function
function rules.here(builtin)
  return function(script, ...) return builtin(script, C.LINK_THIS, ...) end
end

rules.define { PRIM_LINK_TARGET = {} }

library.define("modelled", {
  llSetPrimitiveParams = rules.here(setting "llSetPrimitiveParams"),
  llSetLinkPrimitiveParams = setting "llSetLinkPrimitiveParams",
  llSetLinkPrimitiveParamsFast = setting "llSetLinkPrimitiveParamsFast",
  llGetPrimitiveParams = rules.here(getting "llGetPrimitiveParams"),
  llGetLinkPrimitiveParams = getting "llGetLinkPrimitiveParams",
})

return rules
