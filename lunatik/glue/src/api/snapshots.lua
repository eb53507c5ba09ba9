-- Stored data, and the functions with which glue saves, restores and moves scripts and states.

local native, values, _, lunatik = ...

local error, getmetatable, ipairs, next, rawget, rawset = error, getmetatable, ipairs, next, rawget, rawset
local setmetatable, type = setmetatable, type
local check, expect, handles = values.check, values.expect, values.handles
local Script, Token, methods, storing = native.Script, native.Token, native.methods, native.storing

---The id in a handle or a token whose script is gone.
local NO_SCRIPT = -1

---Plain data that is saved with the state.
---@type table
lunatik.store = {}

---Whether this file is being run again, to bring back a state that was saved.
lunatik.restoring = false

---@param restoring boolean
function native.set_restoring(restoring)
  lunatik.restoring, native.is_restoring = restoring, restoring
end

---Stands for a builtin that did not come back.
function native.lost_builtin()
  error("the glue that supplied it did not come back when the state was restored", 0)
end

---The scripts of the data being restored that were unloaded, and whose hooks had yet to run.
---@type lsl.Script[]
local gone = {}

---@param name string
---@param was_loaded boolean whether it was loaded when the data was saved, so that its `unload` hooks have yet to run
---@return lsl.Script
function native.lost_script(name, was_loaded)
  local script = setmetatable({ NO_SCRIPT, name = name }, Script)
  gone[#gone + 1] = was_loaded and script or nil
  return script
end

---The script that is being unloaded.
---@type lsl.Script?
local unloading

---@param script lsl.Script
function native.note_unloading(script)
  unloading = script
end

---@param root table as `gather` has made it
---@param script lsl.Script
---@param replaced lsl.Script?
function native.add_loading(root, script, replaced)
  root.loading = root.loading or {}
  root.loading[#root.loading + 1] = { script, replaced }
  if replaced and rawget(replaced, "store") then
    root.scripts = root.scripts or {}
    root.scripts[replaced] = replaced.store
  end
end

---@param id integer?
---@param serial integer?
---@return lsl.Token
function native.token(id, serial)
  return setmetatable({ id or NO_SCRIPT, serial or 0 }, Token)
end

---@param store any
---@param even_empty boolean?
---@return boolean
local function should_save(store, even_empty)
  return store ~= nil and (even_empty or type(store) ~= "table" or next(store) ~= nil)
end

---The table that a snapshot holds: `store`, and each script's own in `scripts`.
---@param only lsl.Script? the script, if one goes without its state
---@param even_empty boolean?
---@return table
function native.gather(only, even_empty)
  local root, scripts = {}, {}
  for script in next, only and { [only] = true } or storing do
    local store = rawget(script, "store")
    if should_save(store, even_empty) and native.fields.loaded(script[1]) then
      scripts[script] = store
    end
  end
  root.scripts = next(scripts) and scripts or nil
  if not only then
    root.unloading, unloading, gone = unloading, nil, {}
  end
  if not only and should_save(lunatik.store, even_empty) then
    root.store = lunatik.store
  end
  return root
end

---@param value any
---@return boolean
local function is_script(value)
  return getmetatable(value) == Script
end

---The reverse of `gather`. A store that is not in `root` was empty when it was saved.
---@param root table
---@param only lsl.Script?
---@return table pending for a whole state: its `mail`, and the scripts whose hooks had yet to run. `loading` has each
---new script with the one that it replaces, and `gone` those that were unloaded.
function native.scatter(root, only)
  local scripts = type(root.scripts) == "table" and root.scripts or {}
  for _, script in next, only and { only } or handles do
    local saved, present = rawget(scripts, script), rawget(script, "store")
    if type(saved) == "table" then
      rawset(script, "store", saved)
      storing[script] = true
    elseif present and next(present) ~= nil then
      rawset(script, "store", nil)
    end
  end
  if only then
    return {}
  end
  local loading = {}
  for _, load in ipairs(type(root.loading) == "table" and root.loading or loading) do
    if type(load) == "table" and is_script(load[1]) and (load[2] == nil or is_script(load[2])) then
      loading[#loading + 1] = load[1][1] ~= NO_SCRIPT and load or nil
      gone[#gone + 1] = load[2] and load[2][1] == NO_SCRIPT and load[2] or nil
    end
  end
  for _, script in next, gone do
    rawset(script, "store", type(scripts[script]) == "table" and scripts[script] or nil)
  end
  if root.store ~= nil then
    lunatik.store = root.store
  elseif type(lunatik.store) == "table" then
    for key in next, lunatik.store do
      lunatik.store[key] = nil
    end
  end
  local pending = { mail = type(root.mail) == "table" and root.mail or {}, loading = loading, gone = gone }
  gone = {}
  return pending
end

---Brings a snapshot into a new state.
---@param snapshot string
---@param options { state: string?, name: string?, memory: integer? }?
function lunatik.restore(snapshot, options)
  expect(snapshot, "string", "the snapshot")
  options = values.options(options, { state = true, name = true, memory = true }, "lunatik.restore")
  return check(native.restore_state(snapshot, options))
end

---The default callback of a move, so that a failure is reported.
---@param has_moved boolean
---@param reason string?
local function raise_failure(has_moved, reason)
  if not has_moved then
    error(reason, 0)
  end
end

---Begins to move a script, or else the whole state. It is tail-called, so its errors blame its caller's caller.
---@param id integer?
---@param func string the public function
---@param allowed table<string, true> its options
local function migrate(id, func, allowed, to, options, done)
  expect(to, "string", "the address")
  expect(done or raise_failure, "function", "the callback")
  return check(native.migrate(id, to, values.options(options, allowed, func), done or raise_failure))
end

function methods:migrate(...)
  values.expect_self(self, Script, "script:migrate(to)")
  return migrate(self[1], "script:migrate", { state = true, name = true, memory = true }, ...)
end

function lunatik.migrate(...)
  return migrate(nil, "lunatik.migrate", { state = true, memory = true }, ...)
end
