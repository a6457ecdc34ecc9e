"""Small synthetic logs in the shapes that lm-evaluation-harness, Inspect and HELM write."""

import io
import json
import warnings
import zipfile

FIRST, SECOND = "2027-01-01T09-00-00.000001", "2027-01-02T09-00-00"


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


def inspect_json(samples, indent=2):
    return json.dumps({"version": 2, "status": "success", "eval": {"task": "t"}, "samples": samples}, indent=indent)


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
