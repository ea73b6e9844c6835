"""How many steps each native call takes, and on how many threads.

Whether threads repay a short step depends on how far apart their cores are, and on what
else runs, and both change during a fit. No result depends on the choice, so it is timed.
"""

SECONDS_PER_CALL = 0.1  # between chances for Ctrl-C
TRIAL_SECONDS, FEWEST_TRIAL_STEPS = 0.002, 3
SHORTEST_WAIT, LONGEST_WAIT = 4, 128  # between trials, in lengths of a trial
CLEAR_GAIN = 1.05


class Pace:
    """Now and then tries half or twice the threads, and keeps them if they are faster."""

    def __init__(self, most_threads: int) -> None:
        self.teams = [most_threads >> shift for shift in range(most_threads.bit_length())]
        self.kept = self.running = 0  # places in `teams`
        self.direction, self.wait = 1, SHORTEST_WAIT
        self.step_seconds = self.seconds = 0.0
        self.steps = 0

    @property
    def n_threads(self) -> int:
        return self.teams[self.running]

    def _seconds_left(self) -> float:
        """Of the trial, or until the next one."""
        trial = max(TRIAL_SECONDS, FEWEST_TRIAL_STEPS * self.step_seconds)
        return trial * (self.wait if self.running == self.kept else 1) - self.seconds

    @property
    def _tries_others(self) -> bool:
        # A long step on all the threads needs no check.
        return len(self.teams) > 1 and (self.kept > 0 or self.step_seconds < TRIAL_SECONDS)

    @property
    def n_steps(self) -> int:
        if not self.step_seconds:
            return 1
        seconds = self._seconds_left() if self._tries_others else SECONDS_PER_CALL
        return 1 + int(min(max(seconds, 0), SECONDS_PER_CALL) / self.step_seconds)

    def record(self, n_steps: int, seconds: float) -> None:
        if not self.step_seconds:  # the first step also pages its buffers in
            self.step_seconds = max(seconds, 1e-6)
            return
        self.steps, self.seconds = self.steps + n_steps, self.seconds + max(seconds, 1e-6)
        measured, on_trial = self.seconds / self.steps, self.running != self.kept
        if not on_trial:
            self.step_seconds = measured
        if self._seconds_left() > 0:
            return
        self.steps, self.seconds = 0, 0.0
        if on_trial and CLEAR_GAIN * measured < self.step_seconds:
            self.kept, self.step_seconds, self.wait = self.running, measured, SHORTEST_WAIT
        elif on_trial:
            self.running, self.direction = self.kept, -self.direction
            self.wait = min(4 * self.wait, LONGEST_WAIT)
        elif self._tries_others:
            if not 0 <= self.kept + self.direction < len(self.teams):
                self.direction = -self.direction
            self.running += self.direction
