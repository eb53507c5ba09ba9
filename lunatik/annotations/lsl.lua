---@meta lsl
-- Describes the module `lsl` to the Lua language server. It is never run.
-- This file and lunatik.lua are also the source of docs/glue-reference.md and lunatik-glue(7). Comments that
-- stand alone are Markdown, and go into both. After an edit: UPDATE_MAN=1 cargo test --test glue_reference

-- # Synopsis
--
--     local lsl, lunatik = require "lsl", require "lunatik"
--
--     lsl.builtin("float hostLoad(integer cpu)", function(script, cpu)
--       return 0.5
--     end)
--
--     local door = lsl.load("door.lsl")
--     lunatik.every(60, function() door:post("touch_start", 1) end)
--
-- # Description
--
-- [Glue](glue.md) is Lua 5.5 that runs inside a state: a `.lua` file given to `lunatik run` or `lunatik load`, or
-- code given to `lunatik eval` or `lunatik shell`. All the glue of a state shares its global variables. While Lua
-- runs, nothing else in its state does.
--
-- A glue file is known by its name, without the folder or `.lua`. Loading it again first withdraws all that the old
-- file registered, including from its timers and callbacks: builtins, defaults, constants, events, timers, policies,
-- hooks, servers and the receiver. Scripts that wait on its tokens fault. Scripts that it loaded stay, and so do
-- global variables. If the new file fails, the old registrations and scripts are put back. No script runs between
-- the two versions. What a built-in module registers is never withdrawn.
--
-- Paths are relative to the calling file, or for `eval` to the client's working folder. Below, a type that ends in
-- `?` may be nil.
--
-- # The module lsl

---@class lsl
---@field constants table<string, any> the values of LSL's constants and of those that glue declares, by name
local lsl = {}

---Supplies or replaces a builtin for every script of this state, even one that is in a handler. Given a signature,
---it adds a builtin to the language, for source that is compiled from now on in the `mono` dialect. In a signature,
---`...` takes any number of arguments of any type. LSL's own names cannot be declared.
---
---If the function raises an error or returns the wrong type, the calling script faults with a message that names
---the builtin. The builtin's forced delay still applies.
---
---The first call of a builtin that nobody supplies makes [the world](world.md), unless the host has left that out.
---If the builtin is still not supplied, or has been withdrawn, the script faults.
---@param name string a builtin's name, or the signature of a new one, such as `"float hostLoad(integer cpu)"`
---@param func lsl.Builtin? nil withdraws it
function lsl.builtin(name, func) end

---Gets the calling script and the arguments, and returns the result.
---@alias lsl.Builtin fun(script: lsl.Script, ...: any): lsl.Value?

---Supplies many of LSL's builtins at once. Each is used only while `lsl.builtin` has not supplied that name.
---@param functions table<string, lsl.Builtin> by name
function lsl.defaults(functions) end

---Adds a constant to the source that this state compiles from now on. Its value is compiled into the script.
---@param name string
---@param value lsl.Value
function lsl.constant(name, value) end

---Adds an event that glue may post, and that source compiled from now on may handle.
---@param signature string such as `"packet(string source, integer port)"`
function lsl.event(signature) end

---Lists the names of LSL's own builtins.
---@return string[]
function lsl.builtins() end

---Describes a builtin, or returns nil if there is none of that name.
---@param name string
---@return lsl.Signature?
function lsl.signature(name) end

---@class lsl.Signature
---@field name string
---@field parameters lsl.Type[]
---@field result lsl.Type?
---@field class "pure"|"clock"|"script"|"object"|"world"|"glue"
---@field delay number the seconds for which its caller sleeps
---@field native boolean whether the engine implements it

---Calls a builtin that needs only its arguments, such as `llEuler2Rot`.
---@param name string
---@param ... lsl.Value
---@return any
function lsl.pure(name, ...) end

---Loads source or an image. It replaces any script of the same name: the new script starts afresh, and is stopped if
---the old one was.
---
---Source is compiled with the `--dialect`, `-I` and `-D` of the load that is under way. Outside a load it gets the
---state's language, which is the default unless the host has set one, as `lunatik test` does.
---@param path string the file; with the option `image` or `source`, nothing is read and this is only the origin
---@param options lsl.LoadOptions?
---@return lsl.Script
function lsl.load(path, options) end

