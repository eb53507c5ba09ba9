-- Linkset data: one store for each object, some of whose pairs have a password.

local lsl, lunatik = require "lsl", require "lunatik"
local arrays = require "world.arrays"
local chat, handles, library = require "world.chat", require "world.handles", require "world.library"
local model, quota, stores = require "world.model", require "world.quota", require "world.data.stores"

local C = lsl.constants
local CAPACITY_BYTES, LOCK_BYTES = 131072, 32
---What Lua takes for a pair beside its texts, and for a lock.
local OVERHEAD_BYTES = 128

---@class world.LinksetData: world.Store
---@field locks table<string, string> the digest of each protected pair's password
---@field lock_count integer

---@return world.LinksetData
local function new()
  local store = stores.new()
  store.locks, store.lock_count = {}, 0
  return store
end

---What an object reads until it first writes.
local EMPTY = new()

---@param script lsl.Script
---@return world.LinksetData
local function store_of(script)
  return model.object(script).linkset_data or EMPTY
end

---A digest, as a password of any length counts the same against the capacity.
---@param password string?
---@return string?
local function lock_for(password)
  return password and password ~= "" and lsl.pure("llSHA256String", password) or nil
end

---@param object world.ObjectData
---@param name string
---@param value string?
---@param lock string? that of the pair, if there is one already
---@return boolean fits
local function put(object, name, value, lock)
  local store = object.linkset_data or new()
  lock = value and lock
  local lock_count = store.lock_count - (store.locks[name] and 1 or 0) + (lock and 1 or 0)
  local root, bytes = object.prims[1], stores.bytes_with(store, name, value)
  if bytes + lock_count * LOCK_BYTES > CAPACITY_BYTES or bytes > store.bytes and quota.is_spent(root) then
    return false
  end
  stores.put(store, name, value)
  quota.charge(store, root, bytes + (store.count + lock_count) * OVERHEAD_BYTES - (store.charge or 0))
  object.linkset_data, store.locks[name], store.lock_count = store, lock, lock_count
  return true
end

---@param object world.ObjectData
---@param name string
---@param value string the empty string deletes
---@param password string?
---@return integer status
local function write(object, name, value, password)
  local store, lock = object.linkset_data or EMPTY, lock_for(password)
  local old = store.values[name]
  if name == "" then
    return C.LINKSETDATA_ENOKEY
  elseif old and store.locks[name] ~= lock then
    return C.LINKSETDATA_EPROTECTED
  elseif value == (old or "") then
    return old and C.LINKSETDATA_NOUPDATE or C.LINKSETDATA_NOTFOUND
  elseif not put(object, name, value ~= "" and value or nil, lock) then
    return C.LINKSETDATA_EMEMORY
  end
  local action = value == "" and C.LINKSETDATA_DELETE or C.LINKSETDATA_UPDATE
  model.post_object(object, "linkset_data", action, name, lock and "" or value)
  return C.LINKSETDATA_OK
end

---The names that a pattern is found in, in order. A bad pattern is reported, and is found in none.
---@param script lsl.Script
---@param builtin string
---@param pattern string
---@return string[]
local function matching(script, builtin, pattern)
  local names, problem = lunatik.grep(lunatik.script_pattern(pattern), stores.names(store_of(script)))
  if not names then
    chat.complain(script, builtin .. ": " .. problem)
  end
  return names or {}
end

model.on("link", function(object, other)
  local theirs = other.linkset_data or EMPTY
  quota.refund(theirs)
  for _, name in ipairs(stores.names(theirs)) do
    if not (object.linkset_data or EMPTY).values[name] then
      put(object, name, theirs.values[name], theirs.locks[name])
    end
  end
  other.linkset_data = nil
end)

model.on("delete", function(object) quota.refund(object.linkset_data) end)

local ll = library.define "modelled"

function ll.llLinksetDataWriteProtected(script, name, value, password)
  return write(model.object(script), name, value, password)
end

function ll.llLinksetDataDeleteProtected(script, name, password)
  return write(model.object(script), name, "", password)
end

function ll.llLinksetDataReadProtected(script, name, password)
  local store = store_of(script)
  return store.locks[name] == lock_for(password) and store.values[name] or ""
end

ll.llLinksetDataWrite, ll.llLinksetDataDelete = ll.llLinksetDataWriteProtected, ll.llLinksetDataDeleteProtected
ll.llLinksetDataRead = ll.llLinksetDataReadProtected

function ll.llLinksetDataReset(script)
  local object = model.object(script)
  quota.refund(object.linkset_data)
  object.linkset_data = nil
  model.post_object(object, "linkset_data", C.LINKSETDATA_RESET, "", "")
end

function ll.llLinksetDataAvailable(script)
  local store = store_of(script)
  return CAPACITY_BYTES - store.bytes - store.lock_count * LOCK_BYTES
end

function ll.llLinksetDataCountKeys(script)
  return store_of(script).count
end

function ll.llLinksetDataListKeys(script, start, count)
  return stores.page(stores.names(store_of(script)), start, count)
end

function ll.llLinksetDataFindKeys(script, pattern, start, count)
  return stores.page(matching(script, "llLinksetDataFindKeys", pattern), start, count)
end

function ll.llLinksetDataCountFound(script, pattern)
  return #matching(script, "llLinksetDataCountFound", pattern)
end

function ll.llLinksetDataDeleteFound(script, pattern, password)
  local object, locks, lock = model.object(script), store_of(script).locks, lock_for(password)
  local found, deleted = matching(script, "llLinksetDataDeleteFound", pattern), {}
  for _, name in ipairs(found) do
    if not locks[name] or locks[name] == lock then
      put(object, name, nil)
      deleted[#deleted + 1] = name
    end
  end
  if deleted[1] then
    model.post_object(object, "linkset_data", C.LINKSETDATA_MULTIDELETE, table.concat(deleted, ","), "")
  end
  return { #deleted, #found - #deleted }
end

function handles.Prim.getters.linkset_data(prim)
  return arrays.merge({}, (prim.object.linkset_data or EMPTY).values)
end

---Writes a pair as a script of the object would.
---@param prim world.Prim
---@param name string
---@param value string the empty string deletes
---@param password string?
---@return integer status a LINKSETDATA_ constant
function handles.Prim.methods.write_data(prim, name, value, password)
  if type(name) ~= "string" or type(value) ~= "string" then
    error("write_data takes a name and a value, which are strings", 2)
  end
  return write(handles.data(prim, false).object, name, value, password)
end
