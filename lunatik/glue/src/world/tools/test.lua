-- The module `test`: declaring tests, waiting and asserting. annotations/test.lua describes each function.

local _, members = ...
local lsl, lunatik = require "lsl", require "lunatik"
local history, runner = require "world.tools.history", require "world.tools.runner"
local values = require "world.tools.values"

local show = values.show
local PATIENCE, DAY, TOLERANCE = 60, 86400, 1e-4
---A condition is looked at after all that scripts do, and besides this many times in its timeout.
local POLLS = 600
local HALF_A_NANOSECOND = 5e-10

local test = {}

---@param format string
---@param ... any
local function fail(format, ...)
  error(format:format(...), 0)
end

---@param value any
---@param wanted type
---@param usage string
local function expect(value, wanted, usage)
  if type(value) ~= wanted or wanted == "number" and (value ~= value or value < 0) then
    fail("write %s; got %s", usage, show(value))
  end
end

---@param name string
---@param body function?
---@param is_skipped boolean
local function declare(name, body, is_skipped)
  expect(name, "string", "test(name, func)")
  if runner.host then
    fail("a test cannot be declared inside another")
  end
  table.insert(runner.tests, { name = name, body = body, is_skipped = is_skipped })
end

---@param func function
function test.before(func)
  expect(func, "function", "test.before(func)")
  table.insert(runner.preparations, func)
end

---@param name string? or, in a body, the reason
---@param body function?
function test.skip(name, body)
  if runner.host then
    runner.skip(tostring(name or ""))
  end
  declare(name --[[@as string]], body, true)
end

---@param timing "grid"|"immediate"
function test.timing(timing)
  if timing ~= "grid" and timing ~= "immediate" then
    fail('write test.timing "grid" or test.timing "immediate"; got %s', show(timing))
  end
  members.functions.set_grid_timing(timing == "grid")
end

---@param seed integer|false|nil
function test.shuffle(seed)
  if seed and (math.type(seed) ~= "integer" or seed < 0) then
    fail("write test.shuffle(seed), with an integer from 0, nothing or false; got %s", show(seed))
  end
  members.functions.set_shuffle(seed ~= false, seed or nil)
end

---@param message any
function test.fail(message)
  fail("%s", message or "test.fail was called")
end

---@param condition fun(): any
---@param seconds number
---@param step number? the longest between two looks
---@return any value the first that is true, if any is in time
local function poll(condition, seconds, step)
  expect(seconds, "number", "a number of seconds, from 0")
  local deadline = lunatik.time() + seconds
  runner.pause(0)
  while true do
    local value, left = condition(), deadline - lunatik.time()
    if value or left < HALF_A_NANOSECOND then
      return value
    end
    runner.pause(math.min(left, step or left))
  end
end

---@param seconds number
function test.wait(seconds)
  poll(function() end, seconds)
end

---@param condition fun(): any
---@param seconds number?
---@return any
function test.wait_for(condition, seconds)
  expect(condition, "function", "test.wait_for(func, seconds)")
  seconds = seconds or PATIENCE
  expect(seconds, "number", "test.wait_for(func, seconds)")
  return poll(condition, seconds, math.min(seconds, DAY) / POLLS) or fail("it did not happen within %g s", seconds)
end

require("world.http").wait_for = test.wait_for

---@param title string
---@param actual any
---@param expected any
---@param tolerance number?
local function compare(title, actual, expected, tolerance)
  local found = values.difference(actual, expected, tolerance)
  if found then
    local where = ("\n  at %s: expected %s, got %s"):format(found.path, show(found.expected), show(found.actual))
    fail("%s\n  expected: %s\n    actual: %s%s", title, show(expected), show(actual), found.path ~= "" and where or "")
  end
end

---@param actual any
---@param expected any
---@param message string?
function test.equal(actual, expected, message)
  compare(message or "the values differ", actual, expected)
end

---@param actual any
---@param expected any
---@param tolerance number?
function test.near(actual, expected, tolerance)
  tolerance = tolerance or TOLERANCE
  expect(tolerance, "number", "test.near(actual, expected, tolerance)")
  compare(("the values differ by more than %g"):format(tolerance), actual, expected, tolerance)
end

---@param whole string|any[]
---@param part any
function test.contains(whole, part)
  if type(whole) == "string" and type(part) == "string" and whole:find(part, 1, true) then
    return
  end
  for _, item in ipairs(type(whole) == "table" and whole or {}) do
    if not values.difference(item, part) then
      return
    end
  end
  fail("it is not there\n  expected: something that holds %s\n    actual: %s", show(part), show(whole))
end

---@param func function
---@param text string?
---@return string
function test.errors(func, text)
  expect(func, "function", "test.errors(func, text)")
  local succeeded, problem = pcall(func)
  if succeeded or not tostring(problem):find(text or "", 1, true) then
    local actual = succeeded and "no error" or show(tostring(problem))
    fail("it did not fail as it should\n  expected: an error that holds %s\n    actual: %s", show(text or ""), actual)
  end
  return tostring(problem)
end

local lines = history.lines
---The numbers of the last line that `test.said` matched, and of the last that `test.chat` gave.
local matched, taken = 0, 0

