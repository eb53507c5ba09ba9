-- Money, and giving an object away.

local lsl, lunatik = require "lsl", require "lunatik"
local agenda, chat, handles = require "world.agenda", require "world.chat", require "world.handles"
local inventory, library, model = require "world.inventory", require "world.library", require "world.model"
local objects, permissions = require "world.objects", require "world.permissions"

local C = lsl.constants
local FIRST_BALANCE = 1000

---@param avatar world.AvatarData
---@return integer
local function balance(avatar)
  return avatar.balance or FIRST_BALANCE
end
handles.Avatar.getters.balance = balance
handles.allow(handles.Avatar, { balance = "number" })

---@param from world.AvatarData
---@param to world.AvatarData
---@param amount integer
local function transfer(from, to, amount)
  from.balance = balance(from) - amount
  to.balance = balance(to) + amount
  lunatik.emit("world.payment", from.key, to.key, amount)
end

---Pays an object's owner. The prim gets `money`, or its root if it has no such handler.
---@param prim world.Prim
---@param amount integer
function handles.Avatar.methods:pay(prim, amount)
  local avatar, paid = handles.data(self, true), handles.data(prim, false)
  paid = model.handles(paid, "money") and paid or paid.object.prims[1]
  if math.type(amount) ~= "integer" or amount <= 0 then
    error("write avatar:pay(prim, amount), with a whole amount above 0", 2)
  elseif not model.handles(paid, "money") then
    error(("%s cannot be paid, as no running script has a money handler"):format(paid.name), 2)
  elseif amount > balance(avatar) then
    error(("%s has only L$%s"):format(avatar.name, balance(avatar)), 2)
  end
  transfer(avatar, model.data.avatars[paid.object.owner], amount)
  model.post_prim(paid, "money", avatar.key, amount)
end

---@param script lsl.Script
---@param key lsl.Key
---@param amount integer
---@return string? refusal as `transaction_result` words it
local function debit(script, key, amount)
  local prim, own = model.place(script)
  local from, to = model.data.avatars[prim.object.owner], model.data.avatars[key]
  if (own.permissions or 0) & C.PERMISSION_DEBIT == 0 or own.granter ~= from.key then
    return "MISSING_PERMISSION_DEBIT"
  elseif amount <= 0 then
    return "INVALID_AMOUNT"
  elseif not to then
    return model.is_valid(key) and "LINDENDOLLAR_ENTITYDOESNOTEXIST" or "INVALID_AGENT"
  elseif amount > balance(from) then
    return "LINDENDOLLAR_INSUFFICIENTFUNDS"
  end
  transfer(from, to, amount)
end

local ll = library.define "modelled"

function ll.llGiveMoney(script, key, amount)
  local refusal = debit(script, key, amount)
  if refusal then
    chat.complain(script, "llGiveMoney: " .. refusal)
  end
  return 0
end

function ll.llTransferLindenDollars(script, key, amount)
  agenda.lend(script, 1024)
  local refusal, transaction = debit(script, key, amount), model.new_key()
  agenda.after(model.TICK, "post", script, "transaction_result", transaction, refusal and 0 or 1,
    refusal or ("%s,%d"):format(key, amount))
  return transaction
end

function ll.llSetPayPrice(script, price, buttons)
  local shown = {}
  for index = 1, 4 do
    shown[index] = math.type(buttons[index]) == "integer" and buttons[index] or C.PAY_HIDE
  end
  model.place(script).pay_price = { price = price, buttons = shown }
end

function ll.llTransferOwnership(script, key, flags)
  local object, avatar = model.object(script), model.avatar(key)
  local needed = C.PERM_TRANSFER | (flags == C.TRANSFER_FLAG_COPY and C.PERM_COPY or 0)
  if flags ~= 0 and flags ~= C.TRANSFER_FLAG_COPY and flags ~= C.TRANSFER_FLAG_TAKE then
    return C.TRANSFER_BAD_OPTS
  elseif not avatar then
    return C.TRANSFER_NO_TARGET
  elseif object.wearer then
    return C.TRANSFER_NO_ATTACHMENT
  elseif inventory.permissions(object, C.MASK_OWNER) & needed ~= needed then
    return C.TRANSFER_NO_PERMS
  elseif flags == C.TRANSFER_FLAG_COPY then
    local gift = inventory.give(model.place(script), avatar, { name = object.prims[1].name, type = C.INVENTORY_OBJECT })
    if gift then
      lunatik.emit("world.gift", key, gift)
    end
    return gift and C.TRANSFER_OK or C.TRANSFER_THROTTLE
  end
  for _, held in ipairs(key ~= object.owner and objects.scripts(object) or {}) do
    permissions.set(held, nil, nil)
  end
  objects.give(object, key)
  if flags == C.TRANSFER_FLAG_TAKE then
    objects.take(object)
  end
  return C.TRANSFER_OK
end
