"""Diagnosing a study, as the command and `Study.diagnose` both do it."""

from judgetape.core.errors import InputError
from judgetape.diagnosis.account import diagnose
from judgetape.diagnosis.offers import offers_for
from judgetape.diagnosis.roles import locks_among
from judgetape.report.diagnosis import DiagnosisReport
from judgetape.study.definition import StudyDefinition
from judgetape.study.replay import replay


def diagnose_study(study: StudyDefinition, reference: str | None = None) -> DiagnosisReport:
    if not locks_among(study.protocols):
        raise InputError(
            f"{study.path}: no protocol decides from a record alone, so there is no lock to "
            'diagnose. Add one to `protocols`, such as "evidence-lock".'
        )
    results = replay(study, audit=False, intervals="robust", by=())
    diagnosis = diagnose(results, study.protocols, study.judges, reference)
    return DiagnosisReport(study, results, diagnosis, offers_for(study))
