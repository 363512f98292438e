/* A game module that the tap has never seen. It says what reaches it, and quits after a few frames. */
#include <stdint.h>
#include <stdio.h>

#include "engine.h"

enum { CALL_CONSOLE_COMMAND = 14, APPEND = 2 };

static Syscall call;
static char entities[MAX_SLOTS][800], players[MAX_SLOTS][700];
static int frames;

void dllEntry(Syscall syscall) { call = syscall; }

intptr_t vmMain(int command) {
    if (command == GAME_INIT) {
        call(CALL_SET_CVAR, "gamename", "baseoa");
        call(CALL_LOCATE_DATA, entities, PTR(MAX_SLOTS), sizeof *entities, players, sizeof *players);
    }
    if (command == GAME_RUN_FRAME && ++frames == 20) {
        char line[64];
        snprintf(line, sizeof line, "g_debugDamage is %d\n", (int)call(CALL_CVAR_NUMBER, "g_debugDamage"));
        call(CALL_PRINT, line);
        call(CALL_PRINT, "50: client:1 health:100 damage:5 armor:0\n");
        call(CALL_CONSOLE_COMMAND, PTR(APPEND), "quit\n");
    }
    return 0;
}
