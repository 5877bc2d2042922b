"""The deployment files are valid, their commands parse, and none opens an unguarded port."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from distributed.cli import dask_scheduler, dask_worker

DEPLOY = Path(__file__).parents[2] / "deploy"
KUSTOMIZATION = yaml.safe_load((DEPLOY / "kubernetes/kustomization.yaml").read_text())
MANIFESTS = [DEPLOY / "kubernetes" / name for name in KUSTOMIZATION["resources"]]
RESOURCES = [resource for path in MANIFESTS for resource in yaml.safe_load_all(path.read_text())]
PODS = [
    each["spec"]["template"]["spec"] for each in RESOURCES if "template" in each.get("spec", ())
]
CONTAINERS = [container for pod in PODS for container in pod["containers"]]
SERVICES = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
COMMANDS = [each["command"] for each in (*SERVICES.values(), *CONTAINERS)]


def of_kind(kind):
    return [resource for resource in RESOURCES if resource["kind"] == kind]


@pytest.mark.parametrize(
    "command",
    [
        ["hadolint", DEPLOY / "Dockerfile"],
        ["check-jsonschema", "--builtin-schema", "vendor.compose-spec", DEPLOY / "compose.yaml"],
        ["kubernetes-validate", "--strict", *MANIFESTS],
    ],
    ids=lambda command: command[0],
)
def test_the_validators_pass(command):
    tool = shutil.which(command[0], path=Path(sys.executable).parent)
    done = subprocess.run([tool, *command[1:]], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_image_is_built_from_files_that_exist_and_does_not_run_as_root():
    lines = (DEPLOY / "Dockerfile.dockerignore").read_text().splitlines()
    sent = [line[1:] for line in lines if line.startswith("!")]
    assert "requirements.lock" in sent
    assert [name for name in sent if not (DEPLOY.parent / name).exists()] == []
    users = [line for line in (DEPLOY / "Dockerfile").read_text().splitlines() if "USER" in line]
    assert users == ["USER 10001"]
    assert all(pod["securityContext"]["runAsNonRoot"] for pod in PODS)


@pytest.mark.parametrize("command", [c for c in COMMANDS if c[0] == "dask"], ids=" ".join)
def test_dask_commands_parse_and_keep_their_pages_on_loopback(command):
    main = {"scheduler": dask_scheduler.main, "worker": dask_worker.main}[command[1]]
    options = main.make_context(command[1], command[2:]).params
    assert options["dashboard_address"].startswith("127.0.0.1:")


def test_compose_publishes_only_prefect_on_loopback_behind_a_login():
    published = {name: service["ports"] for name, service in SERVICES.items() if "ports" in service}
    assert published == {"prefect-server": ["127.0.0.1:4200:4200"]}
    assert ":?" in SERVICES["prefect-server"]["environment"]["PREFECT_SERVER_API_AUTH_STRING"]
    assert not any("network_mode" in service for service in SERVICES.values())
    assert SERVICES["prefect-worker"]["volumes"] == SERVICES["dask-worker"]["volumes"]


def test_kubernetes_admits_only_its_own_namespace():
    [policy] = of_kind("NetworkPolicy")
    assert policy["spec"]["podSelector"] == {}
    assert policy["spec"]["ingress"] == [{"from": [{"podSelector": {}}]}]
    apps = [each["spec"]["template"]["metadata"]["labels"] for each in of_kind("Deployment")]
    for service in of_kind("Service"):
        assert service["spec"].get("type", "ClusterIP") == "ClusterIP"
        assert service["spec"]["selector"] in apps
    [server] = [container for container in CONTAINERS if container["name"] == "prefect-server"]
    assert "PREFECT_SERVER_API_AUTH_STRING" in {variable["name"] for variable in server["env"]}
