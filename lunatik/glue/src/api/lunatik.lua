-- The module `lunatik`: time and timers, policies, and what states have between them.

local native, values = ...

local error, next, setmetatable, type = error, next, setmetatable, type
local tointeger = math.tointeger
local check, expect = values.check, values.expect

---@class lunatik
local lunatik = { state = native.state, version = native.version, allowed = native.allowed }

---Seconds since the host started, on the clock that scripts see.
---@return number
function lunatik.time()
  return check(native.time())
end

---Seconds since 1970 began, on the calendar that scripts see.
---@return number
function lunatik.unix_time()
  return check(native.unix_time())
end

---It holds its number at index 1.
---@class lunatik.Timer
local Timer = { __name = "lunatik.timer", __index = {} }

---@param timer lunatik.Timer
---@return boolean was_set
function Timer.__index.cancel(timer)
  values.expect_self(timer, Timer, "timer:cancel()")
  return check(native.cancel(timer[1]))
end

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
  return values.confirm(native.policy(kind, names, func))
end

---Sends copies of the values to another state's receiver, without waiting for it.
---@param state string
---@param ... any
---@return boolean queued
---@return "no receiver"|"mailbox full"|nil reason
function lunatik.send(state, ...)
  expect(state, "string", "the state's name")
  local refusal, problem = native.send(state, ...)
  if problem then
    error(problem, 2)
  elseif refusal then
    return false, refusal
  end
  return true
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

return lunatik
