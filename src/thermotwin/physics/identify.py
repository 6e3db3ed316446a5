"""From a log to a model of its heated zones: the simplest that fits, or a refusal that says what to record."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from thermotwin.core.arrays import Floats
from thermotwin.core.clock import duration_text
from thermotwin.core.errors import InputError
from thermotwin.core.log import Log
from thermotwin.core.progress import Progress, silent
from thermotwin.core.units import scale_of
from thermotwin.physics.fitting import Fit, first_guess, noise_in, refine, rms, spread, with_lag
from thermotwin.physics.network import Network, Simulation
from thermotwin.physics.process import Law, Process
from thermotwin.physics.trial import Trial, trial_of

FITTED_SHARE = 0.75  # the rest of the log is held back for the test, and then used too
WORTHWHILE = 0.9  # a second lag, or coupling, must leave at most this share of the error
DECISIVE = 0.7  # and so must a less likely law or start
MOST_COUPLED = 16
LEAST_SWING = 15  # times the noise
MOST_UNEXPLAINED = 0.4  # of the readings' standard deviation
MOST_DOUBT = 0.3
WARMEST_ROOM_C = 50.0
LEAST_NOISE_C = 0.01

STEP_TEST = (
    "Run a step test: start cold, log a minute with the heat off, then hold about half of full heat until the rise "
    "has clearly slowed. With several zones, then change one heater at a time."
)


@dataclass(frozen=True, eq=False)
class Identified:
    heaters: dict[str, str]  # each command and its sensor, in the order of the network's zones
    network: Network
    trial: Trial
    predicted: Floats  # the trial's readings, free-running, by the model of its first part alone
    held_back_from: int  # a row of the trial
    rmse: Floats  # for each zone, of the final model over the whole trial
    coupling_known: bool
    remarks: tuple[str, ...]

    @property
    def processes(self) -> dict[str, Process]:
        return dict(zip(self.heaters, self.network.zones, strict=True))

    @property
    def held_back_rmse(self) -> Floats:
        return _rmse_by_zone((self.predicted - self.trial.readings)[self.held_back_from :])

    def rmse_on(self, log: Log) -> Floats:
        """Each zone's error on another log, free-running from its first reading with the heat off until then."""
        trial = trial_of(log, self.heaters)
        drives = np.column_stack([trial.drives[zone.law][:, i] for i, zone in enumerate(self.network.zones)])
        simulation = Simulation(self.network, trial.step_s, trial.first, np.zeros(len(self.heaters)))
        return _rmse_by_zone(simulation.advance(drives) - trial.readings)


def identify(
    log: Log, heaters: Mapping[str, str], *, law: Law | None = None, progress: Progress = silent
) -> Identified:
    """`heaters` maps each command to its zone's sensor. The model is in the log's own units."""
    driven = {heater: sensor for heater, sensor in heaters.items() if (log[heater] > 0).any()}
    if not driven:
        raise InputError(f"No heater is ever on in {log.source}. {STEP_TEST}")
    remarks = []
    if idle := [heater for heater in heaters if heater not in driven]:
        remarks.append(
            f"Left out, because they are never on: {', '.join(idle)}. If those zones warm the others, "
            "tune on a log in which every heater works."
        )
    trial, names = trial_of(log, driven), list(driven.items())
    noise = noise_in(trial.readings)
    for zone, (heater, sensor) in enumerate(names):
        _check_excitation(trial.part(zones=[zone]), noise[zone], heater, sensor, log)

    laws = [_laws(log.units.get(heater, "")) if law is None else [law] for heater in driven]
    fits = _structure(trial, laws, progress)
    split = max(int(np.quantile(np.flatnonzero(column), FITTED_SHARE)) for column in np.isfinite(trial.readings).T)
    progress("Testing on held-back rows", 0.9)
    predicted, errors = np.empty_like(trial.readings), np.empty_like(trial.readings)
    for zones, fit in fits:
        own = trial.part(zones=zones)
        errors[:, zones] = fit.predict(own) - own.readings
        _check_fit(fit, own, [names[zone] for zone in zones], log)
        predicted[:, zones] = _fitted(own.part(slice(split)), fit.law, fit.running, fit.second_order).predict(own)

    coupling_known = len(names) == 1 or _told_apart(trial)
    if not coupling_known:
        remarks.append(
            "This log cannot show how the zones warm each other, so they are modelled apart, each as it responds when "
            f"all warm together. For the coupling, log up to {MOST_COUPLED} heaters changing one at a time."
        )
    floors = [LEAST_NOISE_C * scale_of(log.units.get(sensor, "")).per_celsius for _, sensor in names]
    network = _joined([fit for _, fit in fits], np.maximum(noise, floors))
    return Identified(driven, network, trial, predicted, split, _rmse_by_zone(errors), coupling_known, tuple(remarks))


def _rmse_by_zone(errors: Floats) -> Floats:
    return np.array([rms(column) for column in errors.T])


def _laws(unit: str) -> list[Law]:
    """The likelier first: it stands unless the log shows otherwise, which a single step cannot."""
    return ["square", "linear"] if unit in ("V", "mV", "A", "mA") else ["linear", "square"]


