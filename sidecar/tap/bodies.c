/* Moves, spawns, jumps, shots and the like, found by comparing each player's state with what it was. */
#include <math.h>

#include "tap.h"

typedef struct {
    bool known; /* False until a frame has ended with the player in the game. */
    bool ducked;
    uint32_t event_count;
    int spawn_count, weapon, score;
} Body;

static Body bodies[MAX_SLOTS];
static float quad_factor;

void bodies_begin(void) { quad_factor = (float)cvar_number("g_quadfactor", 3); }

void body_reset(int slot) { bodies[slot] = (Body){.score = seats[slot].joined ? bodies[slot].score : 0}; }

static bool spawn_is_told(int slot) {
    return bodies[slot].known && bodies[slot].spawn_count == state_of(slot)->spawn_count;
}

static void poll_weapon(int slot) {
    int weapon = state_of(slot)->weapon;
    if (weapon == bodies[slot].weapon || !weapon_label(weapon)[0]) return;
    bodies[slot].weapon = weapon;
    cause_note_new_shot(slot);
    put_text_field(player_event("weapon-change", slot), "weapon", weapon_label(weapon));
}

static void fire(int slot) {
    const PlayerState *state = state_of(slot);
    float multiplier = (float)seats[slot].handicap / 100;
    if (state->powerups[POWERUP_QUAD]) multiplier *= quad_factor;
    if (state->powerups[POWERUP_DOUBLER]) multiplier *= 2;
    hits_flush();
    poll_weapon(slot);
    cause_note_new_shot(slot);
    Text *text = player_event("fire", slot);
    put_text_field(text, "weapon", weapon_label(state->weapon));
    if (multiplier != 1) {
        put(text, ",\"multiplier\":");
        put_float(text, multiplier, 2);
    }
}

/* The game keeps only a player's last two events, so this runs whenever it moves or traces for them. */
void body_poll_events(int slot) {
    if (!is_slot(slot) || !bodies[slot].known) return;
    const PlayerState *state = state_of(slot);
    int32_t unread = (int32_t)(state->event_count - bodies[slot].event_count);
    if (!unread || !is_playing(slot)) return;
    bodies[slot].event_count = state->event_count;
    for (int back = unread > 2 ? 2 : unread; back > 0; back--) {
        int kind = state->events[(state->event_count - (uint32_t)back) & 1] & 0xff;
        if (kind == EVENT_JUMP) player_event("jump", slot);
        if (kind == EVENT_FIRE) fire(slot);
    }
}

static void poll_body(int slot) {
    Body *body = &bodies[slot];
    const PlayerState *state = state_of(slot);
    bool alive = is_alive(slot);
    if (!body->known) body->event_count = state->event_count;
    if (alive && !spawn_is_told(slot)) {
        put_position_field(player_event("spawn", slot), "position", state->origin);
        surroundings_reset(slot);
        body->spawn_count = state->spawn_count;
    }
    body->known = true;
    body_poll_events(slot);
    if (alive) poll_weapon(slot);

    bool ducked = alive && state->flags & FLAG_DUCKED;
    if (ducked != body->ducked) player_event(ducked ? "duck-begin" : "duck-end", slot);
    body->ducked = ducked;
    if (state->score != body->score) put_int_field(player_event("score", slot), "score", state->score);
    body->score = state->score;
}

void bodies_poll(void) {
    for (int slot = 0; slot < MAX_SLOTS; slot++) {
        if (is_playing(slot))
            poll_body(slot);
        else
            bodies[slot].known = false;
    }
}

/* A frame's events follow its moves, so the first move of a life comes a frame after its spawn. */
void bodies_put_moves(Text *frame) {
    put(frame, ",\"moves\":[");
    for (int slot = 0; slot < MAX_SLOTS; slot++) {
        if (!is_alive(slot) || !spawn_is_told(slot)) continue;
        const PlayerState *state = state_of(slot);
        const float row[] = {state->origin[0], state->origin[1], state->origin[2],
                             remainderf(state->view[YAW], 360), remainderf(state->view[PITCH], 360)};
        put_comma(frame);
        put(frame, "[");
        put_scaled(frame, slot, 0);
        for (int i = 0; i < 5; i++) {
            put(frame, ",");
            put_float(frame, row[i], i < 3 ? 1 : 2);
        }
        put(frame, "]");
    }
    put(frame, "]");
}
