/* Phases of tasks for a team of threads that all run the same code.
 *
 * A phase ends when its tasks are done, not when every thread has arrived, so
 * a thread that the system has paused between tasks holds nobody up. Every
 * thread must pass the same task counts, and no result may depend on which
 * thread runs a task.
 */
#ifndef FASTRBM_TEAM_H
#define FASTRBM_TEAM_H

#include <stdint.h>
#include <time.h>

#if defined(__SSE2__) || defined(_M_X64)
#include <xmmintrin.h>
#define FLUSH_DENORMALS 0x8040u
#define read_float_mode() _mm_getcsr()
#define write_float_mode(mode) _mm_setcsr((unsigned)(mode))
#define relax() _mm_pause()
#elif defined(__aarch64__)
#define FLUSH_DENORMALS 0x1000000u
static inline uint64_t read_float_mode(void) {
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}
static inline void write_float_mode(uint64_t mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode)); }
#define relax() __asm__ volatile("yield")
#else
#define FLUSH_DENORMALS 0u
#define read_float_mode() 0u
#define write_float_mode(mode) (void)(mode)
#define relax()
#endif

#ifdef _OPENMP
#include <sched.h>
#define HAS_OPENMP 1
#else
#define HAS_OPENMP 0
#endif

typedef struct {
    int64_t claimed, padding[15], done; /* one cache line each */
} Board;

typedef struct {
    int index, size, holding;
    int64_t position; /* in a team, tasks of all past phases; alone, the next task */
    Board *board;
} Worker;

/* Gives the next task of this phase, or waits for the phase to end and returns 0. */
static inline int claim(Worker *worker, int n_tasks, int *task) {
#ifdef _OPENMP
    if (worker->size > 1) {
        Board *board = worker->board;
        if (worker->holding) __atomic_fetch_add(&board->done, 1, __ATOMIC_RELEASE);
        int64_t next = __atomic_load_n(&board->claimed, __ATOMIC_RELAXED);
        while (next < worker->position + n_tasks) {
            if (__atomic_compare_exchange_n(&board->claimed, &next, next + 1, 1, __ATOMIC_RELAXED,
                                            __ATOMIC_RELAXED)) {
                *task = (int)(next - worker->position);
                return worker->holding = 1;
            }
        }
        worker->position += n_tasks;
        for (unsigned spins = 0; __atomic_load_n(&board->done, __ATOMIC_ACQUIRE) < worker->position; spins++) {
            if (spins < 500) relax();
            else sched_yield();
        }
        return worker->holding = 0;
    }
#endif
    *task = (int)worker->position++;
    if (*task < n_tasks) return 1;
    worker->position = 0;
    return 0;
}

static inline double seconds(void) {
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

#endif
