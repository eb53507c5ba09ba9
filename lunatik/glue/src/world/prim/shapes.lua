-- A prim's shape, and the faces that it gives it.

local lsl = require "lsl"
local library, model, space = require "world.library", require "world.model", require "world.space"
local rules, slots = require "world.prim.rules", require "world.prim.slots"

local C, ZERO, WHOLE = lsl.constants, model.ZERO_VECTOR, lsl.vector(0, 1, 0)
local integer, float, vector = slots.integer(), slots.float, slots.vector

---A beginning and an end, which leave at least a sliver.
local span = vector(0, 1, true)
local within_unit = span.clean
function span.clean(value)
  local v = within_unit(value)
  local last = math.max(v.y, 0.02)
  return lsl.vector(math.min(v.x, last - 0.02), last, 0)
end

local hollow, twist, shear = float(0, 0.95), vector(-1, 1, true), vector(-0.5, 0.5, true)
local straight = { integer, integer, span, hollow, vector(-0.5, 0.5, true), vector(0, 2, true), shear }
local round = {
  integer, integer, span, hollow, twist, vector(0.05, 1, true), shear, span, vector(-1, 1, true),
  float(1, 4), float(-1, 1), float(-0.95, 0.95),
}
---Where the values that add faces are.
local CUT, HOLLOW = 3, 4

---@type table<integer, { slots: world.Slot[], faces: integer, second_cut: integer? }>
local SHAPES = {
  [C.PRIM_TYPE_BOX] = { slots = straight, faces = 6 },
  [C.PRIM_TYPE_CYLINDER] = { slots = straight, faces = 3 },
  [C.PRIM_TYPE_PRISM] = { slots = straight, faces = 5 },
  [C.PRIM_TYPE_SPHERE] = { slots = { integer, integer, span, hollow, twist, span }, faces = 1, second_cut = 6 },
  [C.PRIM_TYPE_TORUS] = { slots = round, faces = 1, second_cut = 8 },
  [C.PRIM_TYPE_TUBE] = { slots = round, faces = 4, second_cut = 8 },
  [C.PRIM_TYPE_RING] = { slots = round, faces = 3, second_cut = 8 },
  [C.PRIM_TYPE_SCULPT] = { slots = { integer, slots.asset "texture", integer }, faces = 1 },
}

local variants = {}
for number, shape in pairs(SHAPES) do
  variants[number] = shape.slots
end

---@param prim world.PrimData
---@param values lsl.Value[]
local function count_faces(prim, values)
  local shape = SHAPES[values[1]]
  prim.faces = shape.faces
  if values[1] ~= C.PRIM_TYPE_SCULPT then
    prim.faces = prim.faces + (values[CUT] ~= WHOLE and 2 or 0) + (values[HOLLOW] > 0 and 1 or 0)
      + (shape.second_cut and values[shape.second_cut] ~= WHOLE and 2 or 0)
  end
end

rules.define {
  PRIM_TYPE = {
    variants = variants,
    default = { C.PRIM_TYPE_BOX, C.PRIM_HOLE_DEFAULT, WHOLE, 0.0, ZERO, lsl.vector(1, 1, 0), ZERO },
    change = C.CHANGED_SHAPE,
    after = count_faces,
  },
  PRIM_SLICE = { span, default = { WHOLE }, change = C.CHANGED_SHAPE },
  PRIM_FLEXIBLE = {
    slots.boolean, slots.integer(0, 3), float(-10, 10), float(0, 10), float(0, 10), float(0, 10), vector(-10, 10),
    default = { 0, 0, 0.0, 0.0, 0.0, 0.0, ZERO },
  },
}

---@param script lsl.Script
---@param link integer
---@return integer
local function sides(script, link)
  local thing = space.link(model.place(script), link)
  return thing and rules.face_count(thing) or 0
end

library.define("modelled", { llGetLinkNumberOfSides = sides, llGetNumberOfSides = rules.here(sides) })
