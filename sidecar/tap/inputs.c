/* Each player's commands: every change of keys, with the mouse summed in between.
 *
 * Commands arrive in bursts and bear the client's clock. They are shifted onto the server's, keeping the
 * intervals between them, and one that lands after the end of this frame waits for the next.
 */
#include <string.h>

#include "tap.h"

enum { MOUSE_PERIOD_MS = 20, REPEAT_HELD_MS = 2000, MOST_AHEAD_MS = 150, MOST_ROWS = 24 };
enum { KNOWN_BUTTONS = 0x1f, FULL_AXIS = 127 };

typedef struct {
    int forward, right, up, buttons;
} Keys;

typedef struct {
    int64_t at;
    Keys keys;
    int64_t turn[2]; /* Hundredths of a degree. */
} Row;

typedef struct {
    bool known, announced;
    Command last;
    int64_t shift, row_at;
    int64_t turned[2], told[2]; /* Totals, in the game's units and the log's, so that rounding never adds up. */
    Keys keys;
    Row rows[MOST_ROWS];
    int waiting;
} Hands;

static Hands hands[MAX_SLOTS];

void input_reset(int slot) { hands[slot] = (Hands){0}; }

static int axis(int8_t value) { return value < -FULL_AXIS ? -FULL_AXIS : value; }

static int64_t on_server_clock(Hands *hand, int32_t client_ms) {
    int64_t at = client_ms + hand->shift, earliest = hand->row_at > now_ms ? hand->row_at : now_ms;
    if (at > (int64_t)now_ms + MOST_AHEAD_MS) at = (int64_t)now_ms + MOST_AHEAD_MS;
    if (at < earliest) at = earliest;
    hand->shift = at - client_ms;
    return at;
}

void input_take(int slot, const Command *command) {
    if (!is_slot(slot)) return;
    Hands *hand = &hands[slot];
    if (!is_playing(slot)) {
        hand->known = false;
        return;
    }
    if (!hand->known) {
        hand->known = true;
        hand->shift = (int64_t)now_ms - command->time;
        hand->last = *command;
    } else if (command->time == hand->last.time) {
        return; /* The game fetches some commands twice. */
    }
    Row row = {
        .at = on_server_clock(hand, command->time),
        .keys = {axis(command->forward), axis(command->right), axis(command->up), command->buttons & KNOWN_BUTTONS},
    };
    for (int i = PITCH; i <= YAW; i++) {
        hand->turned[i] += (int16_t)((uint32_t)command->angles[i] - (uint32_t)hand->last.angles[i]);
        row.turn[i] = hand->turned[i] * 36000 / 65536 - hand->told[i];
    }
    hand->last = *command;

    int64_t silence = row.at - hand->row_at;
    bool changed = memcmp(&row.keys, &hand->keys, sizeof(Keys));
    bool turn_due = (row.turn[PITCH] || row.turn[YAW]) && silence >= MOUSE_PERIOD_MS;
    bool repeat_due = memcmp(&row.keys, &(Keys){0}, sizeof(Keys)) && silence >= REPEAT_HELD_MS;
    /* In a flood, the next row that fits makes up for those that did not. */
    if (!(changed || turn_due || repeat_due) || hand->waiting == MOST_ROWS) return;
    hand->rows[hand->waiting++] = row;
    hand->keys = row.keys;
    hand->row_at = row.at;
    for (int i = PITCH; i <= YAW; i++) hand->told[i] += row.turn[i];
}

static void put_row(Text *frame, int slot, const Row *row) {
    const int64_t values[] = {slot,         now_ms - row->at,  row->keys.forward, row->keys.right,
                              row->keys.up, row->keys.buttons, row->turn[YAW],    row->turn[PITCH]};
    put_comma(frame);
    for (int i = 0; i < 8; i++) {
        put(frame, i ? "," : "[");
        put_scaled(frame, values[i], i < 6 ? 0 : 2);
    }
    put(frame, "]");
}

void inputs_put(Text *frame) {
    put(frame, ",\"inputs\":[");
    for (int slot = 0; slot < MAX_SLOTS; slot++) {
        Hands *hand = &hands[slot];
        if (!seats[slot].joined) continue;
        int due = 0;
        /* A player's first frame is written ahead of their `join`. */
        for (; hand->announced && due < hand->waiting && hand->rows[due].at <= now_ms; due++)
            put_row(frame, slot, &hand->rows[due]);
        hand->announced = true;
        hand->waiting -= due;
        memmove(hand->rows, hand->rows + due, (size_t)hand->waiting * sizeof(Row));
    }
    put(frame, "]");
}
