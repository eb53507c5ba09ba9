-- Link numbers and messages, and linking and unlinking prims.

local lsl = require "lsl"
local chat, library, model = require "world.chat", require "world.library", require "world.model"
local objects, permissions = require "world.objects", require "world.permissions"
local quota, seats, space = require "world.quota", require "world.seats", require "world.space"

local C = lsl.constants

local links = {}

---Makes `prims` the whole of `object`, each staying where it is in the region.
---@param object world.ObjectData
---@param prims world.PrimData[]
---@param poses table<world.PrimData, table> as `poses_of` gave them before anything changed
local function regroup(object, prims, poses)
  object.prims = prims
  for index, prim in ipairs(prims) do
    prim.object, prim.index = object, index
  end
  for _, prim in ipairs(prims) do
    space.put(prim, table.unpack(poses[prim]))
  end
  model.post_object(object, "changed", C.CHANGED_LINK)
end

---@param ... world.ObjectData
---@return table<world.PrimData, table>
local function poses_of(...)
  local poses = {}
  for _, object in ipairs { ... } do
    seats.clear(object)
    for _, prim in ipairs(object.prims) do
      poses[prim] = { space.position(prim), space.rotation(prim) }
    end
  end
  return poses
end

---Links `other` into `object`, after its root.
---@param object world.ObjectData
---@param other world.ObjectData
---@return string? refusal
function links.join(object, other)
  if object == other or object.wearer or other.wearer or object.owner ~= other.owner then
    return "only two objects of one owner, neither worn, can be linked"
  elseif #object.prims + #other.prims > objects.MOST_LINKS then
    return ("an object has at most %d prims"):format(objects.MOST_LINKS)
  end
  local poses, prims = poses_of(object, other), { object.prims[1], table.unpack(other.prims) }
  table.move(object.prims, 2, #object.prims, #prims + 1, prims)
  model.tell("link", object, other)
  other.prims = {}
  space.settle(other)
  regroup(object, prims, poses)
end

---Makes each prim that `leaves` says yes to an object of its own. What the object had stays with its old root.
---@param object world.ObjectData
---@param leaves fun(prim: world.PrimData): boolean
function links.split(object, leaves)
  local poses, groups, rest = poses_of(object), {}, {}
  for _, prim in ipairs(object.prims) do
    if leaves(prim) then
      table.insert(groups, { prim })
    else
      table.insert(rest, prim)
    end
  end
  groups[#groups + 1] = #rest > 0 and rest or nil
  local root = object.prims[1]
  -- The parts go on sharing one account.
  for _, prim in ipairs(object.prims) do
    quota.account(prim)
  end
  for _, prims in ipairs(#groups > 1 and groups or {}) do
    local whole = prims[1] == root and object or objects.empty(object.owner)
    whole.creator, whole.group = object.creator, object.group
    regroup(whole, prims, poses)
  end
end

local ll = library.define "modelled"

function ll.llMessageLinked(script, link, number, text, key)
  local prim = model.place(script)
  local sender = space.link_number(prim)
  for _, target in ipairs(space.links(prim, link)) do
    if not target.is_avatar then
      model.post_texts(target, "link_message", sender, number, text, key)
    end
  end
end

function ll.llGetLinkNumber(script)
  return space.link_number((model.place(script)))
end

function ll.llGetNumberOfPrims(script)
  return space.link_count(model.object(script))
end

function ll.llGetObjectPrimCount(_, key)
  local prim = model.prim(key)
  return prim and not prim.object.wearer and #prim.object.prims or 0
end

function ll.llGetKey(script)
  return model.place(script).key
end

function ll.llGetLinkKey(script, link)
  local thing = space.link(model.place(script), link)
  return thing and thing.key or model.NULL_KEY
end

function ll.llGetObjectLinkKey(_, key, link)
  local prim = model.prim(key)
  local thing = prim and space.link(prim, link)
  return thing and thing.key or model.NULL_KEY
end

function ll.llGetLinkName(script, link)
  local thing = space.link(model.place(script), link)
  return thing and thing.name or model.NULL_KEY.text
end

---@param script lsl.Script
---@param builtin string
---@return world.ObjectData?
local function linkable(script, builtin)
  local object = model.object(script)
  local holder = permissions.holder(script, C.PERMISSION_CHANGE_LINKS, builtin)
  return holder and holder.key == object.owner and not object.wearer and object or nil
end

function ll.llCreateLink(script, key, is_parent)
  local object, target = linkable(script, "llCreateLink"), model.prim(key)
  if object then
    local other = target and target.object or object
    local refusal = links.join(is_parent ~= 0 and object or other, is_parent ~= 0 and other or object)
    return refusal and chat.complain(script, "llCreateLink: " .. refusal)
  end
end

function ll.llBreakLink(script, link)
  local object = linkable(script, "llBreakLink")
  local thing = object and link > 0 and space.link(object.prims[1], link)
  if thing and thing.is_avatar then
    seats.stand(thing --[[@as world.AvatarData]])
  elseif object and thing then
    links.split(object, function(prim) return prim == thing end)
  end
end

function ll.llBreakAllLinks(script)
  local object = linkable(script, "llBreakAllLinks")
  if object then
    links.split(object, function() return true end)
  end
end

return links
