/* Hits, from the line that the game prints for each when g_debugDamage is on.
 *
 * The game does not say what dealt a hit, but the calls that it makes just before give it away.
 *
 *   a bullet or beam   a shot is traced from the attacker, who still holds the weapon
 *   a direct hit       a projectile has just been moved, and it bears its weapon's number
 *   splash             the same, followed by a search for all that is near
 *   a grenade's fuse   a search that neither a projectile nor the victim's own step explains
 *   a telefrag         a search, and more damage than any weapon deals
 *
 * Anything else is the world's doing, even where the game credits whoever pushed the victim into it.
 */
#include <stdio.h>
#include <string.h>

#include "tap.h"

typedef struct {
    int attacker; /* -1 for the world */
    const char *weapon, *means;
} Cause;

enum { TELEFRAG_DAMAGE = 20000 };

static struct {
    int traced_for, projectile, searches;
    bool is_shot, projectile_has_hit;
} latest;
static bool shot_has_hit[MAX_SLOTS];

/* A trace that bodies can stop begins something new. Those that check a blast's reach pass through them. */
void cause_note_trace(int skipped_entity, int mask) {
    if (!(mask & HITS_BODIES)) return;
    latest.traced_for = skipped_entity;
    latest.is_shot = mask & HITS_CORPSES;
    latest.projectile = 0;
    latest.searches = 0;
}

void cause_note_link(const Entity *entity) {
    if (entity->kind != ENTITY_MISSILE) return;
    latest.projectile = entity->weapon;
    latest.searches = 0;
    latest.projectile_has_hit = false;
}

void cause_note_area_search(void) {
    if (latest.searches++) latest.projectile = 0; /* A projectile bursts once. */
    latest.projectile_has_hit &= latest.projectile != 0;
}

void cause_note_new_shot(int slot) { shot_has_hit[slot] = false; }

static Cause cause_of_hit(int victim, int credited, int damage) {
    const Cause world = {-1, "", ""};
    if (!is_slot(credited) || !seats[credited].joined) return world;
    if (latest.searches && damage >= TELEFRAG_DAMAGE) return (Cause){credited, "telefrag", ""};
    if (latest.projectile && latest.traced_for == credited)
        return (Cause){credited, weapon_label(latest.projectile), latest.searches ? "splash" : ""};
    bool own_step = latest.searches == 1 && latest.traced_for == victim && !latest.is_shot;
    if (latest.searches && !own_step) return (Cause){credited, weapon_label(WEAPON_GRENADE), "splash"};
    if (latest.is_shot && latest.traced_for == credited && credited != victim) {
        int weapon = state_of(credited)->weapon;
        return (Cause){credited, weapon_label(weapon), weapon == WEAPON_GAUNTLET ? "melee" : ""};
    }
    return world;
}

static bool cause_is_first_hit_of_shot(int attacker) {
    bool one_projectile = latest.projectile ? latest.projectile != WEAPON_NAILGUN : latest.searches > 0;
    bool *has_hit = one_projectile ? &latest.projectile_has_hit : &shot_has_hit[attacker];
    bool first = !*has_hit;
    *has_hit = true;
    return first;
}

typedef struct {
    bool present, first_of_shot;
    int victim, health, damage, armor;
    Cause cause;
    float from[3], to[3];
} Hit;

static Hit printed; /* The game names its attacker only after printing. */
static Hit held;    /* More pellets of the same shot may follow. */
static bool admin_wants_lines;

void hits_begin(void) {
    printed.present = held.present = false;
    admin_wants_lines = cvar_int("g_debugDamage");
    hits_keep_on();
}

void hits_keep_on(void) {
    if (cvar_int("g_debugDamage")) return;
    admin_wants_lines = false;
    ASK(CALL_SET_CVAR, PTR("g_debugDamage"), PTR("1"));
}

void hits_end(void) {
    hits_flush();
    if (!admin_wants_lines) ASK(CALL_SET_CVAR, PTR("g_debugDamage"), PTR("0"));
}

/* The whole text must fit, because the console also echoes chat, which begins with a player's name. */
bool hits_take_line(const char *line) {
    Hit hit = {0};
    int end = 0;
    sscanf(line, "%*d: client:%9d health:%9d damage:%9d armor:%9d%n", &hit.victim, &hit.health, &hit.damage,
           &hit.armor, &end);
    if (!end || strcmp(line + end, "\n")) return false;
    hit.present = is_playing(hit.victim) && hit.health > 0 && hit.damage >= 0 && hit.armor >= 0;
    printed = hit;
    return !admin_wants_lines;
}

void hits_attribute(void) {
    if (!printed.present) return;
    Hit hit = printed;
    printed.present = false;
    const PlayerState *victim = state_of(hit.victim);
    hit.cause = cause_of_hit(hit.victim, victim->last_attacker, hit.damage);
    int attacker = hit.cause.attacker;
    if (hit.damage > hit.health) hit.damage = hit.health;
    if (held.present && held.victim == hit.victim && attacker >= 0 && held.cause.attacker == attacker &&
        !strcmp(held.cause.weapon, hit.cause.weapon) && !strcmp(held.cause.means, hit.cause.means)) {
        held.damage += hit.damage;
        held.armor += hit.armor;
        return;
    }
    hits_flush();
    memcpy(hit.to, victim->origin, sizeof hit.to);
    if (attacker >= 0) memcpy(hit.from, state_of(attacker)->origin, sizeof hit.from);
    hit.first_of_shot = attacker >= 0 && attacker != hit.victim && cause_is_first_hit_of_shot(attacker);
    held = hit;
}

void hits_flush(void) {
    if (!held.present) return;
    held.present = false;
    const Cause *cause = &held.cause;
    Text *text = event("hurt");
    put_int_field(text, "victim", held.victim);
    if (cause->attacker >= 0) put_int_field(text, "attacker", cause->attacker);
    put_text_field(text, "weapon", cause->weapon);
    put_text_field(text, "means", cause->means);
    put_int_field(text, "damage", held.damage);
    put_int_field(text, "armor", held.armor);
    if (cause->attacker >= 0) put_position_field(text, "attacker_position", held.from);
    put_position_field(text, "victim_position", held.to);
    if (cause->weapon[0]) put(text, ",\"inferred\":true");
    if (held.first_of_shot) put_text_field(player_event("shot-hit", cause->attacker), "weapon", cause->weapon);
}
