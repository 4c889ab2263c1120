/* Schedules from a kerntune database, for C99 and C++. Link with -lm.
 *
 *     kerntune_found found = kerntune_lookup("transpose n=4000");
 *     if (found.index >= 0) puts(found.schedule);
 *
 * Written by `kerntune db export --format c`. */
#ifndef KERNTUNE_SCHEDULES_H
#define KERNTUNE_SCHEDULES_H

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef enum {
    KERNTUNE_EXACT,
    KERNTUNE_RANGE,
    KERNTUNE_NEAREST,
    KERNTUNE_DEFAULT,
    /* `kerntune lookup` would fail, or give a schedule that this header doesn't list. */
    KERNTUNE_UNKNOWN
} kerntune_match;

typedef struct {
    kerntune_match match;
    int index;            /* as the macros below number the schedules; -1 if unknown */
    const char *schedule; /* its line, such as "tile=32 unroll=4"; NULL if unknown */
} kerntune_found;

@SCHEDULES@
/* Names that end in an underscore are private. */

@ARITHMETIC@
/* Whether a schedule is valid for a workload's numbers. NULL where only kerntune can tell. */
typedef int (*kerntune_valid_)(const double *key);

typedef struct {
    const char *pattern;  /* the workload, its keys in order, with \1 in the place of each number */
    const double *bounds; /* the least and the greatest value of each number */
    const float *position;
    kerntune_match match; /* the answer within the bounds */
    int schedule;
    kerntune_valid_ valid;
    float penalty; /* added to its distance as a lender; negative if it lends nothing */
    int rank;      /* of equally near records, the lowest lends */
    int fallback;  /* the default of a user's rule, or -1 */
    kerntune_valid_ fallback_valid;
} kerntune_entry_;

@ENTRIES@
#define KERNTUNE_MOST_ 4096 /* bytes in a workload's line */
#define KERNTUNE_MOST_NUMBERS_ 64
#define KERNTUNE_SPACE_ " \t\r\n"

static inline char kerntune_lower_(char c) { return c >= 'A' && c <= 'Z' ? (char)(c - 'A' + 'a') : c; }

static inline int kerntune_key_order_(const void *left, const void *right) {
    const char *a = *(const char *const *)left, *b = *(const char *const *)right;
    for (; *a != '=' && kerntune_lower_(*a) == kerntune_lower_(*b); a++, b++) {}
    return (*a == '=' ? 0 : kerntune_lower_(*a)) - (*b == '=' ? 0 : kerntune_lower_(*b));
}

/* Reads a value such as 8x16 or 0.5, and gives how many numbers it has: none if it is a word. */
static inline int kerntune_numbers_(const char *value, const char *end, double *numbers, int room) {
    const char *at = value;
    char *stop;
    int count = 0;
    for (; count < room && *at >= '0' && *at <= '9'; at++) {
        const char *first = at;
        for (numbers[count] = 0; *at >= '0' && *at <= '9'; at++) numbers[count] = numbers[count] * 10 + (*at - '0');
        count++;
        if (*first == '0' && at - first > 1) break;
        if (at == end) return count;
        if (kerntune_lower_(*at) != 'x') break;
    }
    if (room == 0 || value + strspn(value, "0123456789.eE+-") != end) return 0;
    numbers[0] = strtod(value, &stop);
    return stop == end && numbers[0] > 0;
}

/* Splits a line into its pattern and its numbers. Gives their count, or -1 for a bad line. */
static inline int kerntune_read_(const char *line, char *pattern, double *numbers) {
    const char *pairs[KERNTUNE_MOST_NUMBERS_], *at = line + strspn(line, KERNTUNE_SPACE_);
    int count = 0, keys = 0, i, j;
    if (strlen(line) >= KERNTUNE_MOST_ || strchr(line, '\1')) return -1;
    while (*at && !strchr(KERNTUNE_SPACE_, *at)) *pattern++ = kerntune_lower_(*at++);
    while (*(at += strspn(at, KERNTUNE_SPACE_))) {
        if (keys == KERNTUNE_MOST_NUMBERS_ || at[strcspn(at, "=" KERNTUNE_SPACE_)] != '=') return -1;
        pairs[keys++] = at;
        at += strcspn(at, KERNTUNE_SPACE_);
    }
    qsort(pairs, (size_t)keys, sizeof *pairs, kerntune_key_order_);
    for (i = 0; i < keys; i++) {
        const char *end = pairs[i] + strcspn(pairs[i], KERNTUNE_SPACE_);
        int found;
        *pattern++ = ' ';
        for (at = pairs[i]; *at != '='; at++) *pattern++ = kerntune_lower_(*at);
        *pattern++ = *at++;
        found = kerntune_numbers_(at, end, numbers + count, KERNTUNE_MOST_NUMBERS_ - count);
        for (j = 0; j < found; j++) *pattern++ = '\1';
        while (!found && at < end) *pattern++ = *at++;
        count += found;
    }
    *pattern = 0;
    return count;
}

static inline kerntune_found kerntune_found_(kerntune_match match, int index) {
    kerntune_found found;
    found.match = index < 0 ? KERNTUNE_UNKNOWN : match;
    found.index = index;
    found.schedule = kerntune_lines_[index + 1];
    return found;
}

/* The schedule that `kerntune lookup` gives for a workload of one shape. It allocates nothing. */
static inline kerntune_found kerntune_lookup(const char *workload) {
    char pattern[KERNTUNE_MOST_];
    double key[KERNTUNE_MOST_NUMBERS_];
    float position[KERNTUNE_MOST_NUMBERS_], least = 0, least_of_all = 0;
    const kerntune_entry_ *entry, *lender = NULL, *nearest = NULL;
    int count = kerntune_read_(workload, pattern, key), i;
    if (count < 0) return kerntune_found_(KERNTUNE_UNKNOWN, -1);
    for (i = 0; i < count; i++) position[i] = (float)log(key[i] == 0 ? 0.5 : key[i]);

    /* Exact records come first, and then the ranges from the narrowest. */
    for (entry = kerntune_entries_; entry->pattern; entry++) {
        float lent = entry->penalty, plain = 0;
        int inside = entry->match != KERNTUNE_UNKNOWN, valid;
        if (strcmp(entry->pattern, pattern) != 0) continue;
        for (i = 0; i < count; i++) inside &= entry->bounds[2 * i] <= key[i] && key[i] <= entry->bounds[2 * i + 1];
        valid = !entry->valid || entry->valid(key);
        if (inside && valid) return kerntune_found_(entry->match, entry->schedule);
        if (!entry->position) continue;
        for (i = 0; i < count; i++) {
            float step = fabsf(position[i] - entry->position[i]);
            lent += step, plain += step;
        }
        if (entry->penalty >= 0 && valid && (!lender || lent < least || (lent == least && entry->rank < lender->rank)))
            lender = entry, least = lent;
        if (!nearest || plain < least_of_all || (plain == least_of_all && entry->rank < nearest->rank))
            nearest = entry, least_of_all = plain;
    }
    if (lender) return kerntune_found_(KERNTUNE_NEAREST, lender->valid ? lender->schedule : -1);
    if (nearest && nearest->fallback_valid && nearest->fallback_valid(key))
        return kerntune_found_(KERNTUNE_DEFAULT, nearest->fallback);
    return kerntune_found_(KERNTUNE_UNKNOWN, -1);
}

#endif
