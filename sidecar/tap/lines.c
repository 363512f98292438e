/* The game writes each line of games.log in one call, and only the start and the end of a call are read.
 * What players wrote stands in between, so no name or chat can pass for an event. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tap.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

static const char *after(const char *text, const char *prefix) {
    size_t length = strlen(prefix);
    return strncmp(text, prefix, length) ? NULL : text + length;
}

static bool is_seated(int slot) { return is_slot(slot) && seats[slot].joined; }

/* A newcomer can pick up an item, or telefrag someone, before the game says that they have entered. */
static bool seat_if_new(int slot) {
    char info[2] = "";
    if (is_slot(slot) && !seats[slot].joined) ASK(CALL_SHARED_TEXT, TEXT_PLAYERS + slot, PTR(info), sizeof info);
    if (info[0]) roster_enter(slot);
    return is_seated(slot);
}

static void lower(char *word) {
    for (; *word; word++) *word = (char)tolower((unsigned char)*word);
}

static void read_kill(const char *line, int attacker, int victim) {
    char weapon[64] = "";
    if (!is_seated(victim)) return;
    sscanf(strrchr(line, ' '), " MOD_%63[A-Z_]", weapon);
    lower(weapon);
    char *splash = strstr(weapon, "_splash");
    if (splash) *splash = '\0';
    if (!strcmp(weapon, "telefrag")) seat_if_new(attacker);

    Text *text = event("kill");
    put_int_field(text, "victim", victim);
    if (is_slot(attacker)) put_int_field(text, "attacker", attacker);
    put_text_field(text, "weapon", weapon);
    put_text_field(text, "means", splash ? "splash" : strcmp(weapon, "gauntlet") ? "" : "melee");
    if (is_seated(attacker)) put_position_field(text, "attacker_position", state_of(attacker)->origin);
    put_position_field(text, "victim_position", state_of(victim)->origin);
}

static void read_pickup(int slot, char *item) {
    static const struct {
        const char *prefix, *kind;
        int value;
    } items[] = { /* The first that fits. */
        {"item_armor_shard", "armor", 5},    {"item_armor_combat", "armor", 50},
        {"item_armor_body", "armor", 100},   {"item_armor", "armor", 0},
        {"item_health_small", "health", 5},  {"item_health_large", "health", 50},
        {"item_health_mega", "health", 100}, {"item_health", "health", 25},
        {"ammo_shells", "ammo", 10},         {"ammo_bullets", "ammo", 50},
        {"ammo_grenades", "ammo", 5},        {"ammo_cells", "ammo", 30},
        {"ammo_bfg", "ammo", 15},            {"ammo_lightning", "ammo", 60},
        {"ammo_rockets", "ammo", 5},         {"ammo_slugs", "ammo", 10},
        {"ammo_nails", "ammo", 20},          {"ammo_mines", "ammo", 10},
        {"ammo_belt", "ammo", 100},          {"weapon_", "weapon", 0},
        {"team_", "objective", 0},           {"item_redcube", "objective", 0},
        {"item_bluecube", "objective", 0},   {"item_", "powerup", 0},
        {"holdable_", "powerup", 0},         {"", "other", 0},
    };
    lower(item);
    size_t i = 0;
    while (!after(item, items[i].prefix)) i++;
    Text *text = player_event("pickup", slot);
    put_text_field(text, "item", item);
    put_text_field(text, "kind", items[i].kind);
    if (items[i].value) put_int_field(text, "value", items[i].value);
}

static void read_award(int slot, int award) {
    static const char *const awards[] = {"gauntlet", "excellent", "impressive", "defence", "capture", "assist"};
    if ((size_t)award < COUNT(awards)) put_text_field(player_event("award", slot), "award", awards[award]);
}

static void read_flag(int slot, int team, int action) {
    enum { STOLEN, CAPTURED, RETURNED };
    if (action == STOLEN && is_seated(slot)) player_event("flag-steal", slot);
    if (action == CAPTURED && is_seated(slot)) player_event("flag-capture", slot);
    if (action == RETURNED && (team == TEAM_RED || team == TEAM_BLUE)) {
        Text *text = is_seated(slot) ? player_event("flag-returned", slot) : event("flag-returned");
        put_text_field(text, "team", team_label(team));
    }
}

/* The speaker is whoever's command the game is carrying out. */
static void read_chat(const char *line, int speaker) {
    const char *scope = after(line, "say: ") ? "all" : after(line, "sayteam: ") ? "team" : NULL;
    bool private = after(line, "tell: ");
    if (!scope && !private) return;
    Text *text = player_event("chat", speaker);
    put_text_field(text, "scope", private ? "private" : scope);
    if (!private) return;
    char word[8] = "", *end;
    ASK(CALL_COMMAND_WORD, 1, PTR(word), sizeof word);
    int to = (int)strtol(word, &end, 10);
    if (word[0] && !*end && is_seated(to)) put_int_field(text, "to", to);
}

static void read_play(const char *line, int commanding_slot) {
    int a, b, c;
    char item[64];
    if (sscanf(line, "Kill: %4d %4d", &a, &b) == 2)
        read_kill(line, a, b);
    else if (sscanf(line, "Item: %4d %63s", &a, item) == 2 && seat_if_new(a))
        read_pickup(a, item);
    else if (sscanf(line, "Award: %4d %4d", &a, &b) == 2 && is_seated(a))
        read_award(a, b);
    else if (sscanf(line, "CTF: %4d %4d %4d", &a, &b, &c) == 3 ||
             sscanf(line, "CTF_ELIMINATION: %*d %4d %4d %4d", &a, &b, &c) == 3)
        read_flag(a, b, c);
    else if (is_seated(commanding_slot))
        read_chat(line, commanding_slot);
}

void lines_read(const char *bytes, int length, int commanding_slot) {
    char stamped[INFO_BYTES];
    int slot;
    if (length <= 0) return;
    snprintf(stamped, sizeof stamped, "%.*s", length, bytes);
    const char *line = stamped + strspn(stamped, " 0123456789:");
    hits_flush();
    if (sscanf(line, "ClientBegin: %4d", &slot) == 1 && is_slot(slot))
        roster_enter(slot);
    else if (sscanf(line, "ClientUserinfoChanged: %4d", &slot) == 1 && is_slot(slot))
        roster_refresh(slot);
    else if (sscanf(line, "ClientDisconnect: %4d", &slot) == 1 && is_slot(slot))
        roster_leave(slot);
    else if (after(line, "Exit: "))
        match_end();
    else if (phase == PLAYING)
        read_play(line, commanding_slot);
}
