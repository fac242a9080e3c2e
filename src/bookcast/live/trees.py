"""LightGBM's C function for one row at a time. `Booster.predict` spends most of such a call on setting up."""

import ctypes
import weakref
from collections.abc import Callable

import numpy as np
from lightgbm.basic import _LIB as LIBRARY

from bookcast.errors import BookcastError

RAW_SCORE, FLOAT32, ALL_ITERATIONS = 1, 0, -1  # LightGBM's codes


class Trees:
    def __init__(self, text: str) -> None:
        self.booster, iterations, outputs = ctypes.c_void_p(), ctypes.c_int(), ctypes.c_int()
        _check(
            LIBRARY.LGBM_BoosterLoadModelFromString(
                text.encode(), ctypes.byref(iterations), ctypes.byref(self.booster)
            )
        )
        weakref.finalize(self, LIBRARY.LGBM_BoosterFree, self.booster)
        _check(LIBRARY.LGBM_BoosterNumModelPerIteration(self.booster, ctypes.byref(outputs)))
        self.outputs = outputs.value

    def scorer(self, features: np.ndarray) -> Callable[[], np.ndarray]:
        """A function that gives the raw scores of what `features`, float32 (1, columns), holds just then."""
        config, scores, count = ctypes.c_void_p(), np.zeros(self.outputs), ctypes.c_int64()
        settings = RAW_SCORE, 0, ALL_ITERATIONS, FLOAT32, features.shape[1], b"num_threads=1 verbosity=-1"
        _check(
            LIBRARY.LGBM_BoosterPredictForMatSingleRowFastInit(self.booster, *settings, ctypes.byref(config))
        )
        weakref.finalize(self, LIBRARY.LGBM_FastConfigFree, config)
        row, out = (array.ctypes.data_as(ctypes.c_void_p) for array in (features, scores))
        predict, written = LIBRARY.LGBM_BoosterPredictForMatSingleRowFast, ctypes.byref(count)

        def score() -> np.ndarray:
            _check(predict(config, row, written, out))
            return scores

        return score


def _check(status: int) -> None:
    if status:
        raise BookcastError(f"LightGBM cannot use the trees ({LIBRARY.LGBM_GetLastError().decode()})")
