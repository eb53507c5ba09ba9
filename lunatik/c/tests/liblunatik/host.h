/* What the tests of engines, linkers and instances share. */

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <lunatik.h>

#include "check.h"

#define SECOND UINT64_C(1000000000)
#define INTEGER(n) ((lunatik_ValueRef){LUNATIK_TINTEGER, {.integer = (n)}})
#define STRING(s) ((lunatik_ValueRef){LUNATIK_TSTRING, {.text = {(s), strlen(s)}}})
#define LIST(first, n) ((lunatik_ValueRef){LUNATIK_TLIST, {.list = {.items = (first), .count = (n)}}})
#define SHOW(text) (int)(text).length, (text).bytes

/* Defines a builtin, which need not use all of its parameters. */
#define UNUSED __attribute__((unused))
#define BUILTIN(name)                                                                                     \
    static int name(UNUSED void *data, UNUSED lunatik_Caller *caller, UNUSED const lunatik_ValueRef *arguments, \
                    UNUSED size_t count, UNUSED lunatik_ValueRef *result)

/* The tier of every engine, which the program's argument chooses. */
static int tier;

static inline void set_up(int argc, char **argv)
{
    CHECK(argc == 2);
    tier = strcmp(argv[1], "native") == 0 ? LUNATIK_TIER_NATIVE : LUNATIK_TIER_INTERPRETER;
    alarm(300);
}

static inline int equals(lunatik_Text text, const char *wanted)
{
    return text.length == strlen(wanted) && memcmp(text.bytes, wanted, text.length) == 0;
}

static inline int contains(lunatik_Text text, const char *wanted)
{
    char copy[1000];
    snprintf(copy, sizeof copy, "%.*s", SHOW(text));
    return strstr(copy, wanted) != NULL;
}

static inline lunatik_Engine *new_engine(lunatik_Settings settings)
{
    lunatik_Engine *engine;
    settings.size = sizeof settings;
    settings.tier = tier;
    OK(lunatik_engine_new(&settings, &engine));
    return engine;
}

static inline lunatik_Linker *new_linker(void)
{
    lunatik_Linker *linker;
    OK(lunatik_linker_new(&linker));
    return linker;
}

static inline lunatik_Module *compile(lunatik_Engine *engine, lunatik_Linker *linker, const char *code)
{
    char source[2000];
    lunatik_Module *module;
    snprintf(source, sizeof source, "%s%s", code, strstr(code, "default") ? "" : " default { timer() {} }");
    OK(lunatik_module_compile(engine, linker, "s.lsl", source, strlen(source), NULL, &module));
    return module;
}

/* A state with the one script "s". The handles of its engine and its module are freed at once. */
typedef struct {
    lunatik_State *state;
    lunatik_Instance *script;
} Host;

static inline Host start_with(lunatik_Settings settings, lunatik_Linker *linker,
                              const lunatik_StateOptions *options, const char *code)
{
    Host host;
    lunatik_Engine *engine = new_engine(settings);
    lunatik_Module *module = compile(engine, linker, code);
    OK(lunatik_state_new(engine, linker, options, &host.state));
    OK(lunatik_instance_new(host.state, module, "s", &tier, &host.script));
    lunatik_module_delete(module);
    lunatik_engine_delete(engine);
    return host;
}

static inline Host start(lunatik_Linker *linker, const char *code)
{
    return start_with((lunatik_Settings){.virtual_clock = 1}, linker, NULL, code);
}

static inline void finish(Host host)
{
    OK(lunatik_close(host.state));
    lunatik_instance_delete(host.script);
}

/* Calls the script's `string f()`. */
static inline int call_f(lunatik_Instance *script, lunatik_ValueRef *result)
{
    lunatik_Function *f;
    OK(lunatik_function_find(script, "f", NULL, 0, LUNATIK_TSTRING, &f));
    int status = lunatik_function_call(f, NULL, 0, result);
    lunatik_function_delete(f);
    return status;
}

static inline int f_gives(lunatik_Instance *script, const char *wanted)
{
    lunatik_ValueRef result;
    OK(call_f(script, &result));
    if (!equals(result.as.text, wanted))
        fprintf(stderr, "f gave \"%.*s\"\n", SHOW(result.as.text));
    return equals(result.as.text, wanted);
}

/* Posts an event that takes one integer. */
static inline int post(lunatik_Instance *script, const char *name, int32_t n)
{
    lunatik_Event *event;
    OK(lunatik_event_find(NULL, name, &event));
    int status = lunatik_instance_post(script, event, &INTEGER(n), 1, NULL, 0);
    lunatik_event_delete(event);
    return status;
}

static inline lunatik_Info info_of(const lunatik_Instance *script)
{
    lunatik_Info info = {.size = sizeof info};
    OK(lunatik_instance_info(script, &info));
    return info;
}
