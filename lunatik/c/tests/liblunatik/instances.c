/* Checks engines, modules, instances, events, calls and callbacks. Usage: instances native|interpreter */

#include "host.h"

static const int ONE_INTEGER[] = {LUNATIK_TINTEGER};

static void settings_of_an_older_or_a_newer_program_are_read(void)
{
    lunatik_Engine *engine;
    lunatik_Settings *older = calloc(1, sizeof *older);
    older->size = offsetof(lunatik_Settings, script_memory);
    older->script_memory = UINT32_MAX;
    OK(lunatik_engine_new(older, &engine));
    lunatik_engine_delete(engine);
    older->size = sizeof *older;
    FAILS(lunatik_engine_new(older, &engine), LUNATIK_ERRARG, "script_memory");
    older->size = 0;
    FAILS(lunatik_engine_new(older, &engine), LUNATIK_ERRARG, "sizeof(lunatik_Settings)");
    CHECK(engine == NULL);
    free(older);

    struct {
        lunatik_Settings known;
        uint64_t added;
    } newer = {{.size = sizeof newer}, 0};
    OK(lunatik_engine_new(&newer.known, &engine));
    lunatik_engine_delete(engine);
    newer.added = 1;
    FAILS(lunatik_engine_new(&newer.known, &engine), LUNATIK_ERRARG, "lacks");

    Host host = start_with((lunatik_Settings){.script_memory = 20000}, NULL, NULL, "");
    lunatik_Info shorter = {.size = offsetof(lunatik_Info, name), .name = {"kept", 4}};
    OK(lunatik_instance_info(host.script, &shorter));
    CHECK(shorter.memory_limit == 20000 && equals(shorter.name, "kept"));
    finish(host);
}

BUILTIN(own_number)
{
    *result = INTEGER(*(int *)lunatik_caller_data(caller));
    return LUNATIK_OK;
}

static void states_share_an_engine_and_a_module_and_scripts_keep_their_data(void)
{
    int numbers[] = {0, 1, 2, 3};
    lunatik_Engine *engine = new_engine((lunatik_Settings){.workers = 2});
    lunatik_Linker *linker = new_linker();
    OK(lunatik_linker_builtin(linker, "integer own()", 0, own_number, NULL, NULL));
    lunatik_Module *module = compile(engine, linker, "integer n = -1; string f() { return (string)n; }"
                                                     "default { state_entry() { n = own(); } }");
    lunatik_State *states[2], *bare;
    lunatik_Instance *scripts[4], *found;
    for (int i = 0; i < 4; i++) {
        if (i < 2)
            OK(lunatik_state_new(engine, linker, NULL, &states[i]));
        OK(lunatik_instance_new(states[i % 2], module, i < 2 ? "a" : "b", &numbers[i], &scripts[i]));
    }
    for (int i = 0; i < 4; i++) {
        while (info_of(scripts[i]).activity != LUNATIK_SCRIPT_IDLE)
            usleep(1000);
        CHECK(f_gives(scripts[i], (char[]){'0' + i, 0}));
        lunatik_instance_delete(scripts[i]);
    }
    OK(lunatik_instance_find(states[1], "b", &found));
    CHECK(lunatik_instance_data(found) == &numbers[3]);
    lunatik_instance_delete(found);
    FAILS(lunatik_instance_find(states[1], "c", &found), LUNATIK_ERRNOSCRIPT, "\"c\"");

    OK(lunatik_state_new(engine, NULL, NULL, &bare));
    CHECK(lunatik_instance_new(bare, module, "a", NULL, &found) != LUNATIK_OK && strstr(lunatik_error(), "own()"));
    OK(lunatik_close(bare));
    bare = lunatikL_newstate();
    FAILS(lunatik_instance_new(bare, module, "a", NULL, &found), LUNATIK_ERRARG, "another engine");
    OK(lunatik_close(bare));
    lunatik_engine_delete(engine);
    lunatik_linker_delete(linker);
    lunatik_module_delete(module);
    OK(lunatik_close(states[0]));
    OK(lunatik_close(states[1]));
}

