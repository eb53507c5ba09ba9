-- llCastRay, against the ground and the boxes of prims and avatars. A ray does not hit the box that it starts in.

local lsl = require "lsl"
local avatars, library, model = require "world.avatars", require "world.library", require "world.model"
local queries, settings, space = require "world.agent.queries", require "world.region.settings", require "world.space"

local C = lsl.constants
local MOST_HITS = 256
---How far a prim may reach from its root: the longest link, and half the diagonal of the largest prim.
local OVERHANG_METRES = 110
local AXES = { "x", "y", "z" }

---Where a ray enters a thing's box.
---@param thing world.Thing
---@param size lsl.Vector
---@param from lsl.Vector
---@param path lsl.Vector
---@return number? share of the path
---@return lsl.Vector? normal
local function enter(thing, size, from, path)
  local turn = space.rotation(thing)
  local start, step = (from - space.position(thing)) / turn, path / turn
  local first, last, face = 0, 1, nil
  for _, axis in ipairs(AXES) do
    local half, at, speed = size[axis] / 2, start[axis], step[axis]
    if speed ~= 0 then
      local side = speed > 0 and half or -half
      local near = (-side - at) / speed
      if near > first then
        first, face = near, axis
      end
      last = math.min(last, (side - at) / speed)
    elseif math.abs(at) > half then
      return nil
    end
  end
  if face and first <= last then
    local normal = { x = 0, y = 0, z = 0 }
    normal[face] = step[face] > 0 and -1 or 1
    return first, lsl.vector(normal.x, normal.y, normal.z) * turn
  end
end

---All that a ray hits, nearest first.
---@param from lsl.Vector
---@param path lsl.Vector
---@param rejected integer RC_REJECT_ bits
---@param sees_phantoms boolean
---@return { share: number, normal: lsl.Vector, key: lsl.Key, thing: world.Thing? }[]
local function cast(from, path, rejected, sees_phantoms)
  local hits = {}
  local function try(thing, size)
    local share, normal = enter(thing, size, from, path)
    hits[#hits + 1] = share and { share = share, normal = normal, key = thing.key, thing = thing }
  end
  for _, avatar in ipairs(rejected & C.RC_REJECT_AGENTS == 0 and avatars.present() or {}) do
    try(avatar, queries.size(avatar))
  end
  space.each_object(from + path * 0.5, space.distance(path, model.ZERO_VECTOR) / 2 + OVERHANG_METRES, function(object)
    local kind = object.is_physical and C.RC_REJECT_PHYSICAL or C.RC_REJECT_NONPHYSICAL
    local is_solid = not object.is_phantom and not object.is_volume_detect
    if not object.wearer and rejected & kind == 0 and (is_solid or sees_phantoms) then
      for _, prim in ipairs(object.prims) do
        try(prim, prim.size)
      end
    end
  end)
  local share = (model.data.region.ground - from.z) / path.z
  if rejected & C.RC_REJECT_LAND == 0 and path.z < 0 and share >= 0 and share <= 1 then
    local ground = { share = share, normal = lsl.vector(0, 0, 1), key = model.NULL_KEY }
    hits[#hits + 1] = settings.contains(from + path * share) and ground or nil
  end
  table.sort(hits, function(a, b) return a.share < b.share or a.share == b.share and a.key.text < b.key.text end)
  return hits
end

library.define("modelled", {
  llCastRay = function(_, from, to, options)
    local given = { [C.RC_REJECT_TYPES] = 0, [C.RC_DETECT_PHANTOM] = 0, [C.RC_DATA_FLAGS] = 0, [C.RC_MAX_HITS] = 1 }
    for index = 1, #options, 2 do
      if not given[options[index]] or math.type(options[index + 1]) ~= "integer" then
        return { C.RCERR_UNKNOWN }
      end
      given[options[index]] = options[index + 1]
    end
    local path, flags, values = to - from, given[C.RC_DATA_FLAGS], {}
    local is_finite = space.distance(path, model.ZERO_VECTOR) < math.huge
    local hits = is_finite and cast(from, path, given[C.RC_REJECT_TYPES], given[C.RC_DETECT_PHANTOM] ~= 0) or {}
    local count = math.max(0, math.min(#hits, given[C.RC_MAX_HITS], MOST_HITS))
    for index = 1, count do
      local hit = hits[index]
      local object = hit.thing and hit.thing.object
      values[#values + 1] = object and flags & C.RC_GET_ROOT_KEY ~= 0 and object.prims[1].key or hit.key
      values[#values + 1] = flags & C.RC_GET_LINK_NUM ~= 0 and (object and space.link_number(hit.thing) or 0) or nil
      values[#values + 1] = from + path * hit.share
      values[#values + 1] = flags & C.RC_GET_NORMAL ~= 0 and hit.normal or nil
    end
    values[#values + 1] = count
    return values
  end,
})
