import csv
import json
import subprocess
import sys

from tests.flows.processes import environment
from tests.pictures import make_folder

USERS_SCRIPT = """
import json, sys
from vladdask.flows import jobs

where = {"scheduler": sys.argv[1]}
small = {"preset": "paper", "settings": {"n_words": 4}, **where}
results = [
    jobs.run("images", "store", dry_run=True, **small),
    jobs.run("images", "store", **small),
    jobs.predict("store", ["images/rings"], "labels.csv", top=2, **where),
    jobs.evaluate_classification("images", train=[3], repeats=1, neighbors=[1, 2], **small),
    jobs.evaluate_retrieval("images", queries=3, methods=["raw", "pca"], **small),
]
print(json.dumps(results))
"""


def test_each_flow_does_its_job_on_a_borrowed_cluster_and_sums_it_up(tmp_path, api, client):
    make_folder(tmp_path / "images", per_class=5)
    env = environment(tmp_path, PREFECT_API_URL=api.url)
    command = [sys.executable, "-c", USERS_SCRIPT, client.scheduler.address]
    output = subprocess.check_output(command, env=env, cwd=tmp_path)
    _, run, _, classification, retrieval = json.loads(output)

    assert run["images"]["total"] == 15
    with (tmp_path / "labels.csv").open(encoding="utf-8-sig") as table:
        assert len(list(csv.DictReader(table))) == 5
    assert [row["method"] for row in classification["results"]] == ["vlad", "vlad-llc"]
    assert [row["method"] for row in retrieval["results"]] == ["raw", "pca"]

    def summary(job):
        return api(f"/artifacts/vladdask-{job}/latest")["data"]

    assert f"release {run['release']}" in summary("run").lower()
    assert "labels.csv" in summary("predict")
    assert "| vlad-llc |" in summary("evaluate-classification")
    assert "| pca |" in summary("evaluate-retrieval")
