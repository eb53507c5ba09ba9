-- The console of `lunatik run`: what each typed line has the current avatar do.

local _, members = ...
local lsl, world, values = require "lsl", require "world", require "world.tools.values"

local console = {}

---@type world.Avatar?
local chosen

---@return world.Avatar
local function avatar()
  return chosen or world.owner
end

---@param format string
---@param ... any
local function refuse(format, ...)
  error(format:format(...), 0)
end

---The prim of that name, in any case, or that key. With none, the only object that `suits`.
---@param name string
---@param suits (fun(root: world.Prim): boolean)?
---@return world.Prim
local function prim_named(name, suits)
  local found, roots, names = name ~= "" and world.find(name), {}, {}
  if found and not found.is_avatar then
    return found --[[@as world.Prim]]
  end
  for _, root in ipairs(world.objects()) do
    for _, prim in ipairs(name ~= "" and root.prims or {}) do
      if prim.name:lower() == name:lower() then
        return prim
      end
    end
    if suits and suits(root) or not suits and not root.is_taken then
      roots[#roots + 1], names[#names + 1] = root, #names < 10 and root.name or nil
    end
  end
  if name ~= "" then
    refuse("nothing is named %s; /objects lists what there is", values.show(name))
  elseif #roots ~= 1 then
    local problem = roots[1] and "say which: %s" or "there is no object for that; /objects lists what there is"
    refuse(problem, table.concat(names, ", "))
  end
  return roots[1]
end

---@type { usage: string, help: string }[], table<string, fun(rest: string): number?>
local descriptions, commands = {}, {}

---@param usage string
---@param help string
---@param action (fun(rest: string): number?)? gives the seconds to wait, if any
local function command(usage, help, action)
  table.insert(descriptions, { usage = usage, help = help })
  if action then
    commands[usage:match("%a+")] = action
  end
end

command("TEXT", "say it, or fill in the open text box; /5 TEXT says it on channel 5")
command("/say TEXT", "say it, whatever is open", function(text) avatar():say(text) end)
command("/whisper TEXT", "say it within 10 m", function(text) avatar():whisper(text) end)
command("/shout TEXT", "say it within 100 m", function(text) avatar():shout(text) end)
command("NUMBER", "click that button of the open dialog")
command("/pick LABEL", "click the button that has that label", function(label) avatar():choose(label) end)
command("/ignore", "close the open dialog", function() avatar():ignore() end)
command("/yes", "grant the permissions that were asked for", function() avatar():grant() end)
command("/no", "refuse them", function() avatar():deny() end)
command("/touch [NAME]", "click an object or a prim", function(name) avatar():touch(prim_named(name)) end)
command("/sit [NAME]", "sit on it", function(name) avatar():sit(prim_named(name)) end)

command("/stand", "stand up", function()
  if not avatar().seat then
    refuse("%s is not sitting", avatar().name)
  end
  avatar():stand()
end)

command("/attach [NAME] [at POINT]", "wear it, such as at neck", function(rest)
  local name, point = (" " .. rest):match("^ ?(.-) at (.+)$")
  if not name or world.find(rest) then
    name, point = rest, nil
  end
  avatar():attach(prim_named(name, function(root) return not root.wearer end), point)
end)

command("/detach [NAME]", "take it off", function(name)
  avatar():detach(prim_named(name, function(root) return root.wearer == avatar() end))
end)

command("/pay AMOUNT [NAME]", "pay it so many L$", function(rest)
  local amount, name = rest:match("^(%d+)%s*(.*)$")
  avatar():pay(prim_named(name or refuse("write /pay AMOUNT [NAME]")), math.tointeger(tonumber(amount)))
end)

command("/reset [NAME]", "reset its scripts", function(name) prim_named(name):reset() end)

command("/goto X Y Z | [NAME]", "teleport there, or beside it", function(rest)
  local x, y, z = rest:match("^<?%s*([-%d.]+)[%s,]+([-%d.]+)[%s,]+([-%d.]+)%s*>?$")
  x, y, z = tonumber(x or ""), tonumber(y or ""), tonumber(z or "")
  avatar():teleport(x and y and z and lsl.vector(x, y, z) or prim_named(rest).position + lsl.vector(2, 0, 0))
end)

command("/as [NAME]", "act as that avatar, who is made if need be, or as the owner", function(name)
  chosen = name ~= "" and world.avatar(name) or nil
end)

command("/objects", "list the objects, with their prims and scripts", function()
  for _, root in ipairs(world.objects()) do
    local worn = root.wearer and "worn by " .. root.wearer.name
    print(("%s, %s"):format(root.name, root.is_taken and "in inventory" or worn or "at " .. values.show(root.position)))
    for number, prim in ipairs(root.prims) do
      if number > 1 then
        print(("  link %d: %s"):format(number, prim.name))
      end
      for _, script in ipairs(prim.scripts) do
        local indent = number > 1 and "    " or "  "
        print(("%s%s: %s, in state %s"):format(indent, script.name, script.activity, script.lsl_state))
      end
    end
  end
end)

command("/wait SECONDS", "let time pass before the next line", function(text)
  local seconds = tonumber((text:gsub("s$", "")))
  return seconds and seconds >= 0 and seconds <= 1e9 and seconds or refuse("write /wait SECONDS, such as /wait 1.5")
end)

command("/help", "show this", function()
  for _, description in ipairs(descriptions) do
    print(("%-27s%s"):format(description.usage, description.help))
  end
  print("NAME may be left out when there is one object.")
end)

command("/quit", "leave, as Ctrl-D and Ctrl-C do")

---@param line string
---@return number?
local function perform(line)
  local name, rest = line:match("^/(%S*)%s*(.*)$")
  local dialog = avatar().dialog
  if name and not name:find("^%-?%d") then
    return (commands[name:lower()] or refuse("there is no command /%s; /help lists them", name))(rest)
  elseif name or not dialog or dialog.buttons and not line:find("^%d+$") then
    avatar():say(line)
  elseif not dialog.buttons then
    avatar():choose(line)
  elseif dialog.buttons[tonumber(line)] then
    avatar():choose(tonumber(line))
  else
    refuse("the dialog's buttons are 1 to %d; /pick takes a label, and /say a number to say", #dialog.buttons)
  end
end

---@param line string
---@return number? seconds that must pass before the next line
---@return string? mistake
function console.enter(line)
  line = line:match("^%s*(.*%S)")
  local is_done, result = pcall(line and perform or function() end, line)
  if is_done then
    return result
  end
  return nil, (tostring(result):gsub("^world/[%w_./]*:%d+: ", ""))
end

---@return string
function console.prompt()
  return avatar().name .. "> "
end

---Whether the world has done all that a person would wait for: no handler is under way, and nothing is about to come.
---@return boolean
function console.is_calm()
  for _, script in ipairs(lsl.scripts()) do
    if script.activity == "running" or script.activity == "sleeping" or script.activity == "waiting" then
      return false
    end
  end
  local due = members.functions.next_due()
  return not due or due - world.time() >= 0.5
end

---`--worn`: has each object's owner wear it from the start.
---@param point string? a name or a number
function console.wear_all(point)
  members.functions.wear_all(point and math.tointeger(tonumber(point)) or point or true)
end

return console
