/* A module does not describe its structures. Their sizes and the game's name are the evidence. */
#include <string.h>

#include "tap.h"

enum { KNOWN_ENTITY_BYTES = 952, KNOWN_PLAYER_BYTES = 2128 };

static const char *players;
static int entity_bytes, player_bytes;

void layout_forget(void) { layout_locate(0, NULL, 0); }

void layout_locate(int entity_size, const void *first_player, int player_size) {
    entity_bytes = entity_size;
    players = first_player;
    player_bytes = player_size;
}

bool layout_is_known(void) {
    char name[64];
    cvar_text("gamename", name, sizeof name);
    if (players && entity_bytes == KNOWN_ENTITY_BYTES && player_bytes == KNOWN_PLAYER_BYTES &&
        !strcmp(name, "baseoa"))
        return true;
    say("this game build is not recognised (\"%s\", entities of %d bytes, players of %d). "
        "Passing everything through and recording nothing. Point the sidecar at games.log instead.",
        name, entity_bytes, player_bytes);
    return false;
}

const PlayerState *state_of(int slot) { return (const PlayerState *)(players + slot * player_bytes); }
