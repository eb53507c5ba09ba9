---@meta lunatik
-- Describes the module `lunatik` to the Lua language server. It is never run.
-- It is the second half of the glue's reference: see the top of lsl.lua.

-- # The module lunatik

---@class lunatik
---@field state string this state's name
---@field version string Lunatik's version
---@field allowed lunatik.Allowed
---@field shared table<string, any> the shared table, which all states of this process see
---@field store table plain data that is saved with the state
---@field seeded boolean whether the host has a `--seed`, with which runs repeat
---@field restoring boolean whether this file is being run again, to bring back a saved state
local lunatik = {}

---What `--allow` has opened to this state's glue.
---@class lunatik.Allowed
---@field io boolean whether it may use files and the environment
---@field net boolean whether it may use HTTP and migrate

-- # Time and timers
--
-- An error in a timer's function is logged as a fault of its file, and a repeating timer goes on. A state has at most
-- 100,000 timers.

---Gives the seconds since the host started, on the clock that scripts see.
---@return number
function lunatik.time() end

---Gives the seconds since 1970 began, on the calendar that scripts see. A virtual clock with a seed starts on
---1 January 2025.
---@return number
function lunatik.unix_time() end

---Calls a function once, later.
---@param seconds number
---@param func fun()
---@return lunatik.Timer
function lunatik.after(seconds, func) end

---Calls a function repeatedly, at intervals of 1 ms or more. Missed ticks are not made up.
---@param seconds number
---@param func fun()
---@return lunatik.Timer
function lunatik.every(seconds, func) end

---@class lunatik.Timer
local Timer = {}

---Cancels the timer.
---@return boolean was_set
function Timer:cancel() end

-- # Messages and the shared table
--
-- Both reach the states of one process. They carry copies of nil, booleans, numbers, strings, LSL's values and plain
-- tables of these. One message or value may take 1 MiB, with tables 32 deep.
--
-- `lunatik.shared` has string keys, and holds up to 4 MiB. Reading and writing it copy the value. A durable daemon
-- keeps it across restarts.

---Queues a message for a state, without waiting. A state's mailbox holds 4,096 messages or 16 MiB.
---@param state string its name
---@param ... any
---@return boolean queued
---@return "no receiver"|"mailbox full"|nil reason
function lunatik.send(state, ...) end

---Sets the function that gets this state's messages. Each sender's messages arrive in order. An error in the
---function is logged as a fault of its file.
---@param func fun(sender: string, ...: any)? nil withdraws it
function lunatik.receive(func) end

---Adds to an integer of the shared table, atomically.
---@param key string
---@param amount integer
---@return integer sum
function lunatik.add(key, amount) end

-- # Regular expressions
--
-- The syntax is Perl's, without look-around or back-references, and classes such as `\w` are ASCII. Matching never
-- backtracks. A pattern may compile to at most 32 KiB.

---Returns the texts in which the pattern is found, or nil and what is wrong with the pattern.
---@param pattern string
---@param texts string[]
---@return string[]? found
---@return string? problem
function lunatik.grep(pattern, texts) end

---Returns each match of the pattern in the texts, or nil and what is wrong with the pattern.
---@param pattern string
---@param texts string[]
---@param skip integer? how many of the first matches to leave out
---@param most integer? how many to return
---@return lunatik.Matches? matches
---@return string? problem
function lunatik.search(pattern, texts, skip, most) end

---A match's `index` says which text it is in. Its `column` and `length` are in characters. Positions count from 1.
---@class lunatik.Matches
---@field total integer how many matches there were, including those left out
---@field [integer] { index: integer, column: integer, length: integer }

---Rewrites a pattern in Second Life's syntax, which has `\l`, `\u` and `\e`, for `grep` and `search`.
---@param pattern string
---@return string
function lunatik.script_pattern(pattern) end

-- # Policies

---Sets this file's [policy](policies.md) of a kind, in place of its earlier one for that kind and those names.
---
---Every `admit`, `call` and `event` policy that applies must agree. Returning false or nil denies, and a second result
---is the reason. Of several `schedule` or `fault` policies, the newest decides.
---
---A policy that raises an error denies. A policy may call LSL, but not the script whose builtin it is judging.
---@param kind "call"|"event"
---@param names string[] the builtins or events to judge; leave this argument out to judge them all
---@param func lunatik.UsePolicy? nil withdraws it
---@overload fun(kind: "call"|"event", func: lunatik.UsePolicy?)
---@overload fun(kind: "admit", func: lunatik.AdmitPolicy?)
---@overload fun(kind: "schedule", func: lunatik.SchedulePolicy?)
---@overload fun(kind: "fault", func: lunatik.FaultPolicy?)
function lunatik.policy(kind, names, func) end

