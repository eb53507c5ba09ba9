-- Email. What is addressed to a prim reaches it, and the rest is only recorded.

local lsl, lunatik = require "lsl", require "lunatik"
local handles, library, model = require "world.handles", require "world.library", require "world.model"
local notices, settings, space = require "world.agent.notices", require "world.region.settings", require "world.space"
local quota = require "world.quota"

local DOMAIN, MOST_WAITING, MAIL_BYTES, ENVELOPE_BYTES = "@lsl.secondlife.com", 100, 4096, 512

---@param prim world.PrimData
---@param address string the sender's
---@param subject string
---@param body string
---@param sender world.PrimData? who is charged while it waits
local function deliver(prim, address, subject, body, sender)
  prim.mail, subject = prim.mail or {}, model.cut(subject, MAIL_BYTES)
  if #prim.mail < MOST_WAITING and not (sender and quota.is_spent(sender)) then
    local time = ("%d"):format(math.floor(lunatik.unix_time()))
    local mail = { time, address, subject, model.cut(body, MAIL_BYTES - #subject) }
    table.insert(prim.mail, mail)
    if sender then
      quota.charge(mail, sender, ENVELOPE_BYTES + #subject + #mail[4])
    end
  end
end

model.on("delete", function(object)
  for _, prim in ipairs(object.prims) do
    for _, mail in ipairs(prim.mail or {}) do
      quota.refund(mail)
    end
  end
end)

---Has mail from outside wait for llGetNextEmail.
---@param address string the sender's
---@param subject string
---@param body string
function handles.Prim.methods:email(address, subject, body)
  deliver(handles.data(self, false), tostring(address), tostring(subject), tostring(body or ""))
end

---@param prim world.PrimData
---@return string
local function header(prim)
  local corner, at = settings.vector "corner", space.position(prim)
  local format = "Object-Name: %s\nRegion: %s (%.0f, %.0f)\nLocal-Position: (%.0f, %.0f, %.0f)\n\n"
  return format:format(prim.name, model.data.region.name, corner.x, corner.y, at.x // 1, at.y // 1, at.z // 1)
end

local ll = library.define "modelled"

function ll.llEmail(script, address, subject, body)
  library.record(script, "llEmail", address, subject, body)
  local prim = model.place(script)
  local target = address:sub(37):lower() == DOMAIN and model.prim(lsl.key(address:sub(1, 36):lower()))
  if target then
    deliver(target, prim.key .. DOMAIN, subject, header(prim) .. body, prim)
  else
    notices.print(script, address, "[email] " .. subject)
  end
end

function ll.llGetNextEmail(script, address, subject)
  local prim = model.place(script)
  for index, mail in ipairs(prim.mail or {}) do
    if (address == "" or address == mail[2]) and (subject == "" or subject == mail[3]) then
      quota.refund(table.remove(prim.mail, index))
      return model.post_prim(prim, "email", mail[1], mail[2], mail[3], mail[4], #prim.mail)
    end
  end
end

library.define_recorded { llTargetedEmail = true }
