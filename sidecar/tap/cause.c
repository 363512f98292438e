/* The game does not say what dealt a hit, but the calls that it makes just before give it away.
 *
 *   a bullet or beam   a shot is traced from the attacker, who still holds the weapon
 *   a direct hit       a projectile has just been moved, and it bears its weapon's number
 *   splash             the same, followed by a search for all that is near
 *   a grenade's fuse   a search that neither a projectile nor the victim's own step explains
 *   a telefrag         a search, and more damage than any weapon deals
 *
 * Anything else is the world's doing, even where the game credits whoever pushed the victim into it.
 */
#include "tap.h"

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

Cause cause_of_hit(int victim, int credited, int damage) {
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

bool cause_is_first_hit_of_shot(int attacker) {
    bool one_projectile = latest.projectile ? latest.projectile != WEAPON_NAILGUN : latest.searches > 0;
    bool *has_hit = one_projectile ? &latest.projectile_has_hit : &shot_has_hit[attacker];
    bool first = !*has_hit;
    *has_hit = true;
    return first;
}
