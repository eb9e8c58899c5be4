"""The objects that judgetape's functions return, or pass to your code.

You do not import or build these. This page lists what you can read from them.
"""

from judgetape.analysis.results import Contrast, Estimate, JudgeContrast
from judgetape.judges.judge import JudgeCall
from judgetape.lab.sweep import Simulation
from judgetape.recording.plan import Plan, PlanRow

__all__ = ["Contrast", "Estimate", "JudgeCall", "JudgeContrast", "Plan", "PlanRow", "Simulation"]
