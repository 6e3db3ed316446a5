"""Scores: how far each view's residual lies beyond what is normal, in units of a limit that knows its own doubts."""

import numpy as np

from thermotwin.core.arrays import Floats
from thermotwin.core.kernels import inlined, kernel
from thermotwin.diagnosis.records import Record, Records, record
from thermotwin.models.timescale import Timescale

STATISTICS = 3  # the residual smoothed briefly, smoothed for longer, and the latter against its own baseline
FAST_PACES, SLOW_TICKS, BASELINE_TICKS = 8, 40, 600
RAISE_PACES, CLEAR_PACES, CLEAR_SCORE = 8, 12, 0.8
DISAGREEMENT = 4.5  # times the RMS spread of the folds' models
COLD_START = 2.0  # times the degrees by which a log starts colder than any healthy reading
COLD_TICKS = 1000
UNFAMILIAR = 0.8  # novelty that logs of the same duty seldom reach
BLIND_NOVELTY = 6.0  # beyond it, nothing that was learnt says how hot a group should be
GROWTH = 1.25  # an event's size is brought up to date when it has grown by this factor
LAGS, SPREADS = 6, 3  # of the lag bank and of the folds' spread
OUTPUTS = SPREADS + 2  # for each view: its estimate, its spreads and its departure

VIEW = record(
    channel=int, group=int, active=bool, raise_paces=float, limit=(float, STATISTICS), baseline=float,
    stake=float, anchored=bool,  # its usual distance from the closest temperature it sees, and whether that is a sensor
    start=(float, (LAGS, LAGS)), most_first=float, climb=float, most_climb=float,  # for `start_doubt`
    low=float, chilly=float,  # the channel's lowest healthy reading, and one that it rarely fell below
)  # fmt: skip
ALARM = record(alarm=bool, for_paces=float)
STATE = record(
    fast=float, slow=float, baseline=float, doubt=float, score=float, excess=float, limit=float, alarm=bool,
    for_paces=float, told=float, first=float, squares=(float, STATISTICS + 1), peaks=(float, STATISTICS + 1),
)  # fmt: skip
MACHINE = record(age_s=float, unsettled=(float, LAGS), cold=float, chill=float, fresh=float)


def timing(timescale: Timescale, learning: bool = False) -> Floats:
    return np.array([timescale.period_s, timescale.pace_s, timescale.tick_s, timescale.time_constant_s, learning])


def start(views: Records) -> tuple[Records, Records, Records]:
    """The state of each view, of each group and of the machine."""
    return np.zeros(len(views), STATE), np.zeros(views["group"].max() + 1, ALARM), np.zeros(1, MACHINE)


@inlined
def debounce(alarm: Record, score: float, paces: float, raise_paces: float) -> bool:
    """Raise once a score has stayed above 1, and clear once it has stayed well below. Tell whether either happened."""
    against = score < CLEAR_SCORE if alarm.alarm else score > 1
    alarm.for_paces = alarm.for_paces + paces if against else 0.0
    if alarm.for_paces < (CLEAR_PACES if alarm.alarm else raise_paces):
        return False
    alarm.alarm, alarm.for_paces = not alarm.alarm, 0.0
    return True


@inlined
def two_witnesses(scores: Floats, members: int) -> float:
    """A group's score from those of its sound members: above 1 only when two are hot and most are warm.

    When broken sensors leave one witness, it has to be far beyond its limit.
    """
    if len(scores) < 2:
        return scores[0] / 1.5 if len(scores) and members > 1 else 0.0
    hottest = second = 0.0
    warm = 0
    for score in scores:
        hottest, second = max(hottest, score), max(second, min(hottest, score))
        warm += score > 0.5
    benefit = 1.2 if len(scores) < members else 1.0  # the broken one might have been the hottest
    return benefit * min(np.sqrt(hottest * second), second / 0.65) if 2 * warm >= len(scores) else 0.0


@inlined
def start_doubt(view: Record, state: Record, machine: Record) -> float:
    """Squared degrees of doubt from a log's start: unsettled lags, a cold start, old heat, a climb of unknown end."""
    unsettled = 0.0
    for lag in range(1, LAGS if machine.unsettled[-1] > 1e-3 else 0):
        for other in range(1, LAGS):
            unsettled += machine.unsettled[lag] * view.start[lag, other] * machine.unsettled[other]
    cold = COLD_START * machine.cold
    if view.anchored:  # a cold machine is equally cold all over, so only the usual difference is lost
        cold = min(max(cold, machine.chill * machine.fresh**2) / 10, 4.0) * max(view.stake, 2.0)
    climbed = min(view.climb * machine.age_s, view.most_climb)
    return abs(unsettled) + climbed**2 + cold**2 + (state.first * machine.fresh) ** 2


@inlined
def novelty_doubt(view: Record, departure: float, novelty: float, ambient_c: float) -> float:
    """Squared degrees of doubt under unfamiliar conditions. A group stands far from what it sees, so less of that."""
    if view.group < 0 and np.isnan(view.low):  # a watched channel has its whole size at stake, so only when far out
        novelty = max(novelty - UNFAMILIAR, 0.0)
    if view.group < 0:
        return (min(novelty, 1.0) * view.stake) ** 2 + (min(novelty, 1.5) * departure) ** 2
    share = min(novelty / 2, 0.6) + max(novelty - BLIND_NOVELTY, 0.0) / 2
    return (share * max(view.stake, 5.0)) ** 2 + (min(novelty / 2, 1.5) * departure) ** 2 + (0.6 * ambient_c) ** 2


