"""Quick, seeded slices of the fuzzer and the calibration."""

from . import calibration, fuzz
from .support import Case


class Fuzz(Case):
    def test_damaged_files_give_a_result_or_an_error(self):
        for reader in fuzz.READERS:
            statuses = {fuzz.trial(reader, seed) for seed in range(200)}
            self.assertLessEqual({0, 1}, statuses, reader)


class Calibration(Case):
    def test_small_and_skewed_designs_are_covered(self):
        for family, design in [
            ("alpha", (10, 4, ("even", "nominal"), "unit", 0.9)),
            ("alpha", (20, 2, ("likert", "ordinal"), "unit", 0.9)),
            ("cohen", (20, 2, ("skewed", None), "unit", 0.7)),
            ("fleiss", (50, 3, ("skewed", None), "unit", 0.4)),
            ("gap", (10, 2, ("even", None), "rater", (0.9, 0.6))),
            ("gage", (10, 3, ("even", None), "unit", 0.9)),
        ]:
            self.assertLessEqual(calibration.misses((family, design, 120, 1))[0], 0.08, (family, design))

    def test_a_lead_just_past_the_margin_is_seldom_consistent(self):
        for runs, limit in (1, 0.03), (2, 0.05):
            design = (150, runs, calibration.PAST, 0, "fixed")
            self.assertLessEqual(calibration.verdict_rate(("", design, 400, 1))[0], limit)
