import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

# A shell starts a background job with Ctrl-C ignored, which our children would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real images beside the checkout."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real images in ../shared/data are absent")
    return folder


@pytest.fixture(scope="session")
def s3_server():
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer(ip_address="127.0.0.1", port=0, verbose=False)
    server.start()
    yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    server.stop()


@pytest.fixture
def s3(s3_server, monkeypatch):
    """The URL of a new bucket on a loopback S3 server, with dummy keys in the environment."""
    import boto3

    monkeypatch.setenv("AWS_ENDPOINT_URL", s3_server)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "dummy-access-key")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "dummy-secret-key")
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
    name = f"bucket-{os.urandom(4).hex()}"
    boto3.client("s3", endpoint_url=s3_server).create_bucket(Bucket=name)
    return f"s3://{name}"


@pytest.fixture(scope="session")
def client():
    """A client of two real worker processes, shared by all tests."""
    from vladdask.pipeline.cluster import Cluster

    with Cluster(workers=2) as cluster:
        cluster.client.wait_for_workers(2)
        yield cluster.client


@pytest.fixture
def cluster(client):
    from vladdask.pipeline.cluster import Cluster

    with Cluster(client=client) as borrowed:
        yield borrowed


@pytest.fixture(scope="session")
def build(client):
    """`vladdask.run` with small settings, on the shared cluster."""
    import vladdask
    from tests.runs import SMALL

    def run(source, out, **options):
        return vladdask.run(source, out, **{**SMALL, "client": client, **options})

    return run


@pytest.fixture
def built(build, tmp_path):
    """A folder of three classes with eight pictures each, and a store of it."""
    from tests.pictures import make_folder

    source, store = make_folder(tmp_path / "photos"), tmp_path / "photos.zarr"
    build(source, store)
    return source, store
