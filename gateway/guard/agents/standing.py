"""What the guard answers about a call in a session of the Agents API."""

from typing import NamedTuple

from gateway.model.sightings import Sighting
from gateway.model.verdicts import Finding
from gateway.state.records import Wait


class Standing(NamedTuple):
    """Where a call stands now."""

    sighting: Sighting
    denial: Finding | None = None
    wait: Wait | None = None
    stop: Finding | None = None
    """The finding that stopped its run."""

    @property
    def shown(self) -> bool:
        """A call that was released stays in the history of a stopped run, but nobody is asked to make it."""
        return not (self.denial or self.wait or (self.stop and self.sighting.live))
