/* Checks linkers, builtins and tokens. Usage: builtins native|interpreter */

#include "host.h"

static Host evaluator(lunatik_Linker *linker, const char *expression)
{
    char code[1000];
    snprintf(code, sizeof code, "string f() { return (string)(%s); }", expression);
    return start(linker, code);
}

static int gives(lunatik_Linker *linker, const char *expression, const char *wanted)
{
    Host host = evaluator(linker, expression);
    int same = f_gives(host.script, wanted);
    finish(host);
    return same;
}

static int faults(lunatik_Linker *linker, const char *expression, const char *wanted)
{
    Host host = evaluator(linker, expression);
    int same = call_f(host.script, NULL) == LUNATIK_ERRFAULT && strstr(lunatik_error(), wanted);
    finish(host);
    return same;
}

static void supply(lunatik_Linker *linker, const char *signature, lunatik_builtin_t function, void *data)
{
    OK(lunatik_linker_builtin(linker, signature, 0, function, data, NULL));
}

BUILTIN(last)
{
    *result = arguments[count - 1];
    return LUNATIK_OK;
}

BUILTIN(describe)
{
    char text[200];
    lunatik_Text script;
    lunatik_ValueRef item;
    CHECK(count == 3 && lunatik_caller_data(caller) == &tier);
    OK(lunatik_caller_script(caller, &script));
    FAILS(lunatik_list_get(&arguments[2], 2, &item), LUNATIK_ERRARG, "no index 2");
    FAILS(lunatik_list_get(&arguments[0], 0, &item), LUNATIK_ERRTYPE, "not a list");
    OK(lunatik_list_get(&arguments[2], 1, &item));
    CHECK(item.type == LUNATIK_TKEY);
    snprintf(text, sizeof text, "%s %.*s %.*s %g %zu %.*s", (char *)data, SHOW(script), SHOW(arguments[0].as.text),
             arguments[1].as.vector[2], arguments[2].as.list.count, SHOW(item.as.text));
    OK(lunatik_caller_spend(caller, 100));
    OK(lunatik_caller_set_result(caller, &STRING(text)));
    memset(text, 0, sizeof text);
    return LUNATIK_OK;
}

BUILTIN(pair) { return lunatik_caller_set_result(caller, &LIST(arguments, 2)); }

static void every_type_crosses_both_ways(int flags)
{
    lunatik_Linker *linker = new_linker();
    const char *signatures[] = {"integer i(...)", "float x(...)",    "string s(...)", "key k(...)",
                                "vector v(...)",  "rotation r(...)", "list l(...)"};
    for (int i = 0; i < 7; i++)
        OK(lunatik_linker_builtin(linker, signatures[i], flags, last, NULL, NULL));
    OK(lunatik_linker_builtin(linker, "string describe(string s, vector v, list l)", flags, describe, "hi", NULL));
    OK(lunatik_linker_builtin(linker, "list pair(integer a, string b)", flags, pair, NULL, NULL));
    CHECK(gives(linker, "llList2CSV([i(7), (integer)x(2), s(\"é\"), k(\"k\"), v(<1,2,3>) == <1,2,3>, "
                        "r(<1,2,3,4>) == <1,2,3,4>] + l([8, \"a text that is not short\"]) + l([]) + pair(5, \"b\"))",
                "7, 2, é, k, 1, 1, 8, a text that is not short, 5, b"));
    CHECK(gives(linker, "describe(\"t\", <1,2,3>, [1, (key)\"k\"])", "hi s t 3 2 k"));
    CHECK(gives(linker, "l(1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,[18,19])", "1819"));
    CHECK(faults(linker, "i(\"text\")", "integer"));
    lunatik_linker_delete(linker);
}

BUILTIN(refuse) { return lunatik_caller_fault(caller, "no such CPU"); }

BUILTIN(fail) { return 77; }

BUILTIN(nothing) { return LUNATIK_OK; }

BUILTIN(give)
{
    *result = *(lunatik_ValueRef *)data;
    return LUNATIK_OK;
}

static void a_builtin_that_fails_faults_its_script(void)
{
    lunatik_ValueRef empty = LIST(NULL, 0), nested = LIST(&empty, 1), lost = LIST(NULL, 2);
    lunatik_ValueRef broken = STRING("\xff"), unknown = {99, {0}};
    lunatik_Linker *linker = new_linker();
    supply(linker, "integer refuse()", refuse, NULL);
    supply(linker, "integer fail()", fail, NULL);
    supply(linker, "integer nothing()", nothing, NULL);
    supply(linker, "list nested()", give, &nested);
    supply(linker, "list lost()", give, &lost);
    supply(linker, "string broken()", give, &broken);
    supply(linker, "string unknown()", give, &unknown);
    CHECK(faults(linker, "refuse()", "refuse: no such CPU"));
    CHECK(faults(linker, "fail()", "status 77"));
    CHECK(faults(linker, "nothing()", "there is none"));
    CHECK(faults(linker, "nested()", "cannot hold a list"));
    CHECK(faults(linker, "lost()", "NULL"));
    CHECK(faults(linker, "broken()", "UTF-8"));
    CHECK(faults(linker, "unknown()", "99"));
    lunatik_linker_delete(linker);
}

