/* The game does not say what dealt a hit, but the calls that it makes just before give it away.
 *
 *   a bullet or beam   a shot is traced from the attacker, who still holds the weapon
 *   a direct hit       a projectile has just been moved, and it bears its weapon's number
 *   splash             the same, followed by a search for all that is near
 *   a telefrag         a search, and more damage than any weapon deals
 *
 * Anything else is the world's doing, even where the game credits whoever pushed the victim into it.
 */
#include "tap.h"

enum { TELEFRAG_DAMAGE = 20000 };

static struct {
    int traced_for, projectile;
    bool is_shot, searched, projectile_has_hit;
} latest;
static bool shot_has_hit[MAX_SLOTS];

/* A trace that bodies can stop begins something new. Those that check a blast's reach pass through them. */
void cause_note_trace(int skipped_entity, int mask) {
    if (!(mask & HITS_BODIES)) return;
    latest.traced_for = skipped_entity;
    latest.is_shot = mask & HITS_CORPSES;
    latest.projectile = 0;
    latest.searched = false;
}

void cause_note_link(const Entity *entity) {
    if (entity->kind != ENTITY_MISSILE) return;
    latest.projectile = entity->weapon;
    latest.searched = latest.projectile_has_hit = false;
}

void cause_note_area_search(void) { latest.searched = true; }

void cause_note_new_shot(int slot) { shot_has_hit[slot] = false; }

Cause cause_of_hit(int victim, int credited, int damage) {
    const Cause world = {-1, "", ""};
    if (!is_slot(credited) || !seats[credited].joined) return world;
    if (latest.searched && damage >= TELEFRAG_DAMAGE) return (Cause){credited, "telefrag", ""};
    if (latest.projectile && latest.traced_for == credited)
        return (Cause){credited, weapon_label(latest.projectile), latest.searched ? "splash" : ""};
    if (latest.is_shot && latest.traced_for == credited && credited != victim) {
        int weapon = state_of(credited)->weapon;
        return (Cause){credited, weapon_label(weapon), weapon == WEAPON_GAUNTLET ? "melee" : ""};
    }
    return world;
}

bool cause_is_first_hit_of_shot(int attacker) {
    if (latest.traced_for != attacker || !latest.is_shot) return false;
    bool one_projectile = latest.projectile && latest.projectile != WEAPON_NAILGUN;
    bool *has_hit = one_projectile ? &latest.projectile_has_hit : &shot_has_hit[attacker];
    bool first = !*has_hit;
    *has_hit = true;
    return first;
}
