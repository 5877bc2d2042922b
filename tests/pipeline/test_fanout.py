import warnings

from vladdask.pipeline.fanout import fan_out


def test_large_items_go_in_messages_that_dask_does_not_warn_of(client):
    items = [bytes(1_000_000 + index) for index in range(14)]
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        results = dict(fan_out(client, (), len, items, ()))
    assert results == dict(enumerate(map(len, items)))
