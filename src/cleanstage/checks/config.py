"""TEMPORARY"""

from cleanstage.checks.changes.same_as_reference import SameAsReference
from cleanstage.checks.check import Check
from cleanstage.checks.matchers import Matchers

__all__ = ["Check", "Matchers", "SameAsReference"]
