/* Gathers a frame's records and hands them to the writer together.
 *
 * Events wait for the end of their frame and follow its `frame` record. Time then never runs backwards, and
 * a reader knows where a player aimed by the time it reads that they fired.
 */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "tap.h"

enum { DEFAULT_FILE_MB = 64, DEFAULT_FILES_KEPT = 2, MOST_FILES_KEPT = 99, LONGEST_EVENT = 1024 };

static char event_bytes[128 << 10], batch_bytes[384 << 10];
static Text events = {.bytes = event_bytes, .size = sizeof event_bytes}; /* Each ends where a newline begins the next. */
static Text batch = {.bytes = batch_bytes, .size = sizeof batch_bytes};
static char path[2048];
static int64_t dropped; /* Since the last recap. */
static int reported_error;

static void clear(Text *text) { text->length = 0, text->overflowed = false; }

bool journal_open(void) {
    if (!path[0]) {
        char home[1024], game[256];
        cvar_text("fs_homepath", home, sizeof home);
        cvar_text("fs_game", game, sizeof game);
        if (!game[0]) cvar_text("com_basegame", game, sizeof game);
        snprintf(path, sizeof path, "%s/%s/sidecar.jsonl", home, game[0] ? game : "baseoa");
    }
    double megabytes = cvar_number("sidecar_log_mb", DEFAULT_FILE_MB);
    double kept = cvar_number("sidecar_log_keep", DEFAULT_FILES_KEPT);
    writer_configure((size_t)((megabytes < 0.1 ? 0.1 : megabytes) * 1e6),
                     kept > MOST_FILES_KEPT ? MOST_FILES_KEPT : (int)kept, cvar_int("sidecar_wait") != 0);
    clear(&events);
    clear(&batch);
    bool started = writer_start(path);
    say(started ? "recording to %s" : "cannot start the thread that writes %s. Recording nothing.", path);
    return started;
}

Text *event(const char *type) {
    static Text nowhere;
    if (events.size - events.length < LONGEST_EVENT) {
        dropped++;
        return &nowhere;
    }
    put(&events, "\n,\"type\":\"");
    put(&events, type);
    put(&events, "\"");
    return &events;
}

Text *player_event(const char *type, int slot) {
    Text *text = event(type);
    put_int_field(text, "slot", slot);
    return text;
}

static void open_record(Text *text) {
    put(text, "{\"t\":");
    put_scaled(text, now_ms, 3);
}

Text *journal_frame(void) {
    open_record(&batch);
    put(&batch, ",\"type\":\"frame\"");
    return &batch;
}

/* Completes the batch, and counts its records. */
static int add_events(void) {
    int records = batch.length != 0;
    if (records) put(&batch, "}\n");
    for (const char *at = events.bytes, *end = at + events.length; at < end; records++) {
        const char *next = memchr(at + 1, '\n', (size_t)(end - at - 1));
        if (!next) next = end;
        open_record(&batch);
        put_bytes(&batch, at + 1, (size_t)(next - at - 1));
        put(&batch, "}\n");
        at = next;
    }
    clear(&events);
    return records;
}

static bool push_batch(void) {
    bool pushed = !batch.overflowed && writer_push(batch.bytes, batch.length);
    clear(&batch);
    return pushed;
}

/* All that a reader needs to begin here, or to carry on after a gap. */
static bool push_recap(void) {
    static const char *const phases[] = {[WARM_UP] = "paused", [PLAYING] = "playing", [OVER] = "over"};
    open_record(&batch);
    put_text_field(&batch, "type", "recap");
    put_int_field(&batch, "dropped", dropped);
    put_text_field(&batch, "phase", phases[phase]);
    put(&batch, ",\"match\":");
    open_record(&batch);
    match_describe(&batch);
    put(&batch, "},\"players\":[");
    for (int slot = 0; slot < MAX_SLOTS; slot++) {
        if (!seats[slot].joined) continue;
        put_comma(&batch);
        open_record(&batch);
        put_int_field(&batch, "slot", slot);
        roster_describe(&batch, slot);
        put(&batch, "}");
    }
    put(&batch, "]}\n");
    return push_batch();
}

static void report_disk(void) {
    int error = writer_error();
    if (error && error != reported_error)
        say("cannot write %s: %s. Still trying.", path,
            error == EWOULDBLOCK ? "another server is writing it; give each its own fs_homepath" : strerror(error));
    reported_error = error;
}

bool journal_flush(void) {
    static bool recap_due;
    int records = add_events();
    if (dropped || recap_due) {
        dropped += records;
        clear(&batch);
    } else if (!push_batch()) {
        dropped = records;
        say("the disk is not keeping up. Dropping records until it does; the game goes on.");
    }
    report_disk();
    if (dropped && !writer_has_caught_up()) return false;
    if (writer_file_was_replaced() || (writer_file_is_full() && writer_next_file())) recap_due = true;
    if (!(dropped || recap_due) || !push_recap()) return false;
    if (dropped) say("recording again. %lld records were dropped.", (long long)dropped);
    dropped = 0;
    recap_due = false;
    return true;
}

void journal_close(void) {
    clear(&batch); /* A signal can shut the game down in the middle of a frame. */
    journal_flush();
    if (dropped) say("%lld records have been dropped so far.", (long long)dropped);
}