BUILTIN(nap) { return lunatik_caller_sleep(caller, 3 * SECOND); }

static void lsls_own_signatures_constants_and_delays_are_replaced(void)
{
    lunatik_Linker *linker = new_linker();
    supply(linker, "integer llAbs(integer n)", last, NULL);
    supply(linker, "string llGetPos(string s)", last, NULL);
    OK(lunatik_linker_constant(linker, "PI", &INTEGER(3)));
    OK(lunatik_linker_constant(linker, "HOST_NAME", &STRING("here")));
    CHECK(gives(linker, "llList2CSV([llAbs(-1), llGetPos(\"x\"), PI, HOST_NAME])", "-1, x, 3, here"));
    FAILS(lunatik_linker_constant(linker, "TRUE", &INTEGER(3)), LUNATIK_ERRARG, "TRUE");
    FAILS(lunatik_linker_event(linker, "timer()"), LUNATIK_ERRARG, "timer");
    FAILS(lunatik_linker_delay(linker, "llNothing", 0), LUNATIK_ERRARG, "no builtin");

    supply(linker, "nap()", nap, NULL);
    supply(linker, "llSetPos(vector v)", nothing, NULL);
    supply(linker, "llSetRot(rotation r)", nothing, NULL);
    OK(lunatik_linker_delay(linker, "llSetRot", SECOND));
    Host host = start(linker, "list tenths; lap() { tenths += llRound(10 * llGetAndResetTime()); }"
                              "string f() { llResetTime(); nap(); lap(); llSetPos(ZERO_VECTOR); lap();"
                              "    llSetRot(ZERO_ROTATION); lap(); return llList2CSV(tenths); }");
    CHECK(f_gives(host.script, "30, 2, 10"));
    finish(host);
    lunatik_linker_delete(linker);
}

BUILTIN(own_name)
{
    int type;
    OK(lunatik_caller_builtin(caller, &result->as.text, &type));
    result->type = type;
    return equals(result->as.text, "llGetObjectDesc") ? LUNATIK_DECLINED : LUNATIK_OK;
}

static void the_catch_all_gets_what_is_declared_and_what_the_engine_lacks(void)
{
    lunatik_Linker *linker = new_linker();
    supply(linker, "key remote(...)", refuse, NULL);
    OK(lunatik_linker_declare(linker, "key remote(...)"));
    OK(lunatik_linker_catch_all(linker, own_name, NULL, NULL));
    CHECK(gives(linker, "(string)remote(1) + llGetObjectName() + llToUpper(\"x\")", "remotellGetObjectNameX"));
    CHECK(faults(linker, "llGetObjectDesc()", "nobody supplies"));
    lunatik_linker_delete(linker);
}

static void count_call(void *counter) { ++*(int *)counter; }

static void data_is_finalised_once_after_its_last_user(void)
{
    int finalised = 0, refused = 0;
    lunatik_Linker *linker = new_linker();
    FAILS(lunatik_linker_builtin(linker, "integer PI()", 0, last, &refused, count_call), LUNATIK_ERRARG, "PI");
    FAILS(lunatik_linker_builtin(linker, "a()", 0, NULL, &refused, count_call), LUNATIK_ERRARG, "function");
    FAILS(lunatik_linker_builtin(linker, "a()", 8, last, &refused, count_call), LUNATIK_ERRARG, "flags");
    FAILS(lunatik_linker_builtin(linker, NULL, 0, last, &refused, count_call), LUNATIK_ERRARG, "signature");
    FAILS(lunatik_linker_catch_all(NULL, last, &refused, count_call), LUNATIK_ERRARG, "linker");
    CHECK(refused == 5);

    OK(lunatik_linker_builtin(linker, "integer same(integer n)", 0, last, &finalised, count_call));
    Host first = evaluator(linker, "same(1)"), second = evaluator(linker, "same(2)");
    lunatik_linker_delete(linker);
    finish(first);
    CHECK(f_gives(second.script, "2") && finalised == 0);
    OK(lunatik_close(second.state));
    CHECK(finalised == 1);
    lunatik_instance_delete(second.script);
    CHECK(finalised == 1);
}

