"""Experiments on the judge model: sweeps, attribution, calibration and power."""
