-- How a prim's faces look: colours, textures and materials.

local lsl = require "lsl"
local chat, library = require "world.chat", require "world.library"
local model, space = require "world.model", require "world.space"
local rules, slots = require "world.prim.rules", require "world.prim.slots"

local C, ZERO, NULL = lsl.constants, model.ZERO_VECTOR, model.NULL_KEY.text
local WHITE, ONCE = lsl.vector(1, 1, 1), lsl.vector(1, 1, 0)
local color, unit, byte = slots.color, slots.unit, slots.integer(0, 255)
local repeats, offsets, angle = slots.vector(-10000, 10000, true), slots.vector(-1, 1, true), slots.float()
local map = slots.asset("texture", NULL)

---A rule of overrides for a material: a texture with its placing, and then these. Any may be left out.
---@param ... world.Slot
---@return world.Rule
local function overrides(...)
  local rule = { default = {}, change = C.CHANGED_RENDER_MATERIAL }
  for index, slot in ipairs { map, repeats, offsets, angle, ... } do
    rule[index], rule.default[index] = slots.optional(slot), ""
  end
  return rule
end

local GLTF_RULES = { C.PRIM_GLTF_BASE_COLOR, C.PRIM_GLTF_NORMAL, C.PRIM_GLTF_METALLIC_ROUGHNESS, C.PRIM_GLTF_EMISSIVE }

---A new material drops the overrides of the old, except for the placing of textures.
---@param prim world.PrimData
---@param face integer
local function drop_overrides(prim, _, face)
  for _, number in ipairs(GLTF_RULES) do
    local kept = prim.params[number]
    local old = kept and kept[face]
    if old then
      kept[face] = { "", old[2], old[3], old[4] }
      for index = 5, #old do
        kept[face][index] = ""
      end
    end
  end
end

---@type table<string, world.Rule>
local FACE_RULES = {
  PRIM_COLOR = { color, unit, default = { WHITE, 1.0 }, change = C.CHANGED_COLOR },
  PRIM_TEXTURE = {
    slots.asset "texture", repeats, offsets, angle,
    default = { C.TEXTURE_PLYWOOD, ONCE, ZERO, 0.0 }, change = C.CHANGED_TEXTURE,
  },
  PRIM_NORMAL = { map, repeats, offsets, angle, default = { NULL, ONCE, ZERO, 0.0 }, change = C.CHANGED_TEXTURE },
  PRIM_SPECULAR = {
    map, repeats, offsets, angle, color, byte, byte,
    default = { NULL, ONCE, ZERO, 0.0, WHITE, 51, 0 }, change = C.CHANGED_TEXTURE,
  },
  PRIM_BUMP_SHINY = { slots.integer(0, 3), slots.integer(0, 17), default = { 0, 0 }, change = C.CHANGED_TEXTURE },
  PRIM_FULLBRIGHT = { slots.boolean, default = { 0 }, change = C.CHANGED_TEXTURE },
  PRIM_TEXGEN = { slots.integer(0, 1), default = { 0 }, change = C.CHANGED_TEXTURE },
  PRIM_GLOW = { unit, default = { 0.0 }, change = C.CHANGED_TEXTURE },
  PRIM_ALPHA_MODE = { slots.integer(0, 3), byte, default = { C.PRIM_ALPHA_MODE_BLEND, 0 }, change = C.CHANGED_TEXTURE },
  PRIM_RENDER_MATERIAL = {
    slots.asset("material", NULL), default = { NULL }, change = C.CHANGED_RENDER_MATERIAL, after = drop_overrides,
  },
  PRIM_GLTF_BASE_COLOR = overrides(color, unit, slots.integer(0, 2), unit, slots.boolean),
  PRIM_GLTF_NORMAL = overrides(),
  PRIM_GLTF_METALLIC_ROUGHNESS = overrides(unit, unit),
  PRIM_GLTF_EMISSIVE = overrides(color),
}
for _, rule in pairs(FACE_RULES) do
  rule.per_face = true
end
rules.define(FACE_RULES)

---The rule that each override is part of, and its place there.
local OVERRIDES = {
  [C.OVERRIDE_GLTF_BASE_COLOR_FACTOR] = { FACE_RULES.PRIM_GLTF_BASE_COLOR, 5 },
  [C.OVERRIDE_GLTF_BASE_ALPHA] = { FACE_RULES.PRIM_GLTF_BASE_COLOR, 6 },
  [C.OVERRIDE_GLTF_BASE_ALPHA_MODE] = { FACE_RULES.PRIM_GLTF_BASE_COLOR, 7 },
  [C.OVERRIDE_GLTF_BASE_ALPHA_MASK] = { FACE_RULES.PRIM_GLTF_BASE_COLOR, 8 },
  [C.OVERRIDE_GLTF_BASE_DOUBLE_SIDED] = { FACE_RULES.PRIM_GLTF_BASE_COLOR, 9 },
  [C.OVERRIDE_GLTF_METALLIC_FACTOR] = { FACE_RULES.PRIM_GLTF_METALLIC_ROUGHNESS, 5 },
  [C.OVERRIDE_GLTF_ROUGHNESS_FACTOR] = { FACE_RULES.PRIM_GLTF_METALLIC_ROUGHNESS, 6 },
  [C.OVERRIDE_GLTF_EMISSIVE_FACTOR] = { FACE_RULES.PRIM_GLTF_EMISSIVE, 5 },
}

