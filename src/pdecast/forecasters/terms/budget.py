"""A limit on the work of one fit."""


class Budget:
    """Rough seconds of work: counted, not timed, so no forecast depends on a machine's load."""

    def __init__(self, seconds: float) -> None:
        self.whole = self.left = self._reserve = seconds

    def spend(self, seconds: float) -> None:
        self.left -= seconds

    def secure(self, share: float) -> bool:
        """Top up to `share` of the whole for a new line of search, if the reserve allows."""
        needed = max(0.0, share * self.whole - self.left)
        if needed > self._reserve:
            return False
        self._reserve -= needed
        self.left += needed
        return True
