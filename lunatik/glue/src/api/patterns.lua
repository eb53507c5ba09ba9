-- Regular expressions. A bad pattern may be a script's, so it is a result, and raises no error.

local native, values, lunatik = ...

local error, maxinteger, tointeger, type = error, math.maxinteger, math.tointeger, type
local expect = values.expect

---A regular expression of Second Life's, in the syntax of `grep` and `search`.
---@param pattern string
---@return string
function lunatik.script_pattern(pattern)
  expect(pattern, "string", "the pattern")
  return native.script_pattern(pattern)
end

---The texts that a regular expression is found in.
---@param pattern string
---@param texts string[]
---@return string[]? found
---@return string? problem
function lunatik.grep(pattern, texts)
  expect(pattern, "string", "the pattern")
  expect(texts, "table", "the texts")
  return native.grep(pattern, texts)
end

---@param count any
---@param what string
---@return integer
local function counted(count, what)
  local whole = type(count) == "number" and tointeger(count)
  return whole and whole >= 0 and whole or error(what .. ": a whole number expected", 3)
end

---Each match of a regular expression in the texts.
---@param pattern string
---@param texts string[]
---@param skip integer? how many of the first to leave out
---@param most integer? how many to give
---@return lunatik.Matches? matches
---@return string? problem
function lunatik.search(pattern, texts, skip, most)
  expect(pattern, "string", "the pattern")
  expect(texts, "table", "the texts")
  return native.search(pattern, texts, counted(skip or 0, "skip"), counted(most or maxinteger, "most"))
end
