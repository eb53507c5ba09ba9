---@meta world
-- Describes the module `world` to the Lua language server. It is never run. See docs/world.md.

---@alias world.Position lsl.Vector|number[]
---Three numbers are Euler angles, in degrees.
---@alias world.Turn lsl.Rotation|number[]
---Such as "neck", "ATTACH_NECK" or the constant.
---@alias world.Point string|integer

---@class world.NewItem
---@field name string
---@field type string such as "notecard", "script", "object" or "animation"
---@field text string? a notecard's
---@field source string? a script's
---@field stopped boolean? whether a script does not start
---@field object world.Description? an object's

---@class world.Item
---@field name string
---@field type integer an INVENTORY_ constant
---@field key lsl.Key
---@field script lsl.Script?
---@field text string?

---@class world.Description
---@field name string?
---@field description string?
---@field position world.Position?
---@field rotation world.Turn?
---@field size world.Position?
---@field faces integer?
---@field owner string|world.Avatar|nil
---@field worn boolean|world.Point|nil
---@field children world.Description[]?
---@field inventory world.NewItem[]?
---@field scripts table<string, string>? LSL source by name
---@field notecards table<string, string>? text by name

---@class world.RezOptions
---@field name string?
---@field position world.Position?
---@field rotation world.Turn?
---@field owner world.Avatar?
---@field worn boolean|world.Point|nil
---@field memory integer? each script's limit

---@class world.Touch
---@field face integer? 0 by default
---@field st lsl.Vector? the middle of the face by default
---@field uv lsl.Vector?
---@field position lsl.Vector?
---@field normal lsl.Vector?
---@field binormal lsl.Vector?
---@field grab lsl.Vector?

---What the signal "world.chat" carries.
---@class world.Line
---@field kind "whisper"|"say"|"shout"|"region"|"to"|"owner"|"im"|"error"
---@field channel integer
---@field name string the speaker's
---@field key lsl.Key the speaker's
---@field text string
---@field to lsl.Key? whom it is for, if not for all
---@field script lsl.Script? none if an avatar spoke
---@field time number

---@class world.Dialog
---@field message string
---@field buttons string[]? in the script's order; none in a text box
---@field channel integer
---@field name string the prim's
---@field prim lsl.Key
---@field avatar lsl.Key
---@field time number

---@class world.Call
---@field name string the builtin's
---@field script string the script's, in its prim
---@field prim lsl.Key
---@field time number
---@field [integer] lsl.Value the arguments

---@class world.Face
---@field color lsl.Vector
---@field alpha number
---@field texture string
---@field glow number
---@field is_fullbright boolean

---@class world.Thing
---@field key lsl.Key
---@field name string
---@field exists boolean
---@field position lsl.Vector in the region
---@field rotation lsl.Rotation
---@field size lsl.Vector
---@field link_number integer
---@field group lsl.Key?
---@field health number
---@field inventory world.Item[]

---A method that concerns the whole object works on any of its prims.
---@class world.Prim: world.Thing
---@field description string
---@field owner world.Avatar
---@field root world.Prim
---@field prims world.Prim[]
---@field scripts lsl.Script[]
---@field sitter world.Avatar? who is on its sit target
---@field sitters world.Avatar[]
---@field wearer world.Avatar?
---@field text string
---@field faces integer
---@field click_action integer
---@field pay_price { price: integer, buttons: integer[] }?
---@field linkset_data table<string, string>
---@field urls string[]
---@field is_taken boolean
---@field is_physical boolean
---@field is_phantom boolean
---@field is_temporary boolean
---@field link fun(self, number_or_name: integer|string): world.Prim
---@field script fun(self, name: string): lsl.Script in this prim, or else in another of the object
---@field item fun(self, name: string): world.Item?
---@field add fun(self, item: world.NewItem): world.Item in place of any of its name
---@field write_notecard fun(self, name: string, text: string)
---@field remove fun(self, name: string)
---@field parameter fun(self, rule: integer, face: integer?): lsl.Value[] what llGetPrimitiveParams gives
---@field face fun(self, number: integer): world.Face
---@field write_data fun(self, name: string, value: string, password: string?): integer
---@field take fun(self)
---@field rez fun(self, options: { position: world.Position?, parameter: integer?, owner: world.Avatar? }?)
---@field delete fun(self)
---@field reset fun(self)
---@field join fun(self, other: world.Prim)
---@field unlink fun(self)
---@field post fun(self, event: string, ...: lsl.Value)
---@field collide fun(self, other: world.Prim)
---@field email fun(self, address: string, subject: string, body: string)

