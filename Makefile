# `make` builds the command and the C library. `make install` only copies, so root needs no Rust.
# docs/install.md has the variables.

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
CARGO_TARGET_DIR ?= target
BUILT ?= $(CARGO_TARGET_DIR)/release
VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)

# Both are written into the unit and the pkg-config file.
ifneq ($(words $(PREFIX) $(LIBDIR)) $(words $(filter /%,$(PREFIX) $(LIBDIR))),2 2)
$(error PREFIX and LIBDIR must be absolute paths without spaces, and are "$(PREFIX)" and "$(LIBDIR)")
endif

# Calls $1 with each installed path, its mode, and a command that prints its content.
# The headers have a folder of their own, so that Lua's do not hide those of another Lua.
define each_file
$(call $1,$(PREFIX)/bin/lunatik,755,cat "$(BUILT)/lunatik")
$(call $1,$(LIBDIR)/liblunatik.so,755,cat "$(BUILT)/liblunatik.so")
$(call $1,$(LIBDIR)/liblunatik.a,644,cat "$(BUILT)/liblunatik.a")
$(call $1,$(LIBDIR)/pkgconfig/lunatik.pc,644,$(fill_in) packaging/lunatik.pc.in)
$(foreach name,$(headers),$(call $1,$(PREFIX)/include/lunatik/$(name),644,cat "$(BUILT)/include/$(name)"))
$(foreach page,$(wildcard man/*),$(call $1,$(call man_path,$(page)),644,cat $(page)))
$(call $1,$(share)/bash-completion/completions/lunatik,644,$(completions) bash)
$(call $1,$(share)/zsh/site-functions/_lunatik,644,$(completions) zsh)
$(call $1,$(share)/fish/vendor_completions.d/lunatik.fish,644,$(completions) fish)
$(call $1,$(share)/systemd/user/lunatik.service,644,$(fill_in) packaging/lunatik.service.in)
$(call $1,$(share)/doc/lunatik/LICENSE,644,cat LICENSE)
endef

share = $(PREFIX)/share
headers = lunatik.h lua.h luaconf.h lauxlib.h lualib.h
man_path = $(share)/man/man$(subst .,,$(suffix $1))/$(notdir $1)
completions = "$(BUILT)/lunatik" completions
fill_in = sed -e 's|@PREFIX@|$(PREFIX)|' -e 's|@LIBDIR@|$(LIBDIR)|' -e 's|@VERSION@|$(VERSION)|'

# By renaming, so that a failure leaves the old file whole, and a running daemon keeps the one that it has.
define put
@install -D -m $2 /dev/null "$(DESTDIR)$1.new"
@$3 >"$(DESTDIR)$1.new" || { rm "$(DESTDIR)$1.new"; exit 1; }
@mv "$(DESTDIR)$1.new" "$(DESTDIR)$1" && echo "installed $(DESTDIR)$1"

endef

define remove
@rm -fv "$(DESTDIR)$1"

endef

.PHONY: all install uninstall
.NOTPARALLEL:

all:
	cargo build --release --locked -p lunatik-cli -p lunatik-c --features "$(FEATURES)"

install:
	@test -e "$(BUILT)/lunatik" -a -e "$(BUILT)/liblunatik.so" || { echo 'run `make` first' >&2; exit 1; }
	$(call each_file,put)

uninstall:
	$(call each_file,remove)
	@rm -dfv "$(DESTDIR)$(PREFIX)/include/lunatik" "$(DESTDIR)$(share)/doc/lunatik"
