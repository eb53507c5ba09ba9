-- Hooks, the signals that glue sends itself, and functions that are bound to their file.

local native, values, _, lunatik = ...

local error, next, pcall, find = error, next, pcall, string.find
local expect, act_for = values.expect, native.act_for

---@param succeeded boolean
---@param ... any the results, or the error
local function pass_on(succeeded, ...)
  if not succeeded then
    error((...), 0)
  end
  return ...
end

---Calls a function on behalf of an owner. Its error is raised as it is.
---@param owner integer
---@param func function
---@param ... any
local function call_as(owner, func, ...)
  return pass_on(act_for(owner, pcall, func, ...))
end
native.call_as = call_as

---Returns a function that runs `func` on behalf of the file that is running now.
---@generic F: function
---@param func F
---@return F
function lunatik.bind(func)
  expect(func, "function", "the function to bind")
  local owner = native.owner()
  return function(...)
    return call_as(owner, func, ...)
  end
end

---By signal. A list is replaced and never changed, so that an emit or a checkpoint may hold on to one.
---@type table<string, { owner: integer, func: function }[]>
local listeners = {}
native.listeners = listeners

---@param signal string
---@param without integer? the owner whose listeners are left out
---@return table
local function copy_of(signal, without)
  local copy = {}
  for _, listener in next, listeners[signal] or copy do
    copy[#copy + 1] = listener.owner ~= without and listener or nil
  end
  return copy
end

---@param owner integer
function native.forget_listeners(owner)
  for signal in next, listeners do
    local kept = copy_of(signal, owner)
    listeners[signal] = kept[1] and kept or nil
  end
end

---Adds a function that runs as one of the runtime's hooks, or on a signal, whose name has a dot.
---@param name string
---@param func function
function lunatik.on(name, func)
  expect(name, "string", "the hook's name")
  expect(func, "function", "the hook")
  if find(name, ".", 1, true) then
    local list = copy_of(name)
    list[#list + 1] = { owner = native.owner(), func = func }
    listeners[name] = list
    return native.hear and values.check(native.hear(name))
  end
  return values.check(native.on(name, func))
end

---Calls a signal's listeners in the order in which they were set, until one raises an error.
---@param signal string
---@param ... any
function lunatik.emit(signal, ...)
  local list = listeners[signal]
  if list then
    for index = 1, #list do
      call_as(list[index].owner, list[index].func, ...)
    end
    return
  end
  expect(signal, "string", "the signal's name")
  if not find(signal, ".", 1, true) then
    error('a signal\'s name has a dot, as "door.opened" has', 2)
  end
end

native.emit = lunatik.emit