---@class world.Avatar: world.Thing
---@field username string
---@field display_name string
---@field language string?
---@field born string?
---@field balance integer
---@field motion string what llGetAnimation gives
---@field info integer AGENT_ bits
---@field pay_info integer
---@field is_friend boolean
---@field visual_params table<string|integer, number> it is set as a whole
---@field camera_position lsl.Vector
---@field camera_rotation lsl.Rotation
---@field grants boolean? how it answers requests for permissions by itself, if it does
---@field experience boolean? whether it has joined or blocked the experience
---@field is_present boolean
---@field seat world.Prim?
---@field attachments world.Prim[]
---@field animations string[]
---@field overrides table<string, string> by state
---@field dialog world.Dialog? the newest
---@field dialogs world.Dialog[]
---@field request integer? the permissions that the oldest request asks for
---@field whisper fun(self, text: string, channel: integer?)
---@field say fun(self, text: string, channel: integer?) "/5 hello" chooses its own channel
---@field shout fun(self, text: string, channel: integer?)
---@field touch fun(self, prim: world.Prim, how: world.Touch?)
---@field press fun(self, prim: world.Prim, how: world.Touch?)
---@field release fun(self, prim: world.Prim, how: world.Touch?)
---@field choose fun(self, answer: string|integer) a label or text, or a button's number from 1
---@field ignore fun(self)
---@field grant fun(self)
---@field deny fun(self)
---@field sit fun(self, prim: world.Prim)
---@field stand fun(self)
---@field attach fun(self, prim: world.Prim, point: world.Point?)
---@field detach fun(self, prim: world.Prim)
---@field drop fun(self, prim: world.Prim)
---@field pay fun(self, prim: world.Prim, amount: integer)
---@field control fun(self, held: integer) holds down these CONTROL_ keys and no others
---@field collide fun(self, prim: world.Prim)
---@field damage fun(self, target: world.Thing, amount: number, type: integer?)
---@field teleport fun(self, position: world.Position)
---@field leave fun(self)
---@field arrive fun(self)

---@class world.Parcel
---@field name string
---@field description string
---@field key lsl.Key
---@field group lsl.Key
---@field flags integer
---@field area integer
---@field landing_point world.Position?
---@field music string
---@field bans table<lsl.Key, number> a copy, with the world's time at which each lapses
---@field passes table<lsl.Key, number> the same

---@class world.Region
---@field name string
---@field hostname string
---@field rating string
---@field corner world.Position
---@field flags integer
---@field owner string
---@field experience string?
---@field ground number
---@field water number
---@field wind world.Position
---@field cloud number
---@field sun world.Position
---@field moon world.Position
---@field day_length integer
---@field day_offset integer
---@field fps number
---@field time_dilation number
---@field env table<string, string> replaces what llGetEnv gives
---@field stats table<integer, number> replaces what llGetSimStats gives
---@field parcel world.Parcel
---@field max_prims integer
---@field neighbours { north: boolean, east: boolean, south: boolean, west: boolean }
---@field grid string what osGetGridName gives
---@field max_urls integer
---@field key_value_quota integer
---@field object_quota integer bytes for an object and all that it rezzes

---@class world.HttpRequest
---@field method string
---@field url string
---@field headers table<string, string> with names in lower case
---@field body string
---@field key lsl.Key
---@field prim lsl.Key
---@field script string
---@field time number

---@alias world.HttpFake fun(request: world.HttpRequest): integer?, string?, table<string, string>?
---@alias world.HttpCall { method: string?, body: string?, headers: table<string, string>? }
---@alias world.HttpAnswer { status: integer, body: string, headers: table<string, string> }

---@class world.Http
---@field requests world.HttpRequest[] the last thousand, oldest first
---@field fake fun(pattern: string, answer: world.HttpFake|integer, body: string?, headers: table<string, string>?)
---@field fake_urls fun(are_fake: boolean?)
---@field call fun(url: string, options: world.HttpCall?, done: fun(response: world.HttpAnswer)?): world.HttpAnswer?

---@class world
---@field owner world.Avatar who owns the land, and objects by default
---@field region world.Region
---@field quiet boolean whether chat and dialogs are only signalled, and not printed
---@field http world.Http
---@field builtins table<string, fun(script: lsl.Script, ...: any): lsl.Value?>
---@field kinds table<string, "modelled"|"described"|"recorded">
local world = {}

---Puts an object in the region, with its scripts as if they had just been saved.
---@param what string|world.Description a folder, relative to the calling file, or a description
---@param options world.RezOptions?
---@return world.Prim root
function world.rez(what, options) end

---The avatar of that name, which is made if need be.
---@param name string
---@param fields table<string, any>? set on it; `key` only as it is made
---@return world.Avatar
function world.avatar(name, fields) end

---@return world.Avatar[] avatars those in the region
function world.avatars() end

---@return world.Prim[] roots of all objects, also of those that have been taken
function world.objects() end

---The prim or avatar of that key, else the first object, prim or avatar of that name.
---@param what lsl.Key|string
---@return world.Prim|world.Avatar|nil
function world.find(what) end

---@param script lsl.Script
---@return world.Prim
function world.prim_of(script) end

---@return number seconds for which this world has run, on any host
function world.time() end

---The last thousand recorded calls, oldest first.
---@param name string? only those of this builtin
---@return world.Call[]
function world.calls(name) end

return world
