/* JSON, written without printf, which is slower and follows the locale. */
#include <math.h>
#include <string.h>

#include "tap.h"

void put_bytes(Text *text, const char *bytes, size_t length) {
    if (length > text->size - text->length) {
        text->overflowed = true;
        return;
    }
    memcpy(text->bytes + text->length, bytes, length);
    text->length += length;
}

void put(Text *text, const char *piece) { put_bytes(text, piece, strlen(piece)); }

void put_comma(Text *text) {
    if (text->length && text->bytes[text->length - 1] != '[') put(text, ",");
}

void put_scaled(Text *text, int64_t value, int decimals) {
    char digits[32], *end = digits + sizeof digits, *at = end;
    uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;
    for (; decimals && rest % 10 == 0; decimals--) rest /= 10;
    for (int place = 0; rest || place <= decimals; place++, rest /= 10) {
        if (place && place == decimals) *--at = '.';
        *--at = (char)('0' + rest % 10);
    }
    if (value < 0) *--at = '-';
    put_bytes(text, at, (size_t)(end - at));
}

void put_float(Text *text, float value, int decimals) {
    double scaled = fabsf(value) <= 1e8f ? value : 0; /* False for NaN too. */
    for (int place = 0; place < decimals; place++) scaled *= 10;
    put_scaled(text, llrint(scaled), decimals);
}

static void put_key(Text *text, const char *key) {
    put(text, ",\"");
    put(text, key);
    put(text, "\":");
}

void put_int_field(Text *text, const char *key, int64_t value) {
    put_key(text, key);
    put_scaled(text, value, 0);
}

void put_position_field(Text *text, const char *key, const float position[3]) {
    put_key(text, key);
    put(text, "[");
    for (int axis = 0; axis < 3; axis++) {
        put_comma(text);
        put_float(text, position[axis], 1);
    }
    put(text, "]");
}

/* The length of the UTF-8 character at `at`, or 0 if it is malformed. */
static size_t character_length(const unsigned char *at) {
    static const uint32_t least[] = {0, 0, 0xa0, 0x800, 0x10000};
    if (*at < 0x80) return 1;
    size_t length = *at >= 0xf8 ? 0 : *at >= 0xf0 ? 4 : *at >= 0xe0 ? 3 : *at >= 0xc0 ? 2 : 0;
    uint32_t code = *at & (0x7fu >> length);
    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xc0) != 0x80) return 0;
        code = code << 6 | (at[i] & 0x3f);
    }
    return code >= least[length] && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff) ? length : 0;
}

/* Control characters are dropped, and a byte that is not UTF-8 is taken for Latin-1. */
void put_text_field(Text *text, const char *key, const char *value) {
    if (!*value) return;
    put_key(text, key);
    put(text, "\"");
    for (const unsigned char *at = (const unsigned char *)value; *at;) {
        size_t length = character_length(at);
        if (*at == '"' || *at == '\\') put(text, "\\");
        if (length && *at >= ' ' && *at != 0x7f) put_bytes(text, (const char *)at, length);
        if (!length && *at >= 0xa0) put_bytes(text, (char[]){(char)(0xc0 | *at >> 6), (char)(*at & 0xbf)}, 2);
        at += length ? length : 1;
    }
    put(text, "\"");
}
