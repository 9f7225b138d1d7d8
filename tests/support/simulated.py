"""A simulator that several tests share."""

from contextlib import contextmanager

from gateway.simulator import Script, Simulator, serving


@contextmanager
def blank_simulator():
    """It listens at its `url`, with an empty script."""
    simulator = Simulator(Script(turns=[]))
    with serving(simulator) as simulator.url:
        yield simulator