---A builtin that sets one of a rule's values, on a link's face.
---@param number integer
---@param index integer
---@return fun(script: lsl.Script, link: integer, value: lsl.Value, face: integer)
local function setter(number, index)
  return function(script, link, value, face) rules.write(script, link, number, face, { [index] = value }) end
end

---A builtin that reads one. Of all sides, it reads the first.
---@param number integer
---@param index integer
---@return fun(script: lsl.Script, face: integer): lsl.Value
local function getter(number, index)
  return function(script, face) return rules.show(model.place(script), number, face, {})[index] end
end

local ll = library.define("modelled", {
  llSetLinkColor = setter(C.PRIM_COLOR, 1),
  llSetLinkAlpha = setter(C.PRIM_COLOR, 2),
  llSetLinkTexture = setter(C.PRIM_TEXTURE, 1),
  llSetLinkRenderMaterial = setter(C.PRIM_RENDER_MATERIAL, 1),
  llRotateTexture = rules.here(setter(C.PRIM_TEXTURE, 4)),
  llGetTexture = getter(C.PRIM_TEXTURE, 1),
  llGetTextureScale = getter(C.PRIM_TEXTURE, 2),
  llGetTextureOffset = getter(C.PRIM_TEXTURE, 3),
  llGetTextureRot = getter(C.PRIM_TEXTURE, 4),
  llGetRenderMaterial = getter(C.PRIM_RENDER_MATERIAL, 1),
})
ll.llSetColor, ll.llSetAlpha = rules.here(ll.llSetLinkColor), rules.here(ll.llSetLinkAlpha)
ll.llSetTexture, ll.llSetRenderMaterial = rules.here(ll.llSetLinkTexture), rules.here(ll.llSetLinkRenderMaterial)

function ll.llScaleTexture(script, u, v, face)
  rules.write(script, C.LINK_THIS, C.PRIM_TEXTURE, face, { [2] = lsl.vector(u, v, 0) })
end

function ll.llOffsetTexture(script, u, v, face)
  rules.write(script, C.LINK_THIS, C.PRIM_TEXTURE, face, { [3] = lsl.vector(u, v, 0) })
end

-- Of all sides, the mean.
function ll.llGetColor(script, face)
  local values, x, y, z = rules.show(model.place(script), C.PRIM_COLOR, face, {}), 0, 0, 0
  local count = #values // 2
  for index = 1, #values, 2 do
    x, y, z = x + values[index].x, y + values[index].y, z + values[index].z
  end
  return lsl.vector(x / count, y / count, z / count)
end

-- Of all sides, the sum.
function ll.llGetAlpha(script, face)
  local values, sum = rules.show(model.place(script), C.PRIM_COLOR, face, {}), 0.0
  for index = 2, #values, 2 do
    sum = sum + values[index]
  end
  return sum
end

function ll.llIsLinkGLTFMaterial(script, link, face)
  local thing = space.link(model.place(script), link)
  for _, material in ipairs(thing and rules.show(thing, C.PRIM_RENDER_MATERIAL, face, {}) or { NULL }) do
    if material == NULL then
      return 0
    end
  end
  return 1
end

function ll.llSetLinkGLTFOverrides(script, link, face, list)
  -- Only the last value of each override is set, so the work does not grow with the list.
  local given = {}
  for index = 1, #list, 2 do
    local rule, place = table.unpack(OVERRIDES[list[index]] or {})
    if not rule or not rule[place].fits(list[index + 1]) then
      local problem = "llSetLinkGLTFOverrides: the rule at index %d is unknown, or its value has the wrong type"
      chat.complain(script, problem:format(index - 1))
      break
    end
    given[OVERRIDES[list[index]]] = list[index + 1]
  end
  for override, value in pairs(given) do
    rules.write(script, link, override[1].number, face, { [override[2]] = value })
  end
end

function ll.llSetLinkTextureAnim(script, link, mode, face, columns, rows, start, length, rate)
  local animation = mode & C.ANIM_ON ~= 0
    and { mode = mode, face = face, columns = columns, rows = rows, start = start, length = length, rate = rate }
  for _, prim in ipairs(space.links(model.place(script), link)) do
    prim.texture_animation = not prim.is_avatar and animation or nil
  end
end
ll.llSetTextureAnim = rules.here(ll.llSetLinkTextureAnim)
