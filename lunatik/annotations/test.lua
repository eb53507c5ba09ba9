---@meta test
-- Describes the module `test` to the Lua language server. It is never run. See docs/testing.md.

---@class test.Call
---@field name string the builtin's
---@field script string the script's, in its prim
---@field prim lsl.Key
---@field time number
---@field result lsl.Value?
---@field [integer] lsl.Value the arguments

---Calling it declares a test, whose body runs in a fresh world.
---@class test
---@overload fun(name: string, body: fun())
local test = {}

---Adds a function that runs before each body of this file.
---@param func fun()
function test.before(func) end

---Declares a test that is not run. In a body, it ends that test as skipped, for the reason given.
---@param name string?
---@param body fun()?
function test.skip(name, body) end

---Sets the timing for the rest of the test, or at the top of a file for all of its tests. Under the grid's, a script
---starts one handler in each frame of 1/45 s, and what it rezzes starts 2.03 s late.
---@param timing "grid"|"immediate"
function test.timing(timing) end

---Has scripts that become ready together run in an order that is drawn from the seed. It lasts as `timing` does.
---@param seed integer|false|nil that of `--seed` by default; `false` ends the shuffle
function test.shuffle(seed) end

---@param message any
function test.fail(message) end

---Lets so much time pass. With 0, lets scripts run until none can without time passing.
---@param seconds number
function test.wait(seconds) end

---Waits until the function gives a true value.
---@generic T
---@param condition fun(): T?
---@param seconds number? 60 by default
---@return T
function test.wait_for(condition, seconds) end

---Compares tables by their contents.
---@param actual any
---@param expected any
---@param message string?
function test.equal(actual, expected, message) end

---As `equal`, but numbers may differ a little, in vectors and rotations too.
---@param actual any
---@param expected any
---@param tolerance number? 0.0001 by default
function test.near(actual, expected, tolerance) end

---@param whole string|any[]
---@param part any some of the text, or an item of the list
function test.contains(whole, part) end

---The function must raise an error that holds the text.
---@param func fun()
---@param text string?
---@return string message
function test.errors(func, text) end

---Waits for a script's line of chat that holds the text, after the last line that matched.
---@param text string
---@param seconds number? 60 by default
---@return world.Line
function test.said(text, seconds) end

---No script may have said the text, nor say it within so long.
---@param text string
---@param seconds number? 0 by default
function test.never_said(text, seconds) end

---The texts of all lines since the last call, on any channel: avatars' and scripts' errors too.
---@return string[]
function test.chat() end

---Waits until the avatar has a dialog or a text box open, and gives the newest.
---@param avatar world.Avatar? the owner by default
---@param seconds number? 60 by default
---@return world.Dialog
function test.dialog(avatar, seconds) end

---The last 10,000 calls of a builtin that is not pure, oldest first.
---@param name string
---@return test.Call[]
function test.calls(name) end

---Waits for one fault that holds the text, which then does not fail the test.
---@param text string?
---@param seconds number? 60 by default
---@return string fault
function test.faults(text, seconds) end

---Waits until a full queue has dropped that event, which then does not fail the test.
---@param event string
---@param seconds number? 60 by default
function test.drops(event, seconds) end

---The value of an LSL expression, in a throwaway script in that prim.
---@param prim world.Prim
---@param expression string
---@return lsl.Value? value none if the script faulted
function test.eval(prim, expression) end

---Runs LSL statements to their end, in a throwaway script in that prim.
---@param prim world.Prim
---@param statements string
function test.run(prim, statements) end

return test
