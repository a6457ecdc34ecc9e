"""Write the example files beside this script: `python3 -m tests.examples.make`.

Every label, measurement, decision, reply and name in them is synthetic.
"""

import csv
import json
import random
import zipfile
from pathlib import Path

from tests import workbooks

HERE = Path(__file__).parent


def write(name, rows):
    (HERE / name).parent.mkdir(exist_ok=True)
    with (HERE / name).open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)


def write_workbook(name, sheets, merges):
    """With the parts that spreadsheet programs insist on. Undated and uncompressed, so its bytes never vary."""
    parts = workbooks.parts(sheets, merges=merges)
    kinds = {"xl/workbook.xml": "sheet.main", "xl/sharedStrings.xml": "sharedStrings"}
    prefix = "application/vnd.openxmlformats"
    overrides = "".join(
        f'<Override PartName="/{path}" '
        f'ContentType="{prefix}-officedocument.spreadsheetml.{kinds.get(path, "worksheet")}+xml"/>'
        for path in parts
        if path.endswith(".xml")
    )
    parts["[Content_Types].xml"] = (
        '<Types xmlns="http://schemas.openxmlformats.org/package/2006/content-types">'
        f'<Default Extension="rels" ContentType="{prefix}-package.relationships+xml"/>{overrides}</Types>'
    )
    parts["_rels/.rels"] = (
        f'<Relationships xmlns="{workbooks.PACKAGE}">'
        f'<Relationship Id="r1" Type="{workbooks.LINKS}/officeDocument" Target="xl/workbook.xml"/></Relationships>'
    )
    with zipfile.ZipFile(HERE / name, "w") as archive:
        for path, text in sorted(parts.items()):
            member = zipfile.ZipInfo(path)
            member.create_system = 3
            archive.writestr(member, text)


def noisy(rng, truth, labels, care):
    return truth if rng.random() < care else rng.choice(labels)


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


def coders(rng):
    """Two coders, a file each, give the same interview excerpts a theme. Bo's file is sorted by theme."""
    themes = ["cost", "access", "trust", "family"]
    excerpts = [(f"P{person:02}-{turn}", rng.choice(themes)) for person in range(1, 21) for turn in range(1, 6)]
    ann, bo = ([(excerpt, noisy(rng, theme, themes, 0.94)) for excerpt, theme in excerpts] for _ in range(2))
    write("coders/ann.csv", [("excerpt", "theme"), *ann])
    write("coders/bo.csv", [("excerpt", "theme"), *sorted(bo, key=lambda row: row[1])])


def codebook(rng):
    """Two coders answer three questions on news articles. Tone runs from 1 to 5, and the frame is hard to code."""
    topics, frames = ["economy", "health", "crime", "climate"], ["conflict", "human", "morality"]
    rows = [("article", *(f"{question}_coder{coder}" for question in ("tone", "topic", "frame") for coder in (1, 2)))]
    for article in range(1, 121):
        tone, topic, frame = rng.gauss(3, 1.2), rng.choice(topics), rng.choice(frames)
        row = [min(max(round(rng.gauss(tone, 0.35)), 1), 5) for _ in range(2)]
        row += [noisy(rng, topic, topics, 0.96) for _ in range(2)]
        row += [noisy(rng, frame, frames, 0.72) for _ in range(2)]
        rows.append((f"N{article:03}", *row))
    return rows


def export(rng):
    """Three annotators give product reviews a sentiment, in the shape of Label Studio's JSON export."""
    opinions = {"Positive": "works well", "Neutral": "came on time", "Negative": "broke in a week"}
    tasks = []
    for task in range(1, 61):
        truth, annotations = rng.choice(list(opinions)), []
        for annotator in (1, 2, 3):
            value = {"choices": [noisy(rng, truth, list(opinions), 0.93)]}
            result = [{"from_name": "sentiment", "to_name": "text", "type": "choices", "value": value}]
            annotation = {"id": 3 * (task - 1) + annotator, "completed_by": annotator}
            skipped = rng.random() < 0.02
            annotations.append({**annotation, "result": [] if skipped else result, "was_cancelled": skipped})
        text = f"The {rng.choice(['kettle', 'lamp', 'charger', 'fan', 'toaster'])} {opinions[truth]}."
        tasks.append(json.dumps({"id": task, "data": {"text": text}, "annotations": annotations}))
    (HERE / "export.json").write_bytes(("[\n" + ",\n".join(tasks) + "\n]\n").encode())


def knees(rng):
    """Three readers measure knee flexion in degrees. The third reads about three degrees high."""
    rows = [("subject", "reader_1", "reader_2", "reader_3")]
    for subject in range(1, 31):
        angle = rng.gauss(105, 12)
        rows.append((f"S{subject:02}", *(f"{rng.gauss(angle + bias, 2.5):.1f}" for bias in (0, 0, 3))))
    return rows


def inspection_workbook():
    """The study of `inspection`, as a form has it: each appraiser's name merged above three trials."""
    upper = ("Part", *(cell for name in "ABC" for cell in (f"Appraiser {name}", "", "")), "Standard")
    lower = ("", *(f"Trial {trial}" for _ in "ABC" for trial in (1, 2, 3)), "")
    rows = [upper, lower, *inspection(random.Random("inspection"))[1:]]
    write_workbook("inspection.xlsx", {"Study": rows}, ["A1:A2", "B1:D1", "E1:G1", "H1:J1", "K1:K2"])


def judged(rng):
    """A lenient judge grades 1,000 answers. Three humans grade 100 of them, drawn at random."""
    other = {"pass": "fail", "fail": "pass"}
    truths = {f"Q{item:04}": "pass" if rng.random() < 0.6 else "fail" for item in range(1, 1001)}
    slips = {"pass": 0.02, "fail": 0.2}
    judge = [(item, other[truth] if rng.random() < slips[truth] else truth) for item, truth in truths.items()]
    humans = [
        (item, *(other[truths[item]] if rng.random() < 0.03 else truths[item] for _ in range(3)))
        for item in sorted(rng.sample(list(truths), 100))
    ]
    write("judge.csv", [("item", "judge"), *judge])
    write("humans.csv", [("item", "human_1", "human_2", "human_3"), *humans])


def board(rng):
    """Four systems answer the same 300 items. The best two are too close to tell apart."""
    difficulties = [rng.random() for _ in range(300)]
    for system, skill in {"large": 0.80, "tuned": 0.81, "medium": 0.69, "small": 0.55}.items():
        scores = (int(rng.gauss(difficulty, 0.15) < skill) for difficulty in difficulties)
        write(f"board/{system}.csv", [("id", "correct"), *enumerate(scores, 1)])


if __name__ == "__main__":
    for make in (tickets, essays, inspection, grades, codebook, knees):
        write(f"{make.__name__}.csv", make(random.Random(make.__name__)))
    for make in (coders, export, judged, board):
        make(random.Random(make.__name__))
    inspection_workbook()
    source = random.Random("runs")
    questions = [(source.randrange(99), source.randrange(99), source.random()) for _ in range(400)]
    run(source, "baseline.jsonl", questions, 0.70)
    run(source, "candidate.jsonl", questions, 0.77)
