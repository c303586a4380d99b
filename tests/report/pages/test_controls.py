from cleanstage.controls.results import Audit, Gap, Point, TaskAudit
from cleanstage.report.pages.controls import audit_cases, audit_page


def test_a_point_that_fails_an_audit_without_a_finding_is_told_and_has_a_case():
    checklist = [
        Point(item="The start is proved", status="pass", evidence="2 of 2"),
        Point(item="Each copy has one owner", status="fail", evidence="2 trials ran in 1 container"),
    ]
    audit = Audit(suite="s", tasks=[TaskAudit(task="t", controls=["noop"])], checklist=checklist)
    assert [case[:4] for case in audit_cases(audit)] == [
        ("noop", "t", "passed", ""),
        ("checklist", "Each copy has one owner", "failure", "2 trials ran in 1 container"),
    ]
    assert "one owner” fails: 2 trials ran in 1 container" in audit_page(audit).headline[-2].text


def test_a_task_whose_control_was_unscored_is_not_shown_as_sound():
    task = TaskAudit(task="t", errors=[Gap(control="noop", task="t", why="scorer_error")])
    [[_, findings, _]] = audit_page(Audit(suite="s", tasks=[task])).sections[0].blocks[0].rows
    assert (findings.text, findings.tone) == ("unknown: trials are unscored", "warn")
