---@meta lsl
-- Describes the module `lsl` to the Lua language server. It is never run. See lunatik-glue(7).

---A boolean becomes the integer 1 or 0. A list holds no list.
---@alias lsl.Value integer|number|boolean|string|lsl.Key|lsl.Vector|lsl.Rotation|lsl.Value[]

---@alias lsl.Type "integer"|"float"|"string"|"key"|"vector"|"rotation"|"list"

---@alias lsl.Dialect "mono"|"lso"

---Keys with the same text are equal, but a key never equals a string.
---@class lsl.Key
---@field text string
---@operator concat(any): string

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

---@class lsl.Function
---@field number integer from 0
---@field name string? nil in an image without names
---@field parameters lsl.Type[]
---@field result lsl.Type?

---A script that waits in a builtin.
---@class lsl.Token
local Token = {}

---Gives the builtin its result, and lets the script go on.
---@param result lsl.Value?
---@return boolean was_waiting
function Token:answer(result) end

---Makes the script fault.
---@param reason any
---@return boolean was_waiting
function Token:fail(reason) end

---What a script is called and given where it arrives.
---@class lsl.RestoreOptions
---@field name string? in place of its old one
---@field memory integer? its limit, in bytes

---@class lsl.MoveOptions: lsl.RestoreOptions
---@field state string? in place of the one that it comes from

---Once the script is unloaded or replaced, all but `name`, `loaded`, `store`, `print` and `warn` raise an error.
---@class lsl.Script
---@field name string
---@field globals table<string|integer, any> its global variables, by name or by number from 0
---@field store table plain data that is saved, and moves, with the script
---@field origin string its file
---@field image string the bytes of its image
---@field dialect lsl.Dialect
---@field loaded boolean
---@field activity "idle"|"running"|"sleeping"|"faulted"|"stopped"|"waiting"|"moving"
---@field queued integer how many events wait
---@field lsl_state string the name of its current LSL state
---@field running boolean false if it is stopped or has faulted
---@field fault string? the fault that stopped it
---@field memory_used integer bytes of data that it holds
---@field memory_limit integer bytes of data that it may hold
local Script = {}

---Queues an event, which is handled after this Lua has returned.
---@param event string
---@param ... lsl.Value
---@return boolean queued
---@return "unhandled"|"queue full"|"faulted"|"stopped"|"filtered"|string|nil reason or where it is moving
function Script:post(event, ...) end

---As `post`, with a list that waits with the event, and that `detail` reads while it is handled.
---@param detail lsl.Value[]
---@param event string
---@param ... lsl.Value
---@return boolean queued
---@return string? reason
function Script:post_with(detail, event, ...) end

---An element of the detail of the handler that is running.
---@param index integer from 1
---@return any
function Script:detail(index) end

---Forgets the running handler's detail.
function Script:drop_detail() end

---Removes the waiting events of that name.
---@param event string
---@return integer count
function Script:withdraw(event) end

---Gives the state's output a line under the script's name.
---@param text any
function Script:print(text) end

---Reports a script error, after which the script goes on.
---@param text any
function Script:warn(text) end

---Calls a function, once the script is out of any handler that it is in.
---@param func string|integer its name, or its number from 0
---@param ... lsl.Value
---@return any result
function Script:call(func, ...) end

---Freezes the script where it is.
function Script:stop() end

---In a builtin that the script has called: stops it once its slice has ended. Anywhere else: stops it now.
function Script:stop_after_slice() end

---Likewise, but unloads it.
function Script:unload_after_slice() end

---Lets a stopped script go on.
function Script:start() end

---Starts the script afresh, which clears a fault. A stopped one stays stopped.
function Script:reset() end

---Removes the script, whatever it is doing.
function Script:unload() end

---The events that its current LSL state handles.
---@return string[]
function Script:handlers() end

---@return lsl.Function[]
function Script:functions() end

---The script as it is now, with its image and its `store`. It goes on running.
---@return string snapshot
---@nodiscard
function Script:save() end

