-- `world.http`: faked requests and URLs.

return { fake_urls = function() end }
