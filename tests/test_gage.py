import random
from statistics import mean

from agreement import GageLimits, gage_study

from . import oracles
from .support import Case, table

PARTS, TRIALS = range(1, 21), (1, 2, 3)


def study(seed, labels=("pass", "fail"), slip=0.2):
    rng = random.Random(seed)
    truth = {part: labels[part % len(labels)] for part in PARTS}
    keys = [(part, name, trial) for part in PARTS for name in "AB" for trial in TRIALS]
    return truth, {key: rng.choice(labels) if rng.random() < slip else truth[key[0]] for key in keys}


def stacked(truth, said):
    return table(
        [("part", "appraiser", "trial", "result", "standard"), *((*k, v, truth[k[0]]) for k, v in said.items())]
    )


class Figures(Case):
    def test_each_table_matches_its_definition(self):
        for seed in range(5):
            truth, said = study(seed, ("x", "y", "z"))
            result = gage_study([(part, name, value) for (part, name, _), value in said.items()], truth)
            rows = {name: [[said[part, name, t] for t in TRIALS] for part in PARTS] for name in "AB"}
            versus = {n: [oracles.fleiss([[said[p, n, t], truth[p]] for p in PARTS]) for t in TRIALS] for n in "AB"}
            for name, found in result.appraisers.items():
                self.close(
                    [found.within.kappa, found.vs_standard.kappa], [oracles.fleiss(rows[name]), mean(versus[name])]
                )
                self.close(
                    found.cohen_vs_standard, oracles.cohen([(v, truth[k[0]]) for k, v in said.items() if k[1] == name])
                )
                self.assertEqual(found.within.matched, sum(len(set(row)) == 1 for row in rows[name]))
                self.assertEqual(
                    found.vs_standard.matched, sum(set(r) == {truth[p]} for p, r in zip(PARTS, rows[name]))
                )
                self.assertIsNone(found.miss_rate)
            self.close(result.between.kappa, oracles.fleiss([a + b for a, b in zip(*rows.values())]))
            self.close(result.all_vs_standard.kappa, mean(versus["A"] + versus["B"]))
            self.close(
                result.pairs[0].kappa,
                oracles.cohen([(said[p, "A", t], said[p, "B", t]) for p in PARTS for t in TRIALS]),
            )

    def test_the_verdict_is_the_worst_grade_and_limits_can_be_set(self):
        """One miss in 30 decisions on bad parts is 3.3%."""
        truth, said = study(0, slip=0)
        said[1, "B", 2] = "pass"
        result = self.result("gage g.csv", stacked(truth, said))
        self.assertEqual(
            [(c["grade"], c["appraiser"], c["measure"]) for c in result["causes"]], [("marginal", "B", "miss_rate")]
        )
        self.assertIn("Cause: miss rate 3.3% for B", self.command("gage g.csv").out)
        verdicts = [self.result(f"gage g.csv --miss {limits}")["verdict"] for limits in ("4,8", "1,3")]
        self.assertEqual([result["verdict"], *verdicts], ["marginal", "good", "poor"])
        self.refuses("gage g.csv --miss 0.02,0.05", None, 2, "percentages")
        self.refuses("gage g.csv --effectiveness 80,90", None, 2, "stricter")

    def test_the_interval_is_one_sided_when_all_or_none_match(self):
        for second, expected in (0, (0.05 ** (1 / 20), 1)), (1, (0, 1 - 0.05 ** (1 / 20))):
            rows = [(part, "A", (part + shift) % 2) for part in PARTS for shift in (0, second)]
            self.close(gage_study(rows).appraisers["A"].within.interval, expected)

    def test_kendall_matches_its_definition(self):
        truth, said = study(6, (1, 2, 3, 4), slip=0.4)
        columns = {name: [[said[part, name, trial] for part in PARTS] for trial in TRIALS] for name in "AB"}
        taus = {name: [oracles.tau_b(own, truth.values()) for own in columns[name]] for name in "AB"}
        words = stacked(*({key: "wbxa"[value - 1] for key, value in own.items()} for own in (truth, said)))
        for flags, text in ("", stacked(truth, said)), ("--order w,b,x,a", words):
            result = self.result(f"gage g.csv {flags}", text)
            for name, own in result["appraisers"].items():
                self.close(own["within"]["kendall"], oracles.kendall_w(columns[name]))
                self.close(own["vs_standard"]["kendall"], mean(taus[name]))
            self.close(result["between"]["kendall"], oracles.kendall_w(columns["A"] + columns["B"]))
            self.close(result["all_vs_standard"]["kendall"], mean(taus["A"] + taus["B"]))
        self.assertIsNone(self.result("gage g.csv")["between"]["kendall"])

    def test_weights_forgive_near_misses(self):
        truth, said = study(0, (1, 2, 3, 4, 5), slip=0)
        for part in range(1, 11):
            said[part, "A", part % 3 + 1] += 1 if truth[part] < 5 else -1
        plain = self.result("gage g.csv", stacked(truth, said))
        weighted = self.result("gage g.csv --weights quadratic")
        self.assertEqual([plain["verdict"], plain["weighted_verdict"], weighted["verdict"]], ["poor", "good", "good"])
        rows = [[said[part, "A", trial] for trial in TRIALS] for part in PARTS]
        self.close(weighted["appraisers"]["A"]["within"]["kappa"], oracles.fleiss(rows, "quadratic"))

    def test_the_report_is_an_audit_record(self):
        truth, said = study(0, slip=0)
        said.update({(part, "A", trial): "fail" for part in PARTS[1::2] for trial in TRIALS})
        said[19, "B", 1] = "pass"
        first = self.result("gage g.csv --title 'Line 4' --out o", stacked(truth, said))["misjudged"][0]
        self.assertEqual((str(first["part"]), first["misses"], list(first["by"])), ("19", 1, ["B"]))
        page = (self.folder / "o/gage.html").read_text(encoding="utf-8")
        for words in "Line 4", "signature", "Date", "Limits":
            self.assertIn(words, page)

    def test_a_study_without_bad_parts_is_not_good(self):
        result = gage_study(
            [(part, name, "pass") for part in PARTS for name in "AABB"], dict.fromkeys(PARTS, "pass"), good="pass"
        )
        self.assertEqual(
            (result.verdict, result.appraisers["A"].miss_rate, result.between.kappa), ("undefined", None, None)
        )

    def test_bad_library_input(self):
        rows = [(1, "A", "x"), (2, "A", "y")]
        for arguments, settings in [
            (([],), {}),
            ((rows,), {}),
            (([(1, "A")],), {}),
            ((rows, {1: "x", 2: "y"}), {}),
            ((rows * 2, {"1": "x"}), {}),
            ((rows * 2,), {"limits": (1, 2)}),
            ((rows, {1: "x", 2: "y"}), {"good": "z"}),
            ((rows, {1: "x", 2: "y"}), {"good": "x", "limits": GageLimits(miss_rate=(2, 5))}),
        ]:
            with self.subTest(arguments=arguments, **settings), self.assertRaises(ValueError):
                gage_study(*arguments, **settings)


