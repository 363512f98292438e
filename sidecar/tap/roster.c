/* Who sits in which slot. Of all that a client sends, only the name, the GUID and the looks go any further. */
#include <stdlib.h>
#include <string.h>

#include "tap.h"

#define HEX_DIGITS "0123456789abcdefABCDEF"

static size_t colour_code_length(const char *at) {
    if (at[0] != '^') return 0;
    char letter = at[1] | 0x20;
    if (letter == 'x' && strspn(at + 2, HEX_DIGITS) >= 6) return 8;
    return (at[1] >= '0' && at[1] <= '9') || (letter >= 'a' && letter <= 'z') ? 2 : 0;
}

static void strip_name(char *name) {
    char *out = name;
    for (const char *at = name; *at;) {
        size_t code = colour_code_length(at);
        if (!code && (unsigned char)*at >= ' ' && (*at != ' ' || out > name)) *out++ = *at;
        at += code ? code : 1;
    }
    while (out > name && out[-1] == ' ') out--;
    *out = '\0';
}

/* The skin and colours that every other player is shown, as the fields of a JSON object. */
static void read_looks(const char *info, char *fields, size_t size) {
    static const struct {
        const char *key, *name, *name_in_teams;
    } looks[] = {
        {"model", "model", "team_model"},
        {"hmodel", "headmodel", "team_headmodel"},
        {"c1", "color1", "color1"},
        {"c2", "color2", "color2"},
    };
    Text text = {.bytes = fields, .size = size - 1};
    for (size_t i = 0; i < sizeof looks / sizeof *looks; i++) {
        char value[32];
        info_value(info, looks[i].key, value, sizeof value);
        put_text_field(&text, match_has_teams() ? looks[i].name_in_teams : looks[i].name, value);
    }
    fields[text.length] = '\0';
}

static void write_looks(int slot) {
    const char *fields = seats[slot].looks;
    if (!*fields) return;
    Text *text = player_event("client", slot);
    put(text, ",\"settings\":{");
    put(text, fields + 1); /* Each field begins with a comma. */
    put(text, "}");
}

/* Name, team and being a bot are as the game states them, not as the client claims. */
static Seat read_seat(int slot) {
    Seat seat = {.joined = true};
    char info[INFO_BYTES] = "", value[64];
    ASK(CALL_SHARED_TEXT, TEXT_PLAYERS + slot, PTR(info), sizeof info);
    info_value(info, "n", seat.name, sizeof seat.name);
    strip_name(seat.name);
    seat.bot = info_value(info, "skill", value, sizeof value);
    info_value(info, "t", value, sizeof value);
    seat.team = atoi(value);
    if (seat.team != TEAM_SPECTATOR && !match_has_teams()) seat.team = TEAM_NONE;
    read_looks(info, seat.looks, sizeof seat.looks);
    info_value(info, "hc", value, sizeof value);
    seat.handicap = atoi(value);
    /* A bot's handicap would give away its skill level. */
    if (seat.bot || seat.handicap < 1 || seat.handicap > 100) seat.handicap = 100;

    ASK(CALL_USERINFO, slot, PTR(info), sizeof info);
    info_value(info, "cl_guid", value, sizeof value);
    size_t digits = sizeof seat.account - 1;
    if (!seat.bot && strspn(value, HEX_DIGITS) == digits && !value[digits]) memcpy(seat.account, value, digits);
    return seat;
}

/* The game enters a player again at each change of team. */
void roster_enter(int slot) {
    body_reset(slot);
    input_reset(slot);
    if (seats[slot].joined) {
        roster_refresh(slot);
        return;
    }
    seats[slot] = read_seat(slot);
    roster_describe(player_event("join", slot), slot);
    write_looks(slot);
}

void roster_refresh(int slot) {
    Seat *seat = &seats[slot];
    if (!seat->joined) return;
    Seat fresh = read_seat(slot);
    memcpy(fresh.account, seat->account, sizeof fresh.account); /* It is the one that they came with. */
    if (strcmp(fresh.name, seat->name)) put_name(player_event("rename", slot), fresh.name);
    if (fresh.team != seat->team) put_text_field(player_event("team-change", slot), "team", team_label(fresh.team));
    bool looks_changed = strcmp(fresh.looks, seat->looks);
    *seat = fresh;
    if (looks_changed) write_looks(slot);
}

void roster_leave(int slot) {
    if (seats[slot].joined) player_event("quit", slot);
    seats[slot].joined = false;
}
