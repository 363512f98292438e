/* A proxy game module that stages bot matches: engine -> stage -> (tap ->) game. Test code, never shipped.
 *
 * It is directed through the environment, which no log repeats:
 *   STAGE_NEXT   the module to load
 *   STAGE_SEED   the game's random seed
 *   STAGE_BLIND  rules such as "0,3,1,0110 3,0,1,0110": the slot of a bot, the slot that it cannot see, whether it
 *                also holds its fire while that player is in the way, and a digit for each 10 s: is the rule in force?
 *                The digits repeat.
 */
#include <dlfcn.h>
#include <math.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPORT __attribute__((visibility("default")))

enum { GAME_INIT = 0, BOTAI_START_FRAME = 10 };
enum {
    G_LOCATE_GAME_DATA = 15,
    G_SET_USERINFO = 21,
    G_TRACE = 24,
    BOTLIB_GET_CONSOLE_MESSAGE = 210,
    BOTLIB_USER_COMMAND = 211,
    BOTLIB_AAS_ENTITY_INFO = 303,
};
enum { SLOTS = 64, NOBODY = -1, SYSCALL_ARGUMENTS = 15, WINDOW_MS = 10000, BUTTON_ATTACK = 1, CONTENTS_SOLID = 1 };
enum { AT_ORIGIN = 20, AT_VIEWANGLES = 152, AT_HEALTH = 184, AT_BUTTONS = 16, TRACE_FRACTION = 2 };

static const float IN_THE_WAY = 64; /* game units from the line of fire: two bodies' widths */

typedef intptr_t (*Syscall)(intptr_t, ...);
typedef intptr_t (*VmMain)(int, int, int, int, int, int, int, int, int, int, int, int, int);

typedef struct {
    char *windows;
    size_t length;
    bool careful;
} Rule;

static Syscall engine;
static void *next;
static VmMain next_main;
static Rule rules[SLOTS][SLOTS];
static const char *clients;
static int client_size, now_ms, thinker = NOBODY;

static _Noreturn void fail(const char *what, const char *detail) {
    fprintf(stderr, "stage: %s: %s\n", what, detail);
    exit(1);
}

static const char *setting(const char *name) {
    const char *value = getenv(name);
    if (!value) fail("not set", name);
    return value;
}

static bool is_slot(int number) { return number >= 0 && number < SLOTS; }

static void read_rules(const char *text) {
    while (*text) {
        int bot, other, careful, used;
        char *windows;
        if (sscanf(text, "%d,%d,%d,%m[01] %n", &bot, &other, &careful, &windows, &used) != 4 || !is_slot(bot) ||
            !is_slot(other))
            fail("bad rule", text);
        rules[bot][other] = (Rule){windows, strlen(windows), careful};
        text += used;
    }
}

static bool blind(int bot, int other) {
    if (!is_slot(bot) || !is_slot(other)) return false;
    const Rule *rule = &rules[bot][other];
    return rule->length && rule->windows[(size_t)(now_ms / WINDOW_MS) % rule->length] == '1';
}

static const void *field(int slot, int offset) { return clients + (size_t)slot * client_size + offset; }

static bool in_the_way(int bot, int other) {
    if (*(const int *)field(other, AT_HEALTH) <= 0) return false;
    const float *from = field(bot, AT_ORIGIN), *to = field(other, AT_ORIGIN), *view = field(bot, AT_VIEWANGLES);
    float pitch = view[0] * M_PI / 180, yaw = view[1] * M_PI / 180;
    float aim[3] = {cosf(pitch) * cosf(yaw), cosf(pitch) * sinf(yaw), -sinf(pitch)};
    float along = 0, squared = 0;
    for (int axis = 0; axis < 3; axis++) {
        float gap = to[axis] - from[axis];
        along += gap * aim[axis];
        squared += gap * gap;
    }
    if (along <= 0 || squared - along * along > IN_THE_WAY * IN_THE_WAY) return false;
    float trace[32];
    engine(G_TRACE, trace, from, NULL, NULL, to, (intptr_t)bot, (intptr_t)CONTENTS_SOLID);
    return trace[TRACE_FRACTION] == 1;
}

static void hold_fire(int bot, char *command) {
    int *buttons = (int *)(command + AT_BUTTONS);
    for (int other = 0; other < SLOTS && *buttons & BUTTON_ATTACK; other++)
        if (blind(bot, other) && rules[bot][other].careful && in_the_way(bot, other)) *buttons &= ~BUTTON_ATTACK;
}

/* The game handicaps bots below skill 4, and their health and damage would give the level away. */
static const char *without_handicap(const char *userinfo) {
    static const char key[] = "\\handicap\\";
    static char mended[2048];
    const char *found = strstr(userinfo, key);
    if (!found) return userinfo;
    const char *value = found + strlen(key);
    snprintf(mended, sizeof mended, "%.*s100%s", (int)(value - userinfo), userinfo, value + strcspn(value, "\\"));
    return mended;
}

static intptr_t staged_syscall(intptr_t number, ...) {
    intptr_t a[SYSCALL_ARGUMENTS];
    va_list list;
    va_start(list, number);
#pragma GCC unroll 15
    for (int index = 0; index < SYSCALL_ARGUMENTS; index++) a[index] = va_arg(list, intptr_t);
    va_end(list);

    switch ((int)number) {
    case G_LOCATE_GAME_DATA:
        clients = (const char *)a[3];
        client_size = (int)a[4];
        break;
    case G_SET_USERINFO:
        a[1] = (intptr_t)without_handicap((const char *)a[1]);
        break;
    case BOTLIB_GET_CONSOLE_MESSAGE: /* each bot's turn begins with this */
        thinker = (int)a[0];
        break;
    case BOTLIB_USER_COMMAND:
        hold_fire((int)a[0], (char *)a[1]);
        break;
    }
    intptr_t result = engine(number, a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11], a[12],
                             a[13], a[14]);
    if ((int)number == BOTLIB_AAS_ENTITY_INFO && blind(thinker, (int)a[0])) *(int *)a[1] = false; /* "valid" */
    return result;
}

EXPORT void dllEntry(Syscall syscall) {
    engine = syscall;
    read_rules(setting("STAGE_BLIND"));
    next = dlopen(setting("STAGE_NEXT"), RTLD_NOW | RTLD_LOCAL);
    if (!next) fail("cannot load the next module", dlerror());
    void (*entry)(Syscall) = (void (*)(Syscall))dlsym(next, "dllEntry");
    next_main = (VmMain)dlsym(next, "vmMain");
    if (!entry || !next_main) fail("not a game module", setting("STAGE_NEXT"));
    entry(staged_syscall);
}

EXPORT intptr_t vmMain(int command, int a0, int a1, int a2, int a3, int a4, int a5, int a6, int a7, int a8, int a9,
                       int a10, int a11) {
    if (command == GAME_INIT) a1 = atoi(setting("STAGE_SEED"));
    if (command == BOTAI_START_FRAME) now_ms = a0;
    intptr_t result = next_main(command, a0, a1, a2, a3, a4, a5, a6, a7, a8, a9, a10, a11);
    if (command == BOTAI_START_FRAME) thinker = NOBODY;
    return result;
}

/* The game's globals must not outlive a map. */
__attribute__((destructor)) static void unload(void) {
    if (next) dlclose(next);
    for (int bot = 0; bot < SLOTS; bot++)
        for (int other = 0; other < SLOTS; other++) free(rules[bot][other].windows);
}
