"""A stored form changes only in ways that leave what sites have stored readable."""

import json
from pathlib import Path

from tests.store.forms import shapes

RECORD = Path(__file__).with_name("forms.json")


def test_a_form_that_loses_or_renames_a_field_has_a_new_version():
    """To go on after a failure: give its StoredForm an upgrade, or the new field a default. Then run `make docs`."""
    recorded, present = json.loads(RECORD.read_text()), shapes()
    assert present == recorded