class Worksheets(Case):
    def test_every_layout_gives_one_result(self):
        truth, said = study(1)
        expected = self.result("gage g.csv", stacked(truth, said))
        slots = [(name, trial) for name in "AB" for trial in TRIALS]
        sheets = {
            "no trial column": [
                ("Sample", "Operator", "Rating", "Reference"),
                *((p, n, v, truth[p]) for (p, n, _), v in said.items()),
            ],
            "a column per appraiser and trial": [("Part", *(f"{n}-{t}" for n, t in slots), "Standard")]
            + [(p, *(said[p, n, t] for n, t in slots), truth[p]) for p in PARTS],
            "a column per appraiser": [("Part", "Standard", "A", "B")]
            + [(p, truth[p], said[p, "A", t], said[p, "B", t]) for t in TRIALS for p in PARTS],
        }
        for name, rows in sheets.items():
            with self.subTest(name):
                self.assertEqual(self.result("gage g.csv", table(rows)), expected)
        trials = [(n, p, *(said[p, n, t] for t in TRIALS), truth[p]) for n in "AB" for p in PARTS]
        self.write("g.csv", table([("Operator", "Part", "T1", "T2", "T3", "Reference"), *trials]))
        self.assertEqual(self.result("gage g.csv"), expected)
        self.assertEqual(self.result("gage g.csv --value T1,T2,T3"), expected)
        self.assertEqual(self.result("gage g.csv", stacked(truth, dict(reversed(said.items())))), expected)

    def test_names_of_appraisers_and_trials(self):
        for header, expected in [
            ("A (1),A (2),B (1),B (2)", ["A", "B"]),
            ("T1_A,T2_A,T1_B,T2_B", ["A", "B"]),
            ("Op 1 Try #1,Op 1 Try #2,Op 2 Try #1,Op 2 Try #2", ["Op 1", "Op 2"]),
            ("A 1st,A 2nd,B 1st,B 2nd", ["A", "B"]),
            ("Round 1 - A,Round 2 - A,Round 1 - B,Round 2 - B", ["A", "B"]),
            ("R1-1,R1-2,R2-1,R2-2", ["R1", "R2"]),
            ("Op1,Op1.1,Op2,Op2.1", ["Op1", "Op2"]),
            ("E101,E102,E203,E204", ["E101", "E102", "E203", "E204"]),
            ("op1,op2,op3,op4", ["op1", "op2", "op3", "op4"]),
        ]:
            with self.subTest(header):
                result = self.result("gage g.csv", f"Part,{header}\n1,x,x,x,x\n2,y,y,y,x\n")
                self.assertEqual(list(result["appraisers"]), expected)

    def test_trial_headers_in_any_style(self):
        truth, said = study(4)
        expected = self.result("gage g.csv", stacked(truth, said).replace(",A,", ",Ann,").replace(",B,", ",Bo,"))
        slots = [(name, trial) for name in ("Ann", "Bo") for trial in TRIALS]
        body = [(part, truth[part], *(said[part, name[0], trial] for name, trial in slots)) for part in PARTS]
        styles = ["R{1} {0}", "{0} [{1}]", "{0} Trial {1} Result", "{0}{1}", "{0}.{1}", "Trial {1} ({0})", "{0}_T{1}"]
        headers = [[["Part", "Truth", *(style.format(*slot) for slot in slots)]] for style in styles]
        for lower in ["1", "2", "3"], ["Trial 1", "Trial 2", "Trial 3"]:
            headers.append([["", "", "Ann", "", "", "Bo", "", ""], ["Part", "Attribute", *lower, *lower]])
        for header in headers:
            with self.subTest(header):
                self.assertEqual(self.result("gage g.csv", table(header + body)), expected)
        told = ["Part", "Truth", *(f"{'xyz'[trial - 1]}/{name}" for name, trial in slots)]
        self.assertEqual(self.result("gage g.csv --columns {trial}/{rater}", table([told, *body])), expected)

    def test_one_appraiser_s_trials(self):
        result = self.result("gage g.csv", "Part,Cy-1,Cy-2,Cy-3\n1,x,x,x\n2,y,y,x\n3,y,y,y\n")
        self.assertEqual({name: own["within"]["matched"] for name, own in result["appraisers"].items()}, {"Cy": 2})

    def test_a_likely_slip_is_asked_about(self):
        good = stacked(*study(2, slip=0))
        for rows in "21,A,1,pass,pas\n", "21,A,1,pas,pass\n":
            self.refuses("gage g.csv", good + rows, 1, "line 122", "'pas'")
            self.assertEqual(self.result("gage g.csv --good pass")["good"], ["pass"])

    def test_every_value_but_the_good_one_is_bad(self):
        """A passes one decision on a bad part. One fault for another is no miss."""
        truth, said = study(0, ("ok", "dent", "scratch"), slip=0)
        said[1, "A", 1], said[2, "A", 1] = "ok", "dent"
        bad = 3 * sum(value != "ok" for value in truth.values())
        found = self.result("gage g.csv", stacked(truth, said))["appraisers"]["A"]
        self.close([found["miss_rate"], found["false_alarm_rate"]], [1 / bad, 0])

    def test_an_unnamed_standard_is_asked_about(self):
        text = stacked(*study(5))
        expected = self.result("gage g.csv", text)
        self.assertEqual(self.answers("gage g.csv", text.replace("standard", "Soll"))[0], [expected])

    def test_a_row_for_each_appraiser_and_trial(self):
        result = self.result("gage g.csv", "Appraiser,Trial,p,q,r\nA,1,1,0,1\nA,2,1,0,1\nB,1,1,0,0\nB,2,1,0,0\n")
        self.assertEqual((result["parts"], result["appraisers"]["B"]["within"]["kappa"]), (3, 1))

    def test_faults_name_their_lines(self):
        sheet = stacked(*study(2, slip=0))
        self.refuses("gage g.csv", sheet + "1,C,1,pass,pass\n", 1, "more than one standard", "122")
        self.refuses("gage g.csv", sheet + "1,A,1,pass,fail\n", 1, "twice", "122")
        self.refuses("gage g.csv", sheet + "1,A,,pass,fail\n", 1, "trial is empty", "line 122")
        self.refuses("gage g.csv", stacked(*study(2, ("0", "1"))), 1, "--good")
        self.refuses("gage g.csv --good 2", None, 2, "--good")
        self.refuses("gage g.csv", "part,rater,result,standard\n1,A,P,pass\n2,A,F,fail\n", 1, "share no label")

    def test_an_empty_standard_is_refused(self):
        self.refuses("gage g.csv", "part,A,B,standard\n1,x,x,\n2,y,y,\n", 1, "standard")

    def test_a_standard_never_passes_for_an_appraiser(self):
        self.refuses("gage g.csv", "part,A,True value\n1,x,x\n2,y,y\n", 1, "--standard 'True value'")
        self.refuses("gage g.csv", "part,rater,result\n1,A,x\n1,Standard,x\n", 1, "among the appraisers")
        self.assertIn("may still be wrong", self.command("gage g.csv", "part,A,B\n1,x,x\n2,y,y\n").out)

    def test_says_what_the_study_lacks(self):
        self.assertIn("There is no standard", self.command("gage g.csv", "part,A,B\n1,x,x\n2,y,y\n").out)
        self.assertIn("unbalanced", self.notes("gage g.csv", stacked(*study(3)) + "21,A,1,pass,\n"))
        self.assertEqual(self.result("gage g.csv")["parts_without_standard"], 1)