---Begins to move the script to another daemon, which needs `--allow net`.
---@param to string a socket's path, or "ssh://[USER@]HOST[:PORT][/SOCKET]"
---@param options lsl.MoveOptions?
---@param done fun(has_moved: boolean, reason: string?)? without it, a failure is logged
function Script:migrate(to, options, done) end

---In a builtin's function: makes the script wait, after the function has returned, until the token is used.
---@return lsl.Token
---@nodiscard
function Script:wait() end

---@class lsl.LoadOptions
---@field name string? in place of the file's stem
---@field memory integer? its limit, in bytes
---@field dialect lsl.Dialect?
---@field image string? its image, in place of a file
---@field source string? its text, in place of a file
---@field family lsl.Script? a script whose object's budget and share of time it joins

---@class lsl.Signature
---@field name string
---@field parameters lsl.Type[]
---@field result lsl.Type?
---@field class "pure"|"clock"|"script"|"object"|"world"|"glue"
---@field delay number the seconds for which its caller sleeps
---@field native boolean whether the engine implements it

---@class lsl.Item
---@field name string
---@field type string "script", "notecard", "object", "animation", "sound" and so on
---@field image string? of a script
---@field origin string? of a script
---@field stopped boolean? of a script
---@field text string? of a notecard
---@field object lsl.Description?

---A prim's folder.
---@class lsl.Description
---@field name string
---@field path string absolute
---@field description string?
---@field position number[]?
---@field rotation number[]? Euler angles, in degrees
---@field size number[]?
---@field faces integer?
---@field owner string?
---@field worn true|string|nil
---@field children lsl.Description[] of a root, all its other prims
---@field inventory lsl.Item[]

---@class lsl
---@field constants table<string, any> LSL's and those that glue declares
local lsl = {}

---Supplies, replaces or adds a builtin for every script of this state. `nil` withdraws it.
---@param name string a builtin's name, or the signature of a new one, such as "float hostLoad(integer cpu)"
---@param func (fun(script: lsl.Script, ...: any): lsl.Value?)?
function lsl.builtin(name, func) end

---Supplies many of LSL's builtins, each for as long as no `lsl.builtin` does.
---@param functions table<string, fun(script: lsl.Script, ...: any): lsl.Value?>
function lsl.defaults(functions) end

---The names of LSL's own builtins.
---@return string[]
function lsl.builtins() end

---@param name string
---@return lsl.Signature?
function lsl.signature(name) end

---Calls a builtin that needs only its arguments.
---@param name string
---@param ... lsl.Value
---@return any
function lsl.pure(name, ...) end

---@param source string
---@param options { origin: string?, dialect: lsl.Dialect? }?
---@return string image
function lsl.compile(source, options) end

---Describes an object's folder, with its scripts compiled.
---@param path string relative to the calling file
---@return lsl.Description
function lsl.read_object(path) end

---Adds a constant to the source that this state compiles from now on.
---@param name string
---@param value lsl.Value
function lsl.constant(name, value) end

---Adds an event that scripts may handle and glue may post.
---@param signature string such as "packet(string source, integer port)"
function lsl.event(signature) end

---Loads source or an image, in place of any script of the same name.
---@param path string relative to the calling file; with an image or source, only its origin
---@param options lsl.LoadOptions?
---@return lsl.Script
function lsl.load(path, options) end

---Brings a saved script into this state. Its name must be free.
---@param snapshot string
---@param options lsl.RestoreOptions?
---@return lsl.Script
function lsl.restore(snapshot, options) end

---@param name string
---@return lsl.Script?
function lsl.script(name) end

---Every script of this state, in order of name.
---@return lsl.Script[]
function lsl.scripts() end

---@param text string|lsl.Key|nil the null key by default
---@return lsl.Key
function lsl.key(text) end

---@param x number
---@param y number
---@param z number
---@return lsl.Vector
function lsl.vector(x, y, z) end

---@param x number
---@param y number
---@param z number
---@param s number
---@return lsl.Rotation
function lsl.rotation(x, y, z, s) end

return lsl
