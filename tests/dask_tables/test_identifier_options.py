"""A repeated identifier in files that a cluster reads."""

import pytest


@pytest.mark.parametrize("keep", [[], ["--keep", "patient_id"]])
def test_a_repeated_identifier_is_set_aside_unless_kept(cli, cluster, data_folder, keep):
    options = "-t", "y", "--no-estimate", "--scheduler", cluster.scheduler_address
    outcome = cli("fit", data_folder / "faults/visits.csv", *options, *keep)
    assert outcome.status == 0
    assert ("Set aside 'patient_id'" in outcome.err) == (not keep)