def _simplest(fits: Iterable[Fit], needed: float) -> Fit:
    best, *others = fits
    for other in others:
        best = other if other.rmse < needed * best.rmse else best
    return best


def _fitted(trial: Trial, law: Law, running: bool, second_order: bool) -> Fit:
    """From nothing but this trial."""
    whole = trial.averaged()
    fit = refine(first_guess(whole, law, running), whole)
    if second_order:
        fit = refine(with_lag(fit, trial.step_s), whole)
    return fit if trial.readings.shape[1] == 1 else refine(spread(fit, trial), trial)


def _one_zone(trial: Trial, laws: list[Law]) -> Fit:
    def best_order(law: Law, running: bool) -> Fit:
        first = _fitted(trial, law, running, second_order=False)
        return _simplest([first, refine(with_lag(first, trial.step_s), trial)], WORTHWHILE)

    starts = (False, True) if _varies(trial) else (False,)
    return _simplest((_simplest((best_order(law, hot) for hot in starts), DECISIVE) for law in laws), DECISIVE)


def _varies(trial: Trial) -> bool:
    drive = trial.drives["linear"]
    return bool(np.ptp(drive) > 0.02 * np.abs(drive).max())


def _told_apart(trial: Trial) -> bool:
    """Whether each heater does something of its own, for long enough to warm anything."""
    drives = trial.drives["linear"]
    if drives.shape[1] > MOST_COUPLED:
        return False
    blocks = np.array([block.mean(axis=0) for block in np.array_split(drives, min(len(drives), 200))])
    strengths = np.linalg.svd(blocks / np.linalg.norm(blocks, axis=0), compute_uv=False)
    return bool(strengths[-1] > 0.02 * strengths[0])


def _structure(trial: Trial, laws: list[list[Law]], progress: Progress) -> list[tuple[list[int], Fit]]:
    """One fit for each zone, or one for all of them."""
    zones = list(range(len(laws)))
    apart = []
    for zone in zones:
        progress("Fitting each zone", 0.5 * zone / len(zones))
        apart.append(([zone], _one_zone(trial.part(zones=[zone]), laws[zone])))
    if len(zones) == 1 or not _told_apart(trial):
        return apart
    progress("Fitting the coupled zones", 0.5)
    whole = _one_zone(trial.averaged(), laws[0])
    coupled = _fitted(trial, whole.law, whole.running, second_order=True)
    return [(zones, coupled)] if coupled.rmse < WORTHWHILE * rms(np.array([fit.rmse for _, fit in apart])) else apart


def _joined(fits: list[Fit], noise: Floats) -> Network:
    networks = [fit.network for fit in fits]
    zones = [zone for network in networks for zone in network.zones]
    coupling = networks[0].coupling if len(networks) == 1 else np.zeros((len(zones), len(zones)))
    for i, zone in enumerate(zones):
        if zone.lag > zone.time_constant and not coupling.any():  # alone, the two lags can change places
            zone = replace(zone, lag=zone.time_constant, time_constant=zone.lag)
        zones[i] = replace(zone, noise=float(noise[i]))
    return Network(tuple(zones), coupling)


def _check_excitation(trial: Trial, noise: float, heater: str, sensor: str, log: Log) -> None:
    swing, scale = np.nanmax(trial.readings) - np.nanmin(trial.readings), scale_of(log.units.get(sensor, ""))
    if swing <= LEAST_SWING * noise:
        raise InputError(
            f"In {log.source}, {sensor} moves by only {swing:.2g}, and its noise is {noise:.2g}: "
            f"a fit needs {LEAST_SWING} times the noise. {STEP_TEST}"
        )
    if not _varies(trial) and scale.to_celsius(trial.first[0]) > WARMEST_ROOM_C:
        raise InputError(
            f"In {log.source}, {heater} never changes and {sensor} starts hot, at {trial.first[0]:g}, "
            f"so the heater's share of that is unknown. {STEP_TEST}"
        )


def _check_fit(fit: Fit, trial: Trial, names: list[tuple[str, str]], log: Log) -> None:
    heaters, sensors = (", ".join(column) for column in zip(*names, strict=True))
    variation = rms(trial.readings - np.nanmean(trial.readings, axis=0))
    if not fit.rmse <= MOST_UNEXPLAINED * variation:
        raise InputError(
            f"In {log.source}, {heaters} cannot explain {sensors}: the best model misses by {fit.rmse:.2g} RMS, "
            f"and the readings vary by {variation:.2g}. Check each --heater COMMAND=SENSOR, and that nothing else "
            f"heats or cools the zone. {STEP_TEST}"
        )
    if fit.network.each("time_constant").min() < 2 * trial.step_s:
        raise InputError(
            f"{sensors} settles within a row or two of {log.source}, which is fitted in steps of "
            f"{duration_text(trial.step_s)}. Log a short step test at least ten times as fast."
        )
    if not fit.doubt <= MOST_DOUBT:
        raise InputError(
            f"The {duration_text(trial.time[-1] - trial.time[0])} of {log.source} are too short or too steady to "
            f"show how fast {sensors} warms and where it levels off. {STEP_TEST}"
        )
