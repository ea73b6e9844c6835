/* Phases of tasks for a team of threads that all run the same code.
 *
 * Each thread starts on its own contiguous share of a phase's tasks, so a weight
 * panel stays in one core's cache, and then helps with the other shares. A phase
 * ends when its tasks are done, not when every thread has arrived, so a thread
 * that the system has paused between phases holds nobody up. Every thread must
 * pass the same task counts, and no result may depend on who runs a task.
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

/* One to a cache line. The board's first counts finished tasks; the one after
 * it for each thread holds (phase << 32) + the tasks taken from its share. */
typedef struct {
    uint64_t value, padding[15];
} Counter;

typedef struct {
    int index, size;
    int n_visited, n_taken; /* shares emptied and tasks run in this phase */
    uint32_t phase;
    uint64_t n_past; /* tasks of all past phases */
    Counter *board;
} Worker;

/* Gives the next task of this phase, or waits for the phase to end and returns 0. */
static inline int claim(Worker *worker, int n_tasks, int *task) {
#ifdef _OPENMP
    if (worker->size > 1) {
        if (n_tasks == 0) return 0;
        for (; worker->n_visited < worker->size; worker->n_visited++) {
            const int64_t owner = (worker->index + worker->n_visited) % worker->size;
            const int first = (int)((owner * n_tasks + worker->size - 1) / worker->size);
            const int stop = (int)(((owner + 1) * n_tasks + worker->size - 1) / worker->size);
            if (first == stop) continue;
            uint64_t *counter = &worker->board[1 + owner].value;
            const uint64_t start = (uint64_t)worker->phase << 32;
            uint64_t seen = __atomic_load_n(counter, __ATOMIC_RELAXED), next;
            while ((next = seen < start ? start : seen) - start < (uint64_t)(stop - first)) {
                if (__atomic_compare_exchange_n(counter, &seen, next + 1, 1, __ATOMIC_RELAXED,
                                                __ATOMIC_RELAXED)) {
                    *task = first + (int)(next - start);
                    worker->n_taken++;
                    return 1;
                }
            }
        }
        uint64_t *done = &worker->board[0].value;
        if (worker->n_taken) __atomic_fetch_add(done, worker->n_taken, __ATOMIC_RELEASE);
        worker->n_past += n_tasks;
        worker->n_visited = worker->n_taken = 0;
        worker->phase++;
        for (unsigned spins = 0; __atomic_load_n(done, __ATOMIC_ACQUIRE) < worker->n_past; spins++) {
            if (spins < 500) relax();
            else sched_yield();
        }
        return 0;
    }
#endif
    *task = worker->n_taken++;
    if (*task < n_tasks) return 1;
    return worker->n_taken = 0;
}

static inline double seconds(void) {
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

#endif
