---@meta lunatik
-- Describes the module `lunatik` to the Lua language server. It is never run. See lunatik-glue(7).

---@class lunatik.Timer
local Timer = {}

---@return boolean was_set
function Timer:cancel() end

---What has been opened to this state's glue.
---@class lunatik.Allowed
---@field io boolean
---@field net boolean

---@alias lunatik.Headers table<string, string|string[]>

---@class lunatik.Fetch
---@field url string
---@field method string? "GET" by default
---@field headers lunatik.Headers?
---@field body string?
---@field timeout number? seconds for all of it; 60 by default
---@field max_bytes integer? how much of the response's body is read; 1 MiB by default
---@field verify boolean? false accepts any certificate

---@class lunatik.Response
---@field status integer
---@field headers table<string, string> by name in lower case
---@field body string
---@field text string the body, decoded by its charset
---@field truncated boolean
---@field url string where the last redirect led

---@class lunatik.Request
---@field method string
---@field path string what follows the server's URL
---@field query string
---@field headers table<string, string> by name in lower case
---@field body string
---@field text string the body, decoded by its charset
---@field address string the client's
---@field respond fun(self: lunatik.Request, status: integer, body: string?, headers: lunatik.Headers?): boolean

---@class lunatik.Server
---@field url string
---@field secure boolean whether the URL is https or on loopback
---@field close fun(self: lunatik.Server): boolean

---What the `admit` policy is told.
---@class lunatik.Image
---@field name string the script's name
---@field origin string its file
---@field dialect lsl.Dialect
---@field size integer the image's bytes
---@field memory integer the limit that the load asks for
---@field builtins string[] those that it may call
---@field events string[] those that it handles

---@class lunatik.Limits
---@field memory integer? bytes

---@class lunatik.Share
---@field weight number? from 0.001 to 1000; 1 by default
---@field quota number? the most that it may have of one CPU, from 0.001 to 1
---@field group string? scripts of one group have one share between them

---@alias lunatik.AdmitPolicy fun(image: lunatik.Image): lunatik.Limits|boolean|nil, string?
---@alias lunatik.UsePolicy fun(script: lsl.Script, name: string, ...: any): any, string?
---@alias lunatik.SchedulePolicy fun(script: lsl.Script): lunatik.Share?
---@alias lunatik.FaultPolicy fun(script: lsl.Script, fault: string): "stop"|"reset"|"unload"|nil

---@class lunatik.Matches
---@field total integer also of those that were left out
---@field [integer] { index: integer, column: integer, length: integer } which text, and where in it, in characters

---@class lunatik
---@field state string this state's name
---@field version string
---@field allowed lunatik.Allowed
---@field shared table<string, any> shared by the host's states; values are copied in and out
---@field store table plain data that is saved with the state
---@field seeded boolean whether the host has a seed, with which runs repeat
---@field restoring boolean whether this file is being run again, to bring back a saved state
local lunatik = {}

---Seconds since the host started, on the clock that scripts see.
---@return number
function lunatik.time() end

---Seconds since 1970 began, on the calendar that scripts see.
---@return number
function lunatik.unix_time() end

---Calls a function once, later.
---@param seconds number
---@param func fun()
---@return lunatik.Timer
function lunatik.after(seconds, func) end

---Calls a function repeatedly. Missed ticks are not made up.
---@param seconds number
---@param func fun()
---@return lunatik.Timer
function lunatik.every(seconds, func) end

---Sends copies of the values to a state's receiver, without waiting for it.
---@param state string
---@param ... any
---@return boolean queued
---@return "no receiver"|"mailbox full"|nil reason
function lunatik.send(state, ...) end

---Sets the function that gets this state's messages. `nil` withdraws it.
---@param func fun(sender: string, ...: any)?
function lunatik.receive(func) end

---Adds to an integer of the shared table in one step.
---@param key string
---@param amount integer
---@return integer sum
function lunatik.add(key, amount) end

---The texts that a regular expression is found in, or what is wrong with it.
---@param pattern string
---@param texts string[]
---@return string[]? found
---@return string? problem
function lunatik.grep(pattern, texts) end

---A regular expression of Second Life's, in the syntax of `grep` and `search`.
---@param pattern string
---@return string
function lunatik.script_pattern(pattern) end

---Each match of a regular expression in the texts, or what is wrong with it.
---@param pattern string
---@param texts string[]
---@param skip integer? how many of the first to leave out
---@param most integer? how many to give
---@return lunatik.Matches? matches
---@return string? problem
function lunatik.search(pattern, texts, skip, most) end

---Sets this file's policy of a kind, for the builtins or events that it names, or else for all.
---`nil` withdraws it.
---@param kind "call"|"event"
---@param names string[]
---@param func lunatik.UsePolicy?
---@overload fun(kind: "call"|"event", func: lunatik.UsePolicy?)
---@overload fun(kind: "admit", func: lunatik.AdmitPolicy?)
---@overload fun(kind: "schedule", func: lunatik.SchedulePolicy?)
---@overload fun(kind: "fault", func: lunatik.FaultPolicy?)
function lunatik.policy(kind, names, func) end

---Adds a hook, or a listener for a signal, whose name has a dot.
---@param moment "save"|"restore"|"load"|"unload"|"reset"|"state"|"fault"|"arrive"|"event"|"call"|string
---@param func function
function lunatik.on(moment, func) end

---Calls a signal's listeners. An error in one is raised here.
---@param signal string such as "door.opened"
---@param ... any
function lunatik.emit(signal, ...) end

---Returns a function that runs `func` on behalf of the file that is running now. It cannot yield.
---@generic F: function
---@param func F
---@return F
function lunatik.bind(func) end

---The whole state as it is now: its scripts, glue files, stores and waiting messages.
---@return string snapshot
---@nodiscard
function lunatik.save() end

---Brings a snapshot into a new state.
---@param snapshot string
---@param options lsl.MoveOptions?
function lunatik.restore(snapshot, options) end

---Begins to move the whole state to another daemon, which needs `--allow net`.
---@param to string a socket's path, or "ssh://[USER@]HOST[:PORT][/SOCKET]"
---@param options { state: string?, memory: integer? }?
---@param done fun(has_moved: false, reason: string)? it hears only of a failure
function lunatik.migrate(to, options, done) end

---Begins an HTTP request, which needs `--allow net`.
---@param request string|lunatik.Fetch
---@param done fun(response: lunatik.Response?, reason: string?, kind: "refused"|"timeout"|"busy"|"failed"|nil)
function lunatik.fetch(request, done) end

---Takes HTTP requests at a new URL, which needs `--allow net`.
---@param handler fun(request: lunatik.Request)
---@return lunatik.Server
function lunatik.serve(handler) end

return lunatik
