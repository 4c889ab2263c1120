/* Loads the builds of a user's C source, and calls or times them for _driver.py. It compiles as C and as C++.
 *
 * Requests come on one pipe and replies go on another, all in 64-bit words:
 *   at the start:  the number of arguments, then each one's size, the address of its original, and its bytes
 *   a request:     0 for the outcome or 1 for a sample, then a path's size and bytes
 *   a reply:       a status, the sample's nanoseconds, and the returned value's kind and bits. For an outcome there
 *                  follow each argument's size and bytes, or a size of 0 where the call left it as it was.
 */
#define _GNU_SOURCE 1
#include <dlfcn.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif

/* The times are in nanoseconds, and are those of the built-in rules' samples. */
enum { CANARY = 0xA5, WARM_UP = 60000, SAMPLE = 120000, LONG_CALL = 500000 };
enum { DONE, NOT_LOADED, OUT_OF_BOUNDS };

typedef void (*Call)(void **arguments, void *returned);

typedef struct {
    /* The live bytes lie between two guard pages. Canaries fill the gaps from `low` and up to `high`. */
    unsigned char *given, *live, *low, *high;
    size_t size;
    int is_changed, is_written;
} Argument;

static FILE *requests, *replies;
static Argument *arguments;
static void **pointers;
static size_t count;
static uint64_t returned[2];

static void *needed(void *memory) {
    if (!memory || memory == MAP_FAILED) {
        perror("no memory for the arguments");
        exit(1);
    }
    return memory;
}

/* The end of the pipe is the end of the job. */
static void receive(void *bytes, size_t size) {
    if (fread(bytes, 1, size, requests) != size) exit(0);
}

static size_t receive_word(void) {
    uint64_t word;
    receive(&word, sizeof word);
    return word;
}

static void send_word(uint64_t word) { fwrite(&word, sizeof word, 1, replies); }

static int64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

static size_t rounded_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

static void receive_argument(Argument *argument) {
    size_t page = sysconf(_SC_PAGESIZE), size = receive_word();
    /* It starts where its original does within a page, as alignment and cache conflicts decide which schedule is best. */
    size_t offset = receive_word() % page, span = rounded_up(offset + size + 1, page);
    argument->size = size;
    argument->given = (unsigned char *)needed(mmap(0, span, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0));
    receive(argument->given, size);
    mprotect(argument->given, span, PROT_READ);
    argument->low = (unsigned char *)needed(mmap(0, span + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0)) + page;
    mprotect(argument->low, span, PROT_READ | PROT_WRITE);
#ifdef MADV_HUGEPAGE
    /* As NumPy does for its own arrays. */
    if (size >= 4 << 20) madvise(argument->low, span, MADV_HUGEPAGE);
#endif
    argument->high = argument->low + span;
    argument->live = argument->low + offset;
    memset(argument->low, CANARY, span);
}

static void restore(int all) {
    for (Argument *argument = arguments; argument < arguments + count; argument++)
        if (all || argument->is_written) memcpy(argument->live, argument->given, argument->size);
}

static int is_intact(const unsigned char *from, const unsigned char *to) {
    while (from < to && *from == CANARY) from++;
    return from == to;
}

/* Calls on the arguments as they were given, and notes which it changes. */
static int observe(Call call) {
    restore(1);
    call(pointers, returned);
    for (Argument *argument = arguments; argument < arguments + count; argument++) {
        if (!is_intact(argument->low, argument->live) || !is_intact(argument->live + argument->size, argument->high))
            return OUT_OF_BOUNDS + (int)(argument - arguments);
        argument->is_changed = memcmp(argument->live, argument->given, argument->size) != 0;
        argument->is_written |= argument->is_changed;
    }
    return DONE;
}

/* One call's time, without restoring its arguments or reading the clock. */
static int64_t time_call(Call call) {
    restore(0);
    int64_t before = now(), start = now();
    call(pointers, returned);
    int64_t took = now() - start - (start - before);
    return took > 0 ? took : 1;
}

static double sample(Call call) {
    int64_t began = now(), total = time_call(call), calls = 0;
    if (total >= LONG_CALL) return (double)total;
    while (now() - began < WARM_UP) time_call(call);
    for (began = now(), total = 0; !calls || now() - began < SAMPLE; calls++) total += time_call(call);
    return (double)total / (double)calls;
}

static void answer(int wants_sample, const char *path) {
    void *library = dlopen(path, RTLD_NOW | RTLD_NOLOAD);
    int is_new = !library;
    if (is_new) library = dlopen(path, RTLD_NOW);
    Call call = library ? (Call)dlsym(library, "kerntune_call") : 0;
    if (!call) fprintf(stderr, "%s\n", dlerror());
    int status = !call ? NOT_LOADED : is_new || !wants_sample ? observe(call) : DONE;
    double nanoseconds = status == DONE && wants_sample ? sample(call) : 0;
    send_word(status);
    fwrite(&nanoseconds, sizeof nanoseconds, 1, replies);
    fwrite(returned, sizeof returned, 1, replies);
    for (Argument *argument = arguments; status == DONE && !wants_sample && argument < arguments + count; argument++) {
        size_t size = argument->is_changed ? argument->size : 0;
        send_word(size);
        fwrite(argument->live, 1, size, replies);
    }
    fflush(replies);
}

int main(int argc, char **argv) {
    struct rlimit no_core = {0, 0};
    setrlimit(RLIMIT_CORE, &no_core);
#ifdef __linux__
    /* A schedule that hangs must not outlive the interpreter. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
#endif
    if (argc != 3) return 2;
    requests = fdopen(atoi(argv[1]), "r");
    replies = fdopen(atoi(argv[2]), "w");
    count = receive_word();
    arguments = (Argument *)needed(calloc(count + 1, sizeof *arguments));
    pointers = (void **)needed(calloc(count + 1, sizeof *pointers));
    for (size_t at = 0; at < count; at++) {
        receive_argument(&arguments[at]);
        pointers[at] = arguments[at].live;
    }
    for (;;) {
        size_t wants_sample = receive_word(), size = receive_word();
        char *path = (char *)needed(calloc(size + 1, 1));
        receive(path, size);
        answer(wants_sample != 0, path);
        free(path);
    }
}
