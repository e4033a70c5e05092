import pytest

from poolbot.ads.names import parent_slot


@pytest.mark.parametrize(
    ("slot", "parent"),
    [
        ("slot1_2@wn1", "slot1@wn1"),
        ("gpu_slot1@wn1", "gpu_slot1@wn1"),
        ("slot1_2@glidein_1_2@h", "slot1@glidein_1_2@h"),
    ],
)
def test_a_dynamic_slots_parent(slot, parent):
    assert parent_slot(slot) == parent