static void a_module_comes_from_source_with_macros_or_from_an_image(void)
{
    const char *code = "string f() { return WORD + (string)ONE; } default { timer() {} }";
    const char *defines[] = {"WORD=\"a=b\"", "ONE"};
    lunatik_Language language = {.size = sizeof language, .defines = defines, .define_count = 2};
    lunatik_Engine *engine = new_engine((lunatik_Settings){0});
    lunatik_Module *module, *copy;
    FAILS(lunatik_module_compile(engine, NULL, "m.lsl", code, strlen(code), NULL, &module), LUNATIK_ERRSYNTAX,
          "m.lsl:1:21: ");
    CHECK(strstr(strchr(lunatik_error(), '\n'), "ONE") && module == NULL);
    FAILS(lunatik_module_compile(engine, NULL, "m.lso", "junk", 4, NULL, &module), LUNATIK_ERRSYNTAX, "m.lso");
    OK(lunatik_module_compile(engine, NULL, "m.lsl", code, strlen(code), &language, &module));

    const void *image;
    size_t size;
    Host host;
    OK(lunatik_module_image(module, &image, &size));
    OK(lunatik_module_compile(engine, NULL, "m.lso", image, size, NULL, &copy));
    OK(lunatik_state_new(engine, NULL, NULL, &host.state));
    OK(lunatik_instance_new(host.state, copy, "m", NULL, &host.script));
    CHECK(f_gives(host.script, "a=b1"));
    finish(host);
    lunatik_module_delete(module);
    lunatik_module_delete(copy);
    lunatik_engine_delete(engine);
}

static void a_function_is_checked_once_and_its_result_is_read_in_place(void)
{
    Host host = start(NULL, "list more(list l, float x) { return l + x; } integer div(integer n) { return 6 / n; }");
    lunatik_Function *more, *divide;
    lunatik_ValueRef word = STRING("a text that is not short"), arguments[] = {LIST(&word, 1), INTEGER(2)}, item;
    FAILS(lunatik_function_find(host.script, "div", NULL, 0, LUNATIK_TFLOAT, &divide), LUNATIK_ERRTYPE,
          "integer div(integer)");
    FAILS(lunatik_function_find(host.script, "div", NULL, 0, 99, &divide), LUNATIK_ERRTYPE, "99");
    FAILS(lunatik_function_find(host.script, "none", NULL, 0, 0, &divide), LUNATIK_ERRARG, "no function");
    OK(lunatik_function_find(host.script, "more", (int[]){LUNATIK_TLIST, LUNATIK_TFLOAT}, 2, LUNATIK_TLIST, &more));
    OK(lunatik_function_call(more, arguments, 2, &arguments[0]));
    OK(lunatik_function_call(more, arguments, 2, &arguments[0]));
    CHECK(arguments[0].as.list.count == 3);
    OK(lunatik_list_get(&arguments[0], 0, &item));
    CHECK(equals(item.as.text, "a text that is not short"));
    OK(lunatik_list_get(&arguments[0], 2, &item));
    CHECK(item.type == LUNATIK_TFLOAT && item.as.number == 2);

    OK(lunatik_function_find(host.script, "div", ONE_INTEGER, 1, LUNATIK_TINTEGER, &divide));
    FAILS(lunatik_function_call(divide, &word, 1, &item), LUNATIK_ERRTYPE, "integer, not string");
    FAILS(lunatik_function_call(divide, NULL, 0, &item), LUNATIK_ERRTYPE, "takes 1 argument");
    FAILS(lunatik_function_call(divide, NULL, 1, &item), LUNATIK_ERRARG, "NULL");
    OK(lunatik_function_call(divide, &INTEGER(3), 1, &item));
    CHECK(item.as.integer == 2);
    FAILS(lunatik_function_call(divide, &INTEGER(0), 1, &item), LUNATIK_ERRFAULT, "Math Error");
    CHECK(item.type == LUNATIK_TNONE && contains(info_of(host.script).fault, "Math Error"));
    finish(host);
    lunatik_function_delete(more);
    lunatik_function_delete(divide);
}

