"""A DataFrame is read by the rules of a file. Where the command would ask, the call raises."""

import random

import agreement

from . import oracles
from .support import Case, long_rows, needs, random_units, sheet

UNITS = random_units(random.Random(1), 40, 3, [1, 2, 3, 5], missing=0.1)


def frame(rows):
    import pandas

    return pandas.DataFrame(rows[1:], columns=rows[0])


@needs("pandas")
class Frames(Case):
    def test_ids_and_text_are_never_raters(self):
        wide = frame(sheet(["id", "Ann", "Bo", "Cy"], UNITS))
        for name, given in {
            "an id": wide,
            "a numeric id": wide.assign(id=range(101, 141)),
            "an index": wide.set_index("id"),
            "text": wide.assign(text=[f"Sentence number {n}" for n in range(40)]),
            "nullable types": wide.convert_dtypes(),
            "categories": wide.astype("category"),
            "long": frame([("rater", "unit", "value"), *long_rows(UNITS)]),
        }.items():
            with self.subTest(name):
                self.close(agreement.alpha_estimate(given, "interval"), oracles.alpha(UNITS, "interval"))
                self.close(agreement.kappa_study(given).kappa, oracles.fleiss(UNITS))
                self.assertEqual(agreement.icc(given), agreement.icc(UNITS))

    def test_raises_where_the_command_would_ask(self):
        names = ["id", "Ann", "Bo", "Cy"]
        for name, rows in {
            "a key": sheet(["id", "Ann", "Bo", "gold"], UNITS),
            "totals": [*sheet(names, UNITS), ["Total", 90, 91, 92]],
            "a placeholder": [*sheet(names, UNITS), ["u99", 1, "?", 1]],
            "two questions": sheet(["id", "tone_1", "tone_2", "mood_1", "mood_2"], (u[:2] + u[1:] for u in UNITS)),
        }.items():
            with self.subTest(name), self.assertRaises(ValueError):
                agreement.krippendorff_alpha(frame(rows))

    def test_values_are_read_as_text_is(self):
        import numpy

        self.assertEqual(agreement.alpha_estimate([[numpy.int64(1), "1", 1.0], [numpy.int8(2), " 2", "NA"]]), 1)
        self.assertEqual(agreement.alpha_estimate([[numpy.float32(x), numpy.float64(x)] for x in (0.1, 0.7)]), 1)
        mixed = frame([["a", "b", "c"], *([x, x, str(x)] for x in (0.1, 0.7, 0.1, 0.3))]).astype({"a": "float32"})
        self.assertEqual(agreement.alpha_estimate(mixed), 1)

    def test_columns_keep_their_labels(self):
        import pandas

        given = pandas.DataFrame({1: list("aabbb"), 2: list("aabba"), 0: list("aabbb")})
        self.assertEqual(agreement.judge_study(given, 2).agreement_rate, 0.8)
        self.assertRaises(ValueError, agreement.cohen_kappa, pandas.crosstab(given[1], given[2].replace("a", "c")))

    def test_margins_are_never_counts(self):
        import pandas

        pairs = random_units(random.Random(5), 60, 2, [1, 2, 5], missing=0)
        crosstab = pandas.crosstab(*map(pandas.Series, zip(*pairs)), margins=True)
        self.close(agreement.cohen_kappa(crosstab, "linear").kappa, oracles.cohen(pairs, "linear"))
        rows = frame([("rater", "unit", "value"), *long_rows(pairs)])
        counts = pandas.crosstab(rows["unit"], rows["value"], margins=True)
        self.close(agreement.fleiss_kappa(counts).kappa, oracles.fleiss(pairs))
