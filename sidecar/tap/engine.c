/* The tap's own questions to the engine. */
#include "engine.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

Syscall engine;

intptr_t engine_call(const intptr_t c[16]) {
    return engine(c[0], c[1], c[2], c[3], c[4], c[5], c[6], c[7], c[8], c[9], c[10], c[11], c[12], c[13], c[14],
                  c[15]);
}

void say(const char *format, ...) {
    char message[900], line[1024];
    va_list values;
    va_start(values, format);
    vsnprintf(message, sizeof message, format, values);
    va_end(values);
    snprintf(line, sizeof line, "sidecar tap: %s\n", message);
    ASK(CALL_PRINT, PTR(line));
}

void cvar_text(const char *name, char *out, size_t size) {
    out[0] = '\0';
    ASK(CALL_CVAR_TEXT, PTR(name), PTR(out), (intptr_t)size);
}

int cvar_int(const char *name) { return (int)ASK(CALL_CVAR_NUMBER, PTR(name)); }

double cvar_number(const char *name, double otherwise) {
    char text[64], *end;
    cvar_text(name, text, sizeof text);
    double value = strtod(text, &end);
    if (text[0] && (*end || !(value >= 0 && value <= 1e6))) {
        say("%s is \"%s\", not a number from 0 to 1000000. Using %g.", name, text, otherwise);
        return otherwise;
    }
    return text[0] ? value : otherwise;
}

int shared_number(int index) {
    char text[16] = "";
    ASK(CALL_SHARED_TEXT, index, PTR(text), sizeof text);
    return (int)strtol(text, NULL, 10);
}

bool info_value(const char *info, const char *key, char *out, size_t size) {
    out[0] = '\0';
    for (const char *at = info + (*info == '\\'); *at;) {
        size_t key_length = strcspn(at, "\\");
        const char *value = at + key_length + (at[key_length] != '\0');
        size_t length = strcspn(value, "\\");
        if (key_length == strlen(key) && !memcmp(at, key, key_length)) {
            snprintf(out, size, "%.*s", (int)length, value);
            return true;
        }
        at = value + length + (value[length] != '\0');
    }
    return false;
}

/* As the game's Kill lines spell them. */
const char *weapon_label(int weapon) {
    static const char *const labels[] = {
        "",        "gauntlet", "machinegun", "shotgun", "grenade", "rocket",         "lightning",
        "railgun", "plasma",   "bfg",        "grapple", "nail",    "proximity_mine", "chaingun",
    };
    return (size_t)weapon < sizeof labels / sizeof *labels ? labels[weapon] : "";
}

const char *team_label(int team) {
    static const char *const labels[] = {"", "red", "blue", "spectator"};
    return (size_t)team < sizeof labels / sizeof *labels ? labels[team] : "";
}
