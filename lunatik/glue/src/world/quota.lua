-- Each object's share of the Lua memory that all scripts of a state depend on.
--
-- What a script makes the world keep is charged, by an estimate of its bytes, to its object's account. A rezzed
-- object shares its rezzer's account, so multiplying gains nothing. Accounts are plain data, and are saved.

local model = require "world.model"

local DEFAULT_BYTES = 8 << 20
---What can be refused stops at the quota. What cannot, such as a listen, may go this much further, and then faults.
local RESERVE_BYTES = 1 << 20

local quota = {}

---Why something was refused.
quota.REASON = "the object and those that it has rezzed have used up world.region.object_quota"

---@class world.Account
---@field bytes integer
---@field sweep_second integer? the second in which its repeating sensors last swept
---@field sweep_work integer? what they have done in that second

---Any table can be charged for. It then has these fields.
---@class world.Charged
---@field payer world.Account?
---@field charge integer?

---The account of a prim, which is made when its object first needs one.
---@param prim world.PrimData
---@return world.Account
function quota.account(prim)
  if not prim.account then
    local account = { bytes = 0 }
    for _, part in ipairs(prim.object.prims) do
      part.account = part.account or account
    end
  end
  return prim.account
end

---@param prim world.PrimData
---@return integer
local function room(prim)
  return (model.data.region.object_quota or DEFAULT_BYTES) - (prim.account and prim.account.bytes or 0)
end

---Whether the prim's scripts must be refused whatever can be.
---@param prim world.PrimData
---@return boolean
function quota.is_spent(prim)
  return room(prim) <= 0
end

---Whether so many bytes more would be past the reserve.
---@param prim world.PrimData
---@param bytes integer
---@return boolean
function quota.is_beyond(prim, bytes)
  return bytes > room(prim) + RESERVE_BYTES
end

---Adds to the charge for a thing. Whoever first paid for it goes on paying.
---@param thing table
---@param prim world.PrimData
---@param bytes integer
function quota.charge(thing, prim, bytes)
  local payer = thing.payer or quota.account(prim)
  thing.payer, thing.charge, payer.bytes = payer, (thing.charge or 0) + bytes, payer.bytes + bytes
end

---The same for what cannot be refused. It raises an error once the reserve is gone, so call it before any change.
---@param thing table
---@param prim world.PrimData
---@param bytes integer
function quota.demand(thing, prim, bytes)
  if quota.is_beyond(prim, bytes) then
    error(quota.REASON, 0)
  end
  quota.charge(thing, prim, bytes)
end

---Gives back all that was charged for a thing.
---@param thing table?
function quota.refund(thing)
  if thing and thing.payer then
    thing.payer.bytes = thing.payer.bytes - thing.charge
    thing.payer, thing.charge = nil, nil
  end
end

return quota
