-- What the world will do later, kept as data so that it is still done after a restore.

local lunatik = require "lunatik"
local arrays, model, quota = require "world.arrays", require "world.model", require "world.quota"

---An entry with its timer, and a short answer.
local ENTRY_BYTES = 1024

local agenda = {}

---@type table<string, function>
local actions = {}
---@type table<integer, lunatik.Timer>
local timers = {}
---The world's time less the host's, which starts again with each host.
local offset = (model.data.now or 0) - lunatik.time()

---Seconds for which this world has run, on any host.
---@return number
function agenda.now()
  return lunatik.time() + offset
end

---@param name string
---@param action function it gets the values that were put off with it, which are plain data
function agenda.define(name, action)
  actions[name] = action
end

local arm = lunatik.bind(function(number, entry)
  timers[number] = lunatik.after(entry.due - agenda.now(), function()
    timers[number], model.data.agenda[number] = nil, nil
    quota.refund(entry)
    actions[entry.action](table.unpack(entry, 1, entry.n))
  end)
end)

---@param entry table
---@param seconds number
---@param action string
---@return integer number
local function enter(entry, seconds, action)
  local data = model.data
  local number = (data.last_entry or 0) + 1
  entry.action, entry.due = action, agenda.now() + seconds
  arm(number, entry)
  data.last_entry, data.agenda[number] = number, entry
  return number
end

---@param seconds number
---@param action string
---@param ... any
---@return integer number for `cancel`
function agenda.after(seconds, action, ...)
  return enter(table.pack(...), seconds, action)
end

---The same for what a script can ask for any number of times. Its object is charged meanwhile.
---@param script lsl.Script
---@param bytes integer what waits with it
---@param seconds number
---@param action string
---@param ... any
function agenda.request(script, bytes, seconds, action, ...)
  local entry = table.pack(...)
  quota.demand(entry, model.place(script), ENTRY_BYTES + bytes)
  enter(entry, seconds, action)
end

agenda.define("nothing", function() end)

---Charges for what waits until the next frame outside the agenda.
---@param script lsl.Script
---@param bytes integer
function agenda.lend(script, bytes)
  agenda.request(script, bytes, model.TICK, "nothing")
end

---@param number integer?
function agenda.cancel(number)
  if number and timers[number] then
    timers[number]:cancel()
    quota.refund(model.data.agenda[number])
    timers[number], model.data.agenda[number] = nil, nil
  end
end

agenda.define("post", function(script, ...)
  if script.loaded then
    model.post(script, ...)
  end
end)

agenda.define("post_prim", function(key, ...)
  local prim = model.prim(key)
  if prim then
    model.post_prim(prim, ...)
  end
end)

---Answers a request with `dataserver`, to every script of the prim, a frame after the builtin's forced delay.
---@param script lsl.Script
---@param delay number
---@param answer string
---@return lsl.Key request
function agenda.reply(script, delay, answer)
  local request = model.new_key()
  agenda.request(script, 0, delay + model.TICK, "post_prim", model.place(script).key, "dataserver", request, answer)
  return request
end

lunatik.on("save", function(script)
  if not script then
    model.data.now = agenda.now()
  end
end)

model.on("rebuild", function()
  for _, timer in pairs(timers) do
    timer:cancel()
  end
  timers, offset = {}, (model.data.now or 0) - lunatik.time()
  local entries = model.data.agenda
  local numbers = arrays.sorted_keys(entries, function(a, b)
    return entries[a].due < entries[b].due or entries[a].due == entries[b].due and a < b
  end)
  for _, number in ipairs(numbers) do
    arm(number, entries[number])
  end
end)

return agenda
