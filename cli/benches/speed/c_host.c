/* Times the C interface for c_host.rs. It prints the seconds that each operation takes, at their least. */

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <lunatik.h>

/* A batch of events fits in a script's queue. */
enum { ROUNDS = 5, TIMES = 200000, BATCH = 50 };

static const char SCRIPT[] =
    "integer total;"
    "integer callHost(integer times) {"
    "    integer n; while (times--) { vector at = hostPosition(1); n += (integer)at.x; } return n;"
    "}"
    "integer next(integer n) { return n + 1; }"
    "integer take(integer unused) { integer taken = total; total = 0; return taken; }"
    "default { touch_start(integer count) { total += count; } }";

static void check(int status)
{
    if (status != LUNATIK_OK) {
        fprintf(stderr, "%s\n", lunatik_error());
        exit(1);
    }
}

static void check_count(int32_t count)
{
    if (count != TIMES) {
        fprintf(stderr, "it counted to %d\n", count);
        exit(1);
    }
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static int position(void *data, lunatik_Caller *caller, const lunatik_ValueRef *arguments, size_t count,
                    lunatik_ValueRef *result)
{
    *result = (lunatik_ValueRef){LUNATIK_TVECTOR, {.vector = {arguments[0].as.integer, 0, 0}}};
    return LUNATIK_OK;
}

static lunatik_Function *find(lunatik_Instance *script, const char *name)
{
    lunatik_Function *function;
    check(lunatik_function_find(script, name, (int[]){LUNATIK_TINTEGER}, 1, LUNATIK_TINTEGER, &function));
    return function;
}

static int32_t call(lunatik_Function *function, int32_t n)
{
    lunatik_ValueRef argument = {LUNATIK_TINTEGER, {.integer = n}}, result;
    check(lunatik_function_call(function, &argument, 1, &result));
    return result.as.integer;
}

int main(void)
{
    lunatik_Engine *engine;
    lunatik_Linker *linker;
    lunatik_Module *module;
    lunatik_State *state;
    lunatik_Instance *script;
    lunatik_Event *touch;
    check(lunatik_engine_new(&(lunatik_Settings){sizeof(lunatik_Settings), .tier = LUNATIK_TIER_NATIVE}, &engine));
    check(lunatik_linker_new(&linker));
    check(lunatik_linker_builtin(linker, "vector hostPosition(integer x)", 0, position, NULL, NULL));
    check(lunatik_module_compile(engine, linker, "calls.lsl", SCRIPT, strlen(SCRIPT), NULL, &module));
    check(lunatik_state_new(engine, linker, NULL, &state));
    check(lunatik_instance_new(state, module, "calls", NULL, &script));
    check(lunatik_event_find(NULL, "touch_start", &touch));
    lunatik_Function *call_host = find(script, "callHost"), *next = find(script, "next"), *take = find(script, "take");

    double builtins = INFINITY, calls = INFINITY, posts = INFINITY, events = INFINITY;
    for (int round = 0; round < ROUNDS; round++) {
        double start = now();
        check_count(call(call_host, TIMES));
        builtins = fmin(builtins, now() - start);

        int32_t n = 0;
        start = now();
        for (int i = 0; i < TIMES; i++)
            n = call(next, n);
        calls = fmin(calls, now() - start);
        check_count(n);

        lunatik_ValueRef one = {LUNATIK_TINTEGER, {.integer = 1}};
        double posting = 0;
        start = now();
        for (int batch = 0; batch < TIMES / BATCH; batch++) {
            posting -= now();
            for (int i = 0; i < BATCH; i++)
                check(lunatik_instance_post(script, touch, &one, 1, NULL, 0));
            posting += now();
            check(lunatik_run_ready(state, LUNATIK_FOREVER, NULL));
        }
        events = fmin(events, now() - start);
        posts = fmin(posts, posting);
        check_count(call(take, 0));
    }
    printf("%g %g %g %g\n", builtins / TIMES, calls / TIMES, posts / TIMES, events / TIMES);
    return lunatik_close(state);
}
