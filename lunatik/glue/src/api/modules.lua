-- `require`: the built-in modules, those of the world, and files in the glue's own folder.

local native, _, lsl, lunatik = ...

local globals, error, load, next, type = _G, error, load, next, type

---Modules by path, and the world's by name. One whose file has changed is run again.
---@type table<string, { source: string?, value: any, owner: integer }>
local modules = {}
local built_in = { lsl = lsl, lunatik = lunatik }
native.modules, native.built_in = modules, built_in

---@param name string
---@return any value nil if the world has no such module
local function require_embedded(name)
  if not modules[name] then
    local chunk, syntax_error = native.embedded_module(name)
    if not chunk then
      return syntax_error and error(syntax_error, 0)
    end
    local owner = native.embedded_owner
    local value = native.call_as(owner, chunk, name, native.world_members())
    modules[name] = { value = value == nil or value, owner = owner }
  end
  return not modules[name].source and modules[name].value or nil
end

---What a module registered goes with the glue that first required it, so it must run again when that does.
---@param owner integer
function native.forget_modules(owner)
  for path, module in next, modules do
    if module.owner == owner then
      modules[path] = nil
    end
  end
end

---@param name string
---@return any
local function require(name)
  local caller = 3 -- beyond keep_caller's frame
  if type(name) ~= "string" then
    error("bad argument #1 to 'require' (string expected, got " .. type(name) .. ")", caller)
  elseif built_in[name] then
    return built_in[name]
  elseif name == "io" then
    error("io is withheld from glue; --allow io opens it", caller)
  end
  local embedded = require_embedded(name)
  if embedded then
    return embedded
  end
  local file, problem = native.read_module(name)
  if not file then
    error(problem, caller)
  end
  local module = modules[file.path]
  if not module or module.source ~= file.source then
    local chunk, syntax_error = load(file.source, "@" .. file.path, "t")
    if not chunk then
      error(syntax_error, 0)
    end
    local value = chunk(name, file.path)
    module = { source = file.source, value = value == nil or value, owner = native.owner() }
    modules[file.path] = module
  end
  return module.value
end
globals.require, native.require = native.keep_caller(require), require
