/* Assertions that say what the library last reported. */

#define CHECK(condition)                                                                             \
    do {                                                                                             \
        if (!(condition)) {                                                                          \
            fprintf(stderr, "line %d: %s (last error: %s)\n", __LINE__, #condition, lunatik_error()); \
            abort();                                                                                 \
        }                                                                                            \
    } while (0)
#define OK(call) CHECK((call) == LUNATIK_OK)
#define FAILS(call, status, text) CHECK((call) == (status) && strstr(lunatik_error(), text) != NULL)
