-- The module `lsl`, and the handles that stand for scripts.
--
-- A handle holds its script's identity at index 1. The host checks that on every use, so a handle that
-- outlives its script fails cleanly.

local native, values = ...

local error, getmetatable, next, rawset, setmetatable = error, getmetatable, next, rawset, setmetatable
local tointeger, tostring = math.tointeger, tostring
local check, expect, handles = values.check, values.expect, values.handles
local native_post = native.post

---@alias lsl.Value integer|number|boolean|string|lsl.Key|lsl.Vector|lsl.Rotation|lsl.Value[]

---@class lsl.Script
---@field name string
---@field lsl_state string the name of its current LSL state
---@field globals table<string|integer, lsl.Value> by name, or by number from 0
---@field store table plain data that is saved with the script
local methods = {}

local Script = { __name = "lsl.script" }
local Globals = { __name = "lsl.globals" }

---The script behind each `globals` table, whose own keys must all reach its metamethods.
---@type table<table, integer>
local owners = setmetatable({}, { __mode = "k" })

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
local LIVE_FIELDS = {
  activity = true,
  dialect = true,
  fault = true,
  image = true,
  loaded = true,
  lsl_state = true,
  memory_limit = true,
  memory_used = true,
  origin = true,
  queued = true,
  running = true,
}

function Script.__index(script, field)
  local method = methods[field]
  if method then
    return method
  elseif LIVE_FIELDS[field] then
    return check(native.field(script[1], field))
  elseif field == "globals" then
    local globals = setmetatable({}, Globals)
    owners[globals] = script[1]
    rawset(script, field, globals)
    return globals
  elseif field == "store" then
    rawset(script, field, {})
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

---Queues an event. It is handled when the script next has a turn.
---@param event string
---@param ... lsl.Value
---@return boolean queued
---@return "unhandled"|"queue full"|"faulted"|"stopped"|"filtered"|string|nil reason why it was dropped
function methods:post(event, ...)
  if getmetatable(self) ~= Script then
    error("post is a method: write script:post(...)", 2)
  end
  expect(event, "string", "the event's name")
  local dropped, problem = native_post(self[1], event, ...)
  if problem then
    error(problem, 2)
  elseif dropped then
    return false, dropped
  end
  return true
end

---Calls a function, once the script is out of any handler that it is in.
---`func` is its name, or its number from 0.
---@type fun(self: lsl.Script, func: string|integer, ...: lsl.Value): lsl.Value?
methods.call = native.call_method(Script, native.call)

---@param object any
---@param metatable table
---@param call string how the method is called
local function expect_self(object, metatable, call)
  if getmetatable(object) ~= metatable then
    error("this is a method: write " .. call, 3)
  end
end

for _, name in next, { "start", "stop", "reset", "unload", "handlers", "functions", "drop_detail" } do
  methods[name] = function(script)
    expect_self(script, Script, "script:" .. name .. "()")
    return check(native[name](script[1]))
  end
end

---As `post`, with a list that waits with the event, and that `detail` reads while it is handled.
---@param detail lsl.Value[]
---@param event string
---@param ... lsl.Value
---@return boolean queued
---@return string? reason why it was dropped
function methods:post_with(detail, event, ...)
  expect_self(self, Script, "script:post_with(detail, event, ...)")
  expect(event, "string", "the event's name")
  local dropped, problem = native.post_with(self[1], detail, event, ...)
  if problem then
    error(problem, 2)
  elseif dropped then
    return false, dropped
  end
  return true
end

---@param index integer from 1
---@return lsl.Value?
function methods:detail(index)
  expect_self(self, Script, "script:detail(index)")
  return check(native.detail(self[1], tointeger(index) or error("the index: an integer expected", 2)))
end

---Removes the waiting events of that name.
---@param event string
---@return integer count
function methods:withdraw(event)
  expect_self(self, Script, "script:withdraw(event)")
  expect(event, "string", "the event's name")
  return check(native.withdraw(self[1], event))
end

