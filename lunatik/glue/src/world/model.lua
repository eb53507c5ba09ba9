-- What the world is made of, and how scripts are told of it.
--
-- All of it is plain data in `lunatik.store.world`, or in a script's own store if it should travel with that
-- script alone. Vectors and rotations are shared, and so are never changed in place.

local lsl, lunatik = require "lsl", require "lunatik"

---@alias world.Builtins table<string, fun(script: lsl.Script, ...: any): lsl.Value?>

---@class world.Item: world.Charged
---@field name string
---@field type integer an INVENTORY_ constant
---@field key lsl.Key
---@field script lsl.Script? the instance of a script that is in a prim
---@field image string? the image of one that is not
---@field origin string?
---@field stopped boolean? whether a script starts stopped
---@field text string? a notecard's
---@field flaw string? why a notecard's file cannot be read
---@field object table? an object's description
---@field masks table<integer, integer>? permissions by MASK_ constant, where they are not full
---@field creator lsl.Key?
---@field position lsl.Vector? a landmark's
---@field memory integer? the limit of its scripts
---@field acquired number
---@field is_made boolean? whether a script wrote its text
---@field listen_bytes integer? the most that a script's listens have been charged
---@field target_bytes integer? likewise for its targets

---@class world.PrimData: world.Charged
---@field account world.Account?
---@field key lsl.Key
---@field name string
---@field description string?
---@field object world.ObjectData
---@field index integer its place in `object.prims`
---@field position lsl.Vector to the root if a child, to the wearer if a worn root, else in the region
---@field rotation lsl.Rotation likewise
---@field size lsl.Vector
---@field faces integer?
---@field inventory world.Item[] in order of name
---@field scripts lsl.Script[]
---@field sit_target { position: lsl.Vector, rotation: lsl.Rotation }?
---@field sitter world.AvatarData? who is on the sit target
---@field is_avatar nil

---@class world.ObjectData
---@field number integer in the order of making
---@field prims world.PrimData[] the root first
---@field sitters world.AvatarData[]?
---@field owner lsl.Key
---@field last_owner lsl.Key?
---@field creator lsl.Key
---@field group lsl.Key?
---@field rezzer lsl.Key
---@field rezzed_at number by the calendar
---@field wearer world.AvatarData?
---@field attach_point integer?
---@field is_taken boolean? whether it is out of the region, in its owner's inventory
---@field cell integer? where it is in the grid of the region

---@class world.AvatarData
---@field is_avatar true
---@field key lsl.Key
---@field name string first and last
---@field position lsl.Vector to its seat's root if it sits, else in the region
---@field rotation lsl.Rotation likewise
---@field is_present boolean
---@field group lsl.Key?
---@field seat world.PrimData?
---@field attachments world.ObjectData[]
---@field animations string[]
---@field inventory world.Item[] what it has been given
---@field dialogs world.Dialog[]
---@field requests lsl.Script[] the scripts that wait for its answer about permissions
---@field grants boolean? how it answers those by itself, if it does

---@alias world.Thing world.PrimData|world.AvatarData

---What a script has in the world. It names prims and avatars by key, or they would travel with it.
---@class world.Own
---@field prim lsl.Key
---@field name string its name in that prim
---@field listens world.Listen[]?
---@field permissions integer?
---@field granter lsl.Key?
---@field asked { avatar: lsl.Key, mask: integer }? its request for permissions that waits
---@field sensor world.Sensor?
---@field was_running boolean? whether it ran when its object was taken
---@field was_halted boolean? whether another script has stopped it
---@field requests table<string, true>? the keys of its HTTP requests that are under way

local USUAL_MEMORY_BYTES = 65536

local model = {}

model.NULL_KEY = lsl.key()
model.ZERO_VECTOR, model.ZERO_ROTATION = lsl.vector(0, 0, 0), lsl.rotation(0, 0, 0, 1)
---One frame of a region, in seconds.
model.TICK = 1 / 45

---@return table
local function fresh_data()
  return {
    random = math.random(0),
    prims = {},
    prim_count = 0,
    avatars = {},
    avatar_list = {},
    agenda = {},
    region = { name = "Lunatik", owner = "Owner Resident", max_prims = 30000 },
  }
end

---Finds the world's data again, as a restore may have put another table in its place.
function model.attach()
  lunatik.store.world = lunatik.store.world or model.data or fresh_data()
  model.data = lunatik.store.world
end
model.attach()

---The table in which a part of the world keeps its own data.
---@param name string
---@return table
function model.part(name)
  local part = model.data[name] or {}
  model.data[name] = part
  return part
end

---@type table<string, function[]>
local observers = {}

---Lets one part of the world act on what happens in another:
---"clear"(script, own, why), where why is "state", "reset", "fault" or "unload";
---"place"(script, own), when a script has come into a prim; "rebuild"(), after a restore of the whole state;
---"arrive"(script, own), after one of a script alone; "leave"(object), before it is taken or deleted;
---"delete"(object), when it has left for good;
---"move"(object), when it has moved, come or gone; "link"(object, other), before `other` becomes part of it;
---"stand" and "detach"(avatar, object); "revoke"(script, own), before permissions go.
---@param what string
---@param observer function
function model.on(what, observer)
  observers[what] = observers[what] or {}
  table.insert(observers[what], observer)
end

---@param what string
---@param ... any
function model.tell(what, ...)
  local list = observers[what]
  for index = 1, list and #list or 0 do
    list[index](...)
  end
end

-- A copy, or a world that goes back to a checkpoint, must not make the same keys again.
model.on("rebuild", function()
  model.data.random = lunatik.seeded and model.data.random or math.random(0)
end)

