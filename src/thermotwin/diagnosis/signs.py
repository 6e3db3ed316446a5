"""Signs of a broken sensor: things that a reading does and heat cannot.

Each test is a small function of one channel's state. What counts as extreme is measured, by this same kernel, on the
healthy logs: it records the peak of every statistic, for each spacing of rows.
"""

import numpy as np

from thermotwin.core.arrays import Floats
from thermotwin.core.kernels import inlined, kernel
from thermotwin.diagnosis.records import Record, Records, record

# A channel's sign. From OFFSET on, its reading is not to be used.
NONE, RECOVERED, STEP, OFFSET, NOISE, STUCK, RAILED, MISSING = range(8)
SENSOR, AMBIENT, LOAD, OTHER = range(4)  # what a channel is

SPACINGS = 9  # rows that lie 1, 2, 4, ... healthy periods apart
WITNESSES = 3  # a frozen sensor's estimate must move without each of its main peers in turn
LASTING_ROWS = 4
LEAST_HEAT_RATE = 0.1  # °C/s: any slower change may be real
LEAST_LEAP, LEAST_JUMP, LEAST_ZIGZAG, LEAST_MOVE = 10.0, 2.0, 0.5, 1.0  # °C
IMPOSSIBLE_C = -90.0  # colder than any weather
ZIGZAG_ROWS = 40
CALM_PACES = 20  # of normal readings, before a sign is withdrawn
MEMORY_PACES = 100  # a fault that returns within this time is the same fault

HISTORY, VIEWS = LASTING_ROWS + 1, 1 + WITNESSES
# `far`: beyond the healthy range by this much, a reading may be railed. `rest`: what an idle load reads.
CHANNEL = record(
    role=int, low=float, high=float, far=float, rest=float, error=float, silent_s=float, peer=int, resolution=float
)
PEAKS = record(
    change=float, surprise=float, jump=float, zigzag=float, frozen_s=float, rest_s=float, move=float, witnessed=float,
    unheeded=float,
)  # fmt: skip
STATE = record(
    sign=int, episodes=int, calm_s=float, size=float, before=float,  # the fault: `before` is the residual before it
    rows=int, silent_s=float, value=(float, HISTORY), residual=(float, HISTORY),  # the last readings, newest first
    step_s=(float, HISTORY), spacing=(int, HISTORY), change=float, entry=float, leapt_out=bool,
    surprise=float, jump=float, step=float, zigzag=float, noise=float,
    frozen_s=float, estimates=(float, VIEWS), least=(float, VIEWS), most=(float, VIEWS), move=float, witnessed=float,
)  # fmt: skip


@inlined
def surprise(change: float, unexplained: float) -> float:
    """The part of a change that is both in the reading and unexplained by its peers."""
    if change * unexplained <= 0:
        return 0.0
    return change if abs(change) < abs(unexplained) else unexplained


@inlined
def zigzag(now: float, before: float) -> float:
    """How far a reading turned straight back. Thermal mass does not."""
    return min(abs(now), abs(before)) if now * before < 0 else 0.0


@inlined
def noise_limit(channel: Record, healthy: Record) -> float:
    return max(LEAST_ZIGZAG, 0.8 * channel.resolution, 1.8 * healthy.zigzag)


@inlined
def is_outside(value: float, channel: Record) -> bool:
    return not channel.low - channel.far <= value <= channel.high + channel.far


@inlined
def unheeded(state: Record, pace_s: float) -> float:
    """How far a load that has been at rest for a while lies from the nearest of its estimates."""
    least = np.inf if state.frozen_s > CALM_PACES * pace_s / 2 else 0.0
    for estimate in state.estimates:
        least = min(least, abs(estimate - state.value[0]))
    return least


@inlined
def lasting_step(history: Floats) -> float:
    """A step between the two oldest values that is still there, less what went on changing after it."""
    first = history[-2] - history[-1]
    least = most = abs(first)
    for row in range(len(history) - 2):
        since = (history[row] - history[-1]) * np.sign(first)
        least, most = min(least, since), max(most, since)
    return np.sign(first) * max(least - max(most - 1.5 * abs(first), 0.0), 0.0)