---The first line after that one in which a script said the text.
---@param text string
---@param after integer
---@return integer?
local function find_line(text, after)
  for number = math.max(after + 1, lines.first), lines.last do
    if lines[number].script and lines[number].text:find(text, 1, true) then
      return number
    end
  end
end

---@param text string
---@param after integer
---@param seconds number
---@return integer?
local function await_line(text, after, seconds)
  expect(text, "string", "the text as a string")
  return poll(function()
    local found = find_line(text, after)
    after = lines.last
    return found
  end, seconds)
end

---@param text string
---@param seconds number?
---@return world.Line
function test.said(text, seconds)
  local found = await_line(text, matched, seconds or PATIENCE)
  if not found then
    local last = lines.last > matched and "the last line is " .. show(lines[lines.last].text) or "no further line"
    local earlier = find_line(text, 0) and "\n  it was said no later than the line that test.said last matched" or ""
    fail("no script said it within %g s\n  expected: a line that holds %s\n    actual: %s%s",
      seconds or PATIENCE, show(text), last, earlier)
  end
  matched = found --[[@as integer]]
  return lines[found]
end

---@param text string
---@param seconds number?
function test.never_said(text, seconds)
  local line = lines[await_line(text, 0, seconds or 0)]
  if line then
    fail("it was said\n  expected: no line that holds %s\n    actual: %s, by %s at %.3f s",
      show(text), show(line.text), line.name, line.time)
  elseif lines.first > 1 then
    fail("test.never_said cannot tell, as only the last %d lines are kept", lines.most)
  end
end

---@return string[]
function test.chat()
  local texts = {}
  for number = math.max(taken + 1, lines.first), lines.last do
    texts[#texts + 1] = lines[number].text
  end
  taken = lines.last
  return texts
end

---@param avatar world.Avatar?
---@param seconds number?
---@return world.Dialog
function test.dialog(avatar, seconds)
  avatar = members.functions.as_avatar(avatar or require("world").owner)
  return poll(function() return avatar.dialog end, seconds or PATIENCE)
    or fail("%s got no dialog within %g s", avatar.name, seconds or PATIENCE)
end

---@param name string
---@return world.Call[]
function test.calls(name)
  expect(name, "string", "test.calls(name)")
  local calls, signature = history.calls(name), lsl.signature(name)
  if not calls[1] and not signature then
    fail("there is no builtin named %s", show(name))
  elseif not calls[1] and signature.class == "pure" then
    fail("%s is pure, and so its calls are not seen", name)
  end
  return calls
end

---@param text string?
---@param seconds number?
---@return string
function test.faults(text, seconds)
  expect(text or "", "string", "test.faults(text)")
  return poll(function() return runner.host.expect_fault(text or "") end, seconds or PATIENCE)
    or fail("no fault that holds %s came within %g s", show(text or ""), seconds or PATIENCE)
end

---@param event string
---@param seconds number?
function test.drops(event, seconds)
  expect(event, "string", "test.drops(event)")
  runner.expected_drops[event] = true
  if not poll(function() return history.dropped[event] end, seconds or PATIENCE) then
    fail("no %s was dropped within %g s", event, seconds or PATIENCE)
  end
end

---It hands back its result in globals, as the lso dialect cannot call a builtin of glue's.
local THROWAWAY = "list _result; integer _has_ended; _test() { %s\n} "
  .. "default { state_entry() { _test(); _has_ended = TRUE; } }"
local RESULT, HAS_ENDED, ORIGIN = 0, 1, "<inline>/~test.lsl"

---@param statements string
---@return string image
local function throwaway(statements)
  return lsl.compile(THROWAWAY:format(statements), { origin = ORIGIN })
end

---Runs a throwaway script in a prim until it ends, faults or is gone. The prim's scripts get no `changed`.
---@param prim world.Prim
---@param image string
---@return lsl.Value[]? result if it ended
local function run_in(prim, image)
  -- Its name sorts after others, so that they keep their numbers in inventory.
  local script = members.functions.slip_in(prim, { name = "~test", type = "script", image = image, origin = ORIGIN })
  local is_over = poll(function()
    return not (script.loaded and script.running) or script.globals[HAS_ENDED] == 1
  end, DAY)
  local result = script.loaded and script.globals[HAS_ENDED] == 1 and script.globals[RESULT] or nil
  if script.loaded then
    script:unload()
  end
  if not is_over then
    fail("the code had not ended after a day")
  end
  return result --[[@as lsl.Value[]?]]
end

---@param prim world.Prim
---@param expression string
---@return lsl.Value?
function test.eval(prim, expression)
  expect(expression, "string", "test.eval(prim, expression)")
  -- Only the compiler can tell a list of one from its item.
  local is_list, image = pcall(throwaway, "_result = (" .. expression .. "\n);")
  local result = run_in(prim, is_list and image or throwaway("_result = [" .. expression .. "\n];"))
  return result and (is_list and result or result[1])
end

---@param prim world.Prim
---@param statements string
function test.run(prim, statements)
  expect(statements, "string", "test.run(prim, statements)")
  run_in(prim, throwaway(statements))
end

return setmetatable(test, {
  __call = function(_, name, body)
    expect(body, "function", "test(name, func)")
    declare(name, body, false)
  end,
})
