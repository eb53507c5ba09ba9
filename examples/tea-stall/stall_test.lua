local world, test = require "world", require "test"

local stall, ann

test.before(function()
  stall, ann = world.rez ".", world.avatar "Ann Smith"
  test.said "Open, with 4 teas."
end)

local function order(avatar, tea)
  avatar:touch(stall)
  test.dialog(avatar)
  avatar:choose(tea)
end

test("a touch offers the notecard's teas", function()
  ann:touch(stall)
  test.equal(test.dialog(ann).buttons, { "Sencha", "Oolong", "Rooibos", "Assam" })
end)

test("an order takes its time, and then the bell rings", function()
  order(ann, "Oolong")
  local began = test.said "Brewing Oolong."
  test.near(test.said("Oolong for Ann Smith!").time - began.time, 3, 0.01)
  local ring = test.wait_for(function() return test.calls("llTriggerSound")[1] end)
  test.equal({ ring.script, ring[1], ring[2] }, { "bell", "ding", 0.5 })
  test.equal(ann.inventory[1].name, "Thank you")
  test.equal(stall:script("kettle").globals.served, 1)
end)

test("the kettle takes one order at a time", function()
  local bob = world.avatar "Bob"
  order(ann, "Rooibos")
  test.said "Brewing Rooibos."
  order(bob, "Sencha")
  test.equal(test.said("The kettle is busy.").to, bob.key)
  test.never_said("Sencha for", 60)
end)

test("a menu that is left open stops listening", function()
  ann:touch(stall)
  test.said "Touch again"
  ann:choose "Assam"
  test.never_said("Brewing", 10)
end)

test("a saved notecard is read again, and a bad line is named", function()
  stall:write_notecard("Teas", "Mint = 1\nChai")
  test.said "Line 2 of Teas should be NAME = SECONDS."
  test.said "Open, with 1 teas."
end)

test("the menu holds twelve teas", function()
  stall:write_notecard("Teas", ("Tea = 1\n"):rep(13))
  test.said "Line 13 of Teas does not fit"
end)

test("buttons read from the top", function()
  test.equal(stall:script("menu"):call("in_reading_order", { 1, 2, 3, 4, 5, 6 }), { 4, 5, 6, 1, 2, 3 })
end)
