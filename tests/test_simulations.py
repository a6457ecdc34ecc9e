"""Quick, seeded slices of the fuzzer and the calibration."""

from . import calibration, fuzz
from .support import Case


class Fuzz(Case):
    def test_damaged_files_give_a_result_or_an_error(self):
        for reader in fuzz.READERS:
            statuses = {fuzz.trial(reader, seed) for seed in range(200)}
            self.assertLessEqual({0, 1}, statuses, reader)


class Calibration(Case):
    def hold(self, studies, designs):
        """No design may lie past its limit by more than two standard errors of so few studies."""
        for name, design in designs:
            with self.subTest(name, design=design):
                family = calibration.FAMILIES[name]
                self.assertIn(design, family.designs)
                rates = calibration.simulate(name, studies, 1, design)
                self.assertGreater(rates["studies"], studies / 2)
                self.assertLessEqual(calibration.excess(rates, family.limits), 2, rates)

    def test_small_and_skewed_designs_are_covered(self):
        designs = [
            ("alpha", (10, 4, ("even", "nominal"), "unit", 0.9)),
            ("alpha", (20, 2, ("likert", "ordinal"), "unit", 0.9)),
            ("alpha", (50, 2, ("even", "nominal"), "unit", 0.99)),
            ("cohen", (20, 2, ("skewed", None), "unit", 0.7)),
            ("fleiss", (50, 3, ("skewed", None), "unit", 0.4)),
            ("gap", (10, 2, ("even", None), "rater", (0.9, 0.6))),
            ("gage", (10, 3, ("even", None), "unit", 0.9)),
        ]
        self.hold(120, designs)

    def test_measurements_and_numeric_scales_are_covered(self):
        designs = [
            ("measured-alpha", (10, 2, "normal", 0.99, None)),
            ("wild-alpha", (30, 2, "normal", 0.99, ("swap", 0.05))),
            ("measured-kappa", (30, 2, "normal", 0.99, ("stray", 0.03))),
            ("measured-gap", (10, 0.7, (0.5, 0.3))),
            ("graded-kappa", (30, "top-heavy", "quadratic", ("wild", "wild"))),
            ("graded-gap", (30, "1-5", "linear", ("exact", "wild"))),
        ]
        self.hold(120, designs)

    def test_a_corrected_rate_is_covered_under_either_sampling(self):
        self.hold(60, [("rate", (30, "skewed", 0.95, sampling, "rarest")) for sampling in calibration.SAMPLINGS])

    def test_a_good_judge_narrows_the_rate(self):
        self.hold(30, [("rate-narrower", (30, "even", 0.9, "random", "rarest"))])

    def test_a_lead_just_past_the_margin_is_seldom_consistent(self):
        self.hold(400, [("consistent-single", (200, 1, 0, "fixed")), ("consistent-pooled", (200, 2, 0, "fixed"))])

    def test_a_loss_just_past_the_margin_seldom_passes_the_gate(self):
        designs = [
            ("gate-binary", (400, 1, 0, "fixed", 0)),
            ("gate-binary", (400, 1, 0, "fixed", 0.8)),
            ("gate-continuous", (100, "share", 0.05, 0.2, 0)),
            ("gate-continuous", (100, "points", 0.05, 0.2, 0.03)),
            ("gate-collapse", (100, "share", 0.05, 1, 0.03)),
        ]
        self.hold(300, designs)

    def test_many_comparisons_of_equals_seldom_find_a_difference(self):
        self.hold(60, [("mixed", ((5, 20, 120), 1, "binary")), ("leaderboard", (200, 8, "binary"))])

    def test_unequal_clusters_are_covered(self):
        self.hold(300, [(name, (12, "lognormal", 0.5, 0.4)) for name in ("clustered-score", "clustered-difference")])
