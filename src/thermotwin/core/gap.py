"""Why a live channel has no reading."""

from enum import IntEnum


class Gap(IntEnum):
    NONE = 0  # there is a reading
    FLAGGED = 1  # the device answered with a sentinel, a status bit or something that is not a number
    SILENT = 2  # the device did not answer, or its last answer is stale
