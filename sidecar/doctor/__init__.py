"""Looks at a log, the broker and the state, and changes none of them."""

from sidecar.doctor.checks import Check, check_broker, check_state
from sidecar.doctor.survey import Survey, describe, survey_log

__all__ = ["Check", "Survey", "check_broker", "check_state", "describe", "survey_log"]
