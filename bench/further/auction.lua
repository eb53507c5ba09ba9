-- A silent auction board takes proxy bids on its lots, answers each bidder and sells a lot now and then.
local ROUNDS = 1100000
local LOTS = {
  "Oil painting", "Beach parcel", "Gown", "Jetty kit", "Dinner date", "Piano", "Portrait session", "Airship",
}
local BIDDERS = { "Ada Quill", "Bram Oddfellow", "cinders88", "Dov Marlin", "Esme Tamarack", "foxglove", "Gil Harbour" }
local board = {}

local seed = 2718

---@param n integer
---@return integer
local function pick(n)
  seed = bit.tobit(seed * 214013 + 2531011)
  return bit.band(bit.rshift(seed, 12), 0xFFFF) % n
end

---@param lot string
---@return table?
local function findLot(lot)
  for _, entry in ipairs(board) do
    if entry.lot == lot then return entry end
  end
  return nil
end

---@param message string
---@return string
local function bid(message)
  local who, lot, digits = message:match("^([^|]*)|([^|]*)|(%d+)")
  local offer, entry = tonumber(digits), findLot(lot)
  if not entry then
    board[#board + 1] = { lot = lot, leader = who, price = 50, limit = offer }
    return "You opened the bidding on " .. lot
  end
  if who == entry.leader then return "You already lead on " .. lot end
  local price = entry.price + (entry.price < 200 and 10 or entry.price < 1000 and 25 or 100)
  if offer < price then return "Bid at least L$" .. price end
  if offer <= entry.limit then
    entry.price = offer
    return entry.leader .. " holds " .. lot .. " at L$" .. offer
  end
  entry.leader, entry.price, entry.limit = who, math.max(price, entry.limit), offer
  return who .. " takes " .. lot .. " at L$" .. entry.price
end

local sum, raised, reply = 0, 0, ""
for i = 1, ROUNDS do
  local who = BIDDERS[pick(7) + 1]
  local lot = LOTS[pick(8) + 1]
  reply = bid(who .. "|" .. lot .. "|" .. 50 + pick(2000))
  sum = bit.tobit(sum * 31 + #reply)
  if i % 6 == 0 then raised = raised + table.remove(board, 1).price end
end
print(sum .. " " .. raised .. " " .. reply)