@inlined
def _observe(
    state: Record, channel: Record, healthy: Record, value: float, estimates: Floats, step_s: float, spacing: int,
    stalled: bool,
) -> None:  # fmt: skip
    """Bring a channel's statistics up to date with a reading, and its estimates with and without its main peers.

    The logger has `stalled` if no channel has changed, which says nothing of this one.
    """
    residual, first = value - estimates[0], state.rows == 0
    for row in range(LASTING_ROWS, 0, -1):
        state.value[row] = value if first else state.value[row - 1]
        state.residual[row] = residual if first else state.residual[row - 1]
        state.step_s[row], state.spacing[row] = state.step_s[row - 1], state.spacing[row - 1]
    state.value[0], state.residual[0], state.step_s[0], state.spacing[0] = value, residual, step_s, spacing
    state.rows += 1
    state.change = value - state.value[1]
    now = surprise(state.change, residual - state.residual[1])
    # Neither a few spikes nor any number of dropouts are noise.
    turn = min(zigzag(now, state.surprise), 3 * noise_limit(channel, healthy)) * (state.sign != RAILED)
    state.zigzag = np.sqrt(state.zigzag**2 + (turn**2 - state.zigzag**2) / ZIGZAG_ROWS)
    state.noise = np.sqrt(state.noise**2 + (zigzag(now, state.surprise) ** 2 - state.noise**2) / 10)
    state.surprise = now
    state.leapt_out = is_outside(value, channel) and (state.leapt_out or abs(state.change) > channel.far)
    state.step = lasting_step(state.residual)
    state.jump = surprise(1.5 * (state.value[-2] - state.value[-1]), state.step)  # the reading made most of it

    restarted = first or state.change != 0 or spacing > state.spacing[1] + 2  # nobody knows what it read in a gap
    if restarted:
        state.frozen_s = 0.0
        if first or state.change != 0:
            state.entry = state.change
    elif not stalled:
        state.frozen_s += step_s
    state.witnessed = np.inf
    for view in range(1 + WITNESSES):
        # The estimates of the row before: a peer that breaks on this row has not been found out yet.
        state.least[view] = estimates[view] if restarted else min(state.least[view], state.estimates[view])
        state.most[view] = estimates[view] if restarted else max(state.most[view], state.estimates[view])
        state.estimates[view] = estimates[view]
        state.witnessed = min(state.witnessed, state.most[view] - state.least[view])
    state.move = state.most[0] - state.least[0]


@inlined
def _note_peaks(state: Record, channel: Record, peaks: Records, number: int, pace_s: float) -> None:
    now, then = peaks[state.spacing[0], number], peaks[state.spacing[LASTING_ROWS - 1], number]
    now.change, now.surprise = max(now.change, abs(state.change)), max(now.surprise, abs(state.surprise))
    then.jump = max(then.jump, abs(state.jump))
    now.zigzag, now.move = max(now.zigzag, state.zigzag), max(now.move, state.move)
    now.witnessed = max(now.witnessed, state.witnessed)
    if state.value[0] == channel.rest:
        now.rest_s, now.unheeded = max(now.rest_s, state.frozen_s), max(now.unheeded, unheeded(state, pace_s))
    else:
        now.frozen_s = max(now.frozen_s, state.frozen_s)


@inlined
def is_zero(celsius: float) -> bool:
    """What an open input reads: exactly 0, in °C or in °F."""
    return celsius == 0 or abs(celsius + 160 / 9) < 1e-9


@inlined
def is_open(state: Record, channel: Record, healthy: Record) -> bool:
    """A temperature that went to exactly zero at once, or was there from the start while its peers were not."""
    if not is_zero(state.value[0]):
        return False
    if state.change == 0 and state.entry == 0:
        return abs(state.residual[0]) > max(LEAST_LEAP, 10 * channel.error) and state.value[0] < channel.low
    sudden = abs(state.change) > max(LEAST_JUMP, 1.3 * healthy.change)
    return sudden or abs(state.surprise) > max(2 * LEAST_JUMP, 1.3 * healthy.surprise)


