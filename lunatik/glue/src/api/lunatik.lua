-- The module `lunatik`: time and timers, policies, messages, the shared table and regular expressions.
--
-- lunatik/annotations/lunatik.lua has the types and the reference.

local native, values, _, lunatik = ...

local error, next, setmetatable, type = error, next, setmetatable, type
local maxinteger, tointeger = math.maxinteger, math.tointeger
local expect, wrap = values.expect, values.wrap

lunatik.state, lunatik.version, lunatik.allowed = native.state, native.version, native.allowed
lunatik.send = wrap(native.send, values.check_queued)

for _, name in next, { "time", "unix_time", "policy", "receive", "add", "script_pattern", "save" } do
  lunatik[name] = wrap(native[name])
end

---It holds its number at index 1.
local Timer = { __name = "lunatik.timer", __index = {} }
Timer.__index.cancel = values.method(Timer, "timer:cancel()", native.cancel)

---@param repeats boolean
---@return fun(seconds: number, func: fun()): lunatik.Timer
local function timer_maker(repeats)
  return function(seconds, func)
    expect(seconds, "number", "a timer's seconds")
    expect(func, "function", "a timer's function")
    local serial, problem = native.timer(seconds, repeats, func)
    return setmetatable({ serial or error(problem, 2) }, Timer)
  end
end

lunatik.after, lunatik.every = timer_maker(false), timer_maker(true)

local Shared = { __name = "lunatik.shared", __index = wrap(native.shared_get), __newindex = wrap(native.shared_set) }

function Shared.__pairs()
  local copy, problem = native.shared_all()
  return next, copy or error(problem, 2), nil
end

---@type table<string, any>
lunatik.shared = setmetatable({}, Shared)

---The texts that a regular expression is found in. A bad pattern may be a script's, so it raises no error.
---@param pattern string
---@param texts string[]
---@return string[]? found
---@return string? problem
function lunatik.grep(pattern, texts)
  expect(pattern, "string", "the pattern")
  expect(texts, "table", "the texts")
  return native.grep(pattern, texts)
end

---@param count any
---@param what string
---@return integer
local function expect_count(count, what)
  local whole = type(count) == "number" and tointeger(count)
  return whole and whole >= 0 and whole or error(what .. ": a whole number expected", 3)
end

---Each match of a regular expression in the texts. It fails as `grep` does.
---@param pattern string
---@param texts string[]
---@param skip integer? how many of the first to leave out
---@param most integer? how many to give
---@return lunatik.Matches? matches
---@return string? problem
function lunatik.search(pattern, texts, skip, most)
  expect(pattern, "string", "the pattern")
  expect(texts, "table", "the texts")
  return native.search(pattern, texts, expect_count(skip or 0, "skip"), expect_count(most or maxinteger, "most"))
end
