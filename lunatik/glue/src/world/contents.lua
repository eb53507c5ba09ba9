-- The builtins with which a script reads and gives away its prim's inventory, and controls its neighbours.

local lsl, lunatik = require "lsl", require "lunatik"
local agenda, chat, inventory = require "world.agenda", require "world.chat", require "world.inventory"
local library, model, quota = require "world.library", require "world.model", require "world.quota"

local C = lsl.constants
local MOST_GIVEN_AT_ONCE, IMAGE_BYTES_AT_ONCE = 256, 8 << 20

local ll = library.define "modelled"

---The item of that name in the script's prim. If there is none, that is reported.
---@param script lsl.Script
---@param name string
---@param item_type integer?
---@return world.Item?
local function own_item(script, name, item_type)
  local item = inventory.find(model.place(script), name, item_type)
  if item then
    return item
  end
  local what = item_type == C.INVENTORY_SCRIPT and "script" or "item"
  chat.complain(script, ("Could not find %s '%s'."):format(what, name))
end

function ll.llGetInventoryNumber(script, item_type)
  return #inventory.of_type(model.place(script), item_type)
end

function ll.llGetInventoryName(script, item_type, number)
  local item = inventory.of_type(model.place(script), item_type)[number + 1]
  return item and item.name or ""
end

function ll.llGetInventoryType(script, name)
  local item = inventory.find(model.place(script), name)
  return item and item.type or C.INVENTORY_NONE
end

function ll.llGetInventoryKey(script, name)
  local item, full = inventory.find(model.place(script), name), C.PERM_COPY | C.PERM_MODIFY | C.PERM_TRANSFER
  if not item or inventory.permissions(item, C.MASK_OWNER) & full ~= full then
    return model.NULL_KEY
  elseif item.type == C.INVENTORY_NOTECARD then
    -- Once its key is known, any prim can read it.
    model.part("notecards")[item.key] = item
  end
  return item.key
end

function ll.llGetInventoryCreator(script, name)
  local item = own_item(script, name)
  return item and (item.creator or model.object(script).creator) or model.NULL_KEY
end

function ll.llGetInventoryDesc(script, name)
  local item = own_item(script, name)
  return item and item.description or ""
end

function ll.llGetInventoryAcquireTime(script, name)
  local item = own_item(script, name)
  return item and os.date("!%Y-%m-%dT%H:%M:%SZ", math.floor(item.acquired)) or ""
end

function ll.llGetInventoryPermMask(script, name, mask)
  local item = own_item(script, name)
  return item and inventory.permissions(item, mask) or 0
end

function ll.llGetObjectPermMask(script, mask)
  return inventory.permissions(model.object(script), mask)
end

function ll.llRemoveInventory(script, name)
  local prim, item = model.place(script), own_item(script, name)
  if item and item.script == script then
    script:unload_after_slice()
  elseif item then
    inventory.remove(prim, item)
    inventory.announce(prim)
  end
end

function ll.llAllowInventoryDrop(script, is_allowed)
  model.place(script).allows_drop = is_allowed ~= 0 or nil
end

