"""The objects that judgetape's functions and pytest fixtures return.

You do not import or build these. This page lists what you can read from them.
"""

from judgetape.analysis.drift import Change
from judgetape.analysis.options import Options
from judgetape.analysis.result_rows import (
    Claim,
    ClaimResult,
    Contrast,
    Estimate,
    JudgeContrast,
    Leader,
    SameVerdict,
    Slice,
    SliceContrast,
    Validity,
    WinRate,
    WinRateContrast,
    WinRateSlice,
)
from judgetape.diagnosis.measures import (
    Both,
    Crossing,
    Diagnosis,
    Evidence,
    Experiment,
    LockDiagnosis,
    Measure,
    SecondReader,
)
from judgetape.diagnosis.offers import Offer
from judgetape.lab.sweep import Simulation
from judgetape.protocols.function import Case, Said
from judgetape.recording.plan import Plan, PlanRow, Range
from judgetape.recording.tickets import WaitingBatch
from judgetape.report.diagnosis import DiagnosisReport
from judgetape.report.document import Report
from judgetape.report.drift import DriftReport
from judgetape.report.figures.results import Figures
from judgetape.study.marks import Doubt
from judgetape.testing.intercept.player import Player
from judgetape.testing.plugin.study_fixture import StudyUnderTest
from judgetape.testing.server.app import TrueFigures

__all__ = [  # noqa: RUF022 (the page lists them in this order)
    "Plan",
    "PlanRow",
    "Range",
    "WaitingBatch",
    "Doubt",
    "Case",
    "Said",
    "ClaimResult",
    "Claim",
    "Estimate",
    "Slice",
    "SliceContrast",
    "Contrast",
    "JudgeContrast",
    "SameVerdict",
    "WinRate",
    "WinRateSlice",
    "WinRateContrast",
    "Validity",
    "Leader",
    "Options",
    "Report",
    "Figures",
    "DiagnosisReport",
    "Diagnosis",
    "LockDiagnosis",
    "Evidence",
    "SecondReader",
    "Experiment",
    "Crossing",
    "Both",
    "Measure",
    "Offer",
    "DriftReport",
    "Change",
    "Simulation",
    "Player",
    "StudyUnderTest",
    "TrueFigures",
]
