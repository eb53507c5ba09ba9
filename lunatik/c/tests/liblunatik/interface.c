/* Checks the interface from C. Usage: interface FIBO.lso LUNATIK-COMMAND [snapshots], beside a daemon.
 * With the last word, only snapshots and moves are checked. */

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <lunatik.h>

#include "check.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local int is_holder;
static size_t used, peak, budget = SIZE_MAX;

static void lock(void *m)
{
    CHECK(!is_holder);
    pthread_mutex_lock(m);
    is_holder = 1;
}

static void unlock(void *m)
{
    CHECK(is_holder);
    is_holder = 0;
    pthread_mutex_unlock(m);
}

/* Insists on the lock, and on being told each block's true size. */
static void *allocate(void *ud, void *block, size_t old_size, size_t new_size)
{
    CHECK(is_holder && ud == &used);
    size_t *head = block ? (size_t *)block - 2 : NULL, held = block ? old_size : 0;
    CHECK(!head || *head == old_size);
    if (new_size > held && used - held + new_size > budget)
        return NULL;
    used += new_size - held;
    peak = used > peak ? used : peak;
    if (new_size == 0) {
        free(head);
        return NULL;
    }
    head = realloc(head, new_size + 2 * sizeof *head);
    *head = new_size;
    return head + 2;
}

static lunatik_State *open_state(void) { return lunatik_newstate(allocate, &used, &mutex, lock, unlock); }

static void close_state(lunatik_State *state)
{
    OK(lunatik_close(state));
    CHECK(used == 0);
}

static int gives(lunatik_State *state, const char *code, const char *wanted)
{
    char *result;
    size_t size;
    OK(lunatik_runstring(state, code, &result, &size));
    int same = result && size == strlen(wanted) + 1 && strcmp(result, wanted) == 0;
    OK(lunatik_free(state, result, size));
    return same;
}

static void load(lunatik_State *state, const char *name, const char *code)
{
    OK(lunatik_load(state, name, code, strlen(code)));
}

static int twice(lua_State *L)
{
    lua_pushinteger(L, 2 * *(int *)lua_touserdata(L, 1));
    return 1;
}

static int refuse(lua_State *L) { return luaL_error(L, "refused %d", 7); }

static void lua_runs_and_its_errors_stay_inside(void)
{
    lunatik_State *state = lunatikL_newstate();
    char *result;
    size_t size;
    CHECK(gives(state, "return 6 * 7", "42"));
    OK(lunatik_runstring(state, "x = 1", &result, &size));
    CHECK(result == NULL && size == 0);
    FAILS(lunatik_runstring(state, "x = = 1", NULL, NULL), LUA_ERRSYNTAX, "string:1:");
    FAILS(lunatik_runstring(state, "error('no')", NULL, NULL), LUA_ERRRUN, "no");
    FAILS(lunatik_runstring(state, "while true do pcall(function() while true do end end) end", NULL, NULL),
          LUNATIK_ERRRUN, "time limit");

    int n = 21;
    OK(lunatik_runcfunction(state, twice, &n, &result, &size));
    CHECK(strcmp(result, "42") == 0);
    OK(lunatik_free(state, result, size));
    FAILS(lunatik_runcfunction(state, refuse, NULL, NULL, NULL), LUNATIK_ERRRUN, "refused 7");

    OK(lunatik_lock(state));
    lua_State *L = lunatik_getluastate(state);
    CHECK(lua_version(L) == LUA_VERSION_NUM);
    CHECK(luaL_dostring(L, "x = x + 1; return x") == LUA_OK && lua_tointeger(L, -1) == 2);
    lua_pop(L, 1);
    CHECK(gives(state, "return x", "2"));
    FAILS(lunatik_close(state), LUNATIK_ERRARG, "locked");
    OK(lunatik_unlock(state));
    FAILS(lunatik_unlock(state), LUNATIK_ERRARG, "not locked");
    OK(lunatik_close(state));
}