static void a_call_ends_with_its_budget_and_the_script_serves_on(void)
{
    Host host = start(NULL, "spin(integer n) { while (n); } nap(integer n) { llSleep(n); }");
    lunatik_Function *spin, *nap;
    OK(lunatik_function_find(host.script, "spin", ONE_INTEGER, 1, LUNATIK_TNONE, &spin));
    OK(lunatik_function_find(host.script, "nap", ONE_INTEGER, 1, LUNATIK_TNONE, &nap));
    FAILS(lunatik_function_call(nap, &INTEGER(60), 1, NULL), LUNATIK_ERRBUDGET, "5s");
    OK(lunatik_function_limit_time(nap, SECOND));
    FAILS(lunatik_function_call(nap, &INTEGER(2), 1, NULL), LUNATIK_ERRBUDGET, "1s");
    OK(lunatik_function_limit_time(nap, LUNATIK_FOREVER));
    OK(lunatik_function_call(nap, &INTEGER(60), 1, NULL));
    OK(lunatik_function_limit_fuel(spin, 1000));
    FAILS(lunatik_function_call(spin, &INTEGER(1), 1, NULL), LUNATIK_ERRBUDGET, "budget");
    OK(lunatik_function_call(spin, &INTEGER(0), 1, NULL));
    lunatik_function_delete(spin);
    lunatik_function_delete(nap);
    finish(host);
}

static atomic_int noted;

BUILTIN(note)
{
    lunatik_ValueRef detail, item;
    OK(lunatik_caller_detail(caller, &detail));
    OK(lunatik_list_get(&detail, 1, &item));
    CHECK(detail.as.list.count == 2 && equals(item.as.text, "sender"));
    noted += (int)arguments[0].as.number;
    return LUNATIK_OK;
}

static lunatik_Event *packet;

static void *post_ten_packets(void *script)
{
    lunatik_ValueRef detail[] = {INTEGER(1), STRING("sender")};
    for (int i = 0; i < 10; i++)
        OK(lunatik_instance_post(script, packet, &INTEGER(7), 1, detail, 2));
    return NULL;
}

