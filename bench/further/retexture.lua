-- A sofa's texture changer reads which faces are which material from its prims' descriptions, and batches
-- the changes into lists of primitive parameters. A checksum stands in for the call that would apply them.
local ROUNDS = 140000
local tobit, band, floor = bit.tobit, bit.band, math.floor

local PRIM_TEXTURE, PRIM_COLOR, PRIM_GLOW, PRIM_LINK_TARGET = 17, 18, 25, 34
local REPEATS, OFFSETS = { 1, 1, 0 }, { 0, 0, 0 }

local DESCRIPTIONS = {
  "wood:0,1,2~metal:3", "fabric:0,1~trim:2", "fabric:0,1~trim:2", "(No Description)",
  "wood:0,2,4,5", "metal:0", "cushion:1,2~trim:0,3", "shadow:0",
  "cushion:1,2~trim:0,3", "glass:0,1~metal:2,3~wood:4", "", "fabric:3~wood:0,1",
}
local MATERIALS = {
  wood = { flag = 1, texture = "oak_planks", tint = { 1.0, 0.875, 0.75 }, glow = 0.0 },
  metal = { flag = 2, texture = "brushed_brass", tint = { 1.0, 0.75, 0.25 }, glow = 0.125 },
  fabric = { flag = 4, texture = "linen_weave", tint = { 0.5, 0.625, 0.75 }, glow = 0.0 },
  cushion = { flag = 8, texture = "velvet", tint = { 0.75, 0.125, 0.25 }, glow = 0.0 },
  trim = { flag = 16, texture = "gold_braid", tint = { 1.0, 1.0, 0.5 }, glow = 0.0 },
  glass = { flag = 32, texture = "frosted", tint = { 0.875, 1.0, 1.0 }, glow = 0.25 },
}

local rules, length, sum, batches = {}, 0, 0, 0

local function split(text, separator)
  local fields, from = {}, 1
  repeat
    local at = text:find(separator, from, true)
    fields[#fields + 1] = text:sub(from, (at or 0) - 1)
    from = at and at + #separator
  until not at
  return fields
end

local function apply()
  local i = 1
  while i <= length do
    local rule, value = rules[i], rules[i + 2]
    sum = tobit(sum * 31 + rule + rules[i + 1])
    if rule == PRIM_TEXTURE then sum, i = sum + #value, i + 6
    elseif rule == PRIM_COLOR then sum, i = sum + floor((value[1] + value[2] + value[3]) * 64), i + 4
    elseif rule == PRIM_GLOW then sum, i = sum + floor(value * 64), i + 3
    else i = i + 2 end
  end
  length, batches = 0, batches + 1
end

local function faceRules(material, faces, shade)
  local tint = { material.tint[1] * shade, material.tint[2] * shade, material.tint[3] * shade }
  for i = 1, #faces do
    local face, n = tonumber(faces[i]), length
    rules[n + 1], rules[n + 2], rules[n + 3] = PRIM_TEXTURE, face, material.texture
    rules[n + 4], rules[n + 5], rules[n + 6] = REPEATS, OFFSETS, 0
    rules[n + 7], rules[n + 8], rules[n + 9], rules[n + 10] = PRIM_COLOR, face, tint, 1
    length = n + 10
    if material.glow > 0 then
      rules[n + 11], rules[n + 12], rules[n + 13] = PRIM_GLOW, face, material.glow
      length = n + 13
    end
  end
end

-- Changes the materials whose bits are set in chosen.
local function change(chosen, shade)
  for link, description in ipairs(DESCRIPTIONS) do
    for _, text in ipairs(split(description, "~")) do
      local tag = split(text, ":")
      local material = MATERIALS[tag[1]]
      if material and band(chosen, material.flag) ~= 0 then
        rules[length + 1], rules[length + 2] = PRIM_LINK_TARGET, link
        length = length + 2
        faceRules(material, split(tag[2], ","), shade)
      end
    end
    if length > 60 then apply() end
  end
  if length > 0 then apply() end
end

for r = 0, ROUNDS - 1 do change(1 + r * 11 % 63, (4 + r % 5) / 8) end
print(tobit(sum) .. " " .. batches)
