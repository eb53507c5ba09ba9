-- Media on a face. It is kept and read back; nothing is fetched.

local lsl = require "lsl"
local library, model, space = require "world.library", require "world.model", require "world.space"
local quota, rules, slots = require "world.quota", require "world.prim.rules", require "world.prim.slots"

local C = lsl.constants
local ALL_PEOPLE = C.PRIM_MEDIA_PERM_OWNER | C.PRIM_MEDIA_PERM_GROUP | C.PRIM_MEDIA_PERM_ANYONE
---A face's settings, with URLs of the greatest length.
local FACE_BYTES = 4096
local switch, url = { slots.boolean, 0 }, { slots.text(C.PRIM_MEDIA_MAX_URL_LENGTH), "" }
local people = { slots.integer(0, ALL_PEOPLE), ALL_PEOPLE }

---Each setting's slot and default.
local SETTINGS = {
  [C.PRIM_MEDIA_ALT_IMAGE_ENABLE] = switch,
  [C.PRIM_MEDIA_CONTROLS] = { slots.integer(0, 1), C.PRIM_MEDIA_CONTROLS_STANDARD },
  [C.PRIM_MEDIA_CURRENT_URL] = url,
  [C.PRIM_MEDIA_HOME_URL] = url,
  [C.PRIM_MEDIA_AUTO_LOOP] = switch,
  [C.PRIM_MEDIA_AUTO_PLAY] = switch,
  [C.PRIM_MEDIA_AUTO_SCALE] = switch,
  [C.PRIM_MEDIA_AUTO_ZOOM] = switch,
  [C.PRIM_MEDIA_FIRST_CLICK_INTERACT] = switch,
  [C.PRIM_MEDIA_WIDTH_PIXELS] = { slots.integer(0, C.PRIM_MEDIA_MAX_WIDTH_PIXELS), 0 },
  [C.PRIM_MEDIA_HEIGHT_PIXELS] = { slots.integer(0, C.PRIM_MEDIA_MAX_HEIGHT_PIXELS), 0 },
  [C.PRIM_MEDIA_WHITELIST_ENABLE] = switch,
  [C.PRIM_MEDIA_WHITELIST] = { slots.text(C.PRIM_MEDIA_MAX_WHITELIST_SIZE), "" },
  [C.PRIM_MEDIA_PERMS_INTERACT] = people,
  [C.PRIM_MEDIA_PERMS_CONTROL] = people,
}

---@param script lsl.Script
---@param link integer
---@param face integer
---@param change fun(media: table<integer, table>, face: integer, prim: world.PrimData): boolean whether it differs
---@return integer status
local function change_faces(script, link, face, change)
  local status = C.STATUS_NOT_FOUND
  for _, prim in ipairs(space.links(model.place(script), link)) do
    local first, last = rules.faces(prim, face)
    for each = first, last do
      prim.media, status = prim.media or {}, C.STATUS_OK
      if change(prim.media, each, prim) then
        rules.changed(prim, C.CHANGED_MEDIA)
      end
    end
  end
  return status
end

local ll = library.define "modelled"

function ll.llSetLinkMedia(script, link, face, list)
  local given = {}
  for index = 1, #list, 2 do
    local setting, value = SETTINGS[list[index]], list[index + 1]
    if not setting or not value then
      return C.STATUS_MALFORMED_PARAMS
    elseif not setting[1].fits(value) then
      return C.STATUS_TYPE_MISMATCH
    end
    local clean = setting[1].clean(value, script)
    if setting[1] ~= slots.boolean and tostring(clean) ~= tostring(value) then
      return C.STATUS_BOUNDS_ERROR
    end
    given[list[index]] = clean
  end
  return change_faces(script, link, face, function(media, each, prim)
    local differs = not media[each]
    if differs then
      local face_media = {}
      quota.demand(face_media, prim, FACE_BYTES)
      media[each] = face_media
    end
    for number, value in pairs(given) do
      differs, media[each][number] = differs or value ~= (media[each][number] or SETTINGS[number][2]), value
    end
    return differs
  end)
end

function ll.llClearLinkMedia(script, link, face)
  return change_faces(script, link, face, function(media, each)
    local had = media[each] ~= nil
    quota.refund(media[each])
    media[each] = nil
    return had
  end)
end

function ll.llGetLinkMedia(script, link, face, wanted)
  local prim, found = space.link(model.place(script), link), {}
  local media = prim and prim.media and prim.media[face]
  for _, number in ipairs(media and wanted or {}) do
    found[#found + 1] = SETTINGS[number] and (media[number] or SETTINGS[number][2])
  end
  return found
end

ll.llSetPrimMediaParams, ll.llGetPrimMediaParams = rules.here(ll.llSetLinkMedia), rules.here(ll.llGetLinkMedia)
ll.llClearPrimMedia = rules.here(ll.llClearLinkMedia)

model.on("delete", function(object)
  for _, prim in ipairs(object.prims) do
    for _, face_media in pairs(prim.media or {}) do
      quota.refund(face_media)
    end
  end
end)