static void wrong_arguments_are_refused(void)
{
    char *text;
    CHECK(!lunatik_newstate(NULL, NULL, NULL, NULL, NULL) && strstr(lunatik_error(), "allocator"));
    CHECK(!lunatik_newstate(allocate, NULL, NULL, lock, NULL) && strstr(lunatik_error(), "unlock"));
    CHECK(!lunatik_alloc(NULL, 1) && !lunatik_getluastate(NULL));
    int statuses[] = {
        lunatik_close(NULL), lunatik_lock(NULL), lunatik_unlock(NULL), lunatik_free(NULL, NULL, 0),
        lunatik_runstring(NULL, "", NULL, NULL), lunatik_runcfunction(NULL, twice, NULL, NULL, NULL),
        lunatik_registerstate(NULL, "a", NULL), lunatik_load(NULL, "a", "", 0), lunatik_loadfile(NULL, "a"),
        lunatik_post(NULL, "a", "timer", NULL, 0), lunatik_call(NULL, "a", "f", NULL, 0, NULL),
        lunatik_calllua(NULL, "f", NULL, 0, NULL), lunatik_freevalue(NULL, NULL), lunatik_readlog(NULL, NULL, NULL),
        lunatik_save(NULL, NULL, 0, NULL, NULL), lunatik_restore(NULL, "", 0, NULL),
        lunatik_migrate(NULL, NULL, "a", NULL),
    };
    for (size_t i = 0; i < sizeof statuses / sizeof *statuses; i++)
        CHECK(statuses[i] == LUNATIK_ERRARG);

    lunatik_State *state = open_state();
    FAILS(lunatik_runstring(state, NULL, NULL, NULL), LUNATIK_ERRARG, "code is NULL");
    FAILS(lunatik_runstring(state, "", &text, NULL), LUNATIK_ERRARG, "size");
    FAILS(lunatik_runcfunction(state, NULL, NULL, NULL, NULL), LUNATIK_ERRARG, "function is NULL");
    FAILS(lunatik_load(state, "a.lsl", NULL, 3), LUNATIK_ERRARG, "NULL");
    FAILS(lunatik_load(state, "a.lsl", "default {", 9), LUNATIK_ERRSYNTAX, "a.lsl:1");
    FAILS(lunatik_load(state, "a.lso", "junk", 4), LUNATIK_ERRSYNTAX, "a.lso");
    FAILS(lunatik_call(state, "a", "f", NULL, 0, NULL), LUNATIK_ERRNOSCRIPT, "\"a\"");
    FAILS(lunatik_calllua(state, "print", NULL, 1, NULL), LUNATIK_ERRARG, "NULL");
    FAILS(lunatik_calllua(state, "\xff", NULL, 0, NULL), LUNATIK_ERRARG, "UTF-8");
    lunatik_Value value = {99, {0}};
    FAILS(lunatik_calllua(state, "print", &value, 1, NULL), LUNATIK_ERRARG, "99");
    value = (lunatik_Value){LUNATIK_TSTRING, {.text = NULL}};
    FAILS(lunatik_calllua(state, "print", &value, 1, NULL), LUNATIK_ERRARG, "NULL");
    value = (lunatik_Value){LUNATIK_TLIST, {.list = {&value, 1}}};
    FAILS(lunatik_calllua(state, "print", &value, 1, NULL), LUNATIK_ERRARG, "cannot hold a list");
    close_state(state);
}

static void the_allocator_serves_lua_within_the_cap(void)
{
    lunatik_State *state = open_state();
    size_t at_start = used;
    OK(lunatik_runstring(state, "big = ('x'):rep(1 << 20)", NULL, NULL));
    CHECK(used > at_start + 1000000);
    const char *bomb = "local t = {} for i = 1, 1e9 do t[i] = big .. i end";
    FAILS(lunatik_runstring(state, bomb, NULL, NULL), LUA_ERRMEM, "memory");
    CHECK(peak > 60 << 20 && peak <= 64 << 20);
    budget = 8 << 20;
    FAILS(lunatik_runstring(state, bomb, NULL, NULL), LUA_ERRMEM, "memory");
    CHECK(!lunatik_alloc(state, budget) && gives(state, "return #big", "1048576"));
    void *block = lunatik_alloc(state, 100);
    CHECK(block != NULL);
    OK(lunatik_free(state, block, 100));
    close_state(state);

    /* However early the allocator runs dry, the state is refused and all is given back. */
    for (budget = 0; (state = open_state()) == NULL; budget += 997)
        CHECK(used == 0 && strstr(lunatik_error(), "memory"));
    CHECK(budget > 0);
    close_state(state);
    budget = SIZE_MAX;
}

