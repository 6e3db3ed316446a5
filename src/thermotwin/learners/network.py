"""A trained neural network as it is stored and run: ONNX bytes, with no need for torch."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from thermotwin.core.arrays import Floats
from thermotwin.core.errors import InputError, require

BATCH = 256  # samples run at once, which bounds the memory of attention layers
DAMAGED = "A stored neural network is damaged. Restore the model file from a copy, or fit the model again."


@dataclass(frozen=True)
class Network:
    """One float32 input and one output, each with samples along its first axis."""

    onnx: bytes

    def __post_init__(self) -> None:
        if len(self._session.get_inputs()) != 1 or len(self._session.get_outputs()) != 1:
            raise InputError(DAMAGED)

    def __repr__(self) -> str:
        return f"Network({self.input_shape} -> {self.output_shape}, {len(self.onnx)} bytes)"

    def __reduce__(self) -> tuple[type["Network"], tuple[bytes]]:
        """A session cannot be copied or sent to a worker; the bytes can."""
        return Network, (self.onnx,)

    @property
    def input_shape(self) -> tuple[int, ...]:
        """Of one sample."""
        return tuple(self._session.get_inputs()[0].shape[1:])

    @cached_property
    def output_shape(self) -> tuple[int, ...]:
        """Of one sample. The file may leave it symbolic, so it is found by running one."""
        return tuple(self._run(np.zeros((1, *self.input_shape))).shape[1:])

    def predict(self, samples: ArrayLike) -> Floats:
        """`samples` may be a strided view, such as sliding windows: only a batch is copied at a time."""
        samples = np.asarray(samples)
        if samples.shape[1:] != self.input_shape:
            raise InputError(f"This network takes samples of shape {self.input_shape}, not {samples.shape[1:]}.")
        result = np.empty((len(samples), *self.output_shape))
        for start in range(0, len(samples), BATCH):
            result[start : start + BATCH] = self._run(samples[start : start + BATCH])
        return result

    def _run(self, batch: Floats) -> Floats:
        feed = {self._session.get_inputs()[0].name: np.ascontiguousarray(batch, dtype=np.float32)}
        try:
            return self._session.run(None, feed)[0]
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise InputError(DAMAGED) from error

    @cached_property
    def _session(self) -> Any:
        runtime = require("onnxruntime", "deep")
        options = runtime.SessionOptions()
        options.intra_op_num_threads = 1  # the networks are small, and a pool of threads would spin between live rows
        options.log_severity_level = 4
        try:
            return runtime.InferenceSession(self.onnx, options, providers=["CPUExecutionProvider"])
        except Exception as error:
            raise InputError(DAMAGED) from error