@inlined
def is_railed(state: Record, channel: Record, healthy: Record, twinned: bool, shared: bool) -> bool:
    """A reading far outside its healthy range that got there in one row, and sits on a value that it repeats or shares.

    It is `twinned` if another sensor reads the very same, and `shared` if most of the machine is out of range too.
    """
    value = state.value[0]
    if channel.role == LOAD:
        return state.frozen_s > max(3 * state.step_s[0], 2 * healthy.frozen_s)
    if value < IMPOSSIBLE_C or state.sign == RAILED:
        return True
    repeated = state.frozen_s > 0
    if state.leapt_out:
        return repeated or twinned
    return state.entry == 0 and repeated and not shared and (twinned or state.frozen_s > 2 * healthy.frozen_s)


@inlined
def is_dead_load(state: Record, channel: Record, healthy: Record, pace_s: float) -> bool:
    """A load that always varied froze within its range, or one rests while the temperatures say that it does not."""
    if state.value[0] != channel.rest:
        always_varied = max(healthy.frozen_s, state.step_s[0]) < 5 * pace_s
        frozen = state.frozen_s > max(CALM_PACES * pace_s, 5 * healthy.frozen_s)
        return always_varied and frozen and channel.low < state.value[0] < channel.high
    gap = unheeded(state, pace_s)
    fell_at_once = abs(state.entry) > 3 * channel.error and gap > 0.6 * abs(state.entry)
    too_long = state.frozen_s > max(3 * healthy.rest_s, MEMORY_PACES * pace_s)
    return gap > max(3 * channel.error, 1.5 * healthy.unheeded) and (fell_at_once or too_long)


@inlined
def is_stuck(state: Record, channel: Record, healthy: Record, pace_s: float, novelty: float) -> bool:
    """Frozen for longer, while its estimates moved further, than in the healthy logs."""
    moved = state.move / max(healthy.move, LEAST_MOVE / 2)
    witnessed = state.witnessed / max(healthy.witnessed, LEAST_MOVE / 2)
    frozen = state.frozen_s / max(healthy.frozen_s, 2 * pace_s)
    enough = min(state.move, 2 * state.witnessed) > LEAST_MOVE
    # A coarse sensor can rest for long by chance, so it also has to be wrong by now.
    wrong = frozen > 8 or abs(state.residual[0]) > 2 * max(channel.resolution, channel.error)
    # Heat that cancels a cooling holds a reading still too, and blaming the sensor would then hide it.
    needed = 3 * (1 + min(novelty, 1)) ** 2 * (3 if state.residual[0] > 1.5 * state.move else 1)
    return enough and wrong and frozen * min(moved, 1.5 * witnessed, 10.0) > needed


@inlined
def is_noisy(state: Record, channel: Record, healthy: Record, peer: Record) -> bool:
    """A main peer that has frozen no longer explains real ripple, so twice as much is then allowed."""
    limit = noise_limit(channel, healthy) * (2 if peer.sign < OFFSET and peer.frozen_s > 10 * state.step_s[0] else 1)
    return state.zigzag > (0.6 * limit if state.sign == NOISE else limit)


@inlined
def has_leapt(state: Record, healthy: Record) -> bool:
    return abs(state.surprise) > max(LEAST_LEAP, 3 * healthy.change, LEAST_HEAT_RATE * state.step_s[0])


@inlined
def least_jump(healthy: Record, novelty: float) -> float:
    """Under unfamiliar loads the estimate may miss any change that the sensor can make, and far from them, more."""
    return max(LEAST_JUMP * min(max(novelty - 1, 1), 3), 1.5 * min(novelty, 1) * healthy.change if novelty else 0.0)


