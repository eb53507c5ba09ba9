-- What the world will do later, kept as data so that it is still done after a restore.

local lunatik = require "lunatik"
local model = require "world.model"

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
    actions[entry.action](table.unpack(entry, 1, entry.n))
  end)
end)

---@param seconds number
---@param action string
---@param ... any
---@return integer number for `cancel`
function agenda.after(seconds, action, ...)
  local data, entry = model.data, table.pack(...)
  local number = (data.last_entry or 0) + 1
  entry.action, entry.due = action, agenda.now() + seconds
  arm(number, entry)
  data.last_entry, data.agenda[number] = number, entry
  return number
end

---@param number integer?
function agenda.cancel(number)
  if number and timers[number] then
    timers[number]:cancel()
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
  agenda.after(delay + model.TICK, "post_prim", model.place(script).key, "dataserver", request, answer)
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
  local entries, numbers = model.data.agenda, {}
  for number in pairs(entries) do
    numbers[#numbers + 1] = number
  end
  table.sort(numbers, function(a, b)
    return entries[a].due < entries[b].due or entries[a].due == entries[b].due and a < b
  end)
  for _, number in ipairs(numbers) do
    arm(number, entries[number])
  end
end)

return agenda
