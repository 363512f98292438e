/* What is known of the game: where it keeps its players, the match, and who holds each slot.
 *
 * This file writes no events, so the journal and everything that does write them can both depend on it.
 */
#include <ctype.h>
#include <string.h>
#include <time.h>

#include "tap.h"

/* A module does not describe its structures, so their sizes and the game's name are the evidence. */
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

static const struct {
    const char *label;
    bool teams, flags;
} MODES[] = {
    {"ffa", false, false},      {"duel", false, false},     {"ffa", false, false},
    {"tdm", true, false},       {"ctf", true, true},        {"oneflag", true, false},
    {"overload", true, false},  {"harvester", true, false}, {"elimination", true, false},
    {"ctf_elimination", true, true}, {"lms", false, false}, {"dd", true, false},
    {"dom", true, false},
};

int now_ms;
Phase phase;
Seat seats[MAX_SLOTS];
static size_t mode;
static char map[64];
static int64_t date_ms;

void match_read_settings(void) {
    struct timespec date;
    clock_gettime(CLOCK_REALTIME, &date);
    date_ms = (int64_t)date.tv_sec * 1000 + date.tv_nsec / 1000000;
    mode = (size_t)cvar_int("g_gametype");
    if (mode >= sizeof MODES / sizeof *MODES) mode = 0; /* As the game does. */
    cvar_text("mapname", map, sizeof map);
    for (char *at = map; *at; at++) *at = (char)tolower((unsigned char)*at);
}

bool match_has_flags(void) { return MODES[mode].flags; }

bool match_has_teams(void) { return MODES[mode].teams; }

void match_describe(Text *text) {
    put_text_field(text, "game", "openarena");
    put_text_field(text, "map", map);
    put_text_field(text, "mode", MODES[mode].label);
    put(text, match_has_teams() ? ",\"teams\":true,\"date\":" : ",\"teams\":false,\"date\":");
    put_scaled(text, date_ms, 3);
}

void put_name(Text *text, const char *name) {
    if (name[0])
        put_text_field(text, "name", name);
    else
        put(text, ",\"name\":\"\"");
}

void roster_describe(Text *text, int slot) {
    const Seat *seat = &seats[slot];
    put_name(text, seat->name);
    put_text_field(text, "account", seat->account);
    put_text_field(text, "team", team_label(seat->team));
    if (seat->bot) put(text, ",\"bot\":true");
}

/* Whoever follows another player holds a copy of that player's state. */
bool is_playing(int slot) {
    if (phase != PLAYING || !is_slot(slot) || !seats[slot].joined || seats[slot].team == TEAM_SPECTATOR)
        return false;
    const PlayerState *state = state_of(slot);
    return state->slot == slot && !(state->flags & FLAG_FOLLOWING) &&
           (state->motion == MOTION_NORMAL || state->motion == MOTION_DEAD);
}

bool is_alive(int slot) {
    return is_playing(slot) && state_of(slot)->motion == MOTION_NORMAL && state_of(slot)->health > 0;
}
