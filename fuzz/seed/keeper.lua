-- Keeps a value of every kind, a cycle, a waiting script and a message.
local lsl, lunatik = require "lsl", require "lunatik"

lsl.builtin("string fetch()", function(script)
  script.store.token = script:wait()
end)
local waiter = lsl.load("waiter", { source = "default { state_entry() { print(fetch()); } }" })
local values = { 1, 2.5, true, "text", lsl.key "k", lsl.vector(1, 2, 3), lsl.rotation(0, 0, 0, 1), waiter }
values[values] = values
lunatik.store.values = values
lunatik.receive(print)
lunatik.on("save", function()
  lunatik.send("s", 1, "mail")
end)
lunatik.on("restore", function()
  waiter.store.token:answer "it"
end)
