"""The SVM of a collection too large for a Gram matrix."""

from vladdask.errors import InputError
from vladdask.pipeline.job import Job
from vladdask.pipeline.svm import Problem, Solution


def solve_streamed(job: Job, problem: Problem) -> Solution:
    raise InputError(f"{len(problem.labels):,} images are past gram_limit. Raise it.")