static lunatik_State *current;
static atomic_int noted;

/* A builtin, which calls back into another script. */
static int note(lua_State *L)
{
    lunatik_Value value = {LUNATIK_TINTEGER, {.integer = (int32_t)luaL_checkinteger(L, 2)}};
    CHECK(is_holder);
    OK(lunatik_call(current, "fibo", "fibo", &value, 1, &value));
    noted = value.as.integer;
    return 0;
}

static int export_note(lua_State *L)
{
    lua_register(L, "note", note);
    return 0;
}

static void scripts_are_loaded_called_and_posted_to(const char *image)
{
    lunatik_State *state = current = open_state();
    OK(lunatik_loadfile(state, image));
    OK(lunatik_runcfunction(state, export_note, NULL, NULL, NULL));
    load(state, "glue.lua", "require('lsl').builtin('note(integer n)', note); function same(x) return x end");
    load(state, "s.lsl",
         "list same(list l) { return l; } integer divide(integer n) { return 1 / n; }"
         "default { touch_start(integer n) { llOwnerSay(\"touched\"); note(n); } }");

    lunatik_Value items[] = {
        {LUNATIK_TINTEGER, {.integer = 25}},      {LUNATIK_TFLOAT, {.number = 0.5}},
        {LUNATIK_TSTRING, {.text = "é"}},         {LUNATIK_TKEY, {.text = "k"}},
        {LUNATIK_TVECTOR, {.vector = {1, 2, 3}}}, {LUNATIK_TROTATION, {.rotation = {1, 2, 3, 4}}},
    };
    lunatik_Value list = {LUNATIK_TLIST, {.list = {items, 6}}}, result;
    for (int by_lua = 0; by_lua < 2; by_lua++) {
        OK(by_lua ? lunatik_calllua(state, "same", &list, 1, &result)
                  : lunatik_call(state, "s", "same", &list, 1, &result));
        const lunatik_Value *got = result.as.list.items;
        CHECK(result.type == LUNATIK_TLIST && result.as.list.count == 6);
        for (int i = 0; i < 6; i++)
            CHECK(got[i].type == items[i].type);
        CHECK(got[0].as.integer == 25 && got[1].as.number == 0.5 && !strcmp(got[2].as.text, "é"));
        CHECK(!strcmp(got[3].as.text, "k") && got[4].as.vector[2] == 3 && got[5].as.rotation[3] == 4);
        OK(lunatik_freevalue(state, &result));
    }

    OK(lunatik_post(state, "s", "touch_start", items, 1));
    while (noted != 75025)
        usleep(1000);
    char *log;
    size_t size;
    OK(lunatik_readlog(state, &log, &size));
    CHECK(strstr(log, "s: ") && strstr(log, "touched"));
    OK(lunatik_free(state, log, size));

    FAILS(lunatik_post(state, "s", "timer", NULL, 0), LUNATIK_ERRDROPPED, "no handler");
    FAILS(lunatik_post(state, "s", "nothing", NULL, 0), LUNATIK_ERRARG, "no event");
    FAILS(lunatik_call(state, "s", "nothing", NULL, 0, NULL), LUNATIK_ERRARG, "no function");
    FAILS(lunatik_call(state, "s", "divide", &list, 1, NULL), LUNATIK_ERRRUN, "integer");
    items[0].as.integer = 0;
    FAILS(lunatik_call(state, "s", "divide", items, 1, &result), LUNATIK_ERRRUN, "Math Error");
    CHECK(result.type == LUNATIK_TNONE);
    close_state(state);
}

static void *count(void *state)
{
    for (int i = 0; i < 500; i++) {
        OK(lunatik_lock(state));
        OK(lunatik_runstring(state, "seen = n or 0", NULL, NULL));
        OK(lunatik_runstring(state, "n = seen + 1", NULL, NULL));
        OK(lunatik_unlock(state));
    }
    return NULL;
}

static void threads_take_turns(void)
{
    lunatik_State *state = open_state();
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, count, state);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    CHECK(gives(state, "return n", "2000"));
    close_state(state);
}

