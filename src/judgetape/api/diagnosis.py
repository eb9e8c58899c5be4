"""Diagnosing a study, as the command and `Study.diagnose` both do it."""

from typing import Unpack

from judgetape.analysis.options import AnalysisOptions
from judgetape.core.errors import InputError
from judgetape.diagnosis.account import diagnose
from judgetape.diagnosis.offers import offers_for
from judgetape.diagnosis.roles import locks_among
from judgetape.report.diagnosis import DiagnosisReport
from judgetape.study.definition import StudyDefinition
from judgetape.study.replay import replay


def diagnose_study(study: StudyDefinition, **options: Unpack[AnalysisOptions]) -> DiagnosisReport:
    if not (locks := locks_among(study.protocols)):
        raise InputError(
            f"{study.path}: no protocol decides from an evidence record, so there is no lock to "
            'diagnose. Add one to `protocols`, such as "evidence-lock".'
        )
    if [lock.name.lower() for lock in locks] == [(options.get("reference") or "").lower()]:
        raise InputError(f"{locks[0].name} is the study's only lock. Name another reference.")
    results = replay(study, costs=False, **options | {"by": ()})
    diagnosis = diagnose(results, study.protocols, study.judges)
    return DiagnosisReport(study, results, diagnosis, offers_for(study, diagnosis))
