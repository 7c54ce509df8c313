"""Bring the exports and the report up to date with the results and the decisions."""

from __future__ import annotations

from spanwatch.report.page import write_report
from spanwatch.survey.decisions import Decisions
from spanwatch.survey.exports import write_exports
from spanwatch.survey.folder import FlightFolder
from spanwatch.survey.spans import Line
from spanwatch.survey.worklist import WorkList, build_worklist


def publish(folder: FlightFolder, decisions: Decisions) -> WorkList:
    run = folder.run()
    work = build_worklist(folder.results(), decisions, Line(run.towers))
    if run.report:
        write_report(folder, work, decisions)
    write_exports(work, folder.path)
    return work