---An `admit` policy is asked before a script is loaded. It returns whether the script may be loaded, or the limits to
---load it with. A refusal fails the whole load.
---@alias lunatik.AdmitPolicy fun(image: lunatik.Image): lunatik.Limits|boolean|nil, string?

---@class lunatik.Image
---@field name string the script's name
---@field origin string its file
---@field dialect lsl.Dialect
---@field size integer the image's size, in bytes
---@field memory integer the limit that the load asks for
---@field builtins string[] those that it can call, sorted
---@field events string[] those that it handles, sorted

---@class lunatik.Limits
---@field memory integer? in bytes

---A `call` policy is asked before a builtin runs, and a denied call is a fault. Without names it sees every builtin,
---which makes scripts much slower.
---
---An `event` policy is asked before an event is queued. It does not see `state_entry`, `state_exit` or `timer`.
---@alias lunatik.UsePolicy fun(script: lsl.Script, name: string, ...: any): any, string?

---A `schedule` policy is asked when a script is loaded, and for every script when the policy is set.
---@alias lunatik.SchedulePolicy fun(script: lsl.Script): lunatik.Share?

---@class lunatik.Share
---@field weight number? from 0.001 to 1000, and 1 by default; busy groups get the state's time in proportion
---@field quota number? from 0.001 to 1: the most of one processor that the group may use, counting builtins and Lua
---@field group string? scripts that give the same name share one weight and one quota

---A `fault` policy is asked after a script has faulted. No answer means `"stop"`.
---@alias lunatik.FaultPolicy fun(script: lsl.Script, fault: string): "stop"|"reset"|"unload"|nil

-- # Hooks and signals

---Adds a hook for one of the moments below. A name with a dot, such as `"door.opened"`, is a signal of glue's own.
---
---- `load(script, replaced)` runs when the whole load has succeeded, before the script's first turn. It does not run
---  for a restored script.
---- `unload(script, is_lost)` runs after the script is unloaded, replaced, rolled back or moved away, but not when the
---  state closes. It also runs, with `is_lost` true, if a restart finds the script's record damaged. The script's
---  `store` is released after the hooks.
---- `reset(script)` runs after a reset, and `state(script)` after a change of LSL state. Both run before the next
---  `state_entry`.
---- `fault(script, message)` runs before the `fault` policy is asked.
---- `arrive(script, bits)` runs for each restored script, after the `restore` hooks. Returning false suppresses the
---  script's `changed(bits)` event.
---- `event(script, name, ...)` runs just before any handler starts.
---- `call(script, name, result, ...)` runs after the host has answered a builtin. `result` is nil if there is none yet.
---
---An error in one of those hooks is logged as a fault of its file, and stops nothing. They do not run for the
---stand-ins of a restore.
---
---The hooks `save(script)` and `restore(script)` get the script if one is saved alone, and nothing for the whole
---state. An error in them fails the save or the move, and [suspends](recovery.md) a state that is being restored.
---A daemon's checkpoint runs the `save` hooks too, if Lua has run since the last one. An error is then only reported.
---@param moment "save"|"restore"|"load"|"unload"|"reset"|"state"|"fault"|"arrive"|"event"|"call"|string
---@param func function
function lunatik.on(moment, func) end

---Calls a signal's listeners, in order. An error in one is raised here.
---@param signal string such as `"door.opened"`
---@param ... any
function lunatik.emit(signal, ...) end

---Returns a function that runs `func` on behalf of the file that is running now. What `func` registers then belongs
---to this file, so a library's timer is not withdrawn with the file that called the library. `func` cannot yield.
---@generic F: function
---@param func F
---@return F
function lunatik.bind(func) end

-- # Saved states
--
-- Of all that Lua holds, only `lunatik.store` and each `script.store` are saved, or outlast a restart of the daemon.
-- They may hold booleans, numbers, strings, LSL's values, scripts, tokens, and tables of these that have no metatable.
-- Sharing and cycles are kept.
--
-- A state's glue is [brought back](snapshots.md#glue) by running its files again, with a fresh stand-in for each
-- script. Meanwhile output, messages and moves are dropped. The stores are set before the files run, and again after.
-- Then the saved scripts are in place, and the `restore` hooks run.
--
-- A script that waits on a token goes on waiting if the token is in a store that came with it. Otherwise it faults.

---Takes a snapshot of the whole state: its scripts, glue files, stores and waiting messages.
---@return string snapshot
---@nodiscard
function lunatik.save() end

