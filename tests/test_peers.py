"""Agreement with independent packages, wherever they compute the same thing."""

import math
import random

import agreement

from . import oracles
from .support import Case, long_rows, needs, random_sets, random_units


class Peers(Case):
    @needs("krippendorff", "pandas")
    def test_alpha(self):
        import krippendorff
        import numpy
        import pandas

        rng = random.Random(1)
        for _ in range(40):
            units = numpy.array(random_units(rng), dtype=float)
            for metric in "nominal", "ordinal", "interval", "ratio":
                expected = krippendorff.alpha(units.T, level_of_measurement=metric)
                self.close(agreement.krippendorff_alpha(units, metric).alpha, expected)
        frame = pandas.DataFrame(units)
        for given in frame, frame.values, frame.astype("Int64").values, numpy.ma.masked_invalid(units):
            self.close(agreement.alpha_estimate(given, "ratio"), expected)

    @needs("pandas")
    def test_runs_and_replies_from_pandas(self):
        import pandas

        a, b = pandas.Series({"x": True, "y": True}), pandas.Series({"y": 0, "x": 1})
        self.assertEqual(agreement.compare_runs(a, [b]).a_only, 1)
        self.assertRaises(ValueError, agreement.compare_runs, a, pandas.concat([b, b]))
        replies = [{"id": n, "reply": "r", "extracted": value} for n, value in enumerate([b["x"], pandas.NA])]
        self.assertEqual({row.extracted for row in agreement.draw_sample(replies)["all"].rows}, {"1", None})

    @needs("pandas")
    def test_cohen_precision_and_recall(self):
        from sklearn import metrics

        rng = random.Random(2)
        for _ in range(20):
            units = random_units(rng, 30, 2, missing=0)
            judge, human = zip(*units)
            for weights in None, "linear", "quadratic":
                expected = metrics.cohen_kappa_score(judge, human, labels=range(12), weights=weights)
                self.close(agreement.kappa_study(units, weights=weights).kappa, expected)
                self.close(
                    agreement.cohen_kappa(metrics.confusion_matrix(judge, human, labels=range(12)), weights).kappa,
                    expected,
                )
            rates = metrics.precision_recall_fscore_support(human, judge, zero_division=math.nan)[:2]
            expected = [[None if math.isnan(rate) else rate for rate in pair] for pair in zip(*rates)]
            self.close([row[2:] for row in agreement.judge_study(units, 0).classes], expected)

    @needs("statsmodels")
    def test_fleiss(self):
        from statsmodels.stats import inter_rater

        rng = random.Random(3)
        for _ in range(20):
            units = random_units(rng, raters=rng.randint(3, 12), missing=0)
            counts = inter_rater.aggregate_raters(units)[0]
            found = [agreement.fleiss_kappa(counts).kappa, agreement.kappa_study(units).kappa]
            self.close(found, [inter_rater.fleiss_kappa(counts)] * 2)

    @needs("scipy")
    def test_mcnemar_up_to_a_million(self):
        from scipy.stats import binomtest

        self.assertEqual(agreement.mcnemar_exact(0, 0), 1)
        for total in 1, 2, 7, 100, 101, 999, 10**4, 10**5 + 1, 10**6:
            for errors in 0, 0.1, 1, 2, 5, 20:
                b = max(int(total / 2 - errors * math.sqrt(total) / 2), 0)
                self.close(agreement.mcnemar_exact(b, total - b) / binomtest(b, total).pvalue, 1, 1e-8)

    @needs("scipy")
    def test_exact_bounds(self):
        from scipy.stats import binomtest

        for matched, parts in (0, 5), (5, 5), (14, 15), (42, 50), (901, 1000):
            rows = [(part, "A", value) for part in range(parts) for value in (part % 2, (part + (part >= matched)) % 2)]
            side = {0: "less", parts: "greater"}.get(matched, "two-sided")
            expected = binomtest(matched, parts, alternative=side).proportion_ci()[:2]
            self.close(agreement.gage_study(rows).appraisers["A"].within.interval, expected)
            expected = binomtest(matched, parts, alternative="less").proportion_ci().high
            self.close(agreement.tally_marks(parts, parts, matched).upper_bound, expected)

    @needs("scipy")
    def test_the_paired_t_test_is_scipy_s_with_the_guard(self):
        from scipy import stats

        rng = random.Random(4)
        for size in 40, 300, 5000:
            a, b = ({item: rng.random() for item in range(size)} for _ in "ab")
            differences = [a[item] - b[item] for item in a]
            guard = 2 * stats.tstd([*a.values(), *b.values()])
            error = math.sqrt(stats.sem(differences) ** 2 + 4 * guard**2 / (size * (size - 1)))
            found, mean = agreement.compare_runs(a, b), sum(differences) / size
            self.close(
                [found.p, found.interval],
                [2 * stats.t.sf(abs(mean) / error, size - 1), stats.t.interval(0.95, size - 1, mean, error)],
            )

    @needs("scipy")
    def test_the_alternative_annotator_test(self):
        from scipy import stats

        rng, rejections = random.Random(5), set()
        for _ in range(10):
            units = random_units(rng, 120, 6, [1, 2, 3], missing=0.1)
            tests = agreement.judge_study(units, 5, epsilon=0.12).alt_test.humans
            p = [
                stats.ttest_1samp(oracles.leads(units, rater, True), 0.12, alternative="less").pvalue
                for rater in range(5)
            ]
            self.close([test.p for test in tests], p)
            self.assertEqual(
                [test.rejected for test in tests], list(stats.false_discovery_control(p, method="by") <= 0.05)
            )
            rejections.update(test.rejected for test in tests)
        self.assertEqual(rejections, {False, True})

    @needs("nltk", "regex")  # its dependency too, since a program named nltk may belong to another Python
    def test_masi_and_jaccard(self):
        from nltk.metrics import AnnotationTask, jaccard_distance, masi_distance

        rng = random.Random(6)
        for _ in range(10):
            units = random_sets(rng, 30, rng.randint(2, 4))
            triples = [(r, u, own) for u, unit in enumerate(units) for r, own in enumerate(unit)]
            for metric, distance in ("jaccard", jaccard_distance), ("masi", masi_distance):
                self.close(agreement.alpha_estimate(units, metric), AnnotationTask(triples, distance).alpha())

    @needs("pingouin")
    def test_intraclass_correlations(self):
        import pandas
        import pingouin

        rng = random.Random(7)
        for size, raters, noise in (6, 2, 1), (12, 3, 0.2), (30, 5, 3), (200, 2, 0.5):
            truths = [rng.gauss(10, 1) for _ in range(size)]
            units = [[rng.gauss(truth + rater / 4, noise) for rater in range(raters)] for truth in truths]
            frame = pandas.DataFrame(long_rows(units), columns=["rater", "unit", "value"])
            expected, found = pingouin.intraclass_corr(frame, "unit", "rater", "value"), agreement.icc(units)
            forms = [found[f"ICC{form}"] for form in ("1", "2", "3", "1k", "2k", "3k")]
            self.close([own.icc for own in forms], list(expected["ICC"]))
            rounded = [list(pair) for pair in expected.iloc[:, -1]]  # to two decimals
            self.close([own.interval for own in forms], rounded, 0.0051)

    @needs("scipy")
    def test_kendall(self):
        """W is Friedman's statistic over m (n - 1)."""
        from scipy import stats

        rng = random.Random(8)
        for _ in range(10):
            units = random_units(rng, 25, 4, [1, 2, 3, 4], missing=0)
            rows = [(part, "A", value) for part, unit in enumerate(units) for value in unit[1:]]
            standard, *trials = zip(*units)
            found = agreement.gage_study(rows, dict(enumerate(standard))).appraisers["A"]
            self.close(found.within.kendall, stats.friedmanchisquare(*zip(*trials)).statistic / (3 * 24))
            self.close(found.vs_standard.kendall, sum(stats.kendalltau(own, standard).statistic for own in trials) / 3)