---The scripts of a family share [a memory budget and their time](limits.md#an-object), as those of one object do.
---A script that is loaded during a builtin always joins the family of the builtin's caller.
---@class lsl.LoadOptions
---@field name string? in place of the file's stem
---@field memory integer? its limit, in bytes
---@field dialect lsl.Dialect?
---@field image string? the bytes of its image, in place of a file
---@field source string? its text, in place of a file; it cannot include a file
---@field family lsl.Script? a script whose family it joins

---@alias lsl.Dialect "mono"|"lso"

---Compiles source without loading it.
---@param source string its text, which cannot include a file
---@param options { origin: string?, dialect: lsl.Dialect? }?
---@return string image
function lsl.compile(source, options) end

---Brings a saved script into this state. Its name must be free.
---@param snapshot string
---@param options lsl.RestoreOptions?
---@return lsl.Script
function lsl.restore(snapshot, options) end

---A script's name and memory limit where it arrives.
---@class lsl.RestoreOptions
---@field name string? in place of its old one
---@field memory integer? its limit, in bytes

---Finds the script of that name.
---@param name string
---@return lsl.Script?
function lsl.script(name) end

---Lists every script of this state, in order of name.
---@return lsl.Script[]
function lsl.scripts() end

---Describes [an object's folder](objects.md), with its scripts compiled. What was read is saved with the glue.
---@param path string
---@return lsl.Description
function lsl.read_object(path) end

---A prim's folder. The optional fields are present if its `object.toml` sets them.
---@class lsl.Description
---@field name string
---@field path string absolute
---@field description string?
---@field position number[]? three numbers
---@field rotation number[]? three Euler angles, in degrees
---@field size number[]? three numbers
---@field faces integer?
---@field owner string?
---@field worn true|string|nil
---@field children lsl.Description[] for a root, all its other prims, depth first and in natural order
---@field inventory lsl.Item[]

---@class lsl.Item
---@field name string
---@field type string `"script"`, `"notecard"`, `"object"`, `"animation"`, `"sound"` and so on
---@field image string? for a script
---@field origin string? for a script
---@field stopped boolean? for a script
---@field text string? for a notecard
---@field object lsl.Description? for an object

-- # Scripts

---One script is always the same Lua object, so it can index a table. Once the script is unloaded or replaced, all
---but `name`, `loaded`, `store`, `print` and `warn` raise an error.
---@class lsl.Script
---@field name string
---@field globals table<string|integer, any> its globals, to read or write by name or number from 0; `pairs` lists them
---@field store table plain data that is saved, and moves, with the script
---@field origin string its file
---@field image string the bytes of its image
---@field dialect lsl.Dialect
---@field loaded boolean false once it is unloaded or replaced
---@field activity "idle"|"running"|"sleeping"|"faulted"|"stopped"|"waiting"|"moving" as `lunatik list` shows it
---@field queued integer how many events wait
---@field lsl_state string the name of its current LSL state
---@field running boolean false if it is stopped or has faulted
---@field fault string? the message of the fault that stopped it
---@field memory_used integer bytes of data that it holds
---@field memory_limit integer bytes of data that it may hold
local Script = {}

---Queues an event, which is handled after this Lua has returned. If the script is moving, the event is not queued,
---and the reason is a sentence with the script's new address.
---@param event string
---@param ... lsl.Value
---@return boolean queued
---@return "unhandled"|"queue full"|"faulted"|"stopped"|"filtered"|string|nil reason
function Script:post(event, ...) end

---Like `post`, with a list of values that is queued and saved with the event. Read it with `script:detail`.
---@param detail lsl.Value[]
---@param event string
---@param ... lsl.Value
---@return boolean queued
---@return string? reason
function Script:post_with(detail, event, ...) end

---Gives an element of the detail that came with the event being handled, or nil.
---@param index integer from 1
---@return any
function Script:detail(index) end

---Forgets that detail before the handler ends.
function Script:drop_detail() end

---Removes the queued events of that name.
---@param event string
---@return integer count how many there were
function Script:withdraw(event) end

---Calls one of the script's functions at once, ahead of queued events. The script first finishes any handler that it
---is in, including a new script's `state_entry`.
---
---A script that waits for a builtin cannot be called. So a builtin cannot call its own caller, but it can post to it
---and use its globals.
---@param func string|integer the function's name, or its number from 0
---@param ... lsl.Value
---@return any result
function Script:call(func, ...) end

---Lists the events that its current LSL state handles.
---@return string[]
function Script:handlers() end

---Lists its functions.
---@return lsl.Function[]
function Script:functions() end

---@class lsl.Function
---@field number integer from 0
---@field name string? nil in an image without names
---@field parameters lsl.Type[]
---@field result lsl.Type?

---Outputs a line under the script's name.
---@param text any
function Script:print(text) end

---Reports a script error. The script goes on.
---@param text any
function Script:warn(text) end

---Stops the script where it is, along with its timer and any sleep. Events that are posted meanwhile are dropped.
function Script:stop() end

---Lets a stopped script go on.
function Script:start() end

---Starts the script afresh, which clears a fault. A stopped script stays stopped. After a reset from within a
---builtin, `state_entry` waits for 1/45 s.
function Script:reset() end

---Removes the script, whatever it is doing. During a load, one that was there before stays for the `unload` hooks until
---the load has succeeded, and comes back if it fails.
function Script:unload() end

---In a builtin that this script has called, stops the script when it next sleeps, ends its handler or is preempted.
---Anywhere else, stops it now.
function Script:stop_after_slice() end

---Like `stop_after_slice`, but unloads the script.
function Script:unload_after_slice() end

---Takes a snapshot of the script, with its image and its `store`. The script goes on running.
---@return string snapshot
---@nodiscard
function Script:save() end

---Begins to move the script to another daemon. This needs `--allow net`.
---@param to string a socket's path, or `"ssh://[USER@]HOST[:PORT][/SOCKET]"`
---@param options lsl.MoveOptions?
---@param done fun(has_moved: boolean, reason: string?)? without it, a failure is logged
function Script:migrate(to, options, done) end

---@class lsl.MoveOptions: lsl.RestoreOptions
---@field state string? the state that it arrives in, in place of the name of its old one

---In a builtin's function, makes the script wait until the token is used. The function's own result is then ignored.
---The script stays in its handler, with its events queued, and holds no worker.
---@return lsl.Token
---@nodiscard
function Script:wait() end

---In a builtin's function, calls the builtin that the function has replaced: the [embedding program's](embedding.md),
---or else [the world's](world.md). If that answers later, the script waits for it, and the function's own result is
---ignored.
---@param ... lsl.Value the arguments
---@return lsl.Value?
function Script:original(...) end

---Stands for one wait of a script in a builtin.
---@class lsl.Token
local Token = {}

---Gives the builtin its result, and lets the script go on.
---@param result lsl.Value?
---@return boolean was_waiting false if the script no longer waits on this token, as after a reset
function Token:answer(result) end

---Makes the script fault.
---@param reason any
---@return boolean was_waiting as for `answer`
function Token:fail(reason) end

-- # Values

---Values are copied as they cross between LSL and Lua. Keys, vectors and rotations work with `tostring` and `..`.
---
---- An LSL `integer` is a Lua integer. From Lua it may be from -2^31 to 2^32 - 1, and wraps as an LSL literal does.
---  A whole float is accepted too, and `true` and `false` become 1 and 0.
---- A `float` is a Lua float, rounded to binary32. An integer is accepted too.
---- A `string` is a Lua string, in which invalid UTF-8 becomes U+FFFD. A key is accepted too.
---- A `key` is an `lsl.Key`. A string is accepted too.
---- A `vector` is an `lsl.Vector`, and a `rotation` is an `lsl.Rotation`.
---- A `list` is a sequence of the above, in which `1` is an integer and `1.0` a float. It holds no list.
---@alias lsl.Value integer|number|boolean|string|lsl.Key|lsl.Vector|lsl.Rotation|lsl.Value[]

---@alias lsl.Type "integer"|"float"|"string"|"key"|"vector"|"rotation"|"list"

---Makes a key.
---@param text string|lsl.Key|nil the null key by default
---@return lsl.Key
function lsl.key(text) end

---Keys with the same text are equal, but a key never equals a string.
---@class lsl.Key
---@field text string
---@operator concat(any): string

---Makes a vector.
---@param x number
---@param y number
---@param z number
---@return lsl.Vector
function lsl.vector(x, y, z) end

---Has LSL's operators, including `==`.
---@class lsl.Vector
---@field x number
---@field y number
---@field z number
---@operator add(lsl.Vector): lsl.Vector
---@operator sub(lsl.Vector): lsl.Vector
---@operator mul(number|lsl.Rotation): lsl.Vector
---@operator mul(lsl.Vector): number
---@operator div(number|lsl.Rotation): lsl.Vector
---@operator mod(lsl.Vector): lsl.Vector
---@operator unm: lsl.Vector
---@operator concat(any): string

---Makes a rotation.
---@param x number
---@param y number
---@param z number
---@param s number
---@return lsl.Rotation
function lsl.rotation(x, y, z, s) end

---Has LSL's operators, including `==`.
---@class lsl.Rotation
---@field x number
---@field y number
---@field z number
---@field s number
---@operator add(lsl.Rotation): lsl.Rotation
---@operator sub(lsl.Rotation): lsl.Rotation
---@operator mul(lsl.Rotation): lsl.Rotation
---@operator div(lsl.Rotation): lsl.Rotation
---@operator unm: lsl.Rotation
---@operator concat(any): string

return lsl
