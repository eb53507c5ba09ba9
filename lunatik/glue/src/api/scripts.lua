-- The handles that stand for scripts, and the tokens that answer them.
--
-- A handle holds its script's identity at index 1. The host checks that on every use, so a handle that
-- outlives its script fails cleanly.

local native, values = ...

local error, next, rawset, setmetatable = error, next, rawset, setmetatable
local check, expect_self, handles, tostring = values.check, values.expect_self, values.handles, tostring

---lunatik/annotations/lsl.lua has their types and their reference.
local methods = {}

local Script = { __name = "lsl.script" }
local Globals = { __name = "lsl.globals" }

---The script behind each `globals` table, whose own keys must all reach its metamethods.
---@type table<table, integer>
local owners = setmetatable({}, { __mode = "k" })

---The scripts that may have a store, so that a checkpoint need not look at the others.
---@type table<lsl.Script, true>
local storing = setmetatable({}, { __mode = "k" })
native.storing = storing

function Globals.__index(globals, global)
  return check(native.get_global(owners[globals], global))
end

function Globals.__newindex(globals, global, value)
  return check(native.set_global(owners[globals], global, value))
end

---An image without names has numbers for keys.
function Globals.__pairs(globals)
  local names, problem = native.global_names(owners[globals])
  local index = names and 0 or error(problem, 2)
  return function()
    index = index + 1
    local key = names[index] == "" and index - 1 or names[index]
    return key, key and globals[index - 1]
  end
end

---The fields of a script that the host is asked for each time.
local LIVE_FIELDS = native.fields

function Script.__index(script, field)
  local method = methods[field]
  if method then
    return method
  elseif LIVE_FIELDS[field] then
    return check(LIVE_FIELDS[field](script[1]))
  elseif field == "globals" then
    local globals = setmetatable({}, Globals)
    owners[globals] = script[1]
    rawset(script, field, globals)
    return globals
  elseif field == "store" then
    rawset(script, field, {})
    storing[script] = true
    return script.store
  end
  return nil
end

---Lists the methods and fields, which is how the shell completes them.
function Script.__pairs(script)
  local members = { name = script.name, globals = script.globals, store = script.store }
  for _, names in next, { methods, LIVE_FIELDS } do
    for name in next, names do
      members[name] = script[name]
    end
  end
  return next, members, nil
end

function Script.__newindex(_, field)
  error("cannot set the field " .. tostring(field) .. " of a script", 2)
end

function Script.__tostring(script)
  return "script " .. script.name
end

---Calls a function, once the script is out of any handler that it is in.
---`func` is its name, or its number from 0.
---@type fun(self: lsl.Script, func: string|integer, ...: lsl.Value): lsl.Value?
methods.call = native.call_method(Script, native.call)

for _, name in next, {
  "start", "stop", "stop_after_slice", "reset", "unload", "unload_after_slice",
  "handlers", "functions", "drop_detail",
} do
  methods[name] = values.method(Script, "script:" .. name .. "()", native[name])
end
methods.save = values.method(Script, "script:save()", native.save_script)
methods.original = values.method(Script, "script:original(...)", native.original)
methods.detail = values.method(Script, "script:detail(index)", native.detail)
methods.withdraw = values.method(Script, "script:withdraw(event)", native.withdraw)
methods.post = values.method(Script, "script:post(...)", native.post, values.check_queued)
methods.post_with = values.method(Script, "script:post_with(detail, event, ...)", native.post_with, values.check_queued)

for name, is_warning in next, { print = false, warn = true } do
  local call = "script:" .. name .. "(text)"
  methods[name] = function(script, text)
    expect_self(script, Script, call)
    native.say(script.name, tostring(text), is_warning)
  end
end

---It holds its script's identity at index 1, and its own number at 2.
local Token = { __name = "lsl.token", __index = {} }

native.Script, native.Token, native.methods = Script, Token, methods

---In a builtin's function: makes the script wait, after the function has returned, until the token is used.
---@return lsl.Token
function methods:wait()
  expect_self(self, Script, "script:wait()")
  local serial, problem = native.wait(self[1])
  return setmetatable({ self[1], serial or error(problem, 2) }, Token)
end

---@param token lsl.Token
---@param result lsl.Value?
---@return boolean was_waiting
function Token.__index.answer(token, result)
  expect_self(token, Token, "token:answer(result)")
  return check(native.answer(token[1], token[2], result))
end

---@param token lsl.Token
---@param reason any
---@return boolean was_waiting
function Token.__index.fail(token, reason)
  expect_self(token, Token, "token:fail(reason)")
  return check(native.fail(token[1], token[2], tostring(reason)))
end

---Called by the host the first time that Lua meets a script.
---@param id integer
---@param name string
---@return lsl.Script
function native.new_handle(id, name)
  local handle = setmetatable({ id, name = name }, Script)
  handles[id & 0xffffffff] = handle
  return handle
end
