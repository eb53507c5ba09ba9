-- The module `world.ossl`. Requiring it declares the functions of OpenSimulator that the world has.

local _, members = ...
require "world"

members.functions.declare_ossl()
