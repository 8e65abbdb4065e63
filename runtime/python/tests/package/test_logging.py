"""The runtime's messages on standard error."""

import pytest
from small_models import python

import opweave

PROGRAM = """
import sys
import opweave

opweave.set_default_logger_severity(3)
session = opweave.InferenceSession(sys.argv[1])
session.run(["sum"], {"x": [[1, 1, 1]]})
opweave.set_default_logger_severity(0)
session.run(["product"], {"x": [[1, 1, 1]]})
"""


def test_the_severity_chooses_what_is_printed(model_path):
    log = python("-c", PROGRAM, model_path, OPWEAVE_LOG="").stderr
    assert '["product"]' in log
    assert '["sum"]' not in log


def test_an_unknown_severity_is_refused():
    with pytest.raises(opweave.InvalidArgument, match="7"):
        opweave.set_default_logger_severity(7)
