-- Runs one test's body as a coroutine, which yields whenever it wants the host to run scripts.
--
-- The host lists `runner.tests`, calls `runner.begin`, and then `runner.resume` until the test has ended.

local _, members = ...
local lunatik, world, history = require "lunatik", require "world", require "world.tools.history"

---The longest that an action waits for handlers which the grid's timing holds back.
local SETTLE_SECONDS = 0.1

---What the host lends to a test.
---@class world.TestHost
---@field places fun(): string[] the file and line of each frame that has them, innermost first
---@field expect_fault fun(text: string): string? excuses a fault that holds the text, and gives it

---@class world.Runner
---@field tests { name: string, body: function?, is_skipped: boolean }[]
---@field preparations function[]
---@field expected_drops table<string, true>
---@field errors any[] the error that ended the body, if one did
---@field host world.TestHost? there is one once a test has begun
local runner = { tests = {}, preparations = {}, expected_drops = {}, errors = {}, recent = history.recent }

---@type thread?
local body
---Whether an action is under way. One that it performs on the way must not let scripts run.
local is_acting = false
local acting = setmetatable({}, { __close = function() is_acting = false end })

---@return boolean
local function can_pause()
  return coroutine.running() == body and coroutine.isyieldable() and not is_acting
end

---Lets scripts run until none can without time passing, after at most `seconds` have passed for the first to.
---@param seconds number
function runner.pause(seconds)
  if not can_pause() then
    error("only a test's body can wait: not the top of its file, a hook or a builtin", 0)
  end
  local failure = coroutine.yield("waiting", seconds)
  if failure then
    error(failure, 0)
  end
end

---Ends the test at once, whatever `pcall` it is in.
---@param reason string
function runner.skip(reason)
  if not can_pause() then
    error("outside a test's body, write test.skip(name, func)", 0)
  end
  coroutine.yield("skipped", reason)
end

---Lets scripts handle the events of an action.
local function settle()
  local deadline = lunatik.time() + SETTLE_SECONDS
  local wait = 0
  repeat
    runner.pause(wait)
    wait = members.functions.frame_due_in()
  until not wait or lunatik.time() + wait > deadline
end

---@type table<function, true>
local is_wrapper = {}

---@param action function
---@return function
local function settling(action)
  if is_wrapper[action] then
    return action
  end
  local function wrapper(...)
    if not can_pause() then
      return action(...)
    end
    local results
    do
      local _ <close> = acting
      is_acting = true
      results = table.pack(action(...))
    end
    settle()
    return table.unpack(results, 1, results.n)
  end
  is_wrapper[wrapper] = true
  return wrapper
end

local function wrap_actions()
  world.rez = settling(world.rez)
  local Prim, Avatar = members.Prim, members.Avatar
  for _, actions in ipairs { Prim.methods, Avatar.methods, Prim.setters, Avatar.setters } do
    for name, action in pairs(actions) do
      actions[name] = settling(action)
    end
  end
end

---An error's text without a position that the report gives anyway, or that is only inside these tools.
---@param problem any
---@param place string?
---@return string
local function without_position(problem, place)
  local text = tostring(problem)
  local position, rest = text:match("^([^\n]-:%d+): (.*)$")
  local tail = position and position:gsub("^%.%.%.", "")
  if tail and (tail:find("^world/tools/") or place and place:sub(-#tail) == tail) then
    return rest
  end
  return text
end

---@param problem any
---@return string
local function describe(problem)
  local places = runner.host.places()
  local lines = { (places[1] and places[1] .. ": " or "") .. without_position(problem, places[1]) }
  for index = 2, #places do
    lines[index] = "  called from " .. places[index]
  end
  return table.concat(lines, "\n")
end

---@return string[]
local function unexpected_drops()
  local lines = {}
  for event, counts in pairs(history.dropped) do
    for script, count in pairs(runner.expected_drops[event] and {} or counts) do
      lines[#lines + 1] = ("%s: its queue was full, and %s was dropped %s"):format(
        script, event, count == 1 and "once" or count .. " times")
    end
  end
  table.sort(lines)
  return lines
end

---@param number integer
---@param host world.TestHost
function runner.begin(number, host)
  runner.host = host
  -- The file may have required modules that add methods.
  wrap_actions()
  body = coroutine.create(function()
    local passed, problem = xpcall(function()
      -- Past the time limit no Lua runs, not even `describe`, so a function of C's keeps the error.
      local keeper = { __close = table.insert }
      local _ <close> = setmetatable(runner.errors, keeper)
      runner.pause(0)
      for _, prepare in ipairs(runner.preparations) do
        prepare()
      end
      runner.tests[number].body()
      runner.pause(0)
      keeper.__close = type
    end, describe)
    local problems = unexpected_drops()
    if not passed then
      table.insert(problems, 1, tostring(problem))
    end
    return problems[1] and "failed" or "passed", table.concat(problems, "\n")
  end)
end

---@param failure string? raised where the body waits
---@return "waiting"|"passed"|"failed"|"skipped" status
---@return number|string detail the seconds to wait, or the reason
function runner.resume(failure)
  local resumed, status, detail = coroutine.resume(body --[[@as thread]], failure)
  if not resumed then
    return "failed", tostring(status)
  end
  return status, detail
end

world.quiet = true
world.http.fake_urls()
wrap_actions()

return runner
