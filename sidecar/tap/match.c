/* The match as a whole: its start, its phases, the teams' scores and the flags. */
#include <ctype.h>
#include <time.h>

#include "tap.h"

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
static const char FLAG_ON_THE_GROUND = '2';

int now_ms;
Phase phase;
static size_t mode;
static char map[64], flags[3];
static int64_t date_ms;
static int team_scores[2];

bool match_has_teams(void) { return MODES[mode].teams; }

void match_describe(Text *text) {
    put_text_field(text, "game", "openarena");
    put_text_field(text, "map", map);
    put_text_field(text, "mode", MODES[mode].label);
    put(text, match_has_teams() ? ",\"teams\":true,\"date\":" : ",\"teams\":false,\"date\":");
    put_scaled(text, date_ms, 3);
}

void match_begin(void) {
    struct timespec date;
    clock_gettime(CLOCK_REALTIME, &date);
    date_ms = (int64_t)date.tv_sec * 1000 + date.tv_nsec / 1000000;
    mode = (size_t)cvar_int("g_gametype");
    if (mode >= sizeof MODES / sizeof *MODES) mode = 0; /* As the game does. */
    cvar_text("mapname", map, sizeof map);
    for (char *at = map; *at; at++) *at = (char)tolower((unsigned char)*at);
    for (int side = 0; side < 2; side++) team_scores[side] = flags[side] = 0;
    for (int slot = 0; slot < MAX_SLOTS; slot++) seats[slot].joined = false;
    phase = PLAYING;
    match_describe(event("match-start"));
    match_poll();
}

static void poll_teams(void) {
    char flags_now[3] = "";
    if (MODES[mode].flags) ASK(CALL_SHARED_TEXT, TEXT_FLAGS, PTR(flags_now), sizeof flags_now);
    for (int side = 0; side < 2; side++) {
        const char *team = team_label(TEAM_RED + side);
        int score = shared_number(TEXT_TEAM_SCORES + side);
        if (score != team_scores[side]) {
            Text *text = event("team-score");
            put_text_field(text, "team", team);
            put_int_field(text, "score", score);
        }
        if (flags_now[side] == FLAG_ON_THE_GROUND && flags[side] != FLAG_ON_THE_GROUND)
            put_text_field(event("flag-dropped"), "team", team);
        team_scores[side] = score;
        flags[side] = flags_now[side];
    }
}

void match_poll(void) {
    if (phase == OVER) return;
    Phase next = shared_number(TEXT_WARM_UP) ? WARM_UP : PLAYING;
    if (next != phase) event(next == WARM_UP ? "play-stop" : "play-start");
    phase = next;
    if (phase == PLAYING && match_has_teams()) poll_teams();
}

void match_end(void) {
    if (phase == OVER) return;
    if (phase == PLAYING) { /* The point that won the match. */
        bodies_poll();
        match_poll();
    }
    event("match-end");
    phase = OVER;
}
