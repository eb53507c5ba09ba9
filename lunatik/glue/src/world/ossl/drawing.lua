-- OpenSimulator's dynamic textures. The helpers build its list of commands, and setting a texture is recorded.

local lsl = require "lsl"
local library, model = require "world.library", require "world.model"

---Each helper's parameters after the list, and the command that it adds.
local COMMANDS = {
  osMovePen = { "integer x, integer y", "MoveTo %d,%d;" },
  osDrawText = { "string text", "Text %s; " },
  osDrawRectangle = { "integer width, integer height", "Rectangle %d,%d; " },
  osDrawFilledRectangle = { "integer width, integer height", "FillRectangle %d,%d; " },
  osDrawEllipse = { "integer width, integer height", "Ellipse %d,%d; " },
  osDrawFilledEllipse = { "integer width, integer height", "FillEllipse %d,%d; " },
  osDrawImage = { "integer width, integer height, string url", "Image %d,%d,%s; " },
  osSetFontName = { "string name", "FontName %s; " },
  osSetFontSize = { "integer size", "FontSize %d; " },
  osSetPenColor = { "string color", "PenColor %s; " },
  osSetPenSize = { "integer size", "PenSize %d; " },
}

for name, command in pairs(COMMANDS) do
  lsl.builtin(("string %s(string commands, %s)"):format(name, command[1]), function(_, commands, ...)
    return commands .. command[2]:format(...)
  end)
end

-- A line starts at the pen, unless four coordinates are given.
lsl.builtin("string osDrawLine(string commands, integer x, integer y, ...)", function(_, commands, x, y, to_x, to_y)
  local has_end = math.type(to_x) and math.type(to_y)
  return commands .. (has_end and "MoveTo %s,%s; LineTo %s,%s; " or "LineTo %s,%s; "):format(x, y, to_x, to_y)
end)

local SOURCE = "string id, string content_type, string data, string options"
for name, rest in pairs {
  osSetDynamicTextureData = "integer interval",
  osSetDynamicTextureDataFace = "integer interval, integer face",
  osSetDynamicTextureDataBlendFace = "integer blend, integer disposal, integer interval, integer alpha, integer face",
  osSetDynamicTextureURL = "integer interval",
} do
  lsl.builtin(("string %s(%s, %s)"):format(name, SOURCE, rest), function(script, ...)
    library.record(script, name, ...)
    return model.new_key()
  end)
end