---Brings a snapshot into a new state.
---@param snapshot string
---@param options lsl.MoveOptions?
function lunatik.restore(snapshot, options) end

---Begins to move the whole state to another daemon. This needs `--allow net`.
---@param to string a socket's path, or `"ssh://[USER@]HOST[:PORT][/SOCKET]"`
---@param options { state: string?, memory: integer? }?
---@param done fun(has_moved: false, reason: string)? called only if the move fails
function lunatik.migrate(to, options, done) end

-- # HTTP
--
-- [HTTP](http.md) needs `--allow net`. Neither `fetch` nor `serve` waits.

---Begins a request. Only a GET follows redirects. An address that is not public is refused, unless `--allow-host`
---names its host. While `lunatik.restoring` is true, nothing is sent and `done` is not called.
---@param request string|lunatik.Fetch a URL alone will do
---@param done fun(response: lunatik.Response?, reason: string?, kind: "refused"|"timeout"|"busy"|"failed"|nil)
function lunatik.fetch(request, done) end

---@class lunatik.Fetch
---@field url string
---@field method string? `"GET"` by default
---@field headers lunatik.Headers?
---@field body string?
---@field timeout number? seconds for the whole request; 60 by default
---@field max_bytes integer? how much of the response's body is read; 1 MiB by default
---@field verify boolean? false accepts any certificate

---Headers to send, by name. `Host`, `Content-Length` and others that frame a message cannot be set.
---@alias lunatik.Headers table<string, string|string[]>

---@class lunatik.Response
---@field status integer
---@field headers table<string, string> by name in lower case
---@field body string
---@field text string the body, decoded by its charset
---@field truncated boolean whether the body was longer than `max_bytes`
---@field url string where the last redirect led

---Receives requests at a new URL that cannot be guessed. Glue that runs again for a restore gets another URL.
---@param handler fun(request: lunatik.Request) an error in it gives status 500
---@return lunatik.Server
function lunatik.serve(handler) end

---@class lunatik.Server
---@field url string
---@field secure boolean whether the URL is `https` or on loopback
local Server = {}

---Closes the server, as loading its file again does.
---@return boolean was_open
function Server:close() end

---@class lunatik.Request
---@field method string
---@field path string what follows the server's URL
---@field query string
---@field headers table<string, string> by name in lower case
---@field body string
---@field text string the body, decoded by its charset
---@field address string the client's
local Request = {}

---Answers the request, at any time within 30 seconds.
---@param status integer
---@param body string?
---@param headers lunatik.Headers?
---@return boolean was_waiting
function Request:respond(status, body, headers) end

-- # The fence
--
-- Glue is trusted, as a kernel module is. The fence guards against accidents.
--
-- Glue has Lua's basic functions, `coroutine`, `math`, `string`, `table` and `utf8`, and `os.clock`, `os.date`,
-- `os.difftime` and `os.time`. It does not have `io`, `debug`, `package`, the rest of `os`, `dofile`, `loadfile` or
-- `string.dump`. It cannot load binary chunks or native modules, or close the running coroutine.
--
-- `--allow io` gives a state `io` without `popen`, and `os.getenv`, `os.remove`, `os.rename` and `os.tmpname`. Their
-- paths are relative to the host's working folder.
--
-- `require "a.b"` reads `a/b/init.lua` or `a/b.lua` from the glue's own folder. A module runs again only if its file
-- has changed. `world` and its parts are built in.
--
-- A state's Lua may hold 64 MiB (`--lua-memory`). Past that, an allocation raises an error. An `eval` still gets a
-- little more, so that it can free something.
--
-- Lua may run for 5 seconds (`--lua-time`) each time it is entered, counting the scripts that it calls. That limit
-- applies to each file that is loaded, each `eval`, and each run of a builtin, policy, timer or receiver. Past it, Lua
-- gets an error that `pcall` cannot catch. A coroutine checks the clock as it runs, which makes it about 2.5 times
-- slower.
--
-- The time limit cannot interrupt a single library call, such as a pathological pattern, or a `__gc` finaliser. One
-- second past the limit, `lunatik list` shows such a state as `stuck`, and requests that need it fail. You can still
-- read its log and close it, and other states are served. Its thread stays busy until the Lua ends. `lunatik run`
-- prints a warning, and must be interrupted.
--
-- # Editors
--
-- For completion and type checks in the Lua language server, copy `lunatik/annotations/.luarc.json` from the source
-- into your glue's folder. Set its `workspace.library` to the path of `lunatik/annotations`.

return lunatik