---@param state integer
---@return integer
local function mix(state)
  state = (state ~ state >> 30) * 0xbf58476d1ce4e5b9
  state = (state ~ state >> 27) * 0x94d049bb133111eb
  return state ~ state >> 31
end

---@param seed integer
---@return lsl.Key
local function key_from(seed)
  local high, low = mix(seed), mix(~seed)
  local format = "%08x-%04x-%04x-%04x-%012x"
  return lsl.key(format:format(high >> 32, high >> 16 & 0xffff, high & 0xffff, low >> 48, low & 0xffffffffffff))
end

---@return lsl.Key
function model.new_key()
  local data = model.data
  data.random = data.random + 0x9e3779b97f4a7c15
  return key_from(data.random)
end

---A key that is the same in every world.
---@param text string
---@return lsl.Key
function model.key_for(text)
  local seed = 1
  for index = 1, #text do
    seed = mix(seed + text:byte(index))
  end
  return key_from(seed)
end

---@param key lsl.Key
---@return boolean
function model.is_valid(key)
  return key ~= model.NULL_KEY and #key.text == 36 and key.text:find("^%x+%-%x%x%x%x%-%x%x%x%x%-%x%x%x%x%-%x+$") ~= nil
end

---Cuts text on a character's boundary.
---@param text string
---@param bytes integer
---@return string
function model.cut(text, bytes)
  if #text <= bytes then
    return text
  end
  while bytes > 0 and text:byte(bytes + 1) & 0xc0 == 0x80 do
    bytes = bytes - 1
  end
  return text:sub(1, bytes)
end

---A script's filter on names or texts, at no more than the length that it takes to match nothing.
---@param text string
---@return string
function model.filter(text)
  return model.cut(text, 1024 + 4)
end

---A value for the world to keep, where any might be given: a text is cut, and so is a key's.
---@param value lsl.Value
---@return lsl.Value
function model.bounded(value)
  if type(value) == "table" and value.text then
    return lsl.key(model.cut(value.text, 255))
  end
  return type(value) == "string" and model.cut(value, 1024) or value
end

---The avatar of that key, if it is in the region.
---@param key lsl.Key
---@return world.AvatarData?
function model.avatar(key)
  local avatar = model.data.avatars[key]
  return avatar and avatar.is_present and avatar or nil
end

---The prim of that key, if it is in the region.
---@param key lsl.Key
---@return world.PrimData?
function model.prim(key)
  local prim = model.data.prims[key]
  return prim and not prim.object.is_taken and prim or nil
end

---@param key lsl.Key
---@return world.Thing?
function model.thing(key)
  return model.prim(key) or model.avatar(key)
end

---@param thing world.Thing
---@return lsl.Key
function model.owner(thing)
  return thing.is_avatar and thing.key or thing.object.owner
end

---The prim that a script is in, and what it has there. One that was loaded by itself is given a place.
---@param script lsl.Script
---@return world.PrimData
---@return world.Own
function model.place(script)
  local own = script.store.world
  local prim = own and model.data.prims[own.prim]
  if not prim then
    return model.adopt(script)
  end
  return prim, own
end

---@param script lsl.Script
---@return world.Own
function model.own(script)
  return (select(2, model.place(script)))
end

---@param script lsl.Script
---@return world.ObjectData
function model.object(script)
  return model.place(script).object
end

---@param script lsl.Script
---@param event string
---@param queued boolean
---@param reason string?
---@return boolean queued
local function report(script, event, queued, reason)
  if reason == "queue full" then
    script:warn(event .. " was dropped, as the queue is full")
    lunatik.emit("world.dropped", script, event)
  end
  return queued
end

---@param script lsl.Script
---@param event string
---@param ... lsl.Value
---@return boolean queued
function model.post(script, event, ...)
  return report(script, event, script:post(event, ...))
end

---@param script lsl.Script
---@param detail lsl.Value[]
---@param event string
---@param ... lsl.Value
---@return boolean queued
function model.post_with(script, detail, event, ...)
  return report(script, event, script:post_with(detail, event, ...))
end

---Posts to every script of a prim.
---@param prim world.PrimData
---@param event string
---@param ... lsl.Value
function model.post_prim(prim, event, ...)
  for _, script in ipairs(prim.scripts) do
    report(script, event, script:post(event, ...))
  end
end

---As `post_prim`, for an event whose last two arguments are texts of any length. What cannot fit in a script will
---stop it, so no more is kept in its queue than it takes to do that.
---@param prim world.PrimData
---@param event string
---@param ... lsl.Value
function model.post_texts(prim, event, ...)
  local first, second = select(-2, ...)
  if #(first.text or first) + #(second.text or second) <= USUAL_MEMORY_BYTES then
    return model.post_prim(prim, event, ...)
  end
  local values = { ... }
  for _, script in ipairs(prim.scripts) do
    local most = script.memory_limit + 4
    values[#values - 1], values[#values] = model.cut(tostring(first), most), model.cut(tostring(second), most)
    model.post(script, event, table.unpack(values))
  end
end

---Whether a running script of the prim has a handler for the event.
---@param prim world.PrimData
---@param event string
---@param except lsl.Script?
---@return boolean
function model.handles(prim, event, except)
  for _, script in ipairs(prim.scripts) do
    for _, handler in ipairs(script ~= except and script.running and script:handlers() or {}) do
      if handler == event then
        return true
      end
    end
  end
  return false
end

---Posts to every script of an object.
---@param object world.ObjectData
---@param event string
---@param ... lsl.Value
function model.post_object(object, event, ...)
  for _, prim in ipairs(object.prims) do
    model.post_prim(prim, event, ...)
  end
end

return model
