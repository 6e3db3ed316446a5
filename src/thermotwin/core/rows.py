"""A block of rows as models see it. A whole file, a chunk of one and a live row are all this."""

from typing import NamedTuple

from thermotwin.core.arrays import Floats


class Rows(NamedTuple):
    time: Floats  # as the log wrote it, so it may step back: use it only to stamp events
    step_s: Floats  # since the row before; positive, and infinite on the first row of a log
    values: Floats  # rows × `Roles.channels`, C order; every temperature in °C; NaN where there is no reading