static void the_shell_comes_in_under_the_lock(void)
{
    lunatik_State *state = current = open_state();
    char nowhere[4096];
    snprintf(nowhere, sizeof nowhere, "%s.none", getenv("LUNATIK_SOCKET"));
    FAILS(lunatik_registerstate(state, "c", nowhere), LUNATIK_ERRDAEMON, "no daemon");
    OK(lunatik_registerstate(state, "c", NULL));
    FAILS(lunatik_registerstate(state, "c", NULL), LUNATIK_ERRDAEMON, "already");
    FAILS(lunatik_registerstate(state, "c/d", NULL), LUNATIK_ERRDAEMON, "slash");
    load(state, "fibo.lsl", "integer fibo(integer n) { return -n; } default { timer() { } }");
    OK(lunatik_runcfunction(state, export_note, NULL, NULL, NULL));
    CHECK(system("\"$COMMAND\" eval c 'note(nil, 3)'") == 0 && noted == -3);

    CHECK(system("\"$COMMAND\" close c") == 0);
    OK(lunatik_registerstate(state, "d", NULL));
    CHECK(system("\"$COMMAND\" eval d 'note(nil, 4)'") == 0 && noted == -4);
    close_state(state);
}

/* It rests ten frames deep in its handler until `go` is set, and only those frames know the answer. */
static const char CLIMBER[] =
    "integer go; integer depth; integer answer;"
    "integer climb(integer n) {"
    "    if (++depth == 10) { while (!go) llSleep(0.01); return 0; }"
    "    return n + climb(n + 1);"
    "}"
    "default { touch_start(integer n) { answer = climb(n); } }";

static void wait_for(lunatik_State *state, const char *script, const char *global, const char *wanted)
{
    char code[200];
    snprintf(code, sizeof code, "return require('lsl').script('%s').globals.%s", script, global);
    while (!gives(state, code, wanted))
        usleep(1000);
}

static lunatik_State *open_with_climber(void)
{
    lunatik_State *state = open_state();
    load(state, "climber.lsl", CLIMBER);
    OK(lunatik_post(state, "climber", "touch_start", &(lunatik_Value){LUNATIK_TINTEGER, {.integer = 1}}, 1));
    wait_for(state, "climber", "depth", "10");
    return state;
}

static void finish_climb(lunatik_State *state, const char *script)
{
    char code[200];
    wait_for(state, script, "answer", "0");
    snprintf(code, sizeof code, "require('lsl').script('%s').globals.go = 1", script);
    OK(lunatik_runstring(state, code, NULL, NULL));
    wait_for(state, script, "answer", "45");
}

static void a_script_is_saved_in_mid_handler(void)
{
    lunatik_State *here = open_with_climber(), *there = lunatikL_newstate();
    void *full, *bare;
    size_t full_size, bare_size;
    FAILS(lunatik_save(here, "nobody", 0, &full, &full_size), LUNATIK_ERRNOSCRIPT, "nobody");
    CHECK(full == NULL && full_size == 0);
    FAILS(lunatik_save(here, "climber", 6, &full, &full_size), LUNATIK_ERRARG, "flags");
    FAILS(lunatik_save(here, "climber", 0, &full, NULL), LUNATIK_ERRARG, "NULL");
    FAILS(lunatik_save(here, NULL, LUNATIK_NOIMAGE, &full, &full_size), LUNATIK_ERRARG, "images");
    OK(lunatik_save(here, "climber", 0, &full, &full_size));
    OK(lunatik_save(here, "climber", LUNATIK_NOIMAGE, &bare, &bare_size));
    CHECK(bare_size < full_size);
    finish_climb(here, "climber");

    FAILS(lunatik_restore(there, NULL, 1, NULL), LUNATIK_ERRARG, "NULL");
    FAILS(lunatik_restore(there, "junk", 4, NULL), LUNATIK_ERRSNAPSHOT, "not a snapshot");
    FAILS(lunatik_restore(there, full, full_size - 1, NULL), LUNATIK_ERRSNAPSHOT, "checksum");
    FAILS(lunatik_restore(there, bare, bare_size, NULL), LUNATIK_ERRRUN, "image");
    OK(lunatik_restore(there, full, full_size, NULL));
    FAILS(lunatik_restore(there, full, full_size, NULL), LUNATIK_ERREXISTS, "climber");
    OK(lunatik_restore(there, bare, bare_size, &(lunatik_Arrival){.name = "twin", .memory = 32768}));
    CHECK(gives(there, "return require('lsl').script('twin').memory_limit", "32768"));
    finish_climb(there, "climber");
    finish_climb(there, "twin");

    OK(lunatik_free(here, full, full_size));
    OK(lunatik_free(here, bare, bare_size));
    OK(lunatik_close(there));
    close_state(here);
}

