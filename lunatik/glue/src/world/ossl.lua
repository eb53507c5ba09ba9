-- The module `world.ossl`. Requiring it declares the functions of OpenSimulator that the world has.

local _, members = ...
local lsl = require "lsl"
require "world"

members.functions.declare_ossl()
lsl.constant("CHANGED_REGION_RESTART", lsl.constants.CHANGED_REGION_START)