@inlined
def _score(view: Record, state: Record, doubt: float) -> None:
    """The statistic that is furthest beyond its limit gives the score, with its sign."""
    best = -1.0
    for number, (excess, recent) in enumerate(
        ((state.fast, state.fast), (state.slow, state.fast), (state.slow - state.baseline, state.fast - state.baseline))
    ):
        excess = min(max(excess, min(1.3 * recent, 0.0)), max(1.3 * recent, 0.0))  # what has passed no longer counts
        squared = excess * excess / (view.limit[number] ** 2 + doubt)
        if squared > best:
            best, state.excess = squared, excess
    state.score = np.copysign(np.sqrt(best), state.excess)
    state.limit = np.sqrt(view.limit[0] ** 2 + doubt)


@inlined
def _age(machine: Record, step_s: float, period_s: float, lags_s: Floats, read: bool) -> None:
    """A lag knows nothing of the time before a log or inside a gap, and forgets that as it forgets everything."""
    unseen_s = step_s - 4 * period_s
    for lag in range(1, LAGS):
        if machine.unsettled[lag] > 1e-6:
            machine.unsettled[lag] *= np.exp(-step_s / lags_s[lag])
        if not read:
            machine.unsettled[lag] = min(machine.unsettled[lag] - np.expm1(-step_s / lags_s[lag]), 1.0)
        elif unseen_s > 0:
            machine.unsettled[lag] = max(machine.unsettled[lag], -np.expm1(-unseen_s / lags_s[lag]))


@inlined
def _coldness(values: Floats, views: Records, rarely: bool) -> float:
    """By how much most temperatures lie below anything in the healthy logs, or below what they `rarely` showed."""
    total, colder, count = 0.0, 0, 0
    for number in range(len(values)):
        if np.isfinite(views[number].low) and views[number].active and not np.isnan(values[number]):
            count += 1
            shortfall = (views[number].chilly if rarely else views[number].low) - values[number]
            total, colder = total + max(shortfall, 0.0), colder + (shortfall > 0)
    return total / count if 2 * colder > count > 1 else 0.0


@kernel()
def advance_scores(
    values: Floats,
    step_s: Floats,
    outputs: Floats,
    unfamiliar: Floats,
    views: Records,
    states: Records,
    groups: Records,
    machines: Records,
    scales: Floats,
    lags_s: Floats,
    results: Floats,
) -> int:
    """Work through rows until an alarm is raised or cleared, and return that row, or the number of rows.

    `scales` is from `timing`. A row of `results` gets each channel's estimate, and then
    each one's limit.
    """
    period_s, pace_s, tick_s, time_constant_s, learning = scales[0], scales[1], scales[2], scales[3], scales[4] > 0
    machine, channels, width = machines[0], values.shape[1], OUTPUTS
    witnesses = np.empty(channels)
    for row in range(len(values)):
        restart = np.isinf(step_s[row])
        passed_s = period_s if restart else step_s[row]
        ticks, paces = min(passed_s / tick_s, 2.0), min(passed_s / pace_s, 2.0)
        machine.fresh *= np.exp(-passed_s / (2 * time_constant_s))
        if restart:
            machine.age_s, machine.fresh = 0.0, 1.0
            machine.cold, machine.chill = _coldness(values[row], views, False), _coldness(values[row], views, True)
        machine.age_s += ticks * tick_s
        read = False
        for channel in range(channels):
            read |= not np.isnan(values[row, channel])
        _age(machine, step_s[row], period_s, lags_s, read)
        machine.cold -= machine.cold * ticks / COLD_TICKS
        settling = max(ticks / BASELINE_TICKS, ticks * tick_s / (machine.age_s + 8 * tick_s))

        changed, sound, members = False, 0, 0
        for number in range(len(views)):
            view, state = views[number], states[number]
            estimate = outputs[row, number * width]
            residual = values[row, view.channel] - estimate
            if restart:
                state.first = 0.0 if np.isnan(residual) else min(abs(residual), view.most_first)
            spread = 0.0
            for column in range(number * width + 1, (number + 1) * width - 1):
                spread += outputs[row, column] ** 2
            state.doubt += (spread - state.doubt) * min(ticks / 4, 1.0)
            if view.active and not np.isnan(residual):
                state.fast += (residual - state.fast) * paces / (FAST_PACES + paces / 2)
                state.slow += (residual - state.slow) * ticks / SLOW_TICKS
                if abs(state.score) < 0.5:  # learning stops while anything is suspect
                    state.baseline += (state.slow - state.baseline) * settling
                    state.baseline = min(max(state.baseline, -view.baseline), view.baseline)
            doubt = novelty_doubt(view, outputs[row, (number + 1) * width - 1], unfamiliar[row, 0], unfamiliar[row, 1])
            _score(view, state, doubt + start_doubt(view, state, machine) + DISAGREEMENT**2 * state.doubt)
            if learning:
                for index, size in enumerate((state.fast, state.slow, state.slow - state.baseline, state.baseline)):
                    state.squares[index] += size * size
                    if machine.unsettled[3] < 0.1:
                        state.peaks[index] = max(state.peaks[index], abs(size))
            elif view.group < 0:
                results[row, number], results[row, channels + number] = estimate, state.limit
                changed |= debounce(state, abs(state.score) if view.active else 0.0, paces, view.raise_paces)
                changed |= state.alarm and abs(state.fast) > GROWTH * state.told
            else:
                witnesses[sound] = state.score
                sound, members = sound + view.active, members + 1
                if number + 1 == len(views) or views[number + 1].group != view.group:
                    changed |= debounce(
                        groups[view.group], two_witnesses(witnesses[:sound], members), paces, RAISE_PACES
                    )
                    sound = members = 0
        if changed:
            return row
    return len(values)
