/* The parts of the tap, by file. Each uses only engine.c and those above it, and proxy.c drives them all.
 * All but the writer's thread run inside the game's own calls.
 */
#pragma once

#include "engine.h"

/* writer.c: a bounded ring, and the thread that empties it into the log. */
bool writer_start(const char *path);
void writer_configure(size_t file_bytes, int files_kept, bool waits);
bool writer_push(const char *lines, size_t length); /* All or nothing. */
bool writer_file_is_full(void);
bool writer_next_file(void);
bool writer_file_was_replaced(void); /* Since this was last asked. */
bool writer_has_caught_up(void);
int writer_error(void);

/* json.c: text that is built up piece by piece. */
typedef struct {
    char *bytes;
    size_t size, length;
    bool overflowed;
} Text;
void put(Text *text, const char *piece);
void put_bytes(Text *text, const char *bytes, size_t length);
void put_scaled(Text *text, int64_t value, int decimals); /* 1250 with 2 decimals is 12.5 */
void put_float(Text *text, float value, int decimals);
void put_comma(Text *text); /* Unless a list has just been opened. */
void put_int_field(Text *text, const char *key, int64_t value);
void put_text_field(Text *text, const char *key, const char *value); /* Left out if empty. */
void put_position_field(Text *text, const char *key, const float position[3]);

/* state.c: what is known of the game, the match and the players. */
typedef enum { WARM_UP, PLAYING, OVER } Phase;
typedef struct {
    bool joined, bot;
    int team, handicap;
    char name[64], account[33];
    char looks[384]; /* Room for four values in which every byte is escaped. */
} Seat;
extern int now_ms;
extern Phase phase;
extern Seat seats[MAX_SLOTS];
void layout_forget(void);
void layout_locate(int entity_bytes, const void *players, int player_bytes);
bool layout_is_known(void);
const PlayerState *state_of(int slot);
bool is_playing(int slot);
bool is_alive(int slot);
void match_read_settings(void);
bool match_has_teams(void);
bool match_has_flags(void);
void match_describe(Text *text);
void roster_describe(Text *text, int slot);
void put_name(Text *text, const char *name);

/* journal.c: the records of a frame, in order. A caller adds fields to the text that it is given. */
bool journal_open(void);
Text *event(const char *type);
Text *player_event(const char *type, int slot);
Text *journal_frame(void);
bool journal_flush(void); /* Whether it wrote a recap, after which a reader knows nothing earlier. */
void journal_close(void);

/* hits.c: hits, and what dealt them. */
void cause_note_trace(int skipped_entity, int mask);
void cause_note_link(const Entity *entity);
void cause_note_area_search(void);
void cause_note_new_shot(int slot);
void hits_begin(void);
void hits_keep_on(void);
void hits_end(void);
bool hits_take_line(const char *line); /* Whether to keep the line from the console. */
void hits_attribute(void);
void hits_flush(void);

/* surroundings.c: rooms, and who sees whom. */
void surroundings_reset(int slot);
void surroundings_restate(void);
void surroundings_poll(void);

/* inputs.c: keys and mouse. */
void input_reset(int slot);
void input_take(int slot, const Command *command);
void inputs_put(Text *frame);

/* bodies.c: what players do, from their state. */
void bodies_begin(void);
void body_reset(int slot);
void body_poll_events(int slot);
void bodies_poll(void);
void bodies_put_moves(Text *frame);

/* match.c: the start, phases and end of the match. */
void match_begin(void);
void match_poll(void);
void match_end(void);

/* roster.c: joins, renames, looks, changes of team and quits. */
void roster_enter(int slot);
void roster_refresh(int slot);
void roster_leave(int slot);

/* lines.c: events that the game states in games.log. */
void lines_read(const char *bytes, int length, int commanding_slot);
