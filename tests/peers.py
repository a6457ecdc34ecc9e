"""What a user would run instead, for the benchmark: python3 -m tests.peers JOB [FILE ...]

Only `alpha_with_interval` gives an interval; the rest give a bare figure. Each job imports what it needs.
"""

import sys


def ratings_frame(path):
    import pandas

    frame = pandas.read_csv(path)
    return frame if "rater" in frame else frame.melt("unit", var_name="rater")


def count_matrix(frame):
    import numpy

    units, names = frame["unit"].factorize()
    values, domain = frame["value"].factorize(sort=True)
    flat = numpy.bincount(units * len(domain) + values, minlength=len(names) * len(domain))
    return flat.reshape(len(names), len(domain))


def alpha_of(counts):
    import krippendorff

    return krippendorff.alpha(value_counts=counts, level_of_measurement="nominal")


def alpha(path):
    return alpha_of(count_matrix(ratings_frame(path)))


def alpha_with_interval(path):
    import numpy

    counts, generator = count_matrix(ratings_frame(path)), numpy.random.default_rng(0)
    return numpy.quantile([alpha_of(generator.choice(counts, len(counts))) for _ in range(1000)], [0.025, 0.975])


def alpha_by_group(path):
    return [alpha_of(count_matrix(group)) for _, group in ratings_frame(path).groupby("group")]


def cohen(path):
    from sklearn.metrics import cohen_kappa_score

    return cohen_kappa_score(*ratings_frame(path).pivot(index="unit", columns="rater", values="value").T.values)


def fleiss(path):
    from statsmodels.stats.inter_rater import fleiss_kappa

    return fleiss_kappa(count_matrix(ratings_frame(path)))


def run_scores(path):
    import json

    import pandas

    if path.endswith(".json"):
        with open(path) as file:
            samples = json.load(file)["samples"]
        return pandas.Series({sample["id"]: sample["scores"]["match"]["value"] == "C" for sample in samples})
    frame = pandas.read_json(path, lines=True).rename(columns={"doc_id": "id", "exact_match": "correct"})
    return frame.set_index("id")["correct"]


def mcnemar(*paths):
    import pandas
    from statsmodels.stats.contingency_tables import mcnemar

    runs, half = [run_scores(path) for path in paths], len(paths) // 2
    return [mcnemar(pandas.crosstab(a, b), exact=True).pvalue for a, b in zip(runs[:half], runs[half:])]


def sample(path):
    import pandas

    pandas.read_json(path, lines=True).groupby("kind").sample(10).to_csv("sheet.csv")


if __name__ == "__main__":
    print(globals()[sys.argv[1]](*sys.argv[2:]))