static void a_post_brings_its_detail_and_does_not_wait_for_the_lock(void)
{
    lunatik_Linker *linker = new_linker();
    OK(lunatik_linker_event(linker, "packet(float size)"));
    OK(lunatik_linker_builtin(linker, "note(float size)", 0, note, NULL, NULL));
    FAILS(lunatik_event_find(NULL, "packet", &packet), LUNATIK_ERRARG, "no event");
    OK(lunatik_event_find(linker, "packet", &packet));
    Host host = start_with((lunatik_Settings){.workers = 1}, linker, NULL, "default { packet(float n) { note(n); } }");
    pthread_t threads[4];
    OK(lunatik_lock(host.state));
    for (int i = 0; i < 4; i++)
        CHECK(pthread_create(&threads[i], NULL, post_ten_packets, host.script) == 0);
    for (int i = 0; i < 4; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
    CHECK(noted == 0);
    OK(lunatik_unlock(host.state));
    /* Each round must wake the worker again. */
    for (int wanted = 280; wanted < 2000; wanted += 70) {
        while (noted != wanted)
            usleep(100);
        post_ten_packets(host.script);
    }
    lunatik_ValueRef empty = LIST(NULL, 0);
    FAILS(lunatik_instance_post(host.script, packet, &empty, 1, NULL, 0), LUNATIK_ERRTYPE, "float, not list");
    FAILS(lunatik_instance_post(host.script, packet, &INTEGER(1), 1, &empty, 1), LUNATIK_ERRTYPE, "hold a list");
    finish(host);

    host = start(linker, "");
    FAILS(lunatik_instance_post(host.script, packet, &INTEGER(1), 1, NULL, 0), LUNATIK_ERRDROPPED, "no handler");
    lunatik_Event *timer;
    OK(lunatik_event_find(NULL, "timer", &timer));
    for (int i = 0; i < 65536; i++)
        OK(lunatik_instance_post(host.script, timer, NULL, 0, NULL, 0));
    FAILS(lunatik_instance_post(host.script, timer, NULL, 0, NULL, 0), LUNATIK_ERRDROPPED, "too many");
    finish(host);
    lunatik_event_delete(timer);
    lunatik_event_delete(packet);
    lunatik_linker_delete(linker);
}

#define RECORD(log, ...) snprintf((char *)(log) + strlen(log), 200, __VA_ARGS__)

static void record_name(void *log, lunatik_Text name) { RECORD(log, "%.*s;", SHOW(name)); }

static void record_output(void *log, int kind, lunatik_Text script, lunatik_Text text)
{
    RECORD(log, "%d %.*s %.4s;", kind, SHOW(script), text.length >= 4 ? text.bytes : "");
}

static void record_fault(void *log, const lunatik_Instance *script, const lunatik_Fault *fault)
{
    CHECK(fault->kind == LUNATIK_FAULT_MATH && contains(fault->message, "Math Error"));
    RECORD(log, "%.*s:%u;", SHOW(fault->file), fault->line);
    OK(lunatik_instance_reset(script));
}

static void record_state(void *log, const lunatik_Instance *script, lunatik_Text name)
{
    CHECK(lunatik_instance_data(script) == &tier);
    RECORD(log, "%.*s handles ", SHOW(name));
    OK(lunatik_instance_handlers(script, record_name, log));
}

static void callbacks_hear_of_output_faults_and_lsl_states(void)
{
    char log[2000] = "";
    lunatik_StateOptions options = {sizeof options, "plaza", log, record_output, record_fault, record_state};
    Host host = start_with((lunatik_Settings){.virtual_clock = 1}, NULL, &options,
                           "default { touch(integer n) { print(\"said\"); state open; } }\n"
                           "state open { touch(integer n) { n = 1 / n; } moving_end() {} }");
    for (int i = 0; i < 2; i++) {
        OK(post(host.script, "touch", 0));
        OK(lunatik_run(host.state, LUNATIK_FOREVER));
    }
    const char *wanted = "0 s said;open handles touch;moving_end;2 s Math;s.lsl:2;default handles touch;";
    CHECK(strcmp(log, wanted) == 0 || !fprintf(stderr, "the log is \"%s\"\n", log));
    OK(lunatik_close(host.state));
    FAILS(lunatik_instance_stop(host.script), LUNATIK_ERRSTATE, "plaza");
    FAILS(post(host.script, "touch", 0), LUNATIK_ERRSTATE, "plaza");
    lunatik_instance_delete(host.script);
}

static const char COUNTER[] = "integer total; string f() { return (string)total; }"
                              "default { touch(integer n) { llSleep(2); while (n--) total++; } }";

static void a_script_is_stopped_started_reset_and_timed(void)
{
    uint64_t time;
    Host host = start_with((lunatik_Settings){.virtual_clock = 1, .time_scripts = 1}, NULL, NULL, COUNTER);
    OK(post(host.script, "touch", 100000));
    OK(lunatik_run_ready(host.state, SECOND, &time));
    CHECK(time > SECOND && time <= 2 * SECOND && info_of(host.script).activity == LUNATIK_SCRIPT_SLEEPING);
    OK(lunatik_instance_stop(host.script));
    OK(lunatik_run_ready(host.state, SECOND, &time));
    CHECK(time == LUNATIK_FOREVER && info_of(host.script).activity == LUNATIK_SCRIPT_STOPPED);
    OK(lunatik_instance_start(host.script));
    OK(lunatik_run(host.state, LUNATIK_FOREVER));
    CHECK(f_gives(host.script, "100000"));
    OK(lunatik_instance_time(host.script, &time));
    CHECK(time > 1000);
    OK(lunatik_instance_reset(host.script));
    CHECK(f_gives(host.script, "0"));
    finish(host);

    host = start(NULL, COUNTER);
    FAILS(lunatik_instance_time(host.script, &time), LUNATIK_ERRARG, "time_scripts");
    finish(host);
}

static void a_script_is_saved_asleep_and_goes_on_elsewhere(void)
{
    Host here = start(NULL, COUNTER), there = start(NULL, "");
    lunatik_Snapshot *full, *bare;
    lunatik_Instance *copy;
    const void *bytes;
    size_t size;
    OK(post(here.script, "touch", 5));
    OK(lunatik_run(here.state, SECOND));
    FAILS(lunatik_instance_save(here.script, 6, &full), LUNATIK_ERRARG, "flags");
    OK(lunatik_instance_save(here.script, 0, &full));
    OK(lunatik_instance_save(here.script, LUNATIK_NOIMAGE, &bare));
    finish(here);

    OK(lunatik_snapshot_bytes(bare, &bytes, &size));
    FAILS(lunatik_instance_restore(there.state, bytes, size, "copy", NULL, &copy), LUNATIK_ERRRUN, "image");
    OK(lunatik_snapshot_bytes(full, &bytes, &size));
    FAILS(lunatik_instance_restore(there.state, bytes, size - 1, "copy", NULL, &copy), LUNATIK_ERRSNAPSHOT, "checksum");
    FAILS(lunatik_instance_restore(there.state, bytes, size, "s", NULL, &copy), LUNATIK_ERREXISTS, "\"s\"");
    OK(lunatik_instance_restore(there.state, bytes, size, "copy", &size, &copy));
    CHECK(lunatik_instance_data(copy) == &size && info_of(copy).activity != LUNATIK_SCRIPT_IDLE);
    OK(lunatik_run(there.state, LUNATIK_FOREVER));
    CHECK(f_gives(copy, "5"));
    lunatik_instance_delete(copy);
    lunatik_snapshot_delete(full);
    lunatik_snapshot_delete(bare);
    finish(there);
}

/* Every function that takes a script's handle fails with that status. */
static void all_fail(lunatik_Instance *script, lunatik_Function *function, int status)
{
    lunatik_Info info = {.size = sizeof info};
    lunatik_Snapshot *snapshot;
    uint64_t time;
    int statuses[] = {
        lunatik_instance_stop(script), lunatik_instance_start(script), lunatik_instance_reset(script),
        lunatik_instance_unload(script), lunatik_instance_info(script, &info), lunatik_instance_time(script, &time),
        lunatik_instance_handlers(script, record_name, NULL), lunatik_instance_save(script, 0, &snapshot),
        post(script, "touch", 1), lunatik_function_call(function, NULL, 0, NULL),
    };
    for (size_t i = 0; i < sizeof statuses / sizeof *statuses; i++)
        CHECK(statuses[i] == status || !fprintf(stderr, "function %zu gave %d\n", i, statuses[i]));
}

static void handles_of_a_script_that_has_gone_are_errors(void)
{
    for (int is_replaced = 0; is_replaced < 2; is_replaced++) {
        Host host = start(NULL, COUNTER);
        lunatik_Function *f;
        lunatik_Instance *successor;
        OK(lunatik_function_find(host.script, "f", NULL, 0, LUNATIK_TSTRING, &f));
        if (!is_replaced)
            OK(lunatik_instance_unload(host.script));
        OK(lunatik_load(host.state, "s.lsl", COUNTER, strlen(COUNTER)));
        OK(lunatik_instance_find(host.state, "s", &successor));
        CHECK(lunatik_instance_data(successor) == NULL);
        lunatik_instance_delete(successor);
        all_fail(host.script, f, LUNATIK_ERRNOSCRIPT);
        OK(lunatik_close(host.state));
        all_fail(host.script, f, LUNATIK_ERRSTATE);
        lunatik_function_delete(f);
        lunatik_instance_delete(host.script);
    }
}

static void null_is_an_error(void)
{
    lunatik_Module *module;
    lunatik_State *state;
    lunatik_Instance *script;
    lunatik_Function *function;
    lunatik_Event *event;
    lunatik_Token *token;
    lunatik_ValueRef value = INTEGER(0);
    all_fail(NULL, NULL, LUNATIK_ERRARG);
    int statuses[] = {
        lunatik_engine_new(NULL, NULL), lunatik_linker_new(NULL), lunatik_linker_declare(NULL, "a()"),
        lunatik_linker_constant(NULL, "A", &value), lunatik_linker_event(NULL, "a()"),
        lunatik_linker_delay(NULL, "a", 0), lunatik_module_compile(NULL, NULL, "a", "", 0, NULL, &module),
        lunatik_module_image(NULL, NULL, NULL), lunatik_state_new(NULL, NULL, NULL, &state),
        lunatik_run(NULL, 0), lunatik_run_ready(NULL, 0, NULL), lunatik_instance_new(NULL, NULL, "a", NULL, &script),
        lunatik_instance_find(NULL, "a", &script), lunatik_instance_restore(NULL, "", 0, "a", NULL, &script),
        lunatik_snapshot_bytes(NULL, NULL, NULL), lunatik_event_find(NULL, NULL, &event),
        lunatik_function_find(NULL, "f", NULL, 0, 0, &function), lunatik_function_limit_time(NULL, 0),
        lunatik_function_limit_fuel(NULL, 0), lunatik_list_get(NULL, 0, &value),
        lunatik_caller_script(NULL, NULL), lunatik_caller_builtin(NULL, NULL, NULL),
        lunatik_caller_detail(NULL, &value), lunatik_caller_set_result(NULL, &value),
        lunatik_caller_fault(NULL, ""), lunatik_caller_sleep(NULL, 0), lunatik_caller_spend(NULL, 0),
        lunatik_caller_defer(NULL, &token), lunatik_token_answer(NULL, NULL), lunatik_token_fail(NULL, ""),
    };
    for (size_t i = 0; i < sizeof statuses / sizeof *statuses; i++)
        CHECK(statuses[i] == LUNATIK_ERRARG);
    CHECK(!module && !state && !script && !function && !event && !token);
    CHECK(!lunatik_caller_data(NULL) && !lunatik_instance_data(NULL));
    lunatik_engine_delete(NULL);
    lunatik_linker_delete(NULL);
    lunatik_module_delete(NULL);
    lunatik_instance_delete(NULL);
    lunatik_function_delete(NULL);
    lunatik_event_delete(NULL);
    lunatik_snapshot_delete(NULL);
}

int main(int argc, char **argv)
{
    set_up(argc, argv);
    settings_of_an_older_or_a_newer_program_are_read();
    states_share_an_engine_and_a_module_and_scripts_keep_their_data();
    a_module_comes_from_source_with_macros_or_from_an_image();
    a_function_is_checked_once_and_its_result_is_read_in_place();
    a_call_ends_with_its_budget_and_the_script_serves_on();
    a_post_brings_its_detail_and_does_not_wait_for_the_lock();
    callbacks_hear_of_output_faults_and_lsl_states();
    a_script_is_stopped_started_reset_and_timed();
    a_script_is_saved_asleep_and_goes_on_elsewhere();
    handles_of_a_script_that_has_gone_are_errors();
    null_is_an_error();
    return 0;
}