static Host current;

BUILTIN(look_in)
{
    lunatik_Info info = {.size = sizeof info};
    FAILS(lunatik_close(current.state), LUNATIK_ERRARG, "locked");
    FAILS(lunatik_run(current.state, 0), LUNATIK_ERRARG, "locked");
    OK(post(current.script, "touch", 1));
    *result = INTEGER(lunatik_instance_info(current.script, &info));
    return LUNATIK_OK;
}

static void only_a_reentrant_builtin_can_lock_its_state(void)
{
    char wanted[20];
    lunatik_Linker *linker = new_linker();
    supply(linker, "integer near()", look_in, NULL);
    OK(lunatik_linker_builtin(linker, "integer far()", LUNATIK_REENTRANT, look_in, NULL, NULL));
    current = evaluator(linker, "llList2CSV([near(), far()])");
    snprintf(wanted, sizeof wanted, "%d, %d", LUNATIK_ERRARG, LUNATIK_OK);
    CHECK(f_gives(current.script, wanted));
    finish(current);
    lunatik_linker_delete(linker);
}

static lunatik_Token *_Atomic pending;

BUILTIN(ask)
{
    lunatik_Token *token;
    OK(lunatik_caller_defer(caller, &token));
    pending = token;
    return LUNATIK_OK;
}

static lunatik_Token *next_token(void)
{
    lunatik_Token *token;
    while (!(token = atomic_exchange(&pending, NULL)))
        usleep(1000);
    return token;
}

static void *answer_five(UNUSED void *nothing)
{
    OK(lunatik_token_answer(next_token(), &INTEGER(41)));
    OK(lunatik_token_fail(next_token(), "no such row"));
    OK(lunatik_token_answer(next_token(), &STRING("x")));
    FAILS(lunatik_token_answer(next_token(), &STRING("\xff")), LUNATIK_ERRARG, "UTF-8");
    FAILS(lunatik_token_fail(next_token(), NULL), LUNATIK_ERRARG, "reason");
    return NULL;
}

static void a_token_is_answered_from_another_thread_or_too_late(void)
{
    pthread_t thread;
    lunatik_Linker *linker = new_linker();
    supply(linker, "integer ask()", ask, NULL);
    CHECK(pthread_create(&thread, NULL, answer_five, NULL) == 0);
    CHECK(gives(linker, "ask() + 1", "42"));
    CHECK(faults(linker, "ask()", "ask: no such row"));
    CHECK(faults(linker, "ask()", "integer"));
    CHECK(faults(linker, "ask()", "UTF-8"));
    CHECK(faults(linker, "ask()", "dropped its token"));
    CHECK(pthread_join(thread, NULL) == 0);

    Host host = start(linker, "default { state_entry() { ask(); } }");
    OK(lunatik_run_ready(host.state, SECOND, NULL));
    lunatik_Token *before_reset = next_token();
    OK(lunatik_instance_reset(host.script));
    OK(lunatik_token_answer(before_reset, &INTEGER(1)));
    OK(lunatik_run_ready(host.state, SECOND, NULL));
    CHECK(info_of(host.script).activity == LUNATIK_SCRIPT_WAITING);
    finish(host);
    OK(lunatik_token_answer(next_token(), &INTEGER(1)));
    lunatik_linker_delete(linker);
}

static void glue_wraps_a_builtin_of_cs(void)
{
    lunatik_Linker *linker = new_linker();
    supply(linker, "integer same(integer n)", last, NULL);
    Host host = evaluator(linker, "same(3)");
    const char *glue = "require('lsl').builtin('same', function(script, n) return 100 + script:original(n) end)";
    OK(lunatik_runstring(host.state, glue, NULL, NULL));
    CHECK(f_gives(host.script, "103"));
    finish(host);
    lunatik_linker_delete(linker);
}

int main(int argc, char **argv)
{
    set_up(argc, argv);
    /* Not last: valgrind takes a handle of mlua's for lost if another thread is still letting go of the glue at exit. */
    glue_wraps_a_builtin_of_cs();
    every_type_crosses_both_ways(0);
    every_type_crosses_both_ways(LUNATIK_REENTRANT);
    a_builtin_that_fails_faults_its_script();
    lsls_own_signatures_constants_and_delays_are_replaced();
    the_catch_all_gets_what_is_declared_and_what_the_engine_lacks();
    data_is_finalised_once_after_its_last_user();
    only_a_reentrant_builtin_can_lock_its_state();
    a_token_is_answered_from_another_thread_or_too_late();
    return 0;
}
