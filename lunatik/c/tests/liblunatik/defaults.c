/* Checks what the library leaves alone unless it is asked: signals, files and the world.
 * It runs in an empty folder. */

#define _GNU_SOURCE
#include <dirent.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#include <lunatik.h>

#include "check.h"

static volatile sig_atomic_t caught;
static struct sigaction actions[NSIG];
static char mask[64];

static void note(int signal) { caught = signal; }

static int load(lunatik_State *state, const char *name, const char *code)
{
    return lunatik_load(state, name, code, strlen(code));
}

static void put(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    CHECK(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

/* Returns 0 if the thread has ended. */
static int read_mask(const char *path, char line[static 64])
{
    FILE *file = fopen(path, "r");
    int found = 0;
    while (file && !found && fgets(line, 64, file))
        found = strncmp(line, "SigBlk:", 7) == 0;
    if (file)
        fclose(file);
    return found;
}

static void catch_signals(void)
{
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGURG);
    pthread_sigmask(SIG_BLOCK, &blocked, NULL);
    CHECK(read_mask("/proc/thread-self/status", mask));
    for (int signal = 1; signal < NSIG; signal++) {
        int is_fatal = signal == SIGALRM || signal == SIGABRT || signal == SIGSEGV || signal == SIGBUS;
        if (!is_fatal)
            sigaction(signal, &(struct sigaction){.sa_handler = note}, NULL);
        sigaction(signal, NULL, &actions[signal]);
    }
}

static void signals_are_as_they_were(void)
{
    sigset_t pending;
    CHECK(caught == 0 && sigpending(&pending) == 0 && !sigismember(&pending, SIGURG));
    for (int signal = 1; signal < NSIG; signal++) {
        struct sigaction now = {0};
        sigaction(signal, NULL, &now);
        CHECK(now.sa_handler == actions[signal].sa_handler && now.sa_flags == actions[signal].sa_flags);
    }
    DIR *threads = opendir("/proc/self/task");
    int count = 0;
    for (struct dirent *thread; (thread = readdir(threads));) {
        char path[300], line[64];
        snprintf(path, sizeof path, "/proc/self/task/%s/status", thread->d_name);
        if (thread->d_name[0] != '.' && read_mask(path, line)) {
            CHECK(strcmp(line, mask) == 0);
            count++;
        }
    }
    closedir(threads);
    CHECK(count >= 3); /* This one, a worker and the watchdog. */
}

/* Sleeps through the end of Lua's five seconds. */
static int slow(lua_State *L)
{
    (void)L;
    CHECK(nanosleep(&(struct timespec){.tv_sec = 6}, NULL) == 0);
    return 0;
}

static int export_slow(lua_State *L)
{
    lua_register(L, "slow", slow);
    return 0;
}

static void *run_past_the_limit(void *code)
{
    lunatik_State *state = lunatikL_newstate();
    OK(lunatik_runcfunction(state, export_slow, NULL, NULL, NULL));
    OK(lunatik_runstring(state, "function spin() while true do end end", NULL, NULL));
    OK(lunatik_runstring(state, "require('lsl').builtin('slow()', function() slow() spin() end)", NULL, NULL));
    OK(load(state, "s.lsl", "f() { slow(); } default { timer() {} }"));
    int status = code ? lunatik_runstring(state, code, NULL, NULL) : lunatik_call(state, "s", "f", NULL, 0, NULL);
    FAILS(status, LUNATIK_ERRRUN, "time limit");
    OK(lunatik_runstring(state, "for _ = 1, 1000 do end", NULL, NULL));
    return state;
}

static void the_time_limit_holds_with_no_signal(void)
{
    char *codes[] = {"spin()", "while true do pcall(spin) end",
                     "coroutine.wrap(function() while true do pcall(spin) end end)()", NULL};
    pthread_t threads[3];
    void *states[4];
    for (int i = 0; i < 3; i++)
        CHECK(pthread_create(&threads[i], NULL, run_past_the_limit, codes[i]) == 0);
    states[3] = run_past_the_limit(codes[3]);
    for (int i = 0; i < 3; i++)
        CHECK(pthread_join(threads[i], &states[i]) == 0);
    signals_are_as_they_were();
    for (int i = 0; i < 4; i++)
        OK(lunatik_close(states[i]));
}

/* Twice answers a greeting with Done, having already stopped reading. */
static void *deaf_daemon(void *listener)
{
    for (int i = 0; i < 2; i++) {
        char greeting[12];
        int client = accept(*(int *)listener, NULL, NULL);
        CHECK(recv(client, greeting, sizeof greeting, MSG_WAITALL) == sizeof greeting);
        CHECK(shutdown(client, SHUT_RD) == 0 && write(client, "\0\0\0\1\0", 5) == 5);
        close(client);
    }
    return NULL;
}

static void a_closed_socket_raises_no_sigpipe(void)
{
    struct sockaddr_un address = {AF_UNIX, "./deaf"};
    int listener = socket(AF_UNIX, SOCK_STREAM, 0);
    CHECK(bind(listener, (struct sockaddr *)&address, sizeof address) == 0 && listen(listener, 2) == 0);
    pthread_t daemon;
    CHECK(pthread_create(&daemon, NULL, deaf_daemon, &listener) == 0);
    lunatik_State *state = lunatikL_newstate();
    FAILS(lunatik_registerstate(state, "s", address.sun_path), LUNATIK_ERRDAEMON, "closed");
    FAILS(lunatik_migrate(state, NULL, address.sun_path, NULL), LUNATIK_ERRDAEMON, "closed");
    CHECK(pthread_join(daemon, NULL) == 0 && caught == 0);
    OK(lunatik_close(state));
}

static void bytes_include_only_from_folders_that_were_added(void)
{
    const char *thief = "string s =\n#include \"host.ini\"\n; default { timer() {} }";
    const char *user = "#include \"lib.lsl\"\ndefault { timer() {} }";
    CHECK(mkdir("library", 0700) == 0);
    put("host.ini", "\"password\"");
    put("library/lib.lsl", "integer n;");
    put("library/user.lsl", user);
    lunatik_State *state = lunatikL_newstate();
    FAILS(load(state, "thief.lsl", thief), LUNATIK_ERRSYNTAX, "lunatik_addincludefolder");
    FAILS(load(state, "library/user.lsl", user), LUNATIK_ERRSYNTAX, "lunatik_addincludefolder");
    OK(lunatik_loadfile(state, "library/user.lsl"));
    FAILS(lunatik_addincludefolder(state, "host.ini"), LUNATIK_ERRARG, "not a folder");
    OK(lunatik_addincludefolder(state, "library"));
    OK(load(state, "user.lsl", user));
    FAILS(load(state, "thief.lsl", thief), LUNATIK_ERRSYNTAX, "lunatik_addincludefolder");
    OK(lunatik_close(state));
}

static void only_a_state_that_asks_has_the_world(void)
{
    const char *payer = "key pay() { return llTransferLindenDollars(NULL_KEY, 1); } default { timer() {} }";
    lunatik_State *bare = lunatikL_newstate(), *state = lunatik_newstatex(NULL, NULL, NULL, NULL, NULL, LUNATIK_WORLD);
    CHECK(!lunatik_newstatex(NULL, NULL, NULL, NULL, NULL, 2) && strstr(lunatik_error(), "flags"));
    OK(load(state, "payer.lsl", payer));
    OK(lunatik_call(state, "payer", "pay", NULL, 0, NULL));
    void *snapshot;
    size_t size;
    OK(lunatik_save(state, NULL, 0, &snapshot, &size));
    FAILS(lunatik_restore(bare, snapshot, size, NULL), LUNATIK_ERRSNAPSHOT, "LUNATIK_WORLD");
    OK(lunatik_free(state, snapshot, size));
    OK(load(bare, "payer.lsl", payer));
    FAILS(lunatik_call(bare, "payer", "pay", NULL, 0, NULL), LUNATIK_ERRRUN, "llTransferLindenDollars");
    OK(lunatik_close(bare));
    OK(lunatik_close(state));
}

int main(void)
{
    alarm(120);
    catch_signals();
    bytes_include_only_from_folders_that_were_added();
    only_a_state_that_asks_has_the_world();
    a_closed_socket_raises_no_sigpipe();
    the_time_limit_holds_with_no_signal();
    return 0;
}
