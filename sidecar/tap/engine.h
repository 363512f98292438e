/* The numbers and layouts that the engine and OpenArena 0.8.8 agree on. Only what the tap reads is named. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { MAX_SLOTS = 64, NO_ENTITY = 1023, INFO_BYTES = 1024 };

/* What the engine asks of the game. */
enum { GAME_INIT = 0, GAME_SHUTDOWN = 1, GAME_CLIENT_COMMAND = 6, GAME_RUN_FRAME = 8 };

/* What the game asks of the engine. */
enum {
    CALL_PRINT = 0,
    CALL_ERROR = 1,
    CALL_SET_CVAR = 5,
    CALL_CVAR_NUMBER = 6,
    CALL_CVAR_TEXT = 7,
    CALL_COMMAND_WORD = 9,
    CALL_OPEN_FILE = 10,
    CALL_WRITE_FILE = 12,
    CALL_LOCATE_DATA = 15,
    CALL_SHARED_TEXT = 19,
    CALL_USERINFO = 20,
    CALL_TRACE = 24,
    CALL_LINK_ENTITY = 30,
    CALL_ENTITIES_IN_BOX = 32,
    CALL_GET_COMMAND = 36,
    CALL_AREA_INFO = 302,
    CALL_AREAS_READY = 304,
    CALL_AREA_AT = 307,
};

/* The texts that the game shares with every client. */
enum { TEXT_WARM_UP = 5, TEXT_TEAM_SCORES = 6, TEXT_FLAGS = 23, TEXT_PLAYERS = 544 };

enum { TEAM_NONE, TEAM_RED, TEAM_BLUE, TEAM_SPECTATOR };
enum { MOTION_NORMAL = 0, MOTION_DEAD = 3 };
enum { FLAG_DUCKED = 1, FLAG_FOLLOWING = 4096 };
enum { EVENT_JUMP = 14, EVENT_FIRE = 23 };
enum { POWERUP_QUAD = 1, POWERUP_DOUBLER = 12 };
enum { WEAPON_GAUNTLET = 1, WEAPON_GRENADE = 4, WEAPON_NAILGUN = 11 };
enum { ENTITY_MISSILE = 3 };
enum { HITS_WALLS = 1, HITS_BODIES = 0x2000000, HITS_CORPSES = 0x4000000 };
enum { PITCH, YAW };

#define UNREAD(from, to) char unread_##from[(to) - (from)]

typedef struct {
    UNREAD(0, 4);
    int32_t motion;
    UNREAD(8, 12);
    int32_t flags;
    UNREAD(16, 20);
    float origin[3];
    UNREAD(32, 108);
    uint32_t event_count;
    int32_t events[2];
    UNREAD(120, 140);
    int32_t slot;
    int32_t weapon;
    UNREAD(148, 152);
    float view[3];
    int32_t eye_height;
    UNREAD(168, 184);
    int32_t health;
    UNREAD(188, 248);
    int32_t score;
    UNREAD(252, 264);
    int32_t spawn_count;
    UNREAD(268, 272);
    int32_t last_attacker;
    UNREAD(276, 312);
    int32_t powerups[16];
} PlayerState;
_Static_assert(offsetof(PlayerState, powerups) == 312, "no padding");

typedef struct {
    int32_t number, kind;
    UNREAD(8, 192);
    int32_t weapon;
} Entity;

typedef struct {
    int32_t time, angles[3], buttons;
    uint8_t weapon;
    int8_t forward, right, up;
} Command;

typedef struct {
    UNREAD(0, 8);
    float fraction;
    UNREAD(12, 128);
} Trace;

typedef struct {
    UNREAD(0, 12);
    int32_t cluster;
    UNREAD(16, 128);
} Area;

typedef intptr_t (*Syscall)(intptr_t number, ...);
extern Syscall engine;

/* The engine always reads 15 arguments of pointer size. Those left out here are zero. */
#define ASK(...) engine_call((const intptr_t[16]){__VA_ARGS__})
#define PTR(pointer) ((intptr_t)(pointer))
intptr_t engine_call(const intptr_t call[16]);

void say(const char *format, ...) __attribute__((format(printf, 1, 2)));
void cvar_text(const char *name, char *out, size_t size);
int cvar_int(const char *name);
double cvar_number(const char *name, double otherwise);
int shared_number(int index);
/* Finds a key in a text of the form key\value\key\value. `out` is empty if it is not there. */
bool info_value(const char *info, const char *key, char *out, size_t size);
const char *weapon_label(int weapon);
const char *team_label(int team);

static inline bool is_slot(int number) { return number >= 0 && number < MAX_SLOTS; }
