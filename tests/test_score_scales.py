"""Scores that are not right or wrong, and items that come in clusters."""

import math
import random

from agreement import compare_runs, score_run

from .logs import offers
from .support import Case, jsonl, scored

VS = "repeat a --vs b"
T_2, T_4 = 4.302653, 2.776445  # Student's t at 97.5%, by degrees of freedom


def run(scores):
    return dict(enumerate(scores))


def noisy(size=60):
    rng = random.Random(3)
    b = [rng.randint(20, 80) for _ in range(size)]
    return [score + rng.randint(-4, 9) for score in b], b


class Scales(Case):
    def test_the_guarded_t_by_hand(self):
        """The ten scores have mean 4 and squares 26, so the guard squared is 4 * 26 / 9. The differences have 0.8."""
        a, b = [3, 3, 5, 6, 6], [1, 2, 4, 5, 5]
        reach = T_4 * math.sqrt((0.8 + 4 * 4 * 26 / 9) / (4 * 5))
        found = compare_runs(run(a), run(b))
        self.close([found.difference, *found.interval], [1.2, 1.2 - reach, 1.2 + reach], 1e-5)

    def test_the_guard_is_at_most_the_range(self):
        """Twice the deviation of 10, 10, 20 is 11.5, so the guard is 10. The squares are 200 / 3."""
        reach = T_2 * math.sqrt((200 / 3 + 4 * 100) / (2 * 3))
        self.close(score_run(run([10, 10, 20])).interval, [40 / 3 - reach, 40 / 3 + reach], 1e-5)

    def test_a_small_steady_fall_is_seen(self):
        b = [0.7 + n / 1000 for n in range(100)]
        self.assertEqual(compare_runs(run(score - 0.03 for score in b), run(b)).verdict, "BELOW")

    def test_the_unit_makes_no_difference(self):
        a, b = noisy()
        for clusters in None, {n: n // 3 for n in range(60)}:
            usual = compare_runs(run(a), run(b), clusters)
            for unit in 1e-160, 1e-300, -1e-160, 1e-3, 1e90:
                with self.subTest(unit=unit, clustered=bool(clusters)):
                    found = compare_runs(*(run(unit * score for score in own) for own in (a, b)), clusters)
                    self.close([found.p, *sorted(end / unit for end in found.interval)], [usual.p, *usual.interval])

    def test_tiny_scores_through_the_commands(self):
        for name, scores in zip("ab", noisy()):
            self.write(name, scored(score * 1e-160 for score in scores))
        for line in VS, "repeat a b", "score a b":
            self.assertEqual(self.command(f"{line} --out o").status, 0)
        self.close(self.result(VS)["comparison"]["p"], compare_runs(*map(run, noisy())).p)
        self.assertNotRegex(self.command(VS).out.splitlines()[0], r"B +\+?0\.0+ ")

    def test_the_margin_on_another_scale(self):
        """The quartiles of 0 to 100 are 25 and 75."""
        self.write("b", scored(range(101)))
        result = self.result(VS, scored(score + score % 2 for score in range(101)))
        self.assertEqual((result["comparison"]["margin"], result["flips"], result["pairs"]), (1, [], []))
        self.refuses(f"{VS} --require not-worse", None, 2, "--margin")
        self.assertEqual(self.command(f"{VS} --require not-worse --margin 5").status, 0)

    def test_a_margin_for_shares_is_below_one(self):
        self.write("b", scored([1, 0.5]))
        self.refuses(f"{VS} --margin 2", scored([1, 0]), 2, "margin")

    def test_a_value_set_apart_from_the_scale(self):
        offered = offers(self, "score a", scored([1, 2, 3, 4, 5, 3, 999]))
        found = [self.result(offer)["systems"][0]["score"] for offer in offered]
        self.close(found, [3, 1017 / 7])


class Clusters(Case):
    def test_unequal_clusters_by_hand(self):
        """The shares are 1/2 and three of 1/6, for 2 degrees of freedom. Each residual is 1/2 in size.

        The clusters' means of 12, 16, 10 and 16 have a deviation of 3, so a pseudo-difference is 6 / 4.
        """
        scores, clusters = run([10, 12, 14, 16, 10, 16]), run("aaabcd")
        reach = T_2 * math.sqrt(0.25 / (1 / 2) + 3 * 0.25 / (5 / 6) + 4 * 1.5**2)
        self.close(score_run(scores, clusters).interval, [13 - reach, 13 + reach], 1e-5)
        rows = jsonl({"id": n, "score": scores[n], "from": {"text": clusters[n]}} for n in scores)
        self.close(
            self.result("score a --cluster from.text", rows)["systems"][0]["interval"], [13 - reach, 13 + reach], 1e-5
        )

    def test_a_lead_from_two_passages_is_no_lead(self):
        for name, wrong in ("a", 5), ("b", 7):
            self.write(name, jsonl({"id": n, "passage": n // 20, "correct": n // 20 >= wrong} for n in range(400)))
        verdicts = [self.result(f"{VS} {flag}")["verdict"] for flag in ("", "--cluster passage")]
        differ = [self.result(f"score a b {flag}")["pairs"][0]["differ"] for flag in ("", "--cluster passage")]
        self.assertEqual((verdicts, differ), (["ABOVE", "CANNOT_TELL"], [True, False]))

    def test_clusters_that_cannot_be_used(self):
        self.refuses("score a --cluster passage", scored([1, 0]), 2, "'passage'")
        for passages in [1, 1, 1], [1, 2, None]:
            rows = jsonl({"id": n, "passage": own, "correct": 1} for n, own in enumerate(passages))
            self.refuses("score a --cluster passage", rows, 1, "--cluster")
        self.assertRaises(ValueError, score_run, run([1, 0]), run("aa"))
