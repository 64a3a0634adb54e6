"""The waits between tries of something that keeps failing."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Backoff:
    """Waits, in seconds, that start at `first` and double with each failure up to `longest`."""

    first: float
    longest: float

    def after(self, failures: int) -> float:
        """Returns the wait after this many failures in a row, counting from one."""
        doublings = min(failures - 1, 64)  # A failure can last long enough to overflow a float.
        return min(self.first * 2.0**doublings, self.longest)