@inlined
def has_jumped(state: Record, healthy: Record, novelty: float) -> bool:
    too_fast = LEAST_HEAT_RATE * state.step_s[LASTING_ROWS - 1]
    away = abs(state.residual[0]) > abs(state.residual[-1]) / 3
    in_the_reading = abs(surprise(lasting_step(state.value), state.jump))
    return away and in_the_reading > max(least_jump(healthy, novelty), 1.3 * healthy.jump, too_fast)


@inlined
def has_stepped(state: Record, channel: Record, healthy: Record, novelty: float) -> bool:
    """A lasting step away from the estimate, slow or small enough that heat could have made it."""
    least_gap = min(3 * channel.error, 0.8 * abs(state.step))
    away = state.step * state.residual[0] > 0 and abs(state.residual[0]) > max(LEAST_JUMP, least_gap)
    in_a_gap = state.step_s[LASTING_ROWS - 1] > 3 * state.step_s[0]
    limit = max(least_jump(healthy, novelty), 1.45 * (1 + min(novelty, 1)) * healthy.jump)
    return away and not in_a_gap and abs(state.jump) > limit


@inlined
def is_back(state: Record, channel: Record, pace_s: float) -> bool:
    """Whether an offset has gone: in a jump, or by staying away."""
    left = (state.residual[0] - state.before) / state.size
    calm = left < 0.3 or abs(state.residual[0]) < min(max(LEAST_MOVE, 2 * channel.error), abs(state.size) / 2)
    state.calm_s = state.calm_s + state.step_s[0] if calm else 0.0
    return (left < 0.5 and state.surprise / state.size < -0.5) or state.calm_s > CALM_PACES * pace_s


@inlined
def is_heating(state: Record, channel: Record) -> bool:
    """Whether an offset has grown so much hotter that it can no longer be blamed on the sensor."""
    grown = state.residual[0] - state.before - state.size
    return state.residual[0] > 0 and grown > max(abs(state.size) / 2, LEAST_LEAP / 2, 6 * channel.error)


@inlined
def _is_alone(states: Records, channels: Records, limits: Records, number: int, lasting: bool) -> bool:
    """No other sound temperature was startled at the same moment."""
    mine = abs(states[number].jump if lasting else states[number].surprise)
    for other in range(len(states)):
        state = states[other]
        if other != number and channels[other].role == SENSOR and state.sign < OFFSET and state.silent_s == 0:
            healthy = limits[state.spacing[LASTING_ROWS - 1 if lasting else 0], other]
            size, usual = (state.jump, healthy.jump) if lasting else (state.surprise, healthy.surprise)
            if abs(size) > max(mine / 2, usual) and not is_zero(state.value[0]):
                return False
    return True


@inlined
def _company(states: Records, channels: Records, number: int) -> tuple[bool, bool]:
    """Whether another temperature reads just the same, and whether most lie outside their healthy range."""
    twinned, outside = False, 0
    for other in range(len(states)):
        value, channel = states[other].value[0], channels[other]
        if other != number and channel.role == SENSOR:
            twinned |= value == states[number].value[0]
            outside += -1 if channel.low <= value <= channel.high else 1
    return twinned, outside > 0