static void a_state_is_saved_with_its_glue(void)
{
    lunatik_State *here = open_with_climber(), *there = lunatikL_newstate();
    load(here, "glue.lua", "function kept() return require('lunatik').store.word end");
    OK(lunatik_runstring(here, "require('lunatik').store.word = 'brought'", NULL, NULL));
    void *snapshot;
    size_t size;
    OK(lunatik_save(here, NULL, 0, &snapshot, &size));
    FAILS(lunatik_restore(here, snapshot, size, NULL), LUNATIK_ERREXISTS, "already");
    OK(lunatik_restore(there, snapshot, size, &(lunatik_Arrival){.allow_io = 1}));
    CHECK(gives(there, "return kept()", "brought"));
    CHECK(gives(there, "return io ~= nil and not require('lunatik').allowed.net", "true"));
    finish_climb(there, "climber");
    OK(lunatik_free(here, snapshot, size));
    OK(lunatik_close(there));
    close_state(here);
}

static void finish_climb_in_daemon(const char *state)
{
    setenv("STATE", state, 1);
    CHECK(system("\"$COMMAND\" eval $STATE 'require(\"lsl\").script(\"climber\").globals.go = 1'") == 0);
    while (system("\"$COMMAND\" eval $STATE 'assert(require(\"lsl\").script(\"climber\").globals.answer == 45)' "
                  ">/dev/null 2>&1") != 0)
        usleep(10000);
}

static void scripts_and_states_move_to_a_daemon(void)
{
    const char *daemon = getenv("LUNATIK_SOCKET");
    char nowhere[4096];
    snprintf(nowhere, sizeof nowhere, "%s.none", daemon);
    lunatik_Arrival arrival = {.state = "landing"};
    lunatik_State *state = open_with_climber();
    FAILS(lunatik_migrate(state, "climber", "tcp://a", NULL), LUNATIK_ERRARG, "not an address");
    FAILS(lunatik_migrate(state, "climber", nowhere, NULL), LUNATIK_ERRDAEMON, "no daemon");
    OK(lunatik_lock(state));
    FAILS(lunatik_migrate(state, "climber", daemon, &arrival), LUNATIK_ERRARG, "locked");
    OK(lunatik_unlock(state));
    OK(lunatik_migrate(state, "climber", daemon, &arrival));
    FAILS(lunatik_post(state, "climber", "timer", NULL, 0), LUNATIK_ERRMOVED, daemon);
    finish_climb_in_daemon("landing");
    close_state(state);

    /* The name is now taken there, so this one stays, and goes on. */
    state = open_with_climber();
    FAILS(lunatik_migrate(state, "climber", daemon, &arrival), LUNATIK_ERRDAEMON, "stays here");
    finish_climb(state, "climber");
    close_state(state);

    state = open_with_climber();
    OK(lunatik_migrate(state, NULL, daemon, &(lunatik_Arrival){.state = "whole"}));
    CHECK(lunatik_post(state, "climber", "timer", NULL, 0) != LUNATIK_OK);
    finish_climb_in_daemon("whole");
    close_state(state);
    CHECK(system("\"$COMMAND\" close landing && \"$COMMAND\" close whole") == 0);
}

int main(int argc, char **argv)
{
    CHECK(argc == 3 || argc == 4);
    alarm(120);
    setenv("COMMAND", argv[2], 1);
    a_script_is_saved_in_mid_handler();
    a_state_is_saved_with_its_glue();
    scripts_and_states_move_to_a_daemon();
    if (argc == 4)
        return 0;
    lua_runs_and_its_errors_stay_inside();
    wrong_arguments_are_refused();
    the_allocator_serves_lua_within_the_cap();
    scripts_are_loaded_called_and_posted_to(argv[1]);
    threads_take_turns();
    the_shell_comes_in_under_the_lock();
    return 0;
}
