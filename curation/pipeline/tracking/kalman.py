"""Where a walking person will be: a Kalman filter of a place and a speed.

It goes by seconds, so frames may come at any pace. Its noises are in heights of the person, so they
hold near the camera and far from it.
"""

import math

import numpy as np
from numpy.typing import NDArray

_PLACE_VARIANCE = 0.07**2  # of a detector's box
_FIRST_SPEED_VARIANCE = 0.6**2  # people walk at about 0.8 of their height a second
_SPEED_VARIANCE_A_SECOND = 0.2
_MAX_VAGUENESS_COST = 6  # so that a time-lapse can still be followed


class Motion:
    def __init__(self, place_xy: tuple[float, float], time: float) -> None:
        self._time = time
        self._state = np.array([place_xy, (0, 0)], float)  # the place and the speed, in pixels
        self._covariance = np.diag([_PLACE_VARIANCE, _FIRST_SPEED_VARIANCE])  # alike for x and y

    def predict(self, time: float) -> None:
        """Move on to this time."""
        seconds = time - self._time
        self._time = time
        step = np.array([[1, seconds], [0, 1]])
        drift = np.array([[seconds**3 / 3, seconds**2 / 2], [seconds**2 / 2, seconds]])
        self._state = step @ self._state
        self._covariance = step @ self._covariance @ step.T + _SPEED_VARIANCE_A_SECOND * drift

    def shift(self, by_xy: tuple[float, float]) -> None:
        """Take in that the whole scene has moved in the frame."""
        self._state[0] += by_xy

    def correct(self, place_xy: tuple[float, float]) -> None:
        """Take in where the person was seen."""
        gain = self._covariance[:, 0] / self._variance
        self._state += np.outer(gain, place_xy - self._state[0])
        self._covariance -= np.outer(gain, self._covariance[0])

    def cost(self, places_xy: NDArray[np.float64], height: float) -> NDArray[np.float64]:
        """The negative log-likelihood of seeing the person at each place; 0 at best."""
        squared_distances = (((places_xy - self._state[0]) / height) ** 2).sum(axis=1)
        vagueness = min(math.log(self._variance / _PLACE_VARIANCE), _MAX_VAGUENESS_COST)
        return np.asarray(squared_distances / (2 * self._variance) + vagueness)

    @property
    def _variance(self) -> float:
        """Of the place where the person will be seen."""
        return float(self._covariance[0, 0]) + _PLACE_VARIANCE
