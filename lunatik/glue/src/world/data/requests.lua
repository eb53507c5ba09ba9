-- Requests that `dataserver` answers and that have no forced delay, so that a script could make any number at once.

local agenda, chat, model = require "world.agenda", require "world.chat", require "world.model"

local MOST_WAITING, ANSWER_BYTES = 256, 4096

local requests = {}

agenda.define("answer", function(key, request, answer)
  local prim = model.data.prims[key]
  if prim then
    prim.requests_waiting = prim.requests_waiting > 1 and prim.requests_waiting - 1 or nil
    model.post_prim(prim, "dataserver", request, answer)
  end
end)

---A builtin that does its work at once, and whose answer comes in the next frame.
---@param builtin string
---@param work fun(script: lsl.Script, ...: any): string? the answer, if there is to be one
---@return fun(script: lsl.Script, ...: any): lsl.Key
function requests.builtin(builtin, work)
  return function(script, ...)
    local prim = model.place(script)
    if prim.requests_waiting == MOST_WAITING then
      chat.complain(script, ("%s: %d requests of this prim are waiting already"):format(builtin, MOST_WAITING))
      return model.NULL_KEY
    end
    -- It is charged for the longest answer, as the work cannot be undone.
    agenda.lend(script, ANSWER_BYTES)
    local answer = work(script, ...)
    if not answer then
      return model.NULL_KEY
    end
    local request = model.new_key()
    agenda.after(model.TICK, "answer", prim.key, request, answer)
    prim.requests_waiting = (prim.requests_waiting or 0) + 1
    return request
  end
end

return requests