@inlined
def _sign(states: Records, channels: Records, limits: Records, number: int, pace_s: float, novelty: float) -> int:
    """What is wrong with a channel that has just been read; the plainest sign comes first."""
    state, channel = states[number], channels[number]
    healthy, then = limits[state.spacing[0], number], limits[state.spacing[LASTING_ROWS - 1], number]
    if channel.role == OTHER:
        return NONE
    if state.change == 0 and state.sign in (STUCK, RAILED):
        return state.sign
    if is_outside(state.value[0], channel) and is_railed(state, channel, healthy, *_company(states, channels, number)):
        return RAILED
    if channel.role == LOAD:
        return STUCK if is_dead_load(state, channel, healthy, pace_s) else NONE
    if is_open(state, channel, healthy):
        return RAILED
    if channel.role == SENSOR and is_stuck(state, channel, healthy, pace_s, novelty):
        return STUCK
    if is_noisy(state, channel, healthy, states[channel.peer]):
        return NOISE
    leapt = has_leapt(state, healthy) and abs(state.residual[0]) > abs(state.residual[1])
    if leapt and state.sign < OFFSET and _is_alone(states, channels, limits, number, False):
        state.size, state.before, state.calm_s = state.surprise, state.residual[1], 0.0
        return OFFSET
    if state.sign > OFFSET or (state.sign in (STEP, OFFSET) and is_back(state, channel, pace_s)):
        for row in range(1, LASTING_ROWS + 1):  # the way back is no new jump
            state.value[row], state.residual[row] = state.value[0], state.residual[0]
        return NONE
    if state.sign == OFFSET:
        return STEP if channel.role == SENSOR and is_heating(state, channel) else OFFSET
    jumped = has_jumped(state, then, novelty)
    stepped = channel.role == SENSOR and state.sign != STEP and has_stepped(state, channel, then, novelty)
    if (jumped or stepped) and _is_alone(states, channels, limits, number, True):
        state.size, state.before, state.calm_s = state.step, state.residual[-1], 0.0
        return OFFSET if jumped else STEP
    return STEP if state.sign == STEP else NONE


@inlined
def _settle(state: Record, sign: int, step_s: float, pace_s: float) -> bool:
    """Take the new sign, so that a fault that comes and goes stays one fault. Tell whether anything changed."""
    before = state.sign
    if sign >= OFFSET:
        state.episodes += before < OFFSET
        state.calm_s *= sign == OFFSET
    elif before >= OFFSET and sign != STEP:
        state.calm_s += step_s
        sign = before if state.episodes > 2 and state.calm_s < CALM_PACES * pace_s else RECOVERED
    elif before == RECOVERED and sign == NONE:
        state.calm_s += step_s
        sign = RECOVERED if state.calm_s < MEMORY_PACES * pace_s * min(state.episodes, 6) else NONE
    if sign in (NONE, STEP):
        state.episodes = 0
    state.sign = sign
    return sign != before


@kernel()
def advance_signs(
    values: Floats,
    step_s: Floats,
    estimates: Floats,
    unfamiliar: Floats,
    channels: Records,
    limits: Records,
    states: Records,
    peaks: Records,
    period_s: float,
    pace_s: float,
) -> int:
    """Work through rows until a sign changes, and return that row, or the number of rows if none does.

    `estimates` is rows × channels × (1 + WITNESSES). While learning there are `peaks` to fill, and nothing is judged.
    """
    for row in range(len(values)):
        read, stalled = False, True
        for number in range(len(states)):
            if not np.isnan(values[row, number]):
                read = True
                stalled &= values[row, number] == states[number].value[0]
        for number in range(len(states)):
            state = states[number]
            if np.isnan(values[row, number]):
                state.silent_s += min(step_s[row], 2 * period_s)
                continue
            since_s, state.silent_s = step_s[row] + state.silent_s, 0.0
            spacing = 0 if since_s < 1.2 * period_s else int(min(np.log2(since_s / period_s) + 0.7, SPACINGS - 1))
            channel, healthy, value = channels[number], limits[spacing, number], values[row, number]
            _observe(state, channel, healthy, value, estimates[row, number], since_s, spacing, stalled)
            if len(peaks):
                _note_peaks(state, channel, peaks, number, pace_s)
        changed = False
        for number in range(0 if len(peaks) else len(states)):
            state = states[number]
            if state.silent_s == 0:
                sign = _sign(states, channels, limits, number, pace_s, unfamiliar[row, 0])
            # A row with no reading at all says nothing of one sensor among several.
            elif (read or len(states) == 1) and state.silent_s > channels[number].silent_s:
                sign = MISSING
            else:
                continue
            changed |= _settle(state, sign, min(step_s[row], MEMORY_PACES * pace_s), pace_s)
        if changed:
            return row
    return len(values)
