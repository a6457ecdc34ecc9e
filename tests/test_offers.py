"""Whatever a question offers runs as pasted."""

import random
import re
import shlex
import subprocess

from .support import Case, call, jsonl, long_rows, needs, offers, random_units, sheet, table

HEADERS = ["Ann", "Bo", "it's", "a, b", "-x", "$HOME", "r*", "gold", "n", "Q1", "Q2", "rater1", "rater2", "label", ""]
HEADERS += ["tone_A", "tone_B", "mood A", "score", "item", "text", "coder", "Total", "é", 'say "x"', "a=b"]
LABELS = [["x", "y", "z"], [0, 1], [1, 2, 3, 4], ["pass", "fail"], ["a", "b", "a;b"], [1.5, 2.25, 7]]
ODD_CELLS = ["?", "-", ".", "99", "-1", "NA", "TRUE", "Total", "1,200"]
COMMANDS = ["alpha", "alpha", "alpha --metric interval", "kappa", "kappa --weights linear", "gage", "judge"]


def doubtful_rows(rng):
    """A study in some layout, under odd headers, with some of the slips that raise a question."""
    units = random_units(rng, rng.randint(6, 24), rng.randint(2, 4), rng.choice(LABELS), rng.choice([0, 0.1]))
    labels = sorted({value for unit in units for value in unit} - {None})
    rows = rng.choice(
        [
            sheet(["id", *"ABCD"[: len(units[0])]], units),
            [["rater", "unit", "value"], *map(list, long_rows(units))],
            sheet(["id", *labels], ([unit.count(label) for label in labels] for unit in units)),
            sheet(["name", *(f"Q{n}" for n in range(len(units)))], zip(*units)),
            units,
        ]
    )
    rows[0] = [rng.choice(HEADERS) if rng.random() < 0.3 else name for name in rows[0]]
    if rng.random() < 0.4:
        values = rng.choice([labels, range(3), range(100)])
        rows = [[*rows[0], rng.choice(HEADERS)], *([*row, rng.choice(values)] for row in rows[1:])]
    if rng.random() < 0.3:
        rng.choice(rows[1:])[rng.choice([0, -1])] = rng.choice(ODD_CELLS)
    return rows + rows[-1:] * (rng.random() < 0.2)


class Offers(Case):
    def doubtful_command(self, rng):
        rows, words = doubtful_rows(rng), rng.choice(COMMANDS).split()
        if words == ["judge"]:
            words.append(f"--judge={'r1' if rows[1][0] == 'r0' else rows[0][-1]}")
        names = rng.choice([["r.csv"], ["my study's.csv"], ["r.jsonl"], ["a.csv", "b.csv"]])
        for number, name in enumerate(names):
            own = rows if number == 0 else [rows[0], *rng.sample(rows[1:], len(rows) - rng.randint(1, 2))]
            is_json = name.endswith("jsonl")
            self.write(name, jsonl(dict(zip(map(str, own[0]), row)) for row in own[1:]) if is_json else table(own))
        return [*words, *names], rows

    def test_every_offer_runs_and_holds_no_placeholder(self):
        pasted = 0
        for seed in range(200):
            words, rows = self.doubtful_command(random.Random(seed))
            with self.subTest(seed=seed, command=shlex.join(words), start=rows[:3]):
                outcome = call(words)
                commands = offers(outcome) if outcome.status else []
                self.assertEqual(len(commands), len(set(map(tuple, commands))), outcome.err)
                for command in commands:
                    self.assertEqual(outcome.status, 1)
                    self.assertFalse([word for word in command if re.fullmatch(r"COLUMN|NAME|FILE|<.*>|\.\.\.", word)])
                    answer = call(command)
                    self.assertEqual(answer.status, 0, f"{shlex.join(command)}\n{answer.err}")
                    pasted += 1
        self.assertGreater(pasted, 75)

    @needs("sh")
    def test_a_shell_passes_the_words_unchanged(self):
        units = random_units(random.Random(1), 20, 4, ["x", "y"])
        self.write("it's $1.csv", table(sheet(["id", "$HOME", "a `b` & c", "r*", "gold!"], units)))
        outcome = call(["alpha", "it's $1.csv"])
        lines = [line for line in outcome.err.splitlines() if line.strip().startswith("agreement ")]
        self.assertGreater(len(lines), 1)
        for line, words in zip(lines, offers(outcome)):
            script = f'agreement() {{ printf "%s\\n" "$@"; }}; {line}'
            self.assertEqual(subprocess.check_output(["sh", "-c", script], text=True).splitlines(), words)

    def test_duplicates_come_last(self):
        units = random_units(random.Random(2), 20, 2, ["x", "y"], missing=0)
        rows = [(rater, int(unit[1:]) % 10, value, int(unit[1:]) // 10) for rater, unit, value in long_rows(units)]
        commands = offers(self.command("alpha r.csv", table([("rater", "unit", "value", "page"), *rows])))
        self.assertNotIn("--duplicates", commands[0])
        self.assertEqual(
            [command[-2:] for command in commands[-2:]], [["--duplicates", "first"], ["--duplicates", "last"]]
        )

    def test_with_nothing_to_offer_it_lists_the_columns_and_the_flags(self):
        outcome = self.command("alpha r.csv", "unit,rater,answer,score\n1,A,x,1\n")
        self.assertEqual((outcome.status, offers(outcome)), (1, []))
        for words in "unit, rater, answer, score", "--value":
            self.assertIn(words, outcome.err)
