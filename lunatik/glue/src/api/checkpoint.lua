-- Remembers Lua's tables before a load, so that a load that fails can be undone.

local native, _, _, lunatik = ...

local globals, next, rawset, type = _G, next, rawset, type
local modules, listeners = native.modules, native.listeners

---Those of `world.http`, which is loaded only when it is needed.
native.fake_servers = {}

---Returns a function that gives `original` back the entries that it has now.
---@param original table
---@return function
local function remember(original)
  local copy = {}
  for key, value in next, original do
    copy[key] = value
  end
  return function()
    for key in next, original do
      rawset(original, key, copy[key])
    end
    for key, value in next, copy do
      rawset(original, key, value)
    end
  end
end

---@return function restore undoes changes to globals, modules, listeners, fake servers and the top of the store
function native.checkpoint()
  local restorers = { remember(globals), remember(modules), remember(listeners), remember(lunatik) }
  restorers[#restorers + 1] = remember(native.fake_servers)
  restorers[#restorers + 1] = type(lunatik.store) == "table" and remember(lunatik.store) or nil
  return function()
    for _, restore in next, restorers do
      restore()
    end
  end
end
