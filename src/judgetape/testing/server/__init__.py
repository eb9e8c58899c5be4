"""A study's simulated judges behind the providers' HTTP APIs."""

from judgetape.testing.server.app import RunningServer, serving

__all__ = ["RunningServer", "serving"]