for name, is_warning in next, { print = false, warn = true } do
  methods[name] = function(script, text)
    expect_self(script, Script, "script:" .. name .. "(text)")
    native.say(script.name, tostring(text), is_warning)
  end
end

---It holds its script's identity at index 1, and its own number at 2.
---@class lsl.Token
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
local function new_handle(id, name)
  local handle = setmetatable({ id, name = name }, Script)
  handles[id & 0xffffffff] = handle
  return handle
end

---@class lsl
local lsl = { key = values.key, vector = values.vector, rotation = values.rotation }

---Supplies, replaces or adds a builtin for every script of this state. `nil` withdraws it.
---@param name string a builtin's name, or the signature of a new one, such as "float load(integer cpu)"
---@param func (fun(script: lsl.Script, ...: any): lsl.Value?)?
function lsl.builtin(name, func)
  expect(name, "string", "the builtin's name")
  if func ~= nil then
    expect(func, "function", name)
  end
  local _, problem = native.builtin(name, func)
  if problem then
    error(problem, 2)
  end
end

---Adds a constant to the source that this state compiles from now on.
---@param name string
---@param value lsl.Value
function lsl.constant(name, value)
  expect(name, "string", "the constant's name")
  local _, problem = native.constant(name, value)
  if problem then
    error(problem, 2)
  end
end

---Adds an event that scripts may handle and the host may post.
---@param signature string such as "packet(string source, integer port)"
function lsl.event(signature)
  expect(signature, "string", "the event's signature")
  local _, problem = native.event(signature)
  if problem then
    error(problem, 2)
  end
end

---Checks the options of a function, which `keep_caller` wraps.
---@param options table?
---@param allowed table<string, true>
---@param func string
---@return table
local function checked(options, allowed, func)
  local caller = 4 -- beyond the function's frame and keep_caller's
  options = options or {}
  expect(options, "table", "the options of " .. func, caller)
  for option, value in next, options do
    if not allowed[option] then
      error(func .. " has no option " .. tostring(option), caller)
    elseif option == "dialect" then
      if value ~= "mono" and value ~= "lso" then
        error('the dialect: "mono" or "lso" expected', caller)
      end
    elseif option ~= "memory" then
      expect(value, "string", "the script's " .. option, caller)
    elseif not tointeger(value) then
      error("the script's memory: a whole number of bytes expected", caller)
    end
  end
  return options
end

local LOAD_OPTIONS = { name = true, memory = true, dialect = true, image = true, source = true }

---Loads a script, in place of any of the same name.
---@param path string relative to the calling file; with an image or source, only what messages call it
---@param options { name: string?, memory: integer?, dialect: "mono"|"lso"|nil, image: string?, source: string? }?
---@return lsl.Script
function lsl.load(path, options)
  local caller = 3 -- beyond keep_caller's frame
  expect(path, "string", "the script's path", caller)
  options = checked(options, LOAD_OPTIONS, "lsl.load")
  if options.image and options.source then
    error("lsl.load takes an image or source, not both", caller)
  end
  local script, problem = native.load(path, options)
  return script or error(problem, caller)
end

---@param source string
---@param options { origin: string?, dialect: "mono"|"lso"|nil }?
---@return string image
function lsl.compile(source, options)
  local caller = 3
  expect(source, "string", "the source", caller)
  options = checked(options, { origin = true, dialect = true }, "lsl.compile")
  local image, problem = native.compile(source, options.origin or "source", options)
  return image or error(problem, caller)
end

---Describes an object's folder, with its scripts compiled.
---@param path string relative to the calling file
---@return table
function lsl.read_object(path)
  local caller = 3
  expect(path, "string", "the object's path", caller)
  local description, problem = native.read_object(path)
  return description or error(problem, caller)
end

for _, name in next, { "load", "compile", "read_object" } do
  lsl[name] = native.keep_caller(lsl[name])
end

---@param name string
---@return lsl.Script?
function lsl.script(name)
  expect(name, "string", "the script's name")
  return check(native.find(name))
end

---Every script of this state, in order of name.
---@return lsl.Script[]
function lsl.scripts()
  return check(native.all())
end

return { lsl = lsl }, new_handle
