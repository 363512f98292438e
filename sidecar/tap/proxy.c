/* Stands between the engine and the real game module, forwards every call, and lets the tap look on. */
#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "tap.h"

#ifndef SIDECAR_REAL_GAME
#define SIDECAR_REAL_GAME ""
#endif
#define EXPORTED __attribute__((visibility("default")))

typedef intptr_t (*GameMain)(int, int, int, int, int, int, int, int, int, int, int, int, int);

static void *game;
static GameMain game_main;
static bool starting, watching;
static int games_log, commanding_slot;

static void note_opened_file(const char *path, const int *handle) {
    char name[256];
    cvar_text("g_log", name, sizeof name);
    if (handle && path && !strcmp(path, name)) games_log = *handle;
}

/* Only the low 32 bits of an integer argument mean anything. */
static intptr_t watch_call(const intptr_t call[16]) {
    hits_attribute();
    switch ((int)call[0]) {
    case CALL_PRINT:
        if (hits_take_line((const char *)call[1])) return 0;
        break;
    case CALL_WRITE_FILE:
        if ((int)call[3] == games_log) lines_read((const char *)call[1], (int)call[2], commanding_slot);
        break;
    case CALL_TRACE:
        body_poll_events((int)call[6]);
        cause_note_trace((int)call[6], (int)call[7]);
        break;
    case CALL_LINK_ENTITY:
        body_poll_events(((const Entity *)call[1])->number);
        cause_note_link((const Entity *)call[1]);
        break;
    case CALL_ENTITIES_IN_BOX:
        cause_note_area_search();
        break;
    case CALL_GET_COMMAND: {
        intptr_t result = engine_call(call);
        input_take((int)call[1], (const Command *)call[2]);
        return result;
    }
    }
    return engine_call(call);
}

/* Like the engine, this reads more arguments than most callers pass, which a sanitizer would object to. */
__attribute__((no_sanitize_address)) static intptr_t on_call(intptr_t number, ...) {
    intptr_t call[16] = {number};
    va_list arguments;
    va_start(arguments, number);
    for (int i = 1; i < 16; i++) call[i] = va_arg(arguments, intptr_t);
    va_end(arguments);
    if (watching) return watch_call(call);

    intptr_t result = engine_call(call);
    if (starting && (int)number == CALL_OPEN_FILE) note_opened_file((const char *)call[1], (const int *)call[2]);
    if (starting && (int)number == CALL_LOCATE_DATA) layout_locate((int)call[3], (void *)call[4], (int)call[5]);
    return result;
}

/* The game counts on fresh globals for each map. */
static void unload_game(void) {
    if (game) dlclose(game);
    game = NULL;
    watching = false;
}

static void load_game(void) {
    char chosen[1024], message[2048];
    cvar_text("sidecar_game", chosen, sizeof chosen);
    const char *path = chosen[0] ? chosen : SIDECAR_REAL_GAME;
    const char *fault = "none is named";
    if (path[0] && !(game = dlopen(path, RTLD_NOW | RTLD_LOCAL))) fault = dlerror();
    if (game) {
        void (*enter)(Syscall) = (void (*)(Syscall))dlsym(game, "dllEntry");
        game_main = (GameMain)dlsym(game, "vmMain");
        fault = dlsym(game, "sidecar_tap") ? "that is the tap itself" : "that is no game module";
        if (enter && game_main && !dlsym(game, "sidecar_tap")) {
            enter(on_call);
            return;
        }
    }
    snprintf(message, sizeof message,
             "sidecar tap: cannot load the real game module \"%s\": %s. Set sidecar_game to its path.", path, fault);
    unload_game();
    ASK(CALL_ERROR, PTR(message));
}

static void begin_watching(void) {
    if (!layout_is_known()) return;
    if (!games_log) {
        say("kills and joins come from the game's own log, and g_log names none that can be written. "
            "Passing everything through and recording nothing.");
        return;
    }
    if (!journal_open()) return;
    watching = true;
    commanding_slot = -1;
    bodies_begin();
    hits_begin();
    match_begin();
    if (journal_flush()) surroundings_restate();
}

static void end_frame(void) {
    hits_flush();
    hits_keep_on();
    match_poll();
    if (phase == PLAYING) {
        Text *frame = journal_frame();
        bodies_put_moves(frame);
        inputs_put(frame);
        bodies_poll();
        surroundings_poll();
    }
    if (journal_flush()) surroundings_restate();
}

static void end_watching(void) {
    hits_end();
    match_end();
    for (int slot = 0; slot < MAX_SLOTS; slot++) roster_leave(slot);
    journal_close();
}

EXPORTED const int sidecar_tap = 1;

/* How `sidecar tap` tells its own module from anyone else's. The same text is in install.py. */
__attribute__((used)) static const char mark[] = "This module is the game-sidecar tap.";

/* The engine answers no calls yet, so the game is loaded at the first command. */
EXPORTED void dllEntry(Syscall syscall) {
    engine = syscall;
    unload_game();
}

EXPORTED intptr_t vmMain(int command, int a, int b, int c, int d, int e, int f, int g, int h, int i, int j, int k,
                         int l) {
    if (!game && command != GAME_SHUTDOWN) load_game();
    if (!game) return 0;
    if (command == GAME_INIT) {
        layout_forget();
        games_log = 0;
        starting = true;
    }
    if (command == GAME_INIT || command == GAME_RUN_FRAME) now_ms = a;

    int outer_slot = commanding_slot; /* Calls nest. */
    commanding_slot = command == GAME_CLIENT_COMMAND ? a : -1;
    intptr_t result = game_main(command, a, b, c, d, e, f, g, h, i, j, k, l);
    commanding_slot = outer_slot;

    if (watching) hits_attribute();
    if (command == GAME_INIT) {
        starting = false;
        begin_watching();
    } else if (command == GAME_RUN_FRAME && watching) {
        end_frame();
    } else if (command == GAME_SHUTDOWN) {
        if (watching) end_watching();
        unload_game();
    }
    return result;
}
