"""Small synthetic runs, and logs in the shapes that the harnesses write."""

import io
import json
import warnings
import zipfile
from xml.sax.saxutils import escape

FIRST, SECOND = "2027-01-01T09-00-00.000001", "2027-01-02T09-00-00"


def paired(both, a_only, b_only, neither):
    """The scores of A and B, from how many items each got right."""
    return [1] * (both + a_only) + [0] * (b_only + neither), [1] * both + [0] * a_only + [1] * b_only + [0] * neither


def offers(case, line, content=None):
    """The commands that a question offers, without the program's name."""
    outcome = case.command(line, content)
    case.assertEqual((outcome.status, outcome.out), (1, ""), outcome.err)
    lines = map(str.strip, outcome.err.splitlines())
    return [line.removeprefix("agreement ") for line in lines if line.startswith("agreement ")]


def archive_of(members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return data.getvalue()


def workbook(sheets):
    """An .xlsx file from each sheet's rows. Texts are shared strings, as Excel writes them."""
    main = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
    kinds, strings, members = "http://schemas.openxmlformats.org/officeDocument/2006/relationships", {}, {}

    def cell(place, value):
        if isinstance(value, str):
            return f'<c r="{place}" t="s"><v>{strings.setdefault(value, len(strings))}</v></c>' if value else ""
        return f'<c r="{place}" t="{"b" if isinstance(value, bool) else "n"}"><v>{+value}</v></c>'

    def row(number, values):
        return f'<row r="{number}">{"".join(cell(f"{chr(c)}{number}", v) for c, v in enumerate(values, 65))}</row>'

    listed, links = "", f'<Relationship Id="s" Type="{kinds}/sharedStrings" Target="sharedStrings.xml"/>'
    for n, (name, rows) in enumerate(sheets.items(), 1):
        data = "".join(row(*pair) for pair in enumerate(rows, 1))
        members[f"xl/worksheets/sheet{n}.xml"] = f"<worksheet {main}><sheetData>{data}</sheetData></worksheet>"
        listed += f'<sheet name="{name}" sheetId="{n}" r:id="rId{n}"/>'
        links += f'<Relationship Id="rId{n}" Type="{kinds}/worksheet" Target="worksheets/sheet{n}.xml"/>'
    texts = "".join(f'<si><t xml:space="preserve">{escape(text)}</t></si>' for text in strings)
    members["xl/sharedStrings.xml"] = f"<sst {main}>{texts}</sst>"
    members["xl/workbook.xml"] = f'<workbook {main} xmlns:r="{kinds}"><sheets>{listed}</sheets></workbook>'
    members["xl/_rels/workbook.xml.rels"] = (
        f'<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">{links}</Relationships>'
    )
    return archive_of(members)


def lm_eval_rows(scores, name="strict", **more):
    return [
        {
            "doc_id": item,
            "doc": {"topic": "odd" if item % 2 else "even"},
            "target": "4",
            "resps": [[f"It is {4 if score else 'unclear'}"]],
            "filtered_resps": ["4" if score else "[invalid]"],
            "filter": name,
            "metrics": ["exact_match"],
            "doc_hash": f"question {item}",
            "prompt_hash": f"prompt {item}",
            "exact_match": score,
            **more,
        }
        for item, score in enumerate(scores)
    ]


def lm_eval_files(tasks, figures=None, groups=None, model="m", stamp=FIRST, metrics=None, higher=True):
    """One launch, by file name. `figures` are recorded beside, or in place of, each task's mean."""
    files, recorded, directions = {}, {}, {}
    for task, scores in tasks.items():
        metric = (metrics or {}).get(task, "exact_match")
        rows = (json.dumps(row).replace("exact_match", metric) + "\n" for row in lm_eval_rows(scores))
        files[f"samples_{task}_{stamp}.jsonl"] = "".join(rows)
        recorded[task], directions[task] = {f"{metric},strict": sum(scores) / len(scores)}, {metric: higher}
    recorded |= {name: {"exact_match,strict": figure} for name, figure in (figures or {}).items()}
    results = {"results": recorded, "group_subtasks": groups or {}, "higher_is_better": directions, "model_name": model}
    return {**files, f"results_{stamp}.json": json.dumps(results)}


def inspect_samples(epochs, question="What is"):
    """A text of grades for each epoch. E is a sample that failed."""
    return [
        {
            "id": item,
            "epoch": epoch,
            "input": f"{question} {item}?",
            "target": str(item),
            "output": {"completion": f"Reply {item}"},
            "scores": {} if grade == "E" else {"match": {"value": grade, "answer": "" if grade == "N" else str(item)}},
        }
        for epoch, grades in enumerate(epochs, 1)
        for item, grade in enumerate(grades, 1)
    ]


def inspect_json(samples, indent=2, **more):
    log = {"version": 2, "status": "success", "eval": {"task": "t"}, "samples": samples, **more}
    return json.dumps(log, indent=indent)


def inspect_results(**reducers):
    """What a log records of each reducer, from the value that it made of each item's epochs."""
    scores, reductions = [], []
    for reducer, values in reducers.items():
        numbers = [{"C": 1, "I": 0}.get(value, value) for value in values]
        about = {"scorer": "match", "reducer": reducer}
        scores.append({**about, "name": "match", "metrics": {"accuracy": {"value": sum(numbers) / len(numbers)}}})
        reductions.append({**about, "samples": [{"sample_id": n, "value": v} for n, v in enumerate(values, 1)]})
    return {"results": {"scores": scores}, "reductions": reductions}


def inspect_grouped(grades, groups, figure, over="groups"):
    samples = [{**own, "metadata": {"level": group}} for own, group in zip(inspect_samples([grades]), groups)]
    metric = {"value": figure, "group": "grouped", "params": {"group_key": "level", "all": over}}
    return inspect_json(samples, results={"scores": [{"name": "match", "scorer": "match", "metrics": {"all": metric}}]})


def inspect_archive(samples, method=zipfile.ZIP_DEFLATED, stale=()):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", method) as archive, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about the repeated names
        for written in stale, samples:
            for sample in written:
                archive.writestr(f"samples/{sample['id']}_epoch_{sample['epoch']}.json", json.dumps(sample))
            summaries = [{key: value for key, value in sample.items() if key != "output"} for sample in written]
            archive.writestr("summaries.json", json.dumps(summaries))
        archive.writestr("header.json", json.dumps({"status": "success"}))
    return data.getvalue()


def helm_files(scores):
    stats, predictions = [], []
    for item, score in enumerate(scores):
        key = {"instance_id": f"id{item}", "train_trial_index": 0}
        stats.append({**key, "stats": [{"name": {"name": "num_tokens"}, "mean": 7}, {"name": {"name": "empty"}}]})
        stats.append({**key, "stats": [{"name": {"name": "exact_match", "split": "test"}, "mean": score}]})
        predictions.append({**key, "predicted_text": "A" if score else "The", "stats": {}})
        predictions[-1].update({"mapped_output": "yes"} if score else {})
    return {
        "per_instance_stats.json": json.dumps(stats, indent=2),
        "display_predictions.json": json.dumps(predictions, indent=2),
    }


def promptfoo_json(providers):
    """A text of outcomes for each repeat of each provider: 1 passed, 0 failed, E was an error."""
    rows = [
        {
            "id": f"row-{index}-{turn}-{test}",
            "promptIdx": index,
            "testIdx": test * len(repeats) + turn,
            "provider": {"id": provider, "label": ""},
            "vars": {"sum": f"{test} + 1"},
            "testCase": {"assert": [{"type": "equals", "value": str(test + 1)}]},
            "response": {"output": str(test + (outcome == "1"))},
            "success": outcome == "1",
            "score": int(outcome == "1"),
            "failureReason": "10E".index(outcome),
        }
        for index, (provider, repeats) in enumerate(providers.items())
        for turn, outcomes in enumerate(repeats)
        for test, outcome in enumerate(outcomes)
    ]
    return json.dumps({"evalId": "e", "results": {"version": 3, "results": rows}, "config": {}}, indent=2)


def swe_bench_json(repositories):
    """For each repository, a letter per instance: Resolved, Unresolved, empty Patch, Error, or Incomplete."""
    outcomes = {f"{repo}-{n}": letter for repo, letters in repositories.items() for n, letter in enumerate(letters)}
    kinds = {"submitted": "RUPE", "resolved": "R", "unresolved": "U", "empty_patch": "P", "error": "E"}
    kinds["incomplete"] = "I"
    lists = {f"{kind}_ids": [key for key in outcomes if outcomes[key] in own] for kind, own in kinds.items()}
    return json.dumps({"total_instances": len(outcomes), **lists, "schema_version": 2}, indent=4)


def evalplus_json(tasks, **more):
    """For each task, a letter per sample: passed Both, the base tests Only, the Plus tests only, or Neither."""
    statuses = {"B": ("pass", "pass"), "O": ("pass", "fail"), "P": ("fail", "pass"), "N": ("timeout", "fail")}
    listed = {
        f"Sums/{n}": [dict(zip(("task_id", "base_status", "plus_status"), (f"Sums/{n}", *statuses[s]))) for s in own]
        for n, own in enumerate(tasks)
    }
    return json.dumps({"date": "2027-01-01 09:00", "hash": "abc", "eval": listed, **more})
