-- What glue and tests read and change of a prim's parameters.

local lsl = require "lsl"
local handles, objects = require "world.handles", require "world.objects"
local body, rules = require "world.prim.body", require "world.prim.rules"

local C = lsl.constants
local getters, setters = handles.Prim.getters, handles.Prim.setters

---@class world.Prim
local Prim = handles.Prim.methods

function getters.text(prim) return rules.read(prim, C.PRIM_TEXT)[1] end
function getters.click_action(prim) return rules.read(prim, C.PRIM_CLICK_ACTION)[1] end
function setters.size(prim, size) body.resize(prim, objects.vector(size)) end
getters.faces = rules.face_count

for _, field in ipairs { "is_physical", "is_phantom", "is_temporary" } do
  getters[field] = function(prim) return prim.object[field] == true end
end

---What llGetPrimitiveParams gives for one rule.
---@param rule integer a PRIM_ constant
---@param face integer? all by default
---@return lsl.Value[]
function Prim:parameter(rule, face)
  if not rules.is_defined(rule) then
    error(("%s is no PRIM_ rule"):format(tostring(rule)), 2)
  end
  return rules.show(handles.data(self, false), rule, face or C.ALL_SIDES, {})
end

---@param number integer from 0
---@return { color: lsl.Vector, alpha: number, texture: string, glow: number, is_fullbright: boolean }
function Prim:face(number)
  if math.type(number) ~= "integer" or number < 0 or number >= self.faces then
    error(("%s has no face %s"):format(self.name, tostring(number)), 2)
  end
  local color, alpha = table.unpack(self:parameter(C.PRIM_COLOR, number))
  return {
    color = color,
    alpha = alpha,
    texture = self:parameter(C.PRIM_TEXTURE, number)[1],
    glow = self:parameter(C.PRIM_GLOW, number)[1],
    is_fullbright = self:parameter(C.PRIM_FULLBRIGHT, number)[1] == 1,
  }
end
