"""Write the example files beside this script. Every label, decision and reply in them is synthetic."""

import csv
import json
import random
from pathlib import Path

HERE = Path(__file__).parent


def write(name, rows):
    with (HERE / name).open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)


def tickets(rng):
    """Four coders sort support tickets. One of them often takes a refund for billing."""
    topics, rows = ["billing", "refund", "login", "shipping"], [("item", "coder", "label")]
    for ticket, topic in enumerate(rng.choices(topics, [4, 2, 3, 3], k=120), 1001):
        for coder in "ABCD":
            label = topic if rng.random() < 0.94 else rng.choice(topics)
            if coder == "D" and topic == "refund" and rng.random() < 0.6:
                label = "billing"
            rows.append((f"T{ticket}", f"coder_{coder}", label if rng.random() < 0.97 else "NA"))
    return rows


def essays(rng):
    grades, rows = ["weak", "fair", "good", "strong"], [("id", "first", "second")]
    for essay in range(1, 81):
        merit = rng.gauss(1.6, 1)
        rows.append((essay, *(grades[min(max(round(rng.gauss(merit, 0.35)), 0), 3)] for _ in range(2))))
    return rows


def inspection(rng):
    """Three appraisers, three trials. Every fifth part is near the limit, and C tends to pass those."""
    rows = [("Part", *(f"{name}-{trial}" for name in "ABC" for trial in (1, 2, 3)), "Standard")]
    for part in range(1, 51):
        truth, other = ("fail", "pass") if rng.random() < 0.4 else ("pass", "fail")
        slips = [0.08, 0.08, 0.4 if truth == "fail" else 0.05] if part % 5 == 0 else [0.003] * 3
        rows.append((part, *(other if rng.random() < slip else truth for slip in slips for _ in range(3)), truth))
    return rows


def grades(rng):
    rows = [("item", "human_1", "human_2", "human_3", "model")]
    for item, truth in enumerate(rng.choices(["correct", "partial", "wrong"], [5, 2, 3], k=200), 1):
        marks = (
            truth if rng.random() < p else rng.choice(["correct", "partial", "wrong"]) for p in (0.9, 0.9, 0.9, 0.85)
        )
        rows.append((item, *marks))
    return rows


def run(rng, name, sums, skill):
    """Sums of known difficulty. The parser looks for "answer is", so it misses the other wording."""
    with (HERE / name).open("w") as file:
        for item, (a, b, difficulty) in enumerate(sums):
            answer = a + b + (difficulty + rng.gauss(0, 0.08) > skill)
            parsed = rng.random() < 0.98
            reply = f"The answer is {answer}." if parsed else f"{a} and {b} make {answer}."
            row = {"id": item, "reply": reply, "pred": str(answer) if parsed else None, "target": str(a + b)}
            print(json.dumps({**row, "correct": row["pred"] == row["target"]}), file=file)


if __name__ == "__main__":
    for make in (tickets, essays, inspection, grades):
        write(f"{make.__name__}.csv", make(random.Random(make.__name__)))
    source = random.Random("runs")
    questions = [(source.randrange(99), source.randrange(99), source.random()) for _ in range(400)]
    run(source, "baseline.jsonl", questions, 0.70)
    run(source, "candidate.jsonl", questions, 0.77)
