-- The standard library as glue sees it: what is withheld, and what is wrapped for the time limit.

local native = ...

local globals, built_in = _G, native.built_in
local error, next, select, tostring, type = error, next, select, tostring, type
local concat, getmetatable, gsub = table.concat, getmetatable, string.gsub
local raw_load, raw_xpcall = load, xpcall
local create, close, resume, running, status =
  coroutine.create, coroutine.close, coroutine.resume, coroutine.running, coroutine.status
local is_overdue, switch = native.is_overdue, native.switch

globals.dofile, globals.loadfile, globals.string.dump = nil, nil, nil
local whole_os = os
globals.os = { clock = os.clock, date = os.date, difftime = os.difftime, time = os.time }

---@param ... any
function globals.print(...)
  local count, texts = select("#", ...), { ... }
  for index = 1, count do
    texts[index] = tostring(texts[index])
  end
  native.print(concat(texts, "\t"))
end

---Text only: Lua does not verify binary chunks.
---@param chunk string|function
---@param name string?
---@param _ string? the mode
---@param ... table the environment, which may be given as nil
function globals.load(chunk, name, _, ...)
  return raw_load(chunk, name, "t", ...)
end

---A handler for the time limit's error would run inside the hook, where nothing could stop it.
---@param func function
---@param handler function
---@param ... any
function globals.xpcall(func, handler, ...)
  if type(handler) ~= "function" then
    error("bad argument #2 to 'xpcall' (function expected, got " .. type(handler) .. ")", 2)
  end
  return raw_xpcall(func, function(problem)
    if is_overdue() then
      return problem
    end
    return handler(problem)
  end, ...)
end

---@param thread thread
---@param ... any
function globals.coroutine.resume(thread, ...)
  return switch(resume, thread, ...)
end

---Lua 5.5 lets a coroutine close itself, but that would jump over the host's frames beneath it.
---@param thread thread
function globals.coroutine.close(thread)
  if thread == nil or thread == running() then
    error("cannot close a running coroutine", 2)
  end
  return switch(close, thread)
end

---@param thread thread
---@param resumed boolean
---@param ... any
local function unwrap(thread, resumed, ...)
  if resumed then
    return ...
  end
  local problem = ...
  if status(thread) == "dead" then
    local closed, last_problem = switch(close, thread)
    problem = closed and problem or last_problem
  end
  error(problem, 0)
end

---@param func function
---@return function
function globals.coroutine.wrap(func)
  local thread = create(func)
  return function(...)
    return unwrap(thread, switch(resume, thread, ...))
  end
end

for _, name in next, { "coroutine", "math", "os", "string", "table", "utf8" } do
  built_in[name] = globals[name]
end

---@type table?
local file_library

---A restore runs glue files again. Their writes are then dropped, as they have been made once already.
---@param library table
local function drop_repeated_writes(library)
  local methods, open, write, output = getmetatable(library.stdout).__index, library.open, library.write, library.output
  local write_to = methods.write
  function methods.write(file, ...)
    return native.is_restoring and file or write_to(file, ...)
  end
  function library.write(...)
    return native.is_restoring and output() or write(...)
  end
  function library.open(path, mode)
    return open(path, native.is_restoring and type(mode) == "string" and gsub(mode, "^w", "a") or mode)
  end
  function library.output(file)
    return output(native.is_restoring and type(file) == "string" and open(file, "a") or file)
  end
end

---@param change function
---@return function
local function unless_restoring(change)
  return function(...)
    if native.is_restoring then
      return true
    end
    return change(...)
  end
end

local file_functions = {
  getenv = whole_os.getenv,
  remove = unless_restoring(whole_os.remove),
  rename = unless_restoring(whole_os.rename),
  tmpname = whole_os.tmpname,
}

---Opens or closes files, and notes whether the network is open. Starting other programs stays withheld.
---@param files boolean
---@param network boolean
function native.allow(files, network)
  if files and not file_library then
    native.load_io()
    file_library = globals.io
    file_library.popen = nil
    drop_repeated_writes(file_library)
  end
  local library = files and file_library or nil
  if library ~= built_in.io then
    built_in.io, globals.io = library, library
    for name, func in next, file_functions do
      built_in.os[name] = library and func
    end
  end
  native.allowed.io, native.allowed.net = files, network
end
native.allow(native.allowed.io, native.allowed.net)
