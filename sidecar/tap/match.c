/* The match as a whole: its start, its phases, the teams' scores and the flags. */
#include "tap.h"

static const char FLAG_ON_THE_GROUND = '2';

static char flags[3];
static int team_scores[2];

void match_begin(void) {
    match_read_settings();
    for (int side = 0; side < 2; side++) team_scores[side] = flags[side] = 0;
    for (int slot = 0; slot < MAX_SLOTS; slot++) seats[slot].joined = false;
    phase = PLAYING;
    match_describe(event("match-start"));
    match_poll();
}

static void poll_teams(void) {
    char flags_now[3] = "";
    if (match_has_flags()) ASK(CALL_SHARED_TEXT, TEXT_FLAGS, PTR(flags_now), sizeof flags_now);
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
