-- The values that follow a rule in a list: their types, and how each is brought within its range.

local lsl = require "lsl"
local chat, inventory, model = require "world.chat", require "world.inventory", require "world.model"
local space = require "world.space"

local Vector, Rotation = getmetatable(model.ZERO_VECTOR), getmetatable(model.ZERO_ROTATION)
local Key = getmetatable(model.NULL_KEY)
local LARGEST_FLOAT = 3.4028234663852886e38

---@class world.Slot
---@field type string as an error names it
---@field fits fun(value: any): boolean
---@field clean fun(value: any, script: lsl.Script): lsl.Value? nothing leaves the old value in place
---@field zero lsl.Value what a face that does not exist has
---@field show (fun(value: any, thing: world.Thing): lsl.Value)? how a script reads it, if not as it is kept

local slots = {}

---NaN counts as zero.
---@param number number
---@param low number?
---@param high number?
---@return number float
function slots.clamp(number, low, high)
  return math.max(low or -LARGEST_FLOAT, math.min(high or LARGEST_FLOAT, number == number and number or 0)) + 0.0
end
local clamp = slots.clamp

local function is_integer(value) return math.type(value) == "integer" end
local function is_number(value) return type(value) == "number" end
local function is_text(value) return type(value) == "string" or getmetatable(value) == Key end
local function is_vector(value) return getmetatable(value) == Vector end
local function is_rotation(value) return getmetatable(value) == Rotation end

---@param low integer?
---@param high integer?
---@return world.Slot
function slots.integer(low, high)
  local function clean(value) return low and math.max(low, math.min(high, value)) or value end
  return { type = "an integer", fits = is_integer, clean = clean, zero = 0 }
end

---@type world.Slot
slots.boolean = { type = "an integer", fits = is_integer, clean = function(n) return n ~= 0 and 1 or 0 end, zero = 0 }

---@param low number?
---@param high number?
---@return world.Slot
function slots.float(low, high)
  return { type = "a float", fits = is_number, clean = function(n) return clamp(n, low, high) end, zero = 0.0 }
end

---@param low number?
---@param high number?
---@param is_flat boolean? whether z is always zero
---@return world.Slot
function slots.vector(low, high, is_flat)
  local function clean(v)
    local x, y, z = clamp(v.x, low, high), clamp(v.y, low, high), is_flat and 0 or clamp(v.z, low, high)
    return x == v.x and y == v.y and z == v.z and v or lsl.vector(x, y, z)
  end
  return { type = "a vector", fits = is_vector, clean = clean, zero = model.ZERO_VECTOR }
end

slots.unit, slots.color = slots.float(0, 1), slots.vector(0, 1)

---@param rotation lsl.Rotation
---@return lsl.Rotation
local function normalised(rotation)
  return space.normalised(rotation) or model.ZERO_ROTATION
end

---@type world.Slot
slots.rotation = { type = "a rotation", fits = is_rotation, clean = normalised, zero = model.ZERO_ROTATION }

---@param bytes integer
---@return world.Slot
function slots.text(bytes)
  local function clean(text) return model.cut(tostring(text), bytes) end
  return { type = "a string", fits = is_text, clean = clean, zero = "" }
end

---A key, or the name of an item in the script's prim. It reads back by name from a prim that holds the item.
---@param word string its type of inventory
---@param blank string? what the empty string stands for; by default it changes nothing
---@return world.Slot
function slots.asset(word, blank)
  local item_type = inventory.type_of(word)
  local function clean(value, script)
    local text = tostring(value)
    local item, key = inventory.find(model.place(script), text, item_type), lsl.key(text)
    if item then
      return item.key.text
    elseif text == "" then
      return blank
    elseif key == model.NULL_KEY or model.is_valid(key) then
      return text:lower()
    end
    chat.complain_of_lack(script, word, text)
  end
  local function show(text, thing)
    local item = inventory.of_type(thing, item_type)[text]
    return item and item.name or text
  end
  return { type = "a string", fits = is_text, clean = clean, show = show, zero = model.NULL_KEY.text }
end

---The same, or the empty string for no value.
---@param slot world.Slot
---@return world.Slot
function slots.optional(slot)
  return {
    type = slot.type,
    fits = function(value) return value == "" or slot.fits(value) end,
    clean = function(value, script) return value == "" and value or slot.clean(value, script) end,
    show = slot.show,
    zero = "",
  }
end

return slots
