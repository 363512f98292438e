/* Which room each living player is in, and whom they have in view. */
#include <math.h>

#include "tap.h"

enum { PERIOD_MS = 200 };
/* The default view is 90 by 74 degrees. These are the tangents of half of each. */
static const float HALF_WIDTH = 1.0f, HALF_HEIGHT = 0.75f, RADIANS_PER_DEGREE = 0.01745329f;

typedef struct {
    int slot;
    float at[3], ahead[3], aside[3], above[3];
    uint64_t sees;
} Eye;

static struct {
    int room;
    uint64_t sees;
    bool restate;
} told[MAX_SLOTS];

void surroundings_reset(int slot) { told[slot].room = 0, told[slot].sees = 0; }

void surroundings_restate(void) {
    for (int slot = 0; slot < MAX_SLOTS; slot++) told[slot].restate = true;
}

/* A room is a cluster of the bots' map of the level. Doorways and gaps in that map belong to none. */
static void poll_room(int slot) {
    Area area = {0};
    int number = (int)ASK(CALL_AREA_AT, PTR(state_of(slot)->origin));
    if (number > 0) ASK(CALL_AREA_INFO, number, PTR(&area));
    if (area.cluster <= 0 || area.cluster == told[slot].room) return;
    told[slot].room = area.cluster;
    put_int_field(player_event("room-change", slot), "room", area.cluster);
}

static Eye eye_of(int slot) {
    const PlayerState *state = state_of(slot);
    float yaw = state->view[YAW] * RADIANS_PER_DEGREE, down = state->view[PITCH] * RADIANS_PER_DEGREE;
    float x = cosf(yaw), y = sinf(yaw), level = cosf(down), dip = sinf(down);
    return (Eye){
        .slot = slot,
        .at = {state->origin[0], state->origin[1], state->origin[2] + (float)state->eye_height},
        .ahead = {x * level, y * level, -dip},
        .aside = {y, -x, 0},
        .above = {x * dip, y * dip, level},
    };
}

static bool faces(const Eye *eye, const Eye *other) {
    float ahead = 0, aside = 0, above = 0;
    for (int axis = 0; axis < 3; axis++) {
        float offset = other->at[axis] - eye->at[axis];
        ahead += offset * eye->ahead[axis];
        aside += offset * eye->aside[axis];
        above += offset * eye->above[axis];
    }
    return fabsf(aside) <= ahead * HALF_WIDTH && fabsf(above) <= ahead * HALF_HEIGHT;
}

static void look(Eye *one, Eye *two) {
    bool one_faces = faces(one, two), two_faces = faces(two, one);
    if (!one_faces && !two_faces) return;
    Trace trace = {0};
    ASK(CALL_TRACE, PTR(&trace), PTR(one->at), 0, 0, PTR(two->at), NO_ENTITY, HITS_WALLS);
    if (trace.fraction < 1) return;
    one->sees |= (uint64_t)one_faces << two->slot;
    two->sees |= (uint64_t)two_faces << one->slot;
}

static void tell_sight(const Eye *eye) {
    if (eye->sees == told[eye->slot].sees && !told[eye->slot].restate) return;
    told[eye->slot].sees = eye->sees;
    told[eye->slot].restate = false;
    Text *text = player_event("sight", eye->slot);
    put(text, ",\"sees\":[");
    for (int slot = 0; slot < MAX_SLOTS; slot++) {
        if (!(eye->sees >> slot & 1)) continue;
        put_comma(text);
        put_scaled(text, slot, 0);
    }
    put(text, "]");
}

void surroundings_poll(void) {
    static int last_period;
    if (now_ms / PERIOD_MS == last_period) return;
    last_period = now_ms / PERIOD_MS;

    Eye eyes[MAX_SLOTS];
    int count = 0;
    bool has_rooms = (int)ASK(CALL_AREAS_READY);
    for (int slot = 0; slot < MAX_SLOTS; slot++) {
        if (!is_alive(slot)) continue;
        if (has_rooms) poll_room(slot);
        eyes[count++] = eye_of(slot);
    }
    for (int i = 0; i < count; i++) {
        for (int j = i + 1; j < count; j++) look(&eyes[i], &eyes[j]);
        tell_sight(&eyes[i]);
    }
}
