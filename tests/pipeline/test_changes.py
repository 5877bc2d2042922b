import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from vladdask.pipeline.changes import compare, drifted, outgrown
from vladdask.pipeline.collection import Role, assign_roles
from vladdask.pipeline.shares import split_evenly
from vladdask.store.release import Images

folders = st.dictionaries(st.sampled_from("abcdefg"), st.tuples(*[st.sampled_from("xyz")] * 2))


def images(files):
    contents, labels = ([file[column] for file in files.values()] for column in (0, 1))
    return Images(list(files), labels, np.zeros(len(files), bool), np.array(contents, "S32"), None)


@given(folders, folders)
def test_the_changes_account_for_every_file(before, now):
    counts = compare(images(before), images(now))
    assert len(before) + counts["added"] - counts["removed"] == counts["total"] == len(now)
    assert counts["added"] + counts["renamed"] == len(now.keys() - before.keys())
    assert any(count for kind, count in counts.items() if kind != "total") == (before != now)


@given(
    st.lists(st.tuples(st.just("c"), st.sampled_from([None, "a", "b"]), st.booleans()), min_size=1)
)
def test_copies_take_one_role_in_any_order(files):
    held_out = all(test for _, _, test in files)
    labels = {label for _, label, test in files if test == held_out} - {None}
    assert assign_roles(files) == {"c": Role(labels.pop() if len(labels) == 1 else None, held_out)}


@given(st.integers(0, 300), st.integers(1, 50), st.integers(1, 9))
def test_batches_cover_everything_within_their_size(count, most, workers):
    groups = split_evenly(range(count), most, workers)
    assert [value for group in groups for value in group] == list(range(count))
    assert all(0 < len(group) <= most for group in groups)


def test_when_a_vocabulary_is_outgrown():
    names = [str(number) for number in range(100)]
    assert outgrown(names[:40], names[:79], 4096) is None
    assert "grown from 40 to 80" in outgrown(names[:40], names[:80], 4096)
    assert outgrown(names[:40], names, 40) is None
    assert "are gone" in outgrown(names[:40], names[21:61], 4096)


def test_drift_is_the_share_of_descriptors_that_changed_words():
    assert drifted([0.5, 0.3, 0.2], [0.4, 0.35, 0.25]) is None
    assert "30%" in drifted([0.5, 0.3, 0.2], [0.2, 0.3, 0.5])
