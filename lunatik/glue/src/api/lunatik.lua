-- The module `lunatik`: time and timers, policies, messages, the shared table and regular expressions.
--
-- lunatik/annotations/lunatik.lua has the types and the reference.

local native, values, _, lunatik = ...

local error, next, setmetatable, type = error, next, setmetatable, type
local maxinteger, tointeger = math.maxinteger, math.tointeger
local check, expect, wrap = values.check, values.expect, values.wrap

lunatik.state, lunatik.version, lunatik.allowed = native.state, native.version, native.allowed
lunatik.time, lunatik.unix_time = wrap(native.time), wrap(native.unix_time)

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

---Sets this file's policy of a kind, for those builtins or events if it names any. `nil` withdraws it.
---@param kind "admit"|"call"|"event"|"schedule"|"fault"
---@param names string[]|function|nil
---@param func function?
function lunatik.policy(kind, names, func)
  expect(kind, "string", "the policy's kind")
  if type(names) ~= "table" and func == nil then
    names, func = nil, names --[[@as function?]]
  end
  if names ~= nil then
    expect(names, "table", "the policy's names")
    for index, name in next, names do
      expect(index, "number", "an index among the policy's names")
      expect(name, "string", "one of the policy's names")
    end
  end
  if func ~= nil then
    expect(func, "function", "the policy")
  end
  return check(native.policy(kind, names, func))
end

---Sends copies of the values to another state's receiver, without waiting for it.
---@param state string
---@param ... any
---@return boolean queued
---@return "no receiver"|"mailbox full"|nil reason
function lunatik.send(state, ...)
  expect(state, "string", "the state's name")
  return values.check_queued(native.send(state, ...))
end

---Sets the function that gets this state's messages. `nil` withdraws it.
---@param func fun(sender: string, ...: any)?
function lunatik.receive(func)
  if func ~= nil then
    expect(func, "function", "the receiver")
  end
  native.receive(func)
end

local Shared = { __name = "lunatik.shared" }

function Shared.__index(_, key)
  expect(key, "string", "a key of the shared table")
  return check(native.shared_get(key))
end

function Shared.__newindex(_, key, value)
  expect(key, "string", "a key of the shared table")
  return check(native.shared_set(key, value))
end

function Shared.__pairs()
  local copy, problem = native.shared_all()
  return next, copy or error(problem, 2), nil
end

---@type table<string, any>
lunatik.shared = setmetatable({}, Shared)

---Adds to an integer of the shared table in one step, and returns the sum.
---@param key string
---@param amount integer
---@return integer
function lunatik.add(key, amount)
  expect(key, "string", "a key of the shared table")
  if type(amount) ~= "number" or not tointeger(amount) then
    error("the amount: an integer expected", 2)
  end
  return check(native.shared_add(key, amount))
end

lunatik.script_pattern = wrap(native.script_pattern, { "string", "the pattern" })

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
