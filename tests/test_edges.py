"""Corners of the statistics that ordinary data seldom reaches. Each expected value is derived beside it."""

import math

import agreement

from .support import Case, scored


def typed(text):
    """A word for each unit, a digit for each rating, and a dash for a missing one."""
    return [[None if mark == "-" else int(mark) for mark in word] for word in text.split()]


def scorecard(text):
    return agreement.krippendorff_alpha(typed(text), diagnose=True).diagnosis.rater_scores


class NumericPseudoUnit(Case):
    def worst(self, chance):
        """On a scale whose steps are 1/16 and 1/4, and whose ends are 9/16 apart."""
        distance = agreement._Squared(agreement._Scale((), [0, 0.25, 0.75]))
        return agreement._pseudo_units(distance, dict.fromkeys(range(3), 1), chance, 2, 0)[0]

    def test_its_camps_are_twice_the_chance_distance_apart(self):
        self.close(self.worst(1 / 8), [2, 1])

    def test_never_beyond_the_extremes(self):
        self.close(self.worst(1 / 2), [9 / 8, 1])

    def test_never_nearer_than_the_closest_values(self):
        # 1/16 is eight chance distances, and half of that joins the expected sum.
        self.close(self.worst(1 / 128), [8, 4])


class LabelSets(Case):
    def test_two_empty_sets_agree(self):
        # Three ratings of each of two sets that share nothing: 1 - 5 * 2 / 18.
        units = [[set(), set()], [{"a", "b"}, {"a", "b"}], [set(), {"a", "b"}]]
        for metric in ("jaccard", "masi"):
            self.close(agreement.alpha_estimate(units, metric), 4 / 9)


class Scorecard(Case):
    def test_the_interval_is_in_chance_distances(self):
        # The third rater's distances are 0, 1, 0, 1. Tables give t = 3.182446 on three degrees of freedom.
        chance = 72 / 132
        error = math.sqrt((1 + 4 * chance**2) / 12)
        (third,) = (score for score in scorecard("111 112 222 221") if score.rater == 2)
        self.close(third.interval, [1 - (0.5 + 3.182446 * error) / chance, 1], 1e-6)

    def test_one_unlucky_rating_does_not_put_a_rater_first(self):
        self.assertEqual(scorecard("111- 112- 222- 221- " * 30 + "11-2")[0].rater, 2)

    def test_naming_a_rater_allows_for_their_number(self):
        # The third rater trails by t = 2.22 in 24 units and 2.43 in 28. A one-sided 5% / 3 takes about 2.26.
        named = [[own.rater for own in scorecard("111 112 222 221 " * times) if own.is_below_rest] for times in (6, 7)]
        self.assertEqual(named, [[], [2]])


class Intraclass(Case):
    def test_the_lower_bounds_of_shrout_and_fleiss(self):
        # Their table 2 (1979). The bounds are from their formulas, with SciPy's F quantiles.
        forms = agreement.icc([[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]])
        lows = [form.interval[0] for form in forms.values()]
        self.close(lows, [-0.13293, 0.01879, 0.34246, -0.88444, 0.07114, 0.67567], 1e-5)


class Kendall(Case):
    def test_a_discordant_pair_counts_against_tau(self):
        # Of the three pairs of parts, two are in order and one is swapped.
        study = agreement.gage_study([("x", "A", 1), ("y", "A", 3), ("z", "A", 2)], {"x": 1, "y": 2, "z": 3})
        self.close(study.all_vs_standard.kendall, 1 / 3)


class CorrectedRate(Case):
    def test_an_unchecked_label_counts_at_face_value(self):
        rate = agreement.judge_study(typed("11 22 " * 10 + "-3 " * 30), 1).rates[3]
        self.close([rate.corrected, rate.checked], [30 / 50, 0])

    def test_the_lower_bound_shares_its_prior_among_the_other_labels(self):
        # With three labels the prior is Beta(1/4, 3/4). Three quarters of one unit make that uniform.
        rates = agreement._corrected_rates({0: 9}, {0: {1: 0.75, 2: 0.25}}, agreement._Draws(20_000))
        self.close(rates[1].interval[0], 0.025, 0.004)


class Clusters(Case):
    def test_equal_means_in_unequal_clusters(self):
        # Shares of 1/4, 1/4 and 1/2 give 8/3 - 1 degrees of freedom. No cluster has a residual, so the error is
        # all guard: four pseudo-differences of one item in eight.
        items = agreement._Items([[[0, 1] * 3]], clusters=list("aabbcc"), counts=[1, 1, 1, 1, 2, 2])
        mean = agreement._clustered_mean([0, 1] * 3, items, {}, agreement._yardstick(items))
        self.close([mean.error, mean.freedom], [2 / 8, 5 / 3])


class Holm(Case):
    def test_systems_differ_only_after_the_correction(self):
        # Six flips one way have p = 2 / 64, and there are three pairs.
        for name, scores in {"a": [1] * 7, "b": [1] + [0] * 6, "c": [0] * 6 + [1]}.items():
            self.write(f"{name}.jsonl", scored(scores))
        pair = self.result("score a.jsonl b.jsonl c.jsonl")["pairs"][0]
        self.close([pair["p"], pair["p_holm"]], [2 / 64, 6 / 64])
        self.assertFalse(pair["differ"])


class LostItems(Case):
    """One side gains 10 items of 1,000, and lacks 21 or 20. Over 2%, those count as the worst and outweigh it."""

    def test_on_the_side_of_b(self):
        whole = {item: item >= 10 for item in range(1000)}
        verdicts = [agreement.compare_runs(whole, dict.fromkeys(range(size), 1)).verdict for size in (979, 980)]
        self.assertEqual(verdicts, ["CANNOT_TELL", "BELOW"])

    def test_the_worst_is_the_highest_when_lower_is_better(self):
        whole = {item: item < 10 for item in range(1000)}
        found = [agreement.compare_runs(dict.fromkeys(range(n), 0), whole, lower_is_better=True) for n in (979, 980)]
        self.assertEqual([own.verdict for own in found], ["CANNOT_TELL", "ABOVE"])