---@param script lsl.Script
---@param key lsl.Key
---@param names lsl.Value[]
---@param folder string?
---@return integer status a TRANSFER_ constant
local function give(script, key, names, folder)
  local prim, target = model.place(script), model.prim(key) or model.data.avatars[key]
  local is_stranger = target and not target.is_avatar and target.object.owner ~= prim.object.owner
  if not target then
    chat.complain(script, "Unable to give inventory: no such destination")
    return C.TRANSFER_NO_TARGET
  elseif is_stranger and not target.allows_drop then
    chat.complain(script, "Unable to give inventory: 'Blocked by permissions'")
    return C.TRANSFER_NO_PERMS
  elseif #names > MOST_GIVEN_AT_ONCE then
    chat.complain(script, ("Unable to give inventory: the most at once is %d items"):format(MOST_GIVEN_AT_ONCE))
    return C.TRANSFER_BAD_OPTS
  end
  local count, bytes = 0, 0
  for _, name in ipairs(names) do
    local item = own_item(script, tostring(name))
    bytes = bytes + #(item and item.script and item.script.image or "")
    if bytes > IMAGE_BYTES_AT_ONCE then
      local most = ("the most at once is %d MiB of scripts"):format(IMAGE_BYTES_AT_ONCE >> 20)
      chat.complain(script, "Unable to give inventory: " .. most)
      break
    elseif item then
      local gift = inventory.give(prim, target, item)
      if not gift then
        chat.complain(script, "Unable to give inventory: " .. quota.REASON)
        break
      end
      gift.folder, count = target.is_avatar and folder and model.cut(folder, 255) or nil, count + 1
      -- A script that is given does not run until it is made to.
      if gift.script then
        gift.script:stop()
      end
      lunatik.emit("world.gift", target.key, gift)
      if inventory.permissions(item, C.MASK_OWNER) & C.PERM_COPY == 0 then
        inventory.remove(prim, item)
      end
    end
  end
  if count > 0 and not target.is_avatar then
    inventory.announce(target, nil, is_stranger and C.CHANGED_ALLOWED_DROP or nil)
  end
  return count > 0 and C.TRANSFER_OK or C.TRANSFER_NO_ITEMS
end

function ll.llGiveInventory(script, key, name)
  give(script, key, { name })
end

function ll.llGiveInventoryList(script, key, folder, names)
  give(script, key, names, folder)
end

function ll.llGiveAgentInventory(script, key, folder, names)
  return model.avatar(key) and give(script, key, names, folder) or C.TRANSFER_NO_TARGET
end

function ll.llRequestInventoryData(script, name)
  local item = own_item(script, name, C.INVENTORY_LANDMARK)
  return item and agenda.reply(script, 1, tostring(item.position or lsl.vector(128, 128, 0))) or model.NULL_KEY
end

function ll.llGetScriptName(script)
  return model.own(script).name
end

function ll.llGetStartParameter(script)
  local prim, own = model.place(script)
  return own.start_parameter or prim.object.start_parameter or 0
end

function ll.llGetStartString(script)
  return model.object(script).start_string or ""
end

function ll.llGetScriptState(script, name)
  local item = own_item(script, name, C.INVENTORY_SCRIPT)
  return item ~= nil and item.script.running
end

function ll.llSetScriptState(script, name, is_running)
  local item = own_item(script, name, C.INVENTORY_SCRIPT)
  if item and is_running == 0 then
    item.script.store.world.was_halted = true
    item.script:stop_after_slice()
  elseif item and not item.script.fault then
    item.script.store.world.was_halted = nil
    item.script:start()
  end
end

function ll.llResetOtherScript(script, name)
  local item = own_item(script, name, C.INVENTORY_SCRIPT)
  local other = item and item.script
  if other and other.fault then
    -- A crash has cleared its running flag, and a reset does not set that.
    other:reset()
    other:stop()
  elseif other and other.running then
    other:reset()
  end
end

function ll.llSetRemoteScriptAccessPin(script, pin)
  model.place(script).pin = pin ~= 0 and pin or nil
end

function ll.llRemoteLoadScriptPin(script, key, name, pin, is_running, start_parameter)
  local prim, target, item = model.place(script), model.prim(key), own_item(script, name, C.INVENTORY_SCRIPT)
  if not item then
    return
  elseif not target or target == prim or target.object.owner ~= prim.object.owner then
    return chat.complain(script, "llRemoteLoadScriptPin: the target must be another prim of the same owner")
  elseif target.pin ~= pin then
    return chat.complain(script, ("llRemoteLoadScriptPin: that is not the pin of %s"):format(target.name))
  elseif quota.is_spent(prim) then
    return chat.complain(script, "llRemoteLoadScriptPin: " .. quota.REASON)
  end
  local added = inventory.add(target, item)
  local copy = added.script --[[@as lsl.Script]]
  inventory.charge(added, prim)
  copy.store.world.start_parameter = start_parameter
  if is_running == 0 then
    copy:stop()
  end
  inventory.announce(target, copy)
end
